"""Outcomes that are equal or not."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from cbr import codec
from cbr.cases import CaseBase
from cbr.kernels.energy.class_masses import kernel_energies
from cbr.kernels.rounding import round_keys
from cbr.lazy import cached_property
from cbr.outcomes.base import OutcomeType, label_array

_SMOOTHINGS = np.array([0.001, 0.003, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.22, 0.3, 0.4, 0.6])


class Classes(OutcomeType):
    """A target is a place among `labels`, which are sorted; −1 is a class that the base lacks.

    Every class is a candidate of every query, so a candidate's column is its target.
    """

    noun = "class"
    metric = "accuracy"
    baseline_name = "commonest class"
    categorical = True

    def __init__(self, labels: list[Any], places: np.ndarray) -> None:
        self.labels, self._places = labels, places
        self._candidates = np.arange(len(labels))[None]

    @classmethod
    def of(cls, cases: CaseBase) -> Self:
        counts = np.bincount(cases.outcomes.astype(np.int64))
        labels = {code: cases.label(code) for code in np.flatnonzero(counts).tolist()}
        try:
            codes = sorted(labels, key=labels.__getitem__)
        except TypeError:
            codes = sorted(labels, key=lambda code: str(labels[code]))
        places = np.full(len(counts) + 1, -1)
        places[codes] = np.arange(len(codes))
        return cls([labels[code] for code in codes], places)

    def targets(self, codes: np.ndarray) -> np.ndarray:
        return self._places[codes.astype(np.int64)]

    def foreign_targets(self, codes: np.ndarray) -> np.ndarray:
        return self.targets(codes.clip(-1, len(self._places) - 1))

    def knows(self, targets: np.ndarray) -> np.ndarray:
        return targets >= 0

    def label(self, target: float) -> Any:
        return self.labels[int(target)]

    @cached_property
    def _label_array(self) -> np.ndarray:
        return label_array(self.labels)

    def answers(self, targets: np.ndarray) -> np.ndarray:
        return self._label_array[targets.astype(np.int64)]

    def summary(self) -> str:
        return f"a class (one of {len(self.labels):,})"

    @property
    def group_count(self) -> int:
        return len(self.labels)

    def groups(self, cases: CaseBase) -> np.ndarray:
        return cases.class_numbers

    def strata(self, targets: np.ndarray) -> np.ndarray:
        return targets.astype(np.int64)

    def shares(self, targets: np.ndarray) -> dict[int, float]:
        counts = np.bincount(targets, minlength=len(self.labels)) / max(1, len(targets))
        return dict(zip(map(codec.digest, self.labels), counts.tolist(), strict=True))

    def alike(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first == second

    def offered(
        self, targets: np.ndarray, masses: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        present = np.zeros((len(targets), len(self.labels)), bool)
        present[np.arange(len(targets))[:, None] if len(targets) != 1 else 0, targets] = True
        return self._candidates, present

    def listed(self, present: np.ndarray) -> np.ndarray:
        return np.ones(present.shape, bool)

    def columns(self, listed: Iterable[np.ndarray]) -> np.ndarray:
        return self._candidates[0]

    def tally(self, weights: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count, width = len(targets), len(self.labels)
        slots = (targets + width * np.arange(count)[:, None]).ravel()
        sums = np.bincount(slots, weights.ravel(), count * width).reshape(count, width)
        return sums / sums.sum(axis=1, keepdims=True), self._candidates

    def vote_energies(
        self, weights: np.ndarray, targets: np.ndarray, candidates: np.ndarray
    ) -> np.ndarray:
        """−log of each class's share."""
        with np.errstate(divide="ignore"):
            return round_keys(-np.log(self.tally(weights, targets)[0]))

    def kernel_energies(
        self, keys: np.ndarray, bandwidth: float, targets: np.ndarray, candidates: np.ndarray
    ) -> np.ndarray:
        """−log of each class's sum, which stays finite for a far class."""
        out = np.empty((len(keys), len(self.labels)))
        keys, targets = np.ascontiguousarray(keys), np.ascontiguousarray(targets)
        kernel_energies(keys, targets, float(bandwidth), out)
        return out

    def probabilities(self, shares: np.ndarray, smoothing: float) -> np.ndarray:
        return shares * (1 - smoothing) + smoothing / shares.shape[1]

    def confidence(self, probability: Callable[[], float], closest: Callable[[], float]) -> float:
        return min(1.0, probability())

    def siding(self, targets: np.ndarray, answer: float) -> np.ndarray:
        return targets == answer

    def rival(self, energies: np.ndarray) -> np.ndarray:
        return energies.min(axis=1)

    def errors(self, answered: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return (answered != truth).astype(np.float64)

    def losses(
        self, errors: np.ndarray, probabilities: Callable[[], np.ndarray], truth: np.ndarray
    ) -> np.ndarray:
        """The error rate alone is too noisy to choose by, so a loss adds the Brier score."""
        shares = probabilities()
        return errors + (shares**2).sum(axis=1) - 2 * _of_truth(shares, truth) + 1

    def misfit(
        self, shares: np.ndarray, candidates: np.ndarray, truth: np.ndarray
    ) -> tuple[float, float | None]:
        """The log loss."""
        smoothings = np.maximum(_SMOOTHINGS, 1 / (len(truth) + 2))[:, None]
        right = _of_truth(shares, truth) * (1 - smoothings) + smoothings / shares.shape[1]
        losses = -np.log(right).mean(axis=1)
        return round(float(losses.min()), 12), float(smoothings[losses.argmin(), 0])

    def agree(self, first: np.ndarray, second: np.ndarray, leeway: float) -> np.ndarray:
        return first == second

    def baseline(self, targets: np.ndarray) -> float:
        return int(np.bincount(targets).argmax())


def _of_truth(shares: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return shares[np.arange(len(truth)), truth] * (truth >= 0)
