"""Adaptation by slopes that are learnt from pairs of neighbouring cases."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cbr import codec
from cbr.cases import CaseBase, Table
from cbr.cycle.adaptation.base import Adaptation, Changes, summed_by_name
from cbr.errors import InputError, check_number
from cbr.similarity.index import CaseIndex
from cbr.validation.folds import Grouping

_NEIGHBOURS = 25
_MOST_ANCHORS = 1000
_MOST_LEVELS = 20
_MOST_FEATURES = 200
_PENALTIES = (1.0, 3.0, 10.0, 30.0, 100.0, 1e6)
_GLOBAL_PENALTY = 5.0


class Differences(Adaptation):
    """Learns how the outcome changes with the attributes, from pairs of neighbouring cases.

    One slope per number and per frequent category is fitted on the differences between cases and
    their neighbours. For each query, ridge regression on the retrieved cases then corrects those
    slopes, with a penalty chosen on cases left out. A gap makes no difference.

    Give it as `adapt="differences"`. It takes no arguments.
    """

    def __init__(self) -> None:
        # A feature is (attribute, the digest of a category or None, the unit of a difference).
        self.features: list[tuple[str, int | None, float]] = []
        self.slopes = np.zeros(0)
        self.fitted = False
        self.penalty = _PENALTIES[-1]

    def __repr__(self) -> str:
        return "Differences()"

    def get_state(self) -> dict[str, Any] | None:
        """What was learnt, as plain data; None before a fit."""
        if not self.fitted:
            return None
        return {"features": self.features, "slopes": self.slopes, "penalty": self.penalty}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Take up what was learnt elsewhere.

        Args:
            state: what `get_state` gave.
        """
        self.features = [
            (
                str(name),
                None if level is None else int(level),
                check_number("A unit", unit, positive=True),
            )
            for name, level, unit in state["features"]
        ]
        self.slopes = np.array(state["slopes"], float).reshape(len(self.features))
        self.penalty = check_number("The penalty", state["penalty"], positive=True)
        self.fitted = True

    def fitted_to(
        self, index: CaseIndex, grouping: Grouping, seed: int, *, anew: bool
    ) -> Adaptation:
        if self.fitted and not anew:
            return self
        fitted = Differences()
        fitted._fit(index)
        return fitted

    def _fit(self, index: CaseIndex) -> None:
        cases = index.cases
        self.features = _features(cases) if len(cases) > 2 else []
        self.slopes, self.fitted = np.zeros(len(self.features)), True
        if not self.features:
            return
        anchors = np.linspace(0, len(cases) - 1, min(len(cases), _MOST_ANCHORS)).astype(int)
        positions, _ = index.nearest(index.points.take(anchors), _NEIGHBOURS, anchors)
        steps = self._steps(cases, cases.situations.take(anchors), positions)
        outcomes, truth = cases.outcomes[positions], cases.outcomes[anchors]
        flat, changes = steps.reshape(-1, steps.shape[2]), (truth[:, None] - outcomes).ravel()
        ridge = _GLOBAL_PENALTY * positions.shape[1] * np.eye(flat.shape[1])
        # Reweighted least squares tends to the least absolute error, which outliers do not sway.
        roots, scaled = np.ones(len(flat)), np.empty_like(flat)
        for _ in range(8):
            np.multiply(flat, roots[:, None], out=scaled)
            self.slopes = np.linalg.solve(scaled.T @ scaled + ridge, (roots * changes) @ scaled)
            roots = np.sqrt(_robust(changes - flat @ self.slopes))
        ridges = _Ridges(steps, outcomes + steps @ self.slopes)

        def error(penalty: float) -> float:
            _, adapted = ridges.solved(penalty)
            return float(np.abs(np.median(adapted, axis=1) - truth).mean())

        self.penalty = min(_PENALTIES, key=error)

    def _values(self, table: Table) -> np.ndarray:
        """(rows, features), with NaN for a gap."""
        places = {attribute.name: column for column, attribute in enumerate(table.attributes)}
        if lacking := [name for name, _, _ in self.features if name not in places]:
            raise InputError(
                f"The adaptation was fitted with {lacking[0]!r}, which the cases lack."
            )
        out = table.data[[places[name] for name, _, _ in self.features]]
        digests: dict[str, np.ndarray] = {}
        for row, (name, level, _) in zip(out, self.features, strict=True):
            if level is not None:
                if name not in digests:
                    digests[name] = _digests(table, places[name])
                row[:] = 0 * row + (digests[name] == level)
        return np.ascontiguousarray(out.T)

    def _steps(self, cases: CaseBase, queries: Table, positions: np.ndarray) -> np.ndarray:
        """(queries, k, features): from each case to its query."""
        distinct, slots = np.unique(positions, return_inverse=True)
        steps = self._values(cases.situations.take(distinct))[slots.reshape(positions.shape)]
        np.subtract(self._values(queries)[:, None], steps, out=steps)
        steps /= np.array([unit for _, _, unit in self.features])
        steps[~np.isfinite(steps)] = 0
        return steps

    def _solved(
        self, cases: CaseBase, queries: Table, positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The steps, each query's own slopes, and the adapted outcomes."""
        steps = self._steps(cases, queries, positions)
        moved = cases.outcomes[positions] + _times(steps, self.slopes[None])
        excess, adapted = _Ridges(steps, moved).solved(self.penalty)
        return steps, self.slopes - excess, adapted

    def adapted(self, cases: CaseBase, queries: Table, positions: np.ndarray) -> np.ndarray:
        if not self.features:
            return cases.outcomes[positions]
        return self._solved(cases, queries, positions)[2]

    def changes(self, cases: CaseBase, query: Table, positions: np.ndarray) -> Changes:
        if not self.features:
            return {}
        (steps,), (slopes,), _ = self._solved(cases, query, positions[None])
        return summed_by_name((name for name, _, _ in self.features), (steps * slopes).T)


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[:, :, None])[:, :, 0]


class _Ridges:
    """For each query, a robust ridge regression of its cases' `moved` outcomes on their steps.

    With C the centred steps and W the weights, the slopes are (CᵀWC + λ)⁻¹CᵀWy, which equals
    Cᵀ(WCCᵀ + λ)⁻¹Wy. The second form solves for k unknowns, and serves where features are more.
    """

    def __init__(self, steps: np.ndarray, moved: np.ndarray) -> None:
        self.steps, self.moved = steps, moved
        # Free of the query, which may lie so far out that centring would cancel every digit.
        self.among = steps - steps[:, :1]
        wide = steps.shape[2] > steps.shape[1]
        self.gram = self.among @ self.among.transpose(0, 2, 1) if wide else None

    def _slopes(self, weights: np.ndarray, penalty: float) -> np.ndarray:
        shares = weights / weights.sum(axis=1, keepdims=True)
        wanted = weights * (self.moved - (shares * self.moved).sum(axis=1, keepdims=True))
        if self.gram is None:
            centred = self.among - shares[:, None] @ self.among
            across = centred.transpose(0, 2, 1)
            return _ridge((across * weights[:, None]) @ centred, penalty, _times(across, wanted))
        means = _times(self.gram, shares)
        means -= (shares * means).sum(axis=1, keepdims=True) / 2
        centred = self.gram - means[:, None] - means[:, :, None]
        dual = _ridge(centred * weights[:, :, None], penalty, wanted)
        return ((dual - shares * dual.sum(axis=1, keepdims=True))[:, None] @ self.among)[:, 0]

    def solved(self, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """The slopes (queries, features), and the outcomes less what they account for."""
        weights = np.ones(self.moved.shape)
        for _ in range(3):
            slopes = self._slopes(weights, penalty)
            left = self.moved - _times(self.steps, slopes)
            weights = _robust(left - np.median(left, axis=1, keepdims=True))
        return slopes, left


def _ridge(matrices: np.ndarray, penalty: float, vectors: np.ndarray) -> np.ndarray:
    return np.linalg.solve(matrices + penalty * np.eye(vectors.shape[1]), vectors[..., None])[
        ..., 0
    ]


def _robust(residuals: np.ndarray) -> np.ndarray:
    """Huber's weights along the last axis: 1 up to the median size, then falling as 1 ÷ size."""
    sizes = np.abs(residuals)
    usual = np.median(sizes, axis=-1, keepdims=True) + 1e-300
    return usual / np.maximum(sizes, usual)


def _digests(table: Table, column: int) -> np.ndarray:
    codes, inverse = np.unique(table.data[column], return_inverse=True)
    return np.array([codec.digest(table.value(column, code)) for code in codes])[inverse]


def _features(cases: CaseBase) -> list[tuple[str, int | None, float]]:
    table = cases.situations
    numbers: list[tuple[str, int | None, float]] = []
    levels: list[tuple[str, int | None, float]] = []
    for column, attribute in sorted(enumerate(table.attributes), key=lambda pair: pair[1].name):
        known = table.data[column][~np.isnan(table.data[column])]
        if attribute.kind == "category":
            codes, counts = np.unique(known, return_counts=True)
            for at in np.argsort(-counts, kind="stable")[:_MOST_LEVELS]:
                if 3 <= counts[at] < len(known):
                    levels.append((attribute.name, codec.digest(table.value(column, codes[at])), 1))
        elif not attribute.coded and len(known) and known.std() > 1e-140:
            numbers.append((attribute.name, None, float(known.std())))
    return (numbers + levels)[:_MOST_FEATURES]
