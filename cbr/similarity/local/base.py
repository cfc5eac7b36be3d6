"""What a `Composite` needs of a built-in local measure."""

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cbr import codec
from cbr.cases import Attribute
from cbr.cases.values import plain
from cbr.errors import InputError, shown
from cbr.similarity.local.scorers import Remembered, Scorer


class Curve(NamedTuple):
    """A form of kernels/composite.py, and its parameters."""

    form: int
    a: float = 1.0
    b: float = 1.0


# For a case's value below the query's, and above it.
Curves = tuple[Curve, Curve]


class Local:
    """The base of the built-in local measures. A plugin needs none of this: see docs/plugins.md.

    A measure runs inside the kernel if it has `curves` for the column. Otherwise its `scorer`
    works on the column's distinct values. A subclass overrides `batch` or `scorer`.
    """

    symmetric = True

    def __call__(self, query_value: Any, case_value: Any) -> float:
        return float(self.batch(query_value, [case_value])[0])

    def batch(self, query_value: Any, values: Sequence[Any]) -> np.ndarray:
        """The similarity of one query value to each of many case values."""
        scorer = self.scorer()
        scorer.add([query_value, *values])
        slots = np.arange(len(values) + 1)[None]
        return scorer.scores(slots[:, :1].copy(), slots[:, 1:].copy())[0, 0]

    def curves(self, attribute: Attribute) -> Curves | None:
        return None

    def scorer(self) -> Scorer:
        return Remembered(self.batch, self.check)

    def check(self, value: Any) -> object:
        """Raise `InputError` for a value that `batch` cannot take."""
        return None

    def get_args(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        arguments = ", ".join(
            f"{name}={shown(value)}"
            for name, value in self.get_args().items()
            if name not in defaults or value != defaults[name].default
        )
        return f"{type(self).__name__}({arguments})"


def is_built_in(measure: Any) -> bool:
    """False too for a user's subclass that scores in its own way, which the kernel would miss."""
    kind = type(measure)
    return isinstance(measure, Local) and all(
        method.__module__.startswith(__package__) for method in (kind.__call__, kind.batch)
    )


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
