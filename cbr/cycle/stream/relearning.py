"""When an engine learns again by itself, and the changes that then end a transaction.

A fit costs about as much as it has cases. One is due when they have grown by half, so the cost
for each stays constant. A fit that comes sooner is paid for out of a like allowance: see `Record`.
"""

from collections.abc import Sequence

import attrs
import numpy as np

from cbr.cases import CaseBase
from cbr.cycle.state.erasing import bounding_archive
from cbr.cycle.state.snapshot import REMOVED, Change, State
from cbr.cycle.stream.record import ERROR, OVERHEAD
from cbr.cycle.stream.testing import is_quick, lessons, testing
from cbr.cycle.trust import familiarity
from cbr.errors import CBRError, warn

# Cases are tested this many at a time, which costs a tenth of testing each alone.
BATCH = 16
# A program that changes fewer cases than this keeps its model.
FEWEST_CHANGES = 32
_GROWTH = 0.5
# The debt, in whole fits, up to which one may come early. So three can follow each other closely.
_MOST_DEBT = 2
# The latest errors are compared with those before, and must be this many standard errors worse.
_LATEST, _BEFORE, _WORSE = 64, 500, 3.0
# A level is new if it has this many cases since the fit, and this share of them, so that it is not
# just one of very many. It must also have grown by half, and be so many times as common as it was.
_NEW_CASES, _NEW_SHARE, _COMMONER = 5, 0.04, 3
# The factors by which the span of a column shrinks when an outlier is corrected, and grows when its
# gaps are filled. Less than that leaves a difference meaning about the same.
_OUTLYING, _FILLED = 4.0, 1.5


def _has_new_level(cases: CaseBase, count: int) -> bool:
    """Among the last `count` cases."""
    table = cases.situations
    for column in (table.data[j] for j, x in enumerate(table.attributes) if x.kind == "category"):
        codes, counts = np.unique(column[-count:], return_counts=True, equal_nan=False)
        common = counts >= max(_NEW_CASES, _NEW_SHARE * count)
        for code, new in zip(codes[common], counts[common], strict=True):
            old = np.count_nonzero(column[:-count] == code)
            if 2 * new > old and new / count > _COMMONER * old / max(1, len(column) - count):
                return True
    return False


def _is_worse(state: State) -> bool:
    count = min(state.record.changed, _LATEST)
    errors = state.record.tests[-count - _BEFORE :, ERROR].astype(np.float64)
    errors = errors[~np.isnan(errors)]
    if len(errors) < count + FEWEST_CHANGES:
        return False
    before, latest = errors[:-count], errors[-count:]
    doubt = errors.std() * np.sqrt(1 / len(before) + 1 / count)
    return bool(latest.mean() - before.mean() > _WORSE * doubt)


def _span(state: State, column: int) -> float:
    """Half of it, which cannot overflow. A column that is not there has none."""
    values = state.everything.situations.data[column : column + 1, state.status != REMOVED] / 2
    values = values[~np.isnan(values)]
    return float(np.ptp(values)) if len(values) else 0.0


def _is_stretched(before: State, state: State) -> bool:
    """Whether updates have filled a column of numbers, or corrected an outlier in one."""
    events = (state.history[at] for at in range(len(before.history), len(state.history)))
    former = [pair for x in events if x.action == "update" for pair in x.detail["from"].items()]
    edited = {name for name, _ in former}
    filled = {name for name, value in former if value is None}
    for column, attribute in enumerate(state.everything.schema.attributes):
        if attribute.name in edited and not attribute.coded:
            old, new = _span(before, column), _span(state, column)
            if new < old / _OUTLYING or (attribute.name in filled and old < new / _FILLED):
                return True
    return False


def _reason(before: State, state: State, actions: set[str]) -> str | None:
    record = state.record
    size = int(np.count_nonzero(state.status != REMOVED))
    enough = record.changed >= FEWEST_CHANGES
    if enough and record.changed >= _GROWTH * (size - record.changed):
        return "many cases have changed"
    if record.debt > _MOST_DEBT * (size + OVERHEAD):
        return None
    if "update" in actions and _is_stretched(before, state):
        return "the range of a column has changed"
    if not enough or "test" not in actions:
        return None
    if _is_worse(state):
        return "the answers got worse"
    is_new = _has_new_level(state.everything, min(record.changed, _BEFORE))
    return "a new kind of case came" if is_new else None


def _relearning(state: State, reason: str) -> Change:
    """All is worked out here, so that no query has to."""
    detail = {"by": "relearning", "because": reason}
    try:
        change = state.refitted(anew=not state.model.by_hand)
        model, index = change.model, change.index
        assert model is not None and index is not None
        if model.calibration().recency and (old := state.model.calibration()).recency:
            model = model.recalibrated(recency=old.recency, strength=old.strength)  # of true tests
        elif taught := lessons(state, model):
            model = model.recalibrated(**taught)
        model = attrs.evolve(model, by_hand=state.model.by_hand)
        change = attrs.evolve(change, model=model, detail=detail)
        if state.model.scales.closeness:
            familiarity.settle(attrs.evolve(state, model=model, index=index))
    except CBRError as error:
        warn(f"The engine could not learn again, and keeps its model. {error}")
        return Change("refit", detail=detail | {"failed": type(error).__name__})
    return change


def before_change(state: State, change: Change) -> Change | None:
    """The tests that must come first, because the change brings a model that has met the cases."""
    old, new = state.model, change.model
    refits = new is not None and new.plugins is not old.plugins
    if new is not None and change.action == "purge" and new.calibration is old.calibration:
        # It has tuned nothing, so only what learns from outcomes has met them.
        refits &= old.measure.learned or old.plugins.get("adapt") is not None
    return testing(state) if refits and state.record.waiting else None


def upkeep(before: State, state: State, changes: Sequence[Change]) -> Change | None:
    """What a transaction that led from one state to the other is still to do, if anything."""
    model, record = state.model, state.record
    if purge := bounding_archive(state):
        return purge
    if not model.recipe.relearn or model.provisional:
        return None
    if record.waiting >= BATCH and state.everything.schema.outcome and is_quick(state):
        return testing(state)
    actions = {change.action for change in changes}
    # What follows passes over all the cases, which is too much for each retain.
    routine = actions <= {"retain", "prune"} and len(changes) < BATCH and record.changed % BATCH
    if routine or not record.changed:
        return None
    if state.is_abridged or model.scales.abridged or not len(state.index):
        return None
    reason = _reason(before, state, actions)
    return None if reason is None else _relearning(state, reason)
