import pickle

import numpy as np
import pandas as pd
import pytest

import cbr
from cbr.errors import InputError
from cbr.evaluation import cross_validate, holdout


def make(train):
    return cbr.Engine(train, k=5)


@pytest.fixture
def table():
    """x tells the outcome in the north alone."""
    random = np.random.default_rng(0)
    x, other = random.random((2, 240))
    area = np.array(["north", "south", "north", None] * 60)
    return pd.DataFrame({"x": x, "area": area, "y": np.where(area == "north", x, other)})


def cases_of(table, classes):
    table = table.assign(y=table["y"] > 0.5) if classes else table
    return cbr.CaseBase.from_table(table, "y", ignore=["area"])


@pytest.mark.parametrize(("classes", "metric"), [(True, "accuracy"), (False, "mae")])
def test_the_groups_add_up_to_the_whole(table, classes, metric):
    found = cross_validate(make, cases_of(table, classes), by="area")
    by = found.by
    assert by["cases"].to_dict() == {"north": 120, "south": 60, None: 60}
    for prefix, whole in (("", found.metrics), ("baseline_", found.baseline_metrics)):
        assert np.average(by[prefix + metric], weights=by["cases"]) == pytest.approx(whole[metric])
    assert (by.loc["north", metric] > by.loc["south", metric]) == classes
    assert pickle.loads(pickle.dumps(found)).by.equals(by)


@pytest.mark.parametrize("classes", [True, False])
def test_a_row_is_the_holdout_of_its_cases(table, classes):
    engine, test = make(cases_of(table[:120], classes)), table[120:]
    row = holdout(engine, cases_of(test, classes), by="area").by.loc["south"]
    alone = holdout(engine, cases_of(test[test["area"] == "south"], classes))
    assert alone.by is None
    for name in row.index[1::2]:
        assert row[name] == pytest.approx(alone.metrics[name])
        assert row[f"baseline_{name}"] == pytest.approx(alone.baseline_metrics[name])


def test_a_quantity_is_cut_into_ranges_and_a_group_may_have_one_class(table):
    engine = make(cases_of(table.assign(x=range(240)), True))
    by = cbr.maintenance.validate(engine, by="x").by
    assert list(by.index) == ["0 to 59", "60 to 119", "120 to 179", "180 to 239"]
    by = cbr.maintenance.validate(engine, by="y").by
    assert list(by.index) == [False, True] and by["auc"].isna().all()


@pytest.mark.parametrize(
    ("by", "message"),
    [("aera", "Did you mean 'area'"), (["area"], "one column"), ("name", "240 values")],
)
def test_a_bad_column_is_refused_before_any_fit(table, by, message):
    cases = cases_of(table.assign(name=[f"n{i}" for i in range(240)]), True)
    with pytest.raises(InputError, match=message):
        cross_validate(pytest.fail, cases, by=by)
