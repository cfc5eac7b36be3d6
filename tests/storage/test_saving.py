import datetime as dt
import decimal
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import networkx as nx
import numpy as np
import pytest

import cbr
from benchmarks.durability import size_limit
from cbr import registry
from cbr.errors import InputError, PluginError, StorageError
from cbr.storage import export, records

AWKWARD = {
    "key": [7, "8", "007", 2**70, -1, "'); DROP TABLE records; --"],
    "x": [0.1, -0.0, None, 1e-300, 1e150, 1 / 3],
    'count"; --': [1, 2, 3, None, 5, 2**53],
    "$": ["a\0b", "", "\ud800", "😀", None, "$"],
    "mixed": [1, "1", 2.5, (1, "a"), None, b"\xff"],
    "grade": ["low", "high", None, "low", "high", "low"],
    "day": [dt.date.min, dt.datetime.max, None, dt.datetime(2024, 1, 2, 3, 4, 5, 6), None, None],
    "ok": [True, False, None, True, True, False],
    "extra": [{"$": 1}, {1, 2}, [1.5, None], decimal.Decimal("1.10"), dt.timedelta(3), None],
    "y": ["a", "b", "a", "b", "a", "b"],
}
KINDS = {"grade": ["low", "mid", "high"], "mixed": "category", "day": "date", "$": "text"}


def contents(engine):
    """As text, so that 1, 1.0 and True differ."""
    cases, archive = engine.cases, engine.archive
    return repr(
        (cases.schema, cases.ids, cases.rows(), archive.ids, archive.rows(), engine.history)
    )


def test_awkward_values_come_back_the_same(tmp_path):
    cases = cbr.CaseBase.from_table(AWKWARD, "y", id="key", kinds=KINDS, ignore=["extra"])
    engine, path = cbr.Engine(cases), tmp_path / "it's a ?model #1 %41.cbr"
    engine.remove("007")
    engine.revise(7, "c")
    cbr.save(engine, path)
    loaded = cbr.load(path)
    assert contents(loaded) == contents(engine)
    assert loaded.probabilities(cases.rows()).equals(engine.probabilities(cases.rows()))
    assert os.listdir(tmp_path) == [path.name]
    with cbr.connect(path) as live:
        for row in cases.rows():
            live.retain(row)
        assert repr(cbr.load(path).cases.rows()[-6:]) == repr(cases.rows())
        assert contents(cbr.load(path)) == contents(live)


def test_arrays_and_graphs_come_back(tmp_path):
    table = {"x": [1, 2], "thing": [np.arange(3, dtype=np.float32), nx.path_graph(3)]}
    cbr.save(cbr.Engine(cbr.CaseBase.from_table(table, ignore=["thing"])), tmp_path / "m")
    array, graph = cbr.load(tmp_path / "m").cases.columns()["thing"]
    assert repr(array) == repr(table["thing"][0])
    assert list(graph.edges) == [(0, 1), (1, 2)]


@pytest.mark.parametrize(
    "options",
    [{"k": None}, {"k": "auto", "reuse": "kernel"}, {"similarity": "euclidean", "abstain": 0.1}],
)
@pytest.mark.parametrize("numeric", [False, True])
def test_what_was_fitted_stays(tmp_path, options, numeric):
    rng = np.random.default_rng(0)
    x = rng.random(40)
    table = {"x": x, "c": rng.choice(["p", "q"], 40), "y": x**2 if numeric else x > 0.5}
    engine = cbr.Engine(cbr.CaseBase.from_table(table, "y"), **options)
    engine.retain({"x": 50, "c": "r"}, 1)
    engine.remove(range(10))
    cbr.save(engine, tmp_path / "m")
    loaded = cbr.load(tmp_path / "m")
    assert loaded.k == engine.k
    assert loaded.probabilities(table).equals(engine.probabilities(table))
    assert loaded.predict(table).tolist() == engine.predict(table).tolist()


def test_a_record_longer_than_a_row(engine, path, monkeypatch):
    monkeypatch.setattr(records, "ROW_BYTES", 7)
    cbr.save(engine, path)
    with cbr.connect(path) as live:
        live.retain({"x": 1, "wood": "é" * 20}, "a")
        assert contents(cbr.load(path)) == contents(live)


def test_without_the_archive_ids_stay_used(engine, path):
    id = engine.retain({"x": 1, "wood": "SECRET"}, "a")
    engine.remove([0, id])
    cbr.save(engine, path)
    assert b"SECRET" in path.read_bytes()
    cbr.save(engine, path, archive=False)
    assert b"SECRET" not in path.read_bytes()
    assert engine.archive.ids == [0, id]
    loaded = cbr.load(path)
    assert (loaded.cases.ids, loaded.archive.ids) == ([1, 2, 3, 4, 5], [])
    assert loaded.retain({"x": 1}, "a") == id + 1
    with pytest.raises(InputError, match="never reused"):
        loaded.retain({"x": 1}, "a", id=0)


def test_load_is_a_copy_and_leaves_no_trace(path):
    before = path.read_bytes(), path.stat().st_mtime_ns
    cbr.load(path).retain({"x": 1}, "a")
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before
    assert os.listdir(path.parent) == [path.name]


def test_a_file_in_use_can_be_copied(live, path):
    live.retain({"x": 1}, "a")
    assert contents(cbr.load(shutil.copy(path, path.with_name("copy")))) == contents(live)


@pytest.mark.parametrize("limit", [0, 5000, 20_000, 60_000])
def test_a_failed_save_leaves_the_old_file_or_none(engine, path, limit):
    before = path.read_bytes()
    engine.retain({"x": 1, "wood": "w" * 100_000}, "a")
    for target in (path, path.with_name("new")):
        with pytest.raises(StorageError, match="Cannot write"), size_limit(limit):
            cbr.save(engine, target)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == [path.name]


def test_other_files_are_not_overwritten(engine, tmp_path):
    (tmp_path / "cases.csv").write_text("x,y\n1,a\n")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE orders (x)")
    before = {each: each.read_bytes() for each in tmp_path.iterdir()}
    for target in (*before, tmp_path):
        with pytest.raises(StorageError, match=r"not a cbr model.*not overwritten"):
            cbr.save(engine, target)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == before


def test_an_empty_file_is_filled_and_keeps_its_mode(engine, tmp_path):
    (tmp_path / "m").touch(0o600)
    cbr.save(engine, tmp_path / "m")
    assert contents(cbr.load(tmp_path / "m")) == contents(engine)
    assert (tmp_path / "m").stat().st_mode & 0o777 == 0o600


def test_a_link_is_followed(engine, path):
    path.with_name("link").symlink_to(path)
    engine.remove(0)
    cbr.save(engine, path.with_name("link"))
    assert cbr.load(path).archive.ids == [0]


def test_the_journal_of_a_deleted_file_does_not_reach_a_new_one(engine, path):
    journal = path.with_name(f"{path.name}-journal")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA synchronous = OFF; BEGIN; DELETE FROM records")
        stale = journal.read_bytes()
    path.unlink()
    journal.write_bytes(stale)
    engine.remove(0)
    cbr.save(engine, path)
    assert contents(cbr.load(path)) == contents(engine)


def test_bad_arguments_are_named(engine, tmp_path):
    with pytest.raises(InputError, match="Expected an Engine"):
        cbr.save(tmp_path / "m", engine)
    with pytest.raises(StorageError, match="No such file"):
        cbr.save(engine, tmp_path / "absent" / "m")
    for path in (None, "", "a\0b"):
        with pytest.raises(StorageError, match="Expected the path"):
            cbr.load(path)
    with pytest.raises(StorageError, match="No such file"):
        cbr.connect(tmp_path / "m")
    assert not os.listdir(tmp_path)


def test_a_function_is_saved_by_name_only(engine, path, monkeypatch):
    def same_wood(query, case):
        return float(query["wood"] == case["wood"])

    before, own = path.read_bytes(), cbr.Engine(engine.cases, same_wood)
    with pytest.raises(PluginError, match=r"cbr\.register"):
        cbr.save(own, path)
    assert path.read_bytes() == before
    with monkeypatch.context() as patch:
        patch.setitem(registry._registered["similarity"], "same-wood", same_wood)
        cbr.save(own, path)
        assert cbr.load(path).solve({"x": 1, "wood": "fir"}).outcome == "b"
    with pytest.raises(PluginError, match="same-wood"):
        cbr.load(path)


def test_export_holds_every_case_under_names_that_do_not_clash():
    table = {"ID": ["p", "q"], "status": [1, 2], "_status": [3, 4]}
    engine = cbr.Engine(cbr.CaseBase.from_table(table))
    engine.remove(0)
    columns = {name: list(column) for name, column in export(engine).items()}
    assert columns == {"_id": [0, 1], **table, "__status": ["removed", "active"]}
    assert list(columns) == ["_id", *table, "__status"]


def test_loading_imports_no_heavy_library(path):
    program = (
        "import sys, cbr; print(cbr.load(sys.argv[1]).solve({'x': 8, 'wood': 'fir'}).outcome, "
        "*{'pandas', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, path], text=True) == "b\n"
