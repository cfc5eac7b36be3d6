"""A learned similarity that can be read: additive scores, beside the attributes that make them."""

import copy
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cbr.cases import Attribute, CaseBase, Id, Table
from cbr.cases.casebase import to_ids
from cbr.errors import InputError, check_count, check_number, shown, unknown
from cbr.kernels.learning.additive import interpolate
from cbr.learning.additive import resemblance as looks
from cbr.learning.additive.fitting import TrainingSet
from cbr.learning.additive.reweighing import Side, factors
from cbr.learning.additive.scores import Scores
from cbr.learning.apportioning import Apportioned, ranked, shares_of
from cbr.learning.base import Membership
from cbr.learning.encoding.features import winsorised
from cbr.learning.outcomes import Outcomes
from cbr.learning.pairs import Links, PairsLike
from cbr.learning.state import State, check, parameters
from cbr.learning.text.wording import wording_of
from cbr.learning.training import one_blas_thread
from cbr.similarity.base import Similarity, checked_weights
from cbr.similarity.terms import Terms
from cbr.validation.sampling import shuffled_sample

if TYPE_CHECKING:
    import pandas as pd

_ROWS_FOR_STRENGTHS = 4000


class Additive(Apportioned):
    """exp(−distance), between points that are sums over the attributes.

    Boosting learns a curve for each attribute, and tables for the few pairs that validate. Their
    sum is a case's score: log odds, or an estimate of the number. A point holds the scores, which
    make the best matches share the query's outcome, and the rank or level of each attribute,
    weighted by its importance, which makes them look like the query.

    Args:
        pairs: the most pairs of attributes that may interact; 0 for curves alone.
        resemblance: how much the attributes count beside the scores, where 1 is as much. By
            default, as much as costs under 1% of the held-out loss.
        monotone: curves that may go one way only. Give each attribute "increasing" or
            "decreasing" or, if the outcome is a class, the class that it makes likelier.
        fixed: weights in the resemblance by attribute, where the learnt ones average 1.
        exclude: attributes that play no part.
        random_state: the seed of the folds on which boosting stops.

    Raises:
        InputError: an argument is out of range, or names no attribute of the cases.

    Examples:
        >>> import cbr
        >>> rows = [{"size": i % 10, "noise": i % 7, "big": i % 10 > 4} for i in range(70)]
        >>> engine = cbr.fit(cbr.CaseBase.from_table(rows, outcome="big"), "additive")
        >>> list(engine.similarity.importances)
        ['size', 'noise']
        >>> match = engine.retrieve({"size": 8, "noise": 2.5})[0]
        >>> round(sum(match.parts.values()) - match.similarity, 6) == 0
        True
    """

    _absent: frozenset[str] = frozenset()

    def __init__(
        self,
        *,
        pairs: int = 24,
        resemblance: float | None = None,
        monotone: Mapping[str, object] | None = None,
        fixed: Mapping[str, float] | None = None,
        exclude: Iterable[str] = (),
        random_state: int | None = 0,
    ) -> None:
        super().__init__(random_state=random_state)
        self.pairs = check_count("pairs", pairs, least=0)
        if resemblance is not None:
            resemblance = check_number("resemblance", resemblance, least=0, most=1000)
        if not isinstance(monotone, Mapping | None):
            raise InputError(f"monotone must be a mapping by attribute, not {shown(monotone)}.")
        self.resemblance, self.monotone = resemblance, dict(monotone or {})
        self.fixed = checked_weights(fixed)
        self.exclude = (exclude,) if isinstance(exclude, str) else tuple(exclude)
        for name in {*self.fixed, *self.monotone}.intersection(self.exclude):
            raise InputError(f"The attribute {name!r} cannot be both steered and excluded.")

    # Learning

    def _compared(self, cases: CaseBase) -> list[str]:
        schema = cases.schema
        for name in (*self.monotone, *self.fixed, *self.exclude):
            if name not in schema.names:
                raise unknown("attribute", name, schema.names)
            if name in self.monotone and schema.columns[name].coded:
                raise InputError(f"{name!r} has no order, so it cannot be monotone.")
        names = [name for name in schema.names if name not in self.exclude]
        if not names:
            raise InputError("Every attribute to compare is excluded.")
        return self._without_group(names)

    def _learn(self, cases: CaseBase, rng: np.random.Generator) -> State:
        training = TrainingSet(cases, self._compared(cases), self.grouping, rng)
        axes, state = training.axes, training.learnt(self.monotone, self.pairs)
        scores = Scores(state)
        some = training.places.take(rng.permutation(len(training.cases))[:_ROWS_FOR_STRENGTHS], 1)
        effects = scores.by_axis(some)
        by_attribute = np.add.reduceat(effects, axes.firsts, axis=1)
        state["strengths"] = _spreads(by_attribute)
        state["interactions"] = _spreads(scores.by_term(some))
        state["gain"] = 1 / np.array([_spreads(effects.sum(axis=1)) or 1.0])
        state["weights"] = looks.weights(axes, state["strengths"], _spreads(effects), self.fixed)
        weight = self.resemblance
        if weight is None:
            self._load(state)
            weight = self._validated(training, rng)
        state["gain"] = state["gain"] / np.sqrt(1 + weight**2)
        state["weights"] = state["weights"] * weight**2 / (1 + weight**2)
        return state

    def _validated(self, training: TrainingSet, rng: np.random.Generator) -> float:
        scores, rest = self._listed[: self._scores.count], self._listed[self._scores.count :]
        if training.seen.all() or not rest:
            return looks.USUAL
        side = _side(
            self._unseen(training.places, training.seen), training.cases, training.outcomes
        )
        return looks.chosen(scores, rest, side, training.outcomes.numeric, rng)

    @one_blas_thread()
    def _reweigh(self, cases: CaseBase, kept: np.ndarray, links: Links | None) -> Self:
        order = shuffled_sample(cases, len(cases), 0)
        cases = cases.take(order)
        kept = np.flatnonzero(np.isin(order, kept))
        outcomes, axes = Outcomes.of(cases, self.grouping), self._scores.axes
        known = _side(self.encode(cases.situations), cases, outcomes)
        asked, unseen = known.points.array.copy(), self.held_out_points(cases)
        if unseen is not None:
            asked[:, unseen[0]] = unseen[1].array
        sides = known._replace(points=Table(asked)), known.take(kept)
        groups = np.r_[np.zeros(self._scores.count, np.int64), 1 + axes.owners[self._shown]]
        free = np.array([True, *(name not in self.fixed for name in self._names)])
        rng = np.random.default_rng(self.random_state)
        found = factors(self._terms, groups, free, sides, outcomes.numeric, links, rng)
        state = self._saved_state
        weights = state["weights"] * found[1 + axes.owners]
        self.set_state(state | {"gain": state["gain"] * np.sqrt(found[0]), "weights": weights})
        return self.prepare(cases)

    def fit_against(self, cases: CaseBase, kept: Iterable[Id]) -> Self:
        """Train further, so that a few kept cases answer all the others better.

        The curves stay. The weight of the scores and of each attribute that is not fixed changes.

        Args:
            cases: all the cases. A measure that is not fitted is first fitted to them.
            kept: the ids of those that will answer.

        Returns:
            The measure. Give it to an engine with `engine.configure(similarity=)`.

        Raises:
            InputError: an id is unknown, or none is given.
        """
        positions = cases.positions(to_ids(kept))
        if not len(positions):
            raise InputError("fit_against needs the id of at least one kept case.")
        return self.prepare(cases)._reweigh(cases, positions, None)

    def fit_pairs(self, table: CaseBase, must_link: PairsLike, cannot_link: PairsLike) -> Self:
        """Learn from the outcomes, and then weigh the attributes so as to heed an expert's pairs.

        Args:
            table: cases with outcomes.
            must_link: pairs of row positions that are alike.
            cannot_link: pairs that are not.

        Returns:
            The measure, fitted. An engine leaves it so until `refit()`, which forgets the pairs.

        Raises:
            InputError: there are no outcomes or no pairs, or a pair is not two row positions.
        """
        cases = table if isinstance(table, CaseBase) else CaseBase.from_table(table)
        links = Links.among(cases, must_link, cannot_link)
        links = links._replace(rows=self.fit(cases).encode(links.rows.situations))
        return self._reweigh(cases, np.arange(len(cases)), links)

    def usual_energy(self, cases: CaseBase) -> str:
        """The kernel, which reads how far apart the scores are. CoAT reads only their order."""
        return "kernel"

    # The saved state

    def _load(self, state: Mapping[str, Any]) -> None:
        self._scores = scores = Scores(state)
        self._membership = membership = Membership.from_state(state)
        axes = scores.axes
        check(membership.members == scores.members, "members")
        self._names = axes.names
        self._gain = parameters(state, "gain", 1).item()
        self._attribute_strengths = parameters(state, "strengths", len(axes.names))
        self._term_strengths = parameters(state, "interactions", len(scores.basis.terms))
        weights = parameters(state, "weights", len(axes.owners))
        check(min(weights.min(), self._attribute_strengths.min()) >= 0, "weights")
        self._shown = np.flatnonzero(weights)
        self._coordinates = looks.coordinates(axes, scores.masses, weights)
        self._listed = looks.terms(axes, weights, scores.count)
        self._terms = Terms(self._listed, mean=False, rooted=len(self._listed))

    def _bind(self, attributes: tuple[Attribute, ...]) -> None:
        self._scores.axes.bind(attributes)
        self._columns = self._scores.axes.columns
        texts = {each.name: each.text for each in self._scores.axes.sources if each.text}
        self._wording = wording_of(texts, attributes)

    def wording(self) -> tuple[Similarity, float] | None:
        texts = {each.name for each in self._scores.axes.sources if each.text} - self._absent
        if self._wording is None or not texts:
            return None
        share = sum(x for name, x in self.importances.items() if name in texts)
        return self._wording.for_query(self._absent, {}), share

    # Points

    def _places(self, table: Table, seen: np.ndarray | None = None) -> np.ndarray:
        """An absent attribute has no place, and so has its average effect."""
        axes = self._scores.axes
        places = axes.places(axes.values(table, seen))
        if self._absent:
            places[np.array([name in self._absent for name in axes.names])[axes.owners]] = np.nan
        return places

    def _joined(self, places: np.ndarray, scores: np.ndarray) -> np.ndarray:
        points, count = np.empty((len(self._listed), len(scores))), self._scores.count
        points[:count] = scores.T * self._gain
        starts = self._scores.basis.starts
        interpolate(places, self._shown, starts, self._coordinates, points[count:])
        return points

    def _unseen(self, places: np.ndarray, seen: np.ndarray) -> Table:
        """Each row's point by a member that never met it, or by all if none did."""
        scores = np.empty((places.shape[1], self._scores.count))
        members = np.where(seen.any(axis=0), seen.argmin(axis=0), -1)
        for member in np.unique(members).tolist():
            rows = np.flatnonzero(members == member)
            scores[rows] = self._scores.at(places.take(rows, 1), None if member < 0 else member)
        return Table(self._joined(places, scores), gaps=False)

    def _points(self, table: Table, seen: np.ndarray | None) -> Table:
        """The scores, and then the attributes."""
        places = self._places(table, seen)
        if seen is not None:
            return self._unseen(places, seen)
        return Table(self._joined(places, self._scores.at(places)), gaps=False)

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        """exp(key), as a key is minus a distance."""
        return np.exp(keys)

    def for_query(self, absent: frozenset[str], weights: Mapping[str, float]) -> Similarity:
        """The measure in which the `absent` attributes have their average effect on both sides."""
        if weights:
            return super().for_query(absent, weights)
        other = copy.copy(self)
        other._absent = absent
        return other

    # Reading it

    def _strengths(self) -> np.ndarray:
        return self._attribute_strengths

    def _apportioned(self, query: Table, cases: Table) -> np.ndarray:
        scores, count = self._scores, self._scores.count
        apart = scores.by_axis(self._places(query)) - scores.by_axis(self._places(cases))
        squares = np.vecdot(apart, apart.sum(axis=1, keepdims=True)).T * self._gain**2
        local = self._terms.locals(self.encode(query), self.encode(cases))[:, 0]
        squares[self._shown] += local[np.argsort(self._terms.columns)[count:]]
        return np.add.reduceat(squares, scores.axes.firsts)

    @property
    def logarithmic(self) -> bool:
        """Whether effects are on the logarithm of a numeric outcome, and so multiply it.

        Raises:
            InputError: the measure is not fitted.
        """
        self._check_fitted()
        return bool(self._scores.logarithmic)

    @property
    def interactions(self) -> dict[tuple[str, str], float]:
        """The pairs that interact, each with its share of all effects, the greatest first.

        `importances` counts half of a pair's effect for each of its attributes.

        Raises:
            InputError: the measure is not fitted.
        """
        self._check_fitted()
        axes = self._scores.axes
        pairs, which = np.unique(axes.owners[self._scores.basis.pairs], axis=0, return_inverse=True)
        shares = np.bincount(which, shares_of(self._term_strengths)[len(axes.owners) :], len(pairs))
        return ranked([(axes.names[a], axes.names[b]) for a, b in pairs], shares)

    def curves(self, cases: CaseBase) -> "pd.DataFrame":
        """What each value of each number, date, ordinal, boolean and category adds to the scores.

        Args:
            cases: such as `engine.cases`. They name the levels and the classes, of which the
                measure holds only digests. A level that they never had is left out.

        Returns:
            The columns `attribute`, `value`, `score` and `effect`. A curve is linear between its
            values and flat beyond them, and the value None is a gap. `score` is the class whose
            log odds the effect raises, or else the outcome, in its units unless `logarithmic`. An
            average case has effect 0.

        Raises:
            InputError: the measure is not fitted, or was fitted on other attributes.
        """
        self._check_fitted()
        if not isinstance(cases, CaseBase):
            raise InputError(f"curves takes cases, such as engine.cases, not {shown(cases)}.")
        scores = Scores(self._saved_state)  # its own, as threads may share the measure's
        scores.axes.bind(cases.schema.attributes)
        return scores.curves(cases)


def _side(points: Table, cases: CaseBase, outcomes: Outcomes) -> Side:
    truth = outcomes.values
    if outcomes.numeric:
        truth = winsorised(cases.outcomes) - np.median(cases.outcomes)
        truth /= np.abs(truth).mean() or 1
    return Side(points, truth, outcomes.units)


def _spreads(effects: np.ndarray) -> Any:
    """The standard deviation over the rows of effects (rows, ..., scores), all scores together."""
    return np.sqrt(effects.var(axis=0).sum(axis=-1))
