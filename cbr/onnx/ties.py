"""The cases that count among a query's best k, and their masses: see energy/ties.py."""

from typing import NamedTuple

import numpy as np

from cbr.cases.copies import fingerprints
from cbr.energy.ties import MOST_TIED
from cbr.onnx.graph import Graph, Value
from cbr.onnx.measures import FAR, Measure
from cbr.similarity.index import CaseIndex


class Counted(NamedTuple):
    """Vectors, the nearest case first."""

    positions: Value
    distances: Value
    masses: Value


class Ranking:
    """Of the `size` nearest cases. `shown` of them are the precedents."""

    def __init__(self, g: Graph, measure: Measure, index: CaseIndex, size: int, shown: int) -> None:
        self._g = g
        self._measure = measure
        self._count = len(index)
        self._size = size
        self._shown = shown
        self._interpolates = index.outcome_type.interpolates
        self._targets = index.targets().astype(np.float64)
        self._by_outcome = np.lexsort((fingerprints(index.cases.situations), self._targets))

    def ranked(self, distances: Value) -> tuple[Value, Counted]:
        """The positions of the precedents, and the cases that count."""
        g, size = self._g, self._size
        more = size < self._count
        best, positions = g.TopK(distances, [size + more], largest=0, outputs=2)
        last = best[size - 1]
        beyond = best[size] if more else FAR
        leading = positions[:size] if more else positions
        precedents = leading if self._shown == size else positions[: self._shown]

        def clear() -> list[object]:
            return [leading, best[:size], np.ones(size)]

        def shared() -> list[Value]:
            return self._shared(distances, Counted(leading, best[:size], g.value(np.ones(size))))

        return precedents, Counted(*g.branch(last < beyond, clear, shared))

    def _shared(self, distances: Value, leading: Counted) -> list[Value]:
        """Cases with nothing in common with the query fill no place behind better ones."""
        g, similarities = self._g, self._measure.similarities
        first, last = leading.distances[0], leading.distances[-1]
        better = [g.Compress(each, leading.distances < last) for each in leading]
        unlike = (similarities(first) > 0.0) & (similarities(last) <= 0.0)

        def with_tie() -> list[Value]:
            order = g.value(self._by_outcome)
            tied = g.Compress(order, g.Equal(distances[order], last))
            count = g.Size(tied).double()
            places = float(self._size) - g.Size(better[0]).double()
            standing, shares = g.branch(
                (count > float(MOST_TIED)) & (count > places),
                lambda: self._standing_for(tied, count),
                lambda: [tied, g.Expand(g.Reciprocal(count), g.Shape(tied))],
            )
            tie = standing, g.Expand(last, g.Shape(standing)), shares * places
            return [g.Concat(*both, axis=0) for both in zip(better, tie, strict=True)]

        return g.branch((first < last) & (unlike | (last >= FAR)), lambda: better, with_tie)

    def _standing_for(self, tied: Value, count: Value) -> list[Value]:
        """Of a long tie in the order of its outcomes: some cases, and the share of each."""
        g = self._g
        targets = g.Gather(self._targets, tied)
        knots, starts, inverse, lengths = g.Unique(targets, outputs=4)
        groups = [starts.double(), lengths.double(), lengths.double()]

        def quantiles() -> list[Value]:
            """A number is split between the two quantiles around it, so that the mean stays."""
            picks = g.Round(np.arange(float(MOST_TIED)) * ((count - 1.0) / (MOST_TIED - 1.0)))
            which = g.Unique(inverse[picks.integer()].double()).integer()
            kept = knots[which].reshape(-1, 1)
            low = kept[:-1]
            high = g.Slice(kept, [1], [MOST_TIED])
            past = g.Clip((targets - low) / (high - low), 0.0, 1.0).sum(1)
            counts = g.Concat(count.reshape(1), past, axis=0) - g.Concat(past, [0.0], axis=0)
            return [groups[0][which], groups[1][which], counts]

        starts, lengths, counts = (
            g.branch(g.Size(knots) > MOST_TIED, quantiles, lambda: groups)
            if self._interpolates
            else groups
        )
        slots = g.Min(g.Max(g.Round(counts * float(MOST_TIED) / count), 1.0), lengths)
        ends = g.CumSum(slots, 0)
        turns = g.Range(0.0, ends[-1], 1.0)
        knot = (turns >= ends.reshape(-1, 1)).double().sum(0).integer()
        within = turns - (ends - slots)[knot]
        steps = g.Floor((within * 2.0 + 1.0) * lengths[knot] / (slots[knot] * 2.0))
        return [tied[(starts[knot] + steps).integer()], (counts / slots / count)[knot]]
