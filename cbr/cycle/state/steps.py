"""What each change makes of a state. A step encodes only the cases that it brings or alters."""

from typing import Any

import attrs
import numpy as np

from cbr import codec
from cbr.cases.shared import SharedList
from cbr.cycle.model import PROVISIONAL_SIZE
from cbr.cycle.state.snapshot import (
    ACTIVE,
    PRUNED,
    REMOVED,
    REVISED,
    Change,
    Event,
    State,
    check_class,
    check_classes,
    first_free_id,
    places_among,
    revised_after,
)
from cbr.cycle.stream.record import OVERHEAD, Record, untested
from cbr.errors import DuplicateId, InputError, shown
from cbr.similarity.index import CaseIndex

# The actions that alter some of the cases that are there, or their status.
_EDITS = ("revise", "update", "remove", "prune", "restore")


def after(state: State, change: Change) -> State:
    """The next state. A change that does not fit that one raises `InputError`."""
    fields = _STEPS[change.action](state, change)
    if change.model is not None:
        index = fields.get("index", state.index) if change.index is None else change.index
        if index.measure is not change.model.measure:
            index = CaseIndex(index.cases, change.model.measure)
        fields |= {"model": change.model, "index": index}
    if change.action != "test":
        fields["record"] = _recorded(state, change)
    if change.action not in ("purge", "test"):
        entries = fields.pop("entries", [(change.ids, change.detail)])
        events = [Event(change.time, change.action, *entry) for entry in entries]
        fields["history"] = state.history.extended(events)
        before = state.tags.get(REVISED, frozenset())
        if (revised := revised_after(before, events, state.everything.schema)) is not before:
            fields["tags"] = {**fields.get("tags", state.tags), REVISED: revised}
    later = attrs.evolve(state, **fields)
    if change.action in _EDITS and later.index.measure is state.index.measure:
        _carry_over(state, later, change)
    return later


def _carry_over(state: State, later: State, change: Change) -> None:
    """Give the later state the indexes of the known cases that the earlier one had made."""
    caches = state.index.cache
    held = {name: caches.get(name, (None,)) for name in ("known", "known index", "partial")}
    held = {name: entry for name, entry in held.items() if entry[0] is state.everything}
    if not held:
        return
    before = state.status != REMOVED
    known = later.status != REMOVED
    if not (later.marks == PRUNED).any():
        held.pop("known index", None)  # the later index itself serves
    if later.everything is state.everything and np.array_equal(before, known):
        later.index.cache.update(held)
        return
    sources = places_among(before, known)
    if change.action == "update":
        edited = np.zeros(len(known), bool)
        edited[later.everything.positions(change.ids)] = True
        sources[edited[known]] = -1
    held.pop("partial", None)
    if later.everything.situations.gaps:
        held.pop("known", None)  # its gaps are filled with what is typical of all the cases
    for name, (_, *rest, index) in held.items():
        index = index.rearranged(later.known()[0], sources)
        later.index.cache[name] = (later.everything, *rest, index)


def completed(state: State, change: Change) -> Change:
    """The change, with the new fit that a provisional model takes along."""
    if not state.model.provisional or change.model is not None or change.action == "test":
        return change
    later = after(state, change)
    refit = later.refitted()
    size = np.count_nonzero(later.status != REMOVED)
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
        record = record.without(state.everything.positions(change.ids), size)
    if action == "refit":
        debt = record.debt + OVERHEAD + int(np.count_nonzero(state.status != REMOVED))
        return attrs.evolve(record, changed=0, debt=debt)
    if change.model is None:
        return record
    if state.model.provisional and action != "purge":
        return attrs.evolve(record.tested(untested(record.waiting)), current=0, changed=0)
    same = change.model.calibration is state.model.calibration
    return record if same else attrs.evolve(record, current=0)


def _test(state: State, change: Change) -> dict[str, Any]:
    assert change.tests is not None
    if len(change.tests) > state.record.waiting:
        raise InputError("There are more tests than retained cases.")
    fields: dict[str, Any] = {"record": state.record.tested(change.tests)}
    if change.detail:
        fields["model"] = state.model.recalibrated(**change.detail)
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
    everything = state.everything.replaced(new)
    is_active = np.array([id in index.cases for id in new], bool)
    if not is_active.all():
        # It may refuse a value, as it else would at a restore.
        index.measure.encode(new.situations.take(np.flatnonzero(~is_active)))
    if is_active.any():
        active = new.take(np.flatnonzero(is_active))
        cases = everything if state.everything is index.cases else index.cases.replaced(active)
        sources = np.arange(len(cases))
        sources[cases.positions(active.ids)] = -1
        index = index.rearranged(cases, sources)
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
    status[positions] = ACTIVE
    return {"index": state.index_of(status == ACTIVE), "marks": status}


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
