"""Work that must not be done again: it is counted, and never timed."""

import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbr
from cbr import registry, resources
from cbr.cycle import model
from cbr.cycle.inner import Change, apply_change, state_of
from cbr.cycle.trust import conformal, familiarity, partial
from cbr.similarity import Embedding
from cbr.similarity.index import CaseIndex

SIZE = 300
QUERY = {"a": 0.5, "b": 0.5}


class Counted(Embedding):
    metric = "euclidean"
    rows = 0

    def embed(self, columns):
        Counted.rows += len(columns["a"])
        return np.column_stack([columns["a"], columns["b"]])


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {kind: {} for kind in registry.BUILT_IN})
    cbr.register("similarity", "counted")(Counted)


def cases(size=SIZE):
    a, b, noise = np.random.default_rng(0).normal(size=(3, size)).round(4)
    return cbr.CaseBase.from_table({"a": a, "b": b, "y": a + b + noise > 0}, "y")


def prune(engine, id):
    apply_change(engine, Change("prune", [id]))


# Of an engine whose case 0 is removed, and whose case 1 is pruned.
CHANGES = {
    "restore a removed case": lambda engine: engine.restore(0),
    "restore a pruned case": lambda engine: engine.restore(1),
    "update": lambda engine: engine.update(5, {"a": 0.25}),
    "update a pruned case": lambda engine: engine.update(1, {"a": 0.25}),
    "revise": lambda engine: engine.revise(5, not engine.cases[5]["y"]),
    "remove": lambda engine: engine.remove(5),
    "prune": lambda engine: prune(engine, 5),
    "retain": lambda engine: engine.retain(QUERY, True),
}


def with_archive():
    engine = cbr.Engine(cases(), "counted", reuse="kernel", k=5)
    engine.remove(0)
    for id in (1, 2):
        prune(engine, id)
    return engine


def consult(engine):
    engine.retrieve(QUERY, reconsider=True)
    return engine.solve(QUERY).familiarity


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_and_the_queries_after_it_encode_only_a_few_cases(name):
    consult(engine := with_archive())
    Counted.rows = 0
    CHANGES[name](engine)
    consult(engine)
    assert Counted.rows < 15


def test_replaying_changes_encodes_the_base_once(tmp_path):
    cbr.save(with_archive(), path := tmp_path / "model.cbr")
    with cbr.connect(path) as live:
        for change in CHANGES.values():
            if change is not CHANGES["prune"]:
                change(live)
    Counted.rows = 0
    cbr.load(path)
    assert SIZE - 3 <= Counted.rows < SIZE + 10


def test_testing_retained_cases_does_not_encode_those_that_stayed():
    consult(engine := with_archive())
    engine.outcome_sets([QUERY])
    Counted.rows = 0
    engine.retain(QUERY, True)
    prune(engine, 5)
    assert engine.track_record()["cases"].sum() == 1
    assert Counted.rows < 15


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 11)), max_size=12), st.booleans())
def test_the_indexes_that_are_carried_over_equal_new_ones(turns, learned):
    engine = cbr.Engine(cases(24), "linear" if learned else "counted", reuse="kernel", k=3)
    for action, id in turns:
        if action == 0:
            engine.update(id, {"a": id / 7})
        elif action == 1:
            engine.revise(id, bool(id % 2))
        elif id not in engine.cases:
            engine.restore(id)
        elif action == 2:
            engine.remove(id)
        else:
            prune(engine, id)
        state = state_of(engine)
        known, _ = state.known()
        pairs = [(state.known_index(), known), (familiarity._known(state), known)]
        for index, expected in [(state.index, engine.cases), *pairs]:
            assert (index.cases.ids, index.cases.rows()) == (expected.ids, expected.rows())
            fresh = CaseIndex(expected, index.measure)
            np.testing.assert_allclose(index.points.data, fresh.points.data, atol=1e-12)


def test_threads_share_all_that_is_fitted_at_first_need(monkeypatch):
    calls = Counter()

    def count(owner, name):
        work = getattr(owner, name)

        def slow(*arguments, **options):
            calls[name] += 1
            time.sleep(0.03)  # so that the other threads come meanwhile
            return work(*arguments, **options)

        monkeypatch.setattr(owner, name, slow)

    def ask(engine):
        return [(engine.outcome_sets([x]), engine.familiarity([x])) for x in (QUERY, {"a": 0.5})]

    lazily = {
        model: ["tune_alone"],
        conformal: ["_held_out", "_without"],
        familiarity: ["_plain", "_closeness"],
        partial._Tuning: ["__init__", "_tuned"],
        CaseIndex: ["_narrowed"],
    }
    alone, shared = (cbr.Engine(cases(100), "additive", k=9) for _ in range(2))
    for owner, names in lazily.items():
        for name in names:
            count(owner, name)
    ask(alone)
    needed = calls.copy()
    assert len(needed) == sum(map(len, lazily.values()))
    calls.clear()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ask, [shared] * 4))
    assert calls == needed


def test_a_turn_ends_though_every_worker_is_waiting_for_it():
    cbr.configure(threads=2)
    owner, waiting, results = object(), threading.Barrier(3), []

    def wait(_):
        waiting.wait()
        with resources.turn(owner):
            pass

    def fit():
        with resources.turn(owner):
            threading.Thread(target=resources.run_all, args=(wait, [0, 1]), daemon=True).start()
            waiting.wait()
            results.extend(resources.run_all(abs, [-1, -2]))

    fitting = threading.Thread(target=fit, daemon=True)
    fitting.start()
    fitting.join(60)
    assert results == [1, 2]


def test_a_first_fit_that_fails_is_tried_again(monkeypatch):
    engine = cbr.Engine(cases(40), reuse="kernel", k=3)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(conformal, "_held_out", lambda state: sys.exit())
        engine.outcome_sets([QUERY])
    with ThreadPoolExecutor(1) as pool:
        assert True in pool.submit(engine.outcome_sets, [QUERY]).result()[0]
