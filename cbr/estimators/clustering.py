"""Semi-supervised clustering under any similarity."""

import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from cbr import resources
from cbr.cases import CaseBase, Id, Table
from cbr.cases.aliases import TableLike
from cbr.cases.query.coding import many_queries
from cbr.cases.shared import SharedList
from cbr.errors import InputError, check_choice, check_count, check_number, warn
from cbr.estimators import inputs
from cbr.kernels.rounding import FARTHEST
from cbr.learning.constraints import Constraints
from cbr.learning.neural.measures import SNN
from cbr.learning.pairs import FromPairs
from cbr.learning.representatives import optimised, seeds, settled_medoids
from cbr.similarity.base import Similarity
from cbr.similarity.custom import SimilarityLike, as_similarity

Assign = Callable[[np.ndarray], np.ndarray]

_MOST_CANDIDATES = 1000
_REFINEMENTS = 3


def _scores(measure: Similarity, points: Table, others: Table) -> np.ndarray:
    """Keys that can be summed: having nothing to compare counts as the worst of the rest."""
    keys = measure.keys(points, others)
    compared = keys > FARTHEST
    return np.maximum(keys, keys.min(initial=0.0, where=compared), out=keys)


class SimilarityClustering(ClusterMixin, BaseEstimator):
    """Clusters of rows around representatives, guided by must-link and cannot-link pairs.

    After `fit`: `labels_`, the fitted `similarity_`, and `representatives_`, a DataFrame with a
    row for each cluster.

    Args:
        n_clusters: how many clusters.
        similarity: a name, a measure or a function. "snn", "neural-local" and "linear" learn from
            the pairs, unless they come fitted.
        constraints: in the labels of the fitted rows, pairs are "hard", "soft" or "unused".
        representatives: "medoids" or, for an SNN, "optimised" by back-propagation to the input.
        penalty: the weight of an optimised representative's squared length, in standard deviations.
        init: seed from the "must-link" groups, or from "random" rows.
        n_init: how many seedings are tried.
        kinds: as in `CaseBase.from_table`.
        random_state: a seed, a `RandomState` or None.
    """

    def __init__(
        self,
        n_clusters: int = 2,
        similarity: SimilarityLike = "snn",
        *,
        constraints: str = "soft",
        representatives: str = "medoids",
        penalty: float = 0.001,
        init: str = "must-link",
        n_init: int = 10,
        kinds: dict[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.similarity = similarity
        self.constraints = constraints
        self.representatives = representatives
        self.penalty = penalty
        self.init = init
        self.n_init = n_init
        self.kinds = kinds
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(
        self, X: TableLike, y: Any = None, *, must_link: Any = None, cannot_link: Any = None
    ) -> Self:
        """Find the clusters.

        Args:
            X: the rows.
            y: not used.
            must_link: pairs of row positions that belong together.
            cannot_link: pairs that belong apart.

        Returns:
            This estimator.

        Raises:
            InputError: if the data, a pair or an option is bad.
        """
        frame, seed = inputs.checked_table(self, X), inputs.checked_seed(self.random_state)
        cases = CaseBase.from_table(frame, kinds=self.kinds)
        self._check_options(len(cases))
        links = Constraints(must_link, cannot_link, len(cases))
        rng = np.random.default_rng(seed)
        measure = self._fitted_measure(cases, links, seed, rng)
        points = measure.encode(cases.situations)
        medoids, labels, assign = self._medoids(measure, points, links, rng)
        chosen = cases.take(medoids)
        centres = chosen.situations
        if self.representatives == "optimised" and isinstance(measure, SNN):
            for _ in range(_REFINEMENTS):
                centres = optimised(measure, centres, cases.situations, labels, self.penalty, rng)
                labels = assign(_scores(measure, points, measure.encode(centres)))
        # Empty clusters are dropped, so that the labels run from 0 without a break.
        used, self.labels_ = np.unique(labels, return_inverse=True)
        if len(used) < self.n_clusters:
            warn(f"The similarity tells only {len(used)} of {self.n_clusters} clusters apart.")
        ids, extras = SharedList[Id](range(len(used))), chosen.extras.take(used)
        self._centres, self._measure = (
            CaseBase(cases.schema, ids, centres.take(used), extras),
            measure,
        )
        self.similarity_ = getattr(measure, "wrapped", measure)
        self.representatives_ = self._centres.to_pandas().rename_axis("cluster")
        return self

    def predict(self, X: TableLike) -> np.ndarray:
        """Place other rows.

        Args:
            X: rows with the fitted columns.

        Returns:
            The cluster of each row's most similar representative.
        """
        check_is_fitted(self, "labels_")
        groups = many_queries(self._centres, inputs.checked_queries(self, X, self._centres))
        labels = np.empty(sum(len(rows) for rows, _ in groups), np.int64)
        for rows, (table, absent) in groups:
            measure = self._measure.for_query(absent, {}) if absent else self._measure
            keys = measure.keys(measure.encode(table), measure.encode(self._centres.situations))
            labels[rows] = keys.argmax(axis=1)
        return labels

    def _check_options(self, rows: int) -> None:
        check_choice("constraints", self.constraints, ("hard", "soft", "unused"))
        check_choice("representatives", self.representatives, ("medoids", "optimised"))
        check_choice("init", self.init, ("must-link", "random"))
        check_number("penalty", self.penalty, least=0)
        check_count("n_init", self.n_init)
        if check_count("n_clusters", self.n_clusters) > rows:
            raise InputError(f"n_samples={rows} rows are too few for {self.n_clusters} clusters.")

    def _fitted_measure(
        self, cases: CaseBase, links: Constraints, seed: int, rng: np.random.Generator
    ) -> Similarity:
        measure = as_similarity(self.similarity, seed)
        if self.representatives == "optimised" and not isinstance(measure, SNN):
            raise InputError('Only an SNN has representatives="optimised". Use "medoids".')
        if measure.fitted or not isinstance(measure, FromPairs):
            return measure.prepare(cases)
        if not (len(links.must) and len(links.cannot)):
            raise InputError(
                f"{type(measure).__name__} learns from pairs, so it needs both must_link and "
                'cannot_link. Without them, choose a similarity such as "gower" or "mass".'
            )
        return measure.fit_pairs(cases, *links.implied(rng))

    def _medoids(
        self, measure: Similarity, points: Table, links: Constraints, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, Assign]:
        """The rows of the best seeding's medoids, the labels, and the rule that assigned them."""
        rows, count = len(points), self.n_clusters
        resources.check_memory(24 * rows * count, "Clustering", "Cluster a sample and predict")
        size = max(count, min(rows, _MOST_CANDIDATES, resources.memory() // (24 * rows)))
        candidates = np.sort(rng.choice(rows, size, replace=False))
        scores = _scores(measure, points, points.take(candidates))
        # A broken pair costs what a row gains from its best candidate over an average one.
        price = (scores.max(axis=1) - scores.mean(axis=1)).mean() * (self.constraints != "unused")
        assign: Assign = functools.partial(links.soft, price=price)
        groups = links.groups if self.init == "must-link" else np.arange(rows)

        def merit(tried: tuple[np.ndarray, np.ndarray]) -> float:
            medoids, labels = tried
            return scores[np.arange(rows), medoids[labels]].sum() - price * links.broken(labels)

        starts = (seeds(scores, groups, count, rng, greedy=not turn) for turn in range(self.n_init))
        settle = functools.partial(settled_medoids, scores, candidates)
        medoids, labels = max((settle(start, assign) for start in starts), key=merit)
        if self.constraints == "hard":
            # The exact assignment is costly, so only the best seeding gets it.
            assign = links.hard
            medoids, labels = settle(medoids, assign)
        return candidates[medoids], labels, assign
