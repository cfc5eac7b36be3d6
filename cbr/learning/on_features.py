"""The base of the measures that turn features into points: maps, trees and networks."""

import abc
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from cbr.cases import Attribute, CaseBase, Table
from cbr.learning.base import Ensemble, Membership
from cbr.learning.encoding.features import Features
from cbr.learning.state import State, check
from cbr.learning.training import MOST_ROWS, training_sample

# Of cases × features, which is 64 MB. However wide the table, this many cases are read.
_MOST_CELLS = 2**23
_FEWEST_ROWS = 256


class Training(NamedTuple):
    """A sample of the cases, and its `rows` (cases, width) of `features`."""

    cases: CaseBase
    features: Features
    rows: np.ndarray
    rng: np.random.Generator

    @classmethod
    def of(cls, cases: CaseBase, names: Collection[str], rng: np.random.Generator) -> "Training":
        cases = training_sample(cases, MOST_ROWS, rng)
        features = Features.found_in(cases.situations, names)
        if len(cases) > (most := max(_FEWEST_ROWS, _MOST_CELLS // features.width)):
            cases = training_sample(cases, most, rng)
        features.fit_scales(cases.situations)
        return cls(cases, features, features.clipped(cases.situations), rng)

    def state(self, model: State, seen: np.ndarray | None = None) -> State:
        """`seen` (members, cases) says who learnt from each outcome, if those play a part."""
        state = {"features": self.features.get_state(), "model": model}
        return state if seen is None else state | Membership.of(self.cases, seen)._asdict()


class OnFeatures(Ensemble):
    """Each member owns an equal run of a point's coordinates, and `keys` skips a run of NaN."""

    @abc.abstractmethod
    def _train(self, training: Training) -> State:
        """Returns a `training.state`."""

    @abc.abstractmethod
    def _load_model(self, model: Mapping[str, Any], features: Features) -> int:
        """Check the model and take it up. Returns the number of coordinates of a point."""

    @abc.abstractmethod
    def _embed(self, rows: np.ndarray) -> np.ndarray:
        """(coordinates, rows) from features (rows, width)."""

    def _learn(self, cases: CaseBase, rng: np.random.Generator) -> State:
        return self._train(Training.of(cases, self._without_group(cases.schema.names), rng))

    def _load(self, state: Mapping[str, Any]) -> None:
        check(isinstance(state.get("model"), Mapping), "model")
        self._features = Features.from_state(state.get("features"))
        self._coordinates = self._load_model(state["model"], self._features)
        self._membership = Membership.from_state(state) if "ids" in state else None
        check(not self._membership or self._coordinates % self._membership.members == 0, "members")

    def _bind(self, attributes: tuple[Attribute, ...]) -> None:
        self._features.bind(attributes)
        self._names = [block.name for block in self._features.blocks]
        self._columns = self._features.columns

    def _points(self, table: Table, seen: np.ndarray | None) -> Table:
        points = self._embed(self._features(table))
        if seen is not None:
            points[np.repeat(seen, self._coordinates // len(seen), 0)] = np.nan
        return Table(points, gaps=seen is not None)
