"""How an answer came about, in figures that add up to it."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from cbr.cases import Table
from cbr.cases.strict_json import jsonable
from cbr.cycle.adapt import Adaptation
from cbr.cycle.retrieve import Match, matches
from cbr.cycle.reuse import Answers

# A large base is stood for by the query's best cases, and an even sample of the rest.
_BEST, _OTHERS = 250, 1500
_STEPS = 48


@attrs.frozen
class Adjustment:
    """How adaptation moved the outcome of a retrieved case to what it would be for the query.

    Attributes:
        match: the case.
        stored: its outcome.
        changes: what each attribute, or each rule, added.
        adjusted: `stored` plus the `changes`.
        weight: its share of the answer, which is the sum of `weight` × `adjusted`.
    """

    match: Match
    stored: float
    changes: Mapping[str, float]
    adjusted: float
    weight: float

    def to_dict(self) -> dict[str, Any]:
        """The match's fields and these, as strict JSON."""
        names = ("stored", "changes", "adjusted", "weight")
        return self.match.to_dict() | {name: jsonable(getattr(self, name)) for name in names}


def _weights(answers: Answers, row: int) -> np.ndarray:
    """Each retrieved case's share of a numeric answer."""
    near = answers.near
    outcomes, weights = near.ranked(row)[2], answers.energy.weights(near, answers.bandwidth)
    if weights is not None:
        return weights[row, : len(outcomes)] / weights[row].sum()
    shares = answers.probabilities[row]
    if getattr(answers.energy, "argmin", False):
        shares = np.arange(len(shares)) == answers.winners[row]
    offers = (near.candidates[row][:, None] == outcomes) * near.ranked_masses(row)
    return shares @ (offers / np.maximum(offers.sum(axis=1, keepdims=True), 1e-300))


def adjustments(
    answers: Answers, row: int, query: Table, adaptation: Adaptation
) -> list[Adjustment]:
    near = answers.near
    positions, keys, outcomes = near.ranked(row)
    changes = adaptation.changes(near.index.cases, query, positions)
    stored, weights = near.index.cases.outcomes[positions], _weights(answers, row)
    return [
        Adjustment(
            match,
            float(stored[slot]),
            {name: float(each[slot]) for name, each in changes.items() if each[slot]},
            float(outcomes[slot]),
            float(weights[slot]),
        )
        for slot, match in enumerate(matches(near.index, query, positions, keys))
    ]


def _values(answers: Answers, row: int, positions: np.ndarray) -> np.ndarray:
    """What an answer is the mean of: the cases' numbers, or whether they have its outcome."""
    index = answers.near.index
    targets = index.targets(positions)
    return targets if index.outcome_type.interpolates else 1.0 * (targets == answers.targets[row])


def baseline(answers: Answers, row: int) -> float:
    return float(_values(answers, row, answers.near.index.search.positions()).mean())


def _stand_ins(answers: Answers, row: int) -> tuple[np.ndarray, np.ndarray]:
    """Some positions, and the log of how many cases each stands for."""
    seen = answers.near.index.search.positions()
    if len(seen) <= _BEST + _OTHERS:
        return seen, np.zeros(len(seen))
    best = answers.near.ranked(row)[0][:_BEST]
    others = np.setdiff1d(seen[np.linspace(0, len(seen) - 1, _OTHERS).astype(np.int64)], best)
    counts = np.repeat([1, (len(seen) - len(best)) / len(others)], [len(best), len(others)])
    return np.concatenate([best, others]), np.log(counts)


def _along_path(parts: np.ndarray, values: np.ndarray, logs: np.ndarray, size: float) -> np.ndarray:
    """What each row of `parts` adds to the mean of `values`, as the weights exp(t × key) narrow
    from all cases to about `size`. The mean's slope in t is Σ Cov(part, value).
    """
    keys = parts.sum(axis=0)
    keys -= keys.max()
    drops = -keys[keys < 0]
    if not len(drops):
        return np.zeros(len(parts))
    ends = np.geomspace(0.02 / np.median(drops), 8 / np.quantile(drops, 1 / len(drops)), _STEPS)
    widths = np.diff(ends, prepend=0)
    weights = np.exp((ends - widths / 2)[:, None] * keys + logs)
    weights /= weights.sum(axis=1, keepdims=True)
    widths[1:] *= 1 / (weights[1:] ** 2 / np.exp(logs)).sum(axis=1) >= size
    return parts @ (widths @ (weights * (values - (weights @ values)[:, None])))


def contributions(
    answers: Answers, row: int, query: Table, adjusted: list[Adjustment]
) -> dict[str, float]:
    near = answers.near
    positions, logs = _stand_ins(answers, row)
    names, parts = near.index.measure.key_parts(query, near.index.cases.situations.take(positions))
    if not names:
        return {}
    if adjusted:
        reached = sum(each.weight * each.stored for each in adjusted)
    elif near.outcome_type.interpolates:
        reached = answers.targets[row]
    else:
        reached = answers.probabilities[row, answers.winners[row]]
    size = min(near.size, np.exp(logs).sum() / 4)
    if (weights := answers.energy.weights(near, answers.bandwidth)) is not None:
        size = min(size, weights[row].sum() ** 2 / (weights[row] ** 2).sum())
    moves = _along_path(parts, _values(answers, row, positions), logs, size)
    # The energy and its calibration end near that path, not on it. Each move takes its share.
    shares = next(x for x in (np.abs(moves), np.ptp(parts, axis=1), np.ones(len(names))) if x.any())
    moves += (reached - baseline(answers, row) - moves.sum()) * shares / shares.sum()
    found = dict(zip(names, moves.tolist(), strict=True))
    for each in adjusted:
        for name, change in each.changes.items():
            found[name] = found.get(name, 0.0) + each.weight * change
    return dict(sorted(found.items(), key=lambda item: (-abs(item[1]), item[0])))
