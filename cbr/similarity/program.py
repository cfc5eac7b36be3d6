"""A tree of local measures as the steps that the compiled kernel runs."""

import copy
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.errors import InputError
from cbr.kernels.similarity.composite import (
    CLOSE,
    COLUMN,
    CONSTANT,
    MEAN,
    ONE_SIDED,
    OPEN,
    TABLE,
    composite_keys,
)
from cbr.lazy import cached_property

if TYPE_CHECKING:
    from cbr.similarity.local.base import Curves
    from cbr.similarity.local.lookup import Lookup

_NO_TABLES, _NO_PARTS = np.empty(0), np.empty((0, 0))
_BLOCK = 2**20  # pairs at a time, where each has an entry in a table


class Leaf(NamedTuple):
    name: str
    weight: float
    column: int
    measure: "Curves | Lookup"
    gap: float = math.nan  # the score of a gap, which is skipped if that is NaN


class Group(NamedTuple):
    name: str | None
    weight: float
    aggregate: int
    members: "list[Leaf | Group]"


class Program:
    def __init__(self, root: Group) -> None:
        self._rows: list[tuple[list[int], list[float], float, float]] = []
        self._lookups: dict[int, Lookup] = {}
        # By name: the step that carries the weight, and for a group the step that opens it.
        self.leaves: dict[str, int] = {}
        self.groups: dict[str, tuple[int, int]] = {}
        self._add(root, 0, MEAN)
        steps, parameters, weights, gaps = zip(*self._rows, strict=True)
        self.steps, self.parameters = np.array(steps, np.int64), np.array(parameters, np.float64)
        self._places = np.zeros((len(steps), 3), np.int64)
        self.gaps = np.array(gaps)
        self.scores_gaps = not np.isnan(self.gaps).all()
        self._given = list(weights)
        self._weigh(list(weights))

    def _add(self, node: Leaf | Group, level: int, into: int) -> None:
        rows, unused = self._rows, [0.0] * 4
        if isinstance(node, Group):
            opening = len(rows)
            rows.append(([OPEN, ONE_SIDED, 0, level, into, node.aggregate], unused, 0.0, math.nan))
            for member in node.members:
                self._add(member, level + 1, node.aggregate)
            if node.name is not None:
                self.groups[node.name] = len(rows), opening
            rows.append(
                ([CLOSE, ONE_SIDED, 0, level, into, node.aggregate], unused, node.weight, math.nan)
            )
            return
        self.leaves[node.name] = len(rows)
        if isinstance(node.measure, tuple):
            left, right = node.measure
            one_sided = left == right and left.form != CONSTANT
            forms = [left.form, ONE_SIDED if one_sided else right.form]
            parameters = [left.a, left.b, right.a, right.b]
        else:
            self._lookups[len(rows)] = node.measure
            forms, parameters = [TABLE, ONE_SIDED], unused
        rows.append(([*forms, node.column, level, into, MEAN], parameters, node.weight, node.gap))

    def _weigh(self, weights: list[float]) -> None:
        for closing, opening in self.groups.values():
            if not weights[closing]:
                weights[opening:closing] = [0.0] * (closing - opening)
        self._used = [(name, step) for name, step in self.leaves.items() if weights[step]]
        if not self._used:
            raise InputError(
                "There is nothing to compare: the query gives no attribute that the similarity "
                f"weighs. It names {', '.join(map(repr, self.leaves))}."
            )
        self._weights = np.array(weights)
        self.lookups = {step: each for step, each in self._lookups.items() if weights[step]}
        self.__dict__.pop("shares", None)

    def for_query(self, absent: frozenset[str], weights: Mapping[str, float]) -> "Program":
        other = copy.copy(self)
        other._given = given = self._given.copy()
        for name, weight in weights.items():
            given[self.leaves[name] if name in self.leaves else self.groups[name][0]] = weight
        for name in absent.intersection(self.leaves):
            given[self.leaves[name]] = 0.0
        other._weigh(given.copy())
        return other

    @property
    def lone_lookup(self) -> "Lookup | None":
        """If it is all that is compared."""
        return self.lookups.get(self._used[0][1]) if len(self._used) == 1 else None

    @cached_property
    def shares(self) -> np.ndarray:
        """Each leaf's share of the whole weight, by step."""
        shares = np.zeros(len(self._weights))
        opened: list[tuple[int, list[float]]] = []
        for step, (form, weight) in enumerate(zip(self.steps[:, 0], self._weights, strict=True)):
            if form == OPEN:
                opened.append((step, []))
                continue
            shares[step] = weight
            if form == CLOSE:
                opening, members = opened.pop()
                shares[step], whole = 0.0, sum(members)
                shares[opening:step] = shares[opening:step] / (whole or 1.0) * weight
                weight *= whole > 0
            if opened:
                opened[-1][1].append(weight)
        return shares

    def _run(self, queries: Table, cases: Table, out: np.ndarray, parts: np.ndarray) -> None:
        tables, places = _NO_TABLES, self._places
        if self.lookups:
            places, offset, found = places.copy(), 0, []
            for step, lookup in self.lookups.items():
                scores, by_code = lookup.table(queries, cases, len(out))
                places[step] = offset, scores.shape[1], by_code
                offset += scores.size
                found.append(scores.ravel())
            tables = np.concatenate(found) if len(found) > 1 else found[0]
        sides = queries.array, queries.start, cases.array, cases.start
        plan = self.steps, self.parameters, self._weights, self.gaps
        uneven = cases.gaps or (queries.gaps and self.scores_gaps)
        composite_keys(*sides, *plan, tables, places, uneven, out, parts)

    def grouped_keys(self, queries: Table, cases: Table, shape: tuple[int, int, int]) -> np.ndarray:
        out, (groups, rows, width) = np.empty(shape), shape
        if not self.lookups:
            self._run(queries, cases, out, _NO_PARTS)
        elif groups == 1 and out.size:
            for some in resources.spans(rows, _BLOCK // width):
                self._run(queries[some], cases, out[:, some], _NO_PARTS)
        elif out.size:
            for some in resources.spans(groups, _BLOCK // (rows * width)):
                asked = queries[some.start * rows : some.stop * rows]
                self._run(
                    asked, cases[some.start * width : some.stop * width], out[some], _NO_PARTS
                )
        return out

    def _detailed(self, query: Table, cases: Table) -> tuple[np.ndarray, np.ndarray]:
        """For one query: the keys, and (cases, steps) the scores, NaN where skipped."""
        keys, scores = np.empty((1, 1, len(cases))), np.empty((len(cases), len(self.steps)))
        scores.fill(np.nan)
        if len(cases):
            self._run(query, cases, keys, scores)
        return keys[0, 0], scores

    def parts(self, query: Table, cases: Table) -> tuple[list[dict[str, float]], list[float]]:
        used, scores = self._used, self._detailed(query, cases)[1]
        parts = [{name: x for name, t in used if (x := row[t]) == x} for row in scores.tolist()]
        if not (query.gaps or cases.gaps):
            return parts, [1.0] * len(cases)
        steps = [step for _, step in used]
        columns = self.steps[steps, COLUMN]
        known = ~np.isnan(query.data[columns] + cases.data[columns])
        return parts, np.where(known.all(axis=0), 1.0, self.shares[steps] @ known).tolist()

    def key_parts(self, query: Table, cases: Table) -> tuple[list[str], np.ndarray]:
        """What a case lacks of 1, shared out by weighted shortfall: for a mean, its very terms."""
        (names, steps), (keys, scores) = zip(*self._used, strict=True), self._detailed(query, cases)
        short = np.nan_to_num(1 - scores[:, steps].T) * self.shares[steps, None]
        whole = short.sum(axis=0)
        return list(names), short * (np.maximum(keys, 0) - 1) / np.where(whole, whole, 1)

    def matched_words(self, query: Table, cases: Table) -> list[dict[str, list[str]]]:
        found: list[dict[str, list[str]]] = [{} for _ in range(len(cases))]
        for lookup in self.lookups.values():
            for words, row in zip(lookup.words(query, cases), found, strict=True):
                if words is not None:
                    row[lookup.attribute.name] = words
        return found


def curve_scores(curves: Any, x: float, values: np.ndarray) -> np.ndarray:
    """A curve on its own, from one number to many."""
    program = Program(Group(None, 1.0, MEAN, [Leaf("", 1.0, 0, curves)]))
    scores = np.full((len(values), 3), np.nan)
    program._run(Table(np.array([[x]])), Table(values[None]), np.empty((1, 1, len(values))), scores)
    return scores[:, 1].copy()
