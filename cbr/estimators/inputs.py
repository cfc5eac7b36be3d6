"""X and y as cases and queries, checked as scikit-learn expects."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from cbr.cases import CaseBase
from cbr.cases.intake.frames import Frame, to_frame
from cbr.cases.records import as_data
from cbr.errors import CBRError, InputError, check_seed


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except CBRError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error


def _is_records(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(as_data(X[0]), Mapping)


def _frame(estimator: Any, X: Any, *, reset: bool) -> Frame:
    """A table keeps the type of each column. Anything else goes through scikit-learn's checks."""
    if hasattr(X, "columns"):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return to_frame(X)
    if isinstance(X, list | tuple) and any(isinstance(x, str) for row in X for x in np.ravel(row)):
        X = np.array(X, dtype=object)  # or NumPy would turn the numbers beside a text into text
    array = validate_data(estimator, X, reset=reset, dtype=None, ensure_all_finite=False)
    return to_frame(X if np.ma.isMaskedArray(X) else array)


def checked_seed(random_state: Any) -> int:
    """From an int, None or a RandomState."""
    if isinstance(random_state, int | np.integer):
        return check_seed(random_state)
    with _as_input_errors():
        return int(check_random_state(random_state).randint(2**31))


def checked_table(estimator: Any, X: Any) -> Frame:
    """The X of `fit`. It sets the estimator's `n_features_in_`."""
    estimator._by_name = _is_records(X)
    with _as_input_errors():
        if not _is_records(X):
            return _frame(estimator, X, reset=True)
        frame = to_frame(X)
    estimator.n_features_in_ = len(frame.columns)
    estimator.feature_names_in_ = np.array(list(frame.columns), dtype=object)
    return frame


def checked_cases(
    estimator: Any, X: Any, y: Any, kind: str, kinds: Mapping[str, Any] | None
) -> CaseBase:
    """The cases, with an outcome of that kind."""
    with _as_input_errors():
        if y is None:
            name = type(estimator).__name__
            raise InputError(f"{name} requires y to be passed, but the target y is None.")
        frame = checked_table(estimator, X)
        if np.ma.is_masked(y):
            raise InputError("y has a masked value, and an outcome cannot be missing.")
        outcomes = column_or_1d(y, warn=True)
        outcomes = check_array(outcomes, ensure_2d=False, dtype=None, input_name="y")
        if kind == "category":
            check_classification_targets(outcomes)
    if len(outcomes) != frame.length:
        raise InputError(f"X has {frame.length} rows, but y has {len(outcomes)}.")
    name = str(getattr(y, "name", None) or "outcome")
    while name in frame.columns:
        name += "_"
    frame = frame._replace(columns={**frame.columns, name: outcomes})
    return CaseBase.from_table(frame, name, kinds={**(kinds or {}), name: kind})


def checked_queries(estimator: Any, X: Any, cases: CaseBase) -> Any:
    if _is_records(X):
        return X
    # The keys of mappings have no order that the columns of a table could be held to.
    names = set(map(str, getattr(X, "columns", ())))
    if getattr(estimator, "_by_name", False) and names == set(cases.schema.names):
        return to_frame(X)
    with _as_input_errors():
        frame = _frame(estimator, X, reset=False)
    # scikit-learn has checked the names, or else the columns go by position.
    columns = dict(zip(cases.schema.names, frame.columns.values(), strict=True))
    return frame._replace(columns=columns)
