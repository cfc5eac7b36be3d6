"""A short way to the default model's answer for one whole query, where many are asked in turn.

The general way spends most of its time on the objects that a solution's reasons are read from.
This one leaves those until a reason is asked for. Both give the same answer.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from cbr import resources
from cbr.cases.query.coding import Queries
from cbr.cycle.answering.answers import NUDGE, boltzmann
from cbr.cycle.solution import Solution
from cbr.cycle.state.snapshot import State
from cbr.cycle.trust.assessment import Trust
from cbr.energy.adapted.energy import Adapted
from cbr.energy.adapted.expected import NO_SCALE
from cbr.kernels.answering import answer_row

# Setting it up costs a few answers, and compiling it some seconds. So it waits for a run of
# queries with no change between them.
_RUN = 32
# Past this many coordinates in the base, a scan costs more than the general way with its index.
_MOST_VALUES = 2**19


class _Direct:
    """What `answer_row` reads of one state, and how its result becomes a solution."""

    def __init__(self, state: State) -> None:
        index, reuse = state.index, state.model.reuse
        assert reuse.curves is not None and isinstance(reuse.energy, Adapted)
        measure, link, points = reuse.curves.measure, reuse.curves.link, index.points
        scores, axes = measure.scores, measure.scores.axes
        self._type = index.outcome_type
        self._fitted = fitted = state.model.calibration()
        energy = reuse.energy.under(fitted.prior, fitted.strength)
        cases, observed = reuse.curves.of_cases(index, np.arange(len(index)))
        levels = axes.levels(index.cases.situations)
        self._width = cases.shape[1]
        self._keys = list(map(self._type.key, self._type.columns([])))
        self._arguments = (
            (axes.axis_columns, scores.unlearnt_gaps, *levels[:3], *axes.grid),
            (scores.basis.terms, scores.table, measure.gain, *measure.ranks),
            (points.array, points.start, len(points), measure._terms.plan),
            (
                reuse.size(len(index)),
                link.directions,
                link.offsets,
                reuse.curves.link_columns(index),
                cases,
                observed,
                energy.calibration(fitted.bandwidth),
                tuple(link.scale or NO_SCALE),
            ),
        )

    @staticmethod
    def suits(state: State) -> bool:
        index, reuse = state.index, state.model.reuse
        if reuse.curves is None or not reuse.curves.reads_points(index):
            return False
        values = len(index) * (len(index.points.array) + 2 * index.outcome_type.group_count)
        axes = reuse.curves.measure.scores.axes
        return not (
            values > _MOST_VALUES
            or state.has_corrections
            or reuse.costs
            or reuse.class_weights
            or reuse.timeline(index)
            or axes.with_parts
            or axes.levels(index.cases.situations).unlisted
        )

    def parts(self, row: np.ndarray) -> dict[str, Any] | None:
        """Of the solution, or None if the query needs the general way."""
        out = np.empty((1, self._width))
        if not answer_row(row, *self._arguments, out):
            return None
        if self._type.interpolates:
            return {"outcome": out.item()}
        energies = out[0].tolist()
        winner = energies.index(min(energies))
        if energies.count(energies[winner]) > 1:
            return None
        shares = boltzmann(out, self._fitted.temperature)
        shares = self._type.probabilities(shares, self._fitted.smoothing)[0].tolist()
        shares[winner] += NUDGE
        return {
            "outcome": self._type.answer(winner),
            "confidence": min(1.0, shares[winner]),
            "probabilities": dict(zip(self._keys, shares, strict=True)),
        }


class _Run:
    """The queries that one state has been asked."""

    def __init__(self, state: State) -> None:
        self.model = state.model
        self.tags = state.tags
        self.everything = state.everything
        self.count = 0
        self.direct: _Direct | None = None


def solution(state: State, query: Queries, general: Callable[[], Trust]) -> Solution | None:
    """For a query to all the active cases. `general` works out the rest of it on demand."""
    run = state.index.cache.get("direct")
    if (
        run is None
        or run.model is not state.model
        or run.tags is not state.tags
        or run.everything is not state.everything
    ):
        run = state.index.cache["direct"] = _Run(state)
    if run.direct is None:
        run.count += 1
        warming = run.count == 1 and resources.precompiles() and not answer_row.signatures
        if not (run.count == _RUN or warming) or not _Direct.suits(state):
            return None
        run.direct = _Direct(state)
    if type(query) is not Queries or query.absent or query.table.novel:
        return None
    parts = run.direct.parts(query.table.array)
    return Solution._begun(parts, state.index.outcome_type, query.table, general) if parts else None
