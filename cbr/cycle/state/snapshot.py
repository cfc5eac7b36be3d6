"""An engine at one moment, and a change as data. Nothing here is mutated: see steps.py."""

import itertools
import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from cbr import codec, resources
from cbr.cases import CaseBase, Id, Schema
from cbr.cases.shared import SharedList
from cbr.cycle.model import Model
from cbr.cycle.recipe import Recipe
from cbr.cycle.state.receipts import Receipt, Receipts
from cbr.cycle.stream.record import Record
from cbr.errors import InputError, shown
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


def places_among(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """From two masks of the same cases: the place of each of the second among the first, or −1."""
    return np.where(before, np.cumsum(before) - 1, -1)[after]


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

    def known(self) -> tuple[CaseBase, np.ndarray]:
        """The active and the pruned cases, and the positions of the active among them."""
        cases, status = self.index.cases, self.status
        if (status == PRUNED).any():
            cases = self.everything.take(np.flatnonzero(status != REMOVED))
        return cases, np.flatnonzero(status[status != REMOVED] == ACTIVE)

    def known_index(self) -> CaseIndex:
        """Those cases under the engine's measure. It is kept for the next call."""
        cache = self.index.cache
        everything, index = cache.get("known index", (None, None))
        if everything is self.everything:
            return index
        if not (self.marks == PRUNED).any():
            return self.index
        with resources.turn(cache, "known index"):
            everything, index = cache.get("known index", (None, None))
            if everything is not self.everything:
                index = self.index_of(self.status != REMOVED)
                cache["known index"] = (self.everything, index)
        return index

    def index_of(self, chosen: np.ndarray) -> CaseIndex:
        """Of the cases that a mask of `everything` picks. The active ones are not encoded again."""
        cases = self.everything.take(np.flatnonzero(chosen))
        return self.index.rearranged(cases, places_among(self.status == ACTIVE, chosen))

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
