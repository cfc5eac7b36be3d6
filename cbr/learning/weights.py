"""Gower's measure with learnt weights."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cbr.cases import Attribute, CaseBase, Table
from cbr.errors import InputError, check_choice
from cbr.learning.apportioning import ranked, shares_of
from cbr.learning.base import Learned
from cbr.learning.encoding.features import winsorised
from cbr.learning.losses import LOSSES, Loss
from cbr.learning.outcomes import Outcomes
from cbr.learning.state import State, check
from cbr.learning.training import MOST_ROWS, Parameters, descend, training_sample
from cbr.similarity.base import checked_weights
from cbr.similarity.gower import Gower, LocalMeasure
from cbr.similarity.terms import Terms

# A prior on the logarithms of the weights, worth this much against the loss of one case.
PRIOR = 0.5
ROUNDS = 12
_FIRST_DISTANCE = 4.0
_MOST_CELLS = 2**21


def local_distances(terms: Terms, points: Table) -> tuple[np.ndarray, np.ndarray | None]:
    """Among m points: the local distances (terms, m²), 0 at a gap, and which of them are known,
    or None if all are.
    """
    apart = np.minimum(terms.locals(points, points).reshape(len(terms.columns), -1), 1)
    if not points.gaps:
        return apart, None
    known = ~np.isnan(apart)
    return np.where(known, apart, 0), known.astype(apart.dtype)


def all_weights(logs: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """`fixed`, with learnt weights that average 1 in the place of its NaNs."""
    weights, learnt = fixed.copy(), np.exp(logs - logs.max())
    weights[np.isnan(fixed)] = learnt / learnt.mean()
    return weights


def weights_loss(
    now: Parameters,
    fixed: np.ndarray,
    local: tuple[np.ndarray, np.ndarray | None],
    classes: np.ndarray,
    loss: Loss,
) -> tuple[float, Parameters]:
    """The loss of a batch and its gradient. The distance is exp(gain) × Gower's."""
    (apart, known), free = local, np.isnan(fixed)
    weights = all_weights(now["logs"], fixed)
    weights = (weights / weights.sum()).astype(apart.dtype)
    compared = 1.0 if known is None else np.maximum(weights @ known, 1e-12)
    gower, gain = weights @ apart / compared, float(np.exp(now["gain"][0]))
    value, slope = loss.function(gain * gower.reshape(len(classes), -1), classes)
    slope = (gain * slope.ravel()).astype(apart.dtype)
    diluted = slope @ gower if known is None else known @ (slope * gower / compared)
    of_logs = (weights * (apart @ (slope / compared) - diluted))[free]
    of_logs -= of_logs.sum() * all_weights(now["logs"], fixed)[free] / free.sum()
    return value, {"logs": of_logs, "gain": np.array([slope @ gower])}


class Weights(Learned, Gower):
    """Gower's measure, with weights that are learnt from the outcomes.

    An outlier does not count towards the range of its column.

    Args:
        loss: "neighbourhood", "energy", "triplet", "hard-triplet" or "contrastive".
        fixed: weights by attribute that are not learnt, where the learnt ones average 1.
        exclude: attributes of weight 0.
        measures: by attribute, a local measure or its name, in place of Gower's.
        random_state: the seed of the batches.

    Raises:
        InputError: for an unknown loss, or a bad weight or measure.

    >>> import cbr
    >>> rows = [{"size": i % 10, "noise": i % 7, "big": i % 10 > 4} for i in range(70)]
    >>> measure = Weights().fit(cbr.CaseBase.from_table(rows, outcome="big"))
    >>> list(measure.importances)
    ['size', 'noise']
    """

    # Its distances are still Gower's, so no far query looks near.
    learned = False

    def __init__(
        self,
        *,
        loss: str = "neighbourhood",
        fixed: Mapping[str, float] | None = None,
        exclude: Iterable[str] = (),
        measures: Mapping[str, LocalMeasure] | None = None,
        random_state: int | None = 0,
    ) -> None:
        Gower.__init__(self, measures=measures)
        super().__init__(random_state=random_state)
        check_choice("loss", loss, LOSSES)
        self.loss = loss
        self.fixed = checked_weights(fixed)
        self.exclude = (exclude,) if isinstance(exclude, str) else tuple(exclude)
        for name in self.exclude:
            if self.fixed.get(name):
                raise InputError(f"The attribute {name!r} cannot be both weighted and excluded.")

    @property
    def importances(self) -> dict[str, float]:
        """Each attribute's share of the weight, the greatest first."""
        self._check_fitted()
        return ranked(list(self.weights), shares_of(np.array(list(self.weights.values()))))

    def _spread(self, attribute: Attribute, values: np.ndarray) -> float:
        return float(np.ptp(winsorised(values)))

    def get_args(self) -> dict[str, Any]:
        given = {"fixed": self.fixed or None, "exclude": self.exclude}
        given |= {name: x for name, x in Gower.get_args(self).items() if name == "measures"}
        return {"loss": self.loss, **given, "random_state": self.random_state}

    def _learn(self, cases: CaseBase, rng: np.random.Generator) -> State:
        given = checked_weights(self.fixed | dict.fromkeys(self.exclude, 0.0), cases.schema.names)
        taught = training_sample(cases, MOST_ROWS, rng)
        outcomes = Outcomes.of(taught)
        Gower._fit(self, cases)
        if self.group is not None:
            given.setdefault(self.group, 0.0)
        self.weights = {name: 0.0 for name, weight in given.items() if not weight}
        self.group = None  # the weights say it all
        self._bind(cases.schema.attributes)
        names = [cases.schema.names[column] for column in self._terms.columns]
        weights = np.array([given.get(name, np.nan) for name in names])
        if np.isnan(weights).any():
            weights = self._trained(taught.situations, weights, outcomes, rng)
        self.weights = dict(sorted(zip(names, weights.tolist(), strict=True))) | given
        return self._state()

    def _trained(
        self, points: Table, fixed: np.ndarray, outcomes: Outcomes, rng: np.random.Generator
    ) -> np.ndarray:
        loss, rows = LOSSES[self.loss], np.arange(len(outcomes))
        size = min(loss.batch, len(rows), int(np.sqrt(_MOST_CELLS / len(fixed))))

        def draw() -> tuple[tuple[np.ndarray, np.ndarray | None], np.ndarray]:
            batch, classes = outcomes.batch(rows, size, rng)
            return local_distances(self._terms, points.take(batch)), classes

        def gradient(now: Parameters) -> Parameters:
            value, slopes = weights_loss(now, fixed, *draw(), loss)
            # Scaled by the loss, so that the prior means the same under each.
            slopes["logs"] = slopes["logs"] + now["logs"] * (PRIOR * abs(value) / len(rows))
            return slopes

        gain = np.log([_FIRST_DISTANCE / (draw()[0][0].mean() or 1)], dtype=np.float64)
        start = {"logs": np.zeros(np.isnan(fixed).sum()), "gain": gain}
        learnt = descend(start, gradient, None, rate=0.08, rounds=ROUNDS, steps=10)
        return all_weights(learnt["logs"], fixed)

    def _state(self) -> State:
        return Gower._state(self) | {"weights": self.weights}

    def get_state(self) -> State | None:
        """What was learnt, and what was fitted since for an added attribute."""
        return Gower.get_state(self)

    def _load(self, state: Mapping[str, Any]) -> None:
        for part in ("spreads", "weights"):
            check(isinstance(state.get(part), Mapping), part)
        self.weights = checked_weights(state["weights"])
        check(any(self.weights.values()), "weights")
        Gower.set_state(self, state)
