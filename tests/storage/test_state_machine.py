import copy
import sqlite3
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import cbr
from cbr import registry
from cbr.cycle.inner import state_of
from cbr.cycle.stream import relearning
from cbr.errors import InputError, StorageError
from cbr.storage import database, live
from tests.naive.store import Refused, Store

FIRST = [
    {"x": 0.0, "wood": "oak", "shape": [1.0, 0.5, 0.0], "y": "a"},
    {"x": 10.0, "wood": "elm", "shape": [0.0, 0.5, 1.0], "y": "b"},
]
QUERY = {"x": 4.0, "wood": "oak"}
ANY_ID = st.integers(0, 5)
IDS = st.lists(ANY_ID, min_size=1, max_size=2, unique=True)
OUTCOMES = st.sampled_from(["a", "b", "<c>", "<d>"])
WOODS = st.sampled_from(["oak", "<ash>", "<yew>", None])
# The last of each is refused.
XS = st.sampled_from([1.0, 2.5, 9.0, 1.0, 2.5, 9.0, "wide"])
SHAPES = st.sampled_from([None, [0.5, 1.0, 2.0], [2.0, 0.5, 1.0], None, [1.0, 2.0]])
ROWS = st.fixed_dictionaries({"x": XS, "wood": WOODS, "shape": SHAPES, "y": OUTCOMES})
COLUMNS = st.sampled_from([("age", "number"), ("finish", "category"), ("wood", "text")])
VALUES = st.fixed_dictionaries({}, optional={"x": XS, "wood": WOODS, "y": OUTCOMES}) | st.one_of(
    st.fixed_dictionaries({name: values})
    for name, values in {"shape": SHAPES, "age": st.just(3.5), "finish": st.just("<wax>")}.items()
)
SETTINGS = st.sampled_from([{"k": 1}, {"k": None}, {"reuse": "vote", "k": 3}, {"k": 0}])
WHO = st.integers(0, 1)


def pairs(cases):
    return list(zip(cases.ids, cases.rows(), strict=True))


class Machine(RuleBasedStateMachine):
    """Two engines on one file, and one in memory, all take the steps that the naive store does."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name) / "model.cbr"
        self.naive = Store(FIRST)
        self.memory = cbr.Engine(cbr.CaseBase.from_table(FIRST, "y"), reuse="coat")
        cbr.save(self.memory, self.path)
        self.live = [cbr.connect(self.path), cbr.connect(self.path)]

    def teardown(self):
        for engine in self.live:
            engine.close()
        self.folder.cleanup()

    def step(self, who, action, *args, **options):
        try:
            expected = getattr(self.naive, action)(*args, **options)
        except Refused:
            for engine in (self.memory, self.live[who]):
                with pytest.raises(InputError):
                    getattr(engine, action)(*args, **options)
        else:
            for engine in (self.memory, self.live[who]):
                assert getattr(engine, action)(*args, **options) == expected

    @rule(who=WHO, row=ROWS, id=st.none() | ANY_ID, key=st.sampled_from([None, "k1", "k2"]))
    def retain(self, who, row, id, key):
        """Twice: a client tries again, whether or not the first was refused."""
        for turn in (who, 1 - who if key else who):
            self.step(turn, "retain", row, id=id, key=key)

    @rule(who=WHO, id=ANY_ID, values=VALUES)
    def update(self, who, id, values):
        self.step(who, "update", id, values)

    @rule(who=WHO, column=COLUMNS)
    def add_column(self, who, column):
        self.step(who, "add_column", *column)

    @rule(who=WHO, settings=SETTINGS)
    def configure(self, who, settings):
        self.step(who, "configure", **settings)

    @rule(who=WHO, id=ANY_ID, outcome=OUTCOMES)
    def revise(self, who, id, outcome):
        self.step(who, "revise", id, outcome)

    @rule(who=WHO, ids=IDS)
    def remove(self, who, ids):
        self.step(who, "remove", ids)

    @rule(who=WHO, data=st.data())
    def restore(self, who, data):
        self.step(who, "restore", [data.draw(st.sampled_from([*sorted(self.naive.archived), 0]))])

    @rule(who=WHO, ids=IDS)
    def purge(self, who, ids):
        self.step(who, "purge", ids)

    @contextmanager
    def block(self, who, fail):
        before = copy.deepcopy(self.naive)
        try:
            with self.memory.transaction(), self.live[who].transaction():
                yield
                if fail:
                    raise Refused
        except Refused:
            self.naive = before

    @rule(
        who=WHO,
        row=ROWS,
        ids=IDS,
        values=VALUES,
        column=COLUMNS,
        settings=SETTINGS,
        fails=st.tuples(*[st.booleans()] * 3),
    )
    def transaction(self, who, row, ids, values, column, settings, fails):
        with self.block(who, fails[0]):
            self.step(who, "retain", row, key="k3")
            with self.block(who, fails[1]):
                self.step(who, "update", ids[0], values)
                with self.block(who, fails[2]):
                    self.step(who, "add_column", *column)
                    self.step(who, "configure", **settings)
            self.step(who, "remove", ids)

    @rule(who=WHO, snapshot=st.booleans())
    def commit_fails(self, who, snapshot):
        full = sqlite3.OperationalError()
        full.sqlite_errorcode = sqlite3.SQLITE_FULL
        with (
            mock.patch.object(database.Database, "_finish", side_effect=full),
            pytest.raises(StorageError, match="disk is full"),
            self.live[who].transaction(),
        ):
            self.live[who].retain({"x": 1.0, "wood": "<yew>"}, "<d>", key="lost")
            if snapshot:
                self.live[who].configure(k=2)

    @rule(source=st.integers(0, 2), archive=st.booleans())
    def save(self, source, archive):
        cbr.save([*self.live, self.memory][source], self.path, archive=archive, overwrite=True)
        if not archive and self.naive.archived:
            self.naive.purge(sorted(self.naive.archived))
            self.memory = cbr.load(self.path)

    @rule(who=WHO)
    def reopen(self, who):
        self.live[who].close()
        self.live[who] = cbr.connect(self.path)
        self.memory = cbr.load(self.path)

    @rule()
    def second_engine_looks(self):
        """Not after each step, so that it has several changes to catch up on."""
        self.check(self.live[1])

    @invariant()
    def agree(self):
        if [each.action for each in self.memory.history[len(self.naive.history) :]] == ["refit"]:
            self.naive.refit()
        self.check(self.memory)
        self.check(self.live[0])
        remembered, stored = repr((self.naive.rows, self.memory.history)), self.path.read_bytes()
        for value in ("<c>", "<d>", "<ash>", "<yew>", "<wax>"):
            assert (value.encode() in stored) == (value in remembered)

    def check(self, engine):
        active = self.naive.cases()
        assert pairs(engine.cases) == active
        assert pairs(engine.archive) == self.naive.cases(archived=True)
        assert [(each.action, list(each.ids)) for each in engine.history] == self.naive.history
        settings = {"k": engine.k, "reuse": registry.name_of(engine.reuse)}
        assert settings == self.naive.settings
        records = [state_of(each).record for each in (engine, self.memory)]
        assert len({(len(x.tests), x.waiting, x.changed) for x in records}) == 1
        assert engine.similarity.spreads.get("x", 0) == self.naive.spread()
        if active:
            kinds = self.memory.cases.kinds
            fresh = cbr.CaseBase.from_table([row for _, row in active], "y", kinds=kinds)
            expected = cbr.Engine(fresh, self.memory.similarity, **settings).solve(QUERY)
            assert engine.solve(QUERY).energies == expected.energies


def test_engines_agree_with_a_naive_store(monkeypatch):
    monkeypatch.setattr(live, "BACKLOG", 5)
    monkeypatch.setattr(relearning, "BATCH", 2)
    monkeypatch.setattr(relearning, "FEWEST_CHANGES", 3)
    # No crash is part of this test, so it need not wait for the disk.
    monkeypatch.setattr(database, "_SETTINGS", (*database._SETTINGS, "synchronous = OFF"))
    run_state_machine_as_test(Machine, settings=settings(max_examples=30, stateful_step_count=25))
