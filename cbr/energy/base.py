"""What the engine needs of an energy."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np

from cbr.cases import CaseBase
from cbr.energy.neighbourhoods import Neighbourhoods
from cbr.energy.removal import one_at_a_time
from cbr.energy.strategy import RankVote, Strategy
from cbr.outcomes import OutcomeType

_SHORTCUTS = ("strategy", "rank_vote", "without_each")


class Energy(abc.ABC):
    """The base of the built-in energies. A plugin needs none of this: see docs/plugins.md."""

    # Whether it compares the retrieved cases with each other, and not only with the query.
    uses_pairs = False
    uses_bandwidth = False
    # Whether it leaves the GIL for most of its time, so that threads help.
    compiled = True
    # The user's own values. None asks for a fit.
    bandwidth: float | None = None
    temperature: float | None = None
    # The values of k that "auto" tries, if not all.
    ks: tuple[int, ...] = ()

    def __init_subclass__(cls) -> None:
        """A shortcut holds for the energies that it was written for, and is not inherited past."""
        own = vars(cls)
        for name in _SHORTCUTS if "energies" in own or "weights" in own else ():
            if name not in own:
                setattr(cls, name, vars(Energy)[name])

    @abc.abstractmethod
    def energies(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray:
        """A new (queries, candidates) array of floats. What is not `present` is masked later."""

    def fitted_to(self, cases: CaseBase, *, anew: bool) -> "Energy":
        """This energy, or a fitted copy of it."""
        return self

    def scale(self, size: int) -> float:
        """How energies grow with the number of cases. Temperatures and margins grow alike."""
        return 1.0

    def margin(self, size: int) -> float:
        """The default margin of the hinge loss."""
        return 1.0

    def weights(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray | None:
        """For a numeric answer that is a weighted mean of the cases: (queries, size) weights.

        None asks for the candidates' mean under exp(−E/T).
        """
        return None

    def estimates(self, near: Neighbourhoods, bandwidth: float) -> np.ndarray | None:
        """The numeric answers, if they are no mean of the cases or of the candidates."""
        return None

    def estimates_without_each(
        self, near: Neighbourhoods, amounts: np.ndarray, bandwidth: float
    ) -> np.ndarray | None:
        """The same, (queries, width), with each case taken away in turn."""
        return None

    def tuned(
        self, blocks: Sequence[Neighbourhoods], truths: Sequence[np.ndarray], *, selected: bool
    ) -> dict[str, Any] | None:
        """The fields of its calibration, if it fits them itself, on references in blocks.

        `selected` says that the cases were chosen to suit those references.
        """
        return None

    def under(self, prior: float, strength: float, recency: tuple[float, ...] = ()) -> "Energy":
        """With those fields of the calibration, if it reads them.

        Args:
            prior: the weight of the curves beside the cases.
            strength: the share by which an outcome is adapted.
            recency: the shares of the kernels of age, or none.

        Returns:
            This energy, or a copy.
        """
        return self

    def strategy(self, outcomes: OutcomeType) -> Strategy | None:
        """How cases are selected under it. None asks for a slow way that suits any energy."""
        return None

    def rank_vote(self) -> RankVote | None:
        """The vote that stands in for it under a budget. With None, it is used itself."""
        return None

    def without_each(
        self, near: Neighbourhoods, amounts: np.ndarray, bandwidth: float
    ) -> np.ndarray:
        """The energies with each case taken away in turn: see `removal`."""
        return one_at_a_time(lambda fewer: self.energies(fewer, bandwidth), near, amounts)
