"""Distances between two mappings, straight from their formulas. A string is a category."""

import math
import statistics


def _column(rows, name):
    return [row[name] for row in rows if row[name] is not None]


def _shared(a, b):
    return [name for name in a if a[name] is not None and b[name] is not None]


def gower(rows, a, b, weights, missing=None):
    total = weight = 0.0
    for name in a:
        if name not in _shared(a, b):
            local = None if missing is None else 1 - missing
        elif isinstance(a[name], str) or len(set(_column(rows, name))) < 2:
            local = float(a[name] != b[name])
        else:
            local = abs(a[name] - b[name]) / (max(_column(rows, name)) - min(_column(rows, name)))
        if local is not None:
            total += weights[name] * local
            weight += weights[name]
    return total / weight if weight else math.inf


def squares_and_mismatches(rows, a, b, standardize):
    """Each scaled up for the attributes that were skipped; None if all were."""
    squares = mismatches = 0.0
    for name in _shared(a, b):
        if isinstance(a[name], str):
            mismatches += a[name] != b[name]
        else:
            unit = statistics.pstdev(_column(rows, name)) if standardize else 1
            squares += ((a[name] - b[name]) / (unit or 1)) ** 2
    up = len(a) / len(_shared(a, b)) if _shared(a, b) else None
    return up and (squares * up, mismatches * up)
