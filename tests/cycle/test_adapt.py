import numpy as np
import pandas as pd
import pytest

import cbr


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
