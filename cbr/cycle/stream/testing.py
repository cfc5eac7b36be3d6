"""Answering the retained cases as they would have been answered before they came."""

from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from cbr.cases import CaseBase, Id
from cbr.cycle.answering.answers import Answers, Calibration
from cbr.cycle.model import Model
from cbr.cycle.state.snapshot import ACTIVE, REMOVED, Change, State
from cbr.cycle.stream import coverage
from cbr.cycle.stream.record import CONSTANT, COVERED, ERROR, LEVEL, SCORE, UNFAMILIAR, untested
from cbr.cycle.trust import conformal, familiarity, scales
from cbr.cycle.tuning import each_block
from cbr.energy.adapted.energy import Adapted
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.errors import CBRError
from cbr.search.base import LeftOut
from cbr.similarity.index import CaseIndex
from cbr.validation.folds import Grouping
from cbr.validation.references import References

# Of a bulk of cases, only so many of the last are tested. A plugin written in Python gets fewer.
_MOST_TESTED, _MOST_IN_PYTHON = 5000, 100
# The constant answer is that of so many cases, spread evenly over the earlier ones.
_MOST_FOR_CONSTANT = 5000
# So many of the latest cases may tune a model, if they gain this many standard errors by it.
_FEWEST_TEACHING, _MOST_TEACHING, _CLEARLY = 32, 600, 2.5


def _base(state: State, count: int) -> CaseIndex:
    """The active cases, with those that were archived since the first of the last `count` came.

    A policy that chose them had seen the outcomes that are to be answered.
    """
    first = state.everything.id_list[-count]
    archived: list[Id] = []
    for at in reversed(range(len(state.history))):
        event = state.history[at]
        if event.action == "retain" and first in event.ids:
            break
        if event.action in ("prune", "remove"):
            archived += event.ids
    if not archived:
        return state.index
    seen = state.status == ACTIVE
    seen[state.everything.positions(set(archived))] = True
    seen[-count:] = True
    return state.index_of(seen)


def _earlier(cases: CaseBase, count: int, grouping: Grouping) -> LeftOut:
    """Each of the last cases sees those of other groups before it: in time, if there is one."""
    places = np.arange(len(cases))
    if (times := grouping.times(cases)) is not None:
        places[np.argsort(times, kind="stable")] = np.arange(len(cases))
    groups = grouping.groups(cases)
    groups = np.arange(len(cases)) if groups is None else groups
    return LeftOut(groups, groups[-count:], places, places[-count:])


def _references(state: State, count: int) -> tuple[CaseIndex, References]:
    index = _base(state, count)
    reuse = state.model.reuse
    own = np.arange(len(index) - count, len(index))
    ids = np.full(count, None)  # no part of the measure has met them
    asked = index.cases.situations.take(own), index.points.take(own), index.targets(own)
    if reuse.energy.uses_pairs and reuse.takes_whole(index):
        # CoAT shares its work on a whole base among queries, so they must all see the same.
        before = index.take(np.arange(len(index) - count), same_classes=True)
        return before, References(*asked, np.full(count, -1), ids)
    return index, References(*asked, own, ids, _earlier(index.cases, count, reuse.grouping))


def _unfamiliar(state: State, count: int) -> np.ndarray:
    known = state.status[-count:] != REMOVED
    found = np.full(count, np.nan)
    if known.any():
        found[known] = familiarity.on_arrival(state, int(known.sum())) < scales.UNFAMILIAR
    return found


def _tests(state: State, count: int, patient: bool) -> tuple[np.ndarray, dict[str, object]]:
    """Of the last cases, and what they teach of recency: see `Model.recalibrated`."""
    model = state.model
    tests = untested(count)
    index, references = _references(state, count)
    calibration = model.calibration()
    kind = index.outcome_type
    offset = coverage.offset(state) if kind.interpolates else 1.0

    def answered(near: Neighbourhoods) -> Answers:
        near.ids = None
        return Answers(model.reuse.energy, near, model.calibration)

    before = state.everything.outcomes[: -state.record.waiting]
    before = kind.foreign_targets(before[:: len(before) // _MOST_FOR_CONSTANT + 1])
    before = before[kind.knows(before)]
    constant = kind.baseline(before) if len(before) else references.truth[0]
    bound = coverage.recorded_bound(state, LEVEL)
    held_out = None
    if bound is None and not kind.bounded:
        held_out = conformal.scores(state) if patient else model.scales.scores
    follower: Adapted | None = None
    for rows, answers in each_block(model.reuse, index, references, answered):
        truth = references.truth[rows]
        outcomes = answers.near.outcome_type
        tests[rows, ERROR] = outcomes.errors(answers.targets, truth).clip(max=1e38)
        tests[rows, CONSTANT] = outcomes.errors(np.full(len(rows), constant), truth).clip(max=1e38)
        if not kind.bounded:
            tests[rows, SCORE] = conformal.nonconformity(model, answers, truth, offset)
        if bound is not None:
            tests[rows, COVERED] = tests[rows, SCORE] <= bound
        elif held_out is not None:
            scores = conformal.nonconformity(model, answers, truth, held_out.offset)
            tests[rows, COVERED] = scores <= coverage.ranked(held_out.values, LEVEL)
        if calibration.recency and model.follows_record and isinstance(answers.energy, Adapted):
            follower = follower or answers.energy
            follower = follower.followed(answers.near, truth, calibration.bandwidth)
    tests[:, UNFAMILIAR] = _unfamiliar(state, count)
    if follower is None:
        return tests, {}
    return tests, {"recency": list(follower.recency), "strength": follower.strength}


def _is_sorted(targets: np.ndarray) -> bool:
    """Whether cases came by their outcomes: in rising or falling order, or one class at a time."""
    steps = np.diff(targets)
    if targets.dtype.kind == "f":
        return bool((steps >= 0).all() or (steps <= 0).all())
    return bool(np.count_nonzero(steps) < len(np.unique(targets)))


def lessons(state: State, successor: Model) -> dict[str, Any]:
    """The fields of a calibration, its own or a new fit's, that a model's tests know better.

    A fit leaves out cases at random, so their like remain, and the curves seem to hold. Cases that
    came after a fit show how far they hold for what comes next.
    """
    model, fitted = state.model, successor.calibration()
    # Under a time, `Adapted.followed` does this with each batch of tests.
    if fitted.recency or model.provisional or not (model.follows_record and is_quick(state)):
        return {}
    energy, curves = model.reuse.energy, model.reuse.curves
    if not (isinstance(energy, Adapted) and curves and energy == successor.reuse.energy):
        return {}
    record = state.record
    count = min(record.changed, len(record.tests) + record.waiting, _MOST_TEACHING)
    latest = state.everything.id_list.take(range(-count, 0))
    count -= np.flatnonzero(curves.measure.learnt_from(latest)).max(initial=-1) + 1
    if count < _FEWEST_TEACHING:
        return {}
    index, references = _references(state, count)
    if _is_sorted(references.truth):
        return {}

    def unmet(near: Neighbourhoods) -> Neighbourhoods:
        near.ids = None
        return near

    rows, blocks = zip(*each_block(model.reuse, index, references, unmet), strict=True)
    truths = [references.truth[each] for each in rows]

    def errors(calibration: Calibration) -> np.ndarray:
        answers = [Answers(energy, near, lambda: calibration).targets for near in blocks]
        return index.outcome_type.errors(np.hstack(answers), np.hstack(truths))

    taught = energy.tuned(blocks, truths, selected=False)
    # By the log loss, mere boldness would win for as long as no answer is wrong.
    gains = errors(fitted) - errors(attrs.evolve(fitted, **taught))
    return taught if gains.mean() > _CLEARLY * gains.std() / np.sqrt(len(gains)) else {}


def _is_lesson_due(state: State) -> bool:
    """Each time the changes since the fit double, and later at even steps. So the cost is even."""
    now = state.record.changed
    before = max(0, now - state.record.waiting)
    crosses = now // _MOST_TEACHING > before // _MOST_TEACHING
    return crosses or (now < _MOST_TEACHING and now.bit_length() > before.bit_length())


def is_quick(state: State) -> bool:
    """Whether tests cost so little that they are run as the cases come."""
    return state.model.reuse.is_compiled(state.index)


def testing(state: State, *, patient: bool = False) -> Change:
    """The tests of all the cases that are waiting. Those that cannot be answered stay untested.

    Only if `patient` are the few fits made that the first intervals of a model take. Such a caller
    reads the tests alone, so nothing is tuned for it.
    """
    tests = untested(state.record.waiting)
    taught: dict[str, object] = {}
    if state.everything.schema.outcome is None or state.model.provisional:
        return Change("test", tests=tests)
    most = _MOST_TESTED if is_quick(state) else _MOST_IN_PYTHON
    if (count := min(len(tests), most, len(state.everything) - 1)) > 0:
        # A plugin that fails on these cases says so when it is asked about them.
        with suppress(CBRError):
            tests[-count:], taught = _tests(state, count, patient)
            if not patient and _is_lesson_due(state):
                taught |= lessons(state, state.model)
    return Change("test", tests=tests, detail=taught)
