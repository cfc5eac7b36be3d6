"""Measures of the distance between two numbers, levels (in steps), or dates and times (in days)."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from cbr import registry
from cbr.cases import Attribute
from cbr.cases.values import DAY, duration_days, plain, share_of_day, to_days, to_number
from cbr.errors import InputError, check_choice, check_number, shown
from cbr.kernels.similarity import composite as forms
from cbr.similarity.local.base import Curve, Curves, Local
from cbr.similarity.program import curve_scores
from cbr.similarity.ranges import value_range

Span = float | dt.timedelta

_NO_SPREAD = 1e-140
_EQUAL, _PERFECT = Curve(forms.NEARLY), Curve(forms.CONSTANT, 1.0)


def _length(option: str, value: Any, *, positive: bool = True) -> float:
    days = value / DAY if isinstance(value, dt.timedelta) else value
    return check_number(option, days, least=0, positive=positive)


class Numeric(Local):
    """A curve on each side of the query's value. `range_` is the range of the fitted values."""

    range_: float | None = None
    _needs_range = False

    @property
    def fitted(self) -> bool:
        """Whether it has the lengths that it needs, given or fitted."""
        return self.range_ is not None or not self._needs_range

    def _sides(self, extent: float) -> Curves:
        """Given the fitted range."""
        raise NotImplementedError

    def _fitted_curves(self) -> Curves:
        if not self.fitted:
            raise InputError(f"{self!r} has no range yet. Give it one, or call fit(values).")
        return self._sides(self.range_ or 0.0)

    def check(self, value: Any) -> float:
        value = plain(value)
        if isinstance(value, dt.timedelta):
            return duration_days(value)
        if isinstance(value, dt.time):
            return share_of_day(value)
        return to_days(value) if isinstance(value, dt.date) else to_number(value)

    def _floats(self, values: Iterable[Any]) -> np.ndarray:
        if isinstance(values, np.ndarray) and values.dtype.kind == "f":
            return values.astype(np.float64, copy=False)
        return np.array([self.check(value) for value in values], np.float64)

    def fit(self, values: Iterable[Any]) -> Self:
        """Find the range, if the measure needs it.

        Args:
            values: those of the cases, without gaps.

        Returns:
            The measure itself.

        Raises:
            InputError: if one is no number, date or time.
        """
        if self._needs_range:
            floats = self._floats(values)
            self.range_ = value_range(floats)
        return self

    def get_state(self) -> dict[str, float] | None:
        """What was fitted, as a model file holds it, or None if there is nothing."""
        return None if self.range_ is None else {"range": self.range_}

    def set_state(self, state: Mapping[str, float]) -> None:
        """Take up what was fitted.

        Args:
            state: from `get_state`.

        Raises:
            InputError: if it is malformed.
        """
        self.range_ = check_number("A range", state["range"], least=0)

    def check_kind(self, attribute: Attribute) -> None:
        """Refuse an attribute that the measure cannot compare.

        Args:
            attribute: a column of a case base.

        Raises:
            InputError: if it cannot.
        """
        if attribute.coded:
            raise InputError(
                f"{self!r} compares numbers, dates or levels, but the kind of this attribute is "
                f"{attribute.kind}. Choose another measure, or declare the attribute's kind."
            )

    def _curves(self, attribute: Attribute) -> Curves | None:
        self.check_kind(attribute)
        return None if attribute.coded else self._fitted_curves()

    def _batch(self, query_value: Any, values: Sequence[Any]) -> np.ndarray:
        return curve_scores(self._fitted_curves(), self.check(query_value), self._floats(values))


class Falling(Numeric):
    """One curve, over a length that is given or is a share of the fitted range."""

    _form: int
    _share = 1.0

    def __init__(self, length: float | None, prefer: str | None, shape: float = 1.0) -> None:
        if prefer is not None:
            check_choice("value of prefer", prefer, ("less", "more"))
        self.prefer, self._given, self._shape = prefer, length, shape
        self._needs_range = length is None
        self.symmetric = prefer is None

    def _sides(self, extent: float) -> Curves:
        length = extent * self._share if self._given is None else self._given
        curve = Curve(self._form, length, self._shape) if length > _NO_SPREAD else _EQUAL
        left, right = (_PERFECT if self.prefer == side else curve for side in ("less", "more"))
        return left, right


class Linear(Falling):
    """Falls in a straight line from 1 to 0 at the distance `span`.

    Args:
        span: by default, the range of the cases.
        prefer: "less" if any case value below the query's scores 1, or "more" if any above it.

    Raises:
        InputError: if an argument is unusable.

    >>> Linear(10)(2010, 2012), Linear(10, prefer="more")(2010, 2012)
    (0.8, 1.0)
    """

    _form = forms.LINEAR

    def __init__(self, span: Span | None = None, *, prefer: str | None = None) -> None:
        self.span = None if span is None else _length("span", span)
        super().__init__(self.span, prefer)


class Polynomial(Falling):
    """The linear measure to the power `degree`: strict above 1, and lenient below.

    Args:
        span: where it reaches 0; by default, the range of the cases.
        degree: above 0.
        prefer: "less" if any case value below the query's scores 1, or "more" if any above it.

    Raises:
        InputError: if an argument is unusable.

    >>> Polynomial(10, degree=2)(0, 5)
    0.25
    """

    _form = forms.POWER

    def __init__(
        self, span: Span | None = None, *, degree: float = 2.0, prefer: str | None = None
    ) -> None:
        self.span = None if span is None else _length("span", span)
        self.degree = check_number("degree", degree, positive=True)
        super().__init__(self.span, prefer, self.degree)


class Exponential(Falling):
    """Halves with each distance of `half`.

    Args:
        half: by default, a quarter of the range of the cases.
        prefer: "less" if any case value below the query's scores 1, or "more" if any above it.

    Raises:
        InputError: if an argument is unusable.

    >>> Exponential(5)(0, 10)
    0.25
    """

    _form, _share = forms.EXPONENTIAL, 0.25

    def __init__(self, half: Span | None = None, *, prefer: str | None = None) -> None:
        self.half = None if half is None else _length("half", half)
        super().__init__(self.half, prefer)


class Sigmoid(Falling):
    """Stays near 1, then drops through a half at the distance `half`.

    At distance d it is (1 + e^−steepness) / (1 + e^(steepness × (d / half − 1))).

    Args:
        half: by default, half the range of the cases.
        steepness: above 0.
        prefer: "less" if any case value below the query's scores 1, or "more" if any above it.

    Raises:
        InputError: if an argument is unusable.

    >>> [round(Sigmoid(10)(0, x), 2) for x in (0, 5, 10, 15)]
    [1.0, 0.95, 0.5, 0.05]
    """

    _form, _share = forms.SIGMOID, 0.5

    def __init__(
        self, half: Span | None = None, *, steepness: float = 6.0, prefer: str | None = None
    ) -> None:
        self.half = None if half is None else _length("half", half)
        self.steepness = check_number("steepness", steepness, positive=True, most=1e6)
        super().__init__(self.half, prefer, self.steepness)


class Step(Falling):
    """1 up to a distance of `tolerance`, and 0 past it.

    Args:
        tolerance: at least 0.
        prefer: "less" if any case value below the query's scores 1, or "more" if any above it.

    Raises:
        InputError: if an argument is unusable.

    >>> Step(2)(10, 12), Step(2)(10, 13)
    (1.0, 0.0)
    """

    _form = forms.STEP

    def __init__(self, tolerance: Span = 0.0, *, prefer: str | None = None) -> None:
        self.tolerance = _length("tolerance", tolerance, positive=False)
        super().__init__(self.tolerance, prefer)


class Cyclic(Falling):
    """For hours, months or angles: falls to 0 at half a `period`, the shorter way round.

    Args:
        period: such as 24 for hours, or a day for times of day.

    Raises:
        InputError: if an argument is unusable.

    >>> Cyclic(24)(21, 3)
    0.5
    """

    _form = forms.CYCLIC

    def __init__(self, period: Span) -> None:
        self.period = _length("period", period)
        super().__init__(self.period, None)


class Date(Falling):
    """Falls in a straight line from 1 to 0 at `days` apart.

    It takes dates, date-times and ISO text.

    Args:
        days: by default, the range of the cases.
        prefer: "less" if any date before the query's scores 1, or "more" if any after it.

    Raises:
        InputError: if an argument is unusable.

    >>> Date(40)("2024-01-31", dt.date(2024, 2, 10))
    0.75
    """

    _form = forms.LINEAR

    def __init__(self, days: Span | None = None, *, prefer: str | None = None) -> None:
        self.days = None if days is None else _length("days", days)
        super().__init__(self.days, prefer)

    def check(self, value: Any) -> float:
        return to_days(plain(value))

    def check_kind(self, attribute: Attribute) -> None:
        if not attribute.coded and attribute.kind != "date":
            raise InputError(f"{self!r} compares dates, not values of the kind {attribute.kind}.")


class Sides(Numeric):
    """One measure for case values below the query's (`left`), and one for those above (`right`).

    Equal values score 1.

    Args:
        left: a built-in measure of numbers, its name, or a fixed score.
        right: the same.

    Raises:
        InputError: if an argument is unusable.

    >>> budget = Sides(left=Linear(10_000), right=Step(500))
    >>> budget(8000, 7000), budget(8000, 8400), budget(8000, 9000)
    (0.9, 1.0, 0.0)
    """

    symmetric = False

    def __init__(self, *, left: Numeric | str | float, right: Numeric | str | float) -> None:
        self.left, self.right = self._side("left", left), self._side("right", right)
        sides = self.left, self.right
        self._needs_range = any(isinstance(side, Numeric) and not side.fitted for side in sides)

    @staticmethod
    def _side(option: str, side: Any) -> Numeric | float:
        if isinstance(side, int | float):
            return check_number(option, side, least=0, most=1)
        measure = registry.resolve("local", side)
        if not isinstance(measure, Numeric):
            raise InputError(
                f"{option} must be a built-in measure of numbers or a score, not {shown(side)}."
            )
        return measure

    def _sides(self, extent: float) -> Curves:
        left, right = (
            side._sides(extent if side.range_ is None else side.range_)[index]
            if isinstance(side, Numeric)
            else Curve(forms.CONSTANT, side)
            for index, side in enumerate((self.left, self.right))
        )
        return left, right
