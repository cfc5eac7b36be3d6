"""Similarities that are networks on pairs: the SNN, and a small network for each attribute."""

import abc
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from cbr.cases import CaseBase, Table
from cbr.errors import InputError, check_count
from cbr.kernels.twins import twin_keys, twin_points
from cbr.learning import network
from cbr.learning.base import MOST_ROWS, Learned, sample
from cbr.learning.features import Features
from cbr.learning.outcomes import Outcomes
from cbr.learning.pairs import Lessons, Pairs, checked_links, from_links, from_outcomes
from cbr.learning.state import check, parameters, single
from cbr.learning.training import Parameters, descend, folds, one_blas_thread
from cbr.resources import spans

MEMBERS = 4
BATCH = 128
STEPS = 25
RATE = 0.01
DECAY = 0.3
ROUNDS = 32
PATIENCE = 4
NOISE = 0.2

Objective = Callable[[Parameters, np.ndarray, np.ndarray], tuple[float, Callable[[], Parameters]]]


def _batches(pairs: Pairs) -> Iterator[Pairs]:
    rows, alike = pairs
    for span in spans(alike.shape[1], BATCH):
        yield rows[..., span].reshape(len(rows), -1), alike[:, span]


def _train(
    start: Parameters, objective: Objective, lessons: Lessons, *, rounds: int, patience: int
) -> Parameters:
    """`objective` takes rows (members, 2n) and how alike (members, n) their pairs are."""
    stream = (batch for _ in range(rounds) for batch in _batches(lessons.draw(STEPS * BATCH)))
    held = list(_batches(lessons.held)) if lessons.held else []

    def held_out_loss(now: Parameters) -> float:
        return sum(objective(now, rows, alike)[0] * alike.size for rows, alike in held)

    return descend(
        start,
        lambda now: objective(now, *next(stream))[1](),
        held_out_loss if held else None,
        rate=RATE,
        rounds=rounds,
        steps=STEPS,
        patience=patience,
        decay=DECAY,
    )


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
    }


class Twins(Learned):
    """A weighted mean of networks of twin units: see network.py."""

    _squashed = False

    def __init__(self, hidden: int, twins: int, random_state: int | None) -> None:
        super().__init__(random_state=random_state)
        self.hidden, self.twins = check_count("hidden", hidden), check_count("twins", twins)

    def get_args(self) -> dict[str, Any]:
        return {"hidden": self.hidden, "twins": self.twins, **super().get_args()}

    @abc.abstractmethod
    def _blocks(self, features: Features) -> np.ndarray:
        """(blocks, 2): where the features that each network reads start and stop."""

    def _load(self, model: Mapping[str, Any], features: Features) -> int:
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

    def _points(self, rows: np.ndarray) -> np.ndarray:
        points = np.empty((self._coordinates, len(rows)))
        twin_points(rows, *self._layers, points)
        return points

    def _keys(
        self, queries: Table, cases: Table, shape: tuple[int, int, int], head: tuple[Any, ...]
    ) -> np.ndarray:
        out = np.empty(shape)
        twin_keys(
            queries.array, queries.start, cases.array, cases.start, *head, self._squashed, out
        )
        return out

    def keys(self, queries: Table, cases: Table) -> np.ndarray:
        return self._keys(queries, cases, (1, len(queries), len(cases)), self._head)[0]

    def keys_within(self, points: Table, size: int) -> np.ndarray:
        return self._keys(points, points, (len(points) // size, size, size), self._head)


class SNN(Twins):
    """The Similarity Neural Network: the chance that two cases are alike.

    It is symmetric by construction, and need not be transitive. `fit` learns from outcomes, and
    `fit_pairs` from pairs alone. It is the mean of four networks, of `hidden` units on each case
    and `twins` on the pair. Each holds out a quarter of the examples, on which training stops.
    """

    def __init__(self, *, hidden: int = 32, twins: int = 8, random_state: int | None = 0) -> None:
        super().__init__(hidden, twins, random_state)

    def fit_pairs(self, table: Any, must_link: Any, cannot_link: Any) -> Self:
        """Learn from pairs of row positions that are alike, and pairs that are not."""
        cases = table if isinstance(table, CaseBase) else CaseBase.from_table(table)
        must_link = checked_links("must_link", must_link, len(cases))
        cannot_link = checked_links("cannot_link", cannot_link, len(cases))
        if not (len(must_link) and len(cannot_link)):
            raise InputError("An SNN needs at least one must-link and one cannot-link pair.")
        rng = np.random.default_rng(self.random_state)
        typical = sample(cases, MOST_ROWS, rng).situations
        features = Features.found_in(typical)
        features.fit_scales(typical)
        linked, links = np.unique(np.concatenate([must_link, cannot_link]), return_inverse=True)
        lessons = from_links(*np.split(links.reshape(-1, 2), [len(must_link)]), MEMBERS, rng)
        rows = features(cases.situations.take(linked))
        self._adopt(
            features, self._taught(rows, lessons, rng, 2 * ROUNDS, 3 * PATIENCE), cases, None
        )
        return self.prepare(cases)

    def _learn(
        self, cases: CaseBase, rows: np.ndarray, features: Features, rng: np.random.Generator
    ) -> tuple[dict[str, Any], np.ndarray]:
        outcomes = Outcomes(cases)
        seen = folds(outcomes.shuffled(rng), MEMBERS)
        return self._taught(rows, from_outcomes(outcomes, seen, rng), rng, ROUNDS, PATIENCE), seen

    @one_blas_thread()
    def _taught(
        self,
        rows: np.ndarray,
        lessons: Lessons,
        rng: np.random.Generator,
        rounds: int,
        patience: int,
    ) -> dict[str, Any]:
        spread = np.sqrt([rows.var(axis=0).sum() or 1])
        shape = (rows.shape[1], self.hidden, self.twins)
        start, inputs = network.first_parameters(MEMBERS, spread, shape, rng), single(rows)

        def objective(now: Parameters, pairs: np.ndarray, alike: np.ndarray) -> Any:
            return network.whole_loss(now, inputs.take(pairs, 0).mT[:, None], alike)

        learnt = _train(start, objective, lessons, rounds=rounds, patience=patience)
        return _saved(learnt) | {"shares": np.ones(MEMBERS, np.float32)}

    def _blocks(self, features: Features) -> np.ndarray:
        return np.array([[0, features.width]], np.int64)

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        return network.logistic(keys)
