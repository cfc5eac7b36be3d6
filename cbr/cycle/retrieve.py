"""Which cases a call may see, how the best are picked, and how the user gets them."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from cbr import resources
from cbr.cases import CaseBase, Id, Table
from cbr.cases.query.coding import Queries, Wishful
from cbr.cases.query.filters import Filter
from cbr.cases.strict_json import jsonable
from cbr.errors import LimitError, check_count, check_number
from cbr.lazy import cached_property
from cbr.learning.apportioning import Apportioned
from cbr.progress import track
from cbr.search.base import Found
from cbr.similarity.base import Similarity, checked_weights
from cbr.similarity.index import CaseIndex
from cbr.similarity.wishing import under_wishes

_share = partial(check_number, least=0, most=1)

_BLOCK = 2**15  # candidates of one block of queries
_POOL, _LEAST_POOL = 20, 200  # diversity picks among this many cases for each match, and in all
_MOST_COMPARED = 10**8


_FIELDS = ("id", "similarity", "coverage", "case", "parts", "identical", "words")


@attrs.frozen(slots=False)
class Match:
    """A retrieved case.

    Attributes:
        id: the id of the case.
        similarity: to the query, from 0 to 1.
        case: its values by column, the outcome too.
        parts: the local similarity of each attribute that was compared, if the measure has parts.
        coverage: the share of the weight that those attributes carry.
        identical: whether the case has the query's value, or gap, in every attribute.
        words: for each text that was compared by its words, those of the query that the case has,
            perhaps in another form or spelling. The most telling come first.
    """

    id: Id
    similarity: float
    case: Mapping[str, Any]
    parts: Mapping[str, float]
    coverage: float
    identical: bool = False
    words: Mapping[str, Sequence[str]] = attrs.Factory(dict)

    def to_dict(self) -> dict[str, Any]:
        """The fields, as strict JSON.

        Returns:
            A new dictionary for `json.dumps`. A gap is None, a set a list, and a date its text.
        """
        if "_block" not in self.__dict__:
            return jsonable(attrs.asdict(self, recurse=False))
        details, rank = self._details()
        return {
            "id": jsonable(self.id),
            "similarity": self.similarity,
            "coverage": details.coverage[rank],
            "case": dict(details.case[rank]) if details.flat else jsonable(details.case[rank]),
            "parts": dict(details.parts[rank]),
            "identical": details.identical[rank],
            "words": {name: list(words) for name, words in details.words[rank].items()},
        }

    def _details(self) -> tuple["_Details", int]:
        """For a match that an engine made: those of its query's matches, and its place there."""
        block = self.__dict__["_block"]
        row, rank = divmod(self.__dict__["_place"], block.width)
        return block.details(row), rank

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Match, attrs.astuple(self, recurse=False)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Most fields cost as much as the search, so `matches` leaves them until read."""
            if name not in _FIELDS[2:]:
                raise AttributeError(f"A match has no attribute {name!r}.")
            details, rank = self._details()
            return getattr(details, name)[rank]


class _Details:
    """The other fields of one query's matches."""

    def __init__(self, found: CaseBase, measure: Similarity, query: Table) -> None:
        self._found, self._measure, self._query = found, measure, query

    @cached_property
    def case(self) -> list[dict[str, Any]]:
        return self._found.rows()

    @cached_property
    def identical(self) -> list[bool]:
        asked, found = self._query.data, self._found.situations.data
        return ((asked == found) | (np.isnan(asked) & np.isnan(found))).all(axis=0).tolist()

    @cached_property
    def words(self) -> list[dict[str, list[str]]]:
        return self._measure.matched_words(self._query, self._found.situations)

    @cached_property
    def flat(self) -> bool:
        """Whether every value is JSON as it stands."""
        return all(table.is_flat() for table in (self._found.situations, self._found.extras))

    @cached_property
    def differences(self) -> np.ndarray:
        """(attributes, cases): each case's floats less the query's."""
        return self._found.situations.data - self._query.data

    @cached_property
    def key_parts(self) -> tuple[list[str], np.ndarray]:
        return self._measure.key_parts(self._query, self._found.situations)

    @cached_property
    def _compared(self) -> tuple[list[dict[str, float]], list[float]]:
        if isinstance(self._measure, Apportioned):
            return self._measure.parts_from(self._query, self._found.situations, *self.key_parts)
        return self._measure.parts(self._query, self._found.situations)

    @property
    def parts(self) -> list[dict[str, float]]:
        return self._compared[0]

    @property
    def coverage(self) -> list[float]:
        return self._compared[1]


class _Block:
    """The matches of some queries, `width` for each. It holds those cases, and not the base."""

    def __init__(self, found: CaseBase, measure: Similarity, queries: Table, width: int) -> None:
        self._found, self._measure, self._queries, self.width = found, measure, queries, width
        self._details: dict[int, _Details] = {}

    def details(self, row: int) -> _Details:
        if row not in self._details:
            found, query = self._found, self._queries
            if len(query) > 1:
                found = found.take(np.arange(row * self.width, (row + 1) * self.width))
                query = query[row : row + 1]
            self._details[row] = _Details(found, self._measure, query)
        return self._details[row]


def matches_of_each(index: CaseIndex, queries: Table, found: Found) -> list[list[Match]]:
    """For each query, its matches up to the padding."""
    (positions, keys), (count, width) = found, found[0].shape
    cases = index.cases.take(positions.ravel())
    block, made = _Block(cases, index.measure, queries, width), []
    similarities = index.measure.similarity_of(keys.ravel()).tolist()
    for place, id in enumerate(cases.id_list):
        match = object.__new__(Match)
        match.__dict__.update(id=id, similarity=similarities[place], _block=block, _place=place)
        made.append(match)
    if count == 1 and (not width or keys[0, -1] > -np.inf):
        return [made]
    lengths = (keys > -np.inf).sum(axis=1).tolist()
    return [made[row * width : row * width + length] for row, length in enumerate(lengths)]


def matches(index: CaseIndex, query: Table, positions: np.ndarray, keys: np.ndarray) -> list[Match]:
    return matches_of_each(index, query, (positions[None], keys[None]))[0]


class Scope:
    """The cases of an index that one call may see, and the weights that it compares them by."""

    def __init__(
        self,
        index: CaseIndex,
        where: Mapping[str, Any] | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> None:
        self.index, self.weights = index, checked_weights(weights)
        self.where = where
        self.filter = None if where is None else Filter(index.cases, where)

    def gather(self) -> None:
        """Copy the cases that pass, for work that covers them all."""
        if self.filter is not None:
            self.index = self.index.take(self.filter.positions, same_classes=True)
            self.filter = None

    def seen_by(self, queries: Queries) -> CaseIndex:
        """The cases, under the measure of those queries."""
        index = self.index.for_query(queries.absent, self.weights)
        if isinstance(queries, Wishful):
            index = under_wishes(index, queries.table, queries.wishes)
        return index if self.filter is None else index.among(self.filter)


class Retrieval:
    """The options of `Engine.retrieve`, checked."""

    def __init__(
        self, scope: Scope, k: int | None, min_similarity: float = 0.0, diversity: float = 0.0
    ) -> None:
        self.scope = scope
        self.k = self.pool = len(scope.index) if k is None else check_count("k", k)
        self.least = min_similarity and _share("min_similarity", min_similarity)
        self.diversity = diversity and _share("diversity", diversity)
        if self.diversity:
            self.pool = max(_LEAST_POOL, _POOL * self.k)

    def found(self, index: CaseIndex, queries: Table) -> Found:
        """The positions and keys of the matches, padded."""
        positions, keys = index.nearest(index.measure.encode(queries), self.pool)
        if self.least:
            # Keys are rounded, so a similarity on the bound may lie a hair below it.
            keys[index.measure.similarity_of(keys) < self.least * (1 - 1e-11)] = -np.inf
            width = np.count_nonzero((keys > -np.inf).any(axis=0))
            positions, keys = positions[:, :width], keys[:, :width]
        if not self.diversity:
            return positions, keys
        for row, count in enumerate((keys > -np.inf).sum(axis=1)):
            similarities = index.measure.similarity_of(keys[row, :count])
            picks = self._varied(positions[row, :count], similarities)
            positions[row, : len(picks)] = positions[row, picks]
            keys[row, : len(picks)] = keys[row, picks]
        return positions[:, : self.k], keys[:, : self.k]

    def _varied(self, pool: np.ndarray, similarities: np.ndarray) -> list[int]:
        """Maximal marginal relevance (Carbonell and Goldstein, 1998), as places in the pool.

        Cases are compared with each other in full: matches differ most in what a query leaves out.
        """
        index, count = self.scope.index, min(self.k, len(pool))
        if count * len(pool) > _MOST_COMPARED:
            raise LimitError(f"Diversity cannot order {count:,} matches. Use a smaller k.")
        points, gains = index.points.take(pool), (1 - self.diversity) * similarities
        redundancy, picks = np.zeros(len(pool)), [0][:count]
        while len(picks) < count:
            last = picks[-1]
            alike = index.measure.similarity_of(index.measure.keys(points[last : last + 1], points))
            np.maximum(redundancy, alike[0], out=redundancy)
            gains[last] = -np.inf
            picks.append(int(np.argmax(gains - self.diversity * redundancy)))
        return picks

    def one(self, query: Queries) -> list[Match]:
        index = self.scope.seen_by(query)
        return matches_of_each(index, query.table, self.found(index, query.table))[0]

    def many(self, groups: list[tuple[np.ndarray, Queries]]) -> list[list[Match]]:
        """For what `many_queries` gives."""
        by_row: dict[int, list[Match]] = {}
        for rows, queries in groups:
            index = self.scope.seen_by(queries)
            blocks = resources.spans(len(rows), _BLOCK // max(1, self.pool))
            for part in track(blocks, "Retrieving") if len(blocks) > 1 else blocks:
                table = queries.table[part]
                lists = matches_of_each(index, table, self.found(index, table))
                by_row.update(zip(rows[part].tolist(), lists, strict=True))
        return [by_row[row] for row in range(len(by_row))]
