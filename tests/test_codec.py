import json

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbr
from cbr import codec

LEAVES = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), st.just("$")),
    *(st.text(), st.binary(), st.dates(), st.datetimes(), st.timedeltas(), st.uuids()),
)
VALUES = st.recursive(
    LEAVES | st.frozensets(LEAVES),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(LEAVES, inner),
    max_leaves=8,
)


def through_json(value):
    return codec.decode(json.loads(json.dumps(codec.encode(value), allow_nan=False)))


@given(VALUES)
def test_values_come_back(value):
    assert through_json(value) == value
    assert type(through_json(value)) is type(value)


def test_arrays_and_graphs_come_back():
    array = np.arange(6, dtype=np.float32).reshape(2, 3).T
    np.testing.assert_array_equal(through_json(array), array, strict=True)
    graph = nx.DiGraph([((0, 1), "b", {"label": 2})])
    assert nx.utils.graphs_equal(through_json(graph), graph)


@pytest.mark.parametrize(
    ("tag", "payload"), [("eval", "1"), ("plugin", {}), ("array", ["|O8", [1], ""]), ("date", 3)]
)
def test_malformed_data_is_refused(tag, payload):
    with pytest.raises(cbr.CBRError, match="malformed"):
        codec.decode({"$": tag, "v": payload})


def test_equal_values_share_a_digest():
    assert codec.digest(1) == codec.digest(1.0) != codec.digest("1")
    assert codec.digest({"a": 1, "b": 2}) == codec.digest({"b": 2, "a": 1})
