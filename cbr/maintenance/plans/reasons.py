"""Why a plan removes each case, in words."""

from collections.abc import Collection

import numpy as np

from cbr.cases import Id
from cbr.cycle.answering.answers import Answers
from cbr.cycle.model import Model
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.errors import shown
from cbr.maintenance.auditing.suspicion import repeats, suspicion
from cbr.similarity.index import CaseIndex
from cbr.validation.references import References

# Two numeric outcomes agree if they are within this many standard deviations.
TOLERANCE = 0.25


def agree(index: CaseIndex, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whether targets are the same class, or numbers near enough."""
    outcomes = index.outcome_type
    return outcomes.agree(first, second, TOLERANCE * outcomes.spread(index.cases))


def _answers(model: Model, small: CaseIndex, references: References) -> np.ndarray:
    def work(near: Neighbourhoods, _: slice) -> np.ndarray:
        return Answers(model.reuse.energy, near, model.calibration).targets

    return np.concatenate(model.reuse.in_blocks(work, small, references.queries, references.points))


def explain(
    index: CaseIndex, model: Model, kept: np.ndarray, drop: Collection[Id]
) -> dict[Id, str]:
    """For each case that is not at `kept`: what the kept cases, under `model`, make of it."""
    removed = np.delete(np.arange(len(index)), kept)
    if not len(removed):
        return {}
    cases, dropped = index.cases, set(drop)
    small, references = index.take(kept, same_classes=True), References.all_of(index).take(removed)
    answers = _answers(model, small, references)
    solved = agree(index, answers, references.truth)
    nearest, keys = small.nearest(references.points, 1)
    similarities = index.measure.similarity_of(keys)
    doubt, (_, copies) = suspicion(index, model), repeats(cases)
    kept_copy = dict(zip(copies[kept].tolist(), small.cases, strict=True))

    named = index.outcome_type.text

    def reason(row: int, position: int) -> str:
        if cases.id_list[position] in dropped:
            return "Dropped: it was asked to go."
        if copies[position] in kept_copy:
            return f"Duplicate: case {shown(kept_copy[copies[position]])} is the same, and is kept."
        own, answer = named(references.truth[row]), named(answers[row])
        if doubt.scores[position] > 0.5 and not solved[row]:
            likelier = named(doubt.likelier[position])
            return f"Suspect: its outcome is {own}, but similar cases point to {likelier}."
        closest = shown(small.cases.id_list[nearest[row, 0]])
        closest = f"The nearest is case {closest}, at similarity {similarities[row, 0]:.3f}."
        if solved[row]:
            return f"Redundant: the kept cases answer {answer} without it. {closest}"
        return f"Not covered: its outcome is {own}, but the kept cases answer {answer}. {closest}"

    return {cases.id_list[at]: reason(row, at) for row, at in enumerate(removed.tolist())}
