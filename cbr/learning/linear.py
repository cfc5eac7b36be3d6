"""Squared distance after a learnt linear map."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr.cases import CaseBase, Table
from cbr.errors import check_choice, check_count
from cbr.kernels.distances import SQUARED
from cbr.kernels.features import multiply
from cbr.learning.base import Learned
from cbr.learning.features import Features
from cbr.learning.losses import LOSSES, Loss, Sloped
from cbr.learning.outcomes import Outcomes
from cbr.learning.state import parameters, single
from cbr.learning.training import Parameters, descend, folds, one_blas_thread
from cbr.similarity.terms import Term, Terms

MEMBERS = 4
RATE = 0.02
ROUNDS = 15
START = 4.0
DECAY = 0.0
_HELD_BATCHES = 4
_ROWS_FOR_AXES = 512


def map_loss(matrix: np.ndarray, rows: np.ndarray, classes: np.ndarray, loss: Loss) -> Sloped:
    """The loss of a batch under a map (features, dimensions), and its gradient."""
    points = rows @ matrix
    lengths = np.square(points).sum(axis=1)
    value, slope = loss.function(lengths[:, None] + lengths - 2 * points @ points.T, classes)
    slope = slope + slope.T
    return value, 2 * rows.T @ (slope.sum(axis=1)[:, None] * points - slope @ points)


def _first_map(rows: np.ndarray, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """As near to the plain distance as the dimensions allow, with a mean of START."""
    if dimensions >= rows.shape[1]:
        axes = np.eye(rows.shape[1])
    else:
        some = rows[rng.permutation(len(rows))[:_ROWS_FOR_AXES]]
        axes = np.linalg.svd(some, full_matrices=False).Vh[:dimensions].T
    return axes * np.sqrt(START / 2 / ((rows @ axes).var(axis=0).sum() or 1))


class Linear(Learned):
    """1 / (1 + the squared distance) after a linear map that is learnt from the outcomes.

    The map is four maps side by side, of at most `dimensions` each. Each holds out a quarter of
    the cases, on which training stops.
    """

    def __init__(
        self, *, loss: str = "neighbourhood", dimensions: int = 16, random_state: int | None = 0
    ) -> None:
        super().__init__(random_state=random_state)
        check_choice("loss", loss, LOSSES)
        self.loss, self.dimensions = loss, check_count("dimensions", dimensions)

    def get_args(self) -> dict[str, Any]:
        return {"loss": self.loss, "dimensions": self.dimensions, **super().get_args()}

    @one_blas_thread()
    def _learn(
        self, cases: CaseBase, rows: np.ndarray, features: Features, rng: np.random.Generator
    ) -> tuple[dict[str, Any], np.ndarray]:
        outcomes, loss = Outcomes(cases), LOSSES[self.loss]
        seen = folds(outcomes.shuffled(rng), MEMBERS)
        taught = [np.flatnonzero(own) for own in seen]
        first = _first_map(rows, self.dimensions, rng)
        # The maps are learnt in units of the first one's size, so that one rate suits any width.
        unit = np.linalg.norm(first, axis=0).max()
        rows = single(rows * unit)
        held = [
            (member, *outcomes.batch(np.flatnonzero(~own), loss.batch, rng))
            for member, own in enumerate(seen)
            for _ in range(_HELD_BATCHES if not own.all() else 0)
        ]

        def gradient(now: Parameters) -> Parameters:
            slopes = np.empty_like(now["maps"])
            for member, matrix in enumerate(now["maps"]):
                batch, classes = outcomes.batch(taught[member], loss.batch, rng)
                slopes[member] = map_loss(matrix, rows[batch], classes, loss)[1]
            return {"maps": slopes}

        def held_out_loss(now: Parameters) -> float:
            return sum(map_loss(now["maps"][m], rows[at], own, loss)[0] for m, at, own in held)

        start = {"maps": single(np.stack([first / unit] * MEMBERS))}
        stop = held_out_loss if held else None
        maps = descend(start, gradient, stop, rate=RATE, rounds=ROUNDS, steps=10, decay=DECAY)
        return {"map": single(np.hstack(list(maps["maps"])) * unit / np.sqrt(MEMBERS))}, seen

    def _load(self, model: Mapping[str, Any], features: Features) -> int:
        self._map = parameters(model, "map", features.width, None)
        width = self._map.shape[1]
        self._terms = Terms((Term(j, SQUARED, 1.0) for j in range(width)), mean=False)
        return width

    def _points(self, rows: np.ndarray) -> np.ndarray:
        points = np.zeros((len(rows), self._coordinates))
        multiply(rows, self._map, points)
        return points.T

    def keys(self, queries: Table, cases: Table) -> np.ndarray:
        return self._terms.keys(queries, cases)

    def keys_within(self, points: Table, size: int) -> np.ndarray:
        return self._terms.keys_within(points, size)

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        return 1 / (1 - keys)
