import copy
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import cbr
from cbr.errors import InputError
from cbr.storage import database, live
from tests.naive.store import Refused, Store

FIRST = [{"x": 0.0, "wood": "oak", "y": "a"}, {"x": 10.0, "wood": "elm", "y": "b"}]
QUERY = {"x": 4.0, "wood": "oak"}
ANY_ID = st.integers(0, 5)
IDS = st.lists(ANY_ID, min_size=1, max_size=2, unique=True)
OUTCOMES = st.sampled_from(["a", "b", "<c>", "<d>"])
WOODS = st.sampled_from(["oak", "<ash>", "<yew>", None])
ROWS = st.fixed_dictionaries({"x": st.sampled_from([1.0, 2.5, 9.0]), "wood": WOODS, "y": OUTCOMES})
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
        self.memory = cbr.Engine(cbr.CaseBase.from_table(FIRST, "y"))
        self.measure = self.memory.similarity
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

    @rule(who=WHO, row=ROWS, id=st.none() | ANY_ID)
    def retain(self, who, row, id):
        self.step(who, "retain", row, id=id)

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

    @rule(who=WHO, row=ROWS, ids=IDS, fail=st.booleans())
    def transaction(self, who, row, ids, fail):
        before = copy.deepcopy(self.naive)
        try:
            with self.memory.transaction(), self.live[who].transaction():
                self.step(who, "retain", row)
                self.step(who, "remove", ids)
                if fail:
                    raise Refused
        except Refused:
            self.naive = before

    @rule(source=st.integers(0, 2), archive=st.booleans())
    def save(self, source, archive):
        cbr.save([*self.live, self.memory][source], self.path, archive=archive)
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
        self.check(self.memory)
        self.check(self.live[0])
        remembered, stored = repr((self.naive.rows, self.memory.history)), self.path.read_bytes()
        for value in ("<c>", "<d>", "<ash>", "<yew>"):
            assert (value.encode() in stored) == (value in remembered)

    def check(self, engine):
        active = self.naive.cases()
        assert pairs(engine.cases) == active
        assert pairs(engine.archive) == self.naive.cases(archived=True)
        assert [(each.action, list(each.ids)) for each in engine.history] == self.naive.history
        if active:
            kinds = self.memory.cases.kinds
            fresh = cbr.CaseBase.from_table([row for _, row in active], "y", kinds=kinds)
            expected = cbr.Engine(fresh, self.measure).solve(QUERY)
            assert engine.solve(QUERY).energies == expected.energies


def test_engines_agree_with_a_naive_store(monkeypatch):
    monkeypatch.setattr(live, "BACKLOG", 5)
    # No crash is part of this test, so it need not wait for the disk.
    monkeypatch.setattr(database, "_SETTINGS", (*database._SETTINGS, "synchronous = OFF"))
    run_state_machine_as_test(Machine, settings=settings(max_examples=30, stateful_step_count=25))
