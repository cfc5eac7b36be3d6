"""How an answer came about, in figures that add up to it."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from cbr.cases import CaseBase, Table
from cbr.cases.copies import copy_groups
from cbr.cases.strict_json import jsonable
from cbr.cycle.adaptation.base import Adaptation
from cbr.cycle.adaptation.curves import Curves
from cbr.cycle.answering.answers import Answers
from cbr.cycle.retrieve import Match, matches
from cbr.energy.adapted.energy import Adapted
from cbr.energy.removal import reweighted
from cbr.validation.folds import Grouping

# A large base is stood for by the query's best cases, and an even sample of the rest.
_BEST, _OTHERS = 250, 1500
_STEPS = 48
# A move that is worth a sentence: in a probability, and in the usual error of a number's curves.
_NOTABLE, _NOTABLE_IN_NOISE = 0.05, 0.25
GRID = 5  # precedents
UNEXPLAINED = "(unexplained)"
# The attributes, and (rows, attributes) what each adds.
Effects = tuple[list[str], np.ndarray]


@attrs.frozen
class Adjustment:
    """How adaptation moved the outcome of a retrieved case to what it would be for the query.

    Attributes:
        match: the case.
        stored: its outcome. For classes it is 1 if the case has the answered class and else 0, and
            the rest is in the probability of that class.
        changes: what each attribute, or each rule, added. Under "additive", `"(unexplained)"` takes
            away what the curves do not explain and the other cases do not bear out.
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


def foremost(answers: Answers, row: int) -> np.ndarray:
    """The slots of a query's ranked cases: by similarity or, where age counts too, by weight."""
    near, energy = answers.near, answers.energy
    count = len(near.ranked(row)[0])
    if not (isinstance(energy, Adapted) and energy.recency):
        return np.arange(count)
    weights = energy.weights(near, answers.bandwidth)[row, near.weighted()[row] > 0]
    return np.argsort(-weights, kind="stable")


def distinct(cases: CaseBase, positions: np.ndarray, group: str | None) -> np.ndarray:
    """The slots of ranked cases that are no copy of an earlier one, nor of the same subject."""
    rows = cases.situations.take(positions).data.T + 0.0
    if group is None and len(set(map(np.ndarray.tobytes, rows))) == len(rows):
        return np.arange(len(rows))
    some = cases.take(positions)
    _, slots = np.unique(
        np.c_[copy_groups(some.situations), some.outcomes], axis=0, return_index=True
    )
    slots.sort()
    if (subjects := Grouping(group).groups(some)) is not None:
        slots = np.sort(slots[np.unique(subjects[slots], return_index=True)[1]])
    return slots


def _answered(answers: Answers, row: int) -> float:
    """The number, or the probability of the class."""
    if answers.near.outcome_type.interpolates:
        return float(answers.targets[row])
    return float(answers.probabilities[row, answers.winners[row]])


def recency_effect(answers: Answers, row: int) -> tuple[float, float] | None:
    """The answer if no case were older than another, and as it is; None if they hardly differ."""
    near = answers.near
    if near.expect is None or near.expected.ages is None or not answers.calibration().recency:
        return None
    alike = reweighted(near, np.array([row]), near.weighted()[[row]])
    ages = near.expected.ages[[row]]
    alike.expected = alike.expected._replace(ages=np.full(ages.shape, np.median(ages)))
    ageless, scale = Answers(answers.energy, alike, answers.calibration), near.expected.scale
    final = _answered(answers, row)
    if scale is None:
        other = float(ageless.probabilities[0, answers.winners[row]])
        return (other, final) if abs(other - final) >= _NOTABLE else None
    other = float(ageless.targets[0])
    apart = np.ptp(scale.of(np.array([other, final])))
    return (other, final) if apart >= _NOTABLE_IN_NOISE * scale.noise else None


def effects_of(
    answers: Answers, row: int, curves: Curves, table: Table, query: Table | None = None
) -> Effects:
    """Of the attributes of some rows, on a number or on the answer's odds."""
    names, effects = curves.effects(answers.near.index, table, query)
    if answers.near.outcome_type.interpolates:
        return names, effects[:, :, 0]
    own, rivals = answers.winners[row], answers.probabilities[row].copy()
    rivals[own] = 0
    return names, effects[:, :, own] - effects @ (rivals / (rivals.sum() or 1))


def _in_units(curves: Curves, effects: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Effects (rows, attributes), as what they add together to numbers or probabilities."""
    scale, sums = curves.link.scale, effects.sum(axis=1)
    sums = np.where(np.abs(sums) < 1e-6, 1e-6, sums)
    if scale is None:
        starts = starts.clip(1e-6, 1 - 1e-6)
        moves = 1 / (1 + (1 / starts - 1) * np.exp(-sums.clip(-50, 50))) - starts
    elif scale.logarithmic:
        moves = starts * np.expm1(sums.clip(-50, 50))
    else:
        return effects
    return effects * (moves / sums)[:, None]


def grid(
    answers: Answers, row: int, query: Table, effects: Effects, curves: Curves, found: list[Match]
) -> list[Adjustment]:
    """An appraiser's grid of a few of the query's matches, which adds up to the answer.

    What a case has beyond the curves counts by the share that the cases have in the answer, and
    about the level that all of them agree on.
    """
    near, answer = answers.near, _answered(answers, row)
    assert isinstance(answers.energy, Adapted)
    positions = near.index.cases.positions([match.id for match in found])
    slots = (near.positions[row] == positions[:, None]).argmax(axis=1)
    weights = answers.energy.weights(near, answers.bandwidth)[row, slots]
    weights = weights / weights.sum()
    stored = starts = _values(answers, row, positions)
    if not near.outcome_type.interpolates:
        starts = near.expected.cases[row, slots, answers.winners[row]]
    names, own = effects
    _, theirs = effects_of(answers, row, curves, near.index.cases.situations.take(positions), query)
    changes = _in_units(curves, own - theirs, starts)
    explained = stored + changes.sum(axis=1)
    share = answers.energy.share_of_cases(near, answers.bandwidth)[row]
    apart = share * (explained - weights @ explained)
    least, most = (0, 1) if curves.link.scale is None else (curves.link.scale.least, np.inf)
    room = np.where(apart > 0, most - answer, answer - least).clip(1e-300)
    with np.errstate(over="ignore"):
        apart /= max(1, (np.abs(apart) / room).max())
    adjusted = answer + apart
    return [
        Adjustment(
            match,
            float(stored[at]),
            {name: x for name, x in zip([*names, UNEXPLAINED], moves, strict=True) if x},
            float(adjusted[at]),
            float(weights[at]),
        )
        for at, match in enumerate(found)
        for moves in [[*changes[at].tolist(), float(adjusted[at] - explained[at])]]
    ]


def _values(answers: Answers, row: int, positions: np.ndarray) -> np.ndarray:
    """What an answer is the mean of: the cases' numbers, or whether they have its outcome."""
    index = answers.near.index
    targets = index.targets(positions)
    return targets if index.outcome_type.interpolates else 1.0 * (targets == answers.targets[row])


def baseline(answers: Answers, row: int) -> float:
    if answers.near.expect is not None and (stakes := answers.near.stakes) is not None:
        return float(stakes.shares[answers.winners[row]])  # the curves learnt from the pruned too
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
    reached = sum(x.weight * x.stored for x in adjusted) if adjusted else _answered(answers, row)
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
    return _greatest_first(found)


def curve_contributions(
    answers: Answers, row: int, own: Effects, curves: Curves, start: float
) -> dict[str, float]:
    """The curves' effects. What the precedents add is shared out among them by size."""
    names, effects = own
    (moves,) = _in_units(curves, effects, np.array([start]))
    shares = np.abs(moves) if moves.any() else np.ones(len(names))
    moves = moves + (_answered(answers, row) - start - moves.sum()) * shares / shares.sum()
    absent = answers.near.index.absent
    return _greatest_first(
        {x: y for x, y in zip(names, moves.tolist(), strict=True) if y or x not in absent}
    )


def _greatest_first(moves: dict[str, float]) -> dict[str, float]:
    return dict(sorted(moves.items(), key=lambda item: (-abs(item[1]), item[0])))
