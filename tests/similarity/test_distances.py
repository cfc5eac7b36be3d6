import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbr
from cbr.similarity import Euclidean, Gower, KPrototypes
from tests.naive import distances as naive

REFERENCE = Path(__file__).parents[1] / "reference"


def engine(table, measure="gower", **options):
    return cbr.Engine(cbr.CaseBase.from_table(table, **options), measure)


def distances(table, queries=None):
    return 1 - engine(table).similarities(table if queries is None else queries).to_numpy()


def upper(table):
    return distances(table)[np.triu_indices(3, 1)].tolist()


def ranking(table, query, measure="gower"):
    return [match.id for match in engine(table, measure).retrieve(query, k=None)]


def test_gower_matches_daisy():
    given = json.loads((REFERENCE / "gower.json").read_text())
    measure = Gower(given["weights"], asymmetric=given["asymmetric"])
    found = engine(given["rows"], measure, kinds=given["ordinal"]).similarities(given["rows"])
    assert found.to_numpy() == pytest.approx(np.array(given["similarities"]), abs=1e-11)


def test_k_prototypes_matches_kmodes():
    given = json.loads((REFERENCE / "kprototypes.json").read_text())
    fitted = engine(given["rows"], KPrototypes(standardize=False))
    assert fitted.similarity.gamma_ == pytest.approx(given["gamma"])
    found = fitted.similarities(given["rows"]).to_numpy()
    assert found == pytest.approx(np.array(given["similarities"]), abs=1e-11)


@st.composite
def tables(draw):
    """Wide enough for the four-at-a-time passes, with or without gaps on either side."""
    kinds = draw(st.lists(st.sampled_from(["number", "category"]), min_size=1, max_size=11))
    kinds = {f"a{i}": kind for i, kind in enumerate(kinds)}
    cells = {"number": st.integers(-9, 9).map(lambda x: x / 10), "category": st.sampled_from("pqr")}

    def rows():
        gap = st.none() if draw(st.booleans()) else st.nothing()
        row = st.fixed_dictionaries({name: cells[kind] | gap for name, kind in kinds.items()})
        usable = row.filter(lambda row: any(value is not None for value in row.values()))
        return draw(st.lists(usable, min_size=1, max_size=6))

    return kinds, rows(), rows()


@given(tables(), st.sampled_from([None, 0.25]), st.randoms())
def test_gower_equals_its_twin(table, missing, random):
    kinds, rows, queries = table
    weights = {name: random.choice([0.5, 1, 3]) for name in kinds}
    measure = Gower(weights, missing="skip" if missing is None else missing)
    wanted = [
        [max(0, 1 - naive.gower(rows, q, c, weights, missing)) for c in rows] for q in queries
    ]
    found = engine(rows, measure, kinds=kinds).similarities(queries).to_numpy()
    assert found == pytest.approx(np.array(wanted), abs=1e-10)


@given(tables(), st.booleans())
def test_squared_distances_equal_their_twins(table, standardize):
    kinds, rows, queries = table
    formulas = {
        Euclidean(standardize): lambda s, m: math.exp(-math.sqrt(s + m)),
        KPrototypes(0.7, standardize=standardize): lambda s, m: 1 / (1 + s + 0.7 * m),
        KPrototypes(0.7, squared=False, standardize=standardize): (
            lambda s, m: 1 / (1 + math.sqrt(s) + 0.7 * m)
        ),
    }
    sums = [[naive.squares_and_mismatches(rows, q, c, standardize) for c in rows] for q in queries]
    for measure, formula in formulas.items():
        wanted = [[formula(*pair) if pair else 0 for pair in row] for row in sums]
        found = engine(rows, measure, kinds=kinds).similarities(queries).to_numpy()
        assert found == pytest.approx(np.array(wanted), abs=1e-10)


@given(tables())
def test_keys_depend_on_neither_column_order_nor_the_gaps_of_others(table):
    kinds, rows, queries = table
    wanted = engine(rows, kinds=kinds).similarities(queries).to_numpy()
    turned = [dict(reversed(row.items())) for row in rows]
    found = engine([*turned, {}], kinds=kinds).similarities(queries).to_numpy()
    assert (found[:, :-1] == wanted).all()


@pytest.mark.parametrize("shift", [0, 4, 100, -1e6])
def test_scaling_ignores_sign(shift):
    assert upper({"x": [shift - 8, shift - 4, shift]}) == pytest.approx([0.5, 1, 0.5])


def test_a_square_cross_table_is_not_taken_as_symmetric():
    wanted = np.array([[0.1, 0.4, 0.9], [0.2, 0.3, 0.8], [0.9, 0.4, 0.1]])
    assert distances({"x": [0, 5, 10]}, {"x": [1, 2, 9]}) == pytest.approx(wanted)


@pytest.mark.parametrize("dtype", ["int64", "uint8", "Int64", "float32", "int64[pyarrow]", object])
def test_any_numeric_dtype_serves(dtype):
    table = pd.DataFrame({"a": [1, 2, 5], "b": [10, 30, 20]}, dtype=dtype)
    assert upper(table) == pytest.approx([0.625, 0.75, 0.625])


def test_a_missing_cell_is_skipped():
    table = {"a": [0, None, 8], "b": ["u", "v", "u"], "c": [1, 3, 5]}
    assert upper(table) == pytest.approx([0.75, 2 / 3, 0.75])


def test_nothing_in_common_ranks_last():
    table = {"x": [None, 0, 5, 10], "z": [1, 1, 1, 1]}
    found = engine(table).retrieve({"x": 400, "z": None}, k=4)
    assert [match.id for match in found] == [3, 2, 1, 0]
    assert (found[-1].similarity, found[-1].coverage, found[0].coverage) == (0, 0, 0.5)


def test_one_query_does_not_change_another():
    assert distances({"x": [0, 5, 10]}, {"x": [4, 40]})[0] == pytest.approx([0.4, 0.1, 0.6])
    assert ranking({"x": [0, 5, 10]}, {"x": 40}) == [2, 1, 0]


def test_a_constant_column():
    table = {"a": [7, 7, 7], "b": [0, 5, 10]}
    assert upper(table) == pytest.approx([0.25, 0.5, 0.25])
    assert distances(table, [{"a": 7.5, "b": 0}])[0, 0] == 0.5


@pytest.mark.parametrize("dtype", ["category", "string", object])
def test_categories_compare_by_value(dtype):
    table = pd.DataFrame({"wood": ["ash", "elm", "oak"]}, dtype=dtype)
    queries = pd.DataFrame({"wood": ["oak", "yew"]}, dtype=dtype)
    assert distances(table, queries).tolist() == [[1, 1, 0], [1, 1, 1]]


def test_a_partial_query_that_matches_has_similarity_one():
    table = {name: [1, 2] for name in "abcd"}
    for measure in (Gower({"a": 3}), Gower(missing=0), KPrototypes(), Euclidean()):
        best = engine(table, measure).retrieve({"c": 2})[0]
        assert (best.id, best.similarity, best.parts) == (1, 1, {"c": 1})


def test_parts_and_weights_explain_the_similarity():
    table = {"x": [0, 10], "wood": ["oak", "elm"]}
    best = engine(table, Gower({"x": 3})).retrieve({"x": 2, "wood": "elm"})[0]
    assert best.parts == pytest.approx({"x": 0.8, "wood": 0})
    assert best.similarity == pytest.approx(0.6)


def test_large_values_neither_cancel_nor_underflow():
    assert ranking({"x": [1e9, 1e9 + 1, 1e9 + 3]}, {"x": 1e9 + 2.5}, "euclidean")[0] == 2
    assert ranking({"x": [0, 2000, 5000]}, {"x": 4000}, "euclidean") == [2, 1, 0]


def test_decimal_ties_go_to_the_earlier_case():
    assert ranking({"x": [0.1, 0.3, 1]}, {"x": 0.2}) == [0, 1, 2]
    assert ranking({"x": [0.3, 0.1, 1]}, {"x": 0.2}) == [0, 1, 2]


def test_a_refit_estimates_gamma_again():
    measure, x = KPrototypes(standardize=False), np.array([0.0, 2.0])
    assert measure.fit({"x": x}).gamma_ == 0.5
    assert measure.fit({"x": x * 10}).gamma_ == 5


def test_an_engine_copies_a_measure_and_leaves_a_fitted_one_alone():
    fresh, fitted = Gower(), Gower().fit({"x": [0, 100]})
    assert engine({"x": [0, 10]}, fresh).retrieve({"x": 0})[1].similarity == 0
    assert engine({"x": [0, 10]}, fitted).retrieve({"x": 0})[1].similarity == pytest.approx(0.9)
    assert not fresh.fitted


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Gower({"yaer": 1}), "Did you mean 'year'"),
        (lambda: Gower(asymmetric=["yaer"]), "Did you mean 'year'"),
        (lambda: Gower(asymmetric=["year"]), "only true and false"),
        (lambda: Gower({"year": -1}), "weight of 'year'"),
        (lambda: Gower({"year": 0}), "weight 0"),
        (lambda: Gower(missing=2), "missing"),
        (lambda: lambda a, b: 7.0, r"'<lambda>' returned 7.0 for \{'year': 1\}"),
        (lambda: lambda a, b: math.nan, "returned nan"),
        (lambda: lambda a, b: a["month"], "'<lambda>' failed: KeyError"),
        (lambda: "gowr", "Did you mean 'gower'"),
    ],
)
def test_bad_measures_name_the_cause(make, message):
    with pytest.raises(cbr.CBRError, match=message):
        engine({"year": [1, 5]}, make()).retrieve({"year": 1})
