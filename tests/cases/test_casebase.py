import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbr
from cbr import limits
from cbr.cases.values import from_days, to_days

ROWS = [
    {"n": 1, "x": 0.5, "c": "ash", "b": True, "d": dt.datetime(2020, 1, 2, 3, 4), "y": "p"},
    {"n": None, "x": None, "c": None, "b": None, "d": None, "y": "q"},
    {"n": 3, "x": 2.5, "c": "oak", "b": False, "d": dt.datetime(1960, 5, 6), "y": "p"},
]
KINDS = {"n": "number", "x": "number", "c": "category", "b": "boolean", "d": "date"}
TABLES = {
    "dicts": lambda: ROWS,
    "columns": lambda: {name: [row[name] for row in ROWS] for name in ROWS[0]},
    "pandas": lambda: pd.DataFrame(ROWS),
    "nullable": lambda: pd.DataFrame(ROWS).convert_dtypes(),
    "pandas on arrow": lambda: pa.Table.from_pylist(ROWS).to_pandas(types_mapper=pd.ArrowDtype),
    "categorical": lambda: pd.DataFrame(ROWS).astype({"c": "category", "y": "category"}),
    "polars": lambda: pl.DataFrame(ROWS),
    "lazy polars": lambda: pl.LazyFrame(ROWS),
    "arrow": lambda: pa.Table.from_pylist(ROWS),
}


def base(table=ROWS, outcome="y", **options):
    return cbr.CaseBase.from_table(table, outcome=outcome, **options)


@pytest.mark.parametrize("name", TABLES)
def test_every_kind_of_table_gives_the_same_cases(name):
    cases = base(TABLES[name]())
    assert cases.kinds == KINDS | {"y": "category"}
    assert cases.rows() == ROWS
    assert cases.ids == [0, 1, 2]


def test_cases_come_back_through_pandas_and_pickle():
    rows = [row | {"key": f"c{i}", "grade": "low"} for i, row in enumerate(ROWS)]
    cases = base(rows, id="key", kinds={"grade": ["low", "high"]})
    frame = cases.to_pandas()
    assert frame.index.tolist() == ["c0", "c1", "c2"]
    for again in (base(frame, id="key"), pickle.loads(pickle.dumps(cases))):
        assert (again.ids, again.kinds, again.rows()) == (cases.ids, cases.kinds, cases.rows())


def test_arrays_get_names():
    assert base(np.eye(2), outcome=None).rows() == [{"x0": 1, "x1": 0}, {"x0": 0, "x1": 1}]


def test_text_and_objects_are_inferred():
    table = {"note": [f"seen on day {i}" for i in range(9)], "tags": [{i, 0} for i in range(9)]}
    cases = base(table, outcome=None)
    assert cases.kinds == {"note": "text", "tags": "object"}
    assert cases[3] == {"note": "seen on day 3", "tags": {0, 3}}


@pytest.mark.parametrize(
    ("outcomes", "kind"),
    [
        ([0, 1, 0, 1], "category"),
        ([0.5, 1.5, 0.5, 1.5], "category"),
        ([0, 1, 0, 2], "number"),
        ([*range(11)] * 2, "number"),
        ([*range(10)] * 2, "category"),
        ([True, False], "boolean"),
    ],
)
def test_the_kind_of_the_outcome(outcomes, kind):
    assert base({"x": range(len(outcomes)), "y": outcomes}).kinds["y"] == kind


def test_ignored_columns_keep_their_exact_values():
    table = {"x": [1, 2], "serial": [2**62 + 1, 5], "odd": [np.inf, "?"], "y": ["a", "b"]}
    cases = base(table, ignore=["serial", "odd"])
    assert cases.schema.names == ("x",)
    assert cases[0] == {"x": 1, "serial": 2**62 + 1, "odd": np.inf, "y": "a"}


def test_the_input_is_copied():
    table = {"x": np.array([1.0, 2.0]), "v": [[1], [2]]}
    cases = base(table, outcome=None)
    table["x"][0], table["v"][0][0] = 9, 9
    cases[0]["v"].append(7)
    assert cases[0] == {"x": 1.0, "v": [1]}


def test_appending_shares_the_arrays_and_leaves_snapshots_alone():
    cases = base()
    longer = cases.extended(cases.coded_case({"x": 7, "y": "r"}, 3))
    one = longer.extended(cases.coded_case({"x": 8, "y": "r"}, 4))
    other = longer.extended(cases.coded_case({"x": 9, "y": "r"}, 5))
    assert one.situations.array is longer.situations.array
    assert (len(longer), 4 in longer, 4 in other) == (4, False, False)
    assert (one[4]["x"], other[5]["x"]) == (8, 9)


@given(st.datetimes(dt.datetime(1800, 1, 1), dt.datetime(2140, 1, 1)))
def test_dates_survive_to_the_microsecond(moment):
    assert from_days(to_days(moment)) == moment


def test_time_zones_become_utc():
    cases = base({"d": pd.to_datetime(["2020-01-01 02:00+02:00"])}, outcome=None)
    assert cases[0]["d"] == dt.datetime(2020, 1, 1)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (ROWS, {"outcome": "Y"}, "Unknown column 'Y'. Did you mean 'y'"),
        (ROWS, {"ignore": ["zzz"]}, "'zzz'"),
        (ROWS, {"kinds": {"x": "numbr"}}, "Did you mean 'number'"),
        (ROWS, {"kinds": {"c": ["ash", "elm"]}}, "'c', row 2.*'oak' is not one of the levels"),
        (ROWS, {"kinds": {"c": "number"}}, "'c', row 0.*'ash' is not a number"),
        (ROWS, {"id": "n"}, "'n', row 1"),
        (ROWS, {"id": "y", "outcome": None}, "'p' is in 2 rows"),
        ([], {}, "no rows"),
        ({"y": [1, 2]}, {}, "no attribute"),
        ({"x": [1, 2], "y": [1]}, {}, "differ in length"),
        ({"x": [1, 2], "y": ["a", None]}, {}, "'y', row 1.*missing"),
        (pd.DataFrame({"x": [1, np.inf], "y": [1, 2]}), {}, "'x', row 1.*infinite"),
        ({"x": [1, 2], "y": [1, -np.inf]}, {}, "'y', row 1.*infinite"),
        ({"x": [1, 1e200], "y": [1, 2]}, {}, "limit"),
        ({"x": [1, 2, "lots"], "y": [1, 2, 3]}, {}, "'x', row 2.*'lots' is not a number"),
        ({"x": ["1", "2", "3", "n0"], "y": [1] * 4}, {}, "'x', row 3.*'n0' is not a number"),
        ({"x": ["a" * (limits.CELL_CHARACTERS + 1)], "y": [1]}, {}, "'x', row 0.*limit"),
        ({"x": range(9000), "y": list(map("c{}".format, range(9000)))}, {}, "9,000 classes"),
        ({"x": [object()], "y": [1]}, {}, "'x', row 0.*cannot be stored"),
        (pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"]), {}, "2 columns named 'x'"),
        (np.zeros((1, limits.COLUMNS + 1)), {}, "columns are past the limit"),
        ("cases.csv", {}, "read_cases"),
        (pd.Series([1, 2]), {}, "Pass a DataFrame"),
        (ROWS, {"kinds": ["x"]}, "kinds must be a mapping"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_bad_tables_name_the_cause(table, options, message):
    with pytest.raises(cbr.CBRError, match=message) as caught:
        base(table, **options)
    assert isinstance(caught.value, ValueError)


def test_deep_nesting_is_refused():
    value = []
    for _ in range(5000):
        value = [value]
    with pytest.raises(cbr.CBRError, match="nested"):
        base({"x": [value], "y": [1]})
