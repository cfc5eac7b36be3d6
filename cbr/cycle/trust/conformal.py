"""Intervals and sets of outcomes that hold the truth at a stated rate, by conformal prediction.

Cases that nothing was fitted on are answered, and each gets a score of how badly. A query's
interval or set is the outcomes whose score would not exceed that of rank ⌈(n + 1) × level⌉.
"""

import math
from collections.abc import Sequence
from typing import Any, cast

import attrs
import numpy as np

from cbr.cycle.crossvalidation import CrossValidation
from cbr.cycle.model import Model
from cbr.cycle.reuse import Answers
from cbr.cycle.state.snapshot import State
from cbr.cycle.stream import coverage
from cbr.cycle.trust.scales import Scores
from cbr.cycle.tuning import each_block, for_tuning
from cbr.energy.adapted.expected import Scale
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.errors import InputError, check_number, warn
from cbr.kernels.rounding import round_keys, row_sums
from cbr.similarity.index import CaseIndex
from cbr.validation.references import References

_ENOUGH = 1000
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
    known = References.all_of(CaseIndex(cases, state.index.measure), state.model.reuse.grouping)
    sample = known.sample(_ENOUGH // 2, state.model.seed)
    _, spreads = _judged(state.model, state.index, sample.against(active, len(cases)))
    return float(spreads.mean()) if spreads.any() else 1.0


def _held_out(state: State) -> np.ndarray:
    """As `_judged`, on cases that nothing was fitted on."""
    model, (cases, active) = state.model, state.known()
    if len(active) < 1 + (len(active) == len(cases)):
        return np.zeros((2, 0))
    # Where nearly all cases are kept, the choice of them flatters none.
    selected = len(active) < _NEARLY_ALL * len(cases)
    if not (model.measure.learned or model.reuse.curves or selected):
        return _judged(model, *for_tuning(model.reuse, state.index, [model.k], model.seed))
    fixed = attrs.evolve(state, model=model.configured(k=model.k)[0])
    validation = CrossValidation.of(fixed, _ENOUGH)
    found, unit = [np.zeros((2, 0))], _usual_spread(state)
    for again, test in validation.as_curated(fixed) if selected else validation.at(None, None):
        references = References.apart(again.index, test)
        references = references.sample(2 * _ENOUGH, model.seed)
        found.append(_judged(again.model, again.index, references, _scale(model)))
        found[-1][1] *= unit / _usual_spread(again)
    return np.hstack(found)


def _scale(model: Model) -> Scale:
    """That on which errors are of a like size: where effects multiply, the logarithm."""
    curves = model.reuse.curves
    return (curves and curves.link.scale) or Scale(logarithmic=False, noise=1.0, least=-np.inf)


def _spreads(answers: Answers) -> np.ndarray:
    """The mean distance of each query's outcomes from its answer, as the energy weighs them.

    Under adaptation by curves it is their mean residual, on the scale of the curves.
    """
    near = answers.near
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


def _judged(
    model: Model, index: CaseIndex, references: References, scale: Scale | None = None
) -> np.ndarray:
    """(2, references): how badly each is answered, and its spread."""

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
            own = np.where(targets == truth[:, None], numbers, np.nan)
            found.append(np.array([np.fmin.reduce(own, axis=1, initial=np.inf), 0 * rows]))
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


def scores(state: State) -> Scores:
    """The model's own, worked out if they are not yet known."""
    scales = state.model.scales
    if scales.scores is None:
        errors, spreads = _held_out(state)
        numeric = len(errors) and state.index.outcome_type.interpolates
        scales.scores = _scaled(errors, spreads) if numeric else Scores(np.sort(errors))
    return scales.scores


def checked_level(level: float) -> float:
    if check_number("level", level, positive=True, most=1) == 1:
        raise InputError("level must be below 1: no number of cases can promise every outcome.")
    return float(level)


class Bound:
    """The greatest score that an interval or a set admits, at one level."""

    def __init__(self, state: State, level: float, *, numeric: bool) -> None:
        level = checked_level(level)
        outcome_type = state.index.outcome_type
        if outcome_type.bounded:
            raise InputError("A solution has no intervals or outcome sets. See its familiarity.")
        if outcome_type.interpolates != numeric:
            asked, other = ("intervals", "outcome sets")[:: 1 if numeric else -1]
            raise InputError(f"An outcome that is a {outcome_type.noun} has {other}, not {asked}.")
        self.scale = _scale(state.model)
        if (recorded := coverage.recorded_bound(state, level)) is not None:
            self.score = recorded
            self.offset = coverage.offset(state) if numeric else 1.0
            return
        values, self.offset = scores(state)
        rank = math.ceil(round((len(values) + 1) * level, 9))
        self.score = values[max(rank, 1) - 1] if max(rank, 1) <= len(values) else math.inf
        if self.score == math.inf:
            needed = math.ceil(round(level / (1 - level), 6))
            cause = f"it takes {needed:,}, and there are {len(values):,}"
            if rank <= len(values):
                cause = "too many of them have an outcome that the others do not offer"
            result = "intervals are unbounded" if numeric else "sets hold every outcome"
            warn(f"Too few left-out cases support a level of {level:g}: {cause}. The {result}.")

    def __call__(self, answers: Answers) -> Sequence[Any]:
        """For each query, its [low, high] or its set."""
        near = answers.near
        if near.outcome_type.interpolates:
            reach = self.score * (_spreads(answers) + self.offset)
            centres = self.scale.of(answers.targets)
            return self.scale.outcomes(np.column_stack([centres - reach, centres + reach])).tolist()
        inside = _surprises(answers) <= self.score
        chosen = map(np.compress, inside, np.broadcast_to(near.candidates, inside.shape))
        return [set(map(near.outcome_type.label, each)) for each in chosen]
