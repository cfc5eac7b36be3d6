import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

import cbr
from cbr.cycle.inner import Change, apply_change
from cbr.errors import InputError
from cbr.serve import create_app
from cbr.serve.batching import solved
from cbr.views import maps
from tests.serve.samples import AUTH, FORMULA, MARKUP, TOKEN, loans

QUERY = {"income": 66, "debt": 2.5, "town": "Ely"}
NEW = {"case": {"income": 50, "town": "Diss", "opened": "2024-02-29"}, "outcome": "good"}


def ids(reply, key="cases"):
    assert reply.status_code == 200, reply.text
    return [each["id"] for each in reply.json()[key]]


def test_solve_replies_with_the_engines_own_solution(client, path):
    engine = cbr.load(path)
    assert client.post("/solve", json={"query": QUERY}).json() == engine.solve(QUERY).to_dict()
    where = {
        "town": {"not": "Ely"},
        "income": {"between": [25, None]},
        "tags": {"contains": "joint"},
    }
    body = {"query": QUERY, "where": where, "weights": {"debt": 3}, "level": 0.9, "explain": True}
    filters = {"town": cbr.Not("Ely"), "income": cbr.Between(25), "tags": cbr.Contains("joint")}
    expected = engine.solve(QUERY, where=filters, weights={"debt": 3})
    assert client.post("/solve", json=body).json() == expected.to_dict(level=0.9, explain=True)


def test_a_confirmed_case_decides_and_is_retrieved_once_pruned(client, path):
    usual = client.post("/solve", json={"query": QUERY}).json()["probabilities"]
    rare = min(usual, key=usual.get)
    id = client.post("/cases", json={"case": QUERY, "outcome": rare, "confirmed": True}).json()[
        "id"
    ]
    with cbr.connect(path) as engine:
        apply_change(engine, Change("prune", [id]))
    assert client.post("/solve", json={"query": QUERY}).json()["outcome"] == rare
    for reconsider in (False, True):
        reply = client.post("/retrieve", json={"query": QUERY, "reconsider": reconsider})
        assert (id in ids(reply, "matches")) == reconsider


def test_a_batch_is_answered_as_its_queries_are_alone(client):
    queries, scope = [QUERY, {"income": 25}, {"owner": True}], {"where": {"town": "Rye"}}
    alone = [client.post("/solve", json={"query": query, **scope}).json() for query in queries]
    assert client.post("/solve/batch", json={"queries": queries, **scope}).json() == {
        "solutions": alone
    }
    misspelt = client.post("/solve/batch", json={"queries": [QUERY, {"incme": 1}]})
    assert misspelt.status_code == 422
    assert "Query 1" in misspelt.text and "'income'" in misspelt.text


@pytest.mark.parametrize("spoilt", [[], [{"incme": 1}], [{"income": "much"}, {}]])
def test_queries_that_arrive_together_get_what_each_would_alone(path, spoilt):
    engine = cbr.load(path)
    queries = [QUERY, {"income": 25}, {"town": "Diss", "debt": None}, {"opened": "2020-03-01"}]
    found = solved(engine, queries + spoilt)
    assert found[:4] == [engine.solve(query).to_dict() for query in queries]
    assert [type(each) for each in found[4:]] == [InputError] * len(spoilt)


def test_retrieve_takes_wishes_and_diversity(client, path):
    body = {"query": {"income": {"between": [60, 62]}, "town": ["Ely", "Rye"]}, "diversity": 0.5}
    query = {"income": cbr.Between(60, 62), "town": ["Ely", "Rye"]}
    expected = [match.id for match in cbr.load(path).retrieve(query, 3, diversity=0.5)]
    assert ids(client.post("/retrieve", json=body | {"k": 3}), "matches") == expected


def test_each_change_is_in_the_file_when_it_returns(client, path):
    assert client.post("/cases", json=NEW).json() == {"id": 120}
    assert cbr.load(path).cases[120]["town"] == "Diss"
    edit = {"case": {"income": 51, "town": None}, "outcome": "bad", "pinned": True}
    assert client.patch("/cases/120", json=edit).json()["marks"] == ["pinned"]
    stored = cbr.load(path).cases[120]
    assert (stored["income"], stored["town"], stored["risk"]) == (51, None, "bad")
    assert client.delete("/cases/120").json()["status"] == "removed"
    assert cbr.load(path).archive.ids == [120]
    assert client.post("/cases/120/restore").json()["status"] == "active"
    events = client.get("/history", params={"id": 120}).json()["events"]
    assert [event["action"] for event in events][:2] == ["restore", "remove"]
    assert events[-2]["detail"]["to"] == {"income": 51, "town": None}


def test_an_edit_is_all_or_nothing(client):
    before = client.get("/cases/3").json()
    assert (
        client.patch("/cases/3", json={"case": {"income": 1}, "outcome": None}).status_code == 422
    )
    assert client.get("/cases/3").json() == before


def test_a_key_stores_one_case_through_races_and_restarts(client, client_of, path):
    other, key = client_of(path), {"Idempotency-Key": "order-1"}
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(
            lambda each: each.post("/cases", json=NEW, headers=key), [client, other] * 4
        )
    assert [reply.json() for reply in replies] == [{"id": 120}] * 8
    assert client_of(path).post("/cases", json=NEW, headers=key).json() == {"id": 120}
    assert client.post("/cases", json=NEW | {"outcome": "bad"}, headers=key).status_code == 409
    assert len(cbr.load(path).cases) == 121


def test_a_refused_change_spoils_none_that_share_its_commit(client, path):
    bodies = [NEW, NEW | {"case": {"income": "much"}}] * 12
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda body: client.post("/cases", json=body), bodies))
    assert [reply.status_code for reply in replies] == [200, 422] * 12
    assert cbr.load(path).cases.ids[120:] == sorted(reply.json()["id"] for reply in replies[::2])


@pytest.mark.parametrize("method", ["PATCH", "DELETE"])
def test_an_edit_of_a_case_that_has_changed_is_refused(client, path, method):
    stale = {"If-Match": client.get("/cases/3").headers["ETag"]}
    with cbr.connect(path) as engine:
        engine.update(3, {"income": 99})
        engine.update(4, {"income": 99})
    reply = client.request(method, "/cases/3", json={"outcome": "bad"}, headers=stale)
    assert (reply.status_code, reply.json()["code"]) == (409, "changed")
    read = client.get("/cases/3")
    assert (read.json()["case"]["risk"], read.json()["status"]) == ("good", "active")
    fresh = {"If-Match": read.headers["ETag"]}
    assert client.request(method, "/cases/3", json={"outcome": "bad"}, headers=fresh).is_success


def test_changes_by_others_show_at_once_in_answers_and_in_the_schema(client, path):
    def query_schema():
        return client.get("/openapi.json").json()["components"]["schemas"]["Query"]["properties"]

    assert query_schema()["grade"]["anyOf"][0] == {"enum": ["low", "mid", "high"]}
    assert list(query_schema()) == list(cbr.load(path).cases.schema.names)
    assert client.post("/retrieve", json={"query": {"garden": True}}).status_code == 422
    with cbr.connect(path) as engine:
        engine.add_column("garden", "boolean", values={5: True})
    assert ids(client.post("/retrieve", json={"query": {"garden": True}, "k": 1}), "matches") == [5]
    assert query_schema()["garden"]["anyOf"][0] == {"type": "boolean"}


def test_ids_of_any_spelling_are_found(client_of, saved):
    client = client_of(saved("flats"))
    for id in ("a/b?c#d %", "12", "x/restore"):
        assert client.post("/cases", json={"case": {"area": 5}, "outcome": 9, "id": id}).is_success
        address = f"/cases/{quote(id, safe='')}"
        assert client.delete(address).json()["id"] == id
        assert client.post(f"{address}/restore").json()["id"] == id
    assert client.get("/cases/flat").status_code == 404
    assert (
        client.post("/cases", json={"case": {"area": 5}, "outcome": 9, "id": "12"}).status_code
        == 409
    )


@pytest.mark.parametrize("sort", ["debt", "town", "grade", "opened"])
@pytest.mark.parametrize("descending", [False, True])
def test_pages_are_those_of_pandas(client, path, sort, descending):
    table = cbr.load(path).cases.to_pandas().query("income <= 70")
    expected = table.sort_values(sort, ascending=not descending, kind="stable").index.tolist()
    params = {
        "sort": sort,
        "descending": descending,
        "where": '{"income": {"between": [null, 70]}}',
    }
    pages = [
        client.get("/cases", params=params | {"offset": at, "limit": 50}) for at in (0, 50, 100)
    ]
    assert [id for page in pages for id in ids(page)] == expected
    assert pages[0].json()["total"] == len(expected)


def test_search_needs_every_word_in_some_column(client, path):
    table = cbr.load(path).cases.to_pandas()
    expected = table.query("town == 'Looe' and grade == 'high'").index.tolist()
    assert ids(client.get("/cases", params={"search": "LOO high"})) == expected != []
    assert ids(client.get("/cases", params={"search": "101"})) == [101]
    assert ids(client.get("/cases", params={"search": "2020-01-03"})) == [2]
    client.delete("/cases/101")
    assert ids(client.get("/cases", params={"status": "removed"})) == [101]


def test_a_download_has_no_formula_and_reads_back(client, tmp_path):
    reply = client.get("/cases.csv")
    rows = list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))
    assert [row["note"] for row in rows[:2]] == [f"'{FORMULA}", MARKUP]
    (tmp_path / "kept.csv").write_bytes(reply.content)
    assert cbr.read_cases(tmp_path / "kept.csv", outcome="risk", id="id").ids == list(range(120))


def test_settings_are_stored(client, path):
    assert client.patch("/model", json={"k": 3, "abstain": 0.6}).json()["settings"]["k"] == 3
    settings = client.patch("/model", json={"abstain": None}).json()["settings"]
    assert (settings["abstain"], cbr.load(path).k) == (None, 3)


def test_a_model_without_an_outcome_or_cases_is_served(client_of, tmp_path):
    cases = cbr.CaseBase.from_table([], kinds={"x": "number", "word": "category"})
    cbr.save(cbr.Engine(cases), tmp_path / "empty.cbr")
    client = client_of(tmp_path / "empty.cbr")
    assert client.done("map")["result"]["points"] == client.get("/cases").json()["cases"] == []
    assert client.post("/cases", json={"case": {"x": 1}}).json() == {"id": 0}
    assert ids(client.post("/retrieve", json={"query": {"x": 2}}), "matches") == [0]
    assert "no outcome" in client.post("/solve", json={"query": {"x": 2}}).json()["detail"]


def test_it_can_be_mounted(path):
    outer = FastAPI()
    outer.mount("/risk", create_app(path, token=TOKEN))
    client = TestClient(outer, "http://localhost")
    assert client.get("/risk/health").json() == {"status": "ready"}
    assert "workbench/main.js" in client.get("/risk").text
    assert client.get("/risk/workbench/main.js").is_success
    assert client.get("/risk/cases/1").status_code == 401
    assert client.get("/risk/cases/1", headers=AUTH).json()["id"] == 1


def test_a_large_base_is_searched_and_mapped(client_of, tmp_path, monkeypatch):
    monkeypatch.setattr(maps, "MOST_POINTS", 300)
    cbr.save(loans(100_000), tmp_path / "large.cbr")
    client = client_of(tmp_path / "large.cbr")
    params = {"search": "rye", "sort": "debt", "where": json.dumps({"risk": "bad"}), "offset": 9000}
    found = client.get("/cases", params=params).json()["cases"]
    assert {(each["case"]["town"], each["case"]["risk"]) for each in found} == {("Rye", "bad")}
    result = client.done("map")["result"]
    assert (len(result["points"]), result["total"]) == (300, 100_000)


def test_the_track_record(client):
    assert client.get("/model/track-record").json() == {"periods": []}
    answer = client.post("/solve", json={"query": NEW["case"]}).json()["outcome"]
    client.post("/cases", json=NEW)
    (period,) = client.get("/model/track-record").json()["periods"]
    assert (period["cases"], period["error"]) == (1, answer != NEW["outcome"])
    assert client.get("/model/track-record?periods=0").status_code == 422
