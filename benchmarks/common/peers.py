"""What accuracy is compared with. Nothing here uses cbr."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder


def encoder() -> Any:
    """Numbers over their range and categories one-hot at a half: Manhattan distance is Gower's."""
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        (MinMaxScaler(), make_column_selector(dtype_include="number")),
        (one_hot, make_column_selector(dtype_exclude="number")),
    ).set_params(transformer_weights={"onehotencoder": 0.5})


def forest() -> RandomForestClassifier:
    return RandomForestClassifier(100, random_state=0)


class Forest:
    """100 trees, with categories one-hot. It answers as an engine does."""

    def __init__(self, numeric: bool) -> None:
        self.model = RandomForestRegressor(100, random_state=0) if numeric else forest()

    def rows(self, X: pd.DataFrame) -> Any:
        return self.encoder.transform(X)

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        self.encoder = encoder().fit(X)
        self.model.fit(self.rows(X), y)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict(self.rows(X))

    def probabilities(self, X: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(self.model.predict_proba(self.rows(X)), columns=self.model.classes_)


class Boosted(Forest):
    """CatBoost with 300 trees, which is told of the categories, and otherwise as it comes."""

    def __init__(self, numeric: bool) -> None:
        from catboost import CatBoostClassifier, CatBoostRegressor

        kind = CatBoostRegressor if numeric else CatBoostClassifier
        self.model = kind(iterations=300, thread_count=1, verbose=0, allow_writing_files=False)

    def rows(self, X: pd.DataFrame) -> Any:
        return X.fillna(dict.fromkeys(self.categories, "?"))

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        self.categories = list(X.select_dtypes(exclude="number"))
        self.model.fit(self.rows(X), y, cat_features=self.categories)
        return self

    def strongest_number(self, X: pd.DataFrame) -> str | None:
        """The most important attribute of those with over ten different numbers."""
        numbers = [name for name in X if name not in self.categories and X[name].nunique() > 10]
        importances = dict(zip(X, self.model.feature_importances_, strict=True))
        return max(numbers, key=importances.__getitem__, default=None)


class Explainable(Forest):
    """InterpretML's explainable boosting machine, as it comes but for `OUTER_BAGS`."""

    # Its default of 14 takes seven times as long.
    OUTER_BAGS = 2

    def __init__(self, numeric: bool) -> None:
        from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

        kind = ExplainableBoostingRegressor if numeric else ExplainableBoostingClassifier
        self.model = kind(outer_bags=self.OUTER_BAGS, n_jobs=1)

    def rows(self, X: pd.DataFrame) -> Any:
        return X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), object))

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        self.model.fit(self.rows(X), np.asarray(y))
        return self


class GowerNeighbours(BaseEstimator):
    """k-NN on Gower's distance, with k and the weighting tuned by inner 5-fold validation."""

    def __init__(self, numeric: bool = False) -> None:
        self.numeric = numeric

    def fit(self, X: pd.DataFrame, y: Any) -> Self:
        self.encoder_ = encoder().fit(X)
        kind = KNeighborsRegressor if self.numeric else KNeighborsClassifier
        self.search_ = GridSearchCV(
            kind(metric="manhattan"),
            {"n_neighbors": [1, 3, 5, 9, 15, 25, 50], "weights": ["uniform", "distance"]},
            cv=KFold(5, shuffle=True, random_state=0),
            scoring="neg_mean_absolute_error" if self.numeric else "accuracy",
        ).fit(self.encoder_.transform(X), y)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.search_.predict(self.encoder_.transform(X))
