"""Training on labelled pairs: drawn from outcomes, or given as must-link and cannot-link."""

import abc
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from cbr.cases import CaseBase
from cbr.cases.aliases import TableLike
from cbr.errors import InputError, shown
from cbr.learning.on_features import OnFeatures, Training
from cbr.learning.outcomes import Outcomes
from cbr.learning.state import State
from cbr.learning.training import MEMBERS, Evaluated, Parameters, descend, longer, member_folds
from cbr.resources import spans
from cbr.validation.sampling import shuffled_sample

# Rows (members, 2, n), and how alike each pair is (members, n).
Pairs = tuple[np.ndarray, np.ndarray]

# From parameters, rows (members, 2n) with the n first sides first, and how alike the pairs are.
Objective = Callable[[Parameters, np.ndarray, np.ndarray], Evaluated]

PairsLike = ArrayLike | Iterable[tuple[int, int]] | None

BATCH = 128
STEPS = 25
ROUNDS = 32
PATIENCE = 4
_HELD_PAIRS = 1024
_SELVES = 0.25
_MOST_UNLINKED = 2000
_LINKED, _MANY_LINKS = 0.5, 200


class PairSampler(NamedTuple):
    """`draw(n)` gives n pairs for each member to learn from, and `held` those that it stops on."""

    draw: Callable[[int], Pairs]
    held: Pairs | None
    rounds: int
    patience: int


def _stacked(each: list[Pairs]) -> Pairs:
    return np.stack([rows for rows, _ in each]), np.array([x for _, x in each], np.float32)


def from_outcomes(outcomes: Outcomes, seen: np.ndarray, rng: np.random.Generator) -> PairSampler:
    def draw(count: int, among: np.ndarray = seen) -> Pairs:
        return _stacked([outcomes.pairs(np.flatnonzero(own), count, rng) for own in among])

    held = None if seen.all() else draw(_HELD_PAIRS, ~seen)
    return PairSampler(draw, held, longer(ROUNDS, len(outcomes)), longer(PATIENCE, len(outcomes)))


def with_selves(sampler: PairSampler, share: float, rng: np.random.Generator) -> PairSampler:
    """The same sampler, with that share of the pairs turned into a row with itself."""

    def draw(count: int) -> Pairs:
        pairs, targets = sampler.draw(count)
        selves = rng.random(count) < share
        pairs[:, 1, selves], targets[:, selves] = pairs[:, 0, selves], 1
        return pairs, targets

    return sampler._replace(draw=draw)


def from_links(links: "Links", rng: np.random.Generator) -> PairSampler:
    """Some of the pairs are a row with itself, linked or not. Without them, a network can fit a
    few pairs by finding some rows like everything, and others like nothing.
    """
    alike = links.alike
    seen = member_folds(alike.astype(np.int64), rng)

    def given(count: int, among: np.ndarray) -> Pairs:
        picks = [np.resize(rng.permutation(np.flatnonzero(own)), count) for own in among]
        return _stacked([(links.pairs[:, picked], alike[picked]) for picked in picks])

    def draw(count: int) -> Pairs:
        pairs, targets = given(count, seen)
        selves = rng.random(count) < _SELVES
        pairs[..., selves] = rng.integers(len(links.rows), size=(MEMBERS, 1, selves.sum()))
        targets[:, selves] = 1
        return pairs, targets

    held = None if seen.all() else given(min(_HELD_PAIRS, len(alike) // MEMBERS), ~seen)
    # A few pairs make a noisy held-out loss, so it gets longer to improve.
    return PairSampler(draw, held, 2 * ROUNDS, 2 * PATIENCE)


def checked_links(name: str, links: Any, rows: int) -> np.ndarray:
    """(n, 2) row positions."""
    try:
        listed = () if links is None else links if hasattr(links, "shape") else list(links)
        array = np.asarray(listed)
    except (TypeError, ValueError):
        array = np.array(None)
    if array.size == 0:
        return np.empty((0, 2), np.int64)
    if array.ndim != 2 or array.shape[1] != 2 or array.dtype.kind not in "iu":
        raise InputError(f"{name} must be pairs of row positions, not {shown(links)}.")
    if (outside := ((array < 0) | (array >= rows)).any(axis=1)).any():
        pair = tuple(array[outside.argmax()].tolist())
        raise InputError(f"{name} has the pair {pair}, but the rows are 0 to {rows - 1}.")
    return array.astype(np.int64)


class Links(NamedTuple):
    """An expert's pairs (2, n) of `rows`, and whether each is alike."""

    rows: Any
    pairs: np.ndarray
    alike: np.ndarray

    @classmethod
    def among(cls, cases: CaseBase, must_link: Any, cannot_link: Any, others: int = 0) -> "Links":
        """Its rows are the linked cases and a sample of that many `others`."""
        must = checked_links("must_link", must_link, len(cases))
        cannot = checked_links("cannot_link", cannot_link, len(cases))
        if not len(must) + len(cannot):
            raise InputError("Give at least one must-link or cannot-link pair.")
        pairs = np.concatenate([must, cannot]).T
        order = shuffled_sample(cases, len(cases), 0)
        used = order[np.isin(order, pairs) | (np.arange(len(cases)) < others)]
        places = np.empty(len(cases), np.int64)
        places[used] = np.arange(len(used))
        alike = np.arange(pairs.shape[1]) < len(must)
        return cls(cases.take(used), places[pairs], alike.astype(np.float32))

    @property
    def share(self) -> float:
        """How much they count beside the outcomes. A few could be learnt by heart."""
        return _LINKED * min(1.0, len(self.alike) / _MANY_LINKS) ** 0.5

    def added(self, sampler: PairSampler, first: int, rng: np.random.Generator) -> PairSampler:
        """The sampler with these pairs among theirs, for `rows` that are numbered from `first`."""

        def mixed(pairs: Pairs) -> Pairs:
            rows, alike = pairs
            taken = np.flatnonzero(rng.random(alike.shape[1]) < self.share / (1 + self.share))
            picked = rng.integers(len(self.alike), size=len(taken))
            rows[..., taken], alike[:, taken] = first + self.pairs[:, picked], self.alike[picked]
            return rows, alike

        held = sampler.held and mixed(sampler.held)
        return sampler._replace(draw=lambda count: mixed(sampler.draw(count)), held=held)


def _batches(pairs: Pairs) -> Iterator[Pairs]:
    rows, alike = pairs
    for span in spans(alike.shape[1], BATCH):
        yield rows[..., span].reshape(len(rows), -1), alike[:, span]


def train(
    start: Parameters,
    objective: Objective,
    sampler: PairSampler,
    *,
    rate: float,
    decay: float = 0.0,
) -> Parameters:
    rounds = (sampler.draw(STEPS * BATCH) for _ in range(sampler.rounds))
    stream = (batch for pairs in rounds for batch in _batches(pairs))
    held = list(_batches(sampler.held)) if sampler.held else []

    def held_out_loss(now: Parameters) -> float:
        return sum(objective(now, rows, alike)[0] * alike.size for rows, alike in held)

    return descend(
        start,
        lambda now: objective(now, *next(stream))[1](),
        held_out_loss if held else None,
        rate=rate,
        rounds=sampler.rounds,
        steps=STEPS,
        patience=sampler.patience,
        decay=decay,
    )


class FromPairs(OnFeatures):
    """A measure that can learn from labelled pairs, alone or on top of the outcomes."""

    @abc.abstractmethod
    def _train(self, training: Training, links: Links | None = None) -> State:
        """From the outcomes, and from links whose rows are features too."""

    @abc.abstractmethod
    def _train_on_pairs(self, training: Training, sampler: PairSampler) -> State:
        """The model as it is saved, from pairs of the training rows."""

    def _learn(
        self,
        cases: CaseBase,
        rng: np.random.Generator,
        links: Links | None = None,
        outcomes: bool = True,
    ) -> State:
        training = Training.of(cases, self._without_group(cases.schema.names), rng)
        if links is None:
            return self._train(training)
        links = links._replace(rows=training.features.clipped(links.rows.situations))
        if outcomes:
            return self._train(training, links)
        sampler = from_links(links, rng)
        return training.state(self._train_on_pairs(training._replace(rows=links.rows), sampler))

    def fit_pairs(
        self,
        table: TableLike,
        must_link: PairsLike,
        cannot_link: PairsLike,
        *,
        outcomes: bool = True,
    ) -> Self:
        """Learn from pairs of cases that are alike, and pairs that are not.

        Args:
            table: a `CaseBase`, or what `CaseBase.from_table` takes.
            must_link: pairs of row positions that are alike.
            cannot_link: pairs that are not.
            outcomes: whether to learn from the outcomes too, if the cases have different ones.

        Returns:
            The measure, fitted. An engine leaves it so until `refit()`, which forgets the pairs.

        Raises:
            InputError: a pair is not two row positions, or there are none. Without outcomes,
                both kinds are needed.
        """
        cases = table if isinstance(table, CaseBase) else CaseBase.from_table(table)
        outcomes = bool(outcomes and cases.schema.outcome and len(np.unique(cases.outcomes)) > 1)
        links = Links.among(cases, must_link, cannot_link, 0 if outcomes else _MOST_UNLINKED)
        if not outcomes and len(np.unique(links.alike)) < 2:
            raise InputError(
                f"{type(self).__name__} needs at least one must-link and one cannot-link pair."
            )
        self._fit(cases, links=links, outcomes=outcomes)
        return self.prepare(cases)
