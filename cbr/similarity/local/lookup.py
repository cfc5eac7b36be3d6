"""One column's measure as a table over its distinct values, for the kernel to read."""

import functools
import os
from collections.abc import Hashable, Sequence, Sized
from typing import Any

import numpy as np

from cbr import registry, resources
from cbr.cases import Attribute, Table
from cbr.cases.shared import Vocabulary, detached, key_of
from cbr.cases.values import located
from cbr.errors import InputError, PluginError, shown
from cbr.kernels.values import codes_present
from cbr.similarity.custom import checked_scores
from cbr.similarity.local.base import Local, is_built_in
from cbr.similarity.local.scorers import Growing, Remembered, Scorer, cache_bytes

_GAP, _UNSEEN = -1, -2


def ask(measure: Any, query_value: Any, values: Sequence[Any]) -> np.ndarray:
    """A user's measure on one query value and many case values, checked."""
    # A subclass of a built-in that overrides only `__call__` inherits a `batch` that ignores it.
    inherited = isinstance(measure, Local) and measure.batch.__module__.startswith(__package__)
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
        # A guess at the bytes held for values outside the vocabulary, which could grow for ever.
        self.loose = 0

    def _of_values(self, values: list[Any], *, loose: bool) -> list[int]:
        keys, known = [key_of(value) for value in values], self._by_value
        new = {key: value for key, value in zip(keys, values, strict=True) if key not in known}
        if new:
            self.scorer.add([detached(value) for value in new.values()])
            known.update(zip(new, range(len(known), len(known) + len(new)), strict=True))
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
            new = [values[entry - 1] for entry in unseen.tolist()]
            self._by_code.array[unseen] = self._of_values(new, loose=False)
            slots = self._by_code.array[entries]
        if column in table.novel:
            novel = floats < 0
            slots[novel] = self._of_floats(table, column, floats[novel])
        return slots


class Lookup:
    """Threads may share it. What it has cached is left behind by a copy, a pickle and a fork."""

    def __init__(self, measure: Any, attribute: Attribute, column: int) -> None:
        self.measure, self.attribute, self.column = measure, attribute, column
        self.built_in = is_built_in(measure)
        self.compiled = self._scorer().compiled
        self._slots: _Slots | None = None
        self._lock = resources.Lock()

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Lookup, (self.measure, self.attribute, self.column)

    def _scorer(self) -> Scorer:
        if self.built_in:
            return self.measure.scorer()
        return Remembered(functools.partial(ask, self.measure))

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
                slots = _Slots(self._scorer(), vocabulary)
            try:
                found = [slots.of(table, self.column, floats) for table, floats in sides]
            except InputError as error:
                raise located(error, self.attribute.name, None) from None
            self._slots = slots
        return slots.scorer, found

    def admit(self, table: Table) -> None:
        """Refuse now a value that would fail every later query."""
        self._slotted((table, table.data[self.column]))

    def table(self, queries: Table, cases: Table, groups: int) -> tuple[np.ndarray, bool]:
        """(queries, m) scores, and whether they go by code rather than by place in the group."""
        column, floats = self.column, cases.data[self.column]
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
