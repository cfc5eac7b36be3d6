import contextlib
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbr
from cbr.cycle.inner import state_of
from cbr.errors import InputError
from cbr.kernels.energy.class_inversions import leads_without_each
from cbr.maintenance import Budget
from cbr.maintenance.budget import policy as budget
from tests.naive import curation as naive


def rows(count, seed=0, numbers=False):
    random = np.random.default_rng(seed)
    u, v = random.random((2, count))
    y = np.sin(6 * u) + v if numbers else np.where(np.sin(6 * u) / 3 + 0.5 > v, "low", "high")
    return [{"u": a, "v": b, "y": c} for a, b, c in zip(u, v, y.tolist(), strict=True)]


def engine_of(first, size, kind="category", **options):
    kinds = {"u": "number", "v": "number", "y": kind}
    cases = cbr.CaseBase.from_table(first, "y", kinds=kinds)
    return cbr.Engine(cases, retain=Budget(size), **options)


def score(engine, test):
    kinds = engine.cases.kinds
    return cbr.evaluation.score(engine, cbr.CaseBase.from_table(test, "y", kinds=kinds))


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(3, 7), st.integers(1, 6), st.booleans())
def test_the_least_influential_case_goes(seed, size, k, classes):
    random = np.random.default_rng(seed)
    s, y = (random.integers(0, 9, (22, 22)) / 8).tolist(), random.integers(0, 3, 22).tolist()
    kinds = {"y": "category" if classes else "number"}
    cases = cbr.CaseBase.from_table({"at": range(size), "y": y[:size]}, "y", kinds=kinds)
    engine = cbr.Engine(cases, lambda t, c: s[t["at"]][c["at"]], k=k, retain=Budget(size))
    base = list(range(size))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(budget, "_PRUNED_IN_PYTHON", 6)
        for new in range(size, 22):
            base.append(new)
            references = base + [c for c in range(new) if c not in base][-6:]
            base.remove(naive.displaced(s, y, base, references, min(k, size - 1), classes))
            assert engine.retain({"at": new}, y[new]) == new
            assert engine.cases.ids == base


@given(st.integers(0, 10**6), st.integers(2, 7))
def test_leads_equal_those_by_definition(seed, size):
    random = np.random.default_rng(seed)
    s, y = random.integers(0, 4, (2, size + 1, size + 1)) / 3, random.integers(0, 3, (2, size + 1))
    found, cases = np.empty((2, size)), set(range(1, size + 1))
    leads_without_each(s, y[:, 1:].copy(), y[:, 0].copy(), found)
    expected = [[naive.lead(s[q], y[q], 0, cases - {c}) for c in sorted(cases)] for q in (0, 1)]
    assert found.tolist() == expected


@settings(max_examples=4)
@given(st.integers(0, 10**6))
def test_under_coat_the_least_influential_case_goes(seed):
    random = np.random.default_rng(seed)
    x, y = random.integers(0, 12, 12).tolist(), random.integers(0, 3, 12).tolist()
    s, base = [[-abs(a - b) for b in x] for a in x], list(range(8))
    cases = cbr.CaseBase.from_table({"x": x[:8], "y": y[:8]}, "y", kinds={"y": "category"})
    engine = cbr.Engine(cases, "euclidean", k=5, retain=Budget(8))
    for new in range(8, 12):
        base.append(new)
        base.remove(naive.displaced(s, y, base, range(new + 1), 5, True, coat=True))
        engine.retain({"x": x[new]}, y[new])
        assert engine.cases.ids == base


def _rolled_back(engine):
    with contextlib.suppress(KeyError), engine.transaction():
        engine.retain({"u": 0.5, "v": 0.5}, "low")
        raise KeyError


def _refused(engine):
    with pytest.raises(InputError, match="has been used"):
        engine.retain({"u": 0.5, "v": 0.5}, "low", id=engine.cases.ids[0])


CHANGES = [
    lambda engine: engine.revise(engine.cases.ids[3], "other"),
    lambda engine: engine.revise(engine.archive.ids[-1], "other"),
    lambda engine: engine.remove(engine.cases.ids[:2]),
    lambda engine: engine.restore(engine.archive.ids[:4]),
    lambda engine: engine.purge(engine.archive.ids[:3]),
    lambda engine: engine.refit(),
    lambda engine: engine.retain({"u": 0.3}, "low"),
    lambda engine: cbr.maintenance.select(engine, 10, method="random").apply(engine),
    _rolled_back,
    _refused,
]


def test_the_cache_never_changes_a_choice():
    stream = iter(rows(200))
    engine = engine_of([next(stream) for _ in range(25)], 12, k=5)
    engine.retain(next(stream))
    for change in CHANGES:
        change(engine)
        for _ in range(6):
            row, fresh = next(stream), pickle.loads(pickle.dumps(engine))
            engine.retain(row)
            fresh.retain(row)
            assert engine.cases.ids == fresh.cases.ids and len(engine.cases) <= 12


def test_the_cache_is_used(monkeypatch):
    built, window = [], budget.Window
    monkeypatch.setattr(budget, "Window", lambda *args: built.append(1) or window(*args))
    engine = engine_of(rows(20), 20)
    for row in rows(30, 1):
        engine.retain(row)
    assert len(built) <= 2


def test_a_live_file_makes_the_same_choices(tmp_path):
    engine, path = engine_of(rows(15), 15), tmp_path / "live.cbr"
    cbr.save(engine, path)
    with cbr.connect(path) as first, cbr.connect(path) as second:
        for turn, row in enumerate(rows(18, 1)):
            engine.retain(row)
            (first if turn % 6 < 4 else second).retain(row)
    assert cbr.load(path).cases.ids == engine.cases.ids


@pytest.mark.parametrize("start", [0, 1, 8, 300])
@pytest.mark.parametrize("size", [3, 8])
def test_the_size_holds_and_a_rare_class_stays(start, size):
    engine = engine_of(rows(start), size)
    rare = engine.retain({"u": 0.5, "v": 0.1}, "rare")
    assert len(engine.cases) == min(size, start + 1)
    for row in rows(25, 1):
        assert engine.retain(row) in engine.cases and len(engine.cases) <= size
    assert rare in engine.cases and set(engine.cases.columns()["y"]) == {"low", "high", "rare"}
    assert len(engine.cases) == size and len(engine.archive) == start + 26 - size


@pytest.mark.parametrize("size", [1, 2])
def test_the_smallest_budgets(size):
    engine = engine_of(rows(4, numbers=True), size, "number")
    for row in rows(5, 1, numbers=True):
        assert engine.retain(row) in engine.cases and len(engine.cases) == size


def test_an_engine_that_starts_empty_stops_refitting_though_it_stays_small():
    engine, stream = engine_of([], 4, k=1), rows(105)
    for row in stream[:100]:
        engine.retain(row)
    model = state_of(engine).model
    assert model.measure.spreads["u"] == np.ptp([row["u"] for row in stream[:100]])
    for row in stream[100:]:
        engine.retain(row)
    assert state_of(engine).model is model


def test_too_many_classes_are_refused_and_nothing_changes():
    engine = engine_of([{"u": 0, "v": 0, "y": "a"}, {"u": 1, "v": 1, "y": "b"}], 2)
    with pytest.raises(InputError, match="too small for 3 classes"):
        engine.retain({"u": 2}, "c")
    assert engine.cases.ids == [0, 1]


@pytest.mark.parametrize("size", [0, 0.5, "9", True])
def test_a_bad_size(size):
    with pytest.raises(InputError, match="size must be"):
        cbr.create("retain", "budget", size=size)


@pytest.mark.parametrize("numbers", [False, True])
def test_a_stream_improves_the_base(numbers):
    stream, test = rows(400, numbers=numbers), rows(1000, 1, numbers)
    engine = engine_of(stream[:30], 30, "number" if numbers else "category", k=3)
    before = score(engine, test)
    for row in stream[30:]:
        engine.retain(row)
    after = score(engine, test)
    assert after < 0.85 * before if numbers else 1 - after < 0.7 * (1 - before)


def test_a_learned_similarity():
    engine = engine_of(rows(40), 20, similarity="linear")
    for row in rows(5, 1):
        fresh = pickle.loads(pickle.dumps(engine))
        assert engine.retain(row) == fresh.retain(row) and engine.cases.ids == fresh.cases.ids


def test_pins_and_floors_stay():
    engine = engine_of(rows(10), 10, floor=3, k=3)
    cbr.maintenance.mark(engine, [0, 1, 2], "pinned")
    rare = [engine.retain({"u": 0.5, "v": v}, "rare") for v in (0.1, 0.9)]
    for row in rows(20, 1):
        engine.retain(row)
    assert {0, 1, 2, *rare} <= set(engine.cases.ids)
    cbr.maintenance.mark(engine, engine.cases.ids, "pinned")
    with pytest.raises(InputError, match="too small for the pinned"):
        engine.retain(rows(1, 2)[0])


@pytest.mark.parametrize("sign", [1, -1])
def test_under_a_plugin_energy_the_least_influential_case_goes(sign):
    def energy(near, candidates):
        return [-sign * near.similarities[np.array(near.outcomes) == r].sum() for r in candidates]

    engine = engine_of(rows(12), 12, reuse=energy, k=5)
    for row in rows(4, 1):
        grown = cbr.Engine(engine.cases, engine.similarity, reuse=energy, k=5)
        grown.retain(row, id=99)
        weights = cbr.maintenance.influence(grown) * 13
        if len(engine.archive):
            weights += cbr.maintenance.influence(grown, engine.archive) * len(engine.archive)
        engine.retain(row)
        (displaced,) = engine.history[-1].ids
        assert weights[displaced] == pytest.approx(weights.drop(99).min())
