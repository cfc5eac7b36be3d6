"""Selection by energy: keep the cases that most lower the loss of the others.

The energy's `Strategy` says which searches to run. This module runs them.
"""

from functools import partial

import attrs
import numpy as np

from cbr import resources
from cbr.cycle.answering.answers import Calibration
from cbr.cycle.reuse import Reuse
from cbr.cycle.tuning import short_list, tune_kept
from cbr.energy.coat import PUBLISHED
from cbr.energy.strategy import Stage
from cbr.energy.tables import Objective
from cbr.errors import InputError
from cbr.maintenance.selection.problem import Choice, Method, Problem
from cbr.maintenance.selection.regions import Region, regions
from cbr.maintenance.selection.scoring import solver
from cbr.maintenance.selection.search import Search
from cbr.outcomes import Classes
from cbr.progress import track
from cbr.validation.references import References

# A measure written in Python compares about this many pairs in a second.
_CELLS_IN_PYTHON = 250_000
# Past this size, a table has too few references for each case, so a search goes region by region.
_MOST_TOGETHER = 500
_REFERENCES_PER_CASE = 10
_BREADTH_IN_REGION = 48
# A proxy has only its bandwidth to fit, for which this many cases and references are enough.
_PROXY_CASES = 1000
_PROXY_REFERENCES = 500
# Planning again replaces at most this share of the cases that it starts from.
_REPLACED = 0.02
# A wrong outcome must not cost without bound, so this much probability is spread over the classes.
_MOST_SMOOTHING = 0.01


class _Searcher:
    """Runs a stage, with the k and the calibration that suit a base like `kept`."""

    def __init__(self, problem: Problem, stage: Stage, kept: np.ndarray) -> None:
        self.problem = problem
        self.stage = stage
        self.effort = stage.table.effort
        self.ks = stage.ks
        self.k = None
        self.calibration = Calibration()
        if stage.proxy is not None:
            seed = problem.options.random_state
            references = problem.references.sample(_PROXY_REFERENCES, seed)
            most = _PROXY_CASES + problem.least
            some = kept if len(kept) <= most else problem.completed(kept, most)
            reuse = Reuse(stage.proxy, None)
            tuned = tune_kept(reuse, problem.index, references, some, [None], seed)
            self.calibration = tuned.calibration
        elif stage.table.calibrated:
            self.k, self.calibration, *_ = problem.tuned(kept, stage.ks)
            self.ks = [self.k]

    def _objective(self, importance: np.ndarray) -> Objective:
        problem = self.problem
        stage = self.stage
        margin = problem.options.margin
        if stage.proxy is not None and stage.table is not problem.strategy.elimination(None).table:
            margin = None  # the user's is in the units of another table
        counts = problem.counts(problem.allowed)
        return Objective(
            problem.options.loss or (stage.loss if margin is None else "hinge"),
            importance,
            stage.margin if margin is None else margin,
            stage.capped,
            tilts=problem.tilts,
            bandwidth=self.calibration.bandwidth,
            temperature=self.calibration.temperature,
            # Less than the share of the rarest class, which would else be lost in it.
            smoothing=min(_MOST_SMOOTHING, counts.min() / counts.sum() / 2),
            k=self.k,
        )

    def search(
        self,
        pool: np.ndarray,
        kept: np.ndarray,
        fixed: np.ndarray,
        sample: tuple[References, np.ndarray],
    ) -> Search:
        """Among the pool, starting from `kept`. All three are rising positions."""
        problem = self.problem
        references, importance = sample
        index = problem.index.take(pool, same_classes=True)
        references = references.against(pool, len(problem.index))
        needed = self.stage.table.memory(len(pool), len(importance), len(problem.floors))
        job = f"Selecting among {len(pool):,} cases"
        resources.check_memory(needed, job, "Use method='energy' with a smaller max_cases")
        objective = self._objective(importance)
        reuse = attrs.evolve(problem.reuse, k=self.k)
        solve = solver(reuse, self.calibration, index, references, objective)
        objective = objective._replace(solver=solve, size=problem.size or len(kept))
        if reuse.curves is not None:
            objective = objective._replace(
                expectations=partial(reuse.curves.residuals, index, references)
            )
        table = self.stage.table(index, references, objective)
        rules = problem.groups[pool], np.isin(pool, fixed), problem.floors
        breadth = self.effort.candidates(len(importance))
        search = Search(table, pool, *rules, breadth, problem.random.spawn(1)[0])
        search.start(kept)
        return search

    def cells(self) -> int:
        """The most pairs of a case and a reference that the table may hold."""
        problem = self.problem
        cells = min(self.effort.cells, resources.memory() // (24 + 2 * len(problem.floors)))
        return cells if problem.index.measure.compiled else min(cells, _CELLS_IN_PYTHON)

    def swapped(self, kept: np.ndarray, fixed: np.ndarray, offered: np.ndarray) -> np.ndarray:
        """`kept`, after those that are not `fixed` have competed with a sample of the `offered`."""
        problem = self.problem
        size = len(kept)
        if size > _MOST_TOGETHER and self.stage.proxy and problem.options.reference is None:
            return self._by_regions(kept, fixed, offered)
        pool = np.union1d(kept, problem.candidates(offered, max(size, int(self.cells() ** 0.5))))
        sample = problem.sample(self.effort.references(self.cells() // len(pool), size))
        search = self.search(pool, kept, fixed, sample)
        step = search.breadth * len(sample[1]) * search.table.share_reached()
        search.swap(int(min(self.effort.pairs / step, self.effort.rounds * (size - len(fixed)))))
        return search.kept

    def _by_regions(self, kept: np.ndarray, fixed: np.ndarray, offered: np.ndarray) -> np.ndarray:
        """In a region, the candidates are its own references."""
        problem = self.problem
        references, importance = problem.sample(_REFERENCES_PER_CASE * len(kept))
        free = np.zeros(len(problem.index), bool)
        free[offered] = True
        free[kept] = False

        def searched(region: Region) -> np.ndarray:
            if not len(region.rows):
                return region.inside
            some = references.take(region.rows)
            start = np.union1d(region.inside, region.around)
            pool = np.union1d(start, some.own[free[some.own]])
            sample = some, importance[region.rows] / importance[region.rows].sum()
            search = self.search(pool, start, np.append(fixed, region.around), sample)
            search.floors = np.zeros_like(search.floors)
            search.breadth = _BREADTH_IN_REGION
            search.swap(int(np.sum(search.table.chosen & ~search.fixed)))
            return np.setdiff1d(search.kept, region.around)

        parts = regions(problem.index, kept, references, problem.random)
        return np.sort(np.concatenate([searched(part) for part in track(parts, "Selecting")]))


def _stages(problem: Problem, size: int) -> list[Stage]:
    options = problem.options
    ks = problem.ks or short_list(problem.reuse, problem.index, size)
    loss = options.loss or (None if options.margin is None else "hinge")
    return problem.strategy.swaps(size, ks, loss)


def _without_harmful(problem: Problem, start: np.ndarray) -> np.ndarray:
    """The cases to start from, less the few without which the others do better."""
    size = len(start)
    if size > _MOST_TOGETHER:
        return start
    stages = _stages(problem, size)
    own = next((stage for stage in stages if stage.proxy is None), stages[0])
    searcher = _Searcher(problem, own, start)
    sample = problem.sample(searcher.effort.references(searcher.cells() // size, size))
    search = searcher.search(start, start, np.flatnonzero(problem.forced), sample)
    search.breadth = size
    search.backward(size - max(1, int(_REPLACED * size)), gainfully=True)
    return search.kept


def _improved(
    problem: Problem, stages: list[Stage], best: Choice, fixed: np.ndarray, offered: np.ndarray
) -> Choice:
    """The best base after each of the stages in turn."""
    start = best.kept
    least = None
    for stage in stages:
        searcher = _Searcher(problem, stage, start)
        found = Choice(searcher.swapped(start, fixed, offered), searcher.ks)
        if stage.gain is None:
            best = found
            least = None
        else:
            if least is None:
                tried = filter(None, [stage.ks, stage.rival_ks])
                least = min(problem.tuned(best.kept, ks).loss for ks in tried)
            if (loss := problem.tuned(*found).loss) < stage.gain * least:
                best = found
                least = loss
        if stage.proxy is not None:
            start = best.kept
    return best


class ByEnergy(Method):
    """Swaps on a sample of candidates and references, in the stages that the energy asks for."""

    def choose(self, problem: Problem) -> Choice:
        size = problem.size
        assert size is not None
        offered = np.flatnonzero(problem.allowed)
        if size == len(offered):
            return Choice(offered)
        fixed = np.flatnonzero(problem.forced)
        if problem.options.start:
            cases = problem.index.cases
            start = cases.positions([id for id in problem.options.start if id in cases])
            start = problem.completed(start, None)
            if problem.options.mends_start:
                start = _without_harmful(problem, start)
            fixed, offered = (start, offered) if len(start) <= size else (fixed, start)
        stages = _stages(problem, size)
        # Grown from nothing, a base can get stuck with a region bare: any one case put there would
        # answer for all of it. A random base covers every region, and swaps then improve it.
        best = Choice(problem.completed(offered, size, fixed), stages[0].ks)
        return best if len(fixed) == size else _improved(problem, stages, best, fixed, offered)


class Backward(Method):
    """Start from every case, and remove the least influential one until few enough are left."""

    def _stage(self, problem: Problem) -> Stage:
        return problem.strategy.elimination(problem.reuse.k)

    def choose(self, problem: Problem) -> Choice:
        assert problem.size is not None
        stage = self._stage(problem)
        pool = np.flatnonzero(problem.allowed)
        # A proxy is calibrated for the size to be reached, and an energy for the base as it is.
        typical = pool if stage.proxy is None else problem.completed(pool, problem.size)
        sample = problem.sample(len(problem.references.own))
        searcher = _Searcher(problem, stage, typical)
        search = searcher.search(pool, pool, np.flatnonzero(problem.forced), sample)
        search.breadth = searcher.effort.removals or len(pool)
        search.backward(problem.size)
        return Choice(search.kept)


class Published(Backward):
    """Backward elimination as published: whole-base CoAT, a plain hinge, a raw margin."""

    def _stage(self, problem: Problem) -> Stage:
        problem.outcome_type.require(Classes, "The published procedure")
        if problem.options.loss not in (None, "hinge"):
            raise InputError("The published procedure takes only the hinge loss.")
        return PUBLISHED
