import re

import pytest
from fastapi.testclient import TestClient

import cbr
from cbr.errors import InputError
from cbr.serve import create_app, limits
from tests.serve.samples import AUTH, TOKEN

QUERY = {"query": {"income": 60}}


def routes(client):
    paths = client.get("/openapi.json").json()["paths"]
    return [(method, re.sub(r"\{\w+\}", "1", path)) for path in paths for method in paths[path]]


@pytest.mark.parametrize(
    "sent", ["", TOKEN, f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}"]
)
def test_every_route_but_health_needs_the_token(client, sent):
    for method, path in [*routes(client), ("get", "/no-such-route")]:
        reply = client.request(method, path, headers={"Authorization": sent})
        assert reply.status_code == (200 if path == "/health" else 401), path
        assert TOKEN not in reply.text


def test_head_is_answered_as_get_is(client):
    client.done("audit")
    for route in ["/", "/workbench/main.js", *(path for _, path in routes(client))]:
        for headers in ({}, {"Authorization": ""}):
            got = client.get(route, headers=headers)
            head = client.head(route, headers=headers)
            assert (head.status_code, head.headers) == (got.status_code, got.headers), route


def test_the_token_of_a_link_only_signs_in_and_only_once(client):
    client.app.state.service.links["once"] = TOKEN
    client.headers["Authorization"] = "Bearer once"
    assert client.get("/model").status_code == 401
    assert client.post("/sign-in", json={"code": "other"}).status_code == 401
    assert client.post("/sign-in", json={"code": "once"}).json() == {"token": TOKEN}
    assert client.post("/sign-in", json={"code": "once"}).status_code == 401


def test_there_is_no_app_without_a_token(path, monkeypatch):
    for token in (None, "", "two words"):
        monkeypatch.delenv("CBR_TOKEN", raising=False)
        with pytest.raises(InputError, match="token"):
            create_app(path, token=token)
    monkeypatch.setenv("CBR_TOKEN", TOKEN)
    assert TestClient(create_app(path), "http://localhost").get("/model", headers=AUTH).is_success


def test_only_known_hosts_are_served(client_of, path):
    client = client_of(path, hosts=["CBR.example"])
    known = ["localhost:1", "127.0.0.1", "[::1]:80", "cbr.example:8443"]
    for host in [
        *known,
        "other.example",
        "localhost.other.example",
        "localhost:1@other.example",
        "",
    ]:
        status = client.get("/health", headers={"Host": host}).status_code
        assert status == (200 if host in known else 400), host


def test_other_sites_may_call_only_if_named(client, client_of, path):
    def call(client, origin):
        reply = client.post("/solve", json=QUERY, headers={"Origin": origin})
        return reply.status_code, reply.headers.get("Access-Control-Allow-Origin")

    site = "https://app.example"
    preflight = {"Origin": site, "Access-Control-Request-Method": "POST", "Authorization": ""}
    assert call(client, "http://localhost") == (200, None)
    assert {call(client, each) for each in (site, "null", "http://localhost:9")} == {(403, None)}
    assert client.options("/solve", headers=preflight).status_code == 403
    opened = client_of(path, origins=[site])
    assert (call(opened, site), call(opened, "https://other.example")) == ((200, site), (403, None))
    assert opened.options("/solve", headers=preflight).status_code == 200
    with pytest.raises(InputError, match="origin"):
        client_of(path, origins=["*"])


def test_read_only_changes_nothing(client_of, path):
    client, before = client_of(path, read_only=True), path.read_bytes()
    plan = client.done("plan", size=10)["id"]
    for method, route, body in [
        ("POST", "/cases", {"case": {"income": 1}, "outcome": "bad"}),
        ("PATCH", "/cases/1", {"pinned": True}),
        ("DELETE", "/cases/1", None),
        ("POST", "/cases/1/restore", None),
        ("PATCH", "/model", {"k": 1}),
        ("POST", "/jobs", {"kind": "refit"}),
        ("POST", f"/plans/{plan}/apply", None),
        ("POST", "/plans/undo", None),
    ]:
        assert client.request(method, route, json=body).json()["code"] == "read_only"
    assert client.post("/solve", json=QUERY).is_success
    assert path.read_bytes() == before


REFUSED = {
    "size": ("/solve", b" " * (limits.BODY_BYTES + 1), 413, "4,000,000 bytes"),
    "nesting": ("/solve", b'{"query": {"tags": ' + b"[" * 40 + b"]" * 40 + b"}}", 422, "32 levels"),
    "deep": ("/solve", b"[" * 100_000, 400, "recursion"),
    "batch": ("/solve/batch", b'{"queries": [' + b"{}," * limits.BATCH + b"{}]}", 422, "1000"),
    "k": ("/retrieve", b'{"query": {"income": 1}, "k": 1001}', 422, "1000"),
    "nan": ("/solve", b'{"query": {"income": NaN}}', 400, "JSON"),
    "infinite": ("/solve", b'{"query": {"town": 1e999}}', 422, "too large"),
    "half a character": ("/solve", rb'{"query": {"town": "\ud800"}}', 400, "JSON"),
    "not utf-8": ("/solve", b'{"query": {"town": "\xff"}}', 400, "JSON"),
    "no body": ("/solve", b"", 422, "body"),
    "attribute": ("/solve", b'{"query": {"incme": 1}}', 422, "Did you mean 'income'"),
    "field": ("/solve", b'{"query": {"income": 1}, "wher": {}}', 422, "'wher'"),
    "value": ("/solve", b'{"query": {"income": "much"}}', 422, "'much' is not a number"),
    "filter": ("/solve", b'{"query": {"income": 1}, "where": {"debt": {"lt": 1}}}', 422, "between"),
    "plugin": ("/jobs", b'{"kind": "refit", "similarity": "model.toml"}', 422, "'additive'"),
    "route": ("/slove", b"{}", 404, "openapi.json"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_is_json_that_names_its_cause(client, name):
    route, body, status, cause = REFUSED[name]
    reply = client.post(route, content=body)
    assert (reply.status_code, set(reply.json())) == (status, {"detail", "code"})
    assert cause in reply.json()["detail"]


def test_a_body_of_no_stated_length_is_bounded_too(client):
    assert client.post("/solve", content=iter([b" " * 2**20] * 4)).status_code == 413


def test_a_body_is_json_whatever_it_is_called(client):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert client.post("/solve", content='{"query": {"income": 60}}', headers=form).is_success


def test_failures_of_the_server_tell_nothing_of_its_code(client, path, monkeypatch):
    monkeypatch.setattr(cbr.Engine, "solve", lambda *_, **__: {}["inner secret"])
    lenient = TestClient(client.app, "http://localhost", raise_server_exceptions=False)
    reply = lenient.post("/solve", json=QUERY, headers=AUTH)
    assert (reply.status_code, reply.json()["code"]) == (500, "unexpected")
    assert "secret" not in reply.text
    path.unlink()
    assert {client.get(route).status_code for route in ("/cases/1", "/model", "/jobs")} == {503}


def test_pages_are_confined_to_their_own_files(client):
    policy = client.get("/").headers["Content-Security-Policy"]
    assert set(re.findall(r" (\S+?)(?:;|$)", policy)) == {"'none'", "'self'", "'script'"}
    assert client.get("/workbench/%2e%2e/app.py", headers={"Authorization": ""}).status_code == 404
