"""What `write_table` writes reads back the same, for every kind and format."""

import datetime as dt
import warnings

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cbr import CaseBase, CBRWarning, read_cases, read_queries
from cbr.cases.schema import KINDS
from cbr.readers import write_table

LEVELS = ["low", "mid", "high"]
# No format but Parquet can tell the text "5", "NA" or " a" from a number, a gap or "a".
WORDS = st.text("abcé語'\",;|=+-@\n ", max_size=6).map("{}x".format).map(str.strip)
NUMBERS = st.floats(-1e14, 1e14) | st.integers(-(10**14), 10**14)
VALUES = {
    "number": NUMBERS,
    "category": WORDS.map(lambda text: " ".join(text.split())),
    "boolean": st.booleans(),
    "ordinal": st.sampled_from(LEVELS),
    "date": st.dates() | st.datetimes(dt.datetime(1800, 1, 1), dt.datetime(2100, 1, 1)),
    "duration": st.timedeltas(dt.timedelta(-9999), dt.timedelta(9999))
    | st.integers(0, 86_400).map(lambda seconds: dt.timedelta(seconds=seconds)),
    "time": st.times(),
    "text": WORDS.map("{} will not print today".format),
    "object": st.lists(NUMBERS | WORDS, max_size=3) | st.dictionaries(WORDS, NUMBERS, max_size=2),
}


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet", "json", "jsonl"])
@pytest.mark.parametrize("kind", KINDS)
@settings(
    max_examples=15,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(data=st.data())
def test_a_written_column_comes_back(tmp_path, suffix, kind, data):
    values = [data.draw(VALUES[kind]), *data.draw(st.lists(VALUES[kind] | st.none(), max_size=4))]
    table = {"n": list(range(len(values))), "v": values}
    kinds = {"v": LEVELS} if kind == "ordinal" else None
    meant = CaseBase.from_table(table, kinds=kinds)
    write_table(path := tmp_path / f"out.{suffix}", table)
    with warnings.catch_warnings(action="ignore", category=CBRWarning):
        found = read_cases(path, kinds=kinds)
        queries = CaseBase.from_table(read_queries(path, meant), kinds=meant.kinds)
    assert (found.kinds, found.rows()) == (meant.kinds, meant.rows())
    assert queries.rows() == meant.rows()


@pytest.mark.parametrize("code", ["mm:ss", "mm:ss.0", "m:ss", "[h]:mm:ss"])
def test_minutes_and_seconds_in_a_workbook_are_durations(tmp_path, code):
    laps = [dt.timedelta(seconds=seconds) for seconds in (0, 61.5, 40_000, 90_000)]
    book = openpyxl.Workbook()
    book.active.append(["a", "b"])
    for row, lap in enumerate(laps, start=2):
        book.active.cell(row, 1, lap / dt.timedelta(1)).number_format = code
        book.active.cell(row, 2, 0.5).number_format = "h:mm"
    book.save(tmp_path / "laps.xlsx")
    found = read_cases(tmp_path / "laps.xlsx").columns()
    assert found == {"a": laps, "b": [dt.time(12)] * 4}
