"""How an engine reuses its cases: which of them count for a query, and what they offer."""

import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

import attrs
import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.cycle.adaptation.base import Adaptation
from cbr.cycle.answering.answers import ESTABLISHED
from cbr.energy.adapted.energy import Adapted
from cbr.energy.adapted.expected import Expected
from cbr.energy.adapted.recency import LATEST, Timeline
from cbr.energy.base import Energy
from cbr.energy.neighbourhoods import Neighbourhoods, WholeBase
from cbr.energy.outcomes import OutcomeSimilarity
from cbr.energy.ties import Ranking
from cbr.outcomes import Classes
from cbr.outcomes.costs import ClassWeights, Costs, Stakes
from cbr.progress import track
from cbr.search.base import LeftOut
from cbr.similarity.index import CaseIndex
from cbr.validation.folds import Grouping

if TYPE_CHECKING:
    from cbr.cycle.adaptation.curves import Curves

T = TypeVar("T")
Hidden = LeftOut | np.ndarray | None

_BLOCK = 2**18  # keys in the arrays of one block of queries
_QUERIES_PER_PASS = 4096  # for CoAT over the whole base, which visits every row for each block
_MOST_QUERIES = 256  # in a block, so that threads share a small batch
_MOST_QUICK_QUERIES = 1024  # the same under curves, where a block's fixed costs would show


def _strange(queries: Table) -> np.ndarray | None:
    """Which queries give nothing but categories that no case has."""
    if not queries.novel:
        return None
    categories = np.array([attribute.kind == "category" for attribute in queries.attributes])
    return (np.isnan(queries.data) | (categories[:, None] & (queries.data < 0))).all(axis=0)


def _adapted(adaptation: Adaptation, near: Neighbourhoods, queries: Table) -> np.ndarray:
    """The adapted outcomes. Adaptation learns from a query's cases, so it sees no padding."""
    if near.masses is None:
        return adaptation.adapted(near.index.cases, queries, near.positions)
    outcomes, widths = np.empty(near.keys.shape), np.count_nonzero(near.masses, axis=1)
    for width in np.unique(widths).tolist():
        rows = np.flatnonzero(widths == width)
        found = adaptation.adapted(
            near.index.cases, queries.take(rows), near.positions[rows, :width]
        )
        outcomes[rows, :width], outcomes[rows, width:] = found, found[:, :1]
    return outcomes


def _aged(
    expect: Callable[[Neighbourhoods], Expected],
    timeline: Timeline,
    pasts: np.ndarray,
    near: Neighbourhoods,
) -> Expected:
    return expect(near)._replace(ages=timeline.ages(near.positions, pasts))


@attrs.frozen
class Reuse:
    """How outcomes are inferred: over the `k` best cases, or over all if `k` is None."""

    energy: Energy
    k: int | None
    outcome_similarity: OutcomeSimilarity | None = None
    adaptation: Adaptation | None = None
    costs: Costs | None = None
    class_weights: ClassWeights | None = None
    # The class shares when it was fitted, and whether selection has changed them since.
    shares: Mapping[int, float] = attrs.field(factory=dict)
    curated: bool = False
    # Whether k was "auto", and so suits the classes that it was chosen among.
    chosen: bool = False
    # Which cases may not vouch for each other when it is tuned.
    grouping: Grouping = attrs.field(factory=Grouping)

    @property
    def curves(self) -> "Curves | None":
        """The adaptation, if the energy is the one that reads what its curves expect."""
        return cast("Curves", self.adaptation) if isinstance(self.energy, Adapted) else None

    @property
    def label_columns(self) -> list[int]:
        """Of the numbers that the curves take for labels, whose values are only equal or not."""
        return [] if self.curves is None else self.curves.measure.scores.axes.label_columns

    def timeline(self, index: CaseIndex) -> Timeline | None:
        """None unless cases are weighed by their age."""
        energy, column = self.energy, self.grouping.time
        if column is None or not isinstance(energy, Adapted) or not energy.free or energy.bandwidth:
            return None
        known = index.cache.get("timeline")
        if known is None or known[0] != column:
            times = cast(np.ndarray, self.grouping.times(index.cases))
            known = index.cache["timeline"] = column, Timeline.of(times)
        return known[1]

    def size(self, cases: int) -> int:
        return cases if self.k is None else min(self.k, cases)

    def stakes(self, index: CaseIndex) -> Stakes | None:
        """None where the cases alone decide."""
        if not (self.costs or self.class_weights or (self.curated and self.shares)):
            return None
        given = (cast(Classes, index.outcome_type), self.shares, self.costs, self.class_weights)
        known = index.cache.get("stakes")
        if known is None or not all(map(operator.is_, known[0], given)):
            known = index.cache["stakes"] = given, Stakes.of(index.cases, *given)
        return known[1]

    def newcomers(self, index: CaseIndex) -> dict[int, np.ndarray] | None:
        """The positions of each class that came after k was chosen, and has few cases yet.

        Over much of a base, CoAT gives such a class every query that lies between the others.
        """
        classes = index.outcome_type
        if not (self.chosen or self.curated) or not 0 < len(self.shares) < classes.group_count:
            return None
        if index.cache.get("newcomers", (None,))[0] is not self.shares:
            targets, found = index.targets(), {}
            for target, (name, share) in enumerate(classes.shares(targets).items()):
                if name not in self.shares and 0 < share * len(targets) < ESTABLISHED:
                    found[target] = np.flatnonzero(targets == target)
            index.cache["newcomers"] = self.shares, found
        return (self.energy.uses_pairs and index.cache["newcomers"][1]) or None

    def takes_whole(self, index: CaseIndex, left_out: Hidden = None) -> bool:
        if index.outcome_type.bounded or (self.energy.uses_pairs and isinstance(left_out, LeftOut)):
            return False
        # Adapted outcomes differ for each query, so no work on the whole base can be shared.
        return self.adaptation is None and (self.k is None or self.k >= len(index) > 64)

    def neighbourhoods(
        self, index: CaseIndex, queries: Table, points: Table, left_out: Hidden = None
    ) -> Neighbourhoods:
        """For queries given both plain and as points."""
        if not self.takes_whole(index, left_out):
            return self.ranked(Ranking(index, points, self.size(len(index)), left_out), queries)
        near = WholeBase(index, points, left_out, self.outcome_similarity)
        near.strange, near.stakes = _strange(queries), self.stakes(index)
        near.newcomers = self.newcomers(index)
        near.situations = queries
        return near

    def ranked(self, ranking: Ranking, queries: Table) -> Neighbourhoods:
        """The same, from a search for k cases or more."""
        index = ranking.index
        found = ranking.counted(self.size(len(index)))
        if (timeline := self.timeline(index)) is not None:
            left_out = LeftOut.of(ranking.left_out)
            pasts = timeline.pasts(queries, cast(str, self.grouping.time), left_out)
            if self.chosen and self.k in self.energy.ks:
                found = timeline.with_latest(found, ranking, pasts)
        near = Neighbourhoods(index, ranking.queries, found, self.outcome_similarity)
        near.ranking, near.left_out, near.strange = ranking, ranking.left_out, _strange(queries)
        near.stakes, near.newcomers = self.stakes(index), self.newcomers(index)
        near.situations = queries
        if self.curves is not None:
            near.expect = partial(self.curves.expected, queries=queries)
            if timeline is not None:
                near.expect = partial(_aged, near.expect, timeline, pasts)
        elif self.adaptation is not None:
            near.outcomes = _adapted(self.adaptation, near, queries)
        return near

    def narrowed(self, wider: Neighbourhoods, queries: Table) -> Neighbourhoods:
        """The same, from those of a greater k, without comparing any cases again."""
        assert wider.ranking is not None
        near = self.ranked(wider.ranking, queries)
        near.ids = wider.ids
        leading = wider.positions[:, : near.positions.shape[1]]
        if "pairs" in wider.__dict__ and np.array_equal(leading, near.positions):
            near.pairs = wider.pairs
        return near

    def is_compiled(self, index: CaseIndex) -> bool:
        """Whether solving leaves the GIL for most of its time, so that threads help."""
        return (
            index.measure.compiled
            and self.energy.compiled
            and self.outcome_similarity is None
            and getattr(self.adaptation, "compiled", True)
        )

    def in_blocks(
        self,
        work: Callable[[Neighbourhoods, slice], T],
        index: CaseIndex,
        queries: Table,
        points: Table,
        left_out: Hidden = None,
    ) -> list[T]:
        """`work` on the neighbourhoods of each block of queries, in bounded memory."""
        size, whole = self.size(len(index)), self.takes_whole(index, left_out)
        threaded = self.is_compiled(index)
        if whole and self.energy.uses_pairs:
            step, threaded = _QUERIES_PER_PASS, False  # it has its own use for the threads
        else:
            # Only pairs and adaptation need the attributes of all that is retrieved.
            plain = self.energy.compiled and not self.energy.uses_pairs and not self.adaptation
            width = size if whole else (size + 1) * (size + (0 if plain else len(points.array)))
            most = _MOST_QUERIES
            if self.curves is not None:
                size += LATEST * bool(self.grouping.time)
                width = (size + 1) * 2 * index.outcome_type.group_count
                if left_out is None and self.curves.reads_points(index):
                    most = _MOST_QUICK_QUERIES
                else:
                    width += (size + 1) * len(points.array) // 4
            step = min(most, _BLOCK // max(1, width))

        def one(rows: slice) -> T:
            excluded = None if left_out is None else left_out[rows]
            return work(self.neighbourhoods(index, queries[rows], points[rows], excluded), rows)

        blocks = resources.spans(len(queries), step)
        turns = resources.spans(len(blocks), 8 * resources.threads() if threaded else 1)
        done: list[Any] = []
        for turn in track(turns, "Solving") if len(turns) > 1 else turns:
            done += resources.run_all(one, blocks[turn], threaded=threaded)
        return done
