"""Objects, cursors, masks, and values in another type than the stored one."""

import dataclasses
import datetime as dt
import enum
import sqlite3
import uuid
from collections import namedtuple
from contextlib import closing
from decimal import Decimal

import attrs
import numpy as np
import pandas as pd
import pydantic
import pytest

import cbr
from cbr import CaseBase


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Verdict(enum.StrEnum):
    SOLD = "sold"
    KEPT = "kept"


class Fields:
    ref: uuid.UUID
    colour: Colour
    price: Decimal
    y: Verdict


def with_fields(base=object):
    return type("Car", (base,), {"__annotations__": dict(Fields.__annotations__)})


KINDS = {
    "dataclass": dataclasses.dataclass(with_fields()),
    "attrs": attrs.define(with_fields()),
    "pydantic": with_fields(pydantic.BaseModel),
    "named tuple": namedtuple("Car", list(Fields.__annotations__)),
}
REFS = [uuid.UUID(int=i) for i in range(5)]


def cars(kind):
    rows = zip(REFS, [*Colour] * 3, ["1.5", "8", "2.25", "9", "3"], [*Verdict] * 3, strict=False)
    return [kind(ref=a, colour=b, price=Decimal(c), y=d) for a, b, c, d in rows]


@pytest.mark.parametrize("kind", KINDS)
def test_objects_are_cases_and_queries_before_and_after_saving(tmp_path, kind):
    *rows, new = cars(KINDS[kind])
    cases = CaseBase.from_table(rows, "y", id="ref")
    assert cases.kinds == {"colour": "category", "price": "number", "y": "category"}
    cbr.save(cbr.Engine(cases, k=1), tmp_path / "cars.cbr")
    with cbr.connect(tmp_path / "cars.cbr") as live:
        assert live.retain(new) == str(REFS[4])
        live.revise(REFS[1], Verdict.SOLD)
    engine = cbr.load(tmp_path / "cars.cbr")
    assert REFS[4] in engine.cases
    assert engine.cases[REFS[2]] == {"colour": 1, "price": 2.25, "y": "sold"}
    assert list(engine.predict(rows)) == ["sold", "sold", "sold", Verdict.KEPT]
    best = engine.retrieve(rows[3], where={"colour": Colour.BLUE})[0]
    assert (uuid.UUID(best.id), best.similarity) == (REFS[3], 1)


def test_objects_inside_a_row_become_plain_data():
    part = dataclasses.make_dataclass("Part", ["name", "size"])
    order = dataclasses.make_dataclass("Order", ["parts", "x"])
    cases = CaseBase.from_table([order([part("bolt", 3)], 1)])
    assert cases[0] == {"parts": [{"name": "bolt", "size": 3}], "x": 1}
    circular = order([], 1)
    circular.parts.append(circular)
    with pytest.raises(cbr.CBRError, match="nested"):
        CaseBase.from_table([circular])
    with pytest.raises(cbr.CBRError, match="one row"):
        CaseBase.from_table(cars(KINDS["pydantic"])[0])


def test_named_tuples_can_still_be_taken_by_place():
    point = namedtuple("Point", "a b")
    assert CaseBase.from_table([point(1, "u")], "x1")[0] == {"x0": 1, "x1": "u"}


@pytest.fixture(params=[None, sqlite3.Row], ids=["tuples", "rows"])
def database(request):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = request.param
        connection.execute("create table flats (ref, area, listed, sold)")
        rows = [(7, 50, "2024-01-31", "no"), (9, None, "2024-02-01", "yes")]
        connection.executemany("insert into flats values (?, ?, ?, ?)", rows)
        yield connection


def test_a_cursor_is_a_table(database):
    cursor = database.execute("select * from flats")
    cases = CaseBase.from_table(cursor, "sold", id="ref", kinds={"listed": "date"})
    assert cases[9] == {"area": None, "listed": dt.datetime(2024, 2, 1), "sold": "yes"}
    queries = database.execute("select listed, area from flats order by ref desc")
    assert list(cbr.Engine(cases, k=1).predict(queries)) == ["yes", "no"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("delete from flats", "SELECT"),
        ("select * from flats where 0", "no rows"),
        ("select area, area, sold from flats", "2 columns named 'area'"),
        ("select area, sold as sol from flats", "Did you mean 'sol'"),
    ],
)
def test_a_cursor_without_cases(database, query, message):
    with pytest.raises(cbr.CBRError, match=message):
        CaseBase.from_table(database.execute(query), "sold")


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ([1, 2], "2"),
        (["1", "2"], 2),
        (["1", "2"], np.float64(2)),
        ([Decimal("1.50"), Decimal("2.50")], 2.5),
        ([1, 2], Decimal("2.0")),
        ([False, True], "TRUE"),
        (REFS[:2], str(REFS[1])),
        ([dt.date(2024, 1, 1), dt.date(2024, 1, 2)], pd.Timestamp("2024-01-02")),
    ],
)
def test_a_category_is_found_from_another_type(stored, asked):
    table = {"ward": stored, "y": ["a", "b"]}
    engine = cbr.Engine(CaseBase.from_table(table, "y", kinds={"ward": "category"}), k=1)
    assert [(x.id, x.similarity) for x in engine.retrieve({"ward": asked}, k=1)] == [(1, 1)]
    assert list(engine.predict([{"ward": asked}])) == ["b"]
    assert engine.retrieve({"ward": stored[0]}, where={"ward": asked})[0].id == 1
    id = engine.retain({"ward": asked}, "a")
    assert engine.cases[id]["ward"] == stored[1]


def test_values_that_only_look_alike_stay_apart():
    cases = CaseBase.from_table({"c": [7, "7", "007"]}, kinds={"c": "category"})
    assert cases.columns()["c"] == [7, "7", "007"]
    levels = CaseBase.from_table({"c": ["2", 1]}, kinds={"c": [1, 2]})
    assert levels.columns()["c"] == [2, 1]


def test_blank_text_is_a_gap_as_in_a_file(tmp_path):
    table = {"c": ["a", "", " ", "b"], "x": [1.5, "", 2, Decimal("NaN")], "n": [1, 2, 3, 4]}
    pd.DataFrame(table).to_csv(tmp_path / "t.csv", index=False)
    cases, read = CaseBase.from_table(table), cbr.read_cases(tmp_path / "t.csv")
    assert (cases.kinds, cases.rows()) == (read.kinds, read.rows())
    assert cases[1] == {"c": None, "x": None, "n": 2}


@pytest.mark.parametrize("dtype", [float, int, "U4"])
def test_a_masked_value_is_a_gap(dtype):
    X = np.ma.masked_array(np.array([[1, 1], [2, -999], [8, 8], [9, 9]], dtype), False)
    X[1, 1] = np.ma.masked
    fitted = cbr.CaseBasedClassifier(k=1).fit(X, list("aabb")).engine_.cases.situations
    for table in (X, {"x0": X[:, 0], "x1": X[:, 1]}, [{"x0": a, "x1": b} for a, b in X]):
        assert CaseBase.from_table(table).rows() == fitted.rows()
    assert [row["x1"] is None for row in fitted.rows()] == [False, True, False, False]


def test_an_estimator_fitted_on_dicts_matches_columns_by_name():
    rows = [{"width": i, "height": 40 - i} for i in range(40)]
    model = cbr.CaseBasedClassifier().fit(rows, ["tall"] * 20 + ["wide"] * 20)
    queries = pd.DataFrame({"height": [38, 3], "width": [2, 37]})
    assert list(model.predict(queries)) == ["tall", "wide"]
    with pytest.raises(cbr.CBRError, match="depth"):
        model.predict(queries.rename(columns={"width": "depth"}))


def test_a_stored_row_of_gaps_is_answered_without_evidence():
    table = {"x": [1, 2, 3, None, 8, 9], "y": list("aaaabb")}
    engine = cbr.Engine(CaseBase.from_table(table, "y"), k=1)
    assert engine.probabilities(engine.cases).iloc[3].tolist() == pytest.approx([4 / 6, 2 / 6])
    with pytest.raises(cbr.CBRError, match="row 1"):
        engine.predict([{"x": 1}, {"x": None}])


@pytest.mark.parametrize(
    ("days", "kind"),
    [
        (["2024-01-31", None, "2023-12-01"], "date"),
        (["2024-01-31T08:00:00Z", "2024-02-01 09:30", "2024-02-02"], "date"),
        (["2024-01-31", "2024-13-40", "2024-02-02"], "category"),
        (["20240131", "20240201", "20240202"], "category"),
        (pd.Categorical(["2024-01-31", "2024-02-01", "2024-02-02"]), "category"),
    ],
)
def test_dates_that_pandas_left_as_strings_are_dates(days, kind):
    table = pd.DataFrame({"day": days, "noted": days, "y": ["2024-01-31"] * 3})
    cases = CaseBase.from_table(table, "y", ignore="noted")
    assert cases.kinds["day"] == kind
    assert (cases[0]["noted"], cases[0]["y"]) == (days[0], "2024-01-31")
