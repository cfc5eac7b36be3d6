"""The routes, fields and error codes that the manual shows, and that no example uses."""

import time

from fastapi.testclient import TestClient
from sklearn.datasets import load_iris

import cbr
from cbr.serve import create_app

table = load_iris(as_frame=True).frame[::2].set_axis(["a", "b", "c", "d", "y"], axis=1)
cbr.save(cbr.fit(cbr.CaseBase.from_table(table, "y"), "additive"), "iris.cbr")
api = TestClient(create_app("iris.cbr", token="secret"), "http://localhost", headers={"Authorization": "Bearer secret"})


def ask(route, fields="", **body):
    reply = api.request(*route.split(), json=body or None)
    assert reply.is_success, (route, reply.text)
    assert not [name for name in fields.split() if name not in reply.json()], (route, reply.text)
    return reply


def finished(kind, **options):
    job = ask("POST /jobs", kind=kind, **options).json()
    while job["state"] == "running":
        time.sleep(0.05)
        job = ask(f"GET /jobs/{job['id']}", "state step progress result").json()
    assert job["state"] == "done", job
    return job["id"]


def refused(status, code, reply):
    assert (reply.status_code, reply.json()["code"]) == (status, code) and reply.json()["detail"]


ask("GET /health")
ask("GET /openapi.json", "paths")
ask("GET /model/curves")
finished("refit", similarity="gower")
scope = {"where": {"b": {"not": {"between": [9, None]}}, "y": [0, 1]}, "weights": {"a": 2}}
ask("POST /solve", "outcome energies probabilities confidence matches familiarity", explain=True, query={"a": [5, 6]}, **scope)
ask("POST /solve/batch", "solutions", queries=[{"a": 5}], level=0.9, explain=True, **scope)
ask("POST /retrieve", "matches", query={"a": 5}, k=2, min_similarity=0.1, diversity=0.5, **scope)
ask("GET /neighbours/0")
ask("POST /cases", "id", case={"a": 5}, outcome=0, id=100)
ask("PATCH /cases/100", case={"a": 6}, outcome=1, pinned=True, banned=False, confirmed=True)
ask("DELETE /cases/1")
ask("POST /cases/1/restore")
ask("GET /cases/100", "id case status marks version")
page = 'search=6&where={"y":1}&status=active&mark=pinned&sort=a&descending=true'
ask(f"GET /cases?{page}&offset=0&limit=5")
assert len(ask(f"GET /cases.csv?{page}").text.splitlines()) == 2
ask("GET /history?id=100")
ask("GET /model")
ask("PATCH /model", k=5, abstain=0.1, min_familiarity=0.01)
for kind in ("curve", "evaluation", "map", "audit"):
    finished(kind)
ask("GET /suspects")
ask("GET /influence/0")
plan = finished("plan", size=9)
ask(f"GET /plans/{plan}/cases?fate=kept")
ask(f"GET /plans/{plan}/kept.csv")
ask(f"POST /plans/{plan}/apply")
ask("POST /plans/undo")
ask(f"DELETE /jobs/{plan}")

refused(400, "host", api.get("/model", headers={"Host": "other.example"}))
refused(400, "not_json", api.post("/solve", content="{"))
refused(401, "token", api.get("/model", headers={"Authorization": ""}))
refused(403, "origin", api.get("/model", headers={"Origin": "https://other.example"}))
refused(404, "unknown_id", api.get("/cases/999"))
refused(404, "unknown_job", api.get("/jobs/999"))
refused(404, "not_found", api.get("/nothing"))
refused(409, "duplicate_id", api.post("/cases", json={"case": {"a": 5}, "outcome": 0, "id": 100}))
refused(422, "invalid", api.post("/solve", json={"query": {"z": 1}}))
print("The routes answer.")
