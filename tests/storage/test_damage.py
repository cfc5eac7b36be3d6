import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import cbr
from cbr.errors import StorageError
from cbr.storage import FORMAT, snapshot
from cbr.storage.database import Database
from cbr.storage.records import START, Record
from fuzz import model_file


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def check_refused(path, message, *more):
    before = path.read_bytes()
    for call in (cbr.load, cbr.connect, *more):
        with pytest.raises(StorageError, match=message):
            call(path)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("size", [1, 16, 99, 100, 4096, 9000, -4096, -1])
def test_a_truncated_file(engine, path, size):
    path.write_bytes(path.read_bytes()[:size])
    check_refused(path, "damaged", lambda path: cbr.save(engine, path))


def test_an_empty_file(path):
    path.write_bytes(b"")
    check_refused(path, "it is empty")


def test_a_newer_file(engine, path):
    run_sql(path, f"PRAGMA user_version = {FORMAT + 1}")
    check_refused(path, "newer.*Upgrade", lambda path: cbr.save(engine, path))


def test_another_database(path):
    run_sql(path, "PRAGMA application_id = 0")
    check_refused(path, "not a cbr model file")


@pytest.mark.parametrize("value", [b"oak", np.float64(7).tobytes(), b"gower", b"yew"])
def test_a_flipped_bit_in_a_value(live, path, value):
    live.retain({"wood": "yew"}, "a")
    data = bytearray(path.read_bytes())
    data[data.rindex(value) + 1] ^= 1
    path.write_bytes(data)
    check_refused(path, "checksum")


def test_a_lost_change(live, path):
    live.retain({"wood": "yew"}, "a")
    run_sql(path, "DELETE FROM records WHERE name = 'retain'")
    check_refused(path, "missing")


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TRIGGER t AFTER INSERT ON head BEGIN DELETE FROM records; END",
        "ALTER TABLE head RENAME TO old; CREATE VIEW head AS SELECT * FROM old",
    ],
)
def test_triggers_and_views_never_run(engine, live, path, script):
    run_sql(path, script)
    writes = lambda path: cbr.save(engine, path), lambda path: live.retain({"x": 1}, "a")
    check_refused(path, "view or trigger", *writes)


def column(*values):
    return np.array([*values, 0, 0, 0, 0, 0], "<f8").tobytes()


@pytest.mark.parametrize(
    ("position", "data", "message"),
    [
        (2, b'{"ids": [0, 1, 2, 3, 4, 4], "next": 6}', "repeated"),
        (2, b'{"ids": [0, 1, 2, 3, 4, 5], "next": 5}', "next id"),
        (2, b'{"ids": [0, 1, 2, 3, 4, 5.5], "next": 6}', "wrong type"),
        (3, b"\0\0\0\0\0\7", "status"),
        (6, b'{"wood": ["oak", "oak", "elm"], "y": ["a", "b"]}', "repeated"),
        (6, b'{"wood": ["oak", "fir", "elm"], "y": ["a", ["b"]]}', "must be a class"),
        (7, column(np.inf), "'x' is out of range"),
        (7, column(), "cut short"),
        (8, column(3), "'wood' is out of range"),
        (8, column(-1), "'wood' is out of range"),
        (8, column(0.5), "'wood' is out of range"),
        (9, column(np.nan), "outcome is missing"),
    ],
)
def test_bad_content_under_good_checksums(engine, path, position, data, message):
    records = snapshot.to_records(engine._state)
    records[position] = Record(records[position].name, data)
    with closing(Database(path, "model")) as database:
        database.reserve()
        database.commit(records, START)
    check_refused(path, message)


@pytest.mark.filterwarnings("ignore")
def test_a_short_fuzz(tmp_path):
    seeds = [seed for seed in model_file.SEEDS if seed.stem in ("gower", "changes")]
    ends = {model_file.trial(number, tmp_path / "m", seeds) for number in range(300)}
    assert {"loaded", "StorageError"} <= ends
