"""A learned similarity that can be read: additive scores, beside the attributes that make them."""

import copy
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from cbr.cases import Attribute, CaseBase, Id, Table
from cbr.cases.casebase import to_ids
from cbr.errors import InputError, check_count, check_number, shown, unknown
from cbr.kernels.learning.additive import GAP, interpolate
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
# Attributes with less than this share of the effects' variance hardly change who is nearest.
_SLIGHT = 0.005


class Additive(Apportioned):
    """exp(−distance), between points that are sums over the attributes.

    Boosting learns a curve for each attribute, and tables for the few pairs that validate. Their
    sum is a case's score: log odds, or an estimate of the number. A point holds the scores, which
    make the best matches share the query's outcome, and the rank or level of each attribute,
    weighted by its importance, which makes them look like the query. Under the kernel energy, an
    engine also adapts each precedent to the query by the same curves: see `adapt="additive"`.

    Args:
        pairs: the most pairs of attributes that may interact; 0 for curves alone.
        resemblance: how much the attributes count beside the scores, where 1 is as much. By
            default 2, or 0.6 in an engine that does not adapt by the curves.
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
    # Whether it compares the points of the measure that it was narrowed from.
    same_points = False
    # Whether the curves adapt the precedents. An engine says so before it fits the measure.
    adapted = True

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
        state = training.learnt(self.monotone, self.pairs)
        scores = Scores(state)
        axes = training.axes
        some = training.places.take(rng.permutation(len(training.cases))[:_ROWS_FOR_STRENGTHS], 1)
        effects = scores.by_axis(some)
        by_attribute = axes.by_attribute(effects, 1)
        state["strengths"] = _spreads(by_attribute)
        state["interactions"] = _spreads(scores.by_term(some))
        state["gain"] = 1 / np.array([_spreads(effects.sum(axis=1)) or 1.0])
        state["weights"] = looks.weights(axes, state["strengths"], _spreads(effects), self.fixed)
        usual = looks.ADAPTED if self.adapted else looks.UNADAPTED
        weight = usual if self.resemblance is None else self.resemblance
        state["open"] = True
        state["adapted"] = self.adapted
        state["gain"] = state["gain"] / np.sqrt(1 + weight**2)
        state["weights"] = state["weights"] * weight**2 / (1 + weight**2)
        return state

    @one_blas_thread()
    def _reweigh(self, cases: CaseBase, kept: np.ndarray, links: Links | None) -> Self:
        order = shuffled_sample(cases, len(cases), 0)
        cases = cases.take(order)
        kept = np.flatnonzero(np.isin(order, kept))
        outcomes, axes = Outcomes.of(cases, self.grouping), self.scores.axes
        known = _side(self.encode(cases.situations), cases, outcomes)
        asked, unseen = known.points.array.copy(), self.held_out_points(cases)
        if unseen is not None:
            asked[:, unseen[0]] = unseen[1].array
        sides = known._replace(points=Table(asked)), known.take(kept)
        groups = np.r_[np.zeros(self.scores.count, np.int64), 1 + axes.owners[self._shown]]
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
        self.scores = scores = Scores(state)
        self._membership = membership = Membership.from_state(state)
        axes = scores.axes
        check(membership.members == scores.members, "members")
        self._names = axes.names
        self._attribute_strengths = parameters(state, "strengths", len(axes.names))
        self._term_strengths = parameters(state, "interactions", len(scores.basis.terms))
        weights = parameters(state, "weights", len(axes.owners))
        check(min(weights.min(), self._attribute_strengths.min()) >= 0, "weights")
        # Whether the distance goes on past the knots, and among the levels that have no slot.
        self._open = state.get("open", False)
        check(type(self._open) is bool, "open")
        check(type(state.get("adapted", False)) is bool, "adapted")
        self.validated = not membership.seen_by_all
        self._weigh(parameters(state, "gain", 1).item(), weights)

    def _weigh(self, gain: float, weights: np.ndarray) -> None:
        scores = self.scores
        self.gain = gain
        self._weights = weights
        self._shown = np.flatnonzero(weights)
        self._coordinates = looks.coordinates(scores.axes, scores.masses, weights)
        ends = looks.ends(scores.axes, weights, apart=self._open)
        # As `interpolate` takes them.
        self.ranks = self._shown, scores.basis.starts, self._coordinates, ends
        self._listed = looks.terms(scores.axes, weights, scores.count)
        self._terms = Terms(self._listed, mean=False, rooted=len(self._listed))

    def _bind(self, attributes: tuple[Attribute, ...]) -> None:
        self.scores.axes.bind(attributes)
        self._columns = self.scores.axes.columns
        texts = {each.name: each.text for each in self.scores.axes.sources if each.text}
        self._wording = wording_of(texts, attributes)

    def wording(self) -> tuple[Similarity, float] | None:
        texts = {each.name for each in self.scores.axes.sources if each.text} - self._absent
        if self._wording is None or not texts:
            return None
        share = sum(x for name, x in self.importances.items() if name in texts)
        return self._wording.for_query(self._absent, {}), share

    # Points

    def unseen_by(self, ids: Iterable[Id]) -> np.ndarray:
        """For each case, a member that never met it; −1 if none met it, or all did."""
        assert self._membership is not None
        return _members(self._membership.seen_among(ids))

    def learnt_from(self, ids: Iterable[Id]) -> np.ndarray:
        """For each case, whether any member met it."""
        assert self._membership is not None
        return np.asarray(self._membership.seen_among(ids).any(axis=0))

    def places(self, table: Table, member: int = -1) -> np.ndarray:
        """Where some rows lie on the curves.

        Args:
            table: the rows, not encoded.
            member: the one that scores their texts, or −1 for all.

        Returns:
            (axes, rows).
        """
        axes = self.scores.axes
        seen = (
            None if member < 0 else np.arange(self.scores.members)[:, None] != [member] * len(table)
        )
        return axes.places(axes.values(table, seen))

    def unknown(self, places: np.ndarray, absent: frozenset[str]) -> np.ndarray:
        """The gaps that the curves can make nothing of: absent, or of a kind that too few cases
        had.

        Args:
            places: what `places` gave.
            absent: the attributes that the queries leave out.

        Returns:
            A mask of the places.
        """
        return (places == GAP) & (self.scores.unlearnt_gaps | self.axes_of(absent))[:, None]

    def axes_of(self, names: frozenset[str]) -> np.ndarray:
        """Which axes belong to those attributes."""
        axes = self.scores.axes
        if not names:
            return np.zeros(len(axes.owners), bool)
        return np.array([name in names for name in axes.names])[axes.owners]

    def _places(self, values: np.ndarray) -> np.ndarray:
        """An absent attribute has no place, and so has its average effect."""
        places = self.scores.axes.places(values)
        if self._absent:
            places[self.axes_of(self._absent)] = np.nan
        return places

    def _points(self, table: Table, seen: np.ndarray | None) -> Table:
        values = self.scores.axes.values(table, seen)
        return self._placed(values, self._places(values), seen)

    def _placed(self, values: np.ndarray, places: np.ndarray, seen: np.ndarray | None) -> Table:
        """The scores, and then the attributes."""
        scores, count = self.scores, self.scores.count
        points = np.empty((len(self._listed), values.shape[1]))
        if seen is None:
            points[:count] = scores.at(places).T * self.gain
        else:
            for member in np.unique(members := _members(seen)).tolist():
                rows = np.flatnonzero(members == member)
                points[:count, rows] = scores.at(places.take(rows, 1), member).T * self.gain
        interpolate(values, places, *self.ranks, points[count:])
        return Table(points, gaps=False)

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        """exp(key), as a key is minus a distance."""
        return np.exp(keys)

    def distance_of(self, keys: np.ndarray) -> np.ndarray:
        return -keys

    def hardly_needs(self, names: frozenset[str]) -> bool:
        """Whether the scores are all but the same without those attributes."""
        squares = np.square(self._attribute_strengths)
        theirs = squares[[name in names for name in self._names]]
        return bool(theirs.sum() <= _SLIGHT * squares.sum())

    def for_query(self, absent: frozenset[str], weights: Mapping[str, float]) -> Similarity:
        """The measure that compares the attributes that are not `absent`.

        The scores mix all attributes. They play no part under `weights`, which are as those of
        `fixed`, or where the curves adapt the precedents and need what is absent. Else that has
        its average effect.
        """
        other = copy.copy(self)
        other._absent = absent
        given = np.flatnonzero(~self.axes_of(absent)[self._shown]) + self.scores.count
        if weights:
            other._weigh(0.0, looks.overruled(self.scores.axes, self._weights, weights))
        elif absent and len(given) and self._saved_state.get("adapted") is True:
            if self.hardly_needs(absent):
                given = np.r_[: self.scores.count, given]
            else:
                other.gain = 0.0
            other._terms = Terms([self._listed[j] for j in given], mean=False, rooted=len(given))
            other.same_points = True
        return other

    # Reading it

    def _strengths(self) -> np.ndarray:
        return self._attribute_strengths

    def _keys_and_shares(self, query: Table, cases: Table) -> tuple[np.ndarray, np.ndarray]:
        scores, count = self.scores, self.scores.count
        values = np.concatenate([scores.axes.values(x) for x in (query, cases)], axis=1)
        places = self._places(values)
        points, effects = self._placed(values, places, None), scores.by_axis(places)
        sides, apart = (points[:1], points[1:]), effects[0] - effects[1:]
        squares = (apart * apart.sum(axis=1, keepdims=True)).sum(axis=2).T * self.gain**2
        columns = self._terms.columns - count
        squares[self._shown[columns[columns >= 0]]] += self._terms.locals(*sides)[columns >= 0, 0]
        return self.keys(*sides)[0], scores.axes.by_attribute(squares)

    @property
    def logarithmic(self) -> bool:
        """Whether effects are on the logarithm of a numeric outcome, and so multiply it.

        Raises:
            InputError: the measure is not fitted.
        """
        self._check_fitted()
        return bool(self.scores.logarithmic)

    @property
    def interactions(self) -> dict[tuple[str, str], float]:
        """The pairs that interact, each with its share of all effects, the greatest first.

        `importances` counts half of a pair's effect for each of its attributes.

        Raises:
            InputError: the measure is not fitted.
        """
        self._check_fitted()
        axes = self.scores.axes
        pairs, which = np.unique(axes.owners[self.scores.basis.pairs], axis=0, return_inverse=True)
        shares = np.bincount(which, shares_of(self._term_strengths)[len(axes.owners) :], len(pairs))
        return ranked([(axes.names[a], axes.names[b]) for a, b in pairs], shares)

    def curves(self, cases: CaseBase) -> "pd.DataFrame":
        """What each value of each number, date, ordinal, boolean and category adds to the scores.

        Args:
            cases: such as `engine.cases`. They name the levels and the classes, of which the
                measure holds only digests. A level that they never had is left out.

        Returns:
            The columns `attribute`, `value`, `score` and `effect`. A curve is linear between its
            values and flat beyond them, but for a number that acts as a label, whose values are
            those of the cases. The value None is a gap. `score` is the class whose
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


def _members(seen: np.ndarray) -> np.ndarray:
    return np.where(seen.any(axis=0) & ~seen.all(axis=0), seen.argmin(axis=0), -1)


def _side(points: Table, cases: CaseBase, outcomes: Outcomes) -> Side:
    truth = outcomes.values
    if outcomes.numeric:
        truth = winsorised(cases.outcomes) - np.median(cases.outcomes)
        truth /= np.abs(truth).mean() or 1
    return Side(points, truth, outcomes.units)


def _spreads(effects: np.ndarray) -> Any:
    """The standard deviation over the rows of effects (rows, ..., scores), all scores together."""
    return np.sqrt(effects.var(axis=0).sum(axis=-1))
