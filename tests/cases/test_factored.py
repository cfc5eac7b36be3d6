"""A column that is read once for each distinct value is coded as if read row by row."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbr
from cbr.cases.intake.factored import Factored
from cbr.cases.intake.frames import to_frame
from cbr.errors import InputError

CASES = cbr.CaseBase.from_table({"town": ["Ely", "a\0b", "7"]}).situations
LABELS = st.sampled_from(["Ely", "ely", "a\0b", "a\0c", "7", " ", "Rye", None])


@given(st.lists(LABELS, min_size=1), st.sampled_from([object, "string", "category", "str", list]))
def test_it_equals_coding_each_row(labels, dtype):
    table = {"town": labels} if dtype is list else pd.DataFrame({"town": labels}, dtype=dtype)
    column = to_frame(table).columns["town"]
    each = [CASES.coded_row({"town": label}).rows()[0] for label in list(table["town"])]
    assert CASES.coded({"town": column}, len(labels)).rows() == each


def test_a_bad_value_is_reported_with_its_row():
    engine = cbr.Engine(cbr.CaseBase.from_table({"x": np.arange(4.0), "y": list("aabb")}, "y"))
    with pytest.raises(InputError, match=r"row 2 .*'many'"):
        engine.predict(pd.DataFrame({"x": ["1", "1", "many"]}, dtype="string"))


@pytest.mark.parametrize("column", [[1, True], [1, 1.0], ["a", ["b"]], ["a", 0.5], [(1,), "a"]])
def test_values_that_are_no_labels_are_not_merged(column):
    assert Factored.of(column) is None
