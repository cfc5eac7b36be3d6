"""`select`: run a method under the expert's rules, at a size that is given or validated."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

import attrs
import numpy as np

from cbr import evaluation, registry
from cbr.cases import CaseBase, Id
from cbr.cases.casebase import to_ids
from cbr.cycle.engine import Engine, check_engine
from cbr.cycle.inner import engine_at, state_of
from cbr.cycle.state.snapshot import State
from cbr.errors import InputError, PluginError, warn
from cbr.lazy import cached_property
from cbr.maintenance.plans.plan import Plan, propose
from cbr.maintenance.selection.by_energy import ByEnergy
from cbr.maintenance.selection.problem import (
    Choice,
    Method,
    Options,
    Problem,
    is_selectable,
    with_pruned,
)
from cbr.outcomes.costs import ClassWeights
from cbr.progress import track
from cbr.typing import K

DEFAULT_SHARE = 0.1
_FOLDS = 5
# Enough held-out cases to tell accuracy to within a point. A large base needs only some folds.
_ENOUGH_HELD_OUT = 2000
_GROWTH = 1.6
# The sizes on a plan's curve, as multiples of its own.
_AROUND = (1 / 16, 1 / 4, 2)
_LARGEST_TRIED = 2000
_CORRECTIONS = {"revise", "update"}
_REQUEST = (
    "max_cases",
    "tolerance",
    "k",
    "loss",
    "margin",
    "class_weights",
    "floor",
    "random_state",
)


def _kept(state: State, problem: Problem) -> Choice:
    method = problem.options.method
    if isinstance(method, Method):
        chosen, ks = method.choose(problem)
        return Choice(problem.completed(chosen, problem.size), ks)
    with registry.blaming(method, "selection method"):
        ids = method(engine_at(state), problem.size, problem.options.random_state)
    try:
        chosen = state.index.cases.positions(to_ids(ids))
    except InputError as error:
        raise PluginError(f"The selection method {registry.label(method)}: {error}") from None
    return Choice(problem.completed(chosen, problem.size))


class Curve:
    """Held-out scores by size. The measure is fitted again within each fold."""

    def __init__(self, state: State, options: Options) -> None:
        self.state, self.options = state, options
        self.sizes: list[int] = []
        self._scores: dict[int, float] = {}
        self._engines: dict[int, list[tuple[Engine, CaseBase, CaseBase]]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_engines": {}}

    @cached_property
    def _folds(self) -> list[tuple[State, CaseBase]]:
        cases, options, found = self.state.index.cases, self.options, []
        cases = cases.take(np.delete(np.arange(len(cases)), cases.positions(options.drop)))
        model = attrs.evolve(self.state.model, abstain=None, min_familiarity=None, hooks=())
        folds = model.reuse.grouping.folds(cases, min(_FOLDS, len(cases)), options.random_state)
        # Under an order in time, the last folds are the most like what is to come.
        wanted = folds[::-1][: -(-_ENOUGH_HELD_OUT * _FOLDS // len(cases))]
        for rows, test in track(wanted, "Fitting folds"):
            if is_selectable(train := cases.take(rows)):
                fresh, index = model.fitted_to(train, anew=True)
                state = State(everything=train, index=index, model=fresh, next_id=0)
                found.append((state, cases.take(test)))
        if not found:
            raise InputError("The base has too few cases to validate a size.")
        return found

    def folds_at(self, size: int) -> list[tuple[Engine, CaseBase, CaseBase]]:
        """Each fold's engine of that size, the cases that it was made from, and its test cases."""
        if size not in self._engines:
            found = [(engine_at(state), state.everything, test) for state, test in self._folds]
            for engine, train, _ in found if size < len(self.state.index) else ():
                planned(engine, self.options.within(train, size)).apply(engine)
            self._engines[size] = found
        return self._engines[size]

    def at(self, size: int) -> float:
        if size not in self._scores:
            folds = self.folds_at(size)
            scores = [evaluation.score(engine, test) for engine, _, test in folds]
            self._scores[size] = float(np.average(scores, weights=[len(x) for *_, x in folds]))
        return self._scores[size]

    def __call__(self) -> dict[int, float]:
        for size in track(self.sizes, "Validating sizes"):
            self.at(size)
        return self._scores


@attrs.frozen
class _Selector:
    """Selects in the same way again, for the rehearsals that calibrate intervals and sets."""

    options: Options

    def __call__(self, engine: Engine, size: int, random_state: int) -> list[Id]:
        return planned(engine, self.options.within(engine.cases, size)).kept


def _sizes(least: int, most: int) -> list[int]:
    sizes = [max(2, least)]
    while sizes[-1] < most:
        sizes.append(max(sizes[-1] + 1, round(sizes[-1] * _GROWTH)))
    return [size for size in sizes if size < most] + [most]


def _size_within(curve: Curve, problem: Problem, tolerance: float) -> int:
    everything = len(problem.index)
    full = curve.at(everything)
    most = problem.size or int(problem.allowed.sum())
    sizes = _sizes(problem.least, min(most, _LARGEST_TRIED, everything * 2 // 3 + 1))
    for size in track(sizes, "Validating sizes"):
        if problem.outcome_type.within(curve.at(size), full, tolerance):
            return max(size, problem.least)
    warn(f"No smaller base was within the tolerance of the full base, so {most:,} cases are kept.")
    return most


def planned(engine: Engine, options: Options, *, reconsider: bool = False) -> Plan:
    """The one route to a smaller base, which `select` and `cbr.fit` both take."""
    state = with_pruned(state_of(engine)) if reconsider else state_of(engine)
    options, everything = options.under(state), len(state.index)
    problem, curve = Problem(state.index, state.model.reuse, options), Curve(state, options)
    if options.tolerance is not None:
        problem.size = _size_within(curve, problem, options.tolerance)
    kept, ks = _kept(state, problem)
    tuned = problem.tuned(kept, problem.ks or ks)
    most = min(everything * 2 // 3 + 1, _LARGEST_TRIED)
    around = (min(max(round(len(kept) * factor), problem.least, 2), most) for factor in _AROUND)
    curve.sizes = sorted({*around, len(kept), everything})
    plan = propose(state, kept, (tuned.k, tuned.calibration), options, curve, reconsider)
    steered = any(
        each is not None for each in (options.loss, options.margin, options.class_weights)
    )
    # A user's function may name ids, and so cannot be asked about other cases.
    if isinstance(options.method, Method) and (steered or type(options.method) is not ByEnergy):
        plan._selector = _Selector(attrs.evolve(options, keep=(), drop=(), reference=None))
    return plan


class _Last(NamedTuple):
    """An engine's latest plan: what it was for, what it began from and kept, and when."""

    request: tuple[object, ...]
    start: list[Id]
    kept: list[Id]
    events: int


_LAST: WeakKeyDictionary[Engine, _Last] = WeakKeyDictionary()


def _continued(engine: Engine, options: Options) -> Plan:
    """From the latest plan's cases, if it is the same request and cases were corrected since."""
    state, last = state_of(engine), _LAST.get(engine)
    fitted = map(id, (options.reference, state.model.measure, state.model.reuse.energy))
    asked = (getattr(options, name) for name in _REQUEST)
    request = type(options.method), *asked, *fitted, state.index.cases.ids
    if last is not None and last.request == request:
        since = {event.action for event in list(state.history)[last.events :]}
        options = attrs.evolve(options, start=last.kept if since & _CORRECTIONS else last.start)
    plan = planned(engine, options)
    _LAST[engine] = _Last(request, options.start, list(plan.kept), len(state.history))
    return plan


def select(
    engine: Engine,
    max_cases: float | None = None,
    *,
    method: str | Callable[[Engine, int | None, int], Iterable[Id]] = "energy",
    keep: Iterable[Id] = (),
    drop: Iterable[Id] = (),
    reference: CaseBase | None = None,
    tolerance: float | None = None,
    loss: Literal["log", "hinge", "mce"] | None = None,
    margin: float | None = None,
    class_weights: ClassWeights | None = None,
    floor: int = 1,
    k: K = "auto",
    start: Plan | Iterable[Id] | None = None,
    reconsider: bool = False,
    random_state: int | None = 0,
) -> Plan:
    """Plan a smaller base. The engine is not changed.

    Args:
        engine: its similarity, energy, costs, floor, pins and bans are honoured.
        max_cases: a count, or a fraction of the base. It is 0.1 unless `tolerance` is given or the
            method takes no size.
        method: a registered name, or a function `(engine, size, random_state) -> ids`.
        keep: ids that are kept whatever the method says. Applying the plan pins them.
        drop: ids that are taken to be wrong, and removed. Applying the plan bans them.
        reference: the cases to do well on; by default the base itself, each left out in turn.
        tolerance: keep the smallest base whose cross-validated accuracy is within this of the full
            base's, or whose absolute error is within this share of it.
        loss: "log", "hinge" or "mce" (minimum classification error). Numbers use absolute error.
        margin: of the hinge, in the energy's own units.
        class_weights: a weight by class, or "balanced". The kept cases then favour the heavy ones.
        floor: the least number of cases that each class keeps.
        k: the engine's k once the plan is applied; by default the one that validates best.
        start: a plan or ids, which the method "energy" changes as little as the size allows. By
            default, after a correction, it is the last plan that this engine made for the same
            request. `[]` starts afresh.
        reconsider: let the cases that maintenance archived come back. The plan then starts from the
            active ones, and a fraction is of them all.
        random_state: seeds the samples and the folds.

    Returns:
        The plan, to be read, edited and applied.

    Raises:
        InputError: if the size is too small for the classes and `keep`, an id is unknown or in both
            `keep` and `drop`, or `drop` empties a class.
        LimitError: if the method would need too much memory.

    Examples:
        >>> import cbr
        >>> cases = CaseBase.from_table({"x": range(20), "y": ["a"] * 10 + ["b"] * 10}, "y")
        >>> engine = cbr.Engine(cases)
        >>> select(engine, 4).apply(engine)
        >>> len(engine.cases), engine.solve({"x": 2}).outcome
        (4, 'a')
    """
    check_engine(engine)
    options = Options(
        max_cases=max_cases,
        method=method,
        tolerance=tolerance,
        keep=keep,
        drop=drop,
        reference=reference,
        loss=loss,
        margin=margin,
        class_weights=class_weights,
        floor=floor,
        k=k,
        random_state=random_state,
    )
    if max_cases is None and tolerance is None and getattr(options.method, "takes_size", True):
        options = attrs.evolve(options, max_cases=DEFAULT_SHARE)
    if start is None and not reconsider:
        return _continued(engine, options)
    if start is None:
        active, known = state_of(engine).index.cases, state_of(engine).known()[0]
        start = active.ids if len(active) < len(known) else []
    options = attrs.evolve(options, start=start.kept if isinstance(start, Plan) else start)
    return planned(engine, options, reconsider=reconsider)
