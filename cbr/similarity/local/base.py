"""What a `Composite` can use of a local measure, beyond calling it on two values."""

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cbr import codec
from cbr.cases import Attribute
from cbr.cases.values import plain
from cbr.errors import InputError, shown
from cbr.similarity.local.scorers import Compared, Remembered, Scorer


class Curve(NamedTuple):
    """A form of kernels/similarity/composite.py, and its parameters."""

    form: int
    a: float = 1.0
    b: float = 1.0


# For a case's value below the query's, and above it.
Curves = tuple[Curve, Curve]


class Local:
    """The base of the built-in local measures, and of a plugin that is to be as fast.

    A subclass defines `compare`, and `embed` unless its values are numbers. One that overrides
    `__call__` or `batch` is asked through those instead, for each distinct pair of values.

    Attributes:
        symmetric: whether the order of two values makes no difference. A subclass that scores in
            its own way must say so itself.
        stored_as: for a costly `embed` of texts, categories or objects, a name for exactly what it
            makes. Model files then hold the cases' embeddings, as 32-bit floats.
        from_file: true if the measure came from a model file, whose arguments are not the user's.

    >>> class Ratio(Local):
    ...     def compare(self, query, cases):
    ...         return np.minimum(query, cases) / np.maximum(query, cases)
    >>> Ratio()(80, 100)
    0.8
    """

    symmetric = True
    stored_as: str | None = None
    from_file = False

    def __call__(self, query_value: Any, case_value: Any) -> float:
        """The similarity of a query's value to a case's, from 0 to 1."""
        return float(self.batch(query_value, [case_value])[0])

    def batch(self, query_value: Any, values: Sequence[Any]) -> np.ndarray:
        """The similarity of one query value to each of many case values.

        Args:
            query_value: the query's value.
            values: the cases' values, without gaps.

        Returns:
            A score from 0 to 1 for each of `values`.

        Raises:
            InputError: if the measure cannot compare such values.
        """
        if is_vectorised(self):
            return Compared(self).among(query_value, values)
        return self._batch(query_value, values)

    def embed(self, values: Any) -> np.ndarray:
        """Values as the numbers that `compare` takes. By default they are numbers already.

        Args:
            values: some of an attribute's values, without gaps. Numbers come as an array, at each
                query. Other values come once, as a list or, if vectors, perhaps an array's rows.

        Returns:
            An array with one entry, or one row, for each value.
        """
        return np.asarray(values, np.float64)

    def compare(self, query: np.ndarray, cases: np.ndarray) -> np.ndarray:
        """Score many pairs at once, as a NumPy or numba ufunc does. Threads may share it.

        Args:
            query: embedded query values. If those are rows, they lie along the last axis.
            cases: embedded case values, in a shape that broadcasts against `query`.

        Returns:
            A score from 0 to 1 for each pair.

        Raises:
            NotImplementedError: unless a subclass defines it.
        """
        raise NotImplementedError(f"{type(self).__name__} must define compare, batch or __call__.")

    def check(self, value: Any) -> object:
        """Refuse a value that the measure cannot take.

        Args:
            value: a value of a case or a query.

        Returns:
            The value as the measure reads it, or None.

        Raises:
            InputError: if it cannot.
        """
        return None

    def get_args(self) -> dict[str, Any]:
        """The constructor's arguments, by name, which a model file holds."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        arguments = ", ".join(
            f"{name}={shown(value)}"
            for name, value in self.get_args().items()
            if name not in defaults or value != defaults[name].default
        )
        return f"{type(self).__name__}({arguments})"

    # A measure without `compare` overrides `_batch` or `_scorer`, and perhaps `_curves`.

    def _batch(self, query_value: Any, values: Sequence[Any]) -> np.ndarray:
        return self._scorer().among(query_value, values)

    def _scorer(self) -> Scorer:
        """What scores the distinct values of a column."""
        return Remembered(self._batch, self.check)

    def _words(self, query_value: Any, case_value: Any) -> list[str] | None:
        """For a measure of words, those of the query that count, the most telling first."""
        return None

    def _curves(self, attribute: Attribute) -> Curves | None:
        """The measure as the kernel can work it out from a column's floats, if it can."""
        return None


def overrides(measure: Any, *methods: str) -> bool:
    return any(getattr(type(measure), name) is not getattr(Local, name) for name in methods)


def is_called(measure: Any) -> bool:
    """Whether the only way to a measure's scores is to call it, or its own `batch`."""
    return not isinstance(measure, Local) or overrides(measure, "__call__", "batch")


def is_vectorised(measure: Any) -> bool:
    return isinstance(measure, Local) and overrides(measure, "compare")


def scores_itself(measure: Any) -> bool:
    """Whether curves, a scorer or symmetry that a measure has inherited might not be its own."""
    return is_called(measure) or is_vectorised(measure)


def as_label(value: Any) -> str:
    """A value as a file spells it, so that the key "4" of a TOML or YAML file names the value 4."""
    value = plain(value)
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    return codec.canonical(value)


def check_flag(option: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{option} must be true or false, not {shown(value)}.")
    return bool(value)
