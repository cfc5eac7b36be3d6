"""Intervals and sets of outcomes that hold the truth at a stated rate, by conformal prediction.

Cases that nothing was fitted on are answered, and each gets a score of how badly. A query's
interval or set is the outcomes whose score would not exceed that of rank ⌈(n + 1) × level⌉.
A class with enough such cases has a bound of its own, and so has each choice of absent attributes.
"""

import math
from collections.abc import Sequence
from typing import Any, cast

import attrs
import numpy as np
from scipy.special import ndtri

from cbr import codec, resources
from cbr.cases.query.coding import Queries
from cbr.cycle.answering.answers import Answers
from cbr.cycle.answering.corrected import corrected_ranges
from cbr.cycle.crossvalidation import CrossValidation
from cbr.cycle.model import Calibrator, Model
from cbr.cycle.state.snapshot import State
from cbr.cycle.stream import coverage
from cbr.cycle.trust import partial
from cbr.cycle.trust.scales import Scores
from cbr.cycle.tuning import each_block, for_tuning
from cbr.energy.adapted.expected import Scale
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.errors import InputError, check_number, warn
from cbr.kernels.rounding import round_keys, row_sums
from cbr.similarity.index import CaseIndex
from cbr.validation.references import References

# So many held-out cases fix the coverage at 0.9 to within 0.01. More are taken, up to the most,
# until the rarest class has enough to fix its own to within 0.02.
_ENOUGH = 1000
_ENOUGH_OF_CLASS = 200
_MOST = 5000
# A class has its own bound if it has this many times the cases that the level takes. With fewer,
# the bound is its very worst score, and the class would be in nearly every set.
_AMPLE = 2
# A class of few cases gets a higher bound, so that it takes so many standard errors of bad luck
# for its coverage to fall that far short of the level.
_CAUTION = 1.5
_SHORTFALL = 0.02
_NEARLY_ALL = 0.9
# The offsets that are tried, in mean errors. The last gives nearly the same width to every query.
_OFFSETS = 2.0 ** np.array([-3, -2, -1, 0, 1, 2, 10])
_LEVELS = (0.8, 0.9, 0.95)


def _usual_spread(state: State) -> float:
    """Over the fit's own cases. Fits differ more in their spreads than in their errors, so a
    rehearsal's scores carry over only in this unit.
    """
    if not state.index.outcome_type.interpolates:
        return 1.0
    cases, active = state.known()
    known = References.all_of(state.known_index(), state.model.reuse.grouping)
    sample = known.sample(_ENOUGH // 2, state.model.seed)
    _, spreads = _judged(state.model, state.index, sample.against(active, len(cases)))
    return float(spreads.mean()) if spreads.any() else 1.0


def _wanted(state: State) -> int:
    """How many cases to hold out."""
    if not state.index.outcome_type.categorical:
        return _ENOUGH
    counts = np.unique(state.known()[0].outcomes, return_counts=True)[1]
    return int(np.clip(_ENOUGH_OF_CLASS * counts.sum() // counts.min(), _ENOUGH, _MOST))


def _held_out(state: State) -> np.ndarray:
    """As `_judged`, on cases that nothing was fitted on."""
    model, (cases, active) = state.model, state.known()
    if len(active) < 1 + (len(active) == len(cases)):
        return np.zeros((2, 0))
    # Where nearly all cases are kept, the choice of them flatters none.
    selected = len(active) < _NEARLY_ALL * len(cases)
    if not (model.measure.learned or model.reuse.curves or selected):
        return _judged(model, *for_tuning(model.reuse, state.index, [model.k], model.seed))
    wanted = _wanted(state)
    fixed = attrs.evolve(state, model=model.configured(k=model.k)[0])
    validation = CrossValidation.of(fixed, wanted)
    found, unit = [np.zeros((2, 0))], _usual_spread(state)
    for again, test in validation.as_curated(fixed) if selected else validation.at(None, None):
        references = References.apart(again.index, test)
        references = references.sample(2 * wanted, model.seed)
        found.append(_judged(again.model, again.index, references, _scale(model)))
        found[-1][1] *= unit / _usual_spread(again)
    return np.hstack(found)


def _without(state: State, absent: frozenset[str], lacking: frozenset[str]) -> np.ndarray:
    """As `_judged`, on a sample of the known cases that lack those attributes."""
    known = state.known_index()
    index, calibration = partial.source(state, absent)
    model = attrs.evolve(state.model, calibration=Calibrator(calibration()))
    if known.cache.get("references", (None,))[0] is not state.model:
        everyone = References.all_of(known, model.reuse.grouping)
        known.cache["references"] = state.model, everyone.sample(_ENOUGH, model.seed)
    _, references = known.cache["references"]
    if index is not known:
        references = references.against(state.known()[1], len(known))
        # No active case need be of a class that a pruned one has.
        outcomes = known.cases.outcomes[known.cases.positions(references.ids.tolist())]
        references = references._replace(truth=index.outcome_type.foreign_targets(outcomes))
    if len(index) < 2:
        return np.zeros((2, 0))
    index = index.for_query(absent, {})
    return _judged(model, index, partial.masked(references, index, lacking))


def _scale(model: Model) -> Scale:
    """That on which errors are of a like size: where effects multiply, the logarithm."""
    curves = model.reuse.curves
    return (curves and curves.link.scale) or Scale(logarithmic=False, noise=1.0, least=-np.inf)


def _spreads(answers: Answers) -> np.ndarray:
    """The mean distance of each query's outcomes from its answer, as the energy weighs them.

    Under adaptation by curves it is their mean residual, on the scale of the curves.
    """
    near = (answers.near.wider or answers).near
    if near.expect is not None and near.expected.ages is not None:
        # Under drift the residuals share a part, which the answer has allowed for.
        residuals = (near.expected.observed - near.expected.cases)[:, :, 0]
        shares = cast(np.ndarray, answers.energy.weights(near, answers.bandwidth)) + 1e-300
        shares /= row_sums(shares)[:, None]
        return row_sums(shares * np.abs(residuals - row_sums(shares * residuals)[:, None]))
    if near.expect is not None:
        residuals = np.abs(near.expected.observed - near.expected.cases)[:, :, 0]
        return row_sums(near.weighted(residuals)) / row_sums(near.weighted())
    weights = answers.energy.weights(near, answers.bandwidth)
    weights = near.weighted() if weights is None else weights
    away = np.abs(near.outcomes - answers.targets[:, None])
    spreads = row_sums(weights * away) / row_sums(weights)
    for row, seen in near.blind.items():
        spreads[row] = np.abs(seen - answers.targets[row]).mean()
    return spreads


def _surprises(answers: Answers) -> np.ndarray:
    """(queries, candidates): −log of the probability, but 0 for the likeliest, which is in every
    set. Of equally unlikely outcomes, those of a query that is far from its cases come in first.
    """
    near = answers.near
    closeness = near.index.measure.similarity_of(near.best_keys())[:, None]
    with np.errstate(divide="ignore"):
        surprises = round_keys(1e-6 * closeness - np.log(answers.probabilities))
    surprises[np.arange(len(near)), answers.likeliest] = 0
    return np.where(near.outcome_type.listed(near.present), surprises, np.nan)


def _digests(index: CaseIndex) -> np.ndarray:
    """Of the classes, so short that a float holds each."""
    kind = index.outcome_type
    return np.array([codec.digest(kind.label(x)) % 2**52 for x in range(kind.group_count)])


def _judged(
    model: Model, index: CaseIndex, references: References, scale: Scale | None = None
) -> np.ndarray:
    """(2, references): how badly each is answered, and its spread or else its class's digest."""

    def work(near: Neighbourhoods) -> tuple[np.ndarray, np.ndarray]:
        answers = Answers(model.reuse.energy, near, model.calibration)
        if near.outcome_type.interpolates:
            return answers.targets, _spreads(answers)
        return near.candidates, _surprises(answers)

    scale = scale or _scale(model)
    model.calibration()  # once, and not in each thread
    found = [np.zeros((2, 0))]
    for rows, (targets, numbers) in each_block(model.reuse, index, references, work):
        truth = references.truth[rows]
        if index.outcome_type.interpolates:
            found.append(np.array([np.abs(scale.of(targets) - scale.of(truth)), numbers]))
        else:
            classes = 0 * rows
            if index.outcome_type.categorical:
                classes = np.append(_digests(index), -1)[truth]
            own = np.where(targets == truth[:, None], numbers, np.nan)
            found.append(np.array([np.fmin.reduce(own, axis=1, initial=np.inf), classes]))
    return np.hstack(found)


def nonconformity(model: Model, answers: Answers, truth: np.ndarray, offset: float) -> np.ndarray:
    """The score of each query's true outcome."""
    if answers.near.outcome_type.interpolates:
        scale = _scale(model)
        errors = np.abs(scale.of(answers.targets) - scale.of(truth))
        return (errors / (_spreads(answers) + offset)).clip(max=1e38)
    own = np.where(answers.near.candidates == truth[:, None], _surprises(answers), np.nan)
    return np.fmin.reduce(own, axis=1, initial=np.inf)


def _scaled(errors: np.ndarray, spreads: np.ndarray) -> Scores:
    """With the offset that gives the narrowest intervals."""

    def width(offset: float) -> float:
        return np.quantile(errors / (spreads + offset), _LEVELS).mean() * (spreads.mean() + offset)

    offset = float(min((errors.mean() or 1.0) * _OFFSETS, key=width))
    return Scores(np.sort(errors / (spreads + offset)), offset)


def _scores(state: State, judged: np.ndarray) -> Scores:
    errors, others = judged
    if len(errors) and state.index.outcome_type.interpolates:
        return _scaled(errors, others)
    order = np.argsort(errors, kind="stable")
    return Scores(errors[order], classes=others[order].astype(np.int64))


def scores(state: State) -> Scores:
    """The model's own, worked out if they are not yet known."""
    scales = state.model.scales
    if scales.scores is None:
        with resources.turn(scales, "scores"):
            if scales.scores is None:
                scales.scores = _scores(state, _held_out(state))
    return scales.scores


def _partial_scores(state: State, absent: frozenset[str], lacking: frozenset[str]) -> Scores:
    known = state.model.scales.partial
    if (found := known.get((absent, lacking))) is not None:
        return found
    with resources.turn(known, absent, lacking):
        if (found := known.get((absent, lacking))) is None:
            if len(known) >= partial.MOST_PATTERNS:
                known.clear()
            found = known[absent, lacking] = _scores(state, _without(state, absent, lacking))
    return found


def checked_level(level: float) -> float:
    if check_number("level", level, positive=True, most=1) == 1:
        raise InputError("level must be below 1: no number of cases can promise every outcome.")
    return float(level)


def _quantile(values: np.ndarray, level: float, spare: int = 0) -> float:
    """Of sorted scores; inf if they are too few. It is up to `spare` finite scores higher."""
    rank = max(1, math.ceil(round((len(values) + 1) * level, 9)))
    if rank > len(values):
        return math.inf
    finite = int(np.isfinite(values).sum())
    return float(values[max(rank, min(rank + spare, finite)) - 1])


def _needed(level: float) -> int:
    return math.ceil(round(level / (1 - level), 6))


def _by_class(found: Scores, level: float, digests: np.ndarray) -> np.ndarray:
    """The bound of each class.

    The classes that are too rare for their own share one, with which all cases reach the level.
    """
    values, _, classes = found
    shared = _quantile(values, level)
    if classes is None:
        return np.full(len(digests), shared)
    bounds = np.full(len(digests), np.nan)
    settled = values.copy()
    for target, digest in enumerate(digests.tolist()):
        own = classes == digest
        if (count := int(own.sum())) >= _AMPLE * _needed(level):
            spare = _CAUTION * math.sqrt(count * level * (1 - level)) - _SHORTFALL * count
            bounds[target] = _quantile(values[own], level, int(spare))
            settled[own] = np.where(values[own] <= bounds[target], 0, np.inf)
    return np.where(np.isnan(bounds), max(shared, _quantile(np.sort(settled), level)), bounds)


class Bound:
    """Gives the intervals or the sets of one level."""

    def __init__(self, state: State, level: float, *, numeric: bool) -> None:
        self._level = checked_level(level)
        self._state = state
        self._numeric = numeric
        outcome_type = state.index.outcome_type
        if outcome_type.bounded:
            raise InputError("A solution has no intervals or outcome sets. See its familiarity.")
        if outcome_type.interpolates != numeric:
            asked, other = ("intervals", "outcome sets")[:: 1 if numeric else -1]
            raise InputError(f"An outcome that is a {outcome_type.noun} has {other}, not {asked}.")
        self._recorded = coverage.recorded_bound(state, self._level)
        if self._recorded is None:
            self._checked(scores(state))

    def _checked(self, found: Scores) -> Scores:
        level, count = self._level, len(found.values)
        if _quantile(found.values, level) == math.inf:
            cause = f"it takes {_needed(level):,}, and there are {count:,}"
            if count >= max(1, _needed(level)):
                cause = "too many of them have an outcome that the others do not offer"
            result = "intervals are unbounded" if self._numeric else "sets hold every outcome"
            warn(f"Too few left-out cases support a level of {level:g}: {cause}. The {result}.")
        return found

    def _limits(self, found: Scores, answers: Answers) -> np.ndarray:
        """(queries, 1): how far each interval reaches. Or (classes,): each greatest score."""
        if not self._numeric:
            return _by_class(found, self._level, _digests(answers.near.index))
        return _quantile(found.values, self._level) * (_spreads(answers)[:, None] + found.offset)

    def _whole_limits(self, answers: Answers) -> np.ndarray:
        if self._recorded is None:
            return self._limits(scores(self._state), answers)
        if self._numeric:
            return self._recorded * (_spreads(answers)[:, None] + coverage.offset(self._state))
        return np.full(answers.near.outcome_type.group_count, self._recorded)

    def _partial_limits(
        self, answers: Answers, absent: frozenset[str], lacking: frozenset[str]
    ) -> np.ndarray:
        """By held-out cases. Where only the kept ones are left, which are no fair sample, it is by
        what the curves know: the spread of a number, or the probabilities.
        """
        state, curves = self._state, self._state.model.reuse.curves
        if curves is None or not partial.is_bare(state):
            return self._limits(self._checked(_partial_scores(state, absent, lacking)), answers)
        if self._numeric:
            return ndtri((1 + self._level) / 2) * np.array([curves.deviation(lacking)])
        surprises = _surprises(answers)
        likeliest_first = -np.sort(-answers.probabilities, axis=1)
        last = (likeliest_first.cumsum(axis=1)[:, :-1] < self._level).sum(axis=1, keepdims=True)
        return np.take_along_axis(np.sort(surprises, axis=1), last, axis=1)

    def _allowing_for_absence(self, answers: Answers, queries: Queries) -> np.ndarray:
        """The limits of each query. A partial one's scores are of cases that the measure may have
        learnt from, so it gets no less than the limits of a whole one.
        """
        state = self._state
        whole = self._whole_limits(answers)
        limits = np.broadcast_to(whole, (len(answers.near), whole.shape[-1])).copy()
        lacking = partial.unknown(state, queries)
        for names in set(lacking):
            if partial.matters(state, names) and not state.model.scales.basic_bounds:
                rows = np.array([each == names for each in lacking])
                own = self._partial_limits(answers, queries.absent, names)
                limits[rows] = np.maximum(limits, own)[rows]
        return limits

    def __call__(self, answers: Answers, queries: Queries) -> Sequence[Any]:
        """For each query, its [low, high] or its set."""
        limits = self._allowing_for_absence(answers, queries)
        if self._numeric:
            scale = _scale(self._state.model)
            ranges = scale.outcomes(scale.of(answers.targets)[:, None] + limits * [-1, 1]).tolist()
        else:
            inside = _surprises(answers) <= limits
            if not self._state.model.scales.basic_bounds:
                inside[np.arange(len(inside)), answers.winners] = True
            label = answers.near.outcome_type.label
            ranges = [set(map(label, np.flatnonzero(each).tolist())) for each in inside]
        return corrected_ranges(ranges, answers, self._level)
