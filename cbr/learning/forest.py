"""The proximity of supervised extra trees."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr.cases import CaseBase
from cbr.kernels.features import multiply
from cbr.learning.features import Features
from cbr.learning.outcomes import Outcomes
from cbr.learning.state import parameters, single
from cbr.learning.training import folds, one_blas_thread
from cbr.learning.trees import MOST_IN_BAG, Trees, flattened, grow, legacy_generator
from cbr.progress import track
from cbr.resources import spans

# Of every FOLDS bags, each leaves out its own share of the cases, so every case is out of as many.
FOLDS = 4
TREES_PER_BAG = 4
AXES_PER_BAG = 6
_MOST_IN_AXIS = 96
_RIDGE = 0.5
# A node is split if it has this many cases, times the square root of the bag's size.
_LEAST_SPLIT = 0.4


def _discriminants(
    rows: np.ndarray, values: np.ndarray, numeric: bool, rng: np.random.Generator
) -> np.ndarray:
    """(features, AXES_PER_BAG): ridge regressions of the number, or of a contrast of the classes.

    The first reads every feature, up to a bound, and each of the others a random half of those.
    """
    pool = rng.permutation(rows.shape[1])[:_MOST_IN_AXIS]
    centred = rows[:, pool] - rows[:, pool].mean(axis=0)
    scatter = centred.T @ centred + _RIDGE * len(pool) * np.eye(len(pool))
    moments = centred.T @ (values[:, None] if numeric else values[:, None] == np.unique(values))
    axes = np.zeros((rows.shape[1], AXES_PER_BAG))
    for axis in range(AXES_PER_BAG):
        some = rng.permutation(len(pool))[: max(2, len(pool) // 2) if axis else None]
        slopes = np.linalg.solve(scatter[np.ix_(some, some)], moments[some])
        # One step of power iteration turns a random contrast towards those that can be predicted.
        contrast = moments[some].T @ (slopes @ rng.standard_normal(moments.shape[1]))
        direction = slopes @ contrast
        axes[pool[some], axis] = direction / (np.abs(direction).max() or 1)
    return axes


def _learner(outcomes: Outcomes, width: int, rng: np.random.Generator) -> Any:
    from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

    size = min(MOST_IN_BAG, len(outcomes) - len(outcomes) // FOLDS)
    # Leaves grow with the base, so that a few kept cases still meet every query; but they must not
    # outgrow the classes.
    least = _LEAST_SPLIT * np.sqrt(size)
    if not outcomes.numeric:
        least = min(least, size / outcomes.count / 2)
    return (ExtraTreeRegressor if outcomes.numeric else ExtraTreeClassifier)(
        max_features=round(np.sqrt(width + AXES_PER_BAG)),
        min_samples_split=max(2, round(least)),
        random_state=legacy_generator(rng),
    )


class Forest(Trees):
    """The share of extra trees, grown on the outcomes, in which two cases reach the same leaf.

    Each tree learns from a sample of the cases, its bag. It may split on an attribute, or on one
    of a few linear discriminants of that bag, so a slanted boundary needs few leaves.
    """

    @one_blas_thread()
    def _learn(
        self, cases: CaseBase, rows: np.ndarray, features: Features, rng: np.random.Generator
    ) -> tuple[dict[str, Any], np.ndarray]:
        outcomes, width = Outcomes(cases), rows.shape[1]
        learner, seen = _learner(outcomes, width, rng), np.zeros((self.trees, len(rows)), bool)
        trees, axes = [], []
        for turn, own in enumerate(track(spans(self.trees, TREES_PER_BAG), "Growing trees")):
            if turn % FOLDS == 0:
                bags = folds(outcomes.shuffled(rng), FOLDS, least=1)
            bag = rng.permutation(np.flatnonzero(bags[turn % FOLDS]))[:MOST_IN_BAG]
            seen[own, bag] = True
            plain, values = rows[bag], outcomes.values[bag]
            axes.append(single(_discriminants(plain, values, outcomes.numeric, rng)))
            inputs = np.asfortranarray(np.hstack([plain, plain @ axes[-1]]), np.float32)
            columns = np.r_[:width, width + turn * AXES_PER_BAG + np.arange(AXES_PER_BAG)]
            trees += [grow(learner, inputs, values, columns) for _ in range(own.start, own.stop)]
        return flattened(trees) | {"axes": np.hstack(axes)}, seen

    def _load(self, model: Mapping[str, Any], features: Features) -> int:
        self._axes = parameters(model, "axes", features.width, None)
        return self._load_nodes(model, sum(self._axes.shape))

    def _points(self, rows: np.ndarray) -> np.ndarray:
        oblique = np.zeros((len(rows), self._axes.shape[1]))
        multiply(rows, self._axes, oblique)
        return self._nodes.leaves(np.concatenate([rows, oblique], axis=1))
