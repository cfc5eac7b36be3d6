"""Whole numbers that act as labels, such as a shop's or a customer's number.

A curve gives neighbouring numbers nearly the same effect. Such a column shows itself in what the
curves leave over: cases with the same number err alike, and those with the next number do not.
"""

import numpy as np

from cbr.learning.constraints import totals

# The knots of a curve follow fewer values than this one by one.
_FEWEST_VALUES = 13
# With more values than this share of the cases, too few of them recur to learn from.
_MOST_VALUES = 0.75
# In standard errors. A column without any effect passes about once in 30,000 tries.
_CLEARLY = 4.0


def evidence(values: np.ndarray, residuals: np.ndarray) -> float:
    """How much more alike the residuals (cases, scores) are at one value than at two neighbouring
    ones, in standard errors. A value weighs by its cases, and not by their pairs.
    """
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    centred = residuals - residuals.mean(axis=0)
    sums, squares, fourths = (totals(which, centred**n, len(counts)) for n in (1, 2, 4))
    within = 1 / counts[:, None]
    roots = np.sqrt(counts - 1)[:, None] * within
    between = roots[1:] * roots[:-1]
    excess = (within * (sums**2 - squares)).sum() - (between * sums[1:] * sums[:-1]).sum()
    variance = 2 * (within**2 * (squares**2 - fourths)).sum()
    variance += (between**2 * squares[1:] * squares[:-1]).sum()
    return float(excess / np.sqrt(variance)) if variance > 0 else 0.0


def acts_as_label(values: np.ndarray, residuals: np.ndarray) -> bool:
    """For a column of numbers with gaps, and the held-out residuals of its cases."""
    known = ~np.isnan(values)
    values = values[known]
    if (values % 1).any():
        return False
    recurs = _FEWEST_VALUES <= len(np.unique(values)) <= _MOST_VALUES * len(values)
    return recurs and evidence(values, residuals[known].astype(np.float64)) > _CLEARLY
