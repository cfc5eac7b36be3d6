"""From the energies of a block of queries to their answers and probabilities."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, cast

import attrs
import numpy as np

from cbr.cycle.trust import fading
from cbr.energy.adapted.recency import KERNELS
from cbr.energy.base import Energy
from cbr.energy.neighbourhoods import Neighbourhoods, occurrences
from cbr.errors import InputError, check_number
from cbr.kernels.rounding import round_keys, row_minima, row_sums
from cbr.lazy import cached_property
from cbr.outcomes.costs import Stakes

if TYPE_CHECKING:
    pass

# Added to the likeliest outcome, so that it has the greatest probability in a tie too.
NUDGE = 1e-15
# A class with fewer cases than this may be a newcomer: see `Reuse.newcomers`.
ESTABLISHED = 25


def _in_range(_owner: object, field: "attrs.Attribute", value: float) -> None:
    check_number(field.name, value, positive=True, most=1 if field.name == "smoothing" else np.inf)


def _is_share(_owner: object, field: "attrs.Attribute", value: float) -> None:
    check_number(field.name, value, least=0, most=1)


def _shares(given: Iterable[float]) -> tuple[float, ...]:
    shares = tuple(float(check_number("recency", x, positive=True)) for x in given)
    if len(shares) not in (0, KERNELS):
        raise InputError(f"recency must have {KERNELS} numbers, or none.")
    return shares


@attrs.frozen
class Calibration:
    """What is fitted on cases left out. The defaults serve a base too small for that.

    T is `temperature` × the energy's scale. `smoothing` is the share of probability that is spread
    evenly over the classes. Probabilities fade if no text is as similar to the query's as
    `wording`: see trust/fading.py.
    For `prior`, `strength` and `recency`, see energy/adapted/energy.py.
    """

    bandwidth: float = attrs.field(default=0.05, validator=_in_range)
    temperature: float = attrs.field(default=0.1, validator=_in_range)
    smoothing: float = attrs.field(default=0.05, validator=_in_range)
    wording: float = attrs.field(default=0.0, validator=_is_share)
    prior: float = attrs.field(default=1.0, validator=_in_range)
    strength: float = attrs.field(default=1.0, validator=_is_share)
    recency: tuple[float, ...] = attrs.field(default=(), converter=_shares)


def boltzmann(energies: np.ndarray, temperature: float) -> np.ndarray:
    """Rows ∝ exp(−E/T). An infinite energy gets 0."""
    with np.errstate(over="ignore"):
        weights = np.exp((row_minima(energies) - energies) / temperature)
    return weights / row_sums(weights)[..., None]


class Answers:
    """The answers to a block of queries. Each part is worked out when it is first read.

    The calibration comes as a function, because CoAT picks a class without it.
    """

    def __init__(
        self, energy: Energy, near: Neighbourhoods, calibration: Callable[[], Calibration]
    ) -> None:
        self.near, self.calibration = near, calibration
        self.energy = energy
        if near.expect is not None:
            fitted = calibration()
            self.energy = energy.under(fitted.prior, fitted.strength, fitted.recency)

    @property
    def bandwidth(self) -> float:
        return self.calibration().bandwidth if self.energy.uses_bandwidth else 1.0

    @cached_property
    def raw(self) -> np.ndarray:
        """The energies, also of candidates that no retrieved case has, where the energy has any."""
        return self.energy.energies(self.near, self.bandwidth)

    @cached_property
    def energies(self) -> np.ndarray:
        near = self.near
        offered = near.present if near.newcomers is None else near.present & _admitted(near)
        return np.where(offered, self.raw, np.inf)

    @cached_property
    def _priors(self) -> dict[int, np.ndarray]:
        """For each query with no evidence, its candidates' shares among all the cases."""
        near, found = self.near, {}
        for row, targets in near.blind.items():
            listed = near.outcome_type.listed(near.present[row])
            candidates = near.candidates[row % len(near.candidates)]
            counts = occurrences(candidates, targets) * listed
            if near.stakes is not None:
                counts = near.stakes.shares * (counts > 0)
            # Adapted outcomes are those of no case.
            found[row] = counts / counts.sum() if counts.any() else listed / listed.sum()
        return found

    @cached_property
    def likeliest(self) -> np.ndarray:
        """The column of least energy. Of equal ones, that of the most similar case."""
        near, energies = self.near, self.energies
        if len(energies) == 1 and not near.blind:  # in plain floats, which are quicker
            listed = energies[0].tolist()
            if listed.count(min(listed)) == 1:
                return energies.argmin(axis=1)
        least = energies == row_minima(energies)
        for row, shares in self._priors.items():
            least[row] = np.arange(len(shares)) == shares.argmax()
        columns = least.argmax(axis=1)
        if np.count_nonzero(least) > len(least):
            candidates = np.broadcast_to(near.candidates, least.shape)
            for row in np.flatnonzero(least.sum(axis=1) > 1).tolist():
                tied, ranked = np.flatnonzero(least[row]), near.ranked(row)
                offers = ranked[2][:, None] == candidates[row, tied]
                offering = offers.any(axis=1)
                best = np.flatnonzero(offering & (ranked[1] == ranked[1][offering.argmax()]))
                if len(best):
                    first = best[near.impartial(*(each[best] for each in ranked))[0]]
                    columns[row] = tied[offers[first].argmax()]
        return columns

    @property
    def winners(self) -> np.ndarray:
        """The column of the answer: the likeliest, unless another has a lower expected cost."""
        stakes = self.near.stakes
        return self.likeliest if stakes is None or stakes.costs is None else self._cheapest

    @cached_property
    def _cheapest(self) -> np.ndarray:
        expected = round_keys(self.probabilities @ cast(Stakes, self.near.stakes).costs)
        cheapest = expected == expected.min(axis=1, keepdims=True)
        return np.where(cheapest, self.probabilities, -1).argmax(axis=1)

    @cached_property
    def probabilities(self) -> np.ndarray:
        calibration, outcome_type = self.calibration(), self.near.outcome_type
        temperature = calibration.temperature * self.energy.scale(self.near.size)
        shares = boltzmann(self.energies, temperature)
        shares = outcome_type.probabilities(shares, calibration.smoothing)
        if calibration.wording and self.near.situations and fading.applies(self.near.index):
            shares = fading.Fading(self.near, shares, self.likeliest).below(calibration.wording)
        for row, prior in self._priors.items():
            shares[row] = prior
        if not outcome_type.interpolates:
            shares[np.arange(len(shares)), self.likeliest] += NUDGE
        return shares

    @cached_property
    def targets(self) -> np.ndarray:
        """The answers, as targets: see `OutcomeType`."""
        near = self.near
        if not near.outcome_type.interpolates:
            return self._picked()
        if getattr(self.energy, "argmin", False):
            targets = self._picked()
        elif (estimates := self.energy.estimates(near, self.bandwidth)) is not None:
            targets = estimates
        elif (weights := self.energy.weights(near, self.bandwidth)) is None:
            targets = row_sums(self.probabilities * near.candidates)
        else:
            targets = row_sums(weights * near.outcomes) / row_sums(weights)
        for row, seen in near.blind.items():
            targets[row] = near.outcome_type.baseline(seen)
        return targets

    def _picked(self) -> np.ndarray:
        candidates = self.near.candidates
        if len(candidates) == 1:
            return candidates[0][self.winners]
        return candidates[np.arange(len(candidates)), self.winners]


def _admitted(near: Neighbourhoods) -> np.ndarray:
    """(queries, classes): a newcomer of c cases needs one of them among a query's best c."""
    index, admitted = near.index, np.ones(near.present.shape, bool)
    _, best = index.nearest(near.queries, ESTABLISHED, near.left_out)
    for target, positions in (near.newcomers or {}).items():
        own = index.measure.keys(near.queries, index.points.take(positions)).max(axis=1)
        admitted[:, target] = own >= best[:, : len(positions)][:, -1]
    return admitted
