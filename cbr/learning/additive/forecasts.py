"""From additive scores to what they expect of an outcome: probabilities, or a number."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from cbr import codec
from cbr.cases import CaseBase
from cbr.energy.adapted.expected import Scale
from cbr.kernels.energy.adapted import LEAST_LOG_ODDS
from cbr.learning.additive.scores import Scores
from cbr.learning.state import State, check, stored
from cbr.outcomes import Classes

# How firmly the scores are taken to be log odds as they are, in nats for a slope that is 1 off.
_FIRMNESS = 2.0
# Scores that no case validated are those of their own cases, and claim too much.
_UNVALIDATED_SLOPE = 0.5
_ROUNDS = 40
# Of a normal distribution, for the mean probabilities of uncertain scores.
_DRAWS = 32


@cache
def _draws(scores: int) -> np.ndarray:
    """(draws, scores): evenly spaced quantiles, in another order for each score."""
    quantiles = ndtri((np.arange(_DRAWS) + 0.5) / _DRAWS)
    columns = np.tile(quantiles[:, None] / quantiles.std(), scores)
    return np.random.default_rng(0).permuted(columns, axis=0)


class Link(NamedTuple):
    """scores @ `directions` + `offsets` are log odds by `classes`, or a number on the `scale`."""

    directions: np.ndarray
    offsets: np.ndarray
    classes: np.ndarray
    scale: Scale | None

    @classmethod
    def fitted(cls, model: Scores, scores: np.ndarray, cases: CaseBase, validated: bool) -> "Link":
        """From the cases' scores (cases, scores), by members that never met them if `validated`."""
        if cases.schema.has_classes:
            return cls._of_classes(model, scores, cases, validated)
        outcomes = cases.outcomes
        least = outcomes.min()
        logarithmic = bool(model.logarithmic)
        # Below every outcome, and so round that it tells of no case.
        least = -np.inf if least < 0 else least and 2.0 ** (np.floor(np.log2(least)) - 1)
        scale = Scale(logarithmic, 1.0, max(float(least), 1e-300) if logarithmic else float(least))
        residuals = scale.of(outcomes) - model.unit * scores[:, 0]
        centre = np.median(residuals)
        sizes = np.abs(residuals - centre)
        noise = float(np.minimum(sizes, np.quantile(sizes, 0.98)).mean())
        noise = max(noise, model.unit * (1e-3 if validated else 0.3))
        return cls(
            np.array([[model.unit]]),
            np.array([centre]),
            np.zeros(0, np.int64),
            scale._replace(noise=noise),
        )

    @classmethod
    def _of_classes(
        cls, model: Scores, scores: np.ndarray, cases: CaseBase, validated: bool
    ) -> "Link":
        kind = Classes.of(cases)
        digests = np.array(list(map(codec.digest, kind.labels)))[kind.targets(cases.outcomes)]
        classes, own, counts = np.unique(digests, return_inverse=True, return_counts=True)
        offsets = np.log(counts / len(own))
        directions = 1.0 * (np.array(model.classes)[:, None] == classes)
        if not any(model.classes):
            # The scores are directions among many classes, in which each class is a round cloud.
            means = np.zeros((len(classes), scores.shape[1]))
            np.add.at(means, own, scores)
            means /= counts[:, None] + 1
            directions = means.T / (np.square(scores - means[own]).mean() + 1e-3)
            offsets -= np.einsum("cs,sc->c", means, directions) / 2
        logits = scores @ directions
        slope = 1.0 if validated else _UNVALIDATED_SLOPE
        # The slope by Newton's steps, and the offsets by iterative scaling, each in turn.
        for _ in range(_ROUNDS):
            chances = softmax(slope * logits + offsets)
            means = (chances * logits).sum(axis=1)
            rise = (logits[np.arange(len(own)), own] - means).sum() - 2 * _FIRMNESS * (slope - 1)
            bend = (chances * (logits - means[:, None]) ** 2).sum() + 2 * _FIRMNESS
            step = np.clip(rise / bend, -slope / 3, slope / 3) * validated
            slope += step
            shifts = np.log((counts + 0.5) / (softmax(slope * logits + offsets).sum(axis=0) + 0.5))
            offsets += shifts
            if max(abs(step), np.abs(shifts).max()) < 1e-3:
                break
        return cls(slope * directions, offsets, classes, None)

    def linear(self, scores: np.ndarray) -> np.ndarray:
        """Scores (..., scores) as log odds (..., classes), or as a number (..., 1), less
        offsets.
        """
        return (
            scores * self.directions[0] if len(self.directions) == 1 else scores @ self.directions
        )

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        values = self.linear(scores) + self.offsets
        return softmax(values) if self.scale is None else values

    def blurred(self, scores: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """The mean probabilities, where each score (rows, scores) is uncertain by a variance."""
        odds = self(scores)
        factors = softmax(self.linear(_draws(len(variances)) * np.sqrt(variances)))
        return odds * ((1 / (odds @ factors.T)) @ factors) / _DRAWS

    def get_state(self) -> State:
        return self._asdict() | {"scale": self.scale and list(self.scale)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Link":
        classes = stored(state, "classes", np.int64, None)
        directions = stored(state, "directions", np.float64, None, len(classes) or 1)
        offsets = stored(state, "offsets", np.float64, len(classes) or 1)
        scale = (
            None
            if len(classes)
            else Scale(bool(state["scale"][0]), *map(float, state["scale"][1:]))
        )
        check(
            scale is None or (scale.noise > 0 and (scale.least > 0 or not scale.logarithmic)),
            "scale",
        )
        return cls(directions, offsets, classes, scale)


def softmax(logits: np.ndarray) -> np.ndarray:
    """No probability is 0, which is kept for a class that the curves never met."""
    odds = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), LEAST_LOG_ODDS))
    return odds / odds.sum(axis=-1, keepdims=True)
