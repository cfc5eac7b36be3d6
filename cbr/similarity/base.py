"""What the engine needs of a similarity."""

import abc
import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from cbr.cases import Attribute, CaseBase, Table
from cbr.errors import InputError, check_number, shown, unknown
from cbr.kernels.rounding import FARTHEST
from cbr.kernels.similarity.distances import SQUARED
from cbr.search.base import Search
from cbr.search.bounds import Bound
from cbr.search.indexed import search_of
from cbr.similarity.bounding import bound_of_terms
from cbr.similarity.terms import Terms

Missing = Literal["skip"] | float


def checked_weights(weights: Any, names: Iterable[str] | None = None) -> dict[str, float]:
    """Weights by attribute as floats, each at least 0 and, given `names`, each known."""
    if weights is None:
        return {}
    if not hasattr(weights, "items"):
        raise InputError(f"Weights must be a mapping by attribute, not {shown(weights)}.")
    if names is not None:
        known = dict.fromkeys(names)
        for name, _ in weights.items():
            if name not in known:
                raise unknown("attribute", name, known)
    return {
        name: check_number(f"The weight of {name!r}", weight, least=0, most=1e100)
        for name, weight in weights.items()
    }


def checked_missing(missing: Missing) -> Missing:
    if isinstance(missing, str) and missing == "skip":
        return missing
    return check_number('missing, if not "skip",', missing, least=0, most=1)


def group_by_group(
    keys: Callable[[Table, Table], np.ndarray],
    queries: Table,
    cases: Table,
    shape: tuple[int, int, int],
) -> np.ndarray:
    """`Similarity.grouped_keys`, from a function that scores one group."""
    out = np.empty(shape)
    groups, rows, width = shape
    for g in range(groups if out.size else 0):
        out[g] = keys(queries[g * rows : (g + 1) * rows], cases[g * width : (g + 1) * width])
    return out


class Similarity(abc.ABC):
    """The base of the built-in similarities. A plugin is a function, or an `Embedding`.

    A measure ranks by a key, and `similarity_of` maps keys into [0, 1] without reversing any two.
    A key is finite, is rounded (kernels/rounding.py), and depends on its two rows alone. The first
    row is the anchor or query.

    `_fit` learns state, by attribute name and free of raw case values, and `_bind` readies the
    measure for the columns of one base. After that it is read-only, and threads share it.
    """

    fitted = False
    symmetric = True
    # Whether `keys` leaves the GIL for most of its time, so that threads help.
    compiled = True
    # Whether it learns more from the cases than scales, so that a far query may look near.
    learned = False
    # The column that names a case's group. An engine sets its own before it fits a measure, and a
    # measure that takes all attributes by default then leaves that one out.
    group: str | None = None
    # The weighted distance between points whose negative is the key, if there is one.
    _terms: Terms | None = None

    def __init_subclass__(cls) -> None:
        if "keys" in vars(cls):  # an index would go on pruning by the keys that it replaces
            raise InputError(
                f"{cls.__name__} cannot override keys. Write a function of two cases, or an "
                "Embedding."
            )

    def fit(self, cases: CaseBase) -> Self:
        """Fit anew. An engine that is given a fitted measure leaves it alone.

        Args:
            cases: a case base, or any table.

        Returns:
            The measure itself.

        Raises:
            InputError: if the measure does not suit those cases.
        """
        if not isinstance(cases, CaseBase):
            cases = CaseBase.from_table(cases)
        self._fit(cases)
        self.fitted = True
        self._bind(cases.schema.attributes)
        return self

    def _without_group(self, names: Sequence[str]) -> list[str]:
        """What is true of one group says nothing of the next, unless there is nothing else."""
        return [name for name in names if name != self.group] or list(names)

    def prepare(self, cases: CaseBase) -> Self:
        """Ready the measure for a base, and fit only what is not fitted."""
        if not self.fitted:
            return self.fit(cases)
        self._bind(cases.schema.attributes)
        return self

    @abc.abstractmethod
    def _fit(self, cases: CaseBase) -> None: ...

    @abc.abstractmethod
    def _bind(self, attributes: tuple[Attribute, ...]) -> None: ...

    def encode(self, table: Table) -> Table:
        """Rows as the points that `keys` takes, each on its own. An engine keeps its cases'."""
        return table

    def held_out_points(self, cases: CaseBase) -> tuple[np.ndarray, Table] | None:
        """For a measure that learnt from outcomes: the positions of the cases that it can treat as
        unseen queries, and their points as such. None if it learnt from none of them.
        """
        return None

    def bound(self) -> Bound:
        """What an index may prune by. One without columns leaves the search to a scan."""
        return bound_of_terms(self._terms)

    def squares(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Columns and their scales, if the key falls as the sum of their squares rises."""
        terms = self._terms
        if terms is None or (terms.forms != SQUARED).any() or 0 < terms.rooted < len(terms.forms):
            return None
        return terms.columns, terms.scales

    def vectors(self, points: Table) -> np.ndarray | None:
        """(points, length), if the key never falls as the cosine of two such rows rises."""
        return None

    def keys(self, queries: Table, cases: Table) -> np.ndarray:
        """A new C-contiguous (queries, cases) array of keys, from points."""
        return self.grouped_keys(queries, cases, (1, len(queries), len(cases)))[0]

    def grouped_keys(self, queries: Table, cases: Table, shape: tuple[int, int, int]) -> np.ndarray:
        """Keys (groups, queries, cases), where the groups lie one after another on each side.

        A measure overrides this, or else sets `_terms`.
        """
        if self._terms is None:
            raise NotImplementedError(f"{type(self).__name__} must define grouped_keys.")
        return self._terms.grouped_keys(queries, cases, shape)

    def search(self, points: Table) -> Search:
        """The kind of search that suits the measure.

        Args:
            points: the cases, from `encode`.

        Returns:
            A search over them.
        """
        return search_of(self, points)

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        """Keys as similarities.

        Args:
            keys: an array of any shape.

        Returns:
            Numbers from 0 to 1, in the same shape and order.
        """
        return keys

    def distance_of(self, keys: np.ndarray) -> np.ndarray:
        """−log of the similarity, so that any measure has one, which is 0 for a perfect match."""
        with np.errstate(divide="ignore"):
            return -np.log(self.similarity_of(np.maximum(keys, FARTHEST)).clip(0, 1))

    def parts(self, query: Table, cases: Table) -> tuple[list[dict[str, float]], list[float]]:
        """What `Match.parts` and `Match.coverage` show.

        Args:
            query: one row, not encoded.
            cases: a few rows.

        Returns:
            Each case's local similarities by attribute, and the share of weight that was compared.
        """
        known = ~np.isnan(cases.data + query.data)
        asked = max(1, np.count_nonzero(~np.isnan(query.data)))
        return [{} for _ in range(len(cases))], (known.sum(axis=0) / asked).tolist()

    def key_parts(self, query: Table, cases: Table) -> tuple[list[str], np.ndarray]:
        """For one query and some cases, not encoded: attributes, and (attributes, cases) shares of
        the key, which add up to it but for a constant. No attributes if it cannot be split.
        """
        return [], np.empty((0, len(cases)))

    def matched_words(self, query: Table, cases: Table) -> list[dict[str, list[str]]]:
        """For one query and a few cases, not encoded: by each attribute that is compared by its
        words, those of the query that the case has, the most telling first.
        """
        return [{} for _ in range(len(cases))]

    def wording(self) -> "tuple[Similarity, float] | None":
        """A fitted measure of how alike the texts read, which has not learnt from outcomes, and
        the texts' share of this measure. None if it reads no text.
        """
        return None

    def takes_lists(self, name: str) -> bool:
        """Whether a query's list for that text or category is one value, and so is no wish."""
        return False

    def usual_energy(self, cases: CaseBase) -> str:
        """The name of the energy that an engine takes for those cases, unless it is told one."""
        return "coat"

    def stored_embeddings(self) -> set[tuple[str, str]]:
        """The attributes whose embeddings a model file holds, each with their `Local.stored_as`."""
        return set()

    def widened(self, cases: CaseBase) -> "Similarity":
        """A fitted copy for cases that have gained an attribute. What was fitted stays."""
        return copy.deepcopy(self).prepare(cases)

    def for_query(self, absent: frozenset[str], weights: Mapping[str, float]) -> "Similarity":
        """The measure for a query that leaves out `absent`, and whose own `weights` replace the
        measure's. It serves that query's case-to-case scores too.
        """
        if weights:
            raise InputError(f"The similarity {type(self).__name__} takes no weights per query.")
        return WithoutAttributes(self, absent)

    def get_args(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {}

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.get_args().items())
        return f"{type(self).__name__}({arguments})"


class Wrapper(Similarity):
    """A measure whose scores and explanations are those of another."""

    measure: Similarity

    def _fit(self, cases: CaseBase) -> None:
        self.measure.fit(cases)

    def _bind(self, attributes: tuple[Attribute, ...]) -> None:
        """`measure` is bound when it is fitted or prepared."""

    def takes_lists(self, name: str) -> bool:
        return self.measure.takes_lists(name)

    def wording(self) -> tuple[Similarity, float] | None:
        return self.measure.wording()

    def similarity_of(self, keys: np.ndarray) -> np.ndarray:
        return self.measure.similarity_of(keys)

    def parts(self, query: Table, cases: Table) -> tuple[list[dict[str, float]], list[float]]:
        return self.measure.parts(query, cases)

    def key_parts(self, query: Table, cases: Table) -> tuple[list[str], np.ndarray]:
        return self.measure.key_parts(query, cases)

    def matched_words(self, query: Table, cases: Table) -> list[dict[str, list[str]]]:
        return self.measure.matched_words(query, cases)


class WithoutAttributes(Wrapper):
    """A measure that sees gaps in place of some attributes."""

    fitted = True

    def __init__(self, measure: Similarity, absent: frozenset[str]) -> None:
        self.measure, self.absent = measure, absent
        self.symmetric, self.compiled = measure.symmetric, measure.compiled
        self._terms = measure._terms
        self.learned = measure.learned

    def encode(self, table: Table) -> Table:
        return self.measure.encode(table.with_gaps_in(self.absent))

    def grouped_keys(self, queries: Table, cases: Table, shape: tuple[int, int, int]) -> np.ndarray:
        return self.measure.grouped_keys(queries, cases, shape)

    def key_parts(self, query: Table, cases: Table) -> tuple[list[str], np.ndarray]:
        return self.measure.key_parts(query, cases.with_gaps_in(self.absent))

    def parts(self, query: Table, cases: Table) -> tuple[list[dict[str, float]], list[float]]:
        return self.measure.parts(query, cases.with_gaps_in(self.absent))
