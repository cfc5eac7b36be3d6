"""Squared distance after a learnt linear map."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cbr.cases import CaseBase, Table
from cbr.errors import check_choice, check_count
from cbr.kernels.learning.features import VALUE, multiply
from cbr.kernels.similarity.distances import SQUARED
from cbr.learning.apportioning import Apportioned
from cbr.learning.encoding.features import Features
from cbr.learning.losses import LOSSES, Loss, Sloped, points_loss
from cbr.learning.neural.network import cross_entropy
from cbr.learning.outcomes import Outcomes
from cbr.learning.pairs import BATCH, FromPairs, Lessons, Links, train
from cbr.learning.state import parameters, single
from cbr.learning.training import MEMBERS, Parameters, descend, longer, one_blas_thread
from cbr.similarity.terms import Term, Terms

RATE = 0.02
ROUNDS = 15
# The mean squared distance before learning.
START = 4.0
_HELD_BATCHES = 4
_ROWS_FOR_AXES = 512


def map_loss(matrix: np.ndarray, rows: np.ndarray, classes: np.ndarray, loss: Loss) -> Sloped:
    """The loss of a batch under a map (features, dimensions), and its gradient."""
    value, slope = points_loss(rows @ matrix, classes, loss)
    return value, rows.T @ slope


def pair_loss(
    now: Parameters, differences: np.ndarray, alike: np.ndarray
) -> tuple[float, Callable[[], Parameters]]:
    """For differences (members, n, features): a pair is alike with logit radius − distance."""
    mapped = differences @ now["maps"]
    value, slope = cross_entropy(now["radius"] - np.square(mapped).sum(axis=-1), alike)
    return value, lambda: {
        "maps": -2 * differences.mT @ (mapped * slope[..., None]),
        "radius": slope.sum(axis=-1, keepdims=True),
    }


def _saved(maps: np.ndarray, unit: float) -> dict[str, Any]:
    return {"map": single(np.hstack(list(maps)) * unit / np.sqrt(len(maps)))}


def _first_maps(
    rows: np.ndarray, dimensions: int, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Maps as near to the identity as the dimensions allow, and the unit of the features in which
    the mean distance is START. Learning in that unit lets one rate suit any number of features.
    """
    if dimensions >= rows.shape[1]:
        axes = np.eye(rows.shape[1])
    else:
        some = rows[rng.permutation(len(rows))[:_ROWS_FOR_AXES]]
        axes = np.linalg.svd(some, full_matrices=False).Vh[:dimensions].T
    unit = np.sqrt(START / 2 / ((rows @ axes).var(axis=0).sum() or 1))
    return single(np.stack([axes] * MEMBERS)), unit


class Linear(Apportioned, FromPairs):
    """1 / (1 + the squared distance) after a linear map that is learnt from the outcomes.

    The map is four maps side by side, of at most `dimensions` each. Each holds out a quarter of
    the cases, on which training stops.

    Args:
        loss: "neighbourhood", "energy", "triplet", "hard-triplet" or "contrastive".
        dimensions: the most that each map has.
        random_state: the seed of the folds and the batches.

    Raises:
        InputError: an argument is out of range.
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
        self,
        cases: CaseBase,
        rows: np.ndarray,
        features: Features,
        rng: np.random.Generator,
        links: Links | None = None,
    ) -> tuple[dict[str, Any], np.ndarray]:
        outcomes, loss = Outcomes(cases, self.grouping), LOSSES[self.loss]
        seen = outcomes.folds(rng)
        taught = [np.flatnonzero(own) for own in seen]
        first, unit = _first_maps(rows, self.dimensions, rng)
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
            if links is not None:
                picked = rng.integers(len(links.alike), size=(MEMBERS, BATCH))
                apart = single(np.subtract(*links.rows[links.pairs[:, picked]]) * unit)
                with_radius = now | {"radius": np.full((MEMBERS, 1), START / 2, np.float32)}
                slopes += (
                    links.share * pair_loss(with_radius, apart, links.alike[picked])[1]()["maps"]
                )
            return {"maps": slopes}

        def held_out_loss(now: Parameters) -> float:
            return sum(map_loss(now["maps"][m], rows[at], own, loss)[0] for m, at, own in held)

        start = {"maps": first}
        stop = held_out_loss if held and links is None else None
        maps = descend(start, gradient, stop, rate=RATE, rounds=longer(ROUNDS, len(rows)), steps=10)
        return _saved(maps["maps"], unit), seen

    @one_blas_thread()
    def _learn_pairs(
        self, rows: np.ndarray, features: Features, lessons: Lessons, rng: np.random.Generator
    ) -> dict[str, Any]:
        first, unit = _first_maps(rows, self.dimensions, rng)
        inputs = single(rows * unit)

        def objective(now: Parameters, pairs: np.ndarray, alike: np.ndarray) -> Any:
            return pair_loss(now, np.subtract(*np.split(inputs[pairs], 2, axis=1)), alike)

        start = {"maps": first, "radius": np.full((MEMBERS, 1), START, np.float32)}
        return _saved(train(start, objective, lessons, rate=RATE)["maps"], unit)

    def _load(self, model: Mapping[str, Any], features: Features) -> int:
        self._map = parameters(model, "map", features.width, None)
        width = self._map.shape[1]
        self._terms = Terms((Term(j, SQUARED, 1.0) for j in range(width)), mean=False)
        return width

    def _points(self, rows: np.ndarray) -> np.ndarray:
        points = np.zeros((len(rows), self._coordinates))
        multiply(rows, self._map, points)
        return points.T

    def _strengths(self) -> np.ndarray:
        """How far each attribute moves a point, if its features spread as they did in training."""
        features = self._features
        # A token or a flag is 0 or 1 about its mean, and any other feature is standardised.
        shares = features.centres.clip(0, 1)
        variances = np.where(features.scales == 1, shares * (1 - shares), features.scales > 0)
        variances[features.roles == VALUE] = features.scales[features.roles == VALUE] > 0
        return np.sqrt(np.add.reduceat(variances * np.square(self._map).sum(1), features.starts))

    def _apportioned(self, query: Table, cases: Table) -> np.ndarray:
        apart = self._features(query) - self._features(cases)
        return np.add.reduceat(
            apart * (apart @ self._map @ self._map.T), self._features.starts, 1
        ).T

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        """1 / (1 − key), as a key is minus a squared distance."""
        return 1 / (1 - keys)
