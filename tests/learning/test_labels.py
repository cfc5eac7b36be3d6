"""Whole numbers that act as labels, and levels that the curves never met."""

import functools
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbr
from cbr.learning import Additive
from cbr.learning.additive.recurring import evidence
from tests.naive import additive as naive

EFFECTS = np.random.default_rng(0).normal(0, 3, 200)


def sales(count, shops=range(0, 200, 2), seed=0):
    """Each shop has an effect of its own, which its number does not tell."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"shop": rng.choice(shops, count), "area": rng.uniform(0, 4, count)})
    return table.assign(y=EFFECTS[table["shop"]] + table["area"] + rng.normal(0, 0.3, count))


def named(table):
    return table.assign(shop=[f"shop {x}" for x in table["shop"]])


def classed(table):
    return table.assign(y=np.where(table["y"] > 2, "high", "low"))


def fit(table, *similarity, **options):
    return cbr.fit(cbr.CaseBase.from_table(table, "y"), *similarity, **options)


@functools.cache
def engine():
    return fit(sales(1000))


def labels_of(fitted):
    model = fitted._state.model
    axes = (model.reuse.curves.measure if model.reuse.curves else model.measure).scores.axes
    return [axes.names[source] for source in axes.labels]


def error(fitted, table):
    return np.abs(fitted.predict(table.drop(columns="y")) - table["y"]).mean()


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_the_evidence_equals_a_sum_over_pairs(seed, scores):
    rng = np.random.default_rng(seed)
    values, residuals = rng.integers(6, size=20) ** 2.0, rng.normal(size=(20, scores))
    assert evidence(values, residuals) == pytest.approx(naive.evidence_of_label(values, residuals))


@pytest.mark.parametrize("options", [{}, {"max_cases": 0.05}], ids=str)
def test_a_shop_s_number_serves_as_well_as_its_name(options):
    train, test = sales(1000), sales(1000, seed=1)
    by_name = error(fit(named(train), **options), named(test))
    assert error(fit(train, **options), test) < 1.1 * by_name < 0.5


def test_a_number_with_a_smooth_effect_or_none_is_no_label():
    table = sales(1000)
    table["idle"] = np.random.default_rng(1).integers(50, size=1000)
    table["y"] += 3 * np.sin(table["shop"] / 20) - EFFECTS[table["shop"]]
    assert labels_of(fit(table)) == []


@pytest.mark.parametrize(
    ("similarity", "options"),
    [
        (Additive(monotone={"shop": "increasing"}), {}),
        ("additive", {"time": "shop"}),
        ("additive", {"group": "shop"}),
    ],
)
def test_nor_is_one_that_has_another_role(similarity, options):
    assert labels_of(engine()) == ["shop"]
    assert labels_of(fit(sales(1000), similarity, **options)) == []


def test_the_curve_of_a_label_has_the_effect_of_each_number():
    curves = engine().similarity.curves(engine().cases)
    effects = curves[curves["attribute"] == "shop"].set_index("value")["effect"]
    assert effects.index.tolist() == list(range(0, 200, 2))
    assert np.std(effects.to_numpy() - EFFECTS[::2]) < 0.3


def test_a_new_number_is_named_and_a_known_one_is_not():
    known, new, beyond = (engine().solve({"shop": x, "area": 1}) for x in (8, 9, 300))
    assert known.novelties == []
    assert "shop = 9 is in no known case" in new.explanation
    assert [(x.low, x.high) for x in beyond.novelties] == [(0, 198)]


def test_a_precedent_agrees_on_a_label_only_if_it_is_the_same():
    table = classed(sales(1000))
    fitted = fit(table, max_cases=40)
    assert labels_of(fitted) == ["shop"]
    agreeing = 0
    for query in table.drop(columns="y")[:30].to_dict("records"):
        said = fitted.solve(query).explanation
        for id in re.findall(r"case (\d+) .* agrees on (?:area and )?shop", said):
            agreeing += 1
            assert table["shop"][int(id)] == query["shop"]
    assert agreeing


def test_a_new_label_is_not_said_to_move_the_answer():
    assert engine().solve({"shop": 300, "area": 4}).contributions["shop"] == 0


def test_a_later_day_stays_on_the_trend_though_each_day_has_its_own_effect():
    table = sales(1500, range(100))
    table["y"] += table["shop"] - EFFECTS[table["shop"]] / 2
    fitted = fit(table.rename(columns={"shop": "day"}))
    assert labels_of(fitted) == ["day"]
    assert 92 < fitted.solve({"day": 100, "area": 0.5}).outcome < 105


@pytest.mark.parametrize("spelt", [lambda table: table, named], ids=["number", "name"])
class TestANewShop:
    new = sales(1000, range(1, 200, 2), seed=1)

    def test_has_intervals_that_hold(self, spelt):
        fitted = fit(spelt(sales(1000)))
        for table, most in [(self.new, 15), (sales(1000, seed=1), 2)]:
            low, high = np.array(fitted.intervals(spelt(table).drop(columns="y"))).T
            assert ((low <= table["y"]) & (table["y"] <= high)).mean() > 0.85
            assert np.median(high - low) < most

    def test_is_answered_no_more_surely_than_without_the_column(self, spelt):
        def log_loss(table, test):
            chances = fit(table).probabilities(test.drop(columns="y"))["high"].to_numpy()
            return -np.log(np.where(test["y"] == "high", chances, 1 - chances)).mean()

        tables = [classed(spelt(each)) for each in (sales(1000), self.new)]
        assert log_loss(*tables) < 1.05 * log_loss(*(x.drop(columns="shop") for x in tables))

    def test_has_a_case_of_which_as_much_is_expected_as_of_the_same_query(self, spelt):
        """What the other values imply of a shop must not be added to what its own case shows."""
        table = sales(1000)
        table["size"] = EFFECTS[table["shop"]] + np.random.default_rng(1).normal(0, 1, 1000)
        fitted = fit(spelt(table), relearn=False)
        query = spelt(pd.DataFrame({"shop": [1], "area": [2], "size": [8]})).to_dict("records")[0]
        usual = fitted.solve(query).outcome
        fitted.retain(query, usual)
        near = fitted.solve(query)._answers.near
        assert near.expected.cases[0, 0] == pytest.approx(near.expected.query[0])

    def test_is_answered_alike_alone_in_a_batch_and_from_a_copy(self, spelt, tmp_path):
        fitted = fit(classed(spelt(sales(400, range(0, 40, 2)))), relearn=False)
        queries = spelt(sales(80, range(40), seed=1)).drop(columns="y")
        fitted.retain(spelt(sales(1, [1])).drop(columns="y").to_dict("records")[0], "low")
        together = fitted.probabilities(queries)["high"].tolist()
        cbr.save(fitted, tmp_path / "m.cbr")
        for each in (fitted, cbr.load(tmp_path / "m.cbr"), pickle.loads(pickle.dumps(fitted))):
            alone = [each.solve(x).probabilities["high"] for x in queries.to_dict("records")]
            assert alone == pytest.approx(together, rel=1e-9)
