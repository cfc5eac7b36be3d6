"""Stale saves, new fits, plans and purges, in any order: only what is purged leaves the file."""

import itertools
import sqlite3
import tempfile
import warnings
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import cbr
from cbr import codec
from cbr.errors import InputError, StorageError
from cbr.maintenance import mark, marked, select
from cbr.similarity import Composite, local
from cbr.storage import database
from cbr.storage.records import Record

SIMILARITIES = {"fixed": Composite({"pay": local.Linear(span=1e6)})}
SIMILARITIES |= {name: name for name in ("gower", "weights", "additive")}
# The first case of each class is pinned in every plan and otherwise left alone, so that no class
# is ever empty. The least pay is theirs, so a range is the greatest pay less this.
LEAST = 1000.0
ANCHORS = [0, 1]
PICK = st.integers(0, 99)


def numbers_in(data):
    """Every number in JSON data, those in encoded arrays included."""
    if isinstance(data, dict) and data.get("$") == "array":
        yield from codec.decode(data).ravel().tolist()
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from numbers_in(item)
    elif isinstance(data, int | float):
        yield data


def stored_numbers(path):
    numbers = []
    with closing(sqlite3.connect(path)) as connection:
        for name, data in connection.execute("SELECT name, data FROM records"):
            if name == "column":
                numbers += np.frombuffer(data, "<f8").tolist()
            elif name not in ("status", "retired"):
                numbers += numbers_in(Record(name, data).parsed())
    return np.abs(np.array(numbers, float))


def traces(path, row):
    """The forms in which the file has a case's values. The tolerance lets float32 match."""
    stored = path.read_bytes()
    numbers = stored_numbers(path)
    pay = row["pay"]
    found = {
        "note": row["note"].encode() in stored,
        "bytes": repr(pay).encode() in stored or np.float64(pay).tobytes() in stored,
        "number": np.isclose(numbers, pay, rtol=1e-7, atol=0).any(),
        "range": np.isclose(numbers, pay - LEAST, rtol=1e-7, atol=0).any(),
    }
    return [form for form, there in found.items() if there]


class Machine(RuleBasedStateMachine):
    """`versions` has each case's rows, the latest last. `erased` has those of purged cases."""

    def __init__(self, similarity):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name) / "model.cbr"
        self.serials = itertools.count(1)
        rows = [self.new_row() for _ in range(40)]
        rows[0]["pay"] = LEAST
        self.versions = {id: [row] for id, row in enumerate(rows)}
        self.erased = []
        self.marks = {}
        cases = cbr.CaseBase.from_table(rows, "y", kinds={"note": "category"})
        self.fitted = cbr.Engine(cases, similarity, reuse="kernel", k=3)
        cbr.save(self.fitted, self.path)
        self.live = cbr.connect(self.path)

    def teardown(self):
        self.live.close()
        self.folder.cleanup()

    def new_row(self):
        """Its values are no other case's, and its pay is the greatest so far."""
        serial = next(self.serials)
        pay = round(7919.173 * serial**1.1, 3)
        return {"pay": pay, "note": f"<note {serial}>", "y": "ab"[serial == 2 or serial > 20]}

    def pick(self, place):
        """Counted from the latest case, whose pay is an end of the range."""
        ids = [id for id in reversed(self.versions) if id not in ANCHORS]
        return ids[place % len(ids)]

    def forget(self, ids):
        for id in ids:
            self.erased += self.versions.pop(id)
            self.marks.pop(id, None)
        for row in self.erased:
            assert traces(self.path, row) == [], row

    def refuses(self, engine, text):
        before = self.path.read_bytes()
        with pytest.raises(StorageError, match=text):
            cbr.save(engine, self.path)
        assert self.path.read_bytes() == before

    @initialize()
    def begin(self):
        self.load()
        self.draw()

    @rule()
    def retain(self):
        row = self.new_row()
        self.versions[self.live.retain(row)] = [row]

    @precondition(lambda self: len(self.versions) > 2)
    @rule(place=PICK)
    def update(self, place):
        self.live.update(self.pick(place), row := self.new_row())
        self.versions[self.pick(place)].append(row)

    @precondition(lambda self: len(self.versions) > 2)
    @rule(place=PICK, name=st.sampled_from(["pinned", "banned"]))
    def mark(self, place, name):
        mark(self.live, self.pick(place), name)
        self.marks[self.pick(place)] = name

    @rule()
    def load(self):
        self.copy = cbr.load(self.path)
        self.seen = self.live.history

    @rule()
    def change_the_copy_and_save(self):
        row = self.new_row()
        id = self.copy.retain(row)
        if self.live.history != self.seen:
            self.refuses(self.copy, "changed since this engine was loaded")
        else:
            cbr.save(self.copy, self.path)
            self.versions[id] = [row]
            self.seen = self.live.history

    @rule()
    def save_the_first_fit_again(self):
        if self.live.history:
            self.refuses(self.fitted, "would drop")
        else:
            cbr.save(self.fitted, self.path)

    @rule()
    def draw(self):
        size = min(len(self.live.cases), 8 + len(self.marks))
        self.plan = select(self.live, size, method="random", keep=ANCHORS)
        self.drawn_for = self.live.cases.rows()

    @precondition(lambda self: self.plan)
    @rule()
    def apply(self):
        plan = self.plan
        self.plan = None
        if self.live.cases.rows() != self.drawn_for:
            with pytest.raises(InputError, match="has changed"):
                plan.apply(self.live)
            return
        marks = {id: self.marks.get(id) for id in self.live.cases.ids}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*after the plan was drawn")
            plan.apply(self.live)
        assert self.live.cases.ids == [
            id for id, name in marks.items() if name == "pinned" or (not name and id in plan.kept)
        ]

    @precondition(lambda self: len(self.versions) > 2)
    @rule(place=PICK)
    def purge(self, place):
        id = self.pick(place)
        assert {"note", "bytes", "number"} <= set(traces(self.path, self.versions[id][-1]))
        self.live.purge(id)
        self.forget([id])

    @rule(loaded=st.booleans())
    def erase_the_archive(self, loaded):
        archived = self.live.archive.ids
        cbr.save(cbr.load(self.path) if loaded else self.live, self.path, archive=False)
        self.forget(archived)

    @invariant()
    def the_file_has_all_else(self):
        stored = cbr.load(self.path)
        rows = {id: cases[id] for cases in (stored.cases, stored.archive) for id in cases.ids}
        assert rows == {id: versions[-1] for id, versions in self.versions.items()}
        marks = {id: name for name in ("pinned", "banned") for id in marked(stored, name)}
        assert {id: marks[id] for id in marks if id not in ANCHORS} == self.marks


@pytest.mark.parametrize("similarity", SIMILARITIES.values(), ids=SIMILARITIES)
def test_only_what_is_purged_leaves_the_file(monkeypatch, similarity):
    # No crash is part of this test, so it need not wait for the disk.
    monkeypatch.setattr(database, "_SETTINGS", (*database._SETTINGS, "synchronous = OFF"))
    steps = settings(max_examples=20, stateful_step_count=20)
    run_state_machine_as_test(lambda: Machine(similarity), settings=steps)


@pytest.mark.parametrize("similarity", SIMILARITIES.values(), ids=SIMILARITIES)
@pytest.mark.parametrize("archived", [False, True])
def test_the_greatest_values_leave_the_file(similarity, archived):
    """A fit is likeliest to hold these, and random steps seldom purge them."""
    machine = Machine(similarity)
    try:
        for _ in range(10):
            if archived:
                machine.live.remove(machine.pick(0))
                machine.erase_the_archive(loaded=False)
            else:
                machine.purge(0)
    finally:
        machine.teardown()


def test_the_search_sees_into_what_was_fitted(tmp_path):
    row = {"pay": 987654.321, "note": "<absent>"}
    cases = cbr.CaseBase.from_table({"pay": [LEAST, row["pay"]], "y": ["a", "b"]}, "y")
    cbr.save(cbr.Engine(cases, "gower"), tmp_path / "model.cbr")
    assert traces(tmp_path / "model.cbr", row) == ["bytes", "number", "range"]
    assert list(numbers_in({"knots": [codec.encode(np.float32([1.5, 7]))]})) == [1.5, 7]
