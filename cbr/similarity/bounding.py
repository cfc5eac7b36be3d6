"""The lower bounds of weighted distances and of composites, for the index."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from cbr.cases import Table
from cbr.kernels.similarity import composite as steps
from cbr.kernels.similarity.distances import ABSOLUTE, MISMATCH, PRESENCE, SQUARED
from cbr.search.bounds import Bound, Gauge, Rise
from cbr.similarity.program import Program
from cbr.similarity.terms import Terms

if TYPE_CHECKING:
    from cbr.similarity.local.lookup import Lookup

# Where the chords of a concave loss meet it.
_KNOTS = (0.15, 0.6)
# 1 − an aggregate is at least this times the mean of 1 − the scores, or of 1 − their squares.
_FACTORS = {steps.EUCLIDEAN: 0.5, steps.MAX: 0.0}

Line = tuple[float, float, float]  # slope, dead and cap, as in `Rise`


def bound_of_terms(terms: Terms | None) -> Bound:
    """It is the distance itself, but that PRESENCE is never skipped and later forms count 0."""
    if terms is None:
        return Bound([])
    total, rises = float(terms.weights.sum()), []
    gap = terms.gap * (0 if terms.rooted else terms.whole)
    scales, weights = (terms.scales * (terms.whole / total)).tolist(), terms.weights / total
    for t, (form, scale) in enumerate(zip(terms.forms.tolist(), scales, strict=True)):
        mismatch = form in (MISMATCH, PRESENCE) and scale > 0
        slope = math.inf if mismatch else {SQUARED: math.sqrt(scale), ABSOLUTE: scale}.get(form, 0)
        line = slope, slope, 0.0, scale if mismatch else math.inf
        shape = form == SQUARED, t < terms.rooted
        rises.append(Rise(int(terms.columns[t]), *line, float(weights[t]), gap, *shape))
    return Bound(rises)


def _chords(distances: list[float]) -> list[Line]:
    """Lines that add up to the chords of a loss which reaches `_KNOTS` at those distances."""
    if not 1e-150 < distances[0] < distances[1] < 1e150:
        return []
    points = [(0.0, 0.0), *zip(distances, _KNOTS, strict=True)]
    slopes = [(y - v) / (x - u) for (u, v), (x, y) in pairwise(points)]
    bends = [max(0.0, steeper - after) for steeper, after in pairwise([*slopes, 0.0])]
    return [(bend, 0.0, bend * x) for bend, x in zip(bends, distances, strict=True)]


def _lines(form: int, a: float, b: float, power: int) -> list[Line]:
    """Their sum stays below 1 − the score of a curve to that power. A cycle has none."""
    if form in (steps.LINEAR, steps.POWER) and a > 0:
        b = power * (b if form == steps.POWER else 1.0)
        if b <= 1:
            return [(b / a, 0.0, b)]
        return _chords([a * (1 - (1 - loss) ** (1 / b)) for loss in _KNOTS])
    if form == steps.EXPONENTIAL:
        return _chords([-a / power * math.log2(1 - loss) for loss in _KNOTS])
    if form == steps.SIGMOID and a > 0 and b > 1e-3:
        # The tangent at the turning point, up to which the loss is convex.
        top = 1 + math.exp(-b)
        slope, loss = top * b / (4 * a), 1 - top / 2
        return [(slope, max(0.0, a - loss / slope), loss)]
    jumps = {
        steps.EQUAL: (0.0, 1.0),
        steps.STEP: (max(a, 1e-300), 1.0),
        steps.CONSTANT: (0.0, 1 - a),
    }
    return [(math.inf, *jumps[form])] if form in jumps and jumps[form][1] > 0 else []


def _rises(step: list[int], parameters: list[float], share: float) -> Iterator[Rise]:
    """Of one attribute, without weights."""
    column, power = step[steps.COLUMN], 2 if step[steps.INTO] == steps.EUCLIDEAN else 1
    below = above = _lines(step[steps.FORM], parameters[0], parameters[1], power)
    if step[steps.RIGHT] != steps.ONE_SIDED:
        above = _lines(step[steps.RIGHT], parameters[2], parameters[3], power)
    for line in dict.fromkeys(below + above) if share else ():
        down, up = (line[0] * share if line in side else 0.0 for side in (below, above))
        yield Rise(column, down, up, line[1], line[2] * share, weight=0.0)


def _least_losses(lookup: "Lookup", queries: Table, codes: np.ndarray) -> np.ndarray:
    """For each query, 1 − its best score with a value other than its own."""
    codes, column = codes[~np.isnan(codes)], lookup.column
    levels = np.full((len(queries.array), len(codes)), np.nan)
    levels[column] = codes
    scores, _ = lookup.table(queries, Table(levels, queries.attributes, queries.vocabularies), 1)
    return 1 - np.fmax.reduce(scores, 1, where=codes != queries.data[column, :, None], initial=0.0)


def bound_of_program(program: Program) -> Bound:
    """For a flat mean of `Linear` and `Equality`, it is 1 − the similarity itself.

    A gap in a group raises the shares of the other members alone. So under groups, a gap counts as
    no distance, and no share is raised.
    """
    rises, factors = [], [1.0]
    gauges: list[Gauge] = []
    rows = program.steps.tolist(), program.parameters.tolist(), program.shares.tolist()
    for t, (step, parameters, share) in enumerate(zip(*rows, strict=True)):
        if step[steps.FORM] == steps.OPEN:
            factors.append(factors[-1] * _FACTORS.get(step[steps.OWN], 1.0))
        elif step[steps.FORM] == steps.CLOSE:
            factors.pop()
        elif share:
            gap = 0.0 if program.groups else factors[-1] * (1 - float(program.gaps[t]))
            column, lookup, cap = step[steps.COLUMN], program.lookups.get(t), share * factors[-1]
            own = list(_rises(step, parameters, cap))
            if cap and lookup and lookup.attribute.kind in ("category", "ordinal", "boolean"):
                own = [Rise(column, math.inf, math.inf, cap=cap, gauge=len(gauges))]
                gauges.append(Gauge(column, partial(_least_losses, lookup)))
            first, *others = own or [Rise(column)]
            rises += [first._replace(weight=share, gap=gap), *others]
    return Bound(rises, 1.0, gauges)
