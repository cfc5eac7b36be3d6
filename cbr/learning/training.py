"""Gradient descent with early stopping, and the samples and folds that it works on."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cbr.cases import CaseBase
from cbr.progress import track
from cbr.resources import Lock
from cbr.validation.folds import deal
from cbr.validation.sampling import shuffled_sample

Parameters = dict[str, np.ndarray]
# A loss, and a function that gives its gradient.
Evaluated = tuple[float, Callable[[], Parameters]]

# More cases than this add to the time of training, and little to what is learnt.
MOST_ROWS = 20_000
# A map or a network is this many side by side, and each holds out its own share of the examples.
MEMBERS = 4
# Fewer held-out examples than this are too noisy to stop on.
FEWEST_HELD_OUT = 4
_FORGET_MEAN, _FORGET_SQUARE, _FORGET_AVERAGE = 0.1, 0.01, 0.1


class _OneBlasThread:
    """The products are small, so threads would only slow them, and could change their last bits.

    The limit holds for the whole process, so the last of several trainings lifts it.
    """

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0

    @functools.cached_property
    def _controller(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()


def training_sample(cases: CaseBase, most: int, rng: np.random.Generator) -> CaseBase:
    """At most that many cases, with each class that fits in, in an order that follows from their
    values. So no later draw by position depends on the order in which they came.
    """
    return cases.take(shuffled_sample(cases, most, int(rng.integers(2**32))))


def member_folds(
    targets: np.ndarray,
    rng: np.random.Generator,
    *,
    groups: np.ndarray | None = None,
    least: int = FEWEST_HELD_OUT,
) -> np.ndarray:
    """(members, examples): whether each member learns from each example. Each holds out its own
    fold, unless that would be fewer than `least`.
    """
    if len(targets) < MEMBERS * least:
        return np.ones((MEMBERS, len(targets)), bool)
    return deal(rng.random(len(targets)), targets, groups, MEMBERS) != np.arange(MEMBERS)[:, None]


def longer(rounds: int, cases: int) -> int:
    """The most rounds for a base of that size: a larger one has more to teach."""
    return round(rounds * max(1, cases / 1000) ** 0.5)


def _views(flat: np.ndarray, like: Parameters) -> Parameters:
    parts = np.split(flat, np.cumsum([array.size for array in like.values()])[:-1])
    return {name: part.reshape(like[name].shape) for name, part in zip(like, parts, strict=True)}


def descend(
    start: Parameters,
    gradient: Callable[[Parameters], Parameters],
    held_out_loss: Callable[[Parameters], float] | None,
    *,
    rate: float,
    rounds: int,
    steps: int,
    patience: int = 3,
    decay: float = 0.0,
) -> Parameters:
    """Adam with decoupled weight decay, for `rounds` of `steps`.

    Returns a running average of the parameters, which is less noisy than they are: the one after
    the round of least held-out loss. It stops when `patience` rounds have not bettered that.
    """
    flat = np.concatenate([array.ravel() for array in start.values()])
    mean, square, average, best = np.zeros_like(flat), np.zeros_like(flat), flat.copy(), flat
    current, averaged = _views(flat, start), _views(average, start)
    least, waited = np.inf, 0
    for turn in track(range(rounds), "Learning the similarity"):
        for step in range(turn * steps + 1, (turn + 1) * steps + 1):
            slopes = gradient(current)
            slope = np.concatenate([slopes[name].ravel() for name in start])
            # Until there are enough steps to forget, these are plain means, and so unbiased.
            mean += (slope - mean) * max(_FORGET_MEAN, 1 / step)
            square += (slope * slope - square) * max(_FORGET_SQUARE, 1 / step)
            flat *= 1 - rate * decay
            flat -= rate * mean / (np.sqrt(square) + 1e-8)
            average += (flat - average) * max(_FORGET_AVERAGE, 1 / step)
        loss = held_out_loss(averaged) if held_out_loss else -turn
        if loss < least:
            least, best, waited = loss, average.copy(), 0
        elif (waited := waited + 1) == patience:
            break
    return _views(best, start)
