"""What the engine needs of an adaptation, and a user's rules as one."""

import abc
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cbr import registry
from cbr.cases import CaseBase, Table, values
from cbr.errors import InputError, PluginError, shown
from cbr.similarity.index import CaseIndex
from cbr.validation.folds import Grouping

# By the name of an attribute or a rule, what it adds to each case's outcome.
Changes = dict[str, np.ndarray]


class Adaptation(abc.ABC):
    """The energy is taken over the adapted outcomes, in place of the stored ones."""

    compiled = True

    @abc.abstractmethod
    def fitted_to(
        self, index: CaseIndex, grouping: Grouping, seed: int, *, anew: bool
    ) -> "Adaptation":
        """This, or a fitted copy."""

    @abc.abstractmethod
    def adapted(self, cases: CaseBase, queries: Table, positions: np.ndarray) -> np.ndarray:
        """The outcomes of the cases at `positions` (queries, k), each adapted to its query."""

    @abc.abstractmethod
    def changes(self, cases: CaseBase, query: Table, positions: np.ndarray) -> Changes:
        """For one query and its k cases: what leads from each stored outcome to the adapted one."""


def summed_by_name(names: Iterable[str], rows: np.ndarray) -> Changes:
    found: Changes = {}
    for name, row in zip(names, rows, strict=True):
        found[name] = found.get(name, 0) + row
    return found


class Rules(Adaptation):
    """The user's functions `(query, case) -> outcome`. Each sees the outcome that the last gave."""

    compiled = False

    def __init__(self, wrapped: Sequence[Any]) -> None:
        self.wrapped = list(wrapped)

    def fitted_to(
        self, index: CaseIndex, grouping: Grouping, seed: int, *, anew: bool
    ) -> Adaptation:
        what = "adaptation rule"
        return Rules(
            [registry.fitted(x, what, lambda: index.cases, anew=anew) for x in self.wrapped]
        )

    def adapted(self, cases: CaseBase, queries: Table, positions: np.ndarray) -> np.ndarray:
        return self._stages(cases, queries, positions)[-1]

    def changes(self, cases: CaseBase, query: Table, positions: np.ndarray) -> Changes:
        steps = np.diff(self._stages(cases, query, positions[None])[:, 0], axis=0)
        return summed_by_name(map(registry.name_of, self.wrapped), steps)

    def _stages(self, cases: CaseBase, queries: Table, positions: np.ndarray) -> np.ndarray:
        """(1 + rules, queries, k): the outcomes as stored, and after each rule."""
        name = cases.outcome_column.name
        out = np.empty((1 + len(self.wrapped), *positions.shape))
        out[0] = cases.outcomes[positions]
        for row, query in enumerate(queries.rows()):
            for slot, case in enumerate(cases.take(positions[row]).rows()):
                for stage, rule in enumerate(self.wrapped, 1):
                    out[stage, row, slot] = case[name] = _applied(rule, query, case)
        return out


def _applied(rule: Any, query: Mapping[str, Any], case: Mapping[str, Any]) -> float:
    with registry.blaming(rule, "adaptation rule"):
        outcome = rule(query, case)
    try:
        return values.to_number(outcome)
    except InputError as error:
        raise PluginError(
            f"The adaptation rule {registry.label(rule)}, on the case {shown(case)}: {error}."
        ) from None


def as_adaptation(adapt: Any) -> Adaptation | None:
    """From None or "none", a name, an object, a rule or a list of rules."""
    adapt = None if isinstance(adapt, str) and adapt == "none" else adapt
    given = [] if adapt is None else adapt if isinstance(adapt, list | tuple) else [adapt]
    rules = [registry.resolve("adapt", rule) for rule in given]
    if len(rules) == 1 and isinstance(rules[0], Adaptation):
        return rules[0]
    if not all(map(callable, rules)):
        raise InputError(
            f"adapt must be a name, or functions of a query and a case, not {shown(adapt)}."
        )
    return Rules(rules) if rules else None
