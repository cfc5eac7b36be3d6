"""Tree similarities that need no outcomes."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cbr.cases import Table
from cbr.errors import check_number
from cbr.kernels.learning.trees import mass_keys
from cbr.learning.encoding.features import Features
from cbr.learning.on_features import Training
from cbr.learning.state import State, check, single, stored
from cbr.learning.trees.proximity import Nodes, Tree, Trees, flattened, grow, legacy_generator
from cbr.progress import track

_MOST_IN_BAG = 4000
# An isolation tree is grown on 2 ** DEPTH cases, and no deeper than this.
DEPTH = 8
_LEAVES = 2**DEPTH
_CLIMBS = np.array([apart.bit_length() for apart in range(_LEAVES)], np.int64)


def _samples(
    rows: np.ndarray, size: int, count: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    for _ in track(range(count), "Growing trees"):
        yield single(rows[rng.choice(len(rows), min(size, len(rows)), replace=False)])


def _random_trees(
    samples: Iterator[np.ndarray], rng: np.random.Generator, **limits: int
) -> Iterator[Tree]:
    """With one candidate for each split, the targets play no part, as long as they differ."""
    from sklearn.tree import ExtraTreeRegressor

    learner = ExtraTreeRegressor(max_features=1, random_state=legacy_generator(rng), **limits)
    return (grow(learner, some, np.arange(len(some), dtype=float)) for some in samples)


class UnsupervisedForest(Trees):
    """The proximity of a random forest that tells real cases from shuffled ones.

    Shuffling each attribute on its own breaks the dependence between them, so that is what the
    trees learn.

    Args:
        trees: how many are grown.
        random_state: the seed of the samples and the splits.

    Raises:
        InputError: an argument is out of range.
    """

    def _train(self, training: Training) -> State:
        from sklearn.tree import DecisionTreeClassifier

        _, features, rows, rng = training
        size = min(len(rows), _MOST_IN_BAG // 2)
        learner = DecisionTreeClassifier(
            max_features="sqrt",
            min_samples_leaf=max(1, round(np.sqrt(size) / 2)),
            random_state=legacy_generator(rng),
        )
        trees = []
        for real in _samples(rows, size, self.trees, rng):
            donors = rng.integers(size, size=(size, len(features.blocks)))
            shuffled = np.take_along_axis(real, np.repeat(donors, features.widths, axis=1), 0)
            both = np.concatenate([real[rng.integers(size, size=size)], shuffled])
            trees.append(grow(learner, both, np.repeat([0, 1], size)))
        return training.state(flattened(trees))


class UnsupervisedExtraTrees(Trees):
    """The share of wholly random trees in which two cases reach the same leaf.

    A node with less than the share `smoothing` of the cases is not split.

    Args:
        trees: how many are grown.
        smoothing: that share, from 0 to 1.
        random_state: the seed of the samples and the splits.

    Raises:
        InputError: an argument is out of range.
    """

    def __init__(
        self, *, trees: int = 128, smoothing: float = 0.1, random_state: int | None = 0
    ) -> None:
        super().__init__(trees=trees, random_state=random_state)
        self.smoothing = check_number("smoothing", smoothing, least=0, most=1)

    def _train(self, training: Training) -> State:
        _, _, rows, rng = training
        size = min(len(rows), _MOST_IN_BAG)
        least = max(2, round(self.smoothing * size))
        samples = _samples(rows, size, self.trees, rng)
        return training.state(flattened(_random_trees(samples, rng, min_samples_split=least)))


def _heap_numbers(nodes: Nodes) -> np.ndarray:
    """For each leaf, its number in a full tree of DEPTH levels, where it stands furthest left."""
    numbers = np.full(len(nodes.features), _LEAVES)
    level = nodes.roots
    for depth in range(1, DEPTH + 1):
        inner = level[nodes.features[level] >= 0]
        level = np.unique(np.concatenate([inner + 1, nodes.rights[inner]]))
        above = numbers[inner]
        numbers[inner + 1], numbers[nodes.rights[inner]] = above, above | (_LEAVES >> depth)
    check((nodes.features[level] < 0).all(), "rights")
    return numbers


class Mass(Trees):
    """One minus the share of the cases in the smallest region that holds both, over random trees.

    Two cases in a sparse region are more alike than two as far apart in a dense one, and so is a
    case with itself.

    Args:
        trees: how many are grown.
        random_state: the seed of the samples and the splits.

    Raises:
        InputError: an argument is out of range.
    """

    def _train(self, training: Training) -> State:
        _, features, rows, rng = training
        samples = _samples(rows, _LEAVES, self.trees, rng)
        model = flattened(_random_trees(samples, rng, max_depth=DEPTH))
        nodes = Nodes(model, features.width)
        counts = np.bincount(nodes.leaves(rows).astype(np.int64).ravel(), None, len(nodes.features))
        counts = counts[nodes.features < 0]
        return training.state(model | {"counts": counts.astype(np.min_scalar_type(counts.max()))})

    def _load_model(self, model: Mapping[str, Any], features: Features) -> int:
        trees = super()._load_model(model, features)
        numbers, leaves = _heap_numbers(self._nodes), np.flatnonzero(self._nodes.features < 0)
        counts = np.zeros((trees, 2 * _LEAVES))
        owners = np.searchsorted(self._nodes.roots, leaves, "right") - 1
        counts[owners, numbers[leaves]] = stored(model, "counts", np.uint32, len(leaves))
        for node in range(_LEAVES - 1, 0, -1):
            counts[:, node] = counts[:, 2 * node] + counts[:, 2 * node + 1]
        check(counts[:, 1].all(), "counts")
        self._numbers, self._masses = numbers.astype(np.float64), counts / counts[:, 1:2]
        return trees

    def _embed(self, rows: np.ndarray) -> np.ndarray:
        return self._numbers[self._nodes.leaves(rows).astype(np.int64)]

    def grouped_keys(self, queries: Table, cases: Table, shape: tuple[int, int, int]) -> np.ndarray:
        out = np.empty(shape)
        sides = (queries.array, queries.start, cases.array, cases.start)
        mass_keys(*sides, self._masses, _CLIMBS, out)
        return out
