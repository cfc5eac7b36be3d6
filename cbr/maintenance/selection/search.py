"""Swaps and backward elimination on a loss table."""

import attrs
import numpy as np

from cbr.energy.tables import LossTable
from cbr.progress import track


@attrs.define(eq=False)
class Search:
    """Moves the cases of a pool, which are positions in the problem, in and out of a table.

    `groups` and `fixed` run over the pool. A fixed case never leaves, and no group falls below its
    entry in `floors`. A step weighs at most `breadth` cases, drawn at random.
    """

    table: LossTable
    pool: np.ndarray
    groups: np.ndarray
    fixed: np.ndarray
    floors: np.ndarray
    breadth: int
    random: np.random.Generator

    @property
    def kept(self) -> np.ndarray:
        return self.pool[self.table.chosen]

    def _spare(self) -> np.ndarray:
        """For each case of the pool, whether its group is above its floor."""
        counts = np.bincount(self.groups[self.table.chosen], minlength=len(self.floors))
        return (counts > self.floors)[self.groups]

    def _some(self, cases: np.ndarray) -> np.ndarray:
        if len(cases) <= self.breadth:
            return cases
        return cases[(self.random.random(self.breadth) * len(cases)).astype(np.int64)]

    def start(self, positions: np.ndarray) -> None:
        self.table.start(np.searchsorted(self.pool, positions))

    def swap(self, steps: int) -> None:
        """Offer the kept cases' places in turn to the best candidate, up to that many times."""
        table, calm = self.table, 0
        places = self.random.permutation(np.flatnonzero(table.chosen & ~self.fixed)).tolist()
        counts = np.bincount(self.groups[table.chosen], minlength=len(self.floors))
        free = np.flatnonzero(~table.chosen)
        for step in track(range(steps if places else 0), "Swapping"):
            case = places[step % len(places)]
            group = self.groups[case]
            rivals = (
                free if counts[group] > self.floors[group] else free[self.groups[free] == group]
            )
            table.move(case, -1)
            offers = np.concatenate([[case], self._some(rivals)])
            best = places[step % len(places)] = int(offers[table.losses(offers, 1).argmin()])
            table.move(best, 1)
            free[free == best] = case
            counts[group] -= 1
            counts[self.groups[best]] += 1
            calm = calm + 1 if best == case else 0
            if calm == len(places):
                return

    def backward(self, size: int, *, gainfully: bool = False) -> None:
        """Remove the least influential case, the earliest in a tie, until there are `size`.

        With `gainfully`, only for as long as that lowers the loss.
        """
        table = self.table
        for _ in track(range(len(self.kept) - size), "Removing"):
            cases = self._some(np.flatnonzero(table.chosen & ~self.fixed & self._spare()))
            if not len(cases):
                return
            losses = table.losses(cases, -1)
            worst = int(cases[losses.argmin()])
            table.move(worst, -1)
            if gainfully and table.losses(np.array([worst]), 1)[0] <= losses.min() * (1 + 1e-4):
                table.move(worst, 1)
                return
