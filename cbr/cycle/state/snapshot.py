"""An engine at one moment, and the changes that lead to the next. Nothing here is mutated."""

import itertools
import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from cbr import codec
from cbr.cases import CaseBase, Id, Schema
from cbr.cases.shared import SharedList
from cbr.cycle.model import PROVISIONAL_SIZE, Model
from cbr.cycle.recipe import Recipe
from cbr.cycle.state.receipts import Receipt, Receipts
from cbr.cycle.stream.record import OVERHEAD, Record, untested
from cbr.errors import DuplicateId, InputError, shown
from cbr.similarity.index import CaseIndex

# The status of a case. One that maintenance archived is pruned, and still serves as a reference.
ACTIVE, REMOVED, PRUNED = 0, 1, 2
# The tags of the cases whose outcome a person stands for. Only the first is a mark that users see.
CONFIRMED = "confirmed"
REVISED = "revised"


class Event(NamedTuple):
    """An entry of the history. `time` is in seconds since 1970."""

    time: float
    action: str
    ids: tuple[Id, ...]
    detail: Mapping[str, Any]


def _as_tuple(ids: Iterable[Id]) -> tuple[Id, ...]:
    return tuple(ids)


@attrs.frozen
class Change:
    """One step, by `action`:

    retain: `cases` are added, with a `receipt` if there was a key. revise: the one id takes
    `outcome`. update: the ids become `cases`. remove, prune: the ids are archived. restore:
    they come back. purge: they are erased, and `cases` are the rest. tag, untag: they gain or lose
    `detail["name"]`. add_column: `cases` are all the cases, widened. refit, tune, configure: only
    `model`. test: `tests` join the track record, and `detail` is what they taught; it
    leaves no entry in the history.

    With any action, `model` replaces the model if it is given, `index` is the active cases under
    it, and `detail` goes into the history.
    """

    action: str
    ids: tuple[Id, ...] = attrs.field(default=(), converter=_as_tuple)
    cases: CaseBase | None = None
    outcome: Any = None
    model: Model | None = None
    index: CaseIndex | None = None
    detail: Mapping[str, Any] = attrs.field(factory=dict)
    receipt: Receipt | None = None
    tests: np.ndarray | None = None
    time: float = attrs.field(factory=time.time)


def _revises(event: Event, schema: Schema) -> bool:
    if event.action != "update" or schema.outcome is None:
        return event.action == "revise"
    return schema.outcome.name in event.detail["to"]


def revised_after(before: frozenset[Id], events: Iterable[Event], schema: Schema) -> frozenset[Id]:
    """The ids of the revised cases. Taking the mark "confirmed" off one makes it ordinary again."""
    changes: dict[Id, bool] = {}
    for event in events:
        lifts = event.action == "untag" and event.detail["name"] == CONFIRMED
        if lifts or _revises(event, schema):
            changes |= dict.fromkeys(event.ids, not lifts)
    if not changes:
        return before
    return before.difference(changes).union(id for id, revised in changes.items() if revised)


def first_free_id(ids: Any, start: int = 0) -> int:
    return max(start, max((id for id in ids if type(id) is int), default=-1) + 1)


def check_class(outcome: Any) -> None:
    """Classes are the keys of a solution, so one that cannot be would fail every later query."""
    try:
        hash(outcome)
    except TypeError:
        raise InputError(f"An outcome must be a class or a number, not {shown(outcome)}.") from None


def check_classes(cases: CaseBase) -> None:
    if cases.schema.has_classes and cases.outcome_column.coded:
        for code in set(cases.outcomes.tolist()):
            check_class(cases.label(code))


@attrs.frozen(kw_only=True)
class State:
    """`everything` holds the archived cases too, in the order they came, and `index` the active.

    `marks` is the status of the leading cases; any after it are active. `retired` holds the digests
    of purged ids, and no id below `next_id` is ever handed out. `tags` has the ids that bear each
    name, such as the cases that a person has pinned. `erased` has the times of the events that
    purges took out of the history, by which a save tells them from those that it never saw.
    """

    everything: CaseBase
    index: CaseIndex
    model: Model
    next_id: int
    marks: np.ndarray = attrs.field(factory=lambda: np.zeros(0, np.uint8))
    retired: frozenset[int] = frozenset()
    history: SharedList[Event] = attrs.field(factory=SharedList)
    tags: Mapping[str, frozenset[Id]] = attrs.field(factory=dict)
    receipts: Receipts = attrs.field(factory=Receipts)
    erased: frozenset[float] = frozenset()
    record: Record = attrs.field(factory=Record)

    @classmethod
    def first(cls, cases: CaseBase, recipe: Recipe, *, tuned: bool = True) -> "State":
        """Unless it is `tuned`, k and the calibration are left for a selection to choose."""
        check_classes(cases)
        model = Model.of(recipe)
        recipe.check(cases)
        model, index = model.learnt(cases, anew=False)
        return cls.of(model.tuned_on(index) if tuned else model, index)

    @classmethod
    def of(cls, model: Model, index: CaseIndex) -> "State":
        """With no archive and no history."""
        cases = index.cases
        return cls(everything=cases, index=index, model=model, next_id=first_free_id(cases))

    @property
    def status(self) -> np.ndarray:
        """ACTIVE, REMOVED or PRUNED, for each of `everything`. A new array."""
        status = np.zeros(len(self.everything), np.uint8)
        status[: len(self.marks)] = self.marks
        return status

    def is_taken(self, id: Id) -> bool:
        if type(id) is int and id >= self.next_id:
            return False
        return id in self.everything or (bool(self.retired) and codec.digest(id) in self.retired)

    def new_id(self) -> Id:
        """A whole number, or "case-N" in a base whose ids are strings."""
        if not len(self.everything) or not isinstance(self.everything.id_list[0], str):
            return next(id for id in itertools.count(self.next_id) if not self.is_taken(str(id)))
        number = len(self.everything) + len(self.retired)
        while self.is_taken(f"case-{number}"):
            number += 1
        return f"case-{number}"

    def after(self, change: Change) -> "State":
        """The next state. A change that does not fit this one raises `InputError`."""
        fields = _STEPS[change.action](self, change)
        if change.model is not None:
            index = fields.get("index", self.index) if change.index is None else change.index
            if index.measure is not change.model.measure:
                index = CaseIndex(index.cases, change.model.measure)
            fields |= {"model": change.model, "index": index}
        if change.action != "test":
            fields["record"] = _recorded(self, change)
        if change.action not in ("purge", "test"):
            entries = fields.pop("entries", [(change.ids, change.detail)])
            events = [Event(change.time, change.action, *entry) for entry in entries]
            fields["history"] = self.history.extended(events)
            before = self.tags.get(REVISED, frozenset())
            if (revised := revised_after(before, events, self.everything.schema)) is not before:
                fields["tags"] = {**fields.get("tags", self.tags), REVISED: revised}
        return attrs.evolve(self, **fields)

    def known(self) -> tuple[CaseBase, np.ndarray]:
        """The active and the pruned cases, and the positions of the active among them."""
        cases, status = self.index.cases, self.status
        if (status == PRUNED).any():
            cases = self.everything.take(np.flatnonzero(status != REMOVED))
        return cases, np.flatnonzero(status[status != REMOVED] == ACTIVE)

    def known_index(self) -> CaseIndex:
        """Those cases under the engine's measure. It is kept for the next call."""
        everything, index = self.index.cache.get("known index", (None, None))
        if everything is not self.everything:
            cases, active = self.known()
            if len(active) == len(cases):
                return self.index
            index = CaseIndex(cases, self.index.measure)
            self.index.cache["known index"] = (self.everything, index)
        return index

    @property
    def has_corrections(self) -> bool:
        """A quick test, which may also hold if they are all removed or banned."""
        return bool(self.tags.get(CONFIRMED) or self.tags.get(REVISED))

    def _corrected(self) -> np.ndarray:
        """The positions of the cases that were confirmed or revised, and are not banned."""
        ids = self.tags.get(CONFIRMED, frozenset()) | self.tags.get(REVISED, frozenset())
        ids -= self.tags.get("banned", frozenset())
        # A fold of a validation has the tags of cases that it lacks.
        return np.sort(self.everything.positions(id for id in ids if id in self.everything))

    def corrections(self, statuses: Iterable[int] = (ACTIVE, PRUNED)) -> CaseBase:
        """The cases whose outcome a person stands for."""
        positions = self._corrected() if self.everything.schema.outcome else np.zeros(0, np.int64)
        return self.everything.take(positions[np.isin(self.status[positions], list(statuses))])

    def last_corrected(self, ids: list[Id]) -> list[Id]:
        """Those of the ids that the latest of their confirmations and revisions was about."""
        for at in reversed(range(len(self.history))):
            event = self.history[at]
            confirms = event.action == "tag" and event.detail["name"] == CONFIRMED
            corrects = confirms or _revises(event, self.everything.schema)
            if corrects and (found := [id for id in ids if id in event.ids]):
                return found
        return ids

    def stranded(self) -> list[Id]:
        """A pruned correction of each class that no active case has, and no answer could be."""
        classes = self.everything.schema.has_classes
        if not (classes and self.has_corrections and (self.marks == PRUNED).any()):
            return []
        cases = self.corrections([PRUNED])
        codes, first = np.unique(cases.outcomes, return_index=True)
        return cases.id_list.take(first[~np.isin(codes, self.index.cases.outcomes)].tolist())

    @property
    def is_abridged(self) -> bool:
        """Whether it is curated, and too many of its cases were erased to learn from the rest."""
        if self.model.most_archived is not None:
            return False  # the user has chosen to learn from the latest alone
        return self.model.curated and int((self.status != REMOVED).sum()) < len(self.retired)

    def refitted(self, model: Model | None = None, *, anew: bool = True) -> Change:
        """A new fit of this model or another, on the active and the pruned cases."""
        cases, active = self.known()
        if model is not None:
            model.recipe.check(cases)
        model, index = (model or self.model).fitted(cases, active, anew=anew)
        return Change("refit", model=model, index=index)

    def completed(self, change: Change) -> Change:
        """The change, with the new fit that a provisional model takes along."""
        if not self.model.provisional or change.model is not None or change.action == "test":
            return change
        after = self.after(change)
        refit, size = after.refitted(), np.count_nonzero(after.status != REMOVED)
        assert refit.model is not None
        model = attrs.evolve(
            refit.model, provisional=bool(size < PROVISIONAL_SIZE or refit.model.stand_in)
        )
        return attrs.evolve(change, model=model, index=refit.index)


def _recorded(state: State, change: Change) -> Record:
    """The track record after any change but a test."""
    record, action, size = state.record, change.action, len(state.everything)
    if action in ("retain", "revise", "update", "remove"):
        record = record.changing(len(change.ids), len(change.ids) * (action == "retain"))
    elif action == "add_column":
        assert change.cases is not None
        record = record.changing(int(np.isfinite(change.cases.situations.data[-1]).sum()))
    elif action == "purge":
        return record.without(state.everything.positions(change.ids), size)
    if action == "refit":
        debt = record.debt + OVERHEAD + int(np.count_nonzero(state.status != REMOVED))
        return attrs.evolve(record, changed=0, debt=debt)
    if change.model is None:
        return record
    if state.model.provisional:
        return attrs.evolve(record.tested(untested(record.waiting)), current=0, changed=0)
    same = change.model.calibration is state.model.calibration
    return record if same else attrs.evolve(record, current=0)


def _test(state: State, change: Change) -> dict[str, Any]:
    assert change.tests is not None
    if len(change.tests) > state.record.waiting:
        raise InputError("There are more tests than retained cases.")
    fields: dict[str, Any] = {"record": state.record.tested(change.tests)}
    if change.detail:
        fields["model"] = state.model.with_recency(**change.detail)
    return fields


def _retain(state: State, change: Change) -> dict[str, Any]:
    assert change.cases is not None
    check_classes(change.cases)
    for id in change.ids:
        if state.is_taken(id):
            raise DuplicateId(f"The id {shown(id)} has been used. Ids are never reused.")
    index = state.index.extended(change.cases)
    whole = state.everything is state.index.cases
    everything = index.cases if whole else state.everything.extended(change.cases)
    before, scales, known = state.index.cache.get("known", (None, None, None))
    if before is state.everything and not everything.situations.gaps:
        # What familiarity searches. It need not encode every case again.
        index.cache["known"] = (everything, scales, known.extended(change.cases))
    before, reconsidered = state.index.cache.get("known index", (None, None))
    if before is state.everything:
        index.cache["known index"] = (everything, reconsidered.extended(change.cases))
    for name in ("corrections", "partial"):
        before, *unchanged = state.index.cache.get(name, (None,))
        if before is state.everything:
            index.cache[name] = (everything, *unchanged)
    return {
        "index": index,
        "everything": everything,
        "next_id": first_free_id(change.ids, state.next_id),
        "receipts": state.receipts.extended(change.receipt) if change.receipt else state.receipts,
    }


def _revise(state: State, change: Change) -> dict[str, Any]:
    (id,) = change.ids
    if not state.everything.schema.has_solutions:
        check_class(change.outcome)
    index, name = state.index, state.everything.outcome_column.name
    everything = state.everything.with_outcome(id, change.outcome)
    if id in index.cases:
        whole = state.everything is index.cases
        cases = everything if whole else index.cases.with_outcome(id, change.outcome)
        index = CaseIndex(cases, index.measure, index.points).following(index)
    detail = {"from": state.everything[id][name], "to": everything[id][name]}
    return {"everything": everything, "index": index, "entries": [(change.ids, detail)]}


def _update(state: State, change: Change) -> dict[str, Any]:
    new, index = change.cases, state.index
    assert new is not None
    check_classes(new)
    old = state.everything.take(state.everything.positions(new.ids))
    encoded = index.measure.encode(new.situations)  # which may refuse a value
    everything = state.everything.replaced(new)
    if len(rows := np.flatnonzero([id in index.cases for id in new])):
        active = new.take(rows)
        cases = everything if state.everything is index.cases else index.cases.replaced(active)
        sources, positions = np.arange(len(cases)), cases.positions(active.ids)
        sources[positions] = -1
        raw = index.points is index.cases.situations
        points = cases.situations if raw else index.points.replaced(positions, encoded.take(rows))
        index = CaseIndex(cases, index.measure, points).following(index, sources)
    # An entry for each case, so that a purge of one takes its former values along.
    entries = []
    for id, was, now, names in zip(new, old.rows(), new.rows(), old.differences(new), strict=True):
        detail = {"from": {x: was[x] for x in names}, "to": {x: now[x] for x in names}}
        entries.append(((id,), detail))
    return {"everything": everything, "index": index, "entries": entries}


def _tag(state: State, change: Change) -> dict[str, Any]:
    state.everything.positions(change.ids)
    name, ids = change.detail["name"], frozenset(change.ids)
    before = state.tags.get(name, frozenset())
    return {"tags": {**state.tags, name: before | ids if change.action == "tag" else before - ids}}


def _staying(state: State, before: np.ndarray, leaving: np.ndarray) -> CaseIndex:
    """The index without the cases at those positions of `everything`."""
    stays = before == ACTIVE
    stays[leaving] = False
    return state.index.take(np.flatnonzero(stays[before == ACTIVE]))


def _archive(state: State, change: Change) -> dict[str, Any]:
    positions, status = state.everything.positions(change.ids), state.status
    if (gone := status[positions] != ACTIVE).any():
        raise InputError(f"The case {shown(change.ids[gone.argmax()])} is already removed.")
    index = _staying(state, status, positions)
    status[positions] = REMOVED if change.action == "remove" else PRUNED
    return {"index": index, "marks": status}


def _restore(state: State, change: Change) -> dict[str, Any]:
    positions, status = state.everything.positions(change.ids), state.status
    if (there := status[positions] == ACTIVE).any():
        raise InputError(f"The case {shown(change.ids[there.argmax()])} is not removed.")
    sources = np.where(status == ACTIVE, np.cumsum(status == ACTIVE) - 1, -1)
    status[positions] = ACTIVE
    index = CaseIndex(state.everything.take(np.flatnonzero(status == ACTIVE)), state.index.measure)
    return {"index": index.following(state.index, sources[status == ACTIVE]), "marks": status}


def _purge(state: State, change: Change) -> dict[str, Any]:
    positions, status = state.everything.positions(change.ids), state.status
    staying = np.delete(np.arange(len(status)), positions)
    erased = set(change.ids)
    history = []
    for event in state.history:
        ids = tuple(id for id in event.ids if id not in erased)
        if ids or not event.ids:
            history.append(event._replace(ids=ids))
    history.append(Event(change.time, "purge", (), {**change.detail, "cases": len(erased)}))
    times = {event.time for event in state.history} - {event.time for event in history}
    return {
        "everything": change.cases,
        "marks": status[staying],
        "retired": state.retired.union(map(codec.digest, erased)),
        "history": SharedList(history),
        "erased": state.erased | times,
        "tags": {name: ids - erased for name, ids in state.tags.items()},
        "receipts": state.receipts.without(erased),
    }


_STEPS = {
    "retain": _retain,
    "revise": _revise,
    "update": _update,
    "tag": _tag,
    "untag": _tag,
    "add_column": lambda state, change: {"everything": change.cases},
    "configure": lambda state, change: {},
    "remove": _archive,
    "prune": _archive,
    "restore": _restore,
    "purge": _purge,
    "refit": lambda state, change: {},
    "test": _test,
    "tune": lambda state, change: {},
}
