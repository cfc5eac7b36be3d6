"""Answers in which corrections have their shares. corrections.py finds those."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import numpy as np

from cbr.cases import Table
from cbr.cycle.adaptation.base import Adaptation
from cbr.cycle.answering.answers import Answers
from cbr.cycle.explain.attribution import Adjustment
from cbr.cycle.retrieve import Match, matches
from cbr.kernels.rounding import row_sums
from cbr.lazy import cached_property
from cbr.similarity.index import CaseIndex

if TYPE_CHECKING:
    pass

# With this many other cases in one situation, its outcome varies by chance, and they know how.
CROWD = 10
# No class is made certain: a person can err, and one such query must not make a log loss infinite.
SUREST = 0.999


class Pull(NamedTuple):
    """The corrections that bear on one query: their positions, and their shares of the answer.

    `copies` is how many other known cases are identical to the query, or None if these are not.
    """

    positions: np.ndarray
    shares: np.ndarray
    copies: int | None = None

    @property
    def decides(self) -> bool:
        return self.copies is not None and self.copies < CROWD


class Corrected(Answers):
    """The `plain` answers, but for the rows that have a pull.

    `index` has the corrections, and `outcomes` the targets that each row's ask for. Those are
    candidates too. In such a row, the energies are those that the mixed probabilities imply.
    """

    def __init__(
        self,
        plain: Answers,
        index: CaseIndex,
        pulls: dict[int, Pull],
        outcomes: dict[int, np.ndarray],
    ) -> None:
        near = copy.copy(plain.near)
        super().__init__(plain.energy, near, plain.calibration)
        self.plain = plain
        self.index = index
        self.pulls = pulls
        self.outcomes = outcomes
        near.blind = {row: x for row, x in plain.near.blind.items() if row not in pulls}
        if not near.outcome_type.categorical:
            near.offered = self._offered()

    def _offered(self) -> tuple[np.ndarray, np.ndarray]:
        """The plain candidates, and after them those that only a correction offers."""
        near = self.plain.near
        width = near.present.shape[1]
        more = ((0, 0), (0, max(map(len, self.outcomes.values()))))
        candidates = np.pad(np.broadcast_to(near.candidates, near.present.shape), more, "edge")
        present = np.pad(near.present, more)
        for row, outcomes in self.outcomes.items():
            new = np.setdiff1d(outcomes, candidates[row, present[row]])
            candidates[row, width : width + len(new)] = new
            present[row, width : width + len(new)] = True
        return candidates, present

    def _widened(self, values: np.ndarray, filler: float) -> np.ndarray:
        more = self.near.present.shape[1] - values.shape[1]
        return np.pad(values, ((0, 0), (0, more)), constant_values=filler)

    def _asked(self, row: int) -> np.ndarray:
        """By candidate, the share of the answer that corrections give it."""
        near = self.near
        candidates = near.candidates[row % len(near.candidates)]
        listed = near.outcome_type.listed(near.present[row])
        return self._shares(row) @ (self.outcomes[row][:, None] == candidates) * listed

    def _shares(self, row: int) -> np.ndarray:
        shares = self.pulls[row].shares
        if self.near.outcome_type.interpolates:
            return shares
        return shares * min(1.0, SUREST / shares.sum())

    @cached_property
    def raw(self) -> np.ndarray:
        return self._widened(self.plain.raw, np.inf)

    @cached_property
    def probabilities(self) -> np.ndarray:
        shares = self._widened(self.plain.probabilities, 0.0)
        for row in self.pulls:
            asked = self._asked(row)
            shares[row] = max(0.0, 1 - row_sums(asked)) * shares[row] + asked
        return shares

    @cached_property
    def energies(self) -> np.ndarray:
        energies = self._widened(self.plain.energies, np.inf)
        temperature = self.calibration().temperature * self.energy.scale(self.near.size)
        for row in self.pulls:
            shares = self.probabilities[row]
            offered = np.isfinite(energies[row]) | (self._asked(row) > 0) | (shares == shares.max())
            with np.errstate(divide="ignore"):
                above = temperature * (np.log(shares.max()) - np.log(shares))
            energies[row] = np.where(offered, energies[row].min() + above, np.inf)
        return energies

    @cached_property
    def likeliest(self) -> np.ndarray:
        columns = self.plain.likeliest.copy()
        for row in self.pulls:
            columns[row] = self.probabilities[row].argmax()
        return columns

    @property
    def winners(self) -> np.ndarray:
        """No cost overrules a correction that decides."""
        columns = super().winners.copy()
        decided = [row for row, pull in self.pulls.items() if pull.decides]
        columns[decided] = self.likeliest[decided]
        return columns

    @cached_property
    def targets(self) -> np.ndarray:
        targets = self.plain.targets.copy()
        rows = list(self.pulls)
        if not self.near.outcome_type.interpolates or getattr(self.energy, "argmin", False):
            targets[rows] = self._picked()[rows]
            return targets
        for row, pull in self.pulls.items():
            outcomes = self.outcomes[row]
            # From a correction's own number where it decides, which then comes back exactly.
            start = outcomes[0] if pull.decides else targets[row]
            targets[row] = start + pull.shares @ (outcomes - start)
        return targets

    def before(self) -> Answers:
        """What the energy alone gives: its number, or its probabilities of these same answers."""
        if self.near.outcome_type.interpolates:
            return self.plain
        _ = self.targets  # chosen now, so that the copy has them
        view = copy.copy(self)
        view.probabilities = self._widened(self.plain.probabilities, 0.0)
        return view

    def matches(self, row: int, query: Table) -> list[Match]:
        """The corrections behind one answer, in the order of its pull."""
        positions = self.pulls[row].positions
        points = self.index.points.take(positions)
        keys = self.index.measure.keys(self.near.queries[row : row + 1], points)[0]
        return matches(self.index, query, positions, keys)

    def adjustments(
        self, plain: list[Adjustment], row: int, query: Table, adaptation: Adaptation
    ) -> list[Adjustment]:
        """The corrections, and then the plain ones with what is left of the answer."""
        if (pull := self.pulls.get(row)) is None:
            return plain
        cases = self.index.cases
        numeric = self.near.outcome_type.interpolates
        shares = self._shares(row)
        left = max(0.0, 1 - float(shares.sum()))
        others = {x.match.id: attrs.evolve(x, weight=left * x.weight) for x in plain}
        found = []
        for slot, match in enumerate(self.matches(row, query)):
            own = pull.positions[slot : slot + 1]
            moves = adaptation.changes(cases, query, own) if numeric and pull.copies is None else {}
            changes = {name: float(move[0]) for name, move in moves.items() if move[0]}
            stored = float(cases.outcomes[own[0]])
            adjusted = float(self.outcomes[row][slot])
            if not numeric:
                stored = adjusted = float(self.outcomes[row][slot] == self.targets[row])
            weight = float(shares[slot])
            if (twin := others.pop(match.id, None)) and twin.weight:
                # The case is retrieved too, and may be adapted otherwise among its neighbours.
                weight += twin.weight
                part = twin.weight / weight
                adjusted += part * (twin.adjusted - adjusted)
                changes = {
                    name: (1 - part) * changes.get(name, 0) + part * twin.changes.get(name, 0)
                    for name in {**changes, **twin.changes}
                }
            found.append(Adjustment(match, stored, changes, adjusted, weight))
        return [*found, *others.values()]


def pull_on(answers: Answers, row: int) -> Pull | None:
    return answers.pulls.get(row) if isinstance(answers, Corrected) else None


def corrected_ranges(ranges: Sequence[Any], answers: Answers, level: float) -> list[Any]:
    """The intervals or the sets of those answers, with only the answer where that was decided.

    A number that lies between the energy's and a correction's may well be either, so its interval
    reaches each whose share is more than the level leaves out.
    """
    found = list(ranges)
    if not isinstance(answers, Corrected):
        return found
    outcome_type = answers.near.outcome_type
    for row, pull in answers.pulls.items():
        if pull.decides:
            answer = outcome_type.answer(answers.targets[row])
            found[row] = [answer, answer] if outcome_type.interpolates else {answer}
        elif outcome_type.interpolates:
            numbers = np.append(answers.outcomes[row], answers.plain.targets[row])
            shares = np.append(pull.shares, 1 - pull.shares.sum())
            ends = [*found[row], *numbers[shares > 1 - level].tolist()]
            found[row] = [min(ends), max(ends)]
    return found
