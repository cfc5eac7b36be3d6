import pickle
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbr
from cbr.similarity import Composite, local
from tests.naive import composite as naive

AGGREGATES = ["mean", "euclidean", "geometric", "min", "max"]
LOCALS = {
    "linear": local.Linear(6),
    "less": local.Linear(6, prefer="less"),
    "polynomial": local.Polynomial(6, degree=1.5),
    "exponential": local.Exponential(3),
    "sigmoid": local.Sigmoid(2, steepness=4),
    "cyclic": local.Cyclic(7),
    "sides": local.Sides(left=0.25, right=local.Step(2)),
    "function": naive.LOCALS["function"],
    "equality": "equality",
    "table": local.Table({"a": {"b": 0.75}}, symmetric=False, default=0.125),
    "string": "string",
    "tversky": local.Tversky(alpha=1, beta=0.25),
    "cosine": "cosine",
}
KINDS = dict.fromkeys(LOCALS, "number") | dict.fromkeys(list(LOCALS)[8:], "object")


def random_row(rng, gaps):
    row = {name: rng.randint(-5, 5) for name in LOCALS}
    row |= {name: "".join(rng.choices("abc", k=rng.randint(1, 2))) for name in list(LOCALS)[8:11]}
    row |= {"tversky": set(rng.choices("abc", k=rng.randint(0, 2)))}
    row |= {"cosine": rng.choices([-1, 0, 3], k=2)}
    return {name: None if rng.random() < gaps else value for name, value in row.items()}


def random_tree(rng, names):
    members = []
    while names:
        size = rng.randint(1, max(1, len(names) - 1))
        member = names[0] if size == 1 else random_tree(rng, names[:size])
        members.append((member, rng.choice([0, 1, 2.5] if members else [1, 3])))
        names = names[size:]
    return rng.choice([*AGGREGATES, "mean", "mean"]), members


def built(tree):
    if isinstance(tree, str):
        return LOCALS[tree]
    measures = {m if isinstance(m, str) else repr(m): built(m) for m, _ in tree[1]}
    return Composite(measures, dict(zip(measures, [w for _, w in tree[1]], strict=True)), tree[0])


def engine_on(table, measures, **options):
    return cbr.Engine(cbr.CaseBase.from_table(table), Composite(measures, **options))


@given(st.integers(0, 10**6), st.sampled_from([0, 0.4]))
def test_against_the_definitions(seed, gaps):
    rng = random.Random(seed)
    tree = random_tree(rng, rng.sample(list(LOCALS), rng.randint(1, len(LOCALS))))
    rows = [random_row(rng, gaps) for _ in range(rng.choice([6, 24]))]
    asked = [random_row(rng, 0.2) for _ in range(4)]
    cases = cbr.CaseBase.from_table(rows, kinds=KINDS)
    measure, points = built(tree).prepare(cases), cases.situations
    queries = points.coded({name: [row[name] for row in asked] for name in LOCALS}, 4)
    for first, second in [(queries, points), (points, queries), (points[2:], points[1:])]:
        exact = [[naive.similarity(tree, a, b) for b in second.rows()] for a in first.rows()]
        keys, exact = measure.keys(first, second), np.array(exact, float)
        np.testing.assert_allclose(np.where(keys < 0, np.nan, keys), exact, atol=1e-11)
    whole = measure.keys(points, points)
    assert not measure.symmetric or (whole == whole.T).all()
    for group, keys in enumerate(measure.grouped_keys(points, points, (len(points) // 3, 3, 3))):
        assert (keys == whole[3 * group : 3 * group + 3, 3 * group : 3 * group + 3]).all()
    assert (measure.keys(points, points.like(points.data, gaps=True)) == whole).all()


def test_a_base_of_many_tiles():
    rng = random.Random(1)
    rows = [random_row(rng, 0) for _ in range(1100)]
    tree = ("mean", [(name, 1) for name in LOCALS])
    engine = cbr.Engine(cbr.CaseBase.from_table(rows, kinds=KINDS), built(tree))
    exact = [naive.similarity(tree, rows[0], row) for row in rows]
    np.testing.assert_allclose(engine.similarities(rows[:1]).values[0], exact)


@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_a_perfect_match_is_one_and_nothing_in_common_is_last(aggregate):
    table = {"x": [None, 0, 49], "w": [None, "a", "b"], "unnamed": [1, 2, 3]}
    measures = {"x": "linear", "w": "equality"}
    engine = engine_on(table, measures, weights={"x": 3}, aggregate=aggregate)
    found = [(m.id, m.similarity, m.coverage) for m in engine.retrieve({"x": 0, "w": "a"})]
    assert found == [(1, 1, 1), (2, 0, 1), (0, 0, 0)]


def test_parts_coverage_and_weights_per_query():
    table = {"x": [0, 10], "y": [None, 4], "w": ["a", "b"]}
    group = Composite({"x": "linear", "y": "linear"}, {"y": 3})
    engine = engine_on(table, {"size": group, "w": "equality"})
    match = engine.retrieve({"x": 5, "y": 4, "w": "a"})[0]
    assert (match.similarity, match.parts, match.coverage) == (0.75, {"x": 0.5, "w": 1}, 0.625)
    assert engine.retrieve({"w": "b"})[0].coverage == 1
    assert engine.retrieve({"x": 5, "w": "a"}, weights={"w": 3})[0].similarity == 0.875
    points = engine.cases.situations
    by_group = engine.similarity.for_query(frozenset({"y"}), {"size": 3})
    assert by_group.keys(points.coded_row({"x": 5, "w": "a"}), points)[0, 0] == 0.625
    with pytest.raises(cbr.CBRError, match="Did you mean 'size'"):
        engine.similarity.for_query(frozenset(), {"szie": 3})


def test_a_function_is_called_once_a_pair_across_threads_and_retains():
    calls = Counter()

    def counted(a, b):
        calls[a, b] += 1
        return float(a == b)

    engine = engine_on({"x": [1, 2] * 9, "w": ["a", "b"] * 9}, {"x": counted, "w": counted})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(engine.retrieve, [{"x": 1.5, "w": w} for w in "acd" * 4]))
    new = engine.retain({"x": 1.5, "w": "d"})
    assert engine.retrieve({"x": 1.5, "w": "d"})[0].id == new
    assert engine.retrieve({"w": "c"})[0].similarity == 0
    assert set(calls.values()) == {1}


def test_caches_that_overflow_stay_right():
    cbr.configure(memory=2000)
    cases = cbr.CaseBase.from_table({"x": range(60)})
    measure = Composite({"x": naive.linear}).prepare(cases)
    exact = [[naive.linear(a, b) for b in range(60)] for a in range(60)]
    for _ in range(2):
        np.testing.assert_allclose(measure.keys(cases.situations, cases.situations), exact)


def test_one_measure_serves_two_vocabularies_and_pickles_no_cache():
    measure = Composite({"w": local.Table({"ash": {"elm": 0.5}})})
    for words, scores in [(["ash", "elm", "oak"], [1, 0.5, 0]), (["ash", "oak"], [1, 0])]:
        cases = cbr.CaseBase.from_table({"w": words})
        points = cases.situations
        assert measure.prepare(cases).keys(points[:1], points).tolist() == [scores]
    assert b"oak" not in pickle.dumps(measure)
    assert pickle.loads(pickle.dumps(measure)).keys(points[:1], points).tolist() == [[1, 0]]


def test_ranges_are_per_attribute_and_stay_until_refit(tmp_path):
    shared = local.Linear()
    engine = engine_on({"x": [0, 10], "y": [0, 4]}, {"x": shared, "y": shared})
    engine.retain({"x": 20, "y": 4})
    cbr.save(engine, tmp_path / "m.cbr")
    engine = cbr.load(tmp_path / "m.cbr")
    assert engine.retrieve({"x": 1, "y": 1})[0].parts == {"x": 0.9, "y": 0.75}
    engine.refit()
    assert engine.retrieve({"x": 1})[0].parts == {"x": 0.95}


@pytest.mark.parametrize(
    ("measures", "message"),
    [
        ({"yaer": "linear"}, "Did you mean 'year'"),
        ({"year": "lineer"}, "Did you mean 'linear'"),
        ({"w": "linear"}, "'w'.*compares numbers"),
        ({"w": "jaccard"}, "'w'.*separator"),
        ({"year": lambda a, b: 7.0}, "returned 7.0 for 1 and 1"),
        ({"year": lambda a, b: float("nan")}, "returned nan"),
        ({"year": lambda a, b: 1 / 0}, "failed for 1 and 1: ZeroDivisionError"),
        ({"year": "linear", "g": Composite({"year": "step"})}, "named twice"),
    ],
)
def test_errors_name_the_cause(measures, message):
    with pytest.raises(cbr.CBRError, match=message):
        engine_on({"year": [1, 2], "w": ["a", "b"]}, measures).retrieve({"year": 1, "w": "a"})


def test_an_unusable_value_is_refused_at_retain():
    engine = engine_on({"v": [[1, 0], [0, 1]]}, {"v": "cosine"})
    with pytest.raises(cbr.CBRError, match="3 numbers"):
        engine.retain({"v": [1, 2, 3]})
    assert [match.id for match in engine.retrieve({"v": [0, 2]})] == [1, 0]


def test_diesel_cars_in_ten_lines(shared_data):
    cars = cbr.read_cases(shared_data / "files/cars.csv", outcome="price")
    makers = local.Taxonomy.read(shared_data / "files/cars-taxonomy.yaml")
    model = Composite({"year": local.Linear(), "miles": local.Linear(), "manufacturer": makers})
    engine = cbr.Engine(cars, similarity=model)
    query = {"year": 2012, "manufacturer": "audi"}
    matches = engine.retrieve(query, k=5, where={"fuel": "diesel"})
    price = engine.solve(query, where={"fuel": "diesel"}).outcome
    sale = engine.retain(query | {"fuel": "diesel"}, 9500)

    assert [match.case["fuel"] for match in matches] == ["diesel"] * 5
    assert all(m.similarity == pytest.approx(sum(m.parts.values()) / 2) for m in matches)
    assert cars.outcomes.min() < price < cars.outcomes.max()
    assert engine.cases[sale]["price"] == 9500


def test_a_gap_scores_what_missing_says(tmp_path):
    table = {"x": [0, None, 10], "y": [None, 4, 0], "w": ["a", "b", None]}
    group = Composite({"y": "linear"}, missing=0)
    engine = engine_on(table, {"x": "linear", "w": "string", "g": group}, missing=0.5)
    cbr.save(engine, tmp_path / "m.cbr")
    for each in (engine, cbr.load(tmp_path / "m.cbr")):
        found = each.similarities([{"x": 0, "y": 4, "w": "a"}, {"x": None, "y": 4, "w": "b"}])
        np.testing.assert_allclose(3 * found, [[2, 1.5, 0.5], [0.5, 2.5, 1]])
    match = engine.retrieve({"x": 0, "y": 4})[1]
    assert (match.id, match.parts, match.coverage) == (0, {"x": 1, "y": 0}, 0.5)
    whole = engine_on({"x": [0, 10], "y": [0, 4]}, {"x": "linear", "y": "linear"}, missing=0.5)
    assert whole.retrieve({"x": 0, "y": None})[0].similarity == 0.75
    with pytest.raises(cbr.CBRError, match="missing"):
        Composite({"x": "linear"}, missing=2)
