import itertools
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import cbr
from cbr.maintenance import audit
from cbr.progress import track
from cbr.serve import limits, work
from cbr.similarity import Gower
from cbr.storage.live import FileJournal
from tests.serve import samples
from tests.serve.samples import SLIP, until


@pytest.fixture
def endless(monkeypatch):
    """Plans run until they are cancelled, or the test ends."""
    over = threading.Event()

    def plan(engine, size):
        for step in track(range(4), "Outer"):
            while step == 1 and not over.wait(0.01):
                list(track([0], "Inner"))
        return work.Product({})

    monkeypatch.setitem(work.KINDS, "plan", plan)
    yield
    over.set()


def start(client, size):
    return client.post("/jobs", json={"kind": "plan", "size": size})


def test_a_job_is_followed_and_cancelled_while_queries_go_on(client, endless):
    job = start(client, 1).json()
    assert start(client, 1).json()["id"] == job["id"]
    polls = (client.get(f"/jobs/{job['id']}").json() for _ in range(20_000))
    heard = next(itertools.dropwhile(lambda each: not each["progress"], polls))
    assert (heard["step"], heard["progress"]) == ("Outer", 0.25)
    assert client.post("/solve", json={"query": {"income": 70}}).json()["outcome"] == "good"
    assert client.post("/cases", json={"case": {"income": 1}, "outcome": "bad"}).is_success
    assert client.finished(client.delete(f"/jobs/{job['id']}").json())["state"] == "cancelled"


def test_the_number_of_jobs_is_bounded(client, endless):
    started = [start(client, size + 1) for size in range(limits.JOBS + 1)]
    assert [reply.status_code for reply in started] == [202] * limits.JOBS + [429]
    client.finished(client.delete(f"/jobs/{started[0].json()['id']}").json())
    assert start(client, 99).status_code == 202


def test_a_job_whose_thread_dies_has_failed_and_is_not_handed_out_again(client, monkeypatch):
    monkeypatch.setitem(work.KINDS, "plan", lambda engine, size: sys.exit())
    job = client.finished(start(client, 1).json())
    assert job["state"] == "failed"
    assert start(client, 1).json()["id"] != job["id"]


@pytest.fixture
def refitting(client, monkeypatch):
    """A refit that has made its change, has no step left, and waits for the event."""
    made = threading.Event()
    proceed = threading.Event()

    def refit(engine, similarity):
        engine.configure(k=3)
        made.set()
        proceed.wait()
        return work.Product({})

    monkeypatch.setitem(work.KINDS, "refit", refit)
    job = client.post("/jobs", json={"kind": "refit"}).json()
    assert made.wait(300)
    yield job, proceed
    proceed.set()


def test_a_cancelled_refit_changes_nothing(client, path, refitting):
    job, proceed = refitting
    before = path.read_bytes()
    assert client.delete(f"/jobs/{job['id']}").json()["state"] == "cancelling"
    proceed.set()
    assert client.finished(job)["state"] == "cancelled"
    assert path.read_bytes() == before
    assert client.get("/model").json()["settings"]["k"] == 7


def test_cancelling_a_refit_that_is_being_committed_says_that_it_is_done(client, path, monkeypatch):
    committing = threading.Event()
    commit = FileJournal.commit

    def slowly(*arguments):
        committing.set()
        time.sleep(0.2)
        commit(*arguments)

    monkeypatch.setattr(FileJournal, "commit", slowly)
    job = client.post("/jobs", json={"kind": "refit"}).json()
    assert committing.wait(300)
    assert client.delete(f"/jobs/{job['id']}").json()["state"] == "done"
    assert client.get("/history").json()["events"][0]["action"] == "refit"


def test_another_server_neither_sees_nor_cancels_a_refit(client, client_of, path, refitting):
    job, proceed = refitting
    other = client_of(path, read_only=True)
    assert other.get("/jobs").json() == {"jobs": []}
    assert other.delete(f"/jobs/{job['id']}").json()["code"] == "unknown_job"
    proceed.set()
    assert client.finished(job)["state"] == "done"
    assert cbr.load(path).k == 3


@pytest.mark.parametrize("old_has_history", [False, True])
@pytest.mark.parametrize("new_changes", [0, 2])
@pytest.mark.parametrize("differs_in", ["a value", "the measure"])
def test_a_replaced_model_is_not_shown_the_old_ones_jobs(
    client, path, tmp_path, old_has_history, new_changes, differs_in
):
    if old_has_history:
        client.patch("/cases/1", json={"pinned": True})
    job = client.done("audit")
    new = samples.loans()
    if differs_in == "a value":
        new.update(50, {"town": "Diss"})
        new = cbr.Engine(new.cases)
    else:
        new = cbr.Engine(new.cases, Gower(weights={"income": 3}))
    for _ in range(new_changes):
        new.retain({"income": 1}, "bad")
    cbr.save(new, tmp_path / "new.cbr")
    os.replace(tmp_path / "new.cbr", path)
    for route in ("/suspects", "/influence/10", f"/jobs/{job['id']}"):
        assert client.get(route).json()["code"] == "unknown_job"
    assert client.get("/jobs").json() == {"jobs": []}


@pytest.mark.parametrize("outcome", ["y", None])
def test_jobs_outlast_the_changes_that_others_make_to_their_model(client_of, tmp_path, outcome):
    table = {"x": [*range(29), None], "y": list("pq") * 15}
    cbr.save(cbr.Engine(cbr.CaseBase.from_table(table, outcome)), path := tmp_path / "model.cbr")
    client = client_of(path)
    job = client.done("map")
    for id in (3, 4):
        with cbr.connect(path) as engine:
            engine.retain({"x": 40, "y": "p"})
            engine.update(id, {"x": 50})
            engine.remove(id + 10)
        assert client.get(f"/jobs/{job['id']}").json() == job


@pytest.mark.parametrize("kind", ["curve", "evaluation", "map", "refit"])
def test_a_job_runs_where_outcomes_are_records(client_of, saved, kind):
    assert client_of(saved("fixes")).done(kind)["error"] is None


def test_a_refused_job_says_why(client):
    job = client.finished(start(client, 1).json())
    assert job["state"] == "failed" and "class" in job["error"]


def test_a_suspect_leaves_the_queue_once_it_is_dealt_with(client, path):
    def suspects():
        return [each["id"] for each in client.get("/suspects").json()["suspects"]]

    assert client.get("/suspects").status_code == 404
    client.done("audit")
    assert suspects()[0] == SLIP
    expected = audit(cbr.load(path)).cases.loc[SLIP]
    found = client.get(f"/influence/{SLIP}").json()
    assert (found["suspicion"], found["role"]) == (expected["suspicion"], expected["role"])
    for change, undo in [
        ({"outcome": "good"}, {"outcome": "bad"}),
        ({"confirmed": True}, {"confirmed": False}),
    ]:
        client.patch(f"/cases/{SLIP}", json=change)
        assert SLIP not in suspects()
        client.patch(f"/cases/{SLIP}", json=undo)
        assert SLIP in suspects()


def test_a_plan_is_applied_by_its_server_and_undone_by_another(client, client_of, path):
    client.patch("/cases/2", json={"pinned": True})
    job = client.done("plan", size=10)
    kept = [each["id"] for each in client.get(f"/plans/{job['id']}/cases").json()["cases"]]
    leaving = client.get(f"/plans/{job['id']}/cases", params={"fate": "leaving"}).json()
    assert (len(kept), leaving["total"], 2 in kept) == (10, 110, True)
    assert all(each["reason"] for each in leaving["cases"])
    assert client.post(f"/plans/{job['id']}/apply").json() == {"active": 10}
    assert cbr.load(path).cases.ids == kept
    larger = client.done("plan", size=20)
    assert larger["result"]["returning"] - larger["result"]["leaving"] == 10
    assert client.get("/model").json()["undoable"]
    assert client_of(path).post("/plans/undo").json() == {"active": 120}
    assert not client.get("/model").json()["undoable"]


def test_a_plan_for_other_cases_is_refused(client):
    job = client.done("plan", size=10)
    kept = client.get(f"/plans/{job['id']}/cases").json()["cases"][0]["id"]
    client.delete(f"/cases/{kept}")
    assert client.post(f"/plans/{job['id']}/apply").status_code == 409


def temporary_files_hold(text):
    """Among the files of this process that have no name."""
    for file in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if os.readlink(file).endswith("(deleted)") and text in file.read_bytes():
                return True
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("erased", ["a case", "the archive"])
def test_a_purge_erases_what_jobs_knew_though_no_request_comes(client_of, tmp_path, erased):
    names = [f"{erased} {row}" for row in range(500)]
    table = {"name": names, "x": range(500), "y": list("pq") * 250}
    path = tmp_path / "model.cbr"
    cbr.save(cbr.Engine(cbr.CaseBase.from_table(table, "y", id="name"), k=3), path)
    client = client_of(path)
    job = client.done("map")
    secret = f'"{names[42]}"'.encode()
    assert temporary_files_hold(secret)
    assert list(tmp_path.iterdir()) == [path]
    with cbr.connect(path) as engine:
        if erased == "a case":
            engine.purge(names[42])
        else:
            engine.remove(names[42])
            cbr.save(engine, path, archive=False)
    until(lambda: not temporary_files_hold(secret))
    assert client.get(f"/jobs/{job['id']}").status_code == 404


def test_a_job_that_began_while_a_purge_was_uncommitted_is_dropped(client, path):
    with cbr.connect(path) as engine, engine.transaction():
        engine.purge(17)
        job = client.done("map")
    assert client.get(f"/jobs/{job['id']}").status_code == 404


def test_a_map_keeps_alike_texts_together_and_stays_still(client_of, saved):
    client = client_of(saved("tickets"))
    points = client.done("map")["result"]["points"]
    places = np.array([[each["x"], each["y"]] for each in points])
    apart = np.linalg.norm(places[:, None] - places, axis=2) + 9 * np.eye(len(places))
    teams = np.array([each["outcome"] for each in points])
    assert (teams[apart.argmin(axis=1)] == teams).mean() > 0.8
    client.post("/cases", json={"case": {"message": "invoice charged twice"}, "outcome": "billing"})
    *old, new = client.done("map")["result"]["points"]
    assert old == points
    assert np.linalg.norm(places[:7] - [new["x"], new["y"]], axis=1).min() < 0.01


def test_a_ban_changes_one_case_of_a_plan_and_a_repeated_undo_takes_back_one_plan(client):
    def kept(job):
        return {each["id"] for each in client.get(f"/plans/{job['id']}/cases").json()["cases"]}

    first = client.done("plan", size=20)
    banned = min(kept(first))
    client.patch(f"/cases/{banned}", json={"banned": True})
    second = client.done("plan", size=20, start=first["id"])
    assert kept(first) - kept(second) == {banned}
    client.post(f"/plans/{second['id']}/apply")
    earlier = client.get("/model").json()["applied"]
    client.post(f"/plans/{client.done('plan', size=10)['id']}/apply")
    assert client.post("/plans/undo", params={"applied": earlier}).status_code == 409
    latest = {"applied": client.get("/model").json()["applied"]}
    for _ in range(2):
        assert client.post("/plans/undo", params=latest).json() == {"active": 20}
    statuses = [
        line.split(",")[-1] for line in client.get("/cases.csv?status=all").text.splitlines()
    ]
    assert [statuses.count(name) for name in ("active", "pruned", "removed")] == [20, 99, 1]


def test_cancelled_jobs_push_out_no_result(client, monkeypatch, request):
    first = client.done("plan", size=10)
    monkeypatch.setattr(limits, "KEPT", 2)
    request.getfixturevalue("endless")
    for size in (11, 12, 13):
        job = client.post("/jobs", json={"kind": "plan", "size": size}).json()
        assert client.finished(client.delete(f"/jobs/{job['id']}").json())["state"] == "cancelled"
    assert client.get(f"/plans/{first['id']}/cases").json()["total"] == 10


def test_a_refit_is_undone_exactly_unless_the_model_has_changed_since(client):
    def answer():
        return client.post("/solve", json={"query": {"income": 50, "debt": 4}}).json()

    before = answer()
    job = client.done("refit", similarity="weights")
    assert answer() != before
    for _ in range(2):
        assert client.post(f"/jobs/{job['id']}/undo").is_success
        assert answer() == before
    job = client.done("refit", similarity="weights")
    client.patch("/model", json={"k": 3})
    assert client.post(f"/jobs/{job['id']}/undo").status_code == 409
