"""The tree and the matrix products against a sort of all the keys."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbr
from cbr import progress
from cbr.cases.query.filters import Filter
from cbr.cycle.inner import state_of
from cbr.learning import Text
from cbr.search import capped, indexed, keeper, products
from cbr.search.base import LeftOut
from cbr.search.scan import Scan
from cbr.search.tree import Tree
from cbr.similarity import Composite, Euclidean, Gower, KPrototypes, Staged, local

pytestmark = pytest.mark.filterwarnings("ignore:.*lies so far")
SEEDS = st.integers(0, 10**6)
NUMBERS = ["a", "b", "c"]


@pytest.fixture(autouse=True)
def _eager(monkeypatch):
    """Even a small base gets a tree at once, and keeps using it."""
    for name, value in {"FEWEST_CASES": 64, "ONE_QUERY": 1, "RETRY": 0}.items():
        monkeypatch.setattr(indexed, name, value)
    monkeypatch.setattr(keeper, "LEAST_WORK", 0)
    monkeypatch.setattr(keeper, "FIRST_TREE", 0)
    monkeypatch.setattr(products, "FIRST_PRODUCTS", 0)


@pytest.fixture
def scans(monkeypatch):
    """Grows by an entry for each query that is left to a scan."""
    asked, best = [], Scan._best
    monkeypatch.setattr(Scan, "_best", lambda *x: asked.extend([1] * len(x[1])) or best(*x))
    return asked


@pytest.fixture
def trees(monkeypatch):
    grown, of = [], Tree.of
    monkeypatch.setattr(Tree, "of", lambda *x: grown.append(1) or of(*x))
    return grown


def numbers(rng, size):
    shapes = [
        lambda: rng.random(size),
        lambda: rng.integers(0, 4, size),
        lambda: rng.integers(0, 40, size) / 10,
        lambda: 1e9 + rng.random(size) * 1e-3,
        lambda: rng.integers(0, 2, size) * 1e7 + rng.random(size),
        lambda: rng.normal(size=size) * 10.0 ** rng.choice([-120, -30, 30, 90]),
        lambda: rng.normal(size=size) * 10.0 ** rng.integers(-40, 40, size),
        lambda: np.where(rng.random(size) < 0.01, 1e30, rng.random(size)),
    ]
    return rng.choice(shapes, p=[0.3] + [0.1] * 7)().astype(float)


def table_of(rng, size):
    table = pd.DataFrame({name: numbers(rng, size) for name in NUMBERS})
    table["town"] = rng.integers(0, rng.choice([2, 9, 300]), size).astype(str)
    table["flag"] = (rng.random(size) < 0.3).astype(object)
    for name in ["b", "c", "town", "flag"]:
        table[name] = table[name].mask(rng.random(size) < rng.choice([0, 0, 0.01, 0.5]))
    table["shelf"] = rng.integers(0, 5, size)
    copies = rng.random(size) < rng.choice([0, 0.3, 0.95])
    return table.iloc[np.where(copies, rng.integers(0, 20, size), np.arange(size))]


def curve(rng):
    span = rng.choice([0.1, 1, 3, 1e7])
    shapes = [
        local.Linear(span),
        local.Polynomial(span, degree=rng.choice([0.5, 3])),
        local.Exponential(span),
        local.Sigmoid(span, steepness=rng.choice([1, 6])),
        local.Step(span),
    ]
    sides = local.Sides(left=rng.choice([0.25, 1, *shapes]), right=rng.choice(shapes))
    return rng.choice([*shapes, sides, local.Linear(span, prefer="less"), local.Cyclic(span)])


def composite(rng, weights):
    aggregates = ["mean", "mean", "euclidean", "geometric", "min", "max"]
    table = local.Table({"0": {"1": 0.75, "new": 1}}, symmetric=False, default=0.125)
    measures = {name: curve(rng) for name in NUMBERS}
    measures["town"] = rng.choice(["equality", "string", table])
    measures["flag"] = rng.choice(["equality", lambda a, b: 0.9 if a == b else 0.3 * a])
    missing = rng.choice(["skip", "skip", 0, 0.7])
    if rng.random() < 0.4:
        inner = {name: measures.pop(name) for name in ("b", "town")}
        measures["group"], weights = Composite(inner, aggregate=rng.choice(aggregates)), None
    return Composite(measures, weights, rng.choice(aggregates), missing=missing)


def measure_of(rng):
    weights = {name: rng.choice([0, 1e-40, 0.5, 3, 1e40]) for name in rng.sample(NUMBERS, 2)}
    weights = rng.choice([None, weights])
    distances = [
        Gower(weights),
        Gower(weights, missing=rng.random(), asymmetric=rng.choice([(), "flag"])),
        Gower(asymmetric="flag"),
        KPrototypes(rng.choice([None, 0, 2]), squared=rng.random() < 0.5),
        Euclidean(standardize=rng.random() < 0.5),
    ]
    return rng.choice([*distances, *[composite(rng, weights)] * 4])


def filter_of(rng, table):
    low, high = sorted(rng.sample(table["a"].tolist(), 2))
    towns = rng.sample(table["town"].tolist(), rng.choice([1, 3, 80]))
    entries = {
        "a": rng.choice([cbr.Between(low, high), cbr.Not(cbr.Between(low, high)), low]),
        "b": rng.choice([None, cbr.Not(None), [None, cbr.Between(0.5)]]),
        "town": rng.choice([towns, cbr.Not(towns)]),
        "shelf": rng.choice([2, [0, 1, 4]]),
    }
    return dict(rng.sample(list(entries.items()), rng.choice([1, 1, 2])))


def engine_on(table, measure="gower"):
    kinds = dict.fromkeys(NUMBERS, "number") | {"town": "category", "flag": "boolean"}
    return cbr.Engine(cbr.CaseBase.from_table(table, kinds=kinds, ignore="shelf"), measure)


def check(index, queries, k, left_out=None):
    keys = index.measure.keys(queries, index.points)
    hidden = np.ones(len(index), bool)
    hidden[index.search.positions()] = False
    hidden = hidden | LeftOut.of(left_out).hides(np.arange(len(index)))
    keys[np.broadcast_to(hidden, keys.shape)] = -np.inf
    positions, best = index.nearest(queries, k, left_out)
    wanted = np.argsort(-keys, axis=1, kind="stable")[:, :k]
    for row, ranked in enumerate(wanted):
        seen = ranked[keys[row, ranked] > -np.inf]
        assert positions[row, : len(seen)].tolist() == seen.tolist()
        assert best[row][best[row] > -np.inf].tolist() == keys[row, seen].tolist()
    last = best[:, -1] if best.size else np.zeros(len(best))
    tied = index.search.tied(queries, last, left_out, k)
    for row, key, found in zip(keys, last, tied, strict=True):
        assert found.tolist() == np.flatnonzero((row == key) & (row > -np.inf)).tolist()


@settings(max_examples=100)
@given(SEEDS)
def test_the_tree_finds_what_a_sort_finds(seed):
    rng, numpy = random.Random(seed), np.random.default_rng(seed)
    table = table_of(numpy, rng.choice([400, 3000]))
    index = state_of(engine_on(table[12:], measure_of(rng))).index
    queries = index.points.coded({x: table[x][:12].tolist() for x in index.cases.schema.names}, 12)
    size, k = len(index), rng.choice([1, 5, 12])
    check(index, queries, k)
    check(index, index.points[:12], k, np.arange(12))
    groups, times = numpy.integers(0, rng.choice([3, 500]), size), numpy.random(size)
    check(index, index.points[:12], k, LeftOut(groups, groups[:12], times, times[:12]))
    partial = index.for_query(frozenset(rng.sample(["a", "c"], 1)), {})
    for narrower in (index, partial):
        check(narrower.among(Filter(index.cases, filter_of(rng, table))), queries, k)
    if isinstance(index.measure, Gower):
        check(index.for_query(frozenset(), dict.fromkeys(NUMBERS, 9.0)), queries, k)


@given(SEEDS)
def test_the_tree_follows_changes_and_leaves_snapshots_alone(seed):
    rng, numpy = random.Random(seed), np.random.default_rng(seed)
    table = table_of(numpy, 700)
    engine, snapshots = engine_on(table[:600].reset_index(drop=True), measure_of(rng)), []
    rows = table[600:].to_dict("records")
    for _ in range(8):
        index = state_of(engine).index
        check(index.among(Filter(index.cases, {"shelf": [1, 2, 3]})), index.points[-9:], 4)
        snapshots.append(index)
        ids, archived = engine.cases.ids, engine.archive.ids
        action = rng.choice(["retain", "retain", "update", "remove", "restore", "purge"])
        if action == "retain":
            for row in rng.sample(rows, rng.choice([1, 40])):
                engine.retain(row | rng.choice([{}, {"c": None}, {"town": "new"}]))
        elif action == "update":
            engine.update(rng.choice(ids[-9:]), rng.choice(rows))
        elif action == "restore":
            engine.restore(archived[::2])
        else:
            getattr(engine, action)(rng.sample(ids, rng.choice([1, 30])))
    for index in snapshots:
        check(index, index.points[-9:], 4)


def plain_table(size=6000):
    numpy = np.random.default_rng(0)
    table = pd.DataFrame(numpy.random((size, 3)), columns=NUMBERS)
    table["b"] = table["b"].mask(numpy.random(size) < 0.05)
    towns, shelves = numpy.choice(list("pqr"), size), numpy.integers(0, 5, size)
    return table.assign(town=towns, flag=table["a"] > 0.5, shelf=shelves)


CURVES = {
    "a": local.Exponential(0.3),
    "b": local.Linear(),
    "c": local.Sigmoid(0.2),
    "town": local.Table({"p": {"q": 0.5}}),
}


@pytest.mark.parametrize(
    "measure",
    ["gower", "k-prototypes", "euclidean", Composite(CURVES), Staged("euclidean", size=20)],
)
def test_ordinary_queries_need_no_scan(measure, scans):
    table = plain_table()
    engine, queries = engine_on(table, measure), table[:40].dropna().drop(columns="shelf")
    engine.retrieve_many(queries)
    engine.retrieve_many(queries[["a", "town"]], where={"shelf": 1, "c": cbr.Between(0.5)})
    assert not scans


def test_one_tree_serves_through_changes(scans, trees):
    engine = cbr.Engine(cbr.CaseBase.from_table(plain_table(), "town"))
    query = {"a": 0.5, "b": 0.5, "c": 0.5, "flag": True, "shelf": 1}
    changes = [
        lambda: engine.retain(query, "p"),
        lambda: engine.revise(3, "q"),
        lambda: engine.update(4, {"a": 0.1}),
        lambda: engine.remove([5, 6]),
        lambda: engine.restore(5),
    ]
    engine.retrieve(query)
    for change in changes:
        change()
        assert engine.retrieve(query, weights={"a": 2})[0].id == 6000
    assert (len(trees), len(scans)) == (1, 0)
    engine.purge(6000)
    engine.retrieve(query)
    assert len(trees) == 2, "the first tree held the erased values"


def test_threads_share_one_tree_and_a_pickle_leaves_it_behind(trees):
    table = plain_table()
    engine, queries = engine_on(table), table[:24].to_dict("records")
    size = len(pickle.dumps(state_of(engine).index))
    engine.retrieve(queries[0], k=None)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(engine.retrieve, queries))
    assert ([each[0].id for each in found], len(trees)) == (list(range(24)), 1)
    assert len(pickle.dumps(state_of(engine).index)) < size + 2000
    assert pickle.loads(pickle.dumps(engine)).retrieve_many(queries) == found


def vectors_of(rng, size, width):
    rows = rng.normal(size=(size, width)) * rng.choice([1, 1e-6]) + rng.choice([0, 1, 1e4])
    rows[rng.random(size) < rng.choice([0, 0.5])] = rows[0] * rng.choice([0, 1])
    return rows * 10.0 ** rng.choice([0, 0, 0, -25, 20])


@given(SEEDS, st.sampled_from(["euclidean", "k-prototypes", "cosine", "signed", "gower"]))
def test_products_find_what_a_sort_finds(seed, name):
    rng = np.random.default_rng(seed)
    rows = vectors_of(rng, 400, 130)
    table, measure = pd.DataFrame(rows).add_prefix("x"), name
    if name not in ("euclidean", "k-prototypes"):
        vectors = list(rows.astype(rng.choice(["f4", "f8"])))
        table = pd.DataFrame({"v": [None if rng.random() < 0.02 else x for x in vectors]})
        measure = (
            name if name == "gower" else Composite({"v": local.Cosine(signed=name == "signed")})
        )
    table = table.assign(shelf=rng.integers(0, 40, 400))
    engine = cbr.Engine(cbr.CaseBase.from_table(table, ignore="shelf"), measure)
    for row in table.dropna()[:2].to_dict("records"):
        index = state_of(engine).index
        check(index, index.points[-8:], 5)
        check(index, index.points[:8], 3, np.arange(8))
        check(index, index.points[9:10], 2, np.array([9]))
        for shelves, count in ((cbr.Between(0, 9), 8), (cbr.Between(0, 30), 1), (3, 8)):
            check(index.among(Filter(index.cases, {"shelf": shelves})), index.points[:count], 12)
        engine.retain(row)


def text_engine(numpy, size, classes, resemblance=0.6):
    """Short texts from few words, so that many tie."""
    outcomes = numpy.integers(0, classes, size)
    words = np.c_[outcomes * 3, outcomes * 3, np.zeros(size, int)]
    words += numpy.integers(0, [3, 5, 40], (size, 3))
    table = {
        "note": [None if row[2] == 7 else " ".join(f"w{x}x" for x in row) for row in words],
        "shelf": numpy.integers(0, 5, size),
        "y": [f"class {x}" for x in outcomes],
    }
    cases = cbr.CaseBase.from_table(table, "y", kinds={"note": "text"})
    return cbr.Engine(cases, Text(resemblance=resemblance), relearn=False)


@settings(max_examples=15)
@given(SEEDS, st.sampled_from([0.6, 0, 30]))
def test_texts_that_their_scores_rule_out_are_not_missed(seed, resemblance):
    numpy = np.random.default_rng(seed)
    engine = text_engine(numpy, 600, numpy.choice([3, 12]), resemblance)
    with mock.patch.object(capped, "FEWEST_PAIRS", 0):
        for change in range(3):
            index, k = state_of(engine).index, numpy.choice([1, 5, 12])
            assert isinstance(index.search, capped.Capped)
            queries, groups = index.points[-12:], numpy.integers(0, 30, len(index))
            check(index, queries, k)
            check(index, queries, k, LeftOut(groups, groups[-12:]))
            check(index.among(Filter(index.cases, {"shelf": [1, 2]})), queries, k)
            if change:
                engine.remove(engine.cases.ids[:9])
            engine.retain({"note": "w1x and more", "shelf": 1}, "class 1")


def test_ordinary_texts_need_few_scans(scans):
    index = state_of(text_engine(np.random.default_rng(0), 1500, 20)).index
    scans.clear()
    check(index, index.points[:100], 5)
    assert len(scans) < 20


def test_ordinary_vectors_need_no_scan(scans):
    rows = np.random.default_rng(0).normal(size=(500, 130)).astype(np.float32)
    for table, measure in ((rows, "euclidean"), ({"v": list(rows)}, "gower")):
        engine = cbr.Engine(cbr.CaseBase.from_table(table), measure)
        assert [x[0].id for x in engine.retrieve_many(engine.cases)] == list(range(500))
    assert not scans


@pytest.mark.parametrize("threads", [1, 3])
def test_a_large_batch_comes_back_in_its_order(threads):
    cbr.configure(threads=threads)
    index = state_of(engine_on(plain_table(60_000))).index
    rows = np.arange(900)
    positions, keys = index.nearest(index.points[:900], 3, rows)
    wanted = Scan(index.measure, index.points).best(index.points[:900], 3, rows)
    assert (positions == wanted[0]).all() and (keys == wanted[1]).all()


def test_no_tree_is_kept_where_it_cannot_prune():
    rows = np.random.default_rng(0).random((3000, 40))
    for table, kept in ((rows, False), (rows[:, :2] @ rows[:2], True)):
        index = state_of(cbr.Engine(cbr.CaseBase.from_table(table))).index
        check(index, index.points[:5], 3)
        assert (index.search._keeper.tree is not None) == kept


def test_long_work_reports_progress_and_stops_when_interrupted():
    cbr.configure(threads=1)
    index, heard = state_of(engine_on(plain_table())).index, []

    def listener(label, done, total):
        heard.append((label, done))
        if (label, done) == ("Searching", 2):
            raise KeyboardInterrupt

    with progress.listening(listener), pytest.raises(KeyboardInterrupt):
        index.nearest(index.points, 3)
    assert ("Indexing", 1) in heard and ("Searching", 3) not in heard
    check(index, index.points[:9], 3)


def test_a_lone_query_scans_while_another_thread_grows_the_tree(monkeypatch, scans):
    engine, answered, of = engine_on(plain_table()), [], Tree.of

    def growing(*arguments):
        with ThreadPoolExecutor(1) as pool:
            answered.append(pool.submit(engine.retrieve, {"a": 0.5}).result(timeout=60))
        return of(*arguments)

    monkeypatch.setattr(Tree, "of", growing)
    assert [engine.retrieve({"a": 0.5})] == answered
    assert len(scans) == 1
