"""The answers that a counterfactual is to reach, and how far another answer is from them."""

import abc
import numbers
from typing import Any

import numpy as np

from cbr.cases import CaseBase
from cbr.cases.query.filters import Between
from cbr.cases.values import plain
from cbr.cycle.solution import Solution
from cbr.cycle.state.snapshot import State
from cbr.errors import InputError, check_number, shown, unknown
from cbr.formatting import value_text
from cbr.outcomes import Classes, OutcomeType

# Keeps the logarithm of a probability finite.
_LEAST = 1e-12


class Goal(abc.ABC):
    """An answer is likely to meet it if its `progress` lies between `low` and `high`."""

    low: float = 0.0
    high: float = np.inf
    text: str

    @abc.abstractmethod
    def met_by(self, outcome: Any) -> bool:
        """An abstention meets no goal."""

    @abc.abstractmethod
    def cases(self, cases: CaseBase) -> np.ndarray:
        """Which cases have a wanted outcome."""

    @abc.abstractmethod
    def progress(self, solution: Solution) -> float:
        """On a scale where the effects of attributes roughly add up."""


class _Class(Goal):
    def __init__(self, state: State, kind: Classes, to: object, answer: Any) -> None:
        self._kind = kind
        if to is None:
            self._labels = [label for label in kind.labels if label != answer]
            self.text = f"other than {shown(answer)}"
        else:
            self._labels = [self._known(state.index.cases, to)]
            self.text = f"of {shown(self._labels[0])}"
        self._wanted = np.array([label in self._labels for label in kind.labels])
        stakes = state.model.reuse.stakes(state.index)
        self._costs = stakes and stakes.costs

    def _known(self, cases: CaseBase, to: object) -> Any:
        """The class, in the spelling that the cases have."""
        if isinstance(to, Between | list | tuple | set | dict):
            raise InputError(f"The outcome is a class, so `to` is one class, not {shown(to)}.")
        coded = cases.extras.coded_row({cases.outcome_column.name: to})
        label = coded.value(0, coded.data[0, 0])
        if label not in self._kind.labels:
            raise unknown("class", to, self._kind.labels)
        return label

    def met_by(self, outcome: Any) -> bool:
        return outcome in self._labels

    def cases(self, cases: CaseBase) -> np.ndarray:
        targets = self._kind.foreign_targets(cases.outcomes)
        return self._wanted[targets] & (targets >= 0)

    def progress(self, solution: Solution) -> float:
        """The log odds of the best wanted class against the best other, or their ratio of costs."""
        chances = solution._answers.probabilities[solution._row] + _LEAST
        merits = chances if self._costs is None else 1 / (chances @ self._costs + _LEAST)
        return float(np.log(merits[self._wanted].max() / merits[~self._wanted].max(initial=_LEAST)))


class _Range(Goal):
    def __init__(self, to: object) -> None:
        ends = (to.low, to.high) if isinstance(to, Between) else to
        if not isinstance(ends, list | tuple) or len(ends) != 2:
            given = "" if to is None else f", not {shown(to)}"
            raise InputError(
                f"The outcome is a number, so `to` must be a range, as Between(10, 20){given}."
            )
        self.low, self.high = (
            far if end is None or end == far else check_number("An end of `to`", end)
            for end, far in zip(map(plain, ends), (-np.inf, np.inf), strict=True)
        )
        low, high = value_text(self.low), value_text(self.high)
        if self.low > self.high:
            raise InputError(f"The range `to`, from {low} to {high}, is empty.")
        if np.isinf([self.low, self.high]).all():
            raise InputError("The range `to` needs a low or a high end.")
        self.text = f"from {low} to {high}"
        if np.isinf([self.low, self.high]).any():
            self.text = f"of at most {high}" if np.isinf(self.low) else f"of at least {low}"

    def met_by(self, outcome: Any) -> bool:
        return isinstance(outcome, numbers.Real) and self.low <= float(outcome) <= self.high

    def cases(self, cases: CaseBase) -> np.ndarray:
        return (self.low <= cases.outcomes) & (cases.outcomes <= self.high)

    def progress(self, solution: Solution) -> float:
        return float(solution._answers.targets[solution._row])


class _Other(Goal):
    """Any text or record but the one that was answered."""

    text = "other than this one"

    def __init__(self, kind: OutcomeType, solution: Solution) -> None:
        self._kind = kind
        self._answer = solution.outcome
        self._target = solution._answers.targets[solution._row]

    def met_by(self, outcome: Any) -> bool:
        return outcome is not None and outcome != self._answer

    def cases(self, cases: CaseBase) -> np.ndarray:
        return (self._kind.foreign_targets(cases.outcomes) != self._target) | (self._answer is None)

    def progress(self, solution: Solution) -> float:
        """The log odds of the best other candidate against that answer."""
        answers, row = solution._answers, solution._row
        same = answers.near.candidates[row % len(answers.near.candidates)] == self._target
        other, own = (answers.probabilities[row, x].max(initial=_LEAST) for x in (~same, same))
        return float(np.log(other / own))


def goal_of(state: State, to: object, solution: Solution) -> Goal:
    """From a user's `to`, for a query that has that solution."""
    kind = state.index.outcome_type
    if isinstance(kind, Classes):
        return _Class(state, kind, to, solution.outcome)
    if kind.interpolates:
        return _Range(to)
    if to is not None:
        raise InputError(f"The outcome is a {kind.noun}, so any other is sought. Leave `to` out.")
    return _Other(kind, solution)
