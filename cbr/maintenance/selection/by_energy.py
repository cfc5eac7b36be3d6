"""Selection by energy: keep the cases that most lower the loss of the others."""

from typing import NamedTuple

import attrs
import numpy as np

from cbr import resources
from cbr.cycle.reuse import Calibration, Reuse
from cbr.cycle.tuning import Tuned, short_list, tune
from cbr.energy import Kernel
from cbr.energy.inversion_table import InversionTable, LocalInversionTable
from cbr.energy.kernel_tables import KernelTable, kernel_table
from cbr.energy.tables import LossTable, Objective, SolvingTable
from cbr.errors import InputError
from cbr.maintenance.selection.problem import Choice, Method, Problem
from cbr.maintenance.selection.regions import Region, regions
from cbr.maintenance.selection.scoring import solver, table_of
from cbr.maintenance.selection.search import Search
from cbr.outcomes import Classes
from cbr.progress import track
from cbr.validation.references import References

_REFERENCES = 5000
_CELLS_IN_PYTHON = 250_000
# Past this size, cases are chosen region by region, on this many references for each.
_MOST_TOGETHER = 500
_REFERENCES_PER_CASE = 10
_BREADTH_IN_REGION = 48
# Planning again replaces at most this share of the cases that it starts from.
_REPLACED = 0.02
_MOST_SMOOTHING = 0.01
_MOST_LOCAL_K = 50
_NARROW_KS, _WIDE_KS = (1, 5), (15, 25)
_MOST_WEIGHED = 32
# A search on the hinge gives away the ranking of a rare class, so it must lower the loss this far.
_MOST_WHOLE, _CLEAR_GAIN = 100, 0.85


class _Effort(NamedTuple):
    """What a search may spend: on its table, on one step's candidates, and in all.

    The last two count pairs of a candidate and a reference.
    """

    cells: int
    breadth: int
    step: int
    pairs: int
    rounds: int


_EFFORTS: dict[type, _Effort] = {
    KernelTable: _Effort(20_000_000, 600, 400_000, 10**9, 1),
    LocalInversionTable: _Effort(16_000_000, 62, 400_000, 40_000_000, 1),
    InversionTable: _Effort(750_000, 600, 400_000, 10**9, 2),
    SolvingTable: _Effort(250_000, 12, 10**6, 100_000, 2),
}


def _bandwidth(problem: Problem, references: References, size: int) -> float:
    """The kernel's best for a random base of about that size."""
    if problem.reuse.energy.bandwidth:
        return problem.reuse.energy.bandwidth
    size = max(size, problem.least, 2)
    sample = problem.completed(np.arange(len(problem.index)), min(size, 1000 + problem.least))
    if len(sample) < 2:
        return 1.0
    references = references.sample(500, problem.options.random_state).against(
        sample, len(problem.index)
    )
    small = problem.index.take(sample, same_classes=True)
    return tune(Reuse(Kernel(), None), small, references, [None])[0].calibration.bandwidth


def _probed(problem: Problem, kept: np.ndarray) -> Tuned:
    """The best of a few values of k, which is enough to tell how local the cases want to be."""
    ks = [*(_NARROW_KS if len(problem.floors) > 2 else _NARROW_KS[1:]), _WIDE_KS[1]]
    return min((problem.tuned(kept, [k]) for k in ks), key=lambda tuned: tuned.loss)


class _Judge(NamedTuple):
    """How a small base is scored: by which kind of table, and under which settings."""

    problem: Problem
    kind: type[LossTable]
    k: int | None = None
    calibration: Calibration = Calibration()
    loss: str = "log"
    margin: float | None = None
    capped: bool = True

    @classmethod
    def kernel(cls, problem: Problem, size: int, loss: str = "log") -> "_Judge":
        """Over all the kept cases. A margin is in the units of the engine's own energy."""
        options, kind = problem.options, kernel_table(problem.outcome_type)
        own = table_of(problem.reuse, problem.index, None) is kind
        margin = options.margin if own else None
        calibration = Calibration(_bandwidth(problem, problem.references, size))
        loss = options.loss or (loss if margin is None else "hinge")
        return cls(problem, kind, None, calibration, loss, margin)

    @classmethod
    def own(cls, problem: Problem, kept: np.ndarray) -> "_Judge | None":
        """By the engine's energy, tuned for a base like that one; None if the kernel's serves."""
        options, reuse, index = problem.options, problem.reuse, problem.index
        if issubclass(table_of(reuse, index, None), KernelTable):
            return None
        loss = options.loss or ("log" if options.margin is None else "hinge")
        local = table_of(reuse, index, 1) is LocalInversionTable
        if local and problem.ks is None:
            # Cases that were chosen for CoAT bear a wider k than those chosen for the kernel.
            narrow = _probed(problem, kept).k in _NARROW_KS
            tuned = problem.tuned(kept, [_WIDE_KS[0 if narrow else 1]])
        else:
            tuned = problem.tuned(kept, problem.ks)
        k = tuned.k
        if local:
            whole = loss == "hinge" or min(k or len(kept), len(kept)) > _MOST_LOCAL_K
            k = None if whole else min(k or len(kept), len(kept))
        return cls(problem, table_of(reuse, index, k), k, tuned.calibration, loss, options.margin)

    @property
    def effort(self) -> _Effort:
        return next(_EFFORTS[kind] for kind in self.kind.__mro__ if kind in _EFFORTS)

    def search(
        self,
        pool: np.ndarray,
        kept: np.ndarray,
        fixed: np.ndarray,
        sample: tuple[References, np.ndarray],
    ) -> Search:
        """Among the pool, starting from `kept`. All three are rising positions."""
        problem, (references, importance) = self.problem, sample
        index = problem.index.take(pool, same_classes=True)
        references = references.against(pool, len(problem.index))
        needed = self.kind.memory(len(pool), len(importance), len(problem.floors))
        job = f"Selecting among {len(pool):,} cases"
        resources.check_memory(needed, job, "Use method='energy' with a smaller max_cases")
        # A wrong outcome must not cost without bound, but a rare class must stay above the floor.
        counts = problem.counts(problem.allowed)
        objective = Objective(
            self.loss,
            importance,
            self.margin,
            self.capped,
            tilts=problem.tilts,
            bandwidth=self.calibration.bandwidth,
            temperature=self.calibration.temperature,
            smoothing=min(_MOST_SMOOTHING, counts.min() / counts.sum() / 2),
            k=self.k,
        )
        if self.kind is SolvingTable:
            reuse = attrs.evolve(problem.reuse, k=self.k)
            solve = solver(reuse, self.calibration, index, references, objective)
            objective = objective._replace(solver=solve)
        breadth = min(self.effort.breadth, max(64, self.effort.step // len(importance)))
        table, (random,) = self.kind(index, references, objective), problem.random.spawn(1)
        rules = problem.groups[pool], np.isin(pool, fixed), problem.floors
        search = Search(table, pool, *rules, breadth, random)
        search.start(kept)
        return search

    def cells(self) -> int:
        problem = self.problem
        cells = min(self.effort.cells, resources.memory() // (24 + 2 * len(problem.floors)))
        return cells if problem.index.measure.compiled else min(cells, _CELLS_IN_PYTHON)

    def swapped(self, kept: np.ndarray, fixed: np.ndarray, offered: np.ndarray) -> np.ndarray:
        """`kept`, after those that are not `fixed` have competed with a sample of the `offered`."""
        problem, effort, size = self.problem, self.effort, len(kept)
        lots = problem.random.random(len(offered))
        lots *= np.sqrt(problem.counts(offered)[problem.groups[offered]])
        pool = np.union1d(kept, offered[lots.argsort()[: max(size, int(self.cells() ** 0.5))]])
        most, reached = max(100, min(_REFERENCES, self.cells() // len(pool))), 1.0
        if self.kind is SolvingTable:
            most, reached = min(most, max(150, 6 * size)), min(1, (self.k or size) / size)
        sample = problem.sample(most)
        search = self.search(pool, kept, fixed, sample)
        affordable = effort.pairs / (search.breadth * len(sample[1]) * reached)
        search.swap(
            int(
                min(
                    affordable,
                    effort.rounds * (size - len(fixed)),
                )
            )
        )
        return search.kept

    def by_regions(self, kept: np.ndarray, fixed: np.ndarray, offered: np.ndarray) -> np.ndarray:
        """The same for a large base. In a region, the candidates are its own references."""
        problem = self.problem
        references, importance = problem.sample(_REFERENCES_PER_CASE * len(kept))
        free = np.zeros(len(problem.index), bool)
        free[offered], free[kept] = True, False

        def searched(region: Region) -> np.ndarray:
            some = references.take(region.rows)
            start = np.union1d(region.inside, region.around)
            pool = np.union1d(start, some.own[free[some.own]])
            if not len(region.rows):
                return region.inside
            sample = some, importance[region.rows] / importance[region.rows].sum()
            search = self.search(pool, start, np.append(fixed, region.around), sample)
            search.floors, search.breadth = np.zeros_like(search.floors), _BREADTH_IN_REGION
            search.swap(int(np.sum(search.table.chosen & ~search.fixed)))
            return np.setdiff1d(search.kept, region.around)

        parts = regions(problem.index, kept, references, problem.random)
        return np.sort(np.concatenate([searched(part) for part in track(parts, "Selecting")]))


def _without_harmful(problem: Problem, start: np.ndarray) -> np.ndarray:
    """The cases to start from, less the few without which the others do better."""
    if len(start) > _MOST_TOGETHER:
        return start
    judge = _Judge.own(problem, start) or _Judge.kernel(problem, len(start))
    sample = problem.sample(max(100, min(_REFERENCES, judge.cells() // len(start))))
    search = judge.search(start, start, np.flatnonzero(problem.forced), sample)
    search.breadth = len(start)
    search.backward(len(start) - max(1, int(_REPLACED * len(start))), gainfully=True)
    return search.kept


class ByEnergy(Method):
    """Swaps on a sample of candidates and references: under the kernel, then the engine's energy.

    The kernel energy is cheap, and is local as any energy is after retrieval, so it gives the
    start. Of the two results, the one that validates better under the engine's energy is kept.
    """

    def choose(self, problem: Problem) -> Choice:
        size, offered = problem.size, np.flatnonzero(problem.allowed)
        assert size is not None
        if size == len(offered):
            return Choice(offered)
        ks = problem.ks
        if problem.ks is None and problem.reuse.energy.uses_bandwidth:
            # The cases are chosen to answer all together, and a narrow k would hide a rare class.
            ks = short_list(problem.reuse, problem.index, size)[-2:]
        fixed = np.flatnonzero(problem.forced)
        if problem.options.start:
            cases = problem.index.cases
            start = cases.positions([id for id in problem.options.start if id in cases])
            start = problem.completed(start, None)
            start = _without_harmful(problem, start)
            fixed, offered = (start, offered) if len(start) <= size else (fixed, start)
        # Grown from nothing, a base can get stuck with a region bare: any one case put there would
        # answer for all of it. A random base covers every region, and swaps then improve it.
        kept = problem.completed(offered, size, fixed)
        if len(fixed) == size:
            return Choice(kept, ks)
        kernel, large = _Judge.kernel(problem, size), size > _MOST_TOGETHER
        swapped = (
            kernel.by_regions if large and problem.options.reference is None else kernel.swapped
        )
        found = swapped(kept, fixed, offered)
        choice = self._followed(problem, found, kept, fixed, offered)
        return Choice(choice.kept, choice.ks or ks)

    def _followed(
        self,
        problem: Problem,
        found: np.ndarray,
        drawn: np.ndarray,
        fixed: np.ndarray,
        offered: np.ndarray,
    ) -> Choice:
        """From what was `found` for the kernel, or `drawn` at random, under the engine's energy."""

        def loss(base: np.ndarray) -> float:
            return problem.tuned(base, problem.ks).loss

        if table_of(problem.reuse, problem.index, None) is SolvingTable:
            found = min(found, drawn, key=loss)  # what suits the kernel may be the worst start
        elif len(found) > _MOST_TOGETHER:
            return Choice(found)
        own = _Judge.own(problem, found)
        if own is None:
            return Choice(found)
        better = own.swapped(found, fixed, offered)
        if own.kind is not LocalInversionTable or problem.ks is not None:
            return Choice(min(found, better, key=loss))
        least, best = _probed(problem, found).loss, Choice(found)
        if (local := problem.tuned(better, [own.k]).loss) < least:
            least, best = local, Choice(better, [own.k])
        if len(found) <= _MOST_WHOLE and problem.options.loss is None:
            # Where one smooth boundary parts the classes, CoAT over all the kept cases draws it.
            kind = table_of(problem.reuse, problem.index, None)
            whole = _Judge(problem, kind, loss="hinge").swapped(found, fixed, offered)
            if problem.tuned(whole, [None]).loss < _CLEAR_GAIN * least:
                best = Choice(whole, [None])
        return best


class Backward(Method):
    """Start from every case, and remove the least influential one until few enough are left."""

    def choose(self, problem: Problem) -> Choice:
        options, reuse, index = problem.options, problem.reuse, problem.index
        kind = table_of(reuse, index, None)
        if issubclass(kind, KernelTable):
            return _eliminated(_Judge.kernel(problem, problem.size or 1, "hinge"))
        calibration = Calibration()
        if kind is SolvingTable:
            calibration = problem.tuned(np.flatnonzero(problem.allowed), [reuse.k]).calibration
        loss = options.loss or "hinge"
        return _eliminated(_Judge(problem, kind, reuse.k, calibration, loss, options.margin))


class Published(Method):
    """Backward elimination as published: whole-base CoAT, a plain hinge, a raw margin."""

    MARGIN = 0.1

    def choose(self, problem: Problem) -> Choice:
        problem.outcome_type.require(Classes, "The published procedure")
        if problem.options.loss not in (None, "hinge"):
            raise InputError("The published procedure takes only the hinge loss.")
        margin = self.MARGIN if problem.options.margin is None else problem.options.margin
        return _eliminated(
            _Judge(problem, InversionTable, loss="hinge", margin=margin, capped=False)
        )


def _eliminated(judge: _Judge) -> Choice:
    problem = judge.problem
    assert problem.size is not None
    pool, sample = np.flatnonzero(problem.allowed), problem.sample(len(problem.references.own))
    search = judge.search(pool, pool, np.flatnonzero(problem.forced), sample)
    # Solving anew is too slow to weigh every case of a large base at every step.
    search.breadth = _MOST_WEIGHED if judge.kind is SolvingTable else len(pool)
    search.backward(problem.size)
    return Choice(search.kept)
