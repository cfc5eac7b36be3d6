"""What the measures share that turn features into points."""

import abc
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cbr import codec
from cbr.cases import Attribute, CaseBase, Table
from cbr.errors import TooFewCases, check_seed
from cbr.learning.encoding.features import Features
from cbr.learning.state import check, stored
from cbr.resources import spans
from cbr.similarity.base import Similarity
from cbr.validation.folds import Grouping

# Training reads a sample of at most this many cases, and this many features in all.
MOST_ROWS = 20_000
MOST_CELLS = 2**23
ROWS_AT_ONCE = 1024
# In training no feature lies further out than this, which is 10 standard deviations.
_FARTHEST = 5.0


def checked_seed(random_state: Any) -> int | None:
    return None if random_state is None else check_seed(random_state)


def sample(cases: CaseBase, most: int, rng: np.random.Generator) -> CaseBase:
    """At most that many cases, in their order, with some of every class that fits in."""
    if len(cases) <= most:
        return cases
    priority = rng.random(len(cases))
    if cases.schema.has_classes:
        shuffled = np.argsort(priority)
        priority[shuffled[np.unique(cases.outcomes[shuffled], return_index=True)[1]]] -= 1
    return cases.take(np.sort(np.argpartition(priority, most)[:most]))


def scaled_features(cases: CaseBase, rng: np.random.Generator) -> tuple[Features, CaseBase]:
    """The features, and the sample of the cases that they were fitted on."""
    cases = sample(cases, MOST_ROWS, rng)
    features = Features.found_in(cases.situations)
    cases = sample(cases, max(256, MOST_CELLS // features.width), rng)
    features.fit_scales(cases.situations)
    return features, cases


def training_rows(features: Features, cases: CaseBase) -> np.ndarray:
    return features(cases.situations).clip(-_FARTHEST, _FARTHEST)


def _digests(cases: CaseBase) -> np.ndarray:
    return np.fromiter(map(codec.digest, cases), np.int64, len(cases))


class Roster(NamedTuple):
    """Which members of a measure learnt from which cases: a bit for each, by digest of the id."""

    ids: np.ndarray
    members: int
    seen: np.ndarray

    @classmethod
    def of(cls, cases: CaseBase, seen: np.ndarray) -> "Roster":
        return cls(_digests(cases), len(seen), np.packbits(seen, 0))

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Roster":
        members, ids = state.get("members", 0), stored(state, "ids", np.int64, None)
        check(type(members) is int and members > 0 and len(ids), "members")
        return cls(ids, members, stored(state, "seen", np.uint8, (members + 7) // 8, len(ids)))

    def strangers(self, cases: CaseBase) -> tuple[np.ndarray, np.ndarray] | None:
        """The positions of the cases that some member never met, and (members, those) who met
        each. None if no member met any case.
        """
        digests, order = _digests(cases), np.argsort(self.ids)
        at = order[np.searchsorted(self.ids, digests, sorter=order).clip(max=len(order) - 1)]
        seen = np.unpackbits(self.seen[:, at], 0, self.members).astype(bool)
        seen &= self.ids[at] == digests
        positions = np.flatnonzero(~seen.all(axis=0))
        return (positions, seen[:, positions]) if seen.any() else None


def check_learnable(cases: CaseBase) -> None:
    if len(cases) < 2:
        raise TooFewCases(f"A similarity cannot be learnt from {len(cases)} case(s).")


class Learned(Similarity):
    """A measure made of members, such as trees or networks, that each learn from some of the cases.

    Each member owns an equal run of a point's coordinates, and `keys` skips a member whose run is
    NaN. So a training case serves as an unseen query to the members that never met it.
    """

    learned = True
    # Which cases may not vouch for each other. An engine sets its own before it fits a measure.
    grouping = Grouping()
    _names: list[str]
    _columns: np.ndarray

    def __init__(self, *, random_state: int | None = 0) -> None:
        self.random_state = checked_seed(random_state)

    @abc.abstractmethod
    def _learn(
        self, cases: CaseBase, rows: np.ndarray, features: Features, rng: np.random.Generator
    ) -> tuple[dict[str, Any], np.ndarray | None]:
        """From features (cases, width): the model as it is saved, and (members, cases) whether
        each member learnt from each outcome, or None if outcomes play no part.
        """

    @abc.abstractmethod
    def _load(self, model: Mapping[str, Any], features: Features) -> int:
        """Check the model and take it up. Returns the number of coordinates of a point."""

    @abc.abstractmethod
    def _points(self, rows: np.ndarray) -> np.ndarray:
        """(coordinates, rows) from features (rows, width)."""

    def _fit(self, cases: CaseBase) -> None:
        self._fit_by(self._learn, cases)

    def _fit_by(self, learn: Callable[..., Any], cases: CaseBase) -> None:
        check_learnable(cases)
        rng = np.random.default_rng(self.random_state)
        features, cases = scaled_features(cases, rng)
        model, seen = learn(cases, training_rows(features, cases), features, rng)
        state: dict[str, Any] = {"features": features.get_state(), "model": model}
        if seen is not None:
            state |= Roster.of(cases, seen)._asdict()
        self.set_state(state)

    def _bind(self, attributes: tuple[Attribute, ...]) -> None:
        self._features.bind(attributes)
        self._names = [block.name for block in self._features.blocks]
        self._columns = self._features.columns

    def encode(self, table: Table) -> Table:
        if len(table) <= ROWS_AT_ONCE:
            return Table(self._points(self._features(table)), gaps=False)
        points = np.empty((self._coordinates, len(table)))
        for rows in spans(len(table), ROWS_AT_ONCE):
            points[:, rows] = self._points(self._features(table[rows]))
        return Table(points, gaps=False)

    def held_out_points(self, cases: CaseBase) -> tuple[np.ndarray, Table] | None:
        found = self._roster and self._roster.strangers(cases)
        if not found:
            return None
        positions, seen = found
        points = self.encode(cases.situations.take(positions)).array
        points[np.repeat(seen, self._coordinates // len(seen), 0)] = np.nan
        return positions, Table(points)

    def get_args(self) -> dict[str, Any]:
        return {"random_state": self.random_state}

    def get_state(self) -> dict[str, Any] | None:
        """What was learnt, as plain arrays; None before a fit."""
        return self._saved_state if self.fitted else None

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Take up what was learnt.

        Args:
            state: what `get_state` gave.

        Raises:
            InputError: the state is damaged.
        """
        self.fitted = False
        check(isinstance(state, Mapping) and isinstance(state.get("model"), Mapping), "model")
        self._features = Features.from_state(state.get("features"))
        self._coordinates = self._load(state["model"], self._features)
        self._roster = Roster.from_state(state) if "ids" in state else None
        check(not self._roster or self._coordinates % self._roster.members == 0, "members")
        self._saved_state, self.fitted = dict(state), True
