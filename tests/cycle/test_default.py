"""`cbr.fit(cases)`: precedents that curves adapt to the query."""

import numpy as np
import pandas as pd
import pytest

import cbr
from cbr import evaluation, registry
from cbr.errors import InputError
from cbr.learning import Additive
from cbr.similarity import Composite


def base(table, **options):
    return cbr.CaseBase.from_table(table, "y", **options)


def homes(size, seed=0):
    """Prices that multiply, with a dear corner that takes three attributes to find."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(size=(size, 3)), columns=["area", "north", "east"])
    table["town"] = rng.choice(["Ely", "Rye", "Looe"], size)
    corner = (table.area > 0.5) ^ (table.north > 0.5) ^ (table.east > 0.5)
    logs = 2 * table.area + (table.town == "Rye") / 2 + 0.4 * corner + rng.normal(0, 0.05, size)
    return table.assign(y=1000 * np.exp(logs))


def graded(size, seed=0):
    table = homes(size, seed)
    return table.assign(y=np.array(["low", "mid", "top"])[np.searchsorted([2800, 5500], table.y)])


QUERY = {"area": 0.4, "north": 0.2, "east": 0.9, "town": "Rye"}


@pytest.mark.parametrize(
    ("table", "options", "name"),
    [
        (homes(40), {}, "additive"),
        (graded(5), {}, "additive"),
        (graded(40), {"reuse": "coat"}, "gower"),
        (homes(40), {"adapt": "differences"}, "gower"),
        (graded(40).assign(y=[f"c{i}" for i in range(40)]), {}, "gower"),
        (graded(40).assign(y="same"), {}, "gower"),
    ],
)
def test_the_similarity_suits_the_cases_and_the_settings(table, options, name):
    engine = cbr.fit(base(table), **options)
    assert registry.name_of(engine.similarity) == name
    assert "Adapted" not in repr(engine)
    assert engine.solve(QUERY).outcome is not None


def test_an_engine_that_starts_empty_comes_to_learn():
    table = graded(20)
    engine = cbr.fit(base(table).take(np.arange(0)))
    for row in table.to_dict("records"):
        engine.retain(row)
    assert next(iter(engine.similarity.importances)) == "area"
    assert engine.solve(QUERY).adjustments


@pytest.mark.parametrize(
    "similarity",
    [None, "gower", Composite({"area": "linear", "north": "linear", "east": "linear"})],
)
def test_the_cases_add_what_the_curves_cannot_under_any_similarity(similarity, tmp_path):
    train, test = base(homes(800)), homes(400, 1)
    engine = cbr.fit(train, similarity, adapt="additive")
    curves_alone = cbr.fit(train, Additive(monotone={"area": "increasing"}))
    assert evaluation.score(engine, base(test)) < 0.7 * evaluation.score(curves_alone, base(test))
    cbr.save(engine, tmp_path / "m")
    assert np.array_equal(cbr.load(tmp_path / "m").predict(test), engine.predict(test))


@pytest.mark.parametrize("make", [homes, graded])
def test_no_answer_depends_on_the_order_of_rows_or_the_batch(make):
    table, queries = make(200), make(30, 1).drop(columns="y")
    queries.loc[3, "area"] = None
    engine, turned = (cbr.fit(base(x)) for x in (table, table[::-1][table.columns[::-1]]))

    def figures(solutions):
        return [x.outcome if make is homes else x.confidence for x in solutions]

    together = figures(engine.solutions(queries))
    assert figures(turned.solutions(queries)) == pytest.approx(together)
    alone = [engine.solutions(queries[at : at + 1])[0] for at in range(30)]
    assert figures(alone) == pytest.approx(together, rel=1e-9)


@pytest.mark.parametrize("query", [QUERY, {"area": 0.4}])
@pytest.mark.parametrize("make", [homes, graded])
def test_the_grid_and_the_contributions_add_up_to_the_answer(make, query):
    solution = cbr.fit(base(make(300)), max_cases=60).solve(query)
    answer, grid = solution.outcome if make is homes else solution.confidence, solution.adjustments
    assert [each.match.id for each in grid] == [match.id for match in solution.matches[:5]]
    for each in grid:
        assert each.stored + sum(each.changes.values()) == pytest.approx(each.adjusted)
        assert set(each.changes) <= {*query, "(unexplained)"}
    assert sum(each.weight * each.adjusted for each in grid) == pytest.approx(answer)
    assert solution.baseline + sum(solution.contributions.values()) == pytest.approx(answer)


def test_an_adjustment_is_the_true_effect_of_a_difference():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(size=(400, 2)), columns=["a", "b"])
    engine = cbr.fit(base(table.assign(y=10 * table.a - 4 * table.b)), max_cases=10)
    for each in engine.solve({"a": 0.5, "b": 0.5}).adjustments:
        assert each.changes["a"] == pytest.approx(10 * (0.5 - each.match.case["a"]), abs=0.15)
        assert each.changes["b"] == pytest.approx(-4 * (0.5 - each.match.case["b"]), abs=0.15)


@pytest.mark.parametrize(
    ("make", "rest"), [(homes, {}), (graded, {}), (homes, {"north": None, "east": None})]
)
def test_a_case_that_has_the_few_values_given_is_adjusted_for_none_of_them(make, rest):
    table = make(600)
    table["north"] = table.area + table.north / 4
    given = table.loc[7, ["area", "town"]].to_dict()
    grid = cbr.fit(base(table)).solve(given | rest).adjustments
    assert set(next(each for each in grid if each.match.id == 7).changes) <= {"(unexplained)"}


@pytest.mark.parametrize("query", [QUERY, {"area": 0.4}])
@pytest.mark.parametrize("table", [homes(300), graded(300), homes(300).eval("y = north - east")])
def test_no_reason_depends_on_which_was_read_before_it(table, query):
    engine = cbr.fit(base(table))
    read = engine.solve(query)
    read.to_dict(explain=True)
    for name in ("contributions", "adjustments", "supporting", "opposing", "explanation"):
        assert getattr(engine.solve(query), name) == getattr(read, name)


def test_no_price_is_adjusted_below_zero():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.uniform(size=400), "dear": rng.random(400) < 0.2})
    engine = cbr.fit(base(table.assign(y=1 + table.a + 50 * table.dear + rng.random(400))))
    grids = [engine.solve({"a": a}).adjustments for a in table.a[:60]]
    assert min(each.adjusted for grid in grids for each in grid) > 0


def test_the_most_similar_case_is_named_first_and_copies_and_subjects_once():
    table = graded(200).assign(owner=np.arange(200))
    odd = QUERY | {"y": "top", "owner": 200}
    near = [QUERY | {"area": 0.4 + step, "y": "mid", "owner": 201} for step in (0.001, 0.002)]
    table = pd.concat([table, pd.DataFrame([odd, odd, *near])], ignore_index=True)
    engine = cbr.fit(
        base(table, ignore=["owner"]), Additive(monotone={"area": "top"}), group="owner"
    )
    solution = engine.solve(QUERY)
    lines = [line for line in solution.explanation.split("\n") if " is case " in line]
    assert solution.outcome == "mid"
    assert (
        "case 200 " in lines[0] and "identical to the query, but turned out otherwise" in lines[0]
    )
    assert "case 202 " in lines[1] and "case 201 " not in lines[2] and "case 203 " not in lines[2]


def test_a_rare_large_effect_is_followed_and_a_slip_is_not():
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"extra": 0.0, "z": rng.normal(size=3000)})
    table.loc[:49, "extra"] = rng.uniform(1, 1000, 50)
    table["y"] = table.z + table.extra / 20 + rng.normal(0, 0.3, 3000)
    table.loc[99, "y"] = 1e9
    answers = cbr.fit(base(table)).predict({"extra": [0.0, 400.0, 900.0], "z": [0.0] * 3})
    assert answers.tolist() == pytest.approx([0, 20, 45], rel=0.2, abs=0.2)


def test_values_past_the_range_and_new_levels_stay_apart():
    engine = cbr.fit(base(homes(200)))
    far = [engine.retain(QUERY | {"area": area}, 9000) for area in (50, 3)]
    new = [engine.retain(QUERY | {"town": town}, 3000) for town in ("Bath", "Wells")]
    assert engine.retrieve(QUERY | {"area": 3.1})[0].id == far[1]
    assert engine.retrieve(QUERY | {"town": "Wells"})[0].id == new[1]
    assert engine.retrieve(QUERY | {"town": "York"})[0].similarity < 1


def test_a_monotone_answer_is_monotone():
    rng = np.random.default_rng(0)
    dose = rng.uniform(0, 10, 400)
    table = {"dose": dose, "y": dose + 2 * np.sin(1.5 * dose) + rng.normal(size=400)}
    engine = cbr.fit(base(table), Additive(monotone={"dose": "increasing"}))
    assert np.diff(engine.predict({"dose": np.linspace(0, 10, 101)})).min() > -1e-6


@pytest.mark.parametrize("multiplies", [True, False])
def test_a_positive_outcome_has_a_positive_interval(multiplies):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 6, 900)
    y = np.exp(x + rng.normal(0, 0.7, 900)) if multiplies else np.abs(x + rng.normal(size=900))
    table = pd.DataFrame({"x": x, "y": y})
    found = cbr.fit(base(table[:500])).intervals(table[500:])
    assert found.low.min() > 0
    assert table.y[500:].between(found.low, found.high).mean() == pytest.approx(0.9, abs=0.05)


def test_a_class_that_the_curves_never_met_can_win():
    engine = cbr.fit(base(graded(300)))
    for step in range(3):
        engine.retain(QUERY | {"area": 5 + step}, "palace")
    assert engine.solve(QUERY | {"area": 6.2}).outcome == "palace"
    assert engine.solve(QUERY).probabilities["palace"] < 0.05


def test_more_classes_than_scores_are_told_apart():
    rng = np.random.default_rng(0)
    centres, own = rng.normal(size=(40, 5)), np.arange(1200) % 40
    table = pd.DataFrame(centres[own] + rng.normal(0, 0.25, (1200, 5))).add_prefix("x")
    table["y"] = [f"c{each}" for each in own]
    assert evaluation.score(cbr.fit(base(table[:800])), base(table[800:])) > 0.9


def test_weights_for_one_query_choose_other_precedents():
    engine = cbr.fit(base(homes(300)))
    only_north = {"area": 0, "east": 0, "town": 0, "north": 1}
    solution = engine.solve(QUERY, weights=only_north)
    assert max(abs(match.case["north"] - 0.2) for match in solution.matches[:5]) < 0.02
    assert solution.outcome == pytest.approx(engine.solve(QUERY).outcome, rel=0.3)


def test_selected_cases_add_more_and_cover_better_than_random_ones():
    train, test = base(homes(800)), homes(400, 1)
    ours, chance = (cbr.fit(train, max_cases=40, method=x) for x in ("energy", "random"))
    assert evaluation.score(ours, base(test)) < evaluation.score(chance, base(test))
    closest = [x.similarities(test).max(axis=1).mean() for x in (ours, chance)]
    assert closest[0] > closest[1]


def test_classes_are_adapted_under_the_kernel_alone():
    with pytest.raises(InputError, match="under the kernel"):
        cbr.fit(base(graded(40)), "gower", reuse="coat", adapt="additive")
    assert (
        cbr.fit(base(homes(40)), "gower", reuse="coat", adapt="additive").solve(QUERY).adjustments
    )
