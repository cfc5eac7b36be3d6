"""Queries that leave attributes out, and coverage by class."""

import numpy as np
import pandas as pd
import pytest

import cbr
from cbr.learning import Additive
from cbr.learning.additive.absence import Moments

pytestmark = pytest.mark.filterwarnings("ignore:.*gives the outcome")


def sample(size, seed):
    """`proxy` follows `a`, and `noise` follows nothing."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(size, 3)), columns=["a", "b", "noise"])
    table["proxy"] = table["a"] + rng.normal(0, 0.5, size)
    return table.assign(y=2 * table["a"] + table["b"] + rng.normal(0, 0.3, size))


def as_classes(table):
    return table.assign(y=np.where(table["y"] > 3, "rare", "usual"))


def base(table):
    return cbr.CaseBase.from_table(table, "y")


def three_forms(table, folder):
    curated = cbr.fit(base(table), max_cases=0.05)
    cbr.save(curated, folder / "bare.cbr", archive=False)
    return cbr.fit(base(table)), curated, cbr.load(folder / "bare.cbr")


@pytest.fixture(scope="module")
def of_numbers(tmp_path_factory):
    return three_forms(sample(1200, 0), tmp_path_factory.mktemp("numbers"))


@pytest.fixture(scope="module")
def of_classes(tmp_path_factory):
    return three_forms(as_classes(sample(1500, 0)), tmp_path_factory.mktemp("classes"))


def test_a_number_is_what_the_given_attributes_imply(of_numbers):
    test = sample(500, 1)
    best = np.abs(1.6 * test["proxy"] - test["y"]).mean()
    for engine in of_numbers:
        assert np.abs(engine.predict(test[["proxy"]]) - test["y"]).mean() < 1.05 * best
        ends = engine.intervals(test[["proxy"]])
        assert 0.86 < test["y"].between(ends["low"], ends["high"]).mean() < 0.98


def test_a_value_that_means_nothing_gives_the_class_shares(of_classes):
    share = (sample(1500, 0)["y"] > 3).mean()
    for engine in of_classes:
        said = engine.probabilities({"noise": np.linspace(-1, 1, 9)})["rare"]
        assert said.tolist() == pytest.approx([share] * 9, abs=0.03)


def test_the_matches_of_a_curated_engine_are_its_active_cases(of_classes):
    engine = of_classes[1]
    solution = engine.solve({"proxy": 2.0})
    assert {match.id for match in solution.matches} <= set(engine.cases.ids)
    assert "pruned cases too" in solution.explanation
    moved = solution.baseline + sum(solution.contributions.values())
    assert moved == pytest.approx(solution.confidence)


def test_sets_cover_a_rare_class(of_classes):
    test = as_classes(sample(3000, 1))
    asked = [(engine, test) for engine in of_classes] + [(of_classes[1], test[["b"]])]
    for engine, queries in asked:
        sets = engine.outcome_sets(queries)
        inside = pd.Series(list(map(set.__contains__, sets, test["y"])))
        assert inside.groupby(test["y"]).mean().min() > 0.85
    bare = of_classes[2].outcome_sets(test[["b"]])
    assert np.mean(list(map(set.__contains__, bare, test["y"]))) > 0.88


@pytest.mark.parametrize("similarity", [None, "gower", "forest"])
def test_intervals_allow_for_what_is_absent_or_a_gap(similarity):
    engine = cbr.fit(base(sample(400, 0)), similarity)
    test = sample(500, 1)
    for queries in (test[["a", "noise"]], test.assign(b=np.nan)):
        ends = engine.intervals(queries)
        assert 0.85 < test["y"].between(ends["low"], ends["high"]).mean() < 0.98


@pytest.mark.parametrize("similarity", [None, "gower"])
def test_the_explanation_names_the_absent_attributes_that_matter(similarity):
    engine = cbr.fit(base(sample(300, 0).drop(columns="proxy")), similarity)
    assert "The query lacks b, which bears on y." in engine.solve({"a": 0}).explanation
    assert "lacks" not in engine.solve({"a": 0, "b": 0}).explanation


@pytest.mark.parametrize(
    "options", [{"costs": {("rare", "usual"): 1000}}, {"revise": lambda query, solution: "rare"}]
)
def test_a_set_has_the_answer_that_was_given(options):
    engine = cbr.fit(base(as_classes(sample(300, 0))), "gower", **options)
    queries = sample(50, 1).drop(columns="y")
    answers = engine.predict(queries)
    assert all(map(set.__contains__, engine.outcome_sets(queries, 0.5), answers))


def test_a_new_choice_of_attributes_encodes_only_a_sample(monkeypatch):
    engine = cbr.fit(base(sample(1200, 0)))
    engine.solve({"a": 0})
    encode, sizes = Additive.encode, []
    monkeypatch.setattr(Additive, "encode", lambda *x: sizes.append(len(x[1])) or encode(*x))
    engine.retrieve({"b": 0})
    assert sizes == [1]
    engine.solve({"b": 0})
    assert sum(sizes) < 600


def test_a_loaded_engine_answers_as_one_that_has_retained_since(tmp_path):
    engine = cbr.fit(base(sample(200, 0)))
    queries = sample(20, 1)[["proxy", "b"]]
    engine.predict(queries)
    for row in sample(30, 2).to_dict("records"):
        engine.retain(row)
    cbr.save(engine, tmp_path / "m.cbr")
    assert cbr.load(tmp_path / "m.cbr").predict(queries) == pytest.approx(engine.predict(queries))


def test_the_moments_give_the_least_squares_of_the_cases():
    cases = base(sample(2000, 0))
    measure = Additive(pairs=0).fit(cases)
    scores, places = measure.scores, measure.places(cases.situations)
    moments = Moments(scores, Moments.learnt(scores, places), np.zeros(len(places), bool))
    unknown = measure.axes_of(frozenset({"a", "noise"}))
    totals = scores.at(places)[:, 0]
    given = sample(2000, 0)[["b", "proxy"]].assign(one=1.0).to_numpy()
    wanted = given @ np.linalg.lstsq(given, totals)[0]
    found = moments.scores(places, unknown, -1)[:, 0]
    assert np.abs(found - wanted).mean() < 0.06 * totals.std()
    assert moments.regression(unknown).leftover == pytest.approx((totals - wanted).var(), rel=0.1)


def test_leaving_out_what_means_nothing_hardly_changes_an_answer(of_numbers):
    test = sample(200, 1).drop(columns="y")
    for engine in of_numbers:
        changes = engine.predict(test) - engine.predict(test.drop(columns="noise"))
        assert np.abs(changes).mean() < 0.06
