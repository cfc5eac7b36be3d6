"""What confirmed and revised cases do to an answer: see cycle/answering/corrections.py."""

from typing import Any, NamedTuple

import numpy as np

from cbr.cases import Table
from cbr.cases.copies import fingerprints
from cbr.cycle.answering import corrections as rules
from cbr.cycle.answering.corrected import CROWD, SUREST
from cbr.cycle.state.snapshot import State
from cbr.onnx.curves import Placed
from cbr.onnx.forecasts import Forecasts
from cbr.onnx.graph import DOUBLE, Graph, Value
from cbr.onnx.inputs import Coding, Query
from cbr.onnx.measures import Measure
from cbr.onnx.ties import Counted
from cbr.similarity.index import CaseIndex


class Found(NamedTuple):
    """What the graph has worked out of a query. `distances` are to all the active cases."""

    query: Query
    placed: Placed | None
    point: list[Value]
    distances: Value
    near: Counted


def held(state: State) -> CaseIndex:
    """The corrections that may bear on an answer."""
    kind = state.index.outcome_type
    cases = state.corrections()
    known = np.flatnonzero(kind.knows(kind.foreign_targets(cases.outcomes)))
    return CaseIndex(cases.take(known), state.index.measure)


def compared(state: State, table: Table) -> Table:
    """With gaps in the attributes that tell no correction from another case."""
    return table.with_gaps_in(rules.uncompared(state))


class Corrections:
    """A corrected answer is `kept` × the energy's + `added`, as a number or as probabilities."""

    def __init__(
        self,
        g: Graph,
        state: State,
        index: CaseIndex,
        coding: Coding,
        measure: Measure,
        forecasts: Forecasts | None,
    ) -> None:
        self._g = g
        self._state = state
        self._index = index
        self._coding = coding
        self._measure = measure
        self._forecasts = forecasts
        kind = state.index.outcome_type
        self._numeric = kind.interpolates
        self._targets = kind.foreign_targets(index.cases.outcomes)
        self._classes = np.arange(kind.group_count)
        unseen = rules.uncompared(state)
        attributes = coding.attributes[: len(coding.rows)]
        self._rows = np.flatnonzero([each.name not in unseen for each in attributes])
        self._values = coding.coded(index.cases.situations)[self._rows]
        self._pulls = self._pulls_of_identical()

    def _pulls_of_identical(self) -> list[np.ndarray]:
        """For a query that is identical to each correction: `kept`, `added` and if it decides."""
        state, cases = self._state, self._index.cases
        prints = fingerprints(compared(state, cases.situations))
        known = np.sort(fingerprints(compared(state, state.known()[0].situations)))
        distinct, which = np.unique(prints, return_inverse=True)
        sharing = known.searchsorted(distinct, "right") - known.searchsorted(distinct)
        groups = np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1])
        pulls = list(map(self._pull_of, groups, sharing.tolist()))
        return [np.array(part)[which] for part in zip(*pulls, strict=True)]

    def _pull_of(self, positions: np.ndarray, sharing: int) -> tuple[float, Any, bool]:
        cases = self._index.cases
        decides = sharing - 1 < CROWD
        if decides and np.ptp(cases.outcomes[positions]):
            latest = self._state.last_corrected(cases.id_list.take(positions.tolist()))
            positions = cases.positions(latest)
        voices = rules._VOICES * len(positions)
        share = 1.0 if decides else voices / (voices + sharing - len(positions))
        targets = self._targets[positions]
        if self._numeric:
            # From one of the numbers, which then comes back exactly.
            return 1 - share, share * (targets[0] + (targets - targets[0]).mean()), decides
        share = min(share, SUREST)
        return 1 - share, share * (targets[:, None] == self._classes).mean(axis=0), decides

    def corrected(self, found: Found, answer: list[Any]) -> tuple[list[Value], Value]:
        """The answer, and whether a correction decides it."""
        g = self._g
        values = self._coding.with_nans(found.query.values)[self._rows]
        gaps = g.IsNaN(values)
        equal = g.Equal(values, self._values) | (gaps & np.isnan(self._values))
        identical = equal.double().min(0)

        def own() -> list[Value]:
            at = identical.argmax()
            kept, added, decides = (g.Gather(part, at) for part in self._pulls)
            return [*self._mixed(answer, kept, added), decides]

        def others() -> list[Any]:
            if not self._state.model.corrections_reach:
                return [*answer, False]
            return [*self._swayed(found, gaps, answer), False]

        *mixed, decides = g.branch(identical.max() > 0.0, own, others)
        return mixed, decides

    def _mixed(self, answer: list[Any], kept: Value, added: Value) -> list[Value]:
        mixed = kept * answer[-1] + added
        return [mixed] if self._numeric else [mixed.argmax(), mixed]

    def _swayed(self, found: Found, gaps: Value, answer: list[Any]) -> list[Value]:
        g = self._g
        distances = self._measure.distances(found.point, self._index, found.query.ordinary)
        count = min(rules._NEIGHBOURS, len(self._index))
        distances, positions = g.TopK(distances, [count], largest=0, outputs=2)
        theirs = g.Gather(~np.isnan(self._values), positions, axis=1)
        unshared = g.Xor(~gaps, theirs).double().sum(0)
        unshared = unshared / g.Max((~gaps | theirs).double().sum(0), 1.0)
        odds = self._odds(found, distances, unshared)
        swaying = odds >= rules._SLIGHT

        def mixed() -> list[Value]:
            own = g.Compress(odds, swaying)
            which = g.Compress(positions, swaying)
            shares = own / (own.sum() + 1.0)
            if self._numeric:
                added = (shares * self._outcomes(found, which)).sum()
            else:
                shares = shares * g.Min(SUREST / shares.sum(), 1.0)
                targets = g.Gather(self._targets, which)
                added = (shares * g.Equal(targets, self._classes[:, None]).double()).sum(1)
            return self._mixed(answer, 1.0 - shares.sum(), added)

        return g.branch(swaying.any(), mixed, lambda: answer)

    def _around(self, found: Found) -> tuple[Value, int]:
        """The distances to the nearest active cases, and how many those are."""
        g, reuse, index = self._g, self._state.model.reuse, self._state.index
        count = min(rules._NEIGHBOURS, len(index))
        if reuse.takes_whole(index) or reuse.size(len(index)) < rules._NEIGHBOURS:
            return g.TopK(found.distances, [count], largest=0, outputs=2)[0], count
        # The engine pads the cases that count with the nearest.
        distances = found.near.distances
        return g.Concat(distances, distances[np.zeros(count, np.int64)], axis=0)[:count], count

    def _odds(self, found: Found, distances: Value, unshared: Value) -> Value:
        """Of each of the nearest corrections against the energy."""
        g, similarities = self._g, self._measure.similarities
        around, count = self._around(found)
        last = around[-1]
        own = similarities(g.Min(distances[0], self._measure.own_distance(found.point)))
        radius = own - similarities(last)
        ratios = (own - similarities(distances)) / radius + unshared
        odds = (rules._REACH / g.Max(ratios, 1e-6)) ** 2.0 * (1.0 - ratios * ratios)
        odds = g.Where((distances < last) & (radius > 0.0), odds, 0.0)
        rivals = (around.reshape(-1, 1) <= distances).double().sum(0)
        odds = g.Min(odds, float(rules._VOICES) / g.Max(rivals - 1.0, 0.5))
        reaching = (distances <= last).double().sum()
        return odds * g.Max(1.0 - (reaching - 1.0) / max(1.0, count - 1.0), 0.0) ** 2.0

    def _outcomes(self, found: Found, positions: Value) -> Value:
        """The numbers that those corrections ask for, adapted to the query if curves adapt."""
        g, forecasts, placed = self._g, self._forecasts, found.placed
        if forecasts is None:
            return g.Gather(self._targets, positions)
        assert placed is not None and forecasts.link.scale is not None
        situations = self._index.cases.situations
        by_axis = forecasts.places_of(situations)
        scores = forecasts.curves.scores.at(by_axis)
        residuals = forecasts.link.scale.of(self._targets) - forecasts.link(scores)[:, 0]
        places = np.array(list(map(forecasts.curves.by_row, by_axis.T)))

        def expected(i: Value) -> list[Value]:
            """A correction stands for the query in what the query lacks."""
            own = g.Where(forecasts.unknown(placed), g.Gather(places, positions[i]), placed.places)
            return [forecasts.linked(forecasts.curves.tables.total(own))[0]]

        if found.query.ordinary:
            theirs = forecasts.linked(placed.scores)
        else:
            (theirs,) = g.each(g.Size(positions), expected, [(DOUBLE, ())])
        return forecasts.outcomes(g.Gather(residuals, positions) + theirs)
