"""A plugin's fast form gives what calling it on each pair would."""

import random

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbr
from cbr import registry
from cbr.similarity import Composite, Embedding, Euclidean, Gower, local, plugged


def nearness(query, case):
    return 1 / (1 + abs(query - case) + (query > case))


class InNumPy(local.Local):
    def compare(self, query, cases):
        assert not np.isnan(query + cases).any()
        return nearness(query, cases)


class InNumba(local.Linear):
    compare = staticmethod(numba.vectorize(nearness))


class ByLength(local.Local):
    def embed(self, values):
        return np.array([[len(value), value.count("a")] for value in values])

    def compare(self, query, cases):
        return nearness(query, cases).prod(axis=-1)


def by_length(query, case):
    return nearness(len(query), len(case)) * nearness(query.count("a"), case.count("a"))


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from([1, 7, 2**15]))
def test_a_vectorised_local_measure_equals_its_function(seed, block):
    rng = random.Random(seed)

    def row():
        cells = {
            "x": rng.random(),
            "z": rng.randrange(4),
            "w": "".join(rng.choices("ab", k=rng.randint(1, 4))),
        }
        return {name: None if rng.random() < 0.2 else x for name, x in cells.items()} | {"n": 1}

    cases = cbr.CaseBase.from_table(
        [row() for _ in range(12)], kinds={"x": "number", "z": "number"}
    )
    fast = Composite({"x": InNumPy(), "z": InNumba(), "w": ByLength()}).prepare(cases)
    slow = Composite({"x": nearness, "z": nearness, "w": by_length}).prepare(cases)
    points = cases.situations
    queries = points.coded_row(row() | {"w": "aaaaaa"}).extended(points[:2])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plugged, "_BLOCK", block)
        assert (fast.keys(queries, points) == slow.keys(queries, points)).all()
        groups = points, points, (len(points) // 3, 3, 3)
        assert (fast.grouped_keys(*groups) == slow.grouped_keys(*groups)).all()
    assert fast.compiled and not fast.symmetric


def engine_on(values, measure):
    return cbr.Engine(cbr.CaseBase.from_table({"x": values}), Composite({"x": measure}))


def test_a_subclass_runs_in_the_kernel_unless_it_scores_itself():
    class Named(local.Linear):
        pass

    class Called(local.Linear):
        def __call__(self, query_value, case_value):
            return super().__call__(query_value, case_value) / 2

    class Batched(local.Linear):
        def batch(self, query_value, values):
            return super().batch(query_value, values) / 4

    for measure, scale in ((Named(), 1), (Called(), 0.5), (Batched(), 0.25)):
        engine = engine_on([0, 1, 4], measure)
        assert engine.similarities([{"x": 0}]).iloc[0].tolist() == [scale, 0.75 * scale, 0]
        assert engine.similarity.compiled == engine.similarity.symmetric == (scale == 1)


def test_a_whole_measure_cannot_override_the_keys_that_an_index_prunes_by():
    with pytest.raises(cbr.errors.InputError, match="Reversed cannot override keys"):
        type("Reversed", (Gower,), {"keys": lambda self, queries, cases: 0})


def test_a_plugin_that_happens_to_have_those_methods_is_still_called():
    class Own:
        embed = compare = None

        def __call__(self, query_value, case_value):
            return 0.5

    assert engine_on([0, 1], Own()).retrieve({"x": 0})[0].similarity == 0.5


@pytest.mark.parametrize(
    ("embed", "compare", "cause"),
    [
        (np.asarray, lambda a, b: a + b, r"returned .*3\.0.* for 1\.0 and 2\.0"),
        (np.asarray, lambda a, b: (a + b) * np.nan, "returned .*nan"),
        (np.asarray, lambda a, b: 0.5, "returned shape"),
        (np.asarray, lambda a, b: 1 / 0, "ZeroDivisionError"),
        (np.asarray, lambda a, b: np.add(a, b, out=b), "read-only"),
        (lambda values: [1], np.minimum, r"'x'.*embedded 2 value\(s\) in shape \(1,\)"),
    ],
    ids=range(6),
)
def test_a_fast_form_out_of_contract_is_named(embed, compare, cause):
    methods = {"embed": staticmethod(embed), "compare": staticmethod(compare)}
    with pytest.raises(cbr.CBRError, match=cause):
        engine_on([0, 2], type("Odd", (local.Local,), methods)()).retrieve({"x": 1})


class Points(Embedding):
    def __init__(self, metric):
        self.metric = metric


class Compared(Embedding):
    def compare(self, query, cases):
        return np.nanmin(nearness(query, cases), axis=-1)


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        (Points("euclidean"), [1 / 6, 1, 1 / (1 + 20**0.5)]),
        (Points("manhattan"), [1 / 8, 1, 1 / 7]),
        (Points("cosine"), [0, 1, 0.6]),
        (Compared(), [1 / 6, 1, 1 / 6]),
    ],
    ids=["euclidean", "manhattan", "cosine", "compare"],
)
def test_an_embedding(measure, expected, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {kind: {} for kind in registry.BUILT_IN})
    cbr.register("similarity", "points")(type(measure))
    table = {"x": [0, 3, 5], "z": [0, 4, 0], "w": ["a", "b", "c"], "y": ["p", "q", "p"]}
    cases = cbr.CaseBase.from_table(table, "y")
    engine = cbr.Engine(cases, measure, k=2)
    query = {"x": 3, "z": 4, "w": "new"}
    assert engine.similarities([query]).iloc[0].tolist() == pytest.approx(expected)
    assert engine.solve(query).matches[0].id == 1
    new = engine.retain({"x": -7, "z": 1}, "q")
    assert engine.retrieve({"x": -7})[0].id == new
    cbr.testing.check_similarity(measure, cases)


def test_an_embedding_is_searched_as_a_built_in_is():
    cases = cbr.CaseBase.from_table(np.random.default_rng(0).random((3000, 2)))
    plugin, built_in = (
        cbr.cycle.inner.state_of(cbr.Engine(cases, each)).index.search
        for each in (Points("euclidean"), Euclidean())
    )
    assert type(plugin) is type(built_in)
    assert plugin.measure._terms.rooted == 2


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        ({"embed": lambda self, values: np.asarray(values) / max(values)}, "in a batch"),
        ({"compare": lambda self, a, b: np.minimum(a[:1], b) / 9}, "among other cases"),
        ({"__call__": lambda self, a, b: 1.0}, "compare is never used"),
    ],
    ids=["embed", "groups", "shadowed"],
)
def test_check_local_finds_a_bad_fast_form(methods, cause, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {kind: {} for kind in registry.BUILT_IN})
    measure = cbr.register("local", "bad")(type("Bad", (InNumPy,), methods))
    with pytest.raises(AssertionError, match=cause):
        cbr.testing.check_local(measure(), [1, 2, 5])
