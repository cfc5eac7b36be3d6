"""A case base that stays in the partitions of a Dask DataFrame."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import accumulate, chain
from typing import Any, NamedTuple

import attrs
import numpy as np

from cbr.cases import CaseBase
from cbr.cases.aliases import TableLike
from cbr.cases.intake.frames import Frame
from cbr.cases.query.coding import many_queries
from cbr.cases.query.filters import Filter
from cbr.cases.schema import KindSpec
from cbr.cycle import Engine, Match
from cbr.cycle.inner import (
    EnergyLike,
    Retrieval,
    Scope,
    SelectionLike,
    engine_at,
    matches_of_each,
    state_of,
)
from cbr.dask import strings, survey, tasks
from cbr.dask.survey import Place
from cbr.errors import InputError, check_count, check_seed
from cbr.fitting import fit
from cbr.learning import Additive
from cbr.maintenance import select
from cbr.maintenance.plans.plan import apply_in_fit
from cbr.maintenance.selection.problem import count_of
from cbr.outcomes import outcome_type
from cbr.similarity import Similarity, Staged
from cbr.similarity.base import checked_weights
from cbr.similarity.custom import SimilarityLike, as_similarity
from cbr.similarity.index import CaseIndex
from cbr.validation.sampling import sample_cases

# The partitions together pass on this many times the cases that will be kept.
_SURPLUS = 3
_FEWEST_SURVIVORS = 20

Ranked = list[list[tuple[float, Match]]]  # for each query, keys and matches, best first


class _Search(NamedTuple):
    """`groups` holds the positions and the values of queries that leave out the same attributes."""

    groups: list[tuple[list[int], Frame]]
    k: int
    where: Mapping[str, Any] | None
    weights: dict[str, float]

    def within(self, partition: Any, place: Place, measure: Similarity) -> Ranked:
        cases = place.cases(partition)
        found: Ranked = [[] for rows, _ in self.groups for _ in rows]
        whole = CaseIndex(cases, as_similarity(measure).prepare(cases))
        scope = Scope(whole, self.where, self.weights)
        for rows, frame in self.groups if len(cases) else ():
            ((_, queries),) = many_queries(cases, frame)
            index = scope.seen_by(queries)
            best = Retrieval(scope, self.k).found(index, queries.table)
            lists = matches_of_each(index, queries.table, best)
            for row, keys, listed in zip(rows, best[1].tolist(), lists, strict=True):
                found[row] = list(zip(keys, listed, strict=True))
        return found


def _merged(k: int, *parts: Ranked) -> Ranked:
    """The sort is stable and the parts are in order, so a tie goes to the earlier case."""
    return [
        sorted(chain(*lists), key=lambda pair: -pair[0])[:k] for lists in zip(*parts, strict=True)
    ]


class _Selection(NamedTuple):
    size: int
    reuse: Any
    adapt: Any
    method: Any
    seed: int

    def engine(self, cases: CaseBase, measure: Similarity) -> Engine:
        return Engine(cases, measure, reuse=self.reuse, adapt=self.adapt, random_state=self.seed)

    def within(self, partition: Any, place: Place, measure: Similarity) -> CaseBase:
        cases = place.cases(partition)
        classes = outcome_type(cases).group_count
        share = math.ceil(_SURPLUS * self.size * len(cases) / place.total)
        quota = max(share, classes, _FEWEST_SURVIVORS)
        if quota >= len(cases) or not np.ptp(cases.outcomes):
            # With one outcome there is no boundary, and any case is as good as another.
            kept = sample_cases(cases, quota, self.seed)
        else:
            engine = self.engine(cases, measure)
            plan = select(engine, quota, method=self.method, random_state=self.seed)
            kept = cases.positions(plan.kept)
        return survey.detached(cases, kept)


def _applied(work: Callable[..., Any], partition: Any, place: Place) -> Any:
    return work(partition, place)


class PartitionedBase:
    """Cases in a Dask DataFrame, which no one process need hold.

    Making one reads the frame twice, to infer the kinds and to fit the similarity, and each method
    reads it once more.

    Args:
        frame: a Dask DataFrame.
        outcome: the column to predict.
        id: the column that names the cases; by default their row positions in the whole frame.
        kinds: by column, a kind in place of the inferred one.
        ignore: columns to return but not compare.
        similarity: a name, a measure or a function.
        random_state: seeds the sample of the cases.

    Raises:
        InputError: if the frame, a column or the similarity does not suit.
    """

    def __init__(
        self,
        frame: Any,
        outcome: str | None = None,
        *,
        id: str | None = None,
        kinds: Mapping[str, KindSpec] | None = None,
        ignore: Iterable[str] = (),
        similarity: SimilarityLike | None = None,
        random_state: int | None = 0,
    ) -> None:
        tasks.check_frame(frame)
        self._seed = check_seed(random_state)
        self._named = similarity is not None
        measure, dask = as_similarity(similarity or "gower"), tasks.dask()
        if isinstance(measure, Staged):
            raise InputError(
                "A first stage would differ in each partition. Give the measure alone."
            )
        if id is not None and id == frame.index.name and id not in frame.columns:
            frame = frame.reset_index()
        partitions = frame.to_delayed()
        ordinals = [name for name, kind in (kinds or {}).items() if kind == "ordinal"]
        size = -(-survey.SAMPLE // len(partitions))
        glances = [dask.delayed(survey.glance)(x, size, outcome, ordinals) for x in partitions]
        declared = {id, *(name for name, kind in (kinds or {}).items() if kind != "object")}
        suspects = [name for name in strings.suspects(frame) if name not in declared]
        spellings = [dask.delayed(strings.spellings)(x, suspects) for x in partitions]
        glances, spellings = dask.compute(glances, spellings)
        lengths, frames = zip(*glances, strict=True)
        self._total = sum(lengths)
        if not self._total:
            raise InputError("The frame has no rows.")
        ignore = [ignore] if isinstance(ignore, str) else list(ignore)
        converted = strings.converted_columns(spellings, ignore)
        try:
            few = strings.restored(survey.joined(frames), converted)
            schema = CaseBase.from_table(few, outcome, id=id, kinds=kinds, ignore=ignore).schema
        except InputError as error:
            raise type(error)(f"In a sample of the partitions: {error}") from None
        starts = [0, *accumulate(lengths)]
        self._partitions = [
            (partition, tasks.shared(Place(schema, number, starts[number], self._total, converted)))
            for number, partition in enumerate(partitions)
            if lengths[number]
        ]
        found = dask.compute(*self._each(survey.measured, measure=measure, seed=self._seed))
        self._sample = survey.united(schema, [each.cases for each in found])
        self._measure = survey.fitted(measure, self._sample, found)

    def _each(self, work: Callable[..., Any], **arguments: Any) -> list[Any]:
        task, common = tasks.dask().delayed(_applied), tasks.shared(partial(work, **arguments))
        return [task(common, partition, place) for partition, place in self._partitions]

    def __len__(self) -> int:
        return self._total

    def __repr__(self) -> str:
        return f"<PartitionedBase: {len(self)} cases in {len(self._partitions)} partitions>"

    @property
    def kinds(self) -> dict[str, KindSpec]:
        """The kind of each column, in every partition."""
        return self._sample.kinds

    @property
    def similarity(self) -> Any:
        """The fitted measure."""
        return getattr(self._measure, "wrapped", self._measure)

    def retrieve(
        self,
        queries: TableLike,
        k: int = 5,
        *,
        where: Mapping[str, Any] | None = None,
        weights: Mapping[str, float] | None = None,
    ) -> list[list[Match]]:
        """For each row of a table in memory, what `Engine.retrieve` finds in the whole base.

        Args:
            queries: a table, or a list of mappings.
            k: how many cases for each query.
            where: a filter by column.
            weights: weights by attribute, in place of the measure's.

        Returns:
            A list of matches for each query, best first.

        Raises:
            InputError: if a query or an option is bad.
        """
        sample, groups = self._sample, []
        for rows, (table, absent) in many_queries(sample, queries):
            present = [
                (j, name) for j, name in enumerate(sample.schema.names) if name not in absent
            ]
            frame = Frame({name: table.values(j) for j, name in present}, len(rows), {})
            groups.append((rows.tolist(), frame))
        if where is not None:
            Filter(sample, where)  # a bad filter is refused before any partition is read
        weights = checked_weights(weights, sample.schema.names)
        search = _Search(groups, check_count("k", k), where, weights)
        if not any(rows for rows, _ in groups):
            return []
        found = self._each(search.within, measure=self._measure)
        ranked = tasks.reduced(partial(_merged, k), found).compute()
        return [[match for _, match in best] for best in ranked]

    def curate(
        self, max_cases: float, *, reuse: EnergyLike = "auto", method: SelectionLike = "energy"
    ) -> Engine:
        """An engine on at most that count, or fraction, of the cases.

        Each partition selects its share of three times as many. The last selection is among those
        survivors, and is judged on a sample of the other cases, since survivors are not typical.
        Those that lose are the engine's archive. Unless the base was given a similarity, the engine
        has that of `cbr.fit`, learnt from the sample.

        Args:
            max_cases: a count, or a fraction.
            reuse: the energy, or "auto".
            method: how to select, as in `cbr.maintenance.select`.

        Returns:
            An engine in memory.

        Raises:
            InputError: if there is no outcome, or the size is too small for the classes.
        """
        sample, measure, seed = self._sample, self._measure, self._seed
        classes = outcome_type(sample).group_count
        size = count_of(max_cases, len(self), classes)
        auto = isinstance(reuse, str) and reuse == "auto"
        adapt = None
        if not self._named or (auto and isinstance(measure, Additive)):
            given = measure if self._named else None
            model = state_of(
                fit(sample, given, reuse=None if auto else reuse, random_state=seed)
            ).model
            measure, reuse, adapt = model.measure, model.given("reuse"), model.given("adapt")
        elif auto:
            few = max(classes, min(size, len(sample) // 2))
            trial = fit(sample, measure, reuse=reuse, max_cases=few, random_state=seed)
            reuse = state_of(trial).model.given("reuse")
        selection = _Selection(size, reuse, adapt, method, seed)
        survivors = tasks.dask().compute(*self._each(selection.within, measure=measure))
        taken = set(chain(*survivors))
        others = sample.take(np.flatnonzero([id not in taken for id in sample]))
        engine = selection.engine(survey.united(sample.schema, survivors), measure)
        # Where most cases survive, they are typical, and the others are too few to judge by.
        reference = others if 2 * len(others) > len(sample) else None
        plan = select(engine, size, method=method, reference=reference, random_state=seed)
        apply_in_fit(plan, engine)
        # The positions of the rows left behind are ids too, and are never handed out again.
        state = state_of(engine)
        next_id = state.next_id if sample.schema.id else len(self)
        return engine_at(attrs.evolve(state, next_id=next_id))
