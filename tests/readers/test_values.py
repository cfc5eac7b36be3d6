"""Numbers, dates, gaps and labels, however they are spelt."""

import datetime as dt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbr import CBRError, CBRWarning, read_cases
from cbr.readers.source import MARKS
from cbr.readers.values.numbers import CODE, plain_numbers, read_number

JAN_31, FEB_1 = dt.datetime(2024, 1, 31), dt.datetime(2024, 2, 1)
JAN_1 = dt.datetime(2024, 1, 1)
SECOND = dt.timedelta(seconds=1)


@pytest.fixture
def read(file):
    """The values of a column v that holds the given cells."""

    def values(cells, sep=",", beside="1", **options):
        text = f"v{sep}w\n" + "".join(f'"{cell}"{sep}"{beside}"\n' for cell in cells)
        return [row["v"] for row in read_cases(file(text), **options).rows()]

    return values


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234,567", "12"], [1234567, 12]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["1 234,5", "2\u202f000"], [1234.5, 2000]),
        (["1'234.5", "−2", "+3", "4-", "(5)"], [1234.5, -2, 3, -4, -5]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1e3", "1,5E-2"], [1000, 0.015]),
        (["$1,200.50", "-$3", "4"], [1200.5, -3, 4]),
        (["8.2%", "100 %"], [0.082, 1]),
        (["\uff11\uff12", ".5", "5."], [12, 0.5, 5]),
        (["1", "NA", "?", "", "null", "#N/A", "NaN"], [1, *[None] * 6]),
        (["007", "120", "NA"], ["007", "120", None]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["9007199254740993", "9007199254740992"], ["9007199254740993", "9007199254740992"]),
        (["+4915112345678", "+4915112345679"], ["+4915112345678", "+4915112345679"]),
        (["27E0111", "31E0045", "44E1020"], ["27E0111", "31E0045", "44E1020"]),
        (["1E5", "2.5E+10", "1e-05"], [1e5, 2.5e10, 1e-5]),
        (["0.5", "10000000000000000"], [0.5, 1e16]),
        (["[0.1, 2]", "[ 1.  -0.5\n]", ""], [[0.1, 2], [1, -0.5], None]),
        (["[np.float64(0.5), np.float64(1.0)]", "['a', 'b']"], [[0.5, 1], ["a", "b"]]),
        (["[draft]", "[1]"], ["[draft]", "[1]"]),
        (["TRUE", "false", "", "Wahr"], [True, False, None, True]),
        (["none", "mild", "unknown"], ["none", "mild", "unknown"]),
        (["+", "-", "-"], ["+", "-", "-"]),
        (["1.2.10", "1.3.11", "2.1.12"], ["1.2.10", "1.3.11", "2.1.12"]),
        (["192.168.100.200", "10.100.100.100"], ["192.168.100.200", "10.100.100.100"]),
        (["1.200.000.000", "2.100.000.000"], [1_200_000_000, 2_100_000_000]),
        (["$4.5M", "$300K", "-$1.2bn", "$950"], [4_500_000, 300_000, -1_200_000_000, 950]),
        (["4,5 M€", "300k €"], [4_500_000, 300_000]),
        (["1.1K", "350", "2 million"], [1100, 350, 2_000_000]),
        (["2B", "4B"], ["2B", "4B"]),
        (["1.5m", "2.5m"], ["1.5m", "2.5m"]),
        (["AA", "Aa", "aa", "AA", "AA"], ["AA", "Aa", "aa", "AA", "AA"]),
        (["2024-01", "Feb 2024", "02/2024", "2024-Q1"], [JAN_1, FEB_1, FEB_1, JAN_1]),
        (["2010-11", "2011-12", "2012-13"], ["2010-11", "2011-12", "2012-13"]),
        (["08:15", "17:00:30", ""], [dt.time(8, 15), dt.time(17, 0, 30), None]),
        (["12:05 AM", "8 p.m."], [dt.time(0, 5), dt.time(20)]),
        (["25:00:00", "-0:00:30", "1:02.5"], [90_000 * SECOND, -30 * SECOND, 62.5 * SECOND]),
        (["2 mins", "1h 1m", "1,5 h", "PT1M"], [x * SECOND for x in (120, 3660, 5400, 60)]),
        (["1 day, 0:00:01", "2 Weeks"], [86_401 * SECOND, dt.timedelta(14)]),
        (["5m", "10m", "1990s", "3D"], ["5m", "10m", "1990s", "3D"]),
        (["1-2 days", "3-5 days"], ["1-2 days", "3-5 days"]),
        (["Inf", "Cav", "Inf"], ["Inf", "Cav", "Inf"]),
        (["two\r\nlines", "x"], ["two\nlines", "x"]),
        (["2024-01-31", "2024/2/1"], [JAN_31, FEB_1]),
        (["31/01/2024", "01/02/2024"], [JAN_31, FEB_1]),
        (["1/31/2024", "2/1/2024"], [JAN_31, FEB_1]),
        (["31.01.2024", "2024-02-01"], [JAN_31, FEB_1]),
        (["31-Jan-2024", "Thursday, February 1st, 2024"], [JAN_31, FEB_1]),
        (["2024-01-31T02:00:00+02:00", "2024-02-01 00:00Z"], [JAN_31, FEB_1]),
        (
            ["1/31/2024 12:00 AM", "2/1/2024 1:05:09 PM"],
            [JAN_31, dt.datetime(2024, 2, 1, 13, 5, 9)],
        ),
    ],
)
def test_spellings(read, cells, expected):
    assert read(cells) == expected


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234", "5"], {"decimal": ","}, [1.234, 5]),
        (["1,234", "5"], {"decimal": "."}, [1234, 5]),
        (["1,234", "5"], {"beside": "0.5"}, [1234, 5]),
        (["1,234", "5"], {"beside": "0,5"}, [1.234, 5]),
        (["1.234", "5"], {"decimal": ","}, [1234, 5]),
        (["01/02/2024"], {"dates": "dmy"}, [FEB_1]),
        (["02/01/2024"], {"dates": "mdy"}, [FEB_1]),
        (["02/01/2024"], {"beside": "12/31/2024"}, [FEB_1]),
        (["NA", "EU", ""], {"missing": []}, ["NA", "EU", None]),
        (["-999", "5", "tbd"], {"missing": ["-999", "tbd"]}, [None, 5, None]),
        (["007", "8"], {"kinds": {"v": "number"}}, [7, 8]),
        (["10115", "75001"], {"kinds": {"v": "category"}}, [10115, 75001]),
        (["1.1", "1.10"], {"kinds": {"v": "category"}}, ["1.1", "1.10"]),
        (["1", "2", "3", "x"], {"kinds": {"v": "category"}}, ["1", "2", "3", "x"]),
        (["1", "2", "3", "x"], {"ignore": "v"}, ["1", "2", "3", "x"]),
        (["1", "2"], {"kinds": {"v": "text"}}, ["1", "2"]),
        (["yes", "N", "1"], {"kinds": {"v": "boolean"}}, [True, False, True]),
        (["20240131"], {"kinds": {"v": "date"}}, [JAN_31]),
        (["None", " low"], {"kinds": {"v": ["None", "low"]}}, ["None", "low"]),
        (["3", "1.0"], {"kinds": {"v": [1, 2, 3]}}, [3, 1]),
        (["[1, 2]", "x"], {"kinds": {"v": "object"}}, [[1, 2], "x"]),
    ],
)
def test_settled(read, cells, options, expected):
    assert read(cells, **options) == expected


@pytest.mark.parametrize(
    ("cells", "options", "expected", "message"),
    [
        (["1", "-", "missing", "#DIV/0!"], {}, [1, None, None, None], "line 3.*as a gap"),
        (["5%", "7"], {}, [0.05, 7], "line 3.*no percent sign"),
        (["red", "-", "blue"], {}, ["red", None, "blue"], "'-' as a gap"),
        (["NA", "EU", "AS"], {}, ["NA", "EU", "AS"], "line 2.*'NA' as a code.*--missing NA"),
        (["NA", "EMEA", "APAC"], {}, ["NA", "EMEA", "APAC"], "'NA' as a code"),
        (["NA", "YES", "NO"], {}, [None, "YES", "NO"], "line 2.*'NA' as a gap.*--missing"),
        (["NA", "EU", "AS"], {"beside": "NA"}, [None, "EU", "AS"], "'NA' as a gap"),
        (["Mb", "MB"] * 2, {}, ["Mb", "MB"] * 2, "'MB' apart from 'Mb'"),
        (["EU", "EU", "eu"], {}, ["EU"] * 3, "'eu' as 'EU'"),
        (["red", "red", "red."], {}, ["red"] * 3, "'red.' as 'red'"),
        (["No", "NO"] * 2, {}, ["No"] * 4, "'NO' as 'No'"),
        (["Jan-24", "Feb-24"], {}, [JAN_1, FEB_1], "two digits"),
        (["0:01:30", "1:00:00"], {}, [90 * SECOND, 3600 * SECOND], "durations.*--kind v=time"),
        (["59:30", "1:02:10"], {}, [3570 * SECOND, 3730 * SECOND], "'59:30' is read as 0:59:30"),
        (["810000000000000001", "8.1E+17"], {}, ["810000000000000001", "8.1E+17"], "line 3.*codes"),
        (["27E11", "5E0012"], {}, ["27E11", "5E0012"], "--kind v=number"),
        (["03/14/58"], {}, [dt.datetime(1958, 3, 14)], "two digits"),
        (
            ["11/23/71", "03/14/49"],
            {},
            [dt.datetime(1971, 11, 23), dt.datetime(2049, 3, 14)],
            "2049",
        ),
        (["45322", "45400", "45001", "45322"], {}, [45322, 45400, 45001, 45322], "--kind v=date"),
        (["Dark  red", "dark red", "dark red"], {}, ["dark red"] * 3, "line 2.*'Dark  red' as"),
        (["a", "A"], {"kinds": {"v": "category"}}, ["a", "A"], "'A' apart from 'a'"),
        (["LOW"], {"kinds": {"v": ["low", "high"]}}, ["low"], "'LOW' as 'low'"),
        (["1", "2", "3", "x", "y"], {}, ["1", "2", "3", "x", "y"], "line 5.*as categories"),
        (["5", "007", "12"], {}, ["5", "007", "12"], "--kind v=number"),
        (["1.234", "5"], {"beside": "0,5", "sep": ";"}, [1234, 5], "--decimal"),
        (["01.02.2024"], {}, [FEB_1], "--dates"),
        (["31/01/24"], {}, [JAN_31], "two digits"),
        (["24/01/31"], {"dates": "ymd"}, [JAN_31], "two digits"),
        (["45322"], {"kinds": {"v": "date"}}, [JAN_31], "spreadsheet"),
    ],
)
def test_reported(read, cells, options, expected, message):
    with pytest.warns(CBRWarning, match=message):
        assert read(cells, **options) == expected


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["5", "1,234"], {}, r"line 3, column 'v': '1,234' is ambiguous.*decimal=',' \(--decimal"),
        (["5", "1.234"], {"sep": ";"}, "ambiguous"),
        (["01/02/2024", "03/04/2024"], {}, r"line 2.*dates='dmy' \(--dates dmy\)"),
        (["24-01-31"], {}, "ambiguous"),
        (["1.5", "2.5", "3,5"], {}, "line 4.*'3,5' is not a number"),
        (["1.5", "2,5"], {}, "line 3.*'2,5' is not a number"),
        (["1.5"], {"decimal": ","}, "line 2.*under decimal=','"),
        (["31/01/2024", "30/01/2024", "01/29/2024"], {}, "line 4.*not a date"),
        (["2024-01-01", "2024-01-02", "2024-02-30"], {}, "line 4.*not a date"),
        (["1.5", "abc", "3"], {}, "line 3, column 'v': 'abc' is not a number.*--kind v=category"),
        (["0", "1"] * 30 + ["x", "y"], {}, "line 62.*'x' is not a number"),
        (["08:15", "09:30", "late"], {}, "line 4.*'late' is not a time"),
        (["P1M"], {"kinds": {"v": "duration"}}, "line 2.*not a duration"),
        (["1-2 days"], {"kinds": {"v": "duration"}}, "line 2.*not a duration"),
        (["7", "9", "12B"], {}, "line 4.*'12B' is not a number"),
        (["1", "2", "1_000"], {}, "line 4"),
        (["1", "-inf"], {}, "line 3.*infinite"),
        (["1", "1e999"], {}, "line 3.*infinite"),
        (["1", "1e200"], {}, "line 3.*limit"),
        (["$1", "2 €"], {}, "line 3.*currencies"),
        (["x"], {"kinds": {"v": "number"}}, "line 2.*not a number.*--missing"),
        (["maybe"], {"kinds": {"v": "boolean"}}, "line 2.*neither"),
        (["low", "mid"], {"kinds": {"v": ["low", "high"]}}, "line 3.*levels"),
    ],
)
def test_refused(read, cells, options, message):
    with pytest.raises(CBRError, match=message):
        read(cells, **options)


def test_a_mark_among_numbers_is_a_gap_among_labels_too(file):
    with pytest.warns(CBRWarning, match="'None' as a gap"):
        cases = read_cases(file("c,x\nNone,1\nred,None\n"))
    assert cases.rows() == [{"c": None, "x": 1}, {"c": "red", "x": None}]


def test_na_in_other_columns_too_is_a_gap_without_a_word(file):
    assert read_cases(file("sex,x\nMALE,NA\nNA,1\n"))[1] == {"sex": None, "x": 1}


def test_a_name_tells_a_duration_and_its_unit(file):
    with pytest.warns(CBRWarning, match="is read as"):
        cases = read_cases(file("start,lap,hours\n12:30,12:30,37:30\n"))
    assert list(cases[0].values()) == [dt.time(12, 30), 750 * SECOND, dt.timedelta(hours=37.5)]


def test_na_is_a_code_in_each_column_of_codes(file):
    with pytest.warns(CBRWarning, match="'NA' as a code"):
        cases = read_cases(file("from,to\nNA,EU\nAS,NA\n"))
    assert cases.rows() == [{"from": "NA", "to": "EU"}, {"from": "AS", "to": "NA"}]


@pytest.mark.parametrize("label", ["2024-01", "08:15", "2 days"])
def test_an_outcome_of_months_or_times_is_a_class(file, label):
    assert read_cases(file(f"x,y\n1,{label}\n2,{label}\n"), "y")[0]["y"] == label


def test_long_names_of_classes_are_merged(file):
    text = "x,y\n" + "1,turn it off and on\n" * 3 + "2,Turn it off and on\n"
    with pytest.warns(CBRWarning, match="as 'turn it off and on'"):
        assert set(read_cases(file(text), "y").columns()["y"]) == {"turn it off and on"}


def test_an_outcome_in_brackets_is_a_class(file):
    assert read_cases(file('x,y\n1,"[0, 5]"\n7,"[6, 9]"\n'), "y")[0]["y"] == "[0, 5]"


def test_days_of_a_spreadsheet_are_pointed_out(file):
    with pytest.warns(CBRWarning, match="--kind sale_date=date"):
        read_cases(file("sale_date,price\n45322,45000\n45323,46000\n"))


@pytest.mark.parametrize(
    ("cells", "ids"),
    [("1 2.0", [1, 2]), ("007 7", ["007", "7"]), ("a A NA", ["a", "A", "NA"]), ("1 x", ["1", "x"])],
)
def test_ids_are_kept_exactly(file, cells, ids):
    text = "id,x\n" + "".join(f"{cell},1\n" for cell in cells.split())
    assert read_cases(file(text), id="id").ids == ids


@given(
    st.lists(
        st.text("0123456789.,e+- ", max_size=6) | st.floats().map(repr), min_size=1, max_size=3
    ),
    st.sampled_from([None, ".", ","]),
)
def test_the_quick_way_agrees_with_the_slow(cells, mark):
    found = plain_numbers(cells, MARKS, mark)
    if found is not None:
        way = found[1] or "."
        slow = [np.nan if cell in MARKS else read_number(cell.strip())[way] for cell in cells]
        np.testing.assert_array_equal(found[0], slow)
        assert not any(CODE.match(cell.strip()) for cell in cells)


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert read_number(text) == {marks[1]: cents / 100}
