"""The kinds and the fitted statistics of a whole base, from a few rows of each partition.

A partition sends a sample, and the rows that could decide something: the ends of each range, one
of each type of value, and two of each of the first few outcomes. Whatever depends only on those
comes out as it would on the whole base. Standard deviations and word counts are summed.
"""

import copy
import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from cbr.cases import CaseBase, Schema
from cbr.cases.casebase import _id_column
from cbr.cases.intake.frames import Frame, to_frame
from cbr.cases.intake.inference import MOST_NUMERIC_CLASSES
from cbr.cases.schema import KindSpec
from cbr.cases.values import is_number, plain
from cbr.dask import strings
from cbr.errors import InputError
from cbr.outcomes import outcome_type
from cbr.similarity import Composite, Gower, Similarity
from cbr.similarity.distances import Squared
from cbr.similarity.local import BM25, Text, TfIdf
from cbr.similarity.local.base import as_label
from cbr.validation.sampling import sample_cases

SAMPLE = 10_000


class Place(NamedTuple):
    """Where a partition lies in the base: its number, its first row, and the rows of all.

    `converted` names the columns whose values Dask turned into text.
    """

    schema: Schema
    number: int
    start: int
    total: int
    converted: list[str]

    def cases(self, partition: Any) -> CaseBase:
        frame = strings.restored(partition, self.converted)
        name = self.schema.id
        ids: Sequence[Any] = range(self.start, self.start + frame.length)
        try:
            ids = ids if name is None else _id_column(name, frame.columns[name])
            return CaseBase.empty(self.schema).coded(frame.columns, ids)
        except InputError as error:
            raise type(error)(f"Partition {self.number}: {error}") from None


def _first_rows(values: Any, each: int, most: float = math.inf) -> list[int]:
    """The first few rows of each of the `most` first distinct values."""
    rows: dict[Any, list[int]] = {}
    for row, value in enumerate(values):
        if len(rows.setdefault(value, [])) < each:
            rows[value].append(row)
        if len(rows) > most:
            break
    return list(chain(*rows.values()))


def glance(
    partition: Any, size: int, outcome: str | None, ordinals: list[str]
) -> tuple[int, Frame]:
    """A partition's length, and enough of its rows to infer the kinds from."""
    frame = to_frame(partition)
    rows = set(range(0, frame.length, max(1, -(-frame.length // size))))
    for name, column in frame.columns.items():
        if not isinstance(column, np.ndarray):
            rows.update(_first_rows((type(plain(x)) for x in column), 1))
        elif len(column) and column.dtype.kind in "iu":
            rows.update([int(column.argmin()), int(column.argmax())])
        if name == outcome or name in ordinals:
            numbers = (x if is_number(x) else None for x in map(plain, column))
            most = math.inf if name in ordinals else MOST_NUMERIC_CLASSES + 1
            rows.update(_first_rows(numbers, 2, most))
    taken = sorted(rows)
    columns: dict[str, Any] = {
        name: column[taken] if isinstance(column, np.ndarray) else [column[row] for row in taken]
        for name, column in frame.columns.items()
    }
    return frame.length, Frame(columns, len(taken), frame.kinds)


def joined(frames: Sequence[Frame]) -> Frame:
    columns: dict[str, Any] = {}
    kinds: dict[str, KindSpec] = {}
    frames = [frame for frame in frames if frame.length] or frames[:1]
    for name in frames[0].columns:
        parts = [frame.columns[name] for frame in frames]
        numeric = all(isinstance(x, np.ndarray) and x.dtype.kind in "iuf" for x in parts)
        columns[name] = np.concatenate(parts) if numeric else list(chain(*parts))
    for name, spec in chain(*(frame.kinds.items() for frame in frames)):
        if kinds.setdefault(name, spec) != spec:
            raise InputError(f"The partitions disagree on the levels of {name!r}.")
    return Frame(columns, sum(frame.length for frame in frames), kinds)


def united(schema: Schema, parts: Sequence[CaseBase]) -> CaseBase:
    """Cases of several partitions, each in a coding of its own, as one base."""
    frame = joined([Frame(part.columns(), len(part), {}) for part in parts])
    ids = _id_column(schema.id or "id", list(chain(*parts)))
    return CaseBase.empty(schema).coded(frame.columns, ids)


def detached(cases: CaseBase, positions: np.ndarray) -> CaseBase:
    """Some cases, without the vocabularies of the rest, so that they are cheap to send."""
    return united(cases.schema, [cases.take(positions)])


def _word_measures(measure: Any, schema: Schema) -> Iterator[tuple[str, Any]]:
    """The local measures that count words, and those that Gower is going to choose."""
    if isinstance(measure, Gower):
        for each in measure._contents.values():
            yield from _word_measures(each, schema)
        for column in schema.attributes if measure._by_content and not measure.fitted else ():
            if column.kind == "text" and column.name not in measure._contents:
                yield column.name, Text()
    for name, member in measure.measures.items() if isinstance(measure, Composite) else ():
        if isinstance(member, TfIdf | Text | BM25):
            yield name, member
        yield from _word_measures(member, schema)


class Statistics(NamedTuple):
    """`moments` holds, by attribute, the count, the mean and the sum of squares about it."""

    cases: CaseBase
    moments: dict[str, tuple[int, float, float]]
    words: dict[str, Any]


def measured(partition: Any, place: Place, measure: Similarity, seed: int) -> Statistics:
    cases, moments = place.cases(partition), {}
    rows = set(sample_cases(cases, math.ceil(SAMPLE * len(cases) / place.total), seed).tolist())
    for attribute, column in zip(cases.schema.attributes, cases.situations.data, strict=True):
        known = column[~np.isnan(column)]
        if len(known) and not attribute.coded:
            rows.update([int(np.nanargmin(column)), int(np.nanargmax(column))])
            moments[attribute.name] = (len(known), known.mean(), known.var() * len(known))
    if cases.schema.outcome:
        rows.update(np.unique(outcome_type(cases).groups(cases), return_index=True)[1].tolist())
    words = {}
    for name, member in _word_measures(measure, cases.schema):
        if not member.fitted and name in cases.schema.names:
            texts = cases.situations.values(cases.schema.names.index(name))
            words[name] = copy.copy(member)._tally([as_label(x) for x in texts if x is not None])
    return Statistics(detached(cases, np.array(sorted(rows))), moments, words)


def _deviation(moments: list[tuple[int, float, float]]) -> float:
    """The sum of squares is that within the partitions plus that between their means."""
    counts, means, squares = np.array(moments).T
    between = counts * (means - np.average(means, weights=counts)) ** 2
    return math.sqrt(math.fsum(squares + between) / counts.sum())


def fitted(measure: Similarity, sample: CaseBase, found: Sequence[Statistics]) -> Similarity:
    """The measure, fitted on the sample and then given the sums over the whole base."""
    was_fitted = measure.fitted
    measure.prepare(sample)
    if isinstance(measure, Squared) and not was_fitted:
        spreads = {
            name: spread and _deviation([x.moments[name] for x in found if name in x.moments])
            for name, spread in measure.spreads.items()
        }
        measure.set_state({"spreads": spreads})
    for name, member in _word_measures(measure, sample.schema):
        if name in found[0].words:
            member._add_up([each.words[name] for each in found])
    # A copy is bound anew, to the state that was just set.
    return copy.deepcopy(measure).prepare(sample)
