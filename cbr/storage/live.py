"""An engine's state, kept level with a model file."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from cbr.cycle.state import steps
from cbr.cycle.state.journal import Visit
from cbr.cycle.state.snapshot import Change, State
from cbr.errors import warn
from cbr.storage import changes as log
from cbr.storage import models, snapshot
from cbr.storage.database import Database, News, patiently
from cbr.storage.failures import LockedError, decoding, encoding
from cbr.storage.records import START, Link, from_rows

# Seconds that a query waits for another's commit, before it makes do with what it has read.
QUERY_PATIENCE = 2.0
# Changes pile up after the snapshot to this replay cost, plus a share of the snapshot's own size.
# A new snapshot then costs O(1) for each of them, and opening stays quick.
BACKLOG = 1000


class Version(NamedTuple):
    """The state at a link of the file, and the cost of replaying the changes that lead to it."""

    state: State
    link: Link
    backlog: int


def caught_up(
    known: Version | None,
    news: News,
    name: str,
    read_model: snapshot.ModelReader = models.from_data,
) -> Version:
    with decoding(name):
        records = from_rows(news.rows, news.start, news.head)
        news.rows.clear()
        if known is None or news.start == START:
            (state, pending), backlog = snapshot.from_records(records, read_model), 0
        else:
            state, pending, backlog = known.state, records, known.backlog
        for record in pending:
            change = log.from_record(record, state.everything)
            state = steps.after(state, change)
            backlog += log.replay_cost(change, len(state.everything))
    return Version(state, news.head, backlog)


class FileJournal:
    """The `Journal` of a live engine."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.file: str | None = database.name
        self._stalled = False
        self._next_turn = 0.0
        news = patiently(database.news)
        assert news is not None
        self.version = caught_up(None, news, database.name)

    @property
    def visits(self) -> dict[str, Visit]:
        """Its own file alone, since another model may take the place of one that it backed up."""
        return {str(self.database.path): Visit(self.version.link.checksum, loaded=True)}

    def _refreshed(self) -> State:
        database = self.database
        with database.lock:
            if not database.sole_writer and (news := database.news(self.version.link)):
                self.version = caught_up(self.version, news, database.name)
            self._stalled = False
            return self.version.state

    def _latest(self) -> State:
        """A commit locks the file for several disk flushes. If it is all that is new, go on."""
        database = self.database
        if database.sole_writer:
            return self.version.state
        if (own := database.committing) and database.glance() in (self.version.link, own):
            return self.version.state
        try:
            return self._refreshed()
        except LockedError:
            if database.glance() == self.version.link:
                return self.version.state
            raise

    def current(self) -> State:
        try:
            return patiently(self._latest, 0 if self._stalled else QUERY_PATIENCE)
        except LockedError as error:
            if not self._stalled:
                self._stalled = True
                warn(f"{error} Until it is free, answers come from the cases as last read.")
            return self.version.state

    def _reserve(self) -> State:
        with self.database.lock:
            self.database.reserve()
            state = self._refreshed()
            self.database.sole_writer = True
            return state

    @contextmanager
    def writing(self) -> Iterator[State]:
        if (pause := self._next_turn - time.monotonic()) > 0:
            time.sleep(pause)
        try:
            yield patiently(self._reserve)
        finally:
            self.database.release()

    def commit(self, changes: Sequence[Change], state: State) -> None:
        size, link = len(state.everything), self.version.link
        backlog = self.version.backlog + sum(log.replay_cost(each, size) for each in changes)
        with encoding(self.database.name):
            if (
                all(map(log.can_log, changes))
                and backlog <= BACKLOG + (size + len(state.history)) // 50
                and not self.database.is_outdated()
            ):
                records = [log.to_record(change, state.model.measure) for change in changes]
            else:
                records, link, backlog = snapshot.to_records(state), START, 0
        start = time.monotonic()
        with self.database.lock:
            self.version = Version(state, self.database.commit(records, link), backlog)
        # SQLite's locks have no queue, so a writer in a loop must leave gaps for the others.
        end = time.monotonic()
        self._next_turn = end + min((end - start) / 10, 0.002)

    def close(self) -> None:
        self.database.close()
