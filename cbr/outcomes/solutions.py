"""Outcomes that are texts or records, which seldom recur and are alike by degrees."""

import weakref
from typing import Any, Self

import numpy as np

from cbr import codec, registry, resources
from cbr.cases import CaseBase
from cbr.cases.records import as_data
from cbr.cases.shared import Vocabulary, detached
from cbr.cases.strict_json import as_text
from cbr.cases.values import plain
from cbr.cases.vectors import Growing
from cbr.kernels.rounding import round_keys
from cbr.outcomes.base import OutcomeType

MOST_CANDIDATES = 64
_SAMPLE = 200
_MOST_KINDS = 40


class _Known:
    """What has been worked out about the values of one vocabulary, for every snapshot of a base."""

    def __init__(self) -> None:
        self.lock, self.targets = resources.Lock(), Growing(np.zeros(0))
        self.codes: dict[float, int] = {}
        # By outcome similarity: its scorer, and the slot of each target that it has met.
        self.scorers: weakref.WeakKeyDictionary[Any, tuple[Any, dict[float, int]]]
        self.scorers = weakref.WeakKeyDictionary()


_KNOWN: "weakref.WeakKeyDictionary[Vocabulary, _Known]" = weakref.WeakKeyDictionary()


class Solutions(OutcomeType):
    """A target is a digest of the solution, so that the order of the cases plays no part.

    A query's candidates are the solutions of its own best cases, and only the pairs that meet
    there are ever compared. The error of an answer is what it lacks of the true solution's
    similarity to itself.
    """

    noun = "solution"
    metric = "mean similarity"
    baseline_name = "most typical solution"
    bounded = True

    def __init__(self, vocabulary: Vocabulary, measure: Any = None) -> None:
        self._vocabulary, self._measure = vocabulary, measure

    @classmethod
    def of(cls, cases: CaseBase) -> Self:
        return cls(cases.extras.vocabularies[0])

    def under(self, measure: Any) -> "Solutions":
        return self if measure is self._measure else Solutions(self._vocabulary, measure)

    @property
    def _known(self) -> _Known:
        return _KNOWN.get(self._vocabulary) or _KNOWN.setdefault(self._vocabulary, _Known())

    def targets(self, codes: np.ndarray) -> np.ndarray:
        known, values = self._known, self._vocabulary.values
        if codes.max(initial=-1) >= known.targets.length:
            with known.lock:
                new = range(known.targets.length, len(values))
                targets = [float(codec.digest(values[code]) >> 11 | 1) for code in new]
                known.codes.update(zip(targets, new, strict=True))
                known.targets.extend(targets)
        return known.targets.array[codes.astype(np.int64)]

    foreign_targets = targets

    def targets_of(self, labels: list[Any]) -> np.ndarray:
        """Of any solutions, which need not be those of cases."""
        return self.targets(np.array([self._vocabulary.add(as_data(plain(x))) for x in labels]))

    def label(self, target: float) -> Any:
        if target not in self._known.codes:  # in another process, which has only the targets
            self.targets(np.arange(len(self._vocabulary.values)))
        return detached(self._vocabulary.values[self._known.codes[target]])

    def key(self, target: float) -> Any:
        return as_text(self.label(target))

    def answers(self, targets: np.ndarray) -> np.ndarray:
        return np.fromiter(map(self.label, targets.tolist()), object, len(targets))

    def summary(self) -> str:
        texts = all(isinstance(value, str) for value in self._vocabulary.values[:_SAMPLE])
        return f"a solution ({'free text' if texts else 'a record'})"

    def _scores(self, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        """σR (groups, n, m), of targets (groups, n) and (groups, m)."""
        known, measure = self._known, self._measure
        distinct, inverse = np.unique(np.append(anchors, others), return_inverse=True)
        if (found := known.scorers.get(measure or Solutions)) is None:
            scorer = measure.scorer() if measure else registry.create("local", "record")._scorer()
            found = known.scorers.setdefault(measure or Solutions, (scorer, {}))
        scorer, slots = found
        if new := {x: self.label(x) for x in distinct.tolist() if x not in slots}:
            with known.lock:
                if new := {target: value for target, value in new.items() if target not in slots}:
                    scorer.add(list(new.values()))
                    slots.update(zip(new, range(len(slots), len(slots) + len(new)), strict=True))
        places = np.array([slots[target] for target in distinct.tolist()], np.int64)[inverse]
        left, right = places[: anchors.size], places[anchors.size :]
        return round_keys(scorer.scores(left.reshape(anchors.shape), right.reshape(others.shape)))

    def alike(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        first, second = np.asarray(first), np.asarray(second)
        if first.ndim == second.ndim == 3 and first.shape[2] == second.shape[1] == 1:
            count = max(len(first), len(second))
            sides = (
                np.broadcast_to(x, (count, x.shape[1])) for x in (first[:, :, 0], second[:, 0])
            )
            return self._scores(*sides)
        first, second = np.broadcast_arrays(first, second)
        return self._scores(first.reshape(-1, 1), second.reshape(-1, 1)).reshape(first.shape)

    def offered(
        self, targets: np.ndarray, masses: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        candidates = np.sort(targets[:, :MOST_CANDIDATES], axis=1)
        return candidates, np.diff(candidates, axis=1, prepend=-1) > 0

    def vote_energies(
        self, weights: np.ndarray, targets: np.ndarray, candidates: np.ndarray
    ) -> np.ndarray:
        """The weighted mean error that the candidate would make on the retrieved cases."""
        errors = self.between(candidates, targets)
        return round_keys((errors * self.tally(weights, targets)[0][:, None]).sum(axis=2))

    def siding(self, targets: np.ndarray, answer: float) -> np.ndarray:
        """Those that are much like the answer, or more so than the rest."""
        errors = self.errors(np.array(answer), targets)
        return errors <= max(0.5, errors.max() * 2 / 3)

    def errors(self, answered: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return np.maximum(self.alike(truth, truth) - self.alike(answered, truth), 0)

    def misfit(
        self, shares: np.ndarray, candidates: np.ndarray, truth: np.ndarray
    ) -> tuple[float, float | None]:
        """The Brier score, for the chance that a candidate is the most like the true solution."""
        offered = np.where(candidates > 0, candidates, truth[:, None])  # 0 is padding
        errors = np.where(shares > 0, self.between(offered, truth[:, None])[:, :, 0], np.inf)
        best = errors == errors.min(axis=1, keepdims=True)
        score = (shares**2 - 2 * shares * best / best.sum(axis=1, keepdims=True)).sum(axis=1)
        return round(float(score.mean()), 12), None

    def agree(self, first: Any, second: Any, leeway: float) -> np.ndarray:
        if not isinstance(first, np.ndarray):  # a retain policy has the solutions themselves
            first, second = self.targets_of([first, second])
        return self.errors(first, second) <= leeway + 1e-9

    def _sample(self, targets: np.ndarray, most: int = _SAMPLE) -> np.ndarray:
        return np.sort(targets)[:: len(targets) // most + 1]

    def spread(self, cases: CaseBase) -> float:
        """The mean error of answering with the solution of any case."""
        some = self._sample(self.targets(cases.outcomes), _SAMPLE // 4)[None]
        return float(self.between(some, some).mean())

    def baseline(self, targets: np.ndarray) -> float:
        """The medoid of a sample."""
        some = self._sample(targets)
        return float(some[self.between(some[None], some[None])[0].sum(axis=1).argmin()])

    def classes(self, cases: CaseBase) -> np.ndarray:
        """Clusters of a sample by average linkage. Each case joins that of its likest member."""
        from scipy.cluster.hierarchy import fcluster, linkage

        distinct, inverse = np.unique(self.targets(cases.outcomes), return_inverse=True)
        some = self._sample(distinct, 5 * _SAMPLE)
        if len(some) < 3:
            return inverse
        errors = self.between(some[None], some[None])[0]
        tree = linkage((errors + errors.T)[np.triu_indices(len(some), 1)], "average")
        clusters = fcluster(tree, min(_MOST_KINDS, 2 + len(cases) // 15), "maxclust")
        blocks = (distinct[rows][None] for rows in resources.spans(len(distinct), 1000))
        nearest = np.concatenate([self.between(x, some[None])[0].argmin(axis=1) for x in blocks])
        return np.unique(clusters[nearest], return_inverse=True)[1][inverse]
