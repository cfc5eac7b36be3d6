"""Where an engine's state lives, and how changes reach it."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Protocol

from cbr.cycle.state import Change, State
from cbr.resources import Lock


class Journal(Protocol):
    """Memory, or a model file."""

    def current(self) -> State:
        """The latest committed state. Any thread may ask, also while another is writing."""

    def writing(self) -> AbstractContextManager[State]:
        """Shut out other writers, and give the latest state. Leaving undoes all but a commit."""

    def commit(self, changes: Sequence[Change], state: State) -> None:
        """Inside `writing`: make the changes last, and then make `state`, their result, current."""

    def close(self) -> None: ...


class MemoryJournal:
    def __init__(self, state: State) -> None:
        self._state = state

    def current(self) -> State:
        return self._state

    def writing(self) -> AbstractContextManager[State]:
        return nullcontext(self._state)

    def commit(self, changes: Sequence[Change], state: State) -> None:
        self._state = state

    def close(self) -> None:
        """There is nothing to release."""


class _Draft:
    def __init__(self, state: State) -> None:
        self.owner = (os.getpid(), threading.get_ident())
        self.state = state
        self.changes: list[Change] = []


class Transactions:
    """One writer at a time. It alone sees its changes, until all of them are committed."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self._lock = Lock()
        self._draft: _Draft | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Transactions, (MemoryJournal(self.current()),)

    def _own_draft(self) -> _Draft | None:
        draft = self._draft
        return draft if draft and draft.owner == (os.getpid(), threading.get_ident()) else None

    def current(self) -> State:
        draft = self._own_draft()
        return draft.state if draft else self.journal.current()

    @contextmanager
    def open(self) -> Iterator[None]:
        if draft := self._own_draft():
            state, count = draft.state, len(draft.changes)
            try:
                yield
            except BaseException:
                draft.state = state
                del draft.changes[count:]
                raise
            return
        with self._lock, self.journal.writing() as state:
            self._draft = draft = _Draft(state)
            try:
                yield
                if draft.changes:
                    self.journal.commit(draft.changes, draft.state)
            finally:
                self._draft = None

    def apply(self, change: Change) -> None:
        """Inside `open`."""
        draft = self._own_draft()
        assert draft is not None
        change = draft.state.completed(change)
        draft.state = draft.state.after(change)
        draft.changes.append(change)
