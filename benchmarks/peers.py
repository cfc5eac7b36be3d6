"""What accuracy is compared with. Nothing here uses cbr."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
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
