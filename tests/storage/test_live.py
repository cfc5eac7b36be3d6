import os
import pickle
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

import cbr
from cbr.errors import InputError, StorageError
from cbr.storage import database, export, snapshot
from cbr.storage import live as journal


def all_bytes(path):
    return b"".join(each.read_bytes() for each in path.parent.iterdir())


def test_changes_are_replayed_and_the_base_is_not_read_again(live, other, monkeypatch):
    monkeypatch.delattr(snapshot, "to_records")
    monkeypatch.delattr(snapshot, "from_records")
    assert live.retain({"x": 20, "wood": "yew"}, "c") == 6
    assert other.retain({"x": 30, "wood": "ash"}, "d") == 7
    live.revise(7, "e")
    other.remove([0, 1])
    live.restore(1)
    assert other.cases.ids == live.cases.ids == [1, 2, 3, 4, 5, 6, 7]
    assert other.cases[7] == live.cases[7] == {"x": 30, "wood": "ash", "y": "e"}
    assert other.history == live.history
    assert other.cases is other.cases


def test_a_long_backlog_becomes_a_snapshot(live, other, path, monkeypatch):
    monkeypatch.setattr(journal, "BACKLOG", 3)
    for x in range(9):
        live.retain({"x": x}, "a")
        assert other.cases.rows() == live.cases.rows()
    with closing(sqlite3.connect(path)) as connection:
        logged = connection.execute("SELECT count(*) FROM records WHERE name = 'retain'")
        assert logged.fetchone() == (1,)
    assert len(other.history) == 9


def test_a_refit_reaches_others(live, other):
    live.retain({"x": 101}, "b")
    assert other.similarity.spreads == {"x": 8}
    live.refit()
    assert other.similarity.spreads == {"x": 100}


def test_a_plan_is_one_transaction(live, other, monkeypatch):
    commits, commit = [], database.Database.commit
    monkeypatch.setattr(database.Database, "commit", lambda *a: commits.append(1) or commit(*a))
    plan = cbr.maintenance.select(live, max_cases=2)
    plan.apply(live)
    assert (other.cases.ids, other.k, len(commits)) == (list(plan.kept), plan.k, 1)
    assert export(other)["status"].count("pruned") == 4
    plan.undo(other)
    assert (len(live.cases), live.k) == (6, 25)


def test_an_engine_that_starts_empty(tmp_path):
    cases = cbr.CaseBase.from_table([], "y", kinds={"x": "number", "y": "category"})
    cbr.save(twin := cbr.Engine(cases), tmp_path / "m")
    for x, y in [(1, "a"), (9, "b"), (2, "a")]:
        with cbr.connect(tmp_path / "m") as live:
            assert live.retain({"x": x}, y) == twin.retain({"x": x}, y)
    assert cbr.load(tmp_path / "m").probabilities({"x": [3]}).equals(twin.probabilities({"x": [3]}))


def test_a_failed_transaction_changes_nothing(live, path):
    before = path.read_bytes()
    with pytest.raises(InputError), live.transaction():
        live.retain({"x": 1, "wood": "yew"}, "c")
        live.remove(99)
    assert path.read_bytes() == before
    assert (len(live.cases), live.history) == (6, [])
    assert live.retain({"x": 1}, "a") == 6


def test_a_value_that_cannot_be_stored_changes_nothing(live, path):
    with pytest.raises(StorageError, match="cannot be stored"):
        live.retain({"x": 1}, "a", id=10**5000)
    assert len(live.cases) == len(cbr.load(path).cases) == 6


@pytest.mark.parametrize("outcome", [["a"], {"a": 1}, ("a", [])])
def test_an_outcome_that_is_no_class_is_refused(live, outcome):
    for change in (lambda: live.retain({"x": 1}, outcome), lambda: live.revise(0, outcome)):
        with pytest.raises(InputError, match="must be a class"):
            change()
    assert list(live.solve({"x": 1}).probabilities) == ["a", "b"]


def test_an_interrupt_just_after_the_commit_loses_nothing(live, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(database.Database, "_note_own_change", interrupt)
        live.retain({"x": 1}, "a")
    assert live.retain({"x": 2}, "a") == 7


def test_an_open_transaction_holds_up_writers_only(live, other, path, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE", 0.01)
    with ThreadPoolExecutor(1) as pool, live.transaction():
        live.retain({"x": 1}, "a")
        assert len(live.cases) == 7
        assert pool.submit(lambda: len(live.cases)).result(30) == 6
        assert len(other.cases) == len(cbr.load(path).cases) == 6
        with pytest.raises(StorageError, match="locked"):
            other.remove(0)
    assert len(other.cases) == 7


@pytest.mark.filterwarnings("error")
def test_queries_go_on_while_the_file_is_locked(live, other, path, monkeypatch):
    monkeypatch.setattr(journal, "QUERY_PATIENCE", 0.01)
    live.remove(0)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        assert len(live.cases) == 5
        with pytest.warns(cbr.CBRWarning, match="as last read"):
            assert len(other.cases) == 6
    assert len(other.cases) == 5


@pytest.mark.parametrize(
    "put", [lambda a, b: cbr.save(cbr.load(a), b, overwrite=True), os.replace, shutil.copy]
)
def test_a_new_model_at_the_path_is_seen_and_takes_later_commits(live, path, put):
    live.retain({"x": 1}, "a")
    cbr.save(cbr.Engine(cbr.CaseBase.from_table({"z": [1, 2]})), path.with_name("new"))
    put(path.with_name("new"), path)
    assert live.cases.rows() == [{"z": 1}, {"z": 2}]
    assert live.retain({"z": 3}) == 2
    assert cbr.load(path).cases[2] == {"z": 3}


def test_saving_onto_its_own_path(live, other, path):
    other.remove(0)
    cbr.save(live, path)
    assert cbr.load(path).archive.ids == [0]
    with live.transaction():
        cbr.save(live, path, archive=False)
    live.retain({"x": 1}, "a")
    assert (other.cases.ids, other.archive.ids) == ([1, 2, 3, 4, 5, 6], [])


def test_a_deleted_file_takes_no_commit(live, path):
    path.unlink()
    with pytest.raises(StorageError, match="No such file"):
        live.retain({"x": 1}, "a")


def test_the_working_folder_may_change(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    with cbr.connect(path.name) as live:
        monkeypatch.chdir(path.parent.parent)
        live.remove(0)
    assert cbr.load(path).archive.ids == [0]


def test_use_after_close(live):
    copy = pickle.loads(pickle.dumps(live))
    live.close()
    live.close()
    for call in (lambda: live.solve({"x": 1}), lambda: live.retain({"x": 1}, "a")):
        with pytest.raises(StorageError, match="is closed"):
            call()
    with pytest.warns(cbr.CBRWarning, match="does not reach"):
        assert copy.retain({"x": 1}, "a") == 6


@pytest.mark.parametrize("in_snapshot", [False, True])
def test_purge_leaves_no_byte(live, other, path, in_snapshot):
    live.retain({"x": 4.123456789, "wood": "SECRET wood " * 2000}, "SECRET old", id="SECRET id")
    live.revise("SECRET id", "SECRET new")
    with live.transaction():
        for x in range(200):
            live.retain({"x": x % 9, "wood": f"plank {x}"}, "a")
    live.remove(["SECRET id", 0])
    if in_snapshot:
        live.refit()
    traces = [b"SECRET", np.float64(4.123456789).tobytes(), b"4.123456789"]
    assert sum(trace in all_bytes(path) for trace in traces) == 2
    assert other.archive.ids == [0, "SECRET id"]
    live.purge("SECRET id")
    assert not [trace for trace in traces if trace in all_bytes(path)]
    other.refit()
    live.refit()
    assert not [trace for trace in traces if trace in all_bytes(path)]
    assert "SECRET" not in repr(other.history)
    with pytest.raises(InputError, match="never reused"):
        other.retain({"x": 1}, "a", id="SECRET id")


def test_purge_after_another_program_chose_a_write_ahead_log(live, path):
    live.retain({"wood": "SECRET"}, "a")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; ANALYZE")
    live.purge(6)
    assert b"SECRET" not in all_bytes(path)
    assert os.listdir(path.parent) == [path.name]
