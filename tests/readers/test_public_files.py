"""Files as their publishers saved them."""

import pandas as pd
import pytest

from cbr import CaseBase, CBRWarning, read_cases
from cbr.readers import cautions


@pytest.mark.parametrize(
    ("name", "outcome", "rows", "columns", "numbers"),
    [
        ("cars.csv", "price", 999, 11, 3),
        ("penguins-raw.csv", "Species", 344, 17, 7),
        ("user-modeling.arff", "UNS", 258, 6, 5),
        ("synchronous-machine.csv", "If", 557, 5, 5),
        ("auto-mpg.dat", "Mpg", 392, 6, 6),
        ("insurance.csv", "charges", 1338, 7, 4),
    ],
)
def test_read_without_options(shared_data, name, outcome, rows, columns, numbers):
    cases = read_cases(shared_data / "files" / name, outcome)
    kinds = list(cases.kinds.values())
    assert (len(cases), len(kinds), kinds.count("number")) == (rows, columns, numbers)


def test_penguins(shared_data):
    cases = read_cases(shared_data / "files/penguins-raw.csv")
    assert (cases.kinds["Date Egg"], cases.kinds["Comments"]) == ("date", "text")
    assert cases[0]["Delta 15 N (o/oo)"] is cases[1]["Comments"] is None


def test_side_notes(shared_data):
    with pytest.warns(CBRWarning) as caught:
        cases = read_cases(shared_data / "files/user-modeling.csv", "UNS")
    assert [str(each.message).split(": ")[-1] for each in caught] == ["empty.", "side notes."]
    assert cases.rows() == read_cases(shared_data / "files/user-modeling.arff", "UNS").rows()
    assert len(set(cases.outcomes)) == 4


@pytest.mark.parametrize(
    ("name", "shape", "gaps"),
    [("house-votes-84.data", (435, 17), 392), ("balance-scale.data", (625, 5), 0)],
)
def test_no_header(shared_data, name, shape, gaps):
    with pytest.warns(CBRWarning, match="no header"):
        frame = read_cases(shared_data / "files" / name, "x0").to_pandas()
    assert (frame.shape, frame.isna().sum().sum()) == (shape, gaps)


def test_ordinary_tables_read_as_pandas_reads_them(shared_data):
    paths = [*shared_data.glob("accuracy/*.csv"), *shared_data.glob("speed/*.csv")]
    assert len(paths) == 22
    for path in paths:
        cases = read_cases(path, "outcome")
        expected = CaseBase.from_table(pd.read_csv(path), "outcome")
        assert cases.schema == expected.schema
        pd.testing.assert_frame_equal(cases.to_pandas(), expected.to_pandas(), rtol=1e-14, atol=0)
        assert cautions(cases) == []
