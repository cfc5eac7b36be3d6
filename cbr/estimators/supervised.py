"""The engine as a scikit-learn classifier and regressor."""

from typing import Any, Self, cast

import attrs
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from cbr.cases.aliases import TableLike
from cbr.cycle import Settings
from cbr.cycle.aliases import K
from cbr.cycle.inner import state_of
from cbr.estimators.inputs import checked_cases, checked_queries, checked_seed
from cbr.fitting import fit
from cbr.outcomes import Classes
from cbr.similarity.custom import SimilarityLike


@attrs.define(slots=False, eq=False, repr=False, on_setattr=attrs.setters.NO_OP)
class CaseBasedEstimator(Settings, BaseEstimator):
    """The arguments are those of `cbr.fit`, and `kinds` that of `CaseBase.from_table`.

    X may be a DataFrame of mixed kinds with gaps. After `fit`, `engine_` is the engine, whose ids
    are the row positions.
    """

    similarity: SimilarityLike | None = None
    k: K = attrs.field(default="auto", kw_only=True)
    max_cases: float | None = attrs.field(default=None, kw_only=True)
    kinds: dict[str, Any] | None = attrs.field(default=None, kw_only=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _fit(self, X: Any, y: Any, kind: str) -> Self:
        options = self.get_params(deep=False) | {"random_state": checked_seed(self.random_state)}
        self.engine_ = fit(checked_cases(self, X, y, kind, options.pop("kinds")), **options)
        return self

    def familiarity(self, X: TableLike) -> np.ndarray:
        """How like the training cases each row is: see `Engine.familiarity`.

        Args:
            X: the queries, with the columns of `fit`.

        Returns:
            A number from 0 to 1 for each row.
        """
        queries = self._queries(X)
        return self.engine_.familiarity(queries)

    def _queries(self, X: Any) -> Any:
        check_is_fitted(self, "engine_")
        return checked_queries(self, X, self.engine_.cases)


class CaseBasedClassifier(ClassifierMixin, CaseBasedEstimator):
    """Predicts a class from past cases.

    It takes all of `cbr.cycle.Settings`, with the defaults of `cbr.fit`. Where it abstains,
    `predict` gives None.

    Args:
        max_cases: a count or a fraction of the cases to keep.
        kinds: the kinds of the columns, as in `CaseBase.from_table`.

    Attributes:
        engine_: after `fit`, the engine, whose ids are the row positions.
    """

    def fit(self, X: TableLike, y: Any) -> Self:
        """Make the engine.

        Args:
            X: the cases: an array, a DataFrame of mixed kinds with gaps, or a list of mappings.
            y: the class of each.

        Returns:
            This estimator.

        Raises:
            InputError: if the data or an argument is bad.
        """
        self._fit(X, y, "category")
        self._label_type = np.asarray(y).dtype
        return self

    @property
    def classes_(self) -> np.ndarray:
        """Those of the engine now, so it follows what the engine retains."""
        return self._labels(cast(Classes, state_of(self.engine_).index.outcome_type).labels)

    def _labels(self, labels: Any) -> np.ndarray:
        # A fixed width would cut short a longer class that the engine retains later.
        return np.array(list(labels), str if self._label_type.kind == "U" else self._label_type)

    def predict(self, X: TableLike) -> np.ndarray:
        """Answer each row with the class of least expected cost.

        Args:
            X: the queries, with the columns of `fit`.

        Returns:
            A class for each row.
        """
        queries = self._queries(X)
        answers = self.engine_.predict(queries)
        return answers if any(each is None for each in answers) else self._labels(answers)

    def score(self, X: TableLike, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. An abstention counts as a wrong answer.

        Args:
            X: the queries, with the columns of `fit`.
            y: their true classes.
            sample_weight: a weight for each row.

        Returns:
            The share of right answers.
        """
        answers = self.predict(X)
        truth = column_or_1d(y)
        check_consistent_length(answers, truth, sample_weight)
        weights = np.ones(len(truth)) if sample_weight is None else np.asarray(sample_weight)
        answered = pd.notna(answers)
        if not weights[answered].any():
            return 0.0
        given = self._labels(answers[answered])
        right = accuracy_score(
            truth[answered], given, normalize=False, sample_weight=weights[answered]
        )
        return float(right / weights.sum())

    def outcome_sets(self, X: TableLike, level: float = 0.9) -> list[set[Any]]:
        """Sets that hold the true class for a share of the rows: see `Engine.outcome_sets`.

        Args:
            X: the queries, with the columns of `fit`.
            level: the share, between 0 and 1.

        Returns:
            A set of classes for each row.
        """
        queries = self._queries(X)
        return self.engine_.outcome_sets(queries, level)

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """The calibrated probability of each class. Costs play no part in it.

        Args:
            X: the queries, with the columns of `fit`.

        Returns:
            Rows × `classes_`.
        """
        queries = self._queries(X)
        return self.engine_.probabilities(queries).to_numpy(copy=True)


class CaseBasedRegressor(RegressorMixin, CaseBasedEstimator):
    """Predicts a number from past cases.

    It takes all of `cbr.cycle.Settings`, with the defaults of `cbr.fit`. Where it abstains,
    `predict` gives NaN.

    Args:
        max_cases: a count or a fraction of the cases to keep.
        kinds: the kinds of the columns, as in `CaseBase.from_table`.

    Attributes:
        engine_: after `fit`, the engine, whose ids are the row positions.
    """

    def fit(self, X: TableLike, y: Any) -> Self:
        """Make the engine.

        Args:
            X: the cases: an array, a DataFrame of mixed kinds with gaps, or a list of mappings.
            y: the number of each.

        Returns:
            This estimator.

        Raises:
            InputError: if the data or an argument is bad.
        """
        return self._fit(X, y, "number")

    def predict(self, X: TableLike) -> np.ndarray:
        """Answer each row.

        Args:
            X: the queries, with the columns of `fit`.

        Returns:
            A number for each row.
        """
        queries = self._queries(X)
        return self.engine_.predict(queries).astype(np.float64)

    def score(self, X: TableLike, y: Any, sample_weight: Any = None) -> float:
        """R². An abstention explains nothing: it counts as the mean of `y`.

        Args:
            X: the queries, with the columns of `fit`.
            y: their true numbers.
            sample_weight: a weight for each row.

        Returns:
            The share of the variance that the answers explain.
        """
        answers = self.predict(X)
        mean = np.average(column_or_1d(y, dtype=np.float64), weights=sample_weight)
        filled = np.where(np.isnan(answers), mean, answers)
        return float(r2_score(y, filled, sample_weight=sample_weight))

    def intervals(self, X: TableLike, level: float = 0.9) -> pd.DataFrame:
        """Ranges that hold the truth for a share of the rows: see `Engine.intervals`.

        Args:
            X: the queries, with the columns of `fit`.
            level: the share, between 0 and 1.

        Returns:
            `low` and `high` for each row, with the index of `X` if it has one.
        """
        queries = self._queries(X)
        found = self.engine_.intervals(queries, level)
        return found.set_axis(X.index) if isinstance(X, pd.DataFrame) else found
