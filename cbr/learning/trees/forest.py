"""The proximity of supervised extra trees, and the agreement of their verdicts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr.cases import Table
from cbr.errors import check_number
from cbr.kernels.learning.features import multiply
from cbr.kernels.similarity.distances import ABSOLUTE, MISMATCH
from cbr.learning.apportioning import Apportioned
from cbr.learning.encoding.features import Features
from cbr.learning.on_features import Training
from cbr.learning.outcomes import Outcomes
from cbr.learning.state import State, check, parameters, single, stored
from cbr.learning.training import MEMBERS
from cbr.learning.trees.proximity import Nodes, Trees, flattened, grow, legacy_generator
from cbr.progress import track
from cbr.resources import spans
from cbr.similarity.terms import Term, Terms

# Of every MEMBERS bags, each leaves out its own share of the cases, so all are out of as many.
TREES_PER_BAG = 4
AXES_PER_BAG = 6
_MOST_IN_AXIS = 96
_RIDGE = 0.5
# A node is too large to be a region with this many cases, times the square root of the bag's size.
_REGION = 0.4


def _discriminants(rows: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(features, AXES_PER_BAG): ridge regressions of the number, or of a contrast of the classes.

    The first reads every feature, up to a bound, and each of the others a random half of those.
    """
    pool = rng.permutation(rows.shape[1])[:_MOST_IN_AXIS]
    centred = rows[:, pool] - rows[:, pool].mean(axis=0)
    scatter = centred.T @ centred + _RIDGE * len(pool) * np.eye(len(pool))
    moments = centred.T @ targets
    axes = np.zeros((rows.shape[1], AXES_PER_BAG))
    for axis in range(AXES_PER_BAG):
        some = rng.permutation(len(pool))[: max(2, len(pool) // 2) if axis else None]
        slopes = np.linalg.solve(scatter[np.ix_(some, some)], moments[some])
        # One step of power iteration turns a random contrast towards those that can be predicted.
        contrast = moments[some].T @ (slopes @ rng.standard_normal(moments.shape[1]))
        direction = slopes @ contrast
        axes[pool[some], axis] = direction / (np.abs(direction).max() or 1)
    return axes


def _shares(amounts: np.ndarray, axis: int) -> np.ndarray:
    sizes = np.abs(amounts)
    return sizes / np.maximum(sizes.sum(axis, keepdims=True), 1e-30)


def _region_bound(outcomes: Outcomes) -> int:
    """Regions grow with the base, so that a few kept cases still meet every query; but they must
    not outgrow the classes.
    """
    size = len(outcomes) - len(outcomes) // MEMBERS
    return round(min(_REGION * np.sqrt(size), size / outcomes.classes / 2))


def leaf_marks(learner: Any, bound: int) -> tuple[np.ndarray, np.ndarray]:
    """For each leaf of a fitted tree, depth first: whether a region begins there, and its verdict.

    A region is the first node on a path that has fewer cases than `bound`, or else the leaf.
    """
    tree = learner.tree_
    leaves = tree.feature < 0
    large = np.flatnonzero(~leaves & (tree.n_node_samples >= bound))
    begins = np.zeros(len(leaves), bool)
    begins[np.r_[0, large + 1, tree.children_right[large]]] = True
    values = tree.value[leaves, 0]
    verdicts = learner.classes_[values.argmax(1)] if hasattr(learner, "classes_") else values[:, 0]
    return np.diff(begins.cumsum()[leaves], prepend=0) > 0, verdicts


class Forest(Apportioned, Trees):
    """How often supervised extra trees put two cases in one region, and judge them alike.

    A region is a node with few cases. A verdict is the class, or the rank of the number, at the
    leaf below it. `verdicts` is their share of the similarity, so 0 gives the plain proximity. They
    let a few cases follow a boundary that is finer than the regions.

    Each tree learns from a sample of the cases, its bag. It may split on an attribute, or on one
    of a few linear discriminants of that bag, so a slanted boundary needs few leaves.

    Args:
        trees: how many are grown.
        verdicts: the verdicts' share of the similarity, from 0 to 1.
        random_state: the seed of the bags and the splits.

    Raises:
        InputError: an argument is out of range.
    """

    def __init__(
        self, *, trees: int = 128, verdicts: float = 0.5, random_state: int | None = 0
    ) -> None:
        super().__init__(trees=trees, random_state=random_state)
        self.verdicts = check_number("verdicts", verdicts, least=0, most=1)

    def _train(self, training: Training) -> State:
        cases, features, rows, rng = training
        outcomes = Outcomes.of(cases, self.grouping)
        width = features.width
        tried = round(np.sqrt(width + AXES_PER_BAG))
        learner = outcomes.extra_tree(max_features=tried, random_state=legacy_generator(rng))
        seen = np.zeros((self.trees, len(rows)), bool)
        strengths, spreads = np.zeros(width), rows.std(axis=0)
        trees, axes, marks, bound = [], [], [], _region_bound(outcomes)
        for turn, own in enumerate(track(spans(self.trees, TREES_PER_BAG), "Growing trees")):
            if turn % MEMBERS == 0:
                bags = outcomes.folds(rng, least=1)
            seen[own] = bag = bags[turn % MEMBERS]
            plain, values = rows[bag], outcomes.values[bag]
            axes.append(single(_discriminants(plain, outcomes.matrix(bag), rng)))
            inputs = np.asfortranarray(np.hstack([plain, plain @ axes[-1]]), np.float32)
            columns = np.r_[:width, width + turn * AXES_PER_BAG + np.arange(AXES_PER_BAG)]
            for _ in range(own.start, own.stop):
                trees.append(grow(learner, inputs, values, columns))
                marks.append(leaf_marks(learner, bound))
                alone, slanted = np.split(learner.tree_.compute_feature_importances(), [width])
                strengths += alone + _shares(axes[-1] * spreads[:, None], 0) @ slanted
        begins, verdicts = map(np.concatenate, zip(*marks, strict=True))
        ranks = verdicts.dtype.kind == "f"
        verdicts = verdicts.astype(np.float32 if ranks else np.min_scalar_type(outcomes.classes))
        model = flattened(trees) | {"begins": begins, "verdicts": verdicts, "ranks": ranks}
        return training.state(model | {"axes": np.hstack(axes), "strengths": strengths}, seen)

    def _load_model(self, model: Mapping[str, Any], features: Features) -> int:
        """A point has each tree's region, and then its verdict."""
        self._axes = parameters(model, "axes", features.width, None)
        given = {"strengths": np.repeat(1 / features.widths, features.widths), **model}
        self._gains = np.add.reduceat(
            parameters(given, "strengths", features.width), features.starts
        )
        self._nodes = Nodes(model, sum(self._axes.shape))
        leaves = np.flatnonzero(self._nodes.features < 0)
        ranks = model.get("ranks")
        check(type(ranks) is bool, "ranks")
        self._marks = np.zeros((len(self._nodes.features), 2))
        self._marks[leaves, 0] = stored(model, "begins", bool, len(leaves)).cumsum()
        self._marks[leaves, 1] = stored(model, "verdicts", np.float32, len(leaves), most=1)
        parts = [(MISMATCH, 1 - self.verdicts), (ABSOLUTE if ranks else MISMATCH, self.verdicts)]
        parts *= len(self._nodes.roots)
        terms = (Term(j, form, share, share) for j, (form, share) in enumerate(parts) if share)
        self._terms = Terms(terms, mean=True)
        return len(parts)

    def _leaves(self, rows: np.ndarray) -> np.ndarray:
        oblique = np.zeros((len(rows), self._axes.shape[1]))
        multiply(rows, self._axes, oblique)
        return self._nodes.leaves(np.concatenate([rows, oblique], axis=1)).astype(np.int64)

    def _embed(self, rows: np.ndarray) -> np.ndarray:
        leaves = self._leaves(rows)
        return self._marks[leaves].transpose(0, 2, 1).reshape(2 * len(leaves), len(rows))

    def _strengths(self) -> np.ndarray:
        return self._gains

    def _apportioned(self, query: Table, cases: Table) -> np.ndarray:
        """What a tree takes off falls to the split that parts the two rows. That of a discriminant
        is shared by how far each feature moves it.
        """
        (asked,), rows = self._features(query), self._features(cases)
        terms, width = self._terms, len(asked)
        lost = np.zeros((self._coordinates, len(rows)))
        local = terms.locals(Table(self._embed(asked[None])), Table(self._embed(rows)))[:, 0]
        lost[terms.columns] = local * terms.weights[:, None]
        splits = self._nodes.parting(self._leaves(asked[None]), self._leaves(rows))
        by_split = np.zeros((len(rows), sum(self._axes.shape)))
        np.add.at(by_split, (np.arange(len(rows)), splits), lost[::2] + lost[1::2])
        apart, sizes = np.abs(asked - rows), np.abs(self._axes)
        slanted = by_split[:, width:] / np.maximum(apart @ sizes, 1e-30) @ sizes.T * apart
        return np.add.reduceat(by_split[:, :width] + slanted, self._features.starts, 1).T
