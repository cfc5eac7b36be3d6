"""scikit-learn's trees as flat arrays, and the share of trees in which two cases meet."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cbr.errors import check_count
from cbr.kernels.learning.trees import find_leaves
from cbr.kernels.similarity.distances import MISMATCH
from cbr.learning.encoding.features import Features
from cbr.learning.on_features import OnFeatures
from cbr.learning.state import check, single, stored
from cbr.similarity.terms import Term, Terms

Tree = tuple[np.ndarray, np.ndarray, np.ndarray]


def grow(
    learner: Any, rows: np.ndarray, targets: np.ndarray, columns: np.ndarray | None = None
) -> Tree:
    """Fit a tree to float32 rows. Returns each node's feature (from `columns`, or −1 for a leaf),
    threshold and right child. It is grown depth first, so the left child is the next node.
    """
    import sklearn

    with sklearn.config_context(skip_parameter_validation=True):
        tree = learner.fit(rows, targets, check_input=False).tree_
    features = tree.feature if columns is None else columns[tree.feature.clip(0)]
    # Copies, because a view would keep alive the tree's count of every class at every node.
    thresholds, rights = tree.threshold.copy(), tree.children_right.copy()
    return np.where(tree.feature < 0, -1, features), thresholds, rights


def legacy_generator(rng: np.random.Generator) -> np.random.RandomState:
    """The kind that scikit-learn takes. Seeding one for each tree would cost as much as a tree."""
    return np.random.RandomState(rng.integers(2**32))


def flattened(trees: Iterable[Tree]) -> dict[str, Any]:
    """Trees from `grow`, as they are saved. Only inner nodes have a threshold and a right child."""
    own_features, own_thresholds, own_rights = zip(*trees, strict=True)
    features, sizes = np.concatenate(own_features), [len(each) for each in own_features]
    inner = features >= 0
    return {
        "sizes": np.array(sizes, np.int32),
        "features": features.astype(np.min_scalar_type(-2 - features.max())),
        "thresholds": single(np.concatenate(own_thresholds)[inner]),
        "rights": np.concatenate(own_rights)[inner].astype(np.min_scalar_type(max(sizes))),
    }


class Nodes:
    """The nodes of all trees, checked so that every walk ends at a leaf of its own tree."""

    def __init__(self, model: Mapping[str, Any], width: int) -> None:
        sizes = stored(model, "sizes", np.int32, None).astype(np.int64)
        check(len(sizes) and sizes.min() > 0, "sizes")
        self.features = stored(model, "features", np.int32, sizes.sum())
        check(self.features.max() < width, "features")
        self.roots = np.cumsum(sizes) - sizes
        inner = np.flatnonzero(self.features >= 0)
        trees = np.searchsorted(self.roots, inner, "right") - 1
        rights = stored(model, "rights", np.int32, len(inner)) + self.roots[trees]
        check(((rights > inner + 1) & (rights < (self.roots + sizes)[trees])).all(), "rights")
        self.rights = np.zeros(len(self.features), np.int32)
        self.thresholds = np.zeros(len(self.features), np.float32)
        self.rights[inner] = rights
        self.thresholds[inner] = stored(model, "thresholds", np.float32, len(inner))

    def leaves(self, rows: np.ndarray) -> np.ndarray:
        """(trees, rows), as floats."""
        out = np.empty((len(self.roots), len(rows)))
        find_leaves(rows, self.roots, self.features, self.thresholds, self.rights, out)
        return out

    def parting(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For leaves (trees, rows): the feature at which their paths part, or else −1."""
        low, high = np.minimum(first, second), np.maximum(first, second)
        nodes = np.repeat(self.roots[:, None], low.shape[1], 1)
        while True:
            rights, inner = self.rights[nodes], self.features[nodes] >= 0
            below = np.select(
                [~inner, high < rights, low >= rights], [nodes, nodes + 1, rights], nodes
            )
            if (below == nodes).all():
                return self.features[nodes]
            nodes = below


class Trees(OnFeatures):
    """A measure that is a mean over trees, with a key from −1 to 0."""

    def __init__(self, *, trees: int = 128, random_state: int | None = 0) -> None:
        super().__init__(random_state=random_state)
        self.trees = check_count("trees", trees)

    def _load_model(self, model: Mapping[str, Any], features: Features) -> int:
        self._nodes = Nodes(model, features.width)
        trees = len(self._nodes.roots)
        self._terms = Terms((Term(tree, MISMATCH, 1.0) for tree in range(trees)), mean=True)
        return trees

    def _embed(self, rows: np.ndarray) -> np.ndarray:
        return self._nodes.leaves(rows)

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        """Keys from −1 to 0, as similarities from 0 to 1."""
        return np.maximum(1 + keys, 0.0)
