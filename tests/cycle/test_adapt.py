import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbr
from cbr.cycle.adaptation.differences import _Ridges


def flats(size, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"area": random.uniform(20, 120, size), "floor": random.integers(0, 9, size)}
    )
    table["side"] = random.choice(["north", "south"], size)
    return table.assign(rent=10 * table.area + 5 * table.floor + 90 * (table.side == "south"))


def test_rules_apply_in_order_to_each_retrieved_case():
    def by_area(query, case):
        return case["rent"] * query["area"] / case["area"]

    cases = cbr.CaseBase.from_table({"area": [10, 20, 40], "rent": [100, 200, 400]}, "rent")
    engine = cbr.Engine(cases, adapt=[by_area, lambda query, case: case["rent"] + 1])
    assert engine.solve({"area": 100}).outcome == pytest.approx(1001)
    with pytest.raises(cbr.CBRError, match="'much' is not a number"):
        cbr.Engine(cases, adapt=lambda query, case: "much").solve({"area": 1})


@pytest.mark.parametrize("reuse", ["coat", "kernel"])
def test_learnt_adaptation_follows_a_trend_beyond_the_cases(reuse):
    cases = cbr.CaseBase.from_table(flats(200, 0), "rent")
    queries = flats(50, 1).eval("area = area + 50").eval("rent = rent + 500")
    plain, adapted = (cbr.fit(cases, reuse=reuse, adapt=adapt) for adapt in (None, "differences"))
    errors = [np.abs(engine.predict(queries) - queries.rent).mean() for engine in (plain, adapted)]
    assert errors[1] < errors[0] / 10


def test_a_gap_or_a_new_category_does_not_break_adaptation():
    engine = cbr.fit(cbr.CaseBase.from_table(flats(200, 0), "rent"), adapt="differences")
    queries = [{"area": 70, "floor": None, "side": "east"}, {"area": 70}]
    assert engine.predict(queries) == pytest.approx([765, 765], abs=70)
    assert engine.predict(queries)[0] == engine.solve(queries[0]).outcome


def robust_ridge(steps, moved, penalty):
    """For one query, in the primal form."""
    weights = np.ones(len(moved))
    for _ in range(3):
        centred = steps - np.average(steps, axis=0, weights=weights)
        gram = centred.T @ np.diag(weights) @ centred + penalty * np.eye(steps.shape[1])
        left = moved - steps @ np.linalg.solve(gram, centred.T @ (weights * moved))
        sizes = np.abs(left - np.median(left))
        weights = np.minimum(1, (np.median(sizes) + 1e-300) / np.maximum(sizes, 1e-300))
    return left


@given(st.integers(1, 8), st.integers(1, 12), st.sampled_from([1, 30, 1e6]), st.integers(0, 999))
def test_the_local_regression_equals_its_slow_twin(k, features, penalty, seed):
    random = np.random.default_rng(seed)
    steps, moved = random.normal(size=(3, k, features)), random.normal(size=(3, k))
    steps[0] += 1e4  # a query far from its cases
    expected = [robust_ridge(*each, penalty) for each in zip(steps, moved, strict=True)]
    assert _Ridges(steps, moved).solved(penalty)[1] == pytest.approx(np.array(expected), 1e-5, 1e-7)
