"""How many bits each attribute tells of the outcome, among some weighted cases."""

import numpy as np

from cbr.cases import CaseBase, Table
from cbr.cases.copies import fingerprints
from cbr.cycle.adaptation.curves import Curves
from cbr.similarity.base import Similarity

# An attribute's values fall into this many groups, which leaves each enough cases for its shares.
_LEVELS = 8
_QUANTILES = 4
# A regression on the given values is damped by this share of their variance.
_RIDGE = 1e-3
# With fewer cases than this for each given value, that regression would explain noise.
_CASES_PER_TERM = 4
# So that an attribute which decides a number has a finite gain, of five bits.
_MOST_EXPLAINED = 1 - 2**-10
_TINY = 1e-12


def entropy(shares: np.ndarray, axis: int = -1) -> np.ndarray:
    """In bits."""
    return -(shares * np.log2(np.maximum(shares, 1e-300))).sum(axis=axis)


def by_curves(
    cases: CaseBase, weights: np.ndarray, query: Table, absent: frozenset[str], curves: Curves
) -> dict[str, float]:
    """Each case lends the query its absent values, and the curves score the completed query.

    That score is regressed on each attribute's effect. What is left is the spread that would remain
    if the attribute were known.
    """
    measure, link = curves.measure, curves.link
    scores, axes = measure.scores, measure.scores.axes
    own, theirs = measure.places(query), measure.places(cases.situations)
    lacking = np.array([name in absent for name in axes.names])
    if not lacking.any():
        return {}
    given = ~lacking[axes.owners]
    completed = scores.by_axis(np.where(given[:, None], own, theirs))
    effects = np.add.reduceat(completed, axes.firsts, axis=1)[:, lacking]
    # (cases, attributes, width), with the whole score as one more attribute.
    values = link.linear(np.concatenate([effects, completed.sum(axis=1, keepdims=True)], axis=1))
    values = _at_query(values, _apart(own[given], theirs[given], axes.ordered[given]), weights)
    means = np.tensordot(weights, values, 1)
    effects, totals = np.split(values - means, [-1], axis=1)
    spreads = np.tensordot(weights, effects**2, 1)
    slopes = np.tensordot(weights, effects * totals, 1) / (spreads + _TINY)
    whole = np.tensordot(weights, totals**2, 1)
    left = (whole - slopes**2 * spreads).clip(0)
    if link.scale is None:
        bits = _class_gains(means[-1] + link.offsets + slopes * effects, left, weights)
    else:
        # Normal noise of mean size s has the variance π s² / 2.
        noise = np.pi / 2 * link.scale.noise**2
        bits = np.log2((whole + noise) / (left + noise))[:, 0] / 2
    names = [name for name in axes.names if name in absent]
    return dict(zip(names, bits.tolist(), strict=True))


def _apart(own: np.ndarray, theirs: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """(cases, axes): how the cases differ from the query in what it gives."""
    return np.where(ordered[:, None], theirs - own, theirs != own).T


def _at_query(values: np.ndarray, apart: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The values, less what follows from the cases' differing from the query.

    Else an attribute that only repeats a given one would seem to be worth asking for.
    """
    apart = apart[:, np.ptp(apart, axis=0) > 0]
    if not 0 < apart.shape[1] * _CASES_PER_TERM <= len(apart):
        return values
    centred = apart - weights @ apart
    weighted = centred.T * weights
    products = weighted @ centred
    products += _RIDGE * np.diag(products.diagonal())
    slopes = np.linalg.solve(products, weighted @ values.reshape(len(values), -1))
    return values - (apart @ slopes).reshape(values.shape)


def _class_gains(logits: np.ndarray, left: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From log odds (cases, attributes, classes), and the variance (attributes, classes) of each.

    Normal noise of variance v in a difference of log odds shrinks it by about √(1 + π v / 8).
    """
    # Two classes have one score, whose variance is that of their difference.
    variances = np.sqrt(left).sum(axis=1) ** 2 if left.shape[1] == 2 else 2 * left.mean(axis=1)
    # With the classes first, the sums over them run along whole rows.
    logits = np.ascontiguousarray(logits.T) / np.sqrt(1 + np.pi / 8 * variances)[:, None]
    chances = np.exp(logits - logits.max(axis=0))
    chances /= chances.sum(axis=0)
    return entropy(chances @ weights, axis=0) - entropy(chances, axis=0) @ weights


def by_outcomes(
    cases: CaseBase, weights: np.ndarray, names: frozenset[str], measure: Similarity
) -> dict[str, float]:
    """The cases are grouped by each attribute, and their own outcomes are compared."""
    columns = [j for j, name in enumerate(cases.schema.names) if name in names]
    if not columns:
        return {}
    groups = _groups(cases.situations, columns, measure)
    size = 1 / np.square(weights).sum()  # Kish's effective number of cases
    gain = _number_gains if cases.outcome_column.kind == "number" else _label_gains
    bits = gain(groups, cases.outcomes, weights, size)
    return dict(zip([cases.schema.names[j] for j in columns], bits.tolist(), strict=True))


def _groups(table: Table, columns: list[int], measure: Similarity) -> np.ndarray:
    """(attributes, cases): each value's group, up to `_LEVELS`, which is that of a gap."""
    groups = np.full((len(columns), len(table)), _LEVELS)
    for row, column in enumerate(columns):
        attribute, values = table.attributes[column], table.data[column]
        known = np.flatnonzero(values == values)
        values = values[known]
        ordered = np.sort(values)
        starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
        if len(starts) < _LEVELS and attribute.kind not in ("text", "object"):
            groups[row, known] = ordered[starts].searchsorted(values, "right")
        elif not attribute.coded:
            edges = ordered[len(known) * np.arange(1, _QUANTILES) // _QUANTILES]
            groups[row, known] = edges.searchsorted(values)
        elif attribute.kind == "category":
            groups[row, known] = _commonest(values)
        elif len(known):
            groups[row, known] = _clusters(table.take(known), column, measure)
    return groups


def _commonest(codes: np.ndarray) -> np.ndarray:
    """A group for each of the commonest levels, and the first for all the rest."""
    _, levels, counts = np.unique(codes, return_inverse=True, return_counts=True)
    common = counts > np.sort(counts)[-_LEVELS]
    return (common.cumsum() * common)[levels]


def _clusters(table: Table, column: int, measure: Similarity) -> np.ndarray:
    """Texts and objects seldom recur, so each goes with the most similar of a few of them."""
    others = frozenset(each.name for each in table.attributes) - {table.attributes[column].name}
    table = table.with_gaps_in(others)
    narrowed = measure.for_query(others, {})
    points = narrowed.encode(table)
    _, firsts = np.unique(fingerprints(table), return_index=True)
    return narrowed.keys(points, points.take(firsts[:_LEVELS])).argmax(axis=1)


def _sums(slots: np.ndarray, weights: np.ndarray, width: int) -> np.ndarray:
    """(attributes, width): the weight in each slot."""
    flat = (slots + width * np.arange(len(slots))[:, None]).ravel()
    return np.bincount(flat, np.tile(weights, len(slots)), len(slots) * width).reshape(-1, width)


def _label_gains(
    groups: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, size: float
) -> np.ndarray:
    """The mutual information, less what chance would give (Miller, 1955)."""
    labels, own = np.unique(outcomes, return_inverse=True)
    joint = _sums(groups * len(labels) + own, weights, (_LEVELS + 1) * len(labels))
    shares = _sums(groups, weights, _LEVELS + 1)
    bits = entropy(shares) + entropy(np.bincount(own, weights)) - entropy(joint)
    freedom = np.count_nonzero(joint, axis=1) - np.count_nonzero(shares, axis=1) - len(labels) + 1
    return bits - freedom.clip(0) / (2 * size * np.log(2))


def _number_gains(
    groups: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, size: float
) -> np.ndarray:
    """That of normal variables, from the adjusted share of the variance that the groups explain."""
    if not np.ptp(outcomes):
        return np.zeros(len(groups))
    centred = (outcomes - weights @ outcomes) / np.ptp(outcomes)
    shares = _sums(groups, weights, _LEVELS + 1)
    between = (_sums(groups, weights * centred, _LEVELS + 1) ** 2 / (shares + _TINY)).sum(axis=1)
    freedom = (size - np.count_nonzero(shares, axis=1)).clip(1)
    explained = 1 - (1 - between / (weights @ centred**2)) * (size - 1) / freedom
    return -np.log2(1 - explained.clip(0, _MOST_EXPLAINED)) / 2
