import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import cbr


@parametrize_with_checks([cbr.CaseBasedClassifier(), cbr.CaseBasedRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture
def mixed():
    random = np.random.default_rng(0)
    size, wood = random.random(150), random.choice(["ash", "oak"], 150)
    frame = pd.DataFrame({"size": size, "wood": wood, "dry": random.random(150) < 0.5})
    frame.loc[::11, "size"] = np.nan
    frame.loc[::13, "wood"] = None
    frame.index += 1000
    return frame, size + (wood == "oak")


def test_mixed_frames_with_gaps_go_through_a_pipeline_and_a_grid_search(mixed):
    frame, value = mixed
    pipeline = make_pipeline(FunctionTransformer(), cbr.CaseBasedClassifier())
    grid = {"casebasedclassifier__max_cases": [None, 0.2], "casebasedclassifier__k": [3, "auto"]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise")
    assert search.fit(frame, np.where(value > 1, "hard", "soft")).best_score_ > 0.85
    search = GridSearchCV(cbr.CaseBasedRegressor(), {"adapt": [None, "differences"]}, cv=3)
    assert search.fit(frame, value).cv_results_["mean_test_score"].min() > 0.6


def test_polars_and_lists_give_the_answers_of_pandas(mixed):
    frame, value = mixed
    frame = frame.set_axis(["x0", "x1", "x2"], axis=1)  # as the columns of a list are called
    wanted = cbr.CaseBasedRegressor().fit(frame, value).predict(frame)
    for table in (pl.from_pandas(frame), frame.to_numpy().tolist(), frame.to_dict("records")):
        assert cbr.CaseBasedRegressor().fit(table, value).predict(table) == pytest.approx(wanted)


def test_each_estimator_forces_its_kind_of_outcome():
    X, y = np.arange(24.0)[:, None], np.arange(24) // 2
    assert len(cbr.CaseBasedClassifier().fit(X, y).classes_) == 12
    assert cbr.CaseBasedRegressor().fit(X, y % 2).engine_.cases.kinds["outcome"] == "number"


def test_the_classifier_follows_what_its_engine_retains():
    model = cbr.CaseBasedClassifier(k=1).fit([[0], [1], [5], [6]], ["a", "a", "b", "b"])
    model.engine_.retain({"x0": 20}, "another")
    assert model.predict([[19]]).tolist() == ["another"]
    assert model.classes_[model.predict_proba([[19]]).argmax()] == "another"


def test_bad_input_is_a_cbr_error():
    with pytest.raises(cbr.CBRError, match="'x0', row 1"):
        cbr.CaseBasedRegressor().fit([[0.0], [np.inf]], [1, 2])
    with pytest.raises(cbr.CBRError, match="2 rows"):
        cbr.CaseBasedRegressor().fit([[0], [1]], [1, 2, 3])


def test_the_estimators_say_how_far_to_trust_them():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["u", "v"])
    y = X["u"] + rng.normal(size=200)
    queries = pd.DataFrame({"u": [0.0, 40.0], "v": 0.0}, index=["near", "far"])
    regressor = cbr.CaseBasedRegressor(min_familiarity=0.02).fit(X, y)
    assert list(np.isnan(regressor.predict(queries))) == [False, True]
    assert regressor.intervals(queries).loc["near", "low"] < -1
    classifier = cbr.CaseBasedClassifier(costs={(1, 0): 50}, min_familiarity=0.02)
    classifier.fit(X, (y > 1).astype(int))
    assert list(classifier.predict(queries)) == [1, None]
    assert classifier.predict_proba(queries)[0, 1] < 0.5
    assert 0 in classifier.outcome_sets(queries)[0]
    assert classifier.familiarity(queries)[1] == 0


@pytest.mark.parametrize("classes", [("a", "b"), (0, 1), (False, True)], ids=str)
def test_an_abstention_is_scored_as_a_wrong_class(classes):
    low, high = classes
    model = cbr.CaseBasedClassifier(similarity="gower", min_familiarity=0.02)
    model.fit(np.arange(60.0)[:, None], np.repeat(classes, 30))
    queries = [[10], [50], [51], [900]]
    assert model.score(queries, [low, high, low, high]) == 0.5
    assert model.score(queries, [low, high, low, high], sample_weight=[1, 2, 3, 4]) == 0.3
    assert model.score([[900]], [high]) == 0
    with pytest.raises(ValueError, match="inconsistent"):
        model.score(queries, [low])


def test_an_abstention_explains_none_of_the_variance():
    model = cbr.CaseBasedRegressor(similarity="gower", k=1, min_familiarity=0.02)
    model.fit(np.arange(60.0)[:, None], np.arange(60.0))
    # The mean is 30, so the squares about it are 400, 100 and 900.
    assert model.score([[10], [20], [900]], [10, 20, 60]) == pytest.approx(1 - 900 / 1400)
    assert model.score([[-900], [900]], [0, 60]) == 0
