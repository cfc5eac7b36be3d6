"""The SQLite file that holds a chain of records.

It uses a rollback journal and no write-ahead log. So at rest it is one file, which can be copied
or read from a read-only folder, and no side file keeps what was purged.
"""

import os
import random
import sqlite3
import stat
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

from cbr.errors import StorageError
from cbr.outputs import MODEL_MARK
from cbr.storage.connections import Handle
from cbr.storage.failures import LockedError, damaged, explaining, foreign, locked, moved
from cbr.storage.records import START, Link, Record, Row, to_rows
from cbr.storage.turns import Turn

T = TypeVar("T")

FORMAT = 3
APPLICATION_ID = int.from_bytes(MODEL_MARK, "big")
# Seconds to wait for another connection's lock.
PATIENCE = 60.0

_TABLES = (
    "CREATE TABLE head (number INTEGER NOT NULL, checksum BLOB NOT NULL)",
    "CREATE TABLE records (number INTEGER PRIMARY KEY, name TEXT NOT NULL, data BLOB NOT NULL, "
    "checksum BLOB NOT NULL)",
)
_SETTINGS = (
    "cell_size_check = ON",
    # A commit is the deletion of the journal, so the folder must reach the disk too.
    "synchronous = EXTRA",
    "fullfsync = ON",
    "secure_delete = ON",
    # Spilling would lock readers out for the whole of a large write, and not just its commit.
    "cache_spill = OFF",
)
_jitter = random.SystemRandom()


def patiently(attempt: Callable[[], T], seconds: float | None = None) -> T:
    """Repeat while the file is locked.

    SQLite's own wait backs off to 100 ms, and so keeps missing the gaps that a busy writer leaves.
    """
    start = time.monotonic()
    while True:
        try:
            return attempt()
        except LockedError:
            waited = time.monotonic() - start
            if waited >= (PATIENCE if seconds is None else seconds):
                raise
        time.sleep(_jitter.uniform(0, 0.001 if waited < 2 else 0.01))


class News(NamedTuple):
    """The rows from `start` to `head`, not yet checked."""

    start: Link
    rows: list[Row]
    head: Link


class Database(Handle):
    """`name` is what messages call the file. A method that finds it locked raises `LockedError`."""

    def __init__(self, path: Path, name: str) -> None:
        self._turn = Turn(path)
        super().__init__()
        self.path, self.name = path, name
        self._closed = False
        self._seen: tuple[int, ...] = ()
        # The last link that a connection read, with its count of other connections' commits.
        self._level: tuple[sqlite3.Connection, int, Link] | None = None
        self._unlocked = Handle()
        # While this connection commits: the link that the file is about to end with.
        self.committing: Link | None = None

    def close(self) -> None:
        with self.lock:
            self._closed = True
            self.drop()
            self._turn.end()

    def disown(self) -> None:
        super().disown()
        self._turn.forget()

    def _stamp(self) -> tuple[int, ...]:
        found = os.stat(self.path)
        if not stat.S_ISREG(found.st_mode):
            raise foreign(self.name, "a folder" if stat.S_ISDIR(found.st_mode) else "a device")
        if not found.st_size:
            raise foreign(self.name, "empty")
        return found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns

    def _check_open(self) -> None:
        if self._closed:
            raise StorageError(f"The engine on {self.name} is closed. Connect to the file again.")

    def _connected(self) -> sqlite3.Connection:
        """A connection to the file now at the path, which may have been moved or copied there."""
        self._check_open()
        if self.connection is not None and self.connection.in_transaction:
            return self.connection
        stamp = self._stamp()
        if self.connection is None or stamp != self._seen:
            self._seen = ()
            self._check_ours()
            self._open()
            self._seen = stamp
        assert self.connection is not None
        return self.connection

    def _open(self) -> sqlite3.Connection:
        # Even a reader may have to undo a change that a crash cut short.
        connection = self.open(self.path, "mode=rw")
        for setting in _SETTINGS:
            connection.execute(f"PRAGMA {setting}")
        return connection

    def _check_ours(self) -> None:
        """Read the header alone, because to open another's database properly can change it.

        A plain `open` will not do: closing any descriptor of a file drops the process's locks.
        """
        try:
            connection = _open_unlocked(self, self.path)
            if _pragma(connection, "application_id") != APPLICATION_ID:
                raise foreign(self.name, "another program's database, or its header is damaged")
            self._check_format(connection)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                raise foreign(self.name, "another kind of file, or its header is damaged") from None
            raise
        finally:
            self.drop()

    def _check_format(self, connection: sqlite3.Connection) -> None:
        version = _pragma(connection, "user_version")
        if version > FORMAT:
            raise StorageError(
                f"{self.name} is in format {version}, which is newer than the format {FORMAT} "
                "that this version of cbr reads. Upgrade cbr."
            )
        if version < 1:
            raise damaged(self.name, f"there is no format {version}")

    def _check_tables(self, connection: sqlite3.Connection) -> None:
        """It comes first in every transaction, so that no view or trigger from the file is run."""
        self._check_format(connection)
        found = connection.execute(
            "SELECT sql FROM sqlite_master "
            "WHERE NOT (type = 'table' AND name LIKE 'sqlite_stat_') ORDER BY name"
        )
        if found.fetchall() != [(table.encode(),) for table in _TABLES]:
            raise damaged(self.name, "a table, view or trigger was added to it or altered")

    def _check_pages(self, connection: sqlite3.Connection) -> None:
        size = _pragma(connection, "page_count") * _pragma(connection, "page_size")
        if os.path.getsize(self.path) < size and not _logs_ahead(connection):
            raise damaged(self.name, "it is truncated")
        if connection.execute("PRAGMA quick_check(1)").fetchall() != [(b"ok",)]:
            raise damaged(self.name, "its pages are corrupt")

    def _head(self, connection: sqlite3.Connection) -> Link:
        rows = connection.execute("SELECT number, checksum FROM head LIMIT 2").fetchall()
        if len(rows) != 1:
            raise damaged(self.name, "the mark of its last record is lost")
        return Link(*rows[0])

    def glance(self) -> Link | None:
        """The last link, read without a lock; None if that fails.

        It may be of a commit that is under way, but is never older than the last finished one.
        """
        with self._unlocked.lock:
            try:
                connection = _open_unlocked(self._unlocked, self.path)
                self._check_tables(connection)
                return self._head(connection)
            except (sqlite3.Error, StorageError, UnicodeDecodeError):
                return None
            finally:
                self._unlocked.drop()

    def news(self, known: Link = START) -> News | None:
        """What follows `known`; everything if the chain no longer holds it; None if nothing."""
        with self.lock, explaining(self.name, "read"):
            if self.connection is not None and self.connection.in_transaction:
                return self._read(self.connection, known)
            # If that writer has lost SQLite's lock, SQLite would take its journal for a crash's.
            if os.path.exists(f"{self.path}-journal") and self._turn.is_anothers():
                raise locked(self.name, "read")
            connection = self._connected()
            if self._level == (connection, _pragma(connection, "data_version"), known):
                return None
            try:
                connection.execute("BEGIN")
                self._check_tables(connection)
                news = self._read(connection, known)
                head = news.head if news else known
                self._level = (connection, _pragma(connection, "data_version"), head)
                return news
            finally:
                connection.rollback()

    def _read(self, connection: sqlite3.Connection, known: Link) -> News | None:
        head = self._head(connection)
        if head == known != START:
            return None
        there = connection.execute("SELECT checksum FROM records WHERE number = ?", known[:1])
        if there.fetchall() != [(known.checksum,)]:
            known = START
            self._check_pages(connection)
        rows = connection.execute(
            "SELECT number, name, data, checksum FROM records WHERE number > ? ORDER BY number",
            known[:1],
        )
        return News(known, rows.fetchall(), head)

    def head(self) -> Link:
        """After `reserve`: the last link."""
        with self.lock, explaining(self.name, "read"):
            return self._head(self._connected())

    def create(self, records: Iterable[Record]) -> Link:
        """Fill an empty file that nobody else knows of."""
        with self.lock:
            with explaining(self.name, "write"):
                connection = self._open()
                for statement in (
                    "PRAGMA journal_mode = OFF",
                    "PRAGMA cache_spill = ON",
                    "PRAGMA auto_vacuum = FULL",
                    "BEGIN",
                    f"PRAGMA application_id = {APPLICATION_ID}",
                    *_TABLES,
                ):
                    connection.execute(statement)
            return self.commit(records, START)

    def reserve(self, *, check_pages: bool = False) -> None:
        """Shut out other writers, until `commit` or `release`. Readers go on."""
        with self.lock, explaining(self.name, "write"):
            self._check_open()
            self._stamp()
            try:
                if not self._turn.take():
                    raise locked(self.name, "write")
                connection = self._connected()
                if _logs_ahead(connection):  # another program switched it on
                    connection.execute("PRAGMA journal_mode = DELETE").fetchall()
                connection.execute("BEGIN IMMEDIATE")
                self._check_tables(connection)
                if check_pages:
                    self._check_pages(connection)
            except BaseException:
                self.release()
                raise

    def is_outdated(self) -> bool:
        """After `reserve`: whether the file is in an earlier format, which a snapshot upgrades."""
        with self.lock, explaining(self.name, "write"):
            return _pragma(self._connected(), "user_version") < FORMAT

    def release(self) -> None:
        with self.lock:
            self.sole_writer = False
            try:
                if self.connection is not None:
                    self.connection.rollback()
            except sqlite3.Error:
                self.drop()
            finally:
                self._turn.end()

    def commit(self, records: Iterable[Record], after: Link) -> Link:
        """Add records after the last link or, after START, put them in place of all there is."""
        with self.lock, explaining(self.name, "write"):
            self._check_open()
            connection = self.connection
            if connection is None or not connection.in_transaction:
                raise StorageError("A transaction belongs to the process that began it.")
            self._level = None
            try:
                self._check_in_place()
                self._check_room()
                head = _insert(connection, records, after)
                self.committing, self.sole_writer = head, False
                patiently(lambda: self._finish(connection))
            finally:
                self.committing = None
                self.release()
            self._note_own_change()
            return head

    def _finish(self, connection: sqlite3.Connection) -> None:
        with explaining(self.name, "write"):
            connection.execute("COMMIT")

    def _note_own_change(self) -> None:
        try:
            stamp = self._stamp()
        except (OSError, StorageError):
            return  # the change is made; the next call reports the file's absence
        if stamp[:2] == self._seen[:2]:
            self._seen = stamp

    def _check_in_place(self) -> None:
        """A change to a file that has left the path would be acknowledged, and never seen."""
        if self._seen and (not self.path.exists() or self._stamp()[:2] != self._seen[:2]):
            raise moved(self.name)

    def _check_room(self) -> None:
        """Past the process's limit on file size, SQLite could not even undo a failed write."""
        if sys.platform != "win32":
            import resource

            if 0 <= resource.getrlimit(resource.RLIMIT_FSIZE)[0] < os.path.getsize(self.path):
                raise StorageError(f"Cannot write {self.name}: it is past the limit on file size.")


def _open_unlocked(handle: Handle, path: Path) -> sqlite3.Connection:
    connection = handle.open(path, "immutable=1")
    # This stops SQLite checking the size, which is wrong in the middle of a commit.
    connection.execute("PRAGMA writable_schema = ON")
    return connection


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return connection.execute(f"PRAGMA {name}").fetchall()[0][0]


def _logs_ahead(connection: sqlite3.Connection) -> bool:
    return connection.execute("PRAGMA journal_mode").fetchall() == [(b"wal",)]


def _insert(connection: sqlite3.Connection, records: Iterable[Record], link: Link) -> Link:
    if link == START:
        # With secure_delete, this zeroes every page of the table, and so every stale copy too.
        connection.execute("DELETE FROM records")
        connection.execute(f"PRAGMA user_version = {FORMAT}")
    for row in to_rows(records, link):
        connection.execute("INSERT INTO records VALUES (?, CAST(? AS TEXT), ?, ?)", row)
        link = Link(row[0], row[3])
    connection.execute("DELETE FROM head")
    connection.execute("INSERT INTO head VALUES (?, ?)", link)
    return link
