"""Training on labelled pairs: drawn from outcomes, or given as must-link and cannot-link."""

import abc
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from cbr.cases import CaseBase
from cbr.errors import InputError, shown
from cbr.learning.base import Learned, scaled_features, training_rows
from cbr.learning.encoding.features import Features
from cbr.learning.outcomes import Outcomes
from cbr.learning.training import MEMBERS, Parameters, descend, folds, longer
from cbr.resources import spans
from cbr.typing import TableLike

# Rows (members, 2, n), and how alike each pair is (members, n).
Pairs = tuple[np.ndarray, np.ndarray]

# From parameters, rows (members, 2n) with the n first sides first, and how alike the pairs are:
# the loss, and a function that gives its gradient.
Objective = Callable[[Parameters, np.ndarray, np.ndarray], tuple[float, Callable[[], Parameters]]]

PairsLike = ArrayLike | Iterable[tuple[int, int]] | None

BATCH = 128
STEPS = 25
ROUNDS = 32
PATIENCE = 4
_HELD_PAIRS = 1024
_SELVES = 0.25
_MOST_UNLINKED = 2000
_LINKED, _MANY_LINKS = 0.5, 200


class Lessons(NamedTuple):
    """`draw(n)` gives n pairs for each member to learn from, and `held` those that it stops on."""

    draw: Callable[[int], Pairs]
    held: Pairs | None
    rounds: int
    patience: int


def _stacked(each: list[Pairs]) -> Pairs:
    return np.stack([rows for rows, _ in each]), np.array([x for _, x in each], np.float32)


def from_outcomes(outcomes: Outcomes, seen: np.ndarray, rng: np.random.Generator) -> Lessons:
    def draw(count: int, among: np.ndarray = seen) -> Pairs:
        return _stacked([outcomes.pairs(np.flatnonzero(own), count, rng) for own in among])

    held = None if seen.all() else draw(_HELD_PAIRS, ~seen)
    return Lessons(draw, held, longer(ROUNDS, len(outcomes)), longer(PATIENCE, len(outcomes)))


def with_selves(lessons: Lessons, share: float, rng: np.random.Generator) -> Lessons:
    """The same lessons, with that share of the pairs turned into a row with itself."""

    def draw(count: int) -> Pairs:
        pairs, targets = lessons.draw(count)
        selves = rng.random(count) < share
        pairs[:, 1, selves], targets[:, selves] = pairs[:, 0, selves], 1
        return pairs, targets

    return lessons._replace(draw=draw)


def from_links(
    must_link: np.ndarray, cannot_link: np.ndarray, rows: int, rng: np.random.Generator
) -> Lessons:
    """Some of the pairs are a row with itself, linked or not. Without them, a network can fit a
    few pairs by finding some rows like everything, and others like nothing.
    """
    links = np.concatenate([must_link, cannot_link]).T
    alike = np.arange(links.shape[1]) < len(must_link)
    seen = folds(np.lexsort((rng.random(len(alike)), alike)), MEMBERS)

    def given(count: int, among: np.ndarray) -> Pairs:
        picks = [np.resize(rng.permutation(np.flatnonzero(own)), count) for own in among]
        return _stacked([(links[:, picked], alike[picked]) for picked in picks])

    def draw(count: int) -> Pairs:
        pairs, targets = given(count, seen)
        selves = rng.random(count) < _SELVES
        pairs[..., selves] = rng.integers(rows, size=(MEMBERS, 1, selves.sum()))
        targets[:, selves] = 1
        return pairs, targets

    held = None if seen.all() else given(min(_HELD_PAIRS, len(alike) // MEMBERS), ~seen)
    # A few pairs make a noisy held-out loss, so it gets longer to improve.
    return Lessons(draw, held, 2 * ROUNDS, 2 * PATIENCE)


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
    def among(cls, cases: CaseBase, must_link: Any, cannot_link: Any) -> "Links":
        """With the linked cases as its rows."""
        must = checked_links("must_link", must_link, len(cases))
        cannot = checked_links("cannot_link", cannot_link, len(cases))
        if not len(must) + len(cannot):
            raise InputError("Give at least one must-link or cannot-link pair.")
        used, pairs = np.unique(np.concatenate([must, cannot]).T, return_inverse=True)
        alike = np.arange(len(must) + len(cannot)) < len(must)
        return cls(cases.take(used), pairs.reshape(2, -1), alike.astype(np.float32))

    @property
    def share(self) -> float:
        """How much they count beside the outcomes. A few could be learnt by heart."""
        return _LINKED * min(1.0, len(self.alike) / _MANY_LINKS) ** 0.5

    def added(self, lessons: Lessons, first: int, rng: np.random.Generator) -> Lessons:
        """The lessons with these pairs among theirs, for `rows` that are numbered from `first`."""

        def mixed(pairs: Pairs) -> Pairs:
            rows, alike = pairs
            taken = np.flatnonzero(rng.random(alike.shape[1]) < self.share / (1 + self.share))
            picked = rng.integers(len(self.alike), size=len(taken))
            rows[..., taken], alike[:, taken] = first + self.pairs[:, picked], self.alike[picked]
            return rows, alike

        held = lessons.held and mixed(lessons.held)
        return lessons._replace(draw=lambda count: mixed(lessons.draw(count)), held=held)


def _batches(pairs: Pairs) -> Iterator[Pairs]:
    rows, alike = pairs
    for span in spans(alike.shape[1], BATCH):
        yield rows[..., span].reshape(len(rows), -1), alike[:, span]


def train(
    start: Parameters, objective: Objective, lessons: Lessons, *, rate: float, decay: float = 0.0
) -> Parameters:
    rounds = (lessons.draw(STEPS * BATCH) for _ in range(lessons.rounds))
    stream = (batch for pairs in rounds for batch in _batches(pairs))
    held = list(_batches(lessons.held)) if lessons.held else []

    def held_out_loss(now: Parameters) -> float:
        return sum(objective(now, rows, alike)[0] * alike.size for rows, alike in held)

    return descend(
        start,
        lambda now: objective(now, *next(stream))[1](),
        held_out_loss if held else None,
        rate=rate,
        rounds=lessons.rounds,
        steps=STEPS,
        patience=lessons.patience,
        decay=decay,
    )


class FromPairs(Learned):
    """A measure that can learn from labelled pairs, alone or on top of the outcomes."""

    @abc.abstractmethod
    def _learn(
        self,
        cases: CaseBase,
        rows: np.ndarray,
        features: Features,
        rng: np.random.Generator,
        links: Links | None = None,
    ) -> tuple[dict[str, Any], np.ndarray | None]:
        """As for any learned measure, with links whose rows are features too."""

    @abc.abstractmethod
    def _learn_pairs(
        self, rows: np.ndarray, features: Features, lessons: Lessons, rng: np.random.Generator
    ) -> dict[str, Any]:
        """The model as it is saved."""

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
        if not (outcomes and cases.schema.outcome and len(np.unique(cases.outcomes)) > 1):
            return self._fit_links(cases, must_link, cannot_link)
        links = Links.among(cases, must_link, cannot_link)

        def learn(some: CaseBase, rows: np.ndarray, features: Features, rng: Any) -> Any:
            linked = links._replace(rows=training_rows(features, links.rows))
            return self._learn(some, rows, features, rng, linked)

        self._fit_by(learn, cases)
        return self.prepare(cases)

    def _fit_links(self, cases: CaseBase, must_link: Any, cannot_link: Any) -> Self:
        must_link = checked_links("must_link", must_link, len(cases))
        cannot_link = checked_links("cannot_link", cannot_link, len(cases))
        if not (len(must_link) and len(cannot_link)):
            raise InputError(
                f"{type(self).__name__} needs at least one must-link and one cannot-link pair."
            )
        rng = np.random.default_rng(self.random_state)
        features, _ = scaled_features(cases, rng)
        some = rng.choice(len(cases), min(len(cases), _MOST_UNLINKED), replace=False)
        used = np.unique(np.concatenate([must_link.ravel(), cannot_link.ravel(), some]))
        links = np.searchsorted(used, must_link), np.searchsorted(used, cannot_link)
        rows = training_rows(features, cases.take(used))
        model = self._learn_pairs(rows, features, from_links(*links, len(used), rng), rng)
        self.set_state({"features": features.get_state(), "model": model})
        return self.prepare(cases)
