"""What speaks for or against a case's outcome, without having seen it, its copies or its group.

Its neighbours under the engine's similarity follow fine boundaries. An additive model is smooth,
so wrong outcomes mislead it least, and it sees through attributes that do not matter.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.energy.ties import Ranking
from cbr.errors import InputError
from cbr.kernels.energy.class_masses import kernel_weights
from cbr.learning import Additive
from cbr.progress import track
from cbr.search.base import LeftOut
from cbr.similarity.index import CaseIndex
from cbr.validation.folds import Grouping
from cbr.validation.references import References
from cbr.validation.sampling import sample_cases

_NEIGHBOURS = 50
# Past this many cases fewer neighbours serve, and those tied at the last place are not looked for.
_LARGE, _NEIGHBOURS_IF_LARGE = 20_000, 16
_BANDWIDTHS = 2.0 ** np.arange(-3, 3.1)
_FEWEST_LEARNT, _MOST_LEARNT = 30, 8000


def held_out_points(index: CaseIndex) -> Table:
    """The cases as queries. A learned measure treats each as one that it never saw, if it can."""
    references, points = References.within(index), index.points
    if references.points is not points:
        points = points.like(points.data.copy(), True)
        points.array[:, references.own] = references.points.data
    return points


class Neighbours(NamedTuple):
    """(cases, width), best first. A mass of 0 is padding."""

    positions: np.ndarray
    keys: np.ndarray
    masses: np.ndarray

    @classmethod
    def of(cls, index: CaseIndex, grouping: Grouping) -> "Neighbours":
        # An outcome is judged by the later cases too.
        groups, points = Grouping(grouping.group).clusters(index.cases), held_out_points(index)
        alone = groups is None or not np.ptp(groups)
        left_out = np.arange(len(index)) if alone else LeftOut(groups, groups)

        def found(rows: slice) -> tuple[np.ndarray, ...]:
            if len(index) > _LARGE:
                positions, keys = index.nearest(points[rows], _NEIGHBOURS_IF_LARGE, left_out[rows])
                return positions, np.where(keys > -np.inf, keys, keys[:, :1]), keys > -np.inf
            ranking = Ranking(index, points[rows], _NEIGHBOURS, left_out[rows])
            positions, keys, masses, _ = ranking.counted(_NEIGHBOURS)
            return positions, keys, np.ones(keys.shape) if masses is None else masses

        blocks = [found(x) for x in track(resources.spans(len(index), 4096), "Finding neighbours")]
        width = max(block[0].shape[1] for block in blocks)

        def joined(part: int, mode: Any) -> np.ndarray:
            pads = [((0, 0), (0, width - block[0].shape[1])) for block in blocks]
            return np.vstack(
                [np.pad(x[part], pad, mode) for x, pad in zip(blocks, pads, strict=True)]
            )

        return cls(joined(0, "edge"), joined(1, "edge"), joined(2, "constant"))

    def take(self, rows: np.ndarray | slice) -> "Neighbours":
        return Neighbours(*(each[rows] for each in self))

    def bandwidths(self) -> Iterator[float]:
        """A range around the usual drop to the tenth neighbour."""
        spans = np.ptp(self.keys[:, :10], axis=1)
        spans = spans[(spans > 1e-280) & (spans < 1e280)]
        return iter(_BANDWIDTHS * (np.median(spans) if len(spans) else 1.0))

    def weights(self, bandwidth: float) -> np.ndarray:
        """Each row sums to 1."""
        weights = kernel_weights(self.keys, bandwidth) * self.masses
        return weights / weights.sum(axis=1, keepdims=True)


def additive(index: CaseIndex, grouping: Grouping, seed: int) -> tuple[Additive, np.ndarray] | None:
    """The measure, fitted on the cases or on a sample of whole groups, and their held-out scores.

    Those are (cases, scores): log odds, or a scaled outcome. None if it cannot learn from them.
    """
    cases, measure = index.cases, Additive(resemblance=0, random_state=seed)
    measure.grouping = grouping = Grouping(grouping.group)
    if len(cases) < _FEWEST_LEARNT or not np.ptp(cases.outcomes):
        return None
    sample = sample_cases(cases, _MOST_LEARNT, seed, groups=grouping.clusters(cases))
    try:
        measure.fit(learnt := cases.take(sample))
    except InputError:  # as for attributes that only a plugin can read
        return None
    scores, others = (
        np.zeros((measure.scores.count, len(cases))),
        np.delete(np.arange(len(cases)), sample),
    )
    if len(others):
        scores[:, others] = measure.encode(cases.situations.take(others)).data[: len(scores)]
    if (found := measure.held_out_points(learnt)) is not None:
        scores[:, sample[found[0]]] = found[1].data[: len(scores)]
    return measure, scores.T / measure.gain
