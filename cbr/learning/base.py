"""What every learned measure shares: its seed, its refusals, its state and its encoding."""

import abc
import inspect
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cbr import codec
from cbr.cases import CaseBase, Id, Table
from cbr.errors import InputError, TooFewCases, check_seed
from cbr.learning.state import State, check, stored
from cbr.learning.training import one_blas_thread
from cbr.resources import spans
from cbr.similarity.base import Similarity
from cbr.validation.folds import Grouping

# So that the temporary arrays of encoding stay small, however many rows there are.
ROWS_AT_ONCE = 1024


class Learned(Similarity):
    """A measure that learns a state from cases. A fit and a model file load it by the same way.

    The constructor keeps each argument under its own name.
    """

    learned = True
    # Which cases may not vouch for each other. An engine sets its own before it fits a measure.
    grouping = Grouping()

    def __init__(self, *, random_state: int | None = 0) -> None:
        self.random_state = None if random_state is None else check_seed(random_state)

    @abc.abstractmethod
    def _learn(self, cases: CaseBase, rng: np.random.Generator) -> State:
        """The state as it is saved. It reads the cases through `training_sample`."""

    @abc.abstractmethod
    def _load(self, state: Mapping[str, Any]) -> None:
        """Check a state and take it up."""

    @one_blas_thread()
    def _fit(self, cases: CaseBase, **options: Any) -> None:
        if len(cases) < 2:
            raise TooFewCases(f"A similarity cannot be learnt from {len(cases)} case(s).")
        self.set_state(self._learn(cases, np.random.default_rng(self.random_state), **options))

    def _check_fitted(self) -> None:
        if not self.fitted:
            raise InputError("This measure is not fitted. An engine's is engine.similarity.")

    def get_args(self) -> dict[str, Any]:
        """The constructor's arguments, with None for an empty mapping."""
        given = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
        return {name: None if value == {} else value for name, value in given.items()}

    def get_state(self) -> State | None:
        """What was learnt, as plain data; None before a fit."""
        return self._saved_state if self.fitted else None

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Take up what was learnt.

        Args:
            state: what `get_state` gave.

        Raises:
            InputError: the state is damaged.
        """
        self.fitted = False
        check(isinstance(state, Mapping), "state")
        self._load(state)
        self._saved_state = dict(state)
        self.fitted = True


def _digests(ids: Iterable[Id]) -> np.ndarray:
    return np.fromiter(map(codec.digest, ids), np.int64)


class Membership(NamedTuple):
    """Which members of a measure learnt from which cases: a bit for each, by digest of the id."""

    ids: np.ndarray
    members: int
    seen: np.ndarray

    @classmethod
    def of(cls, cases: CaseBase, seen: np.ndarray) -> "Membership":
        return cls(_digests(cases), len(seen), np.packbits(seen, 0))

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Membership":
        members, ids = state.get("members", 0), stored(state, "ids", np.int64, None)
        check(type(members) is int and members > 0 and len(ids), "members")
        return cls(ids, members, stored(state, "seen", np.uint8, (members + 7) // 8, len(ids)))

    @property
    def seen_by_all(self) -> bool:
        """Whether the cases were too few for any to be held out."""
        return bool(np.unpackbits(self.seen, 0, self.members).all())

    def seen_among(self, cases: Iterable[Id]) -> np.ndarray:
        """(members, cases): who learnt from each."""
        digests, order = _digests(cases), np.argsort(self.ids)
        at = order[np.searchsorted(self.ids, digests, sorter=order).clip(max=len(order) - 1)]
        seen = np.unpackbits(self.seen[:, at], 0, self.members).astype(bool)
        return seen & (self.ids[at] == digests)


class Ensemble(Learned):
    """A measure made of members, such as trees or networks, that each learn from some of the cases.

    So a training case serves as an unseen query to the members that never met it. `_load` sets
    `_membership`, unless outcomes play no part.
    """

    _membership: Membership | None = None

    @abc.abstractmethod
    def _points(self, table: Table, seen: np.ndarray | None) -> Table:
        """Of a few rows. Given `seen` (members, rows), by the members that never met each."""

    def _encoded(self, table: Table, seen: np.ndarray | None) -> Table:
        if len(table) <= ROWS_AT_ONCE:
            return self._points(table, seen)
        first = self._points(table[:1], None)
        points = np.empty((len(first.array), len(table)))
        gaps = False
        for rows in spans(len(table), ROWS_AT_ONCE):
            some = self._points(table[rows], None if seen is None else seen[:, rows])
            points[:, rows] = some.data
            gaps |= some.gaps
        return first.like(points, gaps)

    def encode(self, table: Table) -> Table:
        return self._encoded(table, None)

    def held_out_points(self, cases: CaseBase) -> tuple[np.ndarray, Table] | None:
        if self._membership is None or not (seen := self._membership.seen_among(cases)).any():
            return None
        positions = np.flatnonzero(~seen.all(axis=0))
        return positions, self._encoded(cases.situations.take(positions), seen[:, positions])
