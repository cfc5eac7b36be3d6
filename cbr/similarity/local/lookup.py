"""One column's measure as a table over its distinct values, for the kernel to read."""

import contextlib
import functools
import os
from collections.abc import Hashable, Sequence, Sized
from typing import Any

import numpy as np

from cbr import registry, resources
from cbr.cases import Attribute, Table
from cbr.cases.shared import Vocabulary, detached, key_of
from cbr.cases.values import located
from cbr.cases.vectors import Growing, Vectors
from cbr.errors import InputError, PluginError, shown
from cbr.kernels.similarity.values import codes_present
from cbr.similarity.local.base import Local, is_called, is_vectorised, overrides, scores_itself
from cbr.similarity.local.scorers import Compared, Embedded, Remembered, Scorer, cache_bytes
from cbr.similarity.local.sets import Tversky
from cbr.similarity.local.vectors import Cosine, Directions
from cbr.similarity.plugged import checked_scores, compared, embedded

_GAP, _UNSEEN = -1, -2


def ask(measure: Any, query_value: Any, values: Sequence[Any]) -> np.ndarray:
    """A user's measure on one query value and many case values, checked."""
    # A subclass of a built-in that overrides only `__call__` inherits a `batch` that ignores it.
    inherited = isinstance(measure, Local) and not overrides(measure, "batch")
    if hasattr(measure, "batch") and not inherited:
        with registry.blaming(measure, "measure"):
            scores = measure.batch(query_value, values)
    else:
        scores = []
        try:
            for value in values:
                scores.append(measure(query_value, value))
        except Exception as error:
            raise PluginError(
                f"The measure {registry.label(measure)} failed for {shown(query_value)} and "
                f"{shown(value)}: {type(error).__name__}: {error}"
            ) from error
    return checked_scores(measure, scores, (len(values),), lambda j: (query_value, values[j]))


class _Slots:
    """A scorer, and the slot in it of each value that has been met, for one vocabulary."""

    def __init__(self, scorer: Scorer, vocabulary: Vocabulary | None) -> None:
        self.scorer, self.vocabulary, self.process = scorer, vocabulary, os.getpid()
        # Entry 0 stands for a gap, and entry c + 1 for the code c.
        self._by_code = Growing(np.array([_GAP]))
        self._by_value: dict[Hashable, int] = {}
        self._count = 0
        # A guess at the bytes held for values outside the vocabulary, which could grow for ever.
        self.loose = 0

    def _next(self, count: int) -> range:
        """The slots of the values that the scorer has just been given."""
        self._count += count
        return range(self._count - count, self._count)

    def _of_codes(self, vocabulary: Vocabulary, codes: np.ndarray) -> Any:
        values, scorer = vocabulary.values, self.scorer
        if isinstance(scorer, Embedded) and (key := scorer.measure.stored_as) is not None:
            return self._of_stored(scorer, values, vocabulary.embeddings.setdefault(key, {}), codes)
        if isinstance(scorer, Embedded) and isinstance(values, Vectors):
            rows = values.dense(codes)
            if rows is not None:
                scorer.add(rows)
                return self._next(len(rows))
        return self._of_values([values[code] for code in codes.tolist()], loose=False)

    def _of_stored(
        self, scorer: Embedded, values: Any, stored: dict[int, Any], codes: np.ndarray
    ) -> np.ndarray:
        """Embeddings are taken from `stored` and, once made, put there."""
        slots, known = (
            np.empty(len(codes), np.int64),
            np.array([x in stored for x in codes.tolist()]),
        )
        if known.any():
            scorer.add_rows(np.array([stored[code] for code in codes[known].tolist()]))
            slots[known] = self._next(known.sum())
        if new := codes[~known].tolist():
            slots[~known] = self._of_values([values[code] for code in new], loose=False)
            stored.update(zip(new, np.asarray(scorer.rows(slots[~known]), np.float32), strict=True))
        return slots

    def _of_values(self, values: list[Any], *, loose: bool) -> list[int]:
        keys, known = [key_of(value) for value in values], self._by_value
        new = {key: value for key, value in zip(keys, values, strict=True) if key not in known}
        if new:
            self.scorer.add([detached(value) for value in new.values()])
            known.update(zip(new, self._next(len(new)), strict=True))
        if loose:
            self.loose += sum(
                200 + 50 * len(x) if isinstance(x, Sized) else 200 for x in new.values()
            )
        return [known[key] for key in keys]

    def _of_floats(self, table: Table, column: int, floats: np.ndarray) -> np.ndarray:
        known = ~np.isnan(floats)
        distinct, inverse = np.unique(floats[known], return_inverse=True)
        values = [table.value(column, x) for x in distinct.tolist()]
        slots = np.full(len(floats), _GAP)
        slots[known] = np.array(self._of_values(values, loose=True), np.int64)[inverse]
        return slots

    def of(self, table: Table, column: int, floats: np.ndarray) -> np.ndarray:
        """The slot of each of some floats, which are in the coding of a table's column."""
        if self.vocabulary is None or table.vocabularies[column] is not self.vocabulary:
            return self._of_floats(table, column, floats)
        values = self.vocabulary.values
        if (grown := len(values) + 1 - self._by_code.length) > 0:
            self._by_code.extend(np.full(grown, _UNSEEN))
        entries = np.fmax(floats + 1, 0).astype(np.int64)
        slots = self._by_code.array[entries]
        if slots.min(initial=0) == _UNSEEN:
            unseen = np.unique(entries[slots == _UNSEEN])
            self._by_code.array[unseen] = self._of_codes(self.vocabulary, unseen - 1)
            slots = self._by_code.array[entries]
        if column in table.novel:
            novel = floats < 0
            slots[novel] = self._of_floats(table, column, floats[novel])
        return slots


class Lookup:
    """Threads may share it. What it has cached is left behind by a copy, a pickle and a fork."""

    def __init__(self, measure: Any, attribute: Attribute, column: int) -> None:
        self.measure, self.attribute, self.column = measure, attribute, column
        self._called = is_called(measure)
        # Numbers need no slots: `compare` takes the column as it is.
        self._direct = attribute.kind == "number" and is_vectorised(measure) and not self._called
        self._embeds = not self._called and overrides(measure, "embed")
        self.compiled = self._scorer().compiled
        self._slots: _Slots | None = None
        self._lock = resources.Lock()

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Lookup, (self.measure, self.attribute, self.column)

    @property
    def stored_as(self) -> str | None:
        return self.measure.stored_as if self.attribute.coded and not self._called else None

    @property
    def takes_lists(self) -> bool:
        """Sets, vectors and a user's values may be stored as text, and asked for as lists."""
        whole = scores_itself(self.measure) or isinstance(self.measure, Tversky | Cosine)
        return whole and self.stored_as is None

    def _scorer(self) -> Scorer:
        if self._called:
            return Remembered(functools.partial(ask, self.measure))
        return Compared(self.measure) if is_vectorised(self.measure) else self.measure._scorer()

    def _new_scorer(self, vocabulary: Vocabulary | None, codes: np.ndarray) -> Scorer:
        """Vectors must be as long as the column's first, whichever of them is met first."""
        scorer, probe = self._scorer(), self._scorer()
        embeds = isinstance(scorer, Embedded) and vocabulary and vocabulary.values
        if embeds and self.stored_as is None and 0 not in codes:
            with contextlib.suppress(InputError):
                probe.add([vocabulary.values[0]])  # type: ignore[union-attr]
                scorer.shape = probe.shape  # type: ignore[attr-defined]
        return scorer

    def _slotted(self, *sides: tuple[Table, np.ndarray]) -> tuple[Scorer, list[np.ndarray]]:
        vocabulary = sides[0][0].vocabularies.get(self.column)
        with self._lock:
            # Taken out while it changes, so that an error or Ctrl-C leaves nothing half done.
            slots, self._slots = self._slots, None
            if (
                slots is None
                or slots.vocabulary is not vocabulary
                or slots.loose > cache_bytes()
                or slots.process != os.getpid()
            ):
                slots = _Slots(self._new_scorer(vocabulary, sides[0][1]), vocabulary)
            try:
                found = [slots.of(table, self.column, floats) for table, floats in sides]
            except InputError as error:
                raise located(error, self.attribute.name, None) from error.__cause__
            self._slots = slots
        return slots.scorer, found

    def admit(self, table: Table) -> None:
        """Refuse now a value that would fail every later query."""
        if self._direct:
            self._embedded(table, 1)
        elif not self._called:
            self._slotted((table, table.data[self.column]))

    def _embedded(self, table: Table, groups: int) -> np.ndarray | None:
        """(groups, n, ...), with another value in the place of a gap. None if all are gaps."""
        floats = table.data[self.column]
        if table.gaps or not len(floats):
            known = floats[~np.isnan(floats)]
            if not len(known):
                return None
            floats = np.where(np.isnan(floats), known[0], floats)
        floats.flags.writeable = False
        if not self._embeds:
            return floats.reshape(groups, -1)
        try:
            rows = embedded(self.measure, floats, len(floats))
        except InputError as error:
            raise located(error, self.attribute.name, None) from error.__cause__
        return rows.reshape(groups, -1, *rows.shape[1:])

    def vectors(self, table: Table) -> np.ndarray | None:
        """(rows, length), zeros for a gap, if the scores are the cosines of those vectors."""
        if not isinstance(self._scorer(), Directions):
            return None
        scorer, (slots,) = self._slotted((table, table.data[self.column]))
        if not isinstance(scorer, Directions) or scorer.first is None:
            return None
        rows = scorer.rows(slots)
        return rows * (slots >= 0)[:, None] if table.gaps else rows

    def words(self, query: Table, cases: Table) -> list[list[str] | None]:
        """For each case, the words of one query that it has, if the measure goes by words."""
        (asked,) = query.values(self.column)
        if asked is None or self._called or not overrides(self.measure, "_words"):
            return [None] * len(cases)
        texts = cases.values(self.column)
        return [None if text is None else self.measure._words(asked, text) for text in texts]

    def table(self, queries: Table, cases: Table, groups: int) -> tuple[np.ndarray, bool]:
        """(queries, m) scores, and whether they go by code rather than by place in the group."""
        column, floats = self.column, cases.data[self.column]
        if self._direct:
            asked, held = self._embedded(queries, groups), self._embedded(cases, groups)
            if asked is None or held is None:
                return np.zeros((len(queries), len(cases) // groups)), False
            return compared(self.measure, asked, held).reshape(len(queries), -1), False
        if self.attribute.coded:
            codes = 0 if column in cases.novel else len(cases.vocabularies[column].values)
        else:
            codes = 2 if self.attribute.kind == "boolean" else len(self.attribute.levels)
        by_code = groups == 1 and 0 < codes < len(cases)
        if by_code:
            floats = np.full(codes, np.nan)
            codes_present(cases.array, column, cases.start, cases.stop, floats)
        scorer, (others, anchors) = self._slotted((cases, floats), (queries, queries.data[column]))
        scores = scorer.scores(anchors.reshape(groups, -1), others.reshape(groups, -1))
        return scores.reshape(len(queries), -1), by_code
