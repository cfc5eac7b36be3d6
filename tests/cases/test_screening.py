"""Ids and leaks are pointed out, and good attributes are not."""

import numpy as np
import pytest

from cbr import CaseBase, CBRWarning, fit
from cbr.readers import cautions

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(2, 300))
LABEL = np.where(X + NOISE > 0, "yes", "no")
PRICE = np.exp(X + NOISE)


@pytest.mark.parametrize(
    ("name", "column", "outcome", "message"),
    [
        ("n", RNG.permutation(300) + 1000, LABEL, "looks like an id"),
        ("ref", [f"c{i}" for i in range(300)], LABEL, "looks like an id"),
        ("customerId", RNG.choice(10**9, 300), PRICE, "looks like an id"),
        ("copy", np.where(LABEL == "yes", "Y", "N"), LABEL, "gives the outcome"),
        ("score", X + NOISE, LABEL, "gives the outcome"),
        ("paid", np.where(LABEL == "yes", X, np.nan), LABEL, "gives the outcome"),
        ("with tax", PRICE * 1.2, PRICE, "gives the outcome"),
        ("log", -np.log(PRICE), PRICE, "gives the outcome"),
    ],
)
def test_pointed_out(name, column, outcome, message):
    table = {name: column, "x": X, "y": outcome}
    [caution] = cautions(CaseBase.from_table(table, "y"))
    assert repr(name) in caution
    assert message in caution
    assert cautions(CaseBase.from_table(table, "y", ignore=[name])) == []


@pytest.mark.parametrize("outcome", [np.sort(LABEL), PRICE, ["a"] * 299 + ["b"], ["a"] * 300])
def test_no_false_alarm(outcome):
    table = {
        "x": X,
        "income": RNG.choice(10**6, 300),
        "constant": np.ones(300),
        "town": RNG.choice(200, 300).astype(str),
        "empty": np.full(300, np.nan),
        "y": outcome,
    }
    assert cautions(CaseBase.from_table(table, "y", kinds={"town": "category"})) == []


def test_fit_reports_a_leak():
    with pytest.warns(CBRWarning, match="'copy' gives the outcome 'y' away"):
        fit(CaseBase.from_table({"copy": LABEL, "x": X, "y": LABEL}, "y"), "gower")


def test_what_cannot_be_left_out_is_no_leak():
    said = np.where(LABEL == "yes", "the printer will not print", "my mouse does not move")
    assert cautions(CaseBase.from_table({"copy": LABEL, "y": LABEL}, "y")) == []
    assert cautions(CaseBase.from_table({"said": said, "x": X, "y": LABEL}, "y")) == []
