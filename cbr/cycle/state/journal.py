"""Where an engine's state lives, and how changes reach it."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

from cbr.cycle.state import steps
from cbr.cycle.state.snapshot import Change, State
from cbr.cycle.stream.relearning import before_change, upkeep
from cbr.errors import CBRError, warn
from cbr.resources import Lock


class Visit(NamedTuple):
    """A model file as an engine last read or wrote it. `loaded`: the engine came from there."""

    checksum: bytes
    loaded: bool


class Journal(Protocol):
    """Memory, or a model file. `file` names the file that it is, or that it was copied from."""

    file: str | None

    @property
    def visits(self) -> dict[str, Visit]:
        """By path, the files that its state was loaded from or saved to."""

    def current(self) -> State:
        """The latest committed state. Any thread may ask, also while another is writing."""

    def writing(self) -> AbstractContextManager[State]:
        """Shut out other writers, and give the latest state. Leaving undoes all but a commit."""

    def commit(self, changes: Sequence[Change], state: State) -> None:
        """Inside `writing`: make the changes last, and then make `state`, their result, current."""

    def close(self) -> None: ...


class MemoryJournal:
    def __init__(
        self, state: State, file: str | None = None, visits: Mapping[str, Visit] | None = None
    ) -> None:
        self._state = state
        self.file = file
        self.visits = dict(visits or {})

    def current(self) -> State:
        return self._state

    def writing(self) -> AbstractContextManager[State]:
        return nullcontext(self._state)

    def commit(self, changes: Sequence[Change], state: State) -> None:
        if self.file is not None:
            warn(
                f"This engine is a copy of a live one, so the change does not reach {self.file}. "
                "To store it, call cbr.connect in the worker. For a copy, use cbr.load."
            )
        self._state = state

    def close(self) -> None:
        """There is nothing to release."""


# The `with` blocks that the running code is inside. An asyncio task inherits those of its maker.
_blocks: ContextVar[tuple[object, ...]] = ContextVar("cbr blocks", default=())


class _Draft:
    """`blocks` are the open `with` blocks, the outermost first."""

    def __init__(self, state: State) -> None:
        self.owner = (os.getpid(), threading.get_ident())
        self.state = state
        self.changes: list[Change] = []
        self.blocks: list[object] = []

    @contextmanager
    def block(self) -> Iterator[None]:
        """Its changes are undone if it raises."""
        if self.blocks and self.blocks[-1] not in _blocks.get():
            # To wait would hang the thread that the other task needs, and to join would let its
            # rollback undo a change that had returned.
            raise CBRError(
                "Another asyncio task has a transaction open on this engine. Do not await inside "
                "a transaction, or let the tasks take turns with an asyncio.Lock."
            )
        state, count, block = self.state, len(self.changes), object()
        self.blocks.append(block)
        _blocks.set((*_blocks.get(), block))
        try:
            yield
        except BaseException:
            self.state = state
            del self.changes[count:]
            raise
        finally:
            self.blocks.remove(block)
            _blocks.set(tuple(each for each in _blocks.get() if each is not block))


class Transactions:
    """One writer at a time. It alone sees its changes, until all of them are committed."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self._lock = Lock()
        self._draft: _Draft | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # First, since a visit that is newer than the state would let a save drop a change.
        visits = dict(self.journal.visits)
        return Transactions, (MemoryJournal(self.current(), self.journal.file, visits),)

    def _thread_draft(self) -> _Draft | None:
        draft = self._draft
        return draft if draft and draft.owner == (os.getpid(), threading.get_ident()) else None

    def current(self) -> State:
        draft = self._thread_draft()
        inside = draft and draft.blocks and draft.blocks[0] in _blocks.get()
        return draft.state if draft and inside else self.journal.current()

    @contextmanager
    def open(self) -> Iterator[None]:
        if draft := self._thread_draft():
            with draft.block():
                yield
            if self._draft is not draft:
                raise CBRError("The transaction that this one was inside ended before it did.")
            return
        with self._lock, self.journal.writing() as state:
            self._draft = draft = _Draft(state)
            try:
                with draft.block():
                    yield
                    while draft.changes and (due := upkeep(state, draft.state, draft.changes)):
                        self.apply(due)
                if draft.blocks:
                    raise CBRError("A task's transaction inside this one is still open.")
                if draft.changes:
                    self.journal.commit(draft.changes, draft.state)
            finally:
                self._draft = None

    def apply(self, change: Change) -> None:
        """Inside `open`."""
        draft = self._thread_draft()
        assert draft is not None
        if tests := before_change(draft.state, change):
            self.apply(tests)
        change = steps.completed(draft.state, change)
        draft.state = steps.after(draft.state, change)
        draft.changes.append(change)
        if change.action not in ("retain", "test") and (stranded := draft.state.stranded()):
            self.apply(Change("restore", stranded, detail={"by": "correction"}))
