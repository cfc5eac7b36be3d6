"""What the engine, maintenance and evaluation need of a type of outcome."""

import abc
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from cbr.cases import CaseBase
from cbr.errors import InputError, shown
from cbr.kernels.energy.class_masses import kernel_weights

Kind = TypeVar("Kind", bound="OutcomeType")


def label_array(labels: list[Any]) -> np.ndarray:
    """Numbers or booleans in their own dtype, and anything else as objects."""
    kinds = set(map(type, labels))
    if kinds <= {int, float} or kinds == {bool}:
        return np.array(labels)
    return np.fromiter(labels, object, len(labels))


class OutcomeType(abc.ABC):
    """The outcome of one base. It holds none of the cases.

    An outcome has three forms: the user's *label*, the *code* in `CaseBase.outcomes`, and the
    *target* that energies and losses work on. Arrays of queries come first: `targets` and `weights`
    are (queries, cases), and `candidates` is (queries, m) or (1, m).
    """

    noun: ClassVar[str]
    metric: ClassVar[str]
    baseline_name: ClassVar[str]
    # Whether outcomes are only equal or not, so that every query has the same candidates.
    categorical: ClassVar[bool] = False
    # Whether an answer may lie between the candidates, and so depends on the temperature.
    interpolates: ClassVar[bool] = False
    # Whether a query's candidates are cut to a few, so that no work on the whole base is shared.
    bounded: ClassVar[bool] = False

    @classmethod
    @abc.abstractmethod
    def of(cls, cases: CaseBase) -> Self: ...

    def require(self, kind: type[Kind], job: str, way_out: str = "") -> Kind:
        """This, as that type. A job that is for another type is refused."""
        if not isinstance(self, kind):
            problem = f"{job} needs an outcome that is a {kind.noun}, and this is a {self.noun}."
            raise InputError(f"{problem} {way_out}".strip())
        return self

    def under(self, measure: Any) -> "OutcomeType":
        """With errors by a user's `OutcomeSimilarity`, if the type's errors follow one."""
        return self

    # Forms

    def targets(self, codes: np.ndarray) -> np.ndarray:
        """Of the base's own cases."""
        return codes

    def foreign_targets(self, codes: np.ndarray) -> np.ndarray:
        """Of other cases in the same coding. See `knows`."""
        return codes

    def knows(self, targets: np.ndarray) -> np.ndarray:
        """Which foreign targets the base could give as an answer."""
        return np.ones(len(targets), bool)

    @abc.abstractmethod
    def label(self, target: float) -> Any:
        """The outcome behind the target of a case or a candidate."""

    def key(self, target: float) -> Any:
        """What stands for the label in a mapping or a set."""
        return self.label(target)

    def answer(self, target: float) -> Any:
        """The outcome that a user gets for an answered target."""
        return self.label(target)

    @abc.abstractmethod
    def answers(self, targets: np.ndarray) -> np.ndarray:
        """The same for many."""

    def text(self, target: float) -> str:
        """For a message."""
        return shown(self.key(target))

    @abc.abstractmethod
    def summary(self) -> str:
        """Such as "a class (one of 3)"."""

    # Groups, each of which keeps a case through sampling and selection

    @property
    def group_count(self) -> int:
        return 1

    def groups(self, cases: CaseBase) -> np.ndarray:
        """Each case's group, as 0, 1 ... by first appearance."""
        return np.zeros(len(cases), np.int64)

    def strata(self, targets: np.ndarray) -> np.ndarray:
        """The same from targets, and in their order."""
        return np.zeros(len(targets), np.int64)

    def shares(self, targets: np.ndarray) -> dict[int, float]:
        """Of each class, by its digest, so that a purged case leaves no label behind."""
        return {}

    # From retrieved cases to an answer

    @abc.abstractmethod
    def alike(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The default σR, for targets that broadcast."""

    @abc.abstractmethod
    def offered(
        self, targets: np.ndarray, masses: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The candidates, sorted, and (queries, m) which of them are present. No present one
        repeats. A target of mass 0 is padding, and repeats another of its row.
        """

    def pooled(self, ordered: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Of many sorted targets, those that stand for all, and how many each stands for."""
        return np.unique(ordered, return_counts=True)

    def listed(self, present: np.ndarray) -> np.ndarray:
        """Which candidates a solution shows."""
        return present

    def columns(self, listed: Iterable[np.ndarray]) -> np.ndarray:
        """The candidates that a table of many queries shows, sorted."""
        return np.unique(np.concatenate([[], *listed]))

    def tally(self, weights: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weighted cases as a distribution: shares that sum to 1, and the targets they lie on."""
        return weights / weights.sum(axis=1, keepdims=True), targets

    @abc.abstractmethod
    def vote_energies(
        self, weights: np.ndarray, targets: np.ndarray, candidates: np.ndarray
    ) -> np.ndarray:
        """(queries, m), where each case votes with a weight of its own."""

    def kernel_energies(
        self, keys: np.ndarray, bandwidth: float, targets: np.ndarray, candidates: np.ndarray
    ) -> np.ndarray:
        """The same for the weights exp(key ÷ bandwidth)."""
        return self.vote_energies(kernel_weights(keys, bandwidth), targets, candidates)

    def probabilities(self, shares: np.ndarray, smoothing: float) -> np.ndarray:
        """From the candidates' shares of exp(−E/T)."""
        return shares

    def confidence(self, probability: Callable[[], float], closest: Callable[[], float]) -> float:
        """From the probability of the answer, or else the similarity of the best case."""
        return closest()

    @abc.abstractmethod
    def siding(self, targets: np.ndarray, answer: float) -> np.ndarray:
        """Which of one query's cases are on the side of its answer."""

    def rival(self, energies: np.ndarray) -> np.ndarray:
        """The energy that an answer's lead is over, from those of the other candidates."""
        return energies.mean(axis=1)

    # Losses and scores

    @abc.abstractmethod
    def errors(self, answered: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """For each answer, as floats. Their mean gives the `score`."""

    def residuals(self, answered: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """The errors, with a sign where two of them can cancel in a mean."""
        return self.errors(answered, truth)

    def between(self, answered: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """The errors (groups, n, m), of targets (groups, n) against targets (groups, m)."""
        return self.errors(answered[:, :, None], truth[:, None])

    def losses(
        self, errors: np.ndarray, probabilities: Callable[[], np.ndarray], truth: np.ndarray
    ) -> np.ndarray:
        """What settings are compared by, for each answer."""
        return errors

    @abc.abstractmethod
    def misfit(
        self, shares: np.ndarray, candidates: np.ndarray, truth: np.ndarray
    ) -> tuple[float, float | None]:
        """What calibration minimises; and the smoothing that does it, if the type has one."""

    @abc.abstractmethod
    def agree(self, first: np.ndarray, second: np.ndarray, leeway: float) -> np.ndarray:
        """Whether outcomes are the same or, if they can be near, no more than `leeway` apart."""

    def spread(self, cases: CaseBase) -> float:
        """The unit of a leeway."""
        return 0.0

    def score(self, error: float) -> float:
        """The `metric` at a mean error."""
        return 1 - error

    def within(self, score: float, best: float, tolerance: float) -> bool:
        """Whether a score is no more than the tolerance worse than another."""
        return best - score <= tolerance

    @abc.abstractmethod
    def baseline(self, targets: np.ndarray) -> float:
        """The constant answer of least error, as a target."""
