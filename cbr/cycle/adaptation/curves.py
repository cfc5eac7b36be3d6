"""Adaptation by additive curves: what they expect of each query, and of each of its cases."""

import copy
import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr import codec
from cbr.cases import CaseBase, Table
from cbr.cycle.adaptation.base import Adaptation, Changes
from cbr.energy.adapted.expected import Expected
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.errors import InputError
from cbr.kernels.energy.adapted import forecast
from cbr.learning.additive.absence import Moments
from cbr.learning.additive.forecasts import Link
from cbr.learning.additive.measure import Additive
from cbr.learning.state import check, parameters
from cbr.learning.training import one_blas_thread
from cbr.outcomes import Classes
from cbr.similarity.index import CaseIndex
from cbr.validation.folds import Grouping
from cbr.validation.references import References
from cbr.validation.sampling import shuffled_sample

# Enough to tell the share of a class of 1% to within a tenth of it.
_MOST_LINKED = 10_000
# Enough to tell a correlation to within 0.02.
_MOST_CORRELATED = 4000


def _fingerprint(measure: object) -> str | None:
    """Of an additive measure's curves, which its weights do not change."""
    if not isinstance(measure, Additive):
        return None
    return hashlib.sha256(measure.scores.table.tobytes()).hexdigest()[:16]


class Curves(Adaptation):
    """Adapts each precedent by a learnt curve for each attribute, as an appraiser adjusts a sale.

    It serves classes and numbers, under any similarity. Under `Additive` it takes that measure's
    curves, and else it learns its own. Give it as `adapt="additive"`. It takes no arguments.
    """

    def __init__(self) -> None:
        self.fitted = False
        # The fingerprint of the engine's measure, if the curves are that measure's.
        self._borrowed: str | None = None

    def __repr__(self) -> str:
        return "Curves()"

    def get_state(self) -> dict[str, Any] | None:
        """What was learnt, as plain data; None before a fit."""
        if not self.fitted:
            return None
        own = None if self._borrowed else self.measure
        return {
            "link": self.link.get_state(),
            "borrowed": self._borrowed,
            "measure": own,
            "absence": self._absence,
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Take up what was learnt elsewhere.

        Args:
            state: what `get_state` gave.
        """
        self.link = Link.from_state(state["link"])
        self._borrowed = state["borrowed"]
        self._absence: dict[str, Any] = state["absence"]
        if not self._borrowed:
            self.measure: Additive = state["measure"]
            check(isinstance(self.measure, Additive) and self.measure.fitted, "curves")
        self.fitted = True

    def fitted_to(
        self, index: CaseIndex, grouping: Grouping, seed: int, *, anew: bool
    ) -> Adaptation:
        cases, borrowed = index.cases, _fingerprint(index.measure)
        if cases.schema.has_solutions:
            raise InputError('adapt="additive" needs an outcome that is a class or a number.')
        curves = copy.copy(self)
        stale = anew or not self.fitted or borrowed != self._borrowed
        if isinstance(index.measure, Additive):
            curves.measure = index.measure
        elif stale:
            curves.measure = Additive(random_state=seed)
            curves.measure.grouping = grouping
            curves.measure.group = grouping.group
            curves.measure.fit(cases)
        else:
            curves.measure = copy.deepcopy(self.measure).prepare(cases)
        if stale:
            curves._fit_link(cases.take(shuffled_sample(cases, _MOST_LINKED, seed)))
        curves._load_absence()
        check(len(curves.link.directions) == curves.measure.scores.count, "link")
        curves._borrowed, curves.fitted = borrowed, True
        return curves

    @one_blas_thread()
    def _fit_link(self, cases: CaseBase) -> None:
        members = self.measure.unseen_by(cases)
        scores = self._scores(cases.situations, members)
        self.link = Link.fitted(self.measure.scores, scores, cases, self.measure.validated)
        places = self.measure.places(cases.situations[:_MOST_CORRELATED])
        self._absence = Moments.learnt(self.measure.scores, places)
        self._absence["tilt"] = np.ones(len(self.link.offsets))
        if self.link.scale is None:
            # Scores are not quite normal. This gives a query that tells nothing the class shares.
            self._load_absence()
            nothing = self._forecasts(places[:, :1], np.ones(len(places), bool), -1)[0]
            self._absence["tilt"] = self.link(scores).mean(axis=0) / nothing

    def _load_absence(self) -> None:
        steady = self.measure.axes_of(frozenset(self.measure.monotone))
        self._moments = Moments(self.measure.scores, self._absence, steady)
        self._tilt = parameters(self._absence, "tilt", len(self.link.offsets))
        check(self._tilt.min() > 0, "tilt")

    def _scores(self, table: Table, members: np.ndarray) -> np.ndarray:
        """(rows, scores), each by that member, or for −1 by them all."""
        scores = np.empty((len(table), self.measure.scores.count))
        for member in np.unique(members).tolist():
            rows = np.flatnonzero(members == member)
            scores[rows] = self.measure.scores.at(
                self.measure.places(table.take(rows), member), member
            )
        return scores

    def link_columns(self, index: CaseIndex) -> np.ndarray:
        """For each class of the index, its place in the link or else −1. Empty for a number."""
        kind = index.outcome_type
        if (known := index.cache.get("link", (None,)))[0] is not self.link:
            places = {digest: at for at, digest in enumerate(self.link.classes.tolist())}
            labels = kind.labels if isinstance(kind, Classes) else []
            columns = np.array([places.get(codec.digest(label), -1) for label in labels], np.int64)
            known = index.cache["link"] = self.link, columns
        return known[1]

    def _by_class(self, index: CaseIndex, values: np.ndarray) -> np.ndarray:
        """From the link's classes to those of the index, of which a new one gets 0."""
        columns = self.link_columns(index)
        return values[..., columns] * (columns >= 0) if len(columns) else values

    def unknown_share(self, names: frozenset[str]) -> float:
        """The share of the scores' variance that is left without those attributes."""
        return self._moments.regression(self.measure.axes_of(names)).share

    def deviation(self, names: frozenset[str]) -> float:
        """The standard deviation of a number on its scale, where those attributes are not known."""
        assert self.link.scale is not None
        leftover = self._moments.regression(self.measure.axes_of(names)).leftover
        # The noise is a mean absolute error, which is √(2 ÷ π) of a normal deviation.
        noise = np.pi / 2 * self.link.scale.noise**2
        return float(np.sqrt(leftover[0] * self.link.directions[0, 0] ** 2 + noise))

    def _forecasts(self, places: np.ndarray, unknown: np.ndarray, member: int) -> np.ndarray:
        """(rows, width): what is expected of the rows, if those axes are not known."""
        if not unknown.any():
            return self.link(self.measure.scores.at(places, member))
        scores = self._moments.scores(places, unknown, member)
        if self.link.scale is not None:
            return self.link(scores)
        regression = self._moments.regression(unknown)
        shares = self.link.blurred(scores, regression.leftover) * self._tilt**regression.share
        return shares / shares.sum(axis=1, keepdims=True)

    def _allowing_for(self, lacking: np.ndarray, places: np.ndarray, member: int) -> np.ndarray:
        """`_forecasts` of rows that each lack their own axes, and those of their new levels."""
        found = np.empty((places.shape[1], len(self.link.offsets)))
        for unknown, rows in _patterns(lacking | self.measure.scores.unlearnt(places)):
            found[rows] = self._forecasts(places.take(rows, 1), unknown, member)
        return found

    def _of_queries(self, queries: Table, absent: frozenset[str], member: int) -> np.ndarray:
        places = self.measure.places(queries, member)
        return self._allowing_for(self.measure.unknown(places, absent), places, member)

    def of_situations(
        self, cases: Table, absent: frozenset[str] = frozenset(), member: int = -1
    ) -> np.ndarray:
        """(cases, width): what is expected of precedents. A new level counts as in a query, so that
        a case which shares it is adjusted for nothing but their differences.
        """
        places = self.measure.places(cases, member)
        return self._allowing_for(self.measure.axes_of(absent)[:, None], places, member)

    def reads_points(self, index: CaseIndex) -> bool:
        """Whether the points of the index begin with these curves' scores."""
        return index.measure is self.measure and bool(self.measure.gain)

    def _of_points(self, index: CaseIndex, points: Table, rows: np.ndarray) -> np.ndarray:
        link, columns = self.link, self.link_columns(index)
        out = np.empty((len(rows), len(columns) or 1))
        linear = (self.measure.gain, link.directions, link.offsets)
        forecast(points.array, rows + points.start, *linear, columns, out)
        return out

    def _observed(self, index: CaseIndex, positions: np.ndarray) -> np.ndarray:
        targets = index.targets(positions)[..., None]
        if self.link.scale is not None:
            return self.link.scale.of(targets)
        return 1.0 * (targets == np.arange(index.outcome_type.group_count))

    def of_cases(self, index: CaseIndex, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(cases, width) twice: what is expected and what was observed, if it `reads_points`."""
        expected, table = self._of_points(index, index.points, positions), index.cases.situations
        scores = self.measure.scores
        if scores.may_meet_unlearnt(table):
            table = table.take(positions)
            if len(rows := np.flatnonzero(scores.new_levels(table).any(axis=0))):
                expected[rows] = self._by_class(index, self.of_situations(table.take(rows)))
        return expected, self._observed(index, positions)

    def expected(self, near: Neighbourhoods, queries: Table) -> Expected:
        """A reference and its cases are all scored by the member that never met that reference.

        What the queries leave out is not known of their cases either.
        """
        index, positions, link = near.index, near.positions, self.link
        if near.ids is None and self.reads_points(index):
            return self._read_off(near, queries)
        members = (
            np.full(len(queries), -1) if near.ids is None else self.measure.unseen_by(near.ids)
        )
        query = np.empty((len(queries), len(link.offsets)))
        cases = np.empty((*positions.shape, len(link.offsets)))
        for member in np.unique(members).tolist():
            rows = np.flatnonzero(members == member)
            distinct, slots = np.unique(positions[rows], return_inverse=True)
            slots = slots.reshape(len(rows), -1)
            theirs = index.cases.situations.take(distinct)
            cases[rows] = self.of_situations(theirs, index.absent, member)[slots]
            query[rows] = self._of_queries(queries.take(rows), index.absent, member)
        query, cases = self._by_class(index, query), self._by_class(index, cases)
        return Expected(query, cases, self._observed(index, positions), link.scale)

    def _read_off(self, near: Neighbourhoods, queries: Table) -> Expected:
        """The same from the points, but for the queries with an unlearnt gap or level."""
        index, positions, scores = near.index, near.positions, self.measure.scores
        if len(index) < positions.size:
            both = [x.take(positions, 0) for x in self.of_cases(index, np.arange(len(index)))]
        else:
            flat = self.of_cases(index, positions.ravel())
            both = [each.reshape(*positions.shape, -1) for each in flat]
        query = self._of_points(index, near.queries, np.arange(len(queries)))
        masks = [scores.new_levels(queries)] if scores.may_meet_unlearnt(queries) else []
        if queries.gaps:
            masks.append(np.isnan(queries.data[scores.axes.axis_columns[scores.unlearnt_gaps]]))
        if masks and len(rows := np.flatnonzero(np.vstack(masks).any(axis=0))):
            found = self._of_queries(queries.take(rows), index.absent, -1)
            query[rows] = self._by_class(index, found)
        return Expected(query, both[0], both[1], self.link.scale)

    def residuals(
        self, pool: CaseIndex, references: References, own: np.ndarray, out: np.ndarray
    ) -> None:
        """For selection, fill `own` (references,) and `out` (pool, references).

        For a number they are residuals, in units of the noise. For classes they are the probability
        of the reference's class, and what each case has of that class beyond its expectation.
        """
        members, scale = self.measure.unseen_by(references.ids), self.link.scale
        asked = self._by_class(pool, self.link(self._scores(references.queries, members)))
        targets, truth = pool.targets(), references.truth
        if scale is None:
            own[:] = asked[np.arange(len(truth)), truth].clip(1e-3)
        else:
            own[:] = (scale.of(truth) - asked[:, 0]) / scale.noise
        for member in np.unique(members).tolist():
            rows = np.flatnonzero(members == member)
            scores = self._scores(pool.cases.situations, np.full(len(pool), member))
            theirs = self._by_class(pool, self.link(scores))
            if scale is None:
                found = (targets[:, None] == np.arange(theirs.shape[1])) - theirs
                out[:, rows] = found.astype(np.float32)[:, truth[rows]]
            else:
                out[:, rows] = ((scale.of(targets)[:, None] - theirs) / scale.noise).clip(-1e6, 1e6)

    def effects(
        self, index: CaseIndex, table: Table, query: Table | None = None
    ) -> tuple[list[str], np.ndarray]:
        """The attributes, and (rows, attributes, width) what each adds to log odds or a number.

        That includes what it says of the attributes that are not known. Given a `query`, the rows
        are taken to lack what it lacks, so that equal values have equal effects. A new level has
        none.
        """
        scores = self.measure.scores
        places = self.measure.places(table)
        lacking = self.measure.unknown(places, index.absent)
        if query is not None and query.gaps:
            lacking |= self.measure.unknown(self.measure.places(query), index.absent)
        places[lacking | scores.unlearnt(places)] = np.nan
        effects = scores.by_axis(places)
        for unknown, rows in _patterns(lacking) if lacking.any() else ():
            if unknown.any():
                effects[rows] += self._moments.implied(places.take(rows, 1), unknown)
        effects = scores.axes.by_attribute(effects, 1)
        return scores.axes.names, self._by_class(index, self.link.linear(effects))

    def adapted(self, cases: CaseBase, queries: Table, positions: np.ndarray) -> np.ndarray:
        scale = self.link.scale
        assert scale is not None
        # A case stands for the query in what the query lacks.
        own = self.measure.places(queries).repeat(positions.shape[1], axis=1)
        theirs = self.measure.places(cases.situations.take(positions.ravel()))
        own = np.where(self.measure.unknown(own, frozenset()), theirs, own)
        apart = self.measure.scores.at(own) - self.measure.scores.at(theirs)
        moves = self.link.linear(apart).reshape(positions.shape)
        return scale.outcomes(scale.of(cases.outcomes[positions]) + moves)

    def changes(self, cases: CaseBase, query: Table, positions: np.ndarray) -> Changes:
        index = CaseIndex(cases.take(positions), self.measure)
        (names, own), (_, theirs) = (
            self.effects(index, x) for x in (query, index.cases.situations)
        )
        apart = (own - theirs)[:, :, 0] * ~np.isnan(query.data[self.measure.scores.axes.columns, 0])
        moves = self.adapted(cases, query, positions[None])[0] - index.cases.outcomes
        return dict(zip(names, _apportioned(apart, moves).T, strict=True))


def _patterns(unknown: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each distinct column of a mask (axes, rows), with the rows that have it."""
    if (unknown == unknown[:, :1]).all():
        return [(column, np.arange(unknown.shape[1])) for column in unknown.T[:1]]
    patterns, which = np.unique(unknown.T, axis=0, return_inverse=True)
    return [(pattern, np.flatnonzero(which == at)) for at, pattern in enumerate(patterns)]


def _apportioned(effects: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Effects (rows, attributes), each row scaled to its total, in the total's units."""
    sums = effects.sum(axis=1)
    return effects * np.divide(totals, sums, out=np.zeros(len(sums)), where=sums != 0)[:, None]
