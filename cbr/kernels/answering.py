"""One query under the default model, from its coded values to its answer, in one call."""

import numpy as np

from cbr.kernels.energy.adapted import adapted_answers, forecast
from cbr.kernels.jit import kernel
from cbr.kernels.learning.additive import interpolate, locate, look_up
from cbr.kernels.search.best import keep_best
from cbr.kernels.similarity.distances import distance_keys

# Past this distance a similarity may round to 0, and the query then has no evidence.
_FARTHEST = 700.0


@kernel
def answer_row(
    row: np.ndarray, axes: tuple, curves: tuple, base: tuple, energy: tuple, out: np.ndarray
) -> bool:
    """Fill out (1, width) as `adapted_answers` does, for a row (columns, 1) of known levels.

    Each step is the kernel that any other query passes through, so the answer is the same to the
    bit. Returns False where more is needed: for a gap or a level that the curves did not learn, a
    tie at the k-th place, or a query that is like no case. cycle/answering/direct.py fills the
    tuples.
    """
    columns, unlearnt, coded, firsts, slots, knots, starts = axes
    terms, table, gain, shown, slot_starts, ranks, ends = curves
    points, first, size, (compared, forms, scales, weights, whole, rooted, gap) = base
    k, directions, offsets, classes, cases, observed, calibration, scale = energy
    values, places = np.empty((len(columns), 1)), np.empty((len(columns), 1))
    for a in range(len(columns)):
        values[a, 0] = row[columns[a], 0]
        if unlearnt[a] and np.isnan(values[a, 0]):
            return False
    for j in range(len(coded)):
        code = values[coded[j], 0]
        if code + firsts[j] >= (firsts[j + 1] - 1 if j + 1 < len(coded) else len(slots)):
            return False  # a level that has been added since
        values[coded[j], 0] = code if np.isnan(code) else slots[firsts[j] + int(code)]
        if values[coded[j], 0] < 0:
            return False  # one without a slot
    locate(values, knots, starts, places)
    count, point = table.shape[1], np.empty((len(points), 1))
    scores = np.zeros((1, count, 1))
    look_up(places, terms, table, np.zeros(len(terms), np.int64), scores)
    for s in range(count):
        point[s, 0] = scores[0, s, 0] * gain
    interpolate(values, places, shown, slot_starts, ranks, ends, point[count:])

    keys, none, no_times = np.empty((1, 1, size)), np.zeros(0, np.int64), np.zeros(0)
    given, parts = np.empty((0, 0, 0, 0)), np.empty((0, 0, 0))
    plan = (compared, forms, scales, weights, whole, rooted, gap, False, given, keys, parts)
    distance_keys(point, np.int64(0), points, first, *plan)
    best, positions = np.empty((1, min(k + 1, size))), np.zeros((1, min(k + 1, size)), np.int64)
    for j in range(best.shape[1]):
        best[0, j] = -np.inf
    keep_best(keys[0], np.int64(0), none, (none, none, no_times, no_times), best, positions)
    if best[0, -1] < -_FARTHEST or (size > k and best[0, k - 1] == best[0, k]):
        return False

    away, own = np.empty((1, min(k, size))), np.empty(out.shape)
    for j in range(away.shape[1]):
        away[0, j] = -best[0, j]
    forecast(point, np.zeros(1, np.int64), gain, directions, offsets, classes, own)
    adapted_answers(
        away, np.empty((0, 0)), positions, own, cases, observed, calibration, scale, out
    )
    return True
