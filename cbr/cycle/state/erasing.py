"""Erasing cases, so that neither the base nor what was fitted gives their values away."""

from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from cbr import codec, registry
from cbr.cases import CaseBase, Id, Table
from cbr.cases.copies import fingerprints
from cbr.cycle.model import Model
from cbr.cycle.recipe import PLUGINS
from cbr.cycle.state.snapshot import ACTIVE, PRUNED, REMOVED, Change, State
from cbr.cycle.trust import assessment
from cbr.errors import CBRError
from cbr.similarity.base import Similarity

# The keys under which a fitted state holds the distance between a column's extremes.
_SPANS = frozenset({"range", "span", "spreads"})
# A blurred number is a whole power of this, and so within 0.6% of the true one.
_STEP = 2 ** (1 / 64)
# Two fits are compared on the pairs of so many cases, which a plugin in Python scores at once too.
_COMPARED = 32
# Keys that stretch by less than this stay within a step of the bandwidths that tuning tries.
_STRETCH = 2**0.5


def _numbers(cases: CaseBase) -> list[np.ndarray]:
    """The known values of each column of numbers or dates."""
    return [
        column[~np.isnan(column)]
        for table in (cases.situations, cases.extras)
        for attribute, column in zip(table.attributes, table.data, strict=True)
        if not attribute.coded
    ]


def _is_telling(number: float) -> bool:
    """A number of up to three digits is in any file by chance."""
    return bool(np.isfinite(number)) and (abs(number) >= 1000 or float(f"{number:.3g}") != number)


class _Blur:
    """Coarsens what a fitted state holds of erased cases: spans, and values past the others."""

    def __init__(self, erased: CaseBase, staying: CaseBase) -> None:
        self.found = False
        self._spans: set[float] = set()
        self._extremes: set[float] = set()
        for gone, left in zip(_numbers(erased), _numbers(staying), strict=True):
            low, high = left.min(initial=np.inf), left.max(initial=-np.inf)
            self._spans.add(float(high - low))
            self._extremes.update(gone[(gone < low) | (gone > high)].tolist())

    def __call__(self, state: Any, key: str = "") -> Any:
        if isinstance(state, dict):
            return {name: self(x, key if key in _SPANS else name) for name, x in state.items()}
        if isinstance(state, list):
            return [self(item, key) for item in state]
        if isinstance(state, np.ndarray) and key == "knots":
            return self._knots(state)
        if not isinstance(state, float) or not _is_telling(state):
            return state
        if state not in self._extremes and (key not in _SPANS or state in self._spans):
            return state
        blurred = float(np.sign(state) * _STEP ** round(np.log(abs(state)) / np.log(_STEP)))
        self.found |= blurred != state
        return blurred

    def _knots(self, knots: np.ndarray) -> np.ndarray:
        """A knot moves by less than an eighth of the way to the next, so the order stays."""
        gaps = np.abs(np.diff(knots, prepend=-np.inf, append=np.inf))
        knots = knots.copy()
        for at, knot in enumerate(knots.tolist()):
            gap = min(gaps[at], gaps[at + 1], abs(knot))
            if gap and knot in self._extremes and _is_telling(knot):
                step = 2 ** np.floor(np.log2(gap)) / 4
                knots[at], self.found = (knot // step + 0.5) * step, True
        return knots

    def plugin(self, plugin: Any) -> Any:
        """A blurred copy, or None if the plugin tells nothing, or no file could hold it."""
        before, self.found = self.found, False
        try:
            data = codec.encode(plugin, registry.describe)
            copy = codec.decode(data, lambda x: registry.rebuild(x | {"state": self(x["state"])}))
        except CBRError:
            self.found = False
        changed, self.found = self.found, self.found or before
        return copy if changed else None


def _versions(state: State, ids: list[Id]) -> CaseBase:
    """Those cases as they are, and as they were before each update."""
    cases, erased = state.everything, set(ids)
    versions = cases.take(cases.positions(ids))
    for event in state.history:
        if event.action == "update" and (id := event.ids[0]) in erased:
            versions = versions.extended(cases.coded_case(cases[id] | event.detail["from"], id))
    return versions


def _blurred(model: Model, blur: _Blur) -> Model:
    settings = {name: blur.plugin(model.given(name)) for name in PLUGINS}
    asked = model.recipe.changed(**settings)
    model = model.replaced(**{name: asked.plugin(name) for name in settings if settings[name]})
    plain = blur.plugin(model.scales.plain) or model.scales.plain
    return attrs.evolve(model, scales=attrs.evolve(model.scales, plain=plain))


def _usual_drop(measure: Similarity, table: Table) -> float:
    """The median by which a row's key with another falls short of that with itself."""
    points = measure.encode(table)
    keys = measure.keys(points, points)
    return float(np.median(np.abs(keys.diagonal()[:, None] - keys)))


def _kinds(model: Model) -> tuple[object, ...]:
    curves = model.reuse.curves
    logarithmic = bool(curves and curves.link.scale and curves.link.scale.logarithmic)
    return type(model.measure), type(model.reuse.energy), curves is None, logarithmic


def _keeps_units(state: State, fresh: Model, known: CaseBase) -> bool:
    """Whether what was tuned for the state's model holds for a new fit on those cases.

    A bandwidth is in the units of the keys, and a conformal score in those of the errors.
    """
    if _kinds(state.model) != _kinds(fresh):
        return False
    prints = fingerprints(known.situations, named=False)
    count = min(_COMPARED, len(known))
    some = known.take(np.argpartition(prints, count - 1)[:count])
    # The old measure reads them in the old coding.
    former = state.everything.take(state.everything.positions(some))
    old = _usual_drop(state.model.measure, former.situations)
    new = _usual_drop(fresh.measure, some.situations)
    return max(old, new) <= _STRETCH * min(old, new)


def _relearnt(state: State, model: Model, known: CaseBase, active: np.ndarray) -> Model:
    """The same kind of model, fitted again, and tuned again if it must be. `active` is a mask."""
    fresh, _ = model.learnt(known, anew=True, same_kinds=not model.provisional)
    provisional = model.provisional or fresh.provisional or not len(known)
    if provisional or not _keeps_units(state, fresh, known):
        fresh, _ = fresh.fitted(known, np.flatnonzero(active), anew=False)
    return attrs.evolve(fresh, provisional=provisional)


def _erasing(state: State, ids: list[Id], model: Model, *, relearn: bool | None) -> Change:
    """`relearn` says whether to fit the plugins again, or is None for only if they tell a value.

    Where they are not, or cannot be, what they tell is blurred.
    """
    staying = np.delete(np.arange(len(state.everything)), state.everything.positions(ids))
    cases, status = state.everything.take(staying).compacted(), state.status[staying]
    known = cases.take(np.flatnonzero(status != REMOVED))
    model.calibration()  # or it would hold on to the cases that it has yet to be fitted on
    blur = _Blur(_versions(state, ids), known)
    model = _blurred(model, blur)
    too_few = model.curated and len(known) < len(state.retired) + len(ids)
    too_few = too_few and model.most_archived is None
    wanted = blur.found if relearn is None else relearn
    if model.provisional or (wanted and not too_few and not model.by_hand):
        with suppress(CBRError):  # the rest are too few to learn from, so the blurred fit serves
            model = _relearnt(state, model, known, status[status != REMOVED] == ACTIVE)
    active = cases if (status == ACTIVE).all() else cases.take(np.flatnonzero(status == ACTIVE))
    bound, index = model.learnt(active, anew=False)
    model = attrs.evolve(bound, shares=model.shares, scales=model.scales)
    return Change("purge", ids, cases, model=model, index=index)


def purging(state: State, ids: list[Id]) -> Change:
    """A mean or a learned weight would give a value away too, so all is learnt again."""
    return _erasing(state, ids, state.model, relearn=True) if ids else Change("purge")


def erasing_archive(state: State) -> Change:
    """The pruned cases are what the model has learnt from, so it cannot learn again
    without them. Those that are corrections stay, because they still answer.
    """
    leaving = state.status != ACTIVE
    leaving[state.everything.positions(state.corrections([PRUNED]))] = False
    ids = state.everything.id_list.take(np.flatnonzero(leaving).tolist())
    if not ids:
        return Change("purge")
    if (state.status[leaving] == PRUNED).any():
        return _erasing(state, ids, assessment.without_archive(state), relearn=False)
    return _erasing(state, ids, state.model, relearn=None)


def bounding_archive(state: State) -> Change | None:
    """Erase the oldest pruned cases, if the retain policy keeps fewer. Marked ones stay.

    An erasure rewrites the file, so it makes room for a quarter more.
    """
    most = state.model.most_archived
    if most is None or np.count_nonzero(state.marks == PRUNED) <= most:
        return None
    cases, spare = state.everything, state.status == PRUNED
    spare[cases.positions(frozenset().union(*state.tags.values()))] = False
    oldest = np.flatnonzero(spare)
    if len(oldest) <= most:
        return None
    if (times := state.model.recipe.grouping.times(cases)) is not None:
        oldest = oldest[np.argsort(times[oldest], kind="stable")]
    ids = cases.id_list.take(oldest[: len(oldest) - most * 3 // 4].tolist())
    change = _erasing(state, ids, state.model, relearn=False)
    return attrs.evolve(change, detail={"by": "budget", "archive": most})
