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

FOLDS = 4
TREES_PER_BAG = 4
AXES = 6
SPLIT = 0.4
LEAF = 1
TRY = 1.0
RIDGE = 0.05
SUB = 0.5
_MOST_IN_AXIS = 48


def _oblique_axes(rows: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(features, AXES): ridge regressions of the targets (rows, k) on random sets of features."""
    width = rows.shape[1]
    pool = rng.permutation(width)[: 2 * _MOST_IN_AXIS]
    centred = rows[:, pool] - rows[:, pool].mean(axis=0)
    covariance = centred.T @ centred / len(rows)
    covariance += np.eye(len(pool)) * (RIDGE * 10 * len(pool) / len(rows))
    moments = centred.T @ targets / len(rows)
    axes = np.zeros((width, AXES))
    for axis in range(AXES):
        some = rng.permutation(len(pool))[
            : len(pool) if axis == 0 else max(2, int(len(pool) * SUB))
        ]
        contrast = moments[some] @ rng.standard_normal(targets.shape[1])
        axes[pool[some], axis] = np.linalg.solve(covariance[np.ix_(some, some)], contrast)
    return axes


class Forest(Trees):
    """The share of extra trees, grown on the outcomes, in which two cases reach the same leaf.

    Each tree learns from a sample of the cases, its bag. It may split on an attribute, or on one
    of a few linear discriminants of that bag, so a slanted boundary needs few leaves.
    """

    @one_blas_thread()
    def _learn(
        self, cases: CaseBase, rows: np.ndarray, features: Features, rng: np.random.Generator
    ) -> tuple[dict[str, Any], np.ndarray]:
        from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

        outcomes, width = Outcomes(cases), rows.shape[1]
        size = min(MOST_IN_BAG, len(rows) - len(rows) // FOLDS)
        # Leaves grow with the base, so that a few kept cases still meet every query; but they
        # must not outgrow the classes.
        least = min(
            SPLIT * np.sqrt(size), np.inf if outcomes.numeric else size / outcomes.count / 2
        )
        learner = (ExtraTreeRegressor if outcomes.numeric else ExtraTreeClassifier)(
            max_features=max(2, round(TRY * np.sqrt(width + AXES))),
            min_samples_split=max(2, round(least)),
            min_samples_leaf=LEAF,
            random_state=legacy_generator(rng),
        )
        seen = np.zeros((self.trees, len(rows)), bool)
        trees, axes = [], []
        for tree in track(range(self.trees), "Growing trees"):
            if tree % TREES_PER_BAG == 0:
                if len(axes) % FOLDS == 0:
                    bags = folds(outcomes.shuffled(rng), FOLDS, least=1)
                bag = rng.permutation(np.flatnonzero(bags[len(axes) % FOLDS]))[:MOST_IN_BAG]
                values = outcomes.values[bag]
                targets = (
                    values[:, None] if outcomes.numeric else values[:, None] == np.unique(values)
                )
                columns = np.r_[:width, width + len(axes) * AXES + np.arange(AXES)]
                axes.append(single(_oblique_axes(rows[bag], targets, rng)))
                inputs = np.asfortranarray(np.hstack([rows[bag], rows[bag] @ axes[-1]]), np.float32)
            seen[tree, bag] = True
            trees.append(grow(learner, inputs, values, columns))
        return flattened(trees) | {"axes": np.hstack(axes)}, seen

    def _load(self, model: Mapping[str, Any], features: Features) -> int:
        self._axes = parameters(model, "axes", features.width, None)
        return self._load_nodes(model, sum(self._axes.shape))

    def _points(self, rows: np.ndarray) -> np.ndarray:
        oblique = np.zeros((len(rows), self._axes.shape[1]))
        multiply(rows, self._axes, oblique)
        return self._nodes.leaves(np.concatenate([rows, oblique], axis=1))
