"""What an engine has measured on cases left out, to say how far an answer can be trusted."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from cbr.errors import InputError, check_number
from cbr.similarity.base import Similarity
from cbr.similarity.custom import as_similarity


class Scores(NamedTuple):
    """Sorted nonconformity scores. That of a number is its error ÷ (its spread + `offset`)."""

    values: np.ndarray
    offset: float = 1.0


@attrs.define(eq=False)
class Yardsticks:
    """Each is worked out when it is first needed, and then stays until the model is fitted again.

    `closeness` has the sorted best keys of cases left out, by the attributes that a query leaves
    out. `plain` is the measure that judges familiarity in place of a learned one. `abridged` says
    that the pruned cases are gone, so that `closeness` is to the kept ones alone.
    """

    closeness: dict[frozenset[str], np.ndarray] = attrs.field(factory=dict)
    plain: Similarity | None = None
    abridged: bool = False
    scores: Scores | None = None

    def to_data(self) -> dict[str, Any]:
        return {
            "closeness": self.closeness.get(frozenset()),
            "plain": self.plain,
            "abridged": self.abridged,
            "scores": self.scores and list(self.scores),
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Yardsticks":
        found = cls(abridged=bool(data.get("abridged")))
        if data.get("closeness") is not None:
            found.closeness[frozenset()] = _sorted(data["closeness"])
        if data.get("plain") is not None:
            found.plain = as_similarity(data["plain"])
        if data.get("scores") is not None:
            values, offset = data["scores"]
            found.scores = Scores(_sorted(values), check_number("offset", offset, positive=True))
        return found


def _sorted(stored: Any) -> np.ndarray:
    values = np.asarray(stored, np.float64)
    if values.ndim != 1 or np.isnan(values).any():
        raise InputError("A table of scores is not a list of numbers.")
    return np.sort(values)
