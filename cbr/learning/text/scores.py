"""Scores of texts for each outcome, by a linear model of their words and character n-grams."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from cbr import resources
from cbr.cases import Table
from cbr.kernels.learning.margins import add_scores, descend_duals
from cbr.learning.outcomes import Outcomes
from cbr.learning.state import check, stored
from cbr.progress import track
from cbr.similarity.local.base import as_label
from cbr.similarity.local.grams import Frequencies, Grams, batches

# The texts of one attribute, with None for a gap.
Texts = Sequence[str | None]

PASSES = 6
# With more classes than this, the scores are that many random mixtures of theirs.
MOST_SCORES = 128
# Of one member's weights. The rarest grams give way.
_MOST_WEIGHTS = 2**22
_FEWEST_GRAMS = 2**14
_BIAS = 0.3


def texts_of(table: Table, column: int) -> list[str | None]:
    return [None if value is None else as_label(value) for value in table.values(column)]


class _Rows(NamedTuple):
    """As kernels/learning/margins.py reads them."""

    bounds: np.ndarray
    features: np.ndarray
    amounts: np.ndarray


def _rows(columns: Sequence[Texts], known: Sequence[Frequencies]) -> _Rows:
    """Each attribute's features are its known grams, and then a constant."""
    parts: list[tuple[Any, Any, Any]] = []
    first = 0
    for texts, counted in zip(columns, known, strict=True):
        present = np.flatnonzero([text is not None for text in texts])
        parts.append((present, np.full(len(present), first + len(counted.hashes)), _BIAS))
        given = [text for text in texts if text is not None]
        for some in batches(given):
            grams = Grams.of(given[some], pairs=True)
            places = counted.places(grams.hashes)
            amounts, kept = grams.units(counted.rarities(places)), places >= 0
            parts.append((present[some][grams.owners[kept]], first + places[kept], amounts[kept]))
        first += len(counted.hashes) + 1
    owners, features, amounts = (
        np.concatenate([np.broadcast_to(part[j], part[0].shape) for part in parts], dtype=kind)
        for j, kind in enumerate((np.int32, np.int32, np.float32))
    )
    order = np.argsort(owners, kind="stable")
    count = len(columns[0])
    return _Rows(
        np.searchsorted(owners[order], np.arange(count + 1)), features[order], amounts[order]
    )


class TextScores:
    """Support vector machines for classes, and ridge regression on ranks for a number.

    There is one model for each member, and a text's scores are their mean. They sum to 0 over the
    classes, so two classes have one score.
    """

    def __init__(self, state: Any) -> None:
        known = state.get("known") if isinstance(state, Mapping) else None
        check(isinstance(known, list) and known, "known")
        check(all(isinstance(x, Mapping) and len(x) == 3 for x in known or ()), "known")
        self.known = [Frequencies.from_state(each) for each in known or ()]
        size = sum(len(each.hashes) + 1 for each in self.known)
        self._weights = stored(state, "weights", np.float32, None, size, None, most=1e4)
        check(self._weights.size, "weights")
        self._mean = self._weights.mean(axis=0)
        self.attributes = len(self.known)
        self.members, _, self.width = self._weights.shape

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # large, and never changed

    def get_state(self) -> dict[str, Any]:
        known = [each.get_state() for each in self.known]
        return {"known": known, "weights": self._weights.astype(np.float16)}

    @classmethod
    def learn(
        cls,
        columns: Sequence[Texts],
        outcomes: Outcomes,
        seen: np.ndarray,
        rng: np.random.Generator,
    ) -> Self:
        """From the texts of some attributes. `seen` (members, cases) says who learns what."""
        targets = outcomes.signed()
        width = targets.shape[1]
        most = max(_FEWEST_GRAMS, _MOST_WEIGHTS // width // len(columns))
        known = [
            Frequencies.of([x for x in texts if x is not None], pairs=True).commonest(most)
            for texts in columns
        ]
        rows, size = _rows(columns, known), sum(len(each.hashes) + 1 for each in known)
        mixing = None
        if width > MOST_SCORES:
            mixing = np.linalg.qr(rng.normal(size=(width, MOST_SCORES))).Q
            mixing = (mixing * np.sqrt(width / MOST_SCORES)).astype(np.float32)

        def member(order: np.ndarray) -> np.ndarray:
            duals, weights = np.zeros_like(targets), np.zeros((size, width), np.float32)
            descend_duals(
                *rows, targets, outcomes.classes > 1, outcomes.ridge, order, duals, weights
            )
            if width > 1:
                weights -= weights.mean(axis=1, keepdims=True)
            return (weights if mixing is None else weights @ mixing).astype(np.float16)

        orders = [
            np.concatenate([rng.permutation(np.flatnonzero(own)) for _ in range(PASSES)])
            for own in seen
        ]
        weights = []
        for turn in track(resources.spans(len(seen), resources.threads()), "Learning from text"):
            weights += resources.run_all(member, orders[turn], threaded=True)
        return cls({"known": [each.get_state() for each in known], "weights": np.stack(weights)})

    def __call__(self, columns: Sequence[Texts], seen: np.ndarray | None = None) -> np.ndarray:
        """(rows, width). A gap adds nothing.

        With `seen` (members, rows), a row that some member met is scored by one that never did.
        """
        rows = _rows(columns, self.known)
        scores = np.zeros((len(rows.bounds) - 1, self.width))
        add_scores(*rows, self._mean, scores)
        if seen is not None:
            for weights, unseen in zip(self._weights, seen.any(axis=0) & ~seen, strict=True):
                own = np.zeros_like(scores)
                add_scores(*rows, weights, own)
                scores[unseen] = own[unseen]
        return scores
