"""The additive measure: its kernels, what it learns, and how it reads."""

import functools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbr
from cbr.errors import InputError
from cbr.kernels.learning.boosting import directions
from cbr.learning import Additive
from cbr.learning.encoding.axes import Basis, knots_of
from cbr.validation.folds import Grouping
from tests.naive import additive as naive


def houses(count, seed=0):
    """A bend in `age`, an effect of `town`, and `area` × `garden` as a pair."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.uniform(-1, 1, count) for name in ("area", "age", "noise")})
    table["town"], table["garden"] = rng.choice(list("abc"), count), rng.random(count) < 0.5
    table["y"] = (
        3 * table["area"] * (1 + table["garden"])
        + 3 * table["age"] ** 2
        + 2 * (table["town"] == "b")
        + rng.normal(0, 0.2, count)
    )
    return table


def base(table, **options):
    return cbr.CaseBase.from_table(table, "y", **options)


@functools.cache
def engine(name="additive"):
    return cbr.fit(base(houses(800)), name, reuse="kernel")


def error(fitted, table):
    return np.abs(fitted.predict(table.drop(columns="y")) - table["y"]).mean()


def curve(fitted, attribute):
    curves = fitted.similarity.curves(fitted.cases)
    return curves[curves["attribute"] == attribute].set_index("value")["effect"]


@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_the_steps_equal_a_blend_of_explicit_rules(seed, down, across):
    rng = np.random.default_rng(seed)
    basis, ordered = Basis(rng.integers(2, 7, 2), [(0, 1)]), np.array([down, across])
    slopes = rng.normal(size=(1, basis.size)).astype(np.float32)
    masses = rng.uniform(0.1, 3, (1, basis.size)).astype(np.float32)
    steps, gains = np.empty_like(slopes), np.empty((1, 3), np.float32)
    signs, work = np.zeros((1, 2), np.int64), rng.random((2, 8, 7))
    directions(slopes, masses, basis.terms, ordered, signs, 1.0, work, steps, gains)
    each = zip(*map(basis.tables, (slopes[0], masses[0], steps[0])), gains[0], strict=True)
    forms = [(down, None), (across, None), (down, across)]
    for (slope, mass, step, gain), form in zip(each, forms, strict=True):
        expected, best = naive.direction(slope.astype(float), mass.astype(float), *form, 1.0)
        np.testing.assert_allclose(step, expected, atol=1e-4)
        assert gain == pytest.approx(best, abs=1e-4)


@given(st.integers(0, 10**6))
def test_the_basis_equals_products_of_hats(seed):
    rng = np.random.default_rng(seed)
    basis = Basis(np.array([5, 60, 3]), [(0, 1), (0, 2)])
    places = np.array([rng.uniform(1, 4, 6), rng.integers(60, size=6), rng.uniform(1, 2, 6)])
    places[0, 0], places[2, 1], places[0, 2] = np.nan, 0, 4
    expected = [naive.row_of(row, basis.terms) for row in places.T]
    np.testing.assert_allclose(basis.matrix(places).toarray(), expected, atol=1e-6)


def test_knots_are_round_and_leave_outliers_and_noise_out():
    values = np.r_[np.random.default_rng(0).uniform(0, 100, 999), 1e9]
    knots = knots_of(values, 20)
    assert len(knots) == 20 and knots.max() <= 100 and not np.isin(knots, values).any()
    assert len(knots_of(np.array([0.1 + 0.2, 0.3]), 8)) == 1
    assert len(knots_of(np.r_[np.zeros(900), np.arange(100)], 20)) > 15


def test_it_finds_the_curves_and_the_pair():
    measure = engine().similarity
    assert list(measure.importances)[::4] == ["area", "noise"]
    assert sum(measure.importances.values()) == pytest.approx(1)
    assert next(iter(measure.interactions)) == ("area", "garden")
    age, town = curve(engine(), "age"), curve(engine(), "town")
    np.testing.assert_allclose(age, 3 * age.index.to_numpy(float) ** 2 - 1, atol=0.35)
    assert town["b"] - town["a"] == pytest.approx(2, abs=0.15)
    assert not Additive(pairs=0).fit(engine().cases).interactions


def test_a_few_cases_are_accurate_and_look_like_the_query():
    small, test = (
        cbr.fit(engine().cases, engine().similarity, reuse="kernel", max_cases=60),
        houses(200, 1),
    )
    assert error(small, test) < 0.35
    queries = test.drop(columns="y").to_dict("records")
    assert np.mean([abs(small.retrieve(q)[0].case["area"] - q["area"]) for q in queries]) < 0.3


def test_effects_that_multiply_are_learnt_on_the_logarithm():
    table = houses(300)
    assert Additive().fit(base(table.assign(y=np.exp(table["y"] / 2)))).logarithmic
    assert not Additive().fit(base(table.assign(y=table["y"] + 7))).logarithmic


@pytest.mark.parametrize("name", ["additive", "linear", "forest"])
@pytest.mark.parametrize(
    "query",
    [
        {"area": 0.5, "age": 0.1, "noise": 0, "town": "a", "garden": True},
        {"area": 9e9, "age": None, "noise": 0, "town": "unseen", "garden": False},
        {"age": 0.9, "town": "b"},
    ],
)
def test_parts_add_up_to_the_similarity(name, query):
    for match in engine(name).retrieve(query, k=50):
        assert set(match.parts) <= set(query)
        assert sum(match.parts.values()) == pytest.approx(match.similarity)


@pytest.mark.parametrize("name", ["additive", "linear", "forest"])
def test_the_key_falls_to_the_attributes_that_differ(name):
    measure, rows = engine(name).similarity, engine(name).cases.situations
    row = rows.rows()[0]
    cases = rows.coded({key: [x] * 3 for key, x in row.items()} | {"age": [row["age"], 0, 1]}, 3)
    names, parts = measure.key_parts(rows[:1], cases)
    (keys,) = measure.keys(measure.encode(rows[:1]), measure.encode(cases))
    np.testing.assert_allclose(parts.sum(axis=0), keys)
    assert keys[0] == 0 and (parts[names.index("age"), 1:] < 0.9 * keys[1:]).all()
    squares = measure._keys_and_shares(rows[:1], rows[:20])[1].sum(axis=0)
    (keys,) = measure.keys(measure.encode(rows[:1]), measure.encode(rows[:20]))
    whole = {"additive": keys**2, "linear": -keys, "forest": -keys * 128}[name]
    np.testing.assert_allclose(squares, whole, rtol=1e-6)
    assert list(measure.importances)[::4] == ["area", "noise"]


def test_a_partial_query_matches_on_what_it_gives():
    (match,) = engine().retrieve({"town": "b"}, k=1)
    assert (match.case["town"], match.similarity, match.parts) == ("b", 1, {"town": 1})


def test_a_gap_has_its_own_effect_and_an_unseen_one_the_average():
    table = houses(400)
    table.loc[:99, "y"] += 5
    table.loc[:99, "noise"] = np.nan
    fitted = cbr.Engine(base(table), "additive", reuse="kernel")
    noise = curve(fitted, "noise")
    assert noise.iloc[-1] - noise.iloc[:-1].mean() == pytest.approx(5, abs=0.5)
    query = {"area": 0, "age": 0.58, "noise": 0, "town": "a", "garden": True}
    expected = fitted.solve(query).outcome
    assert fitted.solve(query | {"area": None}).outcome == pytest.approx(expected, abs=0.7)


def test_thousands_of_levels():
    rng = np.random.default_rng(0)
    effects, shops = rng.normal(size=1500), rng.integers(1500, size=7000)
    table = pd.DataFrame({"shop": shops.astype(str), "x": rng.normal(size=7000)})
    table["y"] = effects[shops] + table["x"]
    fitted = cbr.Engine(base(table[:6500], kinds={"shop": "category"}), "additive", reuse="kernel")
    assert error(fitted, table[6500:]) < 0.35


def test_wild_outcomes_do_not_bend_the_curves():
    table = houses(400)
    table.loc[:3, "y"] = 1e9
    town = curve(cbr.Engine(base(table), "additive", k=5), "town")
    assert town["b"] - town["a"] == pytest.approx(2, abs=0.3)


def test_row_order_plays_no_part():
    table = houses(200).assign(y=lambda t: pd.cut(t["y"], 3, labels=list("pqr")).astype(str))
    queries = houses(20, 1).drop(columns="y")
    first, second = (
        cbr.Engine(base(rows), "additive", k=5).similarities(queries).to_numpy()
        for rows in (table, table[::-1].reset_index(drop=True))
    )
    np.testing.assert_array_equal(first, second[:, ::-1])


def test_what_only_tells_groups_apart_is_not_learnt():
    rng = np.random.default_rng(0)
    patients = np.arange(600) // 10
    table = pd.DataFrame({"patient": patients, "height": rng.random(60)[patients]})
    table["y"] = rng.integers(2, size=60)[patients] > 0
    table["visit"] = rng.random(600)
    spans = []
    for grouping in (Grouping(), Grouping(group="patient")):
        measure = Additive()
        measure.grouping = grouping
        measure.group = grouping.group
        curves = measure.fit(base(table)).curves(base(table))
        spans.append(np.ptp(curves["effect"]))
    assert "patient" not in measure.importances and spans[1] < spans[0] / 2


def test_an_expert_can_steer_it():
    table = houses(300)
    steered = Additive(monotone={"age": "increasing"}, exclude="noise", fixed={"town": 50})
    fitted = cbr.Engine(base(table), steered, k=20)
    assert curve(fitted, "age").is_monotonic_increasing and curve(fitted, "age").iloc[-1] > 0.5
    assert not any("age" in pair for pair in fitted.similarity.interactions)
    matches = fitted.retrieve({"area": 0, "age": 0, "noise": 0, "town": "c", "garden": True}, k=60)
    assert all(match.case["town"] == "c" and "noise" not in match.parts for match in matches)


@pytest.mark.parametrize("labels", [["low", "high"], ["low", "middle", "high"]])
def test_a_monotone_attribute_names_the_class_that_it_makes_likelier(labels):
    table = houses(300).assign(y=lambda t: pd.qcut(t["y"], len(labels), labels).astype(str))
    curves = Additive(monotone={"age": "high"}).fit(base(table)).curves(base(table))
    for score, effects in curves[curves["attribute"] == "age"].groupby("score")["effect"]:
        rising = effects if score == "high" else -effects
        assert rising.is_monotonic_increasing and (score == "middle" or np.ptp(rising) > 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"monotone": {"aeg": "increasing"}}, "'age'"),
        ({"monotone": {"town": "increasing"}}, "no order"),
        ({"monotone": {"age": "up"}}, "increasing"),
        ({"monotone": ["age"]}, "mapping"),
        ({"fixed": {"age": 1}, "exclude": ["age"]}, "both"),
        ({"exclude": ["area", "age", "noise", "town", "garden"]}, "Every"),
        ({"pairs": -1}, "pairs"),
    ],
)
def test_bad_steering_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        Additive(**options).fit(base(houses(30)))


def test_a_text_is_an_attribute_like_any_other():
    rng, table = np.random.default_rng(5), houses(500)
    good = rng.random(500) < 0.5
    words = [[f"{kind}{i}x" for i in range(40)] for kind in ("damp", "sunny")]
    table["note"] = [" ".join(rng.choice(words[int(each)], 2)) for each in good]
    table["y"] += 4 * good
    fitted = cbr.Engine(base(table[:400], kinds={"note": "text"}), "additive", reuse="kernel")
    assert "note" in list(fitted.similarity.importances)[:2] and error(fitted, table[400:]) < 0.8
