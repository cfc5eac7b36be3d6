import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_wine
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from cbr.errors import InputError
from cbr.estimators.selector import CaseSelector

X, Y = load_wine(return_X_y=True, as_frame=True)


@parametrize_with_checks([CaseSelector(0.5, method="random")])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_rows_keep_their_index_and_types():
    index = pd.Index([f"w{i // 2}" for i in range(len(X))], name="bottle")
    table = X.assign(cask=pd.Categorical(["oak", None] * 89)).set_axis(index)
    y, selector = Y.set_axis(index), CaseSelector(12)
    kept_X, kept_y = selector.fit_resample(table, y)
    positions = selector.sample_indices_
    assert len(positions) == 12 and (np.diff(positions) > 0).all() and set(kept_y) == {0, 1, 2}
    pd.testing.assert_frame_equal(kept_X, table.iloc[positions])
    pd.testing.assert_series_equal(kept_y, y.iloc[positions])
    assert selector.feature_names_in_.tolist() == table.columns.tolist()


@pytest.mark.parametrize(
    ("table", "y"),
    [
        (X.to_numpy(), Y.to_numpy()),
        (X.to_numpy().tolist(), Y.tolist()),
        (X.to_dict("records"), Y.tolist()),
        (pl.DataFrame(X.to_dict("list")), pl.Series(Y.tolist())),
    ],
)
def test_any_table_comes_back_as_it_came(table, y):
    selector = CaseSelector(9, method="k-medoids")
    kept_X, kept_y = selector.fit_resample(table, y)
    assert type(kept_X) is type(table) and type(kept_y) is type(y) and len(kept_X) == 9
    assert selector.sample_indices_.tolist() == clone(selector).fit(X, Y).sample_indices_.tolist()


def test_the_kept_rows_serve_another_model():
    scaled = (X - X.min()) / (X.max() - X.min())
    kept = CaseSelector(0.15, reuse="kernel").fit_resample(scaled[::2], Y[::2])
    assert KNeighborsClassifier(1).fit(*kept).score(scaled[1::2], Y[1::2]) > 0.85


@pytest.mark.filterwarnings("error")
def test_whole_numbers_are_numbers_unless_declared():
    table, y = load_diabetes(return_X_y=True)
    assert len(CaseSelector(20, method="random").fit_resample(table, y)[1]) == 20
    assert len(CaseSelector(2, method="random", outcome="number").fit_resample(X, Y)[1]) == 2
    with pytest.raises(InputError, match="too small"):
        CaseSelector(2).fit(X, Y)


def test_conventions():
    selector = CaseSelector(method="cnn", random_state=3)
    before = selector.get_params()
    assert selector.fit(X, Y) is selector and clone(selector).get_params() == before
    assert pickle.loads(pickle.dumps(selector)).plan_.kept == selector.sample_indices_.tolist()
    assert len(selector.set_params(max_cases=5).fit_resample(X, Y)[0]) == 5


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, None, "requires y"),
        ({}, Y[:5], "178 rows"),
        ({}, Y.where(Y > 0), "NaN"),
        ({"outcome": "nmber"}, Y, "Did you mean 'number'"),
        ({"method": "drop"}, Y, "Did you mean 'drop3'"),
    ],
)
def test_bad_input(options, y, message):
    with pytest.raises(InputError, match=message):
        CaseSelector(**options).fit(X, y)
