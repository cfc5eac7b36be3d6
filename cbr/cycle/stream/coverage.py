"""The bound of intervals and outcome sets, from the scores in the track record."""

import math

import numpy as np

from cbr.cycle.state.snapshot import State
from cbr.cycle.stream.record import ERROR, FEWEST_SCORES

# The latest tests that may widen a bound, and by how many standard deviations they must miss.
_LATEST = 100
_DOUBT = 1.5


def offset(state: State) -> float:
    """What a number's spread is raised by: the usual error of late, on the scale of the curves.

    So a score has no unit, and those of one fit hold for the next.
    """
    outcomes = state.everything.outcomes[: len(state.everything) - state.record.waiting][-_LATEST:]
    errors = state.record.tests[-_LATEST:, ERROR].astype(np.float64)
    errors = errors[~np.isnan(errors)]
    if not len(outcomes):
        return 1.0
    usual = (np.median(errors) or errors.mean()) if len(errors) else outcomes.std() / 4
    curves = state.model.reuse.curves
    if curves is not None and curves.link.scale is not None and curves.link.scale.logarithmic:
        usual /= np.median(np.abs(outcomes)) or 1.0
    return float(usual) or 1.0


def ranked(scores: np.ndarray, level: float) -> float:
    rank = max(1, math.ceil(round((len(scores) + 1) * level, 9)))
    return float(np.sort(scores)[rank - 1]) if rank <= len(scores) else math.inf


def recorded_bound(state: State, level: float) -> float | None:
    """The greatest score that is admitted; None where the record cannot say."""
    scores = state.record.scores()
    if len(scores) < FEWEST_SCORES or not state.model.follows_record:
        return None
    bound = ranked(scores, level)
    if bound == math.inf:
        return None
    latest = scores[-_LATEST:]
    if (latest <= bound).mean() < level - _DOUBT * math.sqrt(level * (1 - level) / len(latest)):
        # A class that no case had has an infinite score, and no set could have held it.
        bound = max(bound, min(ranked(latest, level), latest[latest < np.inf].max(initial=0)))
    return bound
