"""`select`: run a method under the expert's rules, at a size that is given or validated."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal

import attrs
import numpy as np

from cbr import evaluation
from cbr.cases import CaseBase, Id
from cbr.cycle.aliases import K
from cbr.cycle.crossvalidation import CrossValidation, Fold
from cbr.cycle.engine import Engine, check_engine
from cbr.cycle.inner import engine_at, state_of
from cbr.cycle.state.snapshot import State
from cbr.errors import InputError, warn
from cbr.maintenance.plans.plan import Plan, propose
from cbr.maintenance.selection.problem import Options, Problem, with_pruned
from cbr.maintenance.selection.repeating import selected, solved
from cbr.outcomes.costs import ClassWeights
from cbr.progress import track

DEFAULT_SHARE = 0.1
# Enough held-out cases to tell accuracy to within a point. A large base needs only some folds.
HELD_OUT = 2000
_GROWTH = 1.6
# The sizes on a plan's curve, as multiples of its own.
_AROUND = (1 / 16, 1 / 4, 2)
_LARGEST_TRIED = 2000


class Curve:
    """Held-out scores by size. The measure is fitted again within each fold."""

    def __init__(self, state: State, options: Options) -> None:
        cases = state.index.cases
        cases = cases.take(np.delete(np.arange(len(cases)), cases.positions(options.drop)))
        seeded, _ = state.model.configured(random_state=options.random_state)
        self._validation = CrossValidation.of(attrs.evolve(state, model=seeded), HELD_OUT, cases)
        self._options = options
        self._scores: dict[int, float] = {}
        self._folds: dict[int, list[Fold]] = {}
        self.sizes: list[int] = []

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_folds": {}}

    def folds_at(self, size: int) -> list[Fold]:
        if size not in self._folds:
            self._folds[size] = self._validation.at(size, partial(selected, self._options))
        return checked_folds(self._folds[size])

    def at(self, size: int) -> float:
        if size not in self._scores:
            folds = self.folds_at(size)
            scores = [evaluation.score(engine_at(state), test) for state, test in folds]
            self._scores[size] = float(np.average(scores, weights=[len(x.test) for x in folds]))
        return self._scores[size]

    def __call__(self) -> dict[int, float]:
        for size in track(self.sizes, "Validating sizes"):
            self.at(size)
        return self._scores


def checked_folds(folds: list[Fold]) -> list[Fold]:
    if not folds:
        raise InputError("The base has too few cases to validate a size.")
    return folds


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
    kept, tuned = solved(state, problem)
    most = min(everything * 2 // 3 + 1, _LARGEST_TRIED)
    around = (min(max(round(len(kept) * factor), problem.least, 2), most) for factor in _AROUND)
    curve.sizes = sorted({*around, len(kept), everything})
    return propose(state, kept, (tuned.k, tuned.calibration), options, curve, reconsider)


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
        start: a plan or ids, which the method "energy" changes as little as the size allows. Give
            the last plan after a correction, so that a person need not read a whole new one.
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
    if start is None:
        state = state_of(engine)
        curated = reconsider and len(state.index) < len(state.known()[0])
        start = state.index.cases.ids if curated else []
    options = attrs.evolve(options, start=start.kept if isinstance(start, Plan) else start)
    return planned(engine, options, reconsider=reconsider)
