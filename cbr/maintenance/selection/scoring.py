"""The losses of an engine's answers, for a table that solves again as a base changes."""

import numpy as np

from cbr.cycle.answering.answers import Answers, Calibration
from cbr.cycle.reuse import Reuse
from cbr.cycle.tuning import each_block
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.energy.tables import CAP, Objective, Solver
from cbr.similarity.index import CaseIndex
from cbr.validation.references import References


def hinge(energies: np.ndarray, truth: np.ndarray, margin: float) -> np.ndarray:
    """max(0, margin + E(truth) − the least other E), along the last axis.

    Where the true class has no finite energy, it is the cap of the capped hinge.
    """
    right = np.arange(energies.shape[-1]) == truth[..., None]
    own = np.where(right, energies, np.inf).min(axis=-1)
    rival = np.where(right, np.inf, energies).min(axis=-1)
    known = np.isfinite(own)
    return np.where(known, np.maximum(0, margin + np.where(known, own, 0) - rival), CAP * margin)


def _losses(answers: Answers, truth: np.ndarray, objective: Objective) -> np.ndarray:
    outcomes = answers.near.outcome_type
    if not outcomes.categorical:
        return outcomes.errors(answers.targets, truth)
    if objective.loss == "hinge":
        *_, margin, cap = objective.terms(answers.energy.margin(answers.near.size))
        return np.minimum(hinge(answers.raw, truth, margin), cap)
    shares = answers.probabilities * objective.tilts_of(outcomes)
    right = shares[np.arange(len(truth)), truth] / shares.sum(axis=1)
    return 1 - right if objective.loss == "mce" else -np.log(right)


def solver(
    reuse: Reuse,
    calibration: Calibration,
    pool: CaseIndex,
    references: References,
    objective: Objective,
) -> Solver:
    """Solves as the engine would. A reference that sees no case at all has no loss."""

    def answered(near: Neighbourhoods) -> Answers:
        return Answers(reuse.energy, near, lambda: calibration)

    def solve(kept: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        losses, reach = np.zeros(len(rows)), np.full(len(rows), -np.inf)
        seeing = np.flatnonzero((references.own[rows, None] != kept[:2]).any(axis=1))
        if len(seeing):
            some = references.take(rows[seeing]).against(kept, len(pool))
            for at, answers in each_block(
                reuse, pool.take(kept, same_classes=True), some, answered
            ):
                losses[seeing[at]], near = _losses(answers, some.truth[at], objective), answers.near
                if reuse.k is not None:
                    full = near.weighted().sum(axis=1) > reuse.k - 0.5
                    reach[seeing[at]] = np.where(full, near.keys.min(axis=1), -np.inf)
        return losses, reach

    return solve
