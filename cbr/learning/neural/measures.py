"""Similarities that are networks on pairs: the SNN, and a small network for each attribute."""

import abc
from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr.cases import Table
from cbr.errors import check_count
from cbr.kernels.learning.twins import twin_keys, twin_points
from cbr.learning.encoding.features import Features
from cbr.learning.losses import logistic
from cbr.learning.neural import network
from cbr.learning.neural.distance_start import MANY_CLASSES, from_distance
from cbr.learning.on_features import Training
from cbr.learning.outcomes import Outcomes
from cbr.learning.pairs import (
    BATCH,
    FromPairs,
    Links,
    PairSampler,
    from_outcomes,
    train,
    with_selves,
)
from cbr.learning.state import State, check, parameters, single
from cbr.learning.training import MEMBERS, Parameters
from cbr.resources import check_memory


def _saved(learnt: Parameters) -> dict[str, Any]:
    """With one axis for the networks, and the layout that the kernels read."""
    each = {name: array.reshape(-1, *array.shape[2:]) for name, array in learnt.items()}
    return {
        "first": single(each["first"].mT),
        "first_bias": single(each["first_bias"][..., 0]),
        "second": single(each["second"].mT),
        "second_bias": single(each["second_bias"][..., 0]),
        "last": single(each["last"][:, 0]),
        "last_bias": single(each["last_bias"][:, 0, 0]),
        "shares": np.ones(len(each["last"]), np.float32),
    }


class Twins(FromPairs):
    """A weighted mean of networks of twin units: see network.py."""

    _squashed = False

    def __init__(self, hidden: int, twins: int, random_state: int | None) -> None:
        super().__init__(random_state=random_state)
        self.hidden, self.twins = check_count("hidden", hidden), check_count("twins", twins)

    @abc.abstractmethod
    def _blocks(self, features: Features) -> np.ndarray:
        """(blocks, 2): where the features that each network reads start and stop."""

    def _train(self, training: Training, links: Links | None = None) -> State:
        outcomes = Outcomes.of(training.cases, self.grouping)
        seen = outcomes.folds(training.rng)
        return training.state(self._train_on_folds(training, outcomes, seen, links), seen)

    def _train_on_folds(
        self, training: Training, outcomes: Outcomes, seen: np.ndarray, links: Links | None
    ) -> State:
        _, _, rows, rng = training
        sampler = self._adapted(from_outcomes(outcomes, seen, rng), rng)
        if links is not None:
            sampler = links.added(sampler, len(rows), rng)
            training = training._replace(rows=np.r_[rows, links.rows])
        return self._train_on_pairs(training, sampler)

    def _adapted(self, sampler: PairSampler, rng: np.random.Generator) -> PairSampler:
        return sampler

    def _load_model(self, model: Mapping[str, Any], features: Features) -> int:
        blocks, last = self._blocks(features), parameters(model, "last", None, None)
        networks, twins = last.shape
        check(networks % len(blocks) == 0, "last")
        first = parameters(model, "first", networks, np.diff(blocks).max(), None)
        self._layers = (
            np.tile(blocks, (networks // len(blocks), 1)),
            first,
            parameters(model, "first_bias", networks, first.shape[2]),
            parameters(model, "second", networks, first.shape[2], 2 * twins),
            parameters(model, "second_bias", networks, 2 * twins),
        )
        shares = parameters(model, "shares", networks)
        check(shares.min() > 0, "shares")
        self._head = (last, parameters(model, "last_bias", networks), shares)
        return networks * 2 * twins

    def _embed(self, rows: np.ndarray) -> np.ndarray:
        points = np.empty((self._coordinates, len(rows)))
        twin_points(rows, *self._layers, points)
        return points

    def grouped_keys(self, queries: Table, cases: Table, shape: tuple[int, int, int]) -> np.ndarray:
        out = np.empty(shape)
        sides = (queries.array, queries.start, cases.array, cases.start)
        twin_keys(*sides, *self._head, self._squashed, out)
        return out


class SNN(Twins):
    """The Similarity Neural Network: the chance that two cases are alike.

    It is symmetric by construction, and need not be transitive. `fit` learns from outcomes, and
    `fit_pairs` from pairs. It is the mean of four networks. Each holds out a quarter of the
    examples, on which training stops. From six classes on, the networks learn a distance, and are
    up to four times as wide.

    Args:
        hidden: the units on each case.
        twins: the units on the pair.
        random_state: the seed of the first weights and of the batches.

    Raises:
        InputError: a count is not a positive integer.
    """

    def __init__(self, *, hidden: int = 32, twins: int = 8, random_state: int | None = 0) -> None:
        super().__init__(hidden, twins, random_state)

    def _train_on_folds(
        self, training: Training, outcomes: Outcomes, seen: np.ndarray, links: Links | None
    ) -> State:
        if outcomes.classes < MANY_CLASSES:
            return super()._train_on_folds(training, outcomes, seen, links)
        widths = self.hidden, self.twins
        return _saved(
            from_distance(single(training.rows), outcomes, seen, widths, links, training.rng)
        )

    def _train_on_pairs(self, training: Training, sampler: PairSampler) -> State:
        _, _, rows, rng = training
        spread = np.sqrt([rows.var(axis=0).sum() or 1])
        shape = (rows.shape[1], self.hidden, self.twins)
        start, inputs = network.first_parameters(MEMBERS, spread, shape, rng), single(rows)

        def objective(now: Parameters, pairs: np.ndarray, alike: np.ndarray) -> Any:
            return network.whole_loss(now, inputs.take(pairs, 0).mT[:, None], alike)

        # The more cases there are, the less the weights need holding back.
        learnt = train(start, objective, sampler, rate=0.01, decay=0.3 * min(1, 1000 / len(rows)))
        return _saved(learnt)

    def _blocks(self, features: Features) -> np.ndarray:
        return np.array([[0, features.width]], np.int64)

    def _weights(self) -> Parameters:
        """In the layout that network.py reads: the inverse of `_saved`."""
        (_, first, first_bias, second, second_bias), (last, last_bias, _) = self._layers, self._head
        each = {
            "first": first.mT,
            "first_bias": first_bias[..., None],
            "second": second.mT,
            "second_bias": second_bias[..., None],
            "last": last[:, None],
            "last_bias": last_bias[:, None, None],
        }
        return {name: array[:, None] for name, array in each.items()}

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        """The chance of each key, which is a logit."""
        return logistic(keys)


class NeuralLocal(Twins):
    """A weighted mean of local similarities, each a small network on one attribute.

    The networks and the weights are learnt together. An attribute with a gap on either side is
    skipped, and a match has its `parts`.

    Args:
        hidden: the units on each value.
        twins: the units on a pair of values.
        random_state: the seed of the first weights and of the batches.

    Raises:
        InputError: an argument is out of range.
    """

    _squashed = True

    def __init__(self, *, hidden: int = 4, twins: int = 2, random_state: int | None = 0) -> None:
        super().__init__(hidden, twins, random_state)

    def _adapted(self, sampler: PairSampler, rng: np.random.Generator) -> PairSampler:
        # Without pairs of a case with itself, the values of the commonest class come out like
        # everything. Networks this small also need fewer rounds.
        return with_selves(sampler, 0.4, rng)._replace(rounds=sampler.rounds * 3 // 8)

    def _train_on_pairs(self, training: Training, sampler: PairSampler) -> State:
        _, features, rows, rng = training
        blocks, width = len(features.blocks), features.widths.max()
        # A step holds a few float32 copies of its padded pairs and of their units.
        needed = 32 * MEMBERS * BATCH * blocks * (width + self.hidden + self.twins)
        check_memory(needed, "Learning neural-local", "Ignore some attributes")
        # Narrow blocks are padded with a feature that is always 0.
        places = np.arange(width)
        places = np.where(places < features.widths[:, None], features.starts[:, None] + places, -1)
        inputs, known = single(np.pad(rows, ((0, 0), (0, 1)))), features.known(rows)
        spreads = np.sqrt(inputs.var(axis=0)[places].sum(axis=1)).clip(0.5)
        start = network.first_parameters(MEMBERS, spreads, (width, self.hidden, self.twins), rng)
        start["last_bias"] /= 2
        start["logs"] = np.zeros((MEMBERS, blocks, 1), np.float32)
        start["gain"] = np.full((MEMBERS, 1, 1), np.log(4 * np.sqrt(blocks)), np.float32)
        start["offset"] = np.zeros((MEMBERS, 1, 1), np.float32)

        def objective(now: Parameters, pairs: np.ndarray, alike: np.ndarray) -> Any:
            first, second = np.split(known[pairs].mT, 2, axis=-1)
            padded = inputs.take(pairs, 0).mT[:, places]
            return network.local_loss(now, padded, alike, first & second)

        learnt = train(start, objective, sampler, rate=0.03, decay=0.05)
        shares = np.exp(learnt["logs"])
        return _saved(learnt) | {"shares": (shares / shares.sum(axis=1, keepdims=True)).ravel()}

    def _blocks(self, features: Features) -> np.ndarray:
        return np.stack([features.starts, features.starts + features.widths], axis=1)

    def _points(self, table: Table, seen: np.ndarray | None) -> Table:
        points = super()._points(table, seen)
        if not table.gaps:
            return points
        gaps = np.isnan(table.data[self._features.columns])
        np.copyto(self._by_attribute(points.array), np.nan, where=gaps[:, None])
        return Table(points.array)

    def _by_attribute(self, points: np.ndarray) -> np.ndarray:
        """A view (members, attributes, 2 twins, rows)."""
        (networks, twins), blocks = self._head[0].shape, len(self._features.blocks)
        return points.reshape(networks // blocks, blocks, 2 * twins, points.shape[1])

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        """Keys from −1 to 1, as similarities from 0 to 1."""
        return np.maximum((1 + keys) / 2, 0.0)

    def parts(self, query: Table, cases: Table) -> tuple[list[dict[str, float]], list[float]]:
        """The local similarities, of which the similarity is a weighted mean.

        Args:
            query: one row, not encoded.
            cases: a few rows, not encoded.

        Returns:
            For each case its parts by attribute, and the share of weight that was compared.
        """
        asked, points = self.encode(query), self.encode(cases)
        shares = self._head[2].reshape(-1, len(self._features.blocks)).sum(axis=0)
        parts: list[dict[str, float]] = [{} for _ in range(len(cases))]
        coverage = np.zeros(len(cases))
        for block in np.argsort(self._features.columns):
            alone = np.full_like(asked.array, np.nan)
            self._by_attribute(alone)[:, block] = self._by_attribute(asked.array)[:, block]
            (keys,) = self.keys(Table(alone), points)
            coverage += (keys >= -1) * (shares[block] / shares.sum())
            for own, key in zip(parts, keys.tolist(), strict=True):
                if key >= -1:
                    own[self._features.blocks[block].name] = (1 + key) / 2
        return parts, coverage.clip(max=1).tolist()
