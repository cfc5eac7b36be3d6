"""Energies in which each case votes on its own: by a kernel of its similarity, or plainly."""

import attrs
import numpy as np

from cbr.energy.base import Energy
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.errors import check_number
from cbr.kernels.class_masses import LEAST_EXPONENT, kernel_energies
from cbr.kernels.rounding import round_keys


def positive_or_none(_owner: object, field: "attrs.Attribute", value: float | None) -> None:
    if value is not None:
        check_number(field.name, value, positive=True)


def _squared_differences(near: Neighbourhoods, weights: np.ndarray) -> np.ndarray:
    """The weighted mean of (candidate − outcome)², as bias² + variance."""
    total = weights.sum(axis=1, keepdims=True)
    mean = (weights * near.outcomes).sum(axis=1, keepdims=True) / total
    variance = (weights * (near.outcomes - mean) ** 2).sum(axis=1, keepdims=True) / total
    return (near.candidates - mean) ** 2 + variance


def exponents(keys: np.ndarray, bandwidth: float) -> np.ndarray:
    """keys ÷ bandwidth for keys ≤ 0, kept finite."""
    return np.maximum(keys, LEAST_EXPONENT * bandwidth) / bandwidth


@attrs.frozen(kw_only=True)
class Kernel(Energy):
    """−log Σ exp(key ÷ bandwidth), over the cases of a class.

    For numbers, the same weights on squared differences, and the answer is the weighted mean. The
    bandwidth and the temperature are fitted on cases left out, unless given.
    """

    uses_bandwidth = True
    bandwidth: float | None = attrs.field(default=None, validator=positive_or_none)
    temperature: float | None = attrs.field(default=None, validator=positive_or_none)

    def weights(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        return np.exp(exponents(near.keys - near.keys.max(axis=1, keepdims=True), bandwidth))

    def energies(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        if not near.has_classes:
            return _squared_differences(near, self.weights(near, bandwidth))
        out = np.empty((len(near), near.candidates.shape[1]))
        keys, classes = np.ascontiguousarray(near.keys), np.ascontiguousarray(near.outcomes)
        kernel_energies(keys, classes, float(bandwidth), out)
        return out


@attrs.frozen(kw_only=True)
class Vote(Energy):
    """−log of a class's share of the retrieved cases; for numbers, the answer is their mean.

    With `weighted`, a case counts by the inverse of its distance, 1 − similarity. Cases that match
    exactly then share the whole vote.
    """

    weighted: bool = False
    temperature: float | None = attrs.field(default=None, validator=positive_or_none)

    def weights(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        if not self.weighted:
            return np.ones(near.keys.shape)
        distances = 1 - near.index.measure.similarity_of(near.keys)
        return 1 / np.maximum(distances, 1e-100)

    def energies(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        weights = self.weights(near, bandwidth)
        if not near.has_classes:
            return _squared_differences(near, weights)
        shape = (len(near), near.candidates.shape[1])
        slots = (near.outcomes + shape[1] * np.arange(shape[0])[:, None]).ravel()
        sums = np.bincount(slots, weights.ravel(), shape[0] * shape[1]).reshape(shape)
        with np.errstate(divide="ignore"):
            return round_keys(np.log(weights.sum(axis=1, keepdims=True) / sums))
