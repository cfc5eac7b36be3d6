"""What each retrieved case did for an answer."""

from typing import Any

import attrs
import numpy as np

from cbr.cases.strict_json import jsonable
from cbr.cycle.answering.answers import Answers
from cbr.cycle.answering.corrected import Corrected
from cbr.cycle.retrieve import Match
from cbr.energy.neighbourhoods import Neighbourhoods, WholeBase
from cbr.energy.ties import Counted


@attrs.frozen
class Evidence:
    """A retrieved case, and what it did for the answer.

    Attributes:
        match: the case.
        effect: how much wider the answer's lead in energy is with it than without.
    """

    match: Match
    effect: float

    def to_dict(self) -> dict[str, Any]:
        """The match's fields and the `effect`, as strict JSON. An infinite effect is None."""
        return self.match.to_dict() | {"effect": jsonable(self.effect)}


def effects_of_cases(answers: Answers, row: int, count: int) -> np.ndarray:
    """The `effect` of each of a query's best cases."""
    kind = answers.near.outcome_type
    if isinstance(answers, Corrected) and not kind.categorical:
        answers = answers.plain  # the energy has not scored what only a correction offers
    rivals = answers.near.present[row].copy()
    winner = answers.winners[row]
    rivals[winner] = False
    if not rivals.any() or count < 2:
        return np.zeros(count)
    without = answers.energy.energies(_without_each(answers.near, row, count), answers.bandwidth)
    energies = np.concatenate([answers.raw[row : row + 1], without])
    with np.errstate(invalid="ignore"):
        leads = kind.rival(energies[:, rivals]) - energies[:, winner]
        effects = leads[0] - leads[1:]
    return np.where(np.isnan(effects), 0.0, effects)


def _without_each(near: Neighbourhoods, row: int, count: int) -> Neighbourhoods:
    """The query `count` times, each time without one of its best cases."""
    queries = near.queries.take(np.full(count, row))
    positions, keys, outcomes = near.ranked(row)
    variants: Neighbourhoods
    if isinstance(near, WholeBase):
        variants = WholeBase(near.index, queries, positions[:count], near.outcome_similarity)
    else:
        slots = np.arange(len(positions) - 1)
        slots = slots + (slots >= np.arange(count)[:, None])
        masses = None if near.masses is None else near.ranked_masses(row)[slots]
        found = Counted(positions[slots], keys[slots], masses, near.size - 1)
        variants = Neighbourhoods(near.index, queries, found, near.outcome_similarity)
        variants.outcomes = outcomes[slots]
        if near.expect is not None:
            counted = np.flatnonzero(near.weighted()[row])
            variants.expected = near.expected.take(np.full(count, row), counted[slots])
    candidates = near.candidates[[row % len(near.candidates)]]
    variants.offered = (candidates, near.present[[row] * count])
    return variants
