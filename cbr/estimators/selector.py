"""Case selection as a resampler, in the manner of imbalanced-learn."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing
from sklearn.utils.multiclass import type_of_target

from cbr.cases import CaseBase
from cbr.cases.aliases import TableLike
from cbr.cases.intake.inference import infer_outcome
from cbr.cycle.aliases import EnergyLike, SelectionLike
from cbr.errors import check_choice
from cbr.estimators.inputs import checked_cases, checked_seed
from cbr.fitting import fit
from cbr.maintenance import select
from cbr.outcomes.costs import ClassWeights
from cbr.similarity.custom import SimilarityLike

_OUTCOMES = ("auto", "category", "number")


def _rows(table: Any, positions: np.ndarray) -> Any:
    return _safe_indexing(table if hasattr(table, "__getitem__") else np.asarray(table), positions)


class CaseSelector(BaseEstimator):
    """Keeps the rows that matter. `fit_resample` returns them in the types they came in.

    After fitting, `sample_indices_` holds the positions of the kept rows, in order. `plan_` is the
    plan, whose ids are row positions.

    >>> CaseSelector(2).fit_resample([[0], [1], [8], [9]], ["a", "a", "b", "b"])[1]
    ['a', 'b']

    Args:
        max_cases: a count or a fraction to keep; a tenth unless `tolerance` is given.
        method: how to select, as in `cbr.maintenance.select`.
        similarity: as in `cbr.fit`.
        reuse: the energy, as in `cbr.fit`.
        tolerance: keep the fewest rows that validate within this of them all.
        class_weights: a weight by class, or "balanced".
        floor: the least number of rows that each class keeps.
        outcome: whether y is a "category" or a "number"; "auto" reads it as `from_table` would.
        kinds: as in `CaseBase.from_table`.
        random_state: a seed, a `RandomState` or None.
    """

    def __init__(
        self,
        max_cases: float | None = None,
        *,
        method: SelectionLike = "energy",
        similarity: SimilarityLike | None = None,
        reuse: EnergyLike | None = None,
        tolerance: float | None = None,
        class_weights: ClassWeights | None = None,
        floor: int = 1,
        outcome: str = "auto",
        kinds: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.max_cases = max_cases
        self.method = method
        self.similarity = similarity
        self.reuse = reuse
        self.tolerance = tolerance
        self.class_weights = class_weights
        self.floor = floor
        self.outcome = outcome
        self.kinds = kinds
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.required = True
        return tags

    def _cases(self, X: Any, y: Any) -> CaseBase:
        check_choice("outcome", self.outcome, _OUTCOMES)
        kind = self.outcome
        if kind == "auto":
            column = np.ravel([] if y is None else y)
            numeric = column.dtype.kind in "iuf" and getattr(y, "dtype", None) != "category"
            numeric = numeric and np.isfinite(column).all()
            number = numeric and (
                type_of_target(column) == "continuous"
                or infer_outcome("y", column, None, False).kind == "number"
            )
            kind = "number" if number else "category"
        return checked_cases(self, X, y, kind, self.kinds)

    def fit(self, X: TableLike, y: Any) -> Self:
        """Choose the rows to keep.

        Args:
            X: the situations.
            y: their outcomes.

        Returns:
            This selector.

        Raises:
            InputError: if the data or an option is bad.
        """
        seed = checked_seed(self.random_state)
        cases = self._cases(X, y)
        engine = fit(cases, self.similarity, reuse=self.reuse, k=25, random_state=seed)
        self.plan_ = select(
            engine,
            self.max_cases,
            method=self.method,
            tolerance=self.tolerance,
            class_weights=self.class_weights,
            floor=self.floor,
            random_state=seed,
        )
        self.sample_indices_ = np.array(self.plan_.kept, np.intp)
        return self

    def fit_resample(self, X: TableLike, y: Any) -> tuple[Any, Any]:
        """Fit, and cut the data down.

        Args:
            X: the situations.
            y: their outcomes.

        Returns:
            The kept rows of X and of y. A DataFrame or a Series keeps its index.
        """
        kept = self.fit(X, y).sample_indices_
        return _rows(X, kept), _rows(y, kept)
