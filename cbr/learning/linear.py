"""Squared distance after a learnt linear map."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cbr.cases import Table
from cbr.errors import check_choice, check_count
from cbr.kernels.learning.features import VALUE, multiply
from cbr.kernels.similarity.distances import SQUARED
from cbr.learning.apportioning import Apportioned
from cbr.learning.encoding.features import Features
from cbr.learning.losses import LOSSES
from cbr.learning.metric import metric_objective, pair_loss
from cbr.learning.on_features import Training
from cbr.learning.outcomes import Outcomes
from cbr.learning.pairs import FromPairs, Links, PairSampler, train
from cbr.learning.state import State, parameters, single
from cbr.learning.training import MEMBERS, Evaluated, Parameters, descend, longer
from cbr.similarity.terms import Term, Terms

RATE = 0.02
ROUNDS = 15
# The mean squared distance before learning.
START = 4.0
_ROWS_FOR_AXES = 512


def embedded(now: Parameters, rows: np.ndarray) -> tuple[np.ndarray, Callable[..., Parameters]]:
    """An `Embed` by maps (members, features, dimensions)."""
    return rows @ now["maps"], lambda slope: {"maps": rows.mT @ slope}


def _saved(maps: np.ndarray, unit: float) -> dict[str, Any]:
    return {"map": single(np.hstack(list(maps)) * unit / np.sqrt(len(maps)))}


def _first_maps(rows: np.ndarray, dimensions: int) -> tuple[np.ndarray, float]:
    """Maps as near to the identity as the dimensions allow, and the unit of the features in which
    the mean distance is START. Learning in that unit lets one rate suit any number of features.
    """
    if dimensions >= rows.shape[1]:
        axes = np.eye(rows.shape[1])
    else:
        axes = np.linalg.svd(rows[:_ROWS_FOR_AXES], full_matrices=False).Vh[:dimensions].T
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

    def _train(self, training: Training, links: Links | None = None) -> State:
        outcomes = Outcomes.of(training.cases, self.grouping)
        seen = outcomes.folds(training.rng)
        first, unit = _first_maps(training.rows, self.dimensions)
        rows = single(training.rows * unit)
        links = links and links._replace(rows=links.rows * unit)
        gradient, held_out_loss = metric_objective(
            embedded, rows, outcomes, seen, LOSSES[self.loss], links, START / 2, training.rng
        )
        # The held-out loss knows only the outcomes, and would stop before links are learnt.
        stop = None if links else held_out_loss
        rounds = longer(ROUNDS, len(rows))
        learnt = descend({"maps": first}, gradient, stop, rate=RATE, rounds=rounds, steps=10)
        return training.state(_saved(learnt["maps"], unit), seen)

    def _train_on_pairs(self, training: Training, sampler: PairSampler) -> State:
        first, unit = _first_maps(training.rows, self.dimensions)
        rows = single(training.rows * unit)

        def objective(now: Parameters, pairs: np.ndarray, alike: np.ndarray) -> Evaluated:
            return pair_loss(embedded, now, rows[pairs], alike)

        start = {"maps": first, "radius": np.full((MEMBERS, 1), START, np.float32)}
        return _saved(train(start, objective, sampler, rate=RATE)["maps"], unit)

    def _load_model(self, model: Mapping[str, Any], features: Features) -> int:
        self._map = parameters(model, "map", features.width, None)
        width = self._map.shape[1]
        self._terms = Terms((Term(j, SQUARED, 1.0) for j in range(width)), mean=False)
        return width

    def _embed(self, rows: np.ndarray) -> np.ndarray:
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
