"""`save`, `load` and `connect`."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import attrs

from cbr.cycle.engine import Engine, check_engine
from cbr.cycle.inner import apply_change, engine_on, journal_of, state_of
from cbr.cycle.state import steps
from cbr.cycle.state.erasing import erasing_archive
from cbr.cycle.state.journal import MemoryJournal, Visit
from cbr.cycle.state.snapshot import Event, State
from cbr.errors import StorageError, shown
from cbr.storage import losses, models, snapshot
from cbr.storage.database import Database, patiently
from cbr.storage.failures import ForeignFileError, encoding, explaining
from cbr.storage.live import FileJournal, caught_up
from cbr.storage.records import START, Link, Record

PathLike = str | os.PathLike[str]

_OVERWRITE = "To replace it anyway, give overwrite=True (--overwrite)."


def save(engine: Engine, path: PathLike, *, archive: bool = True, overwrite: bool = False) -> None:
    """Write an engine to a model file, whole or not at all.

    A model at `path` is replaced if the engine has all that people entered there, and engines
    connected to it see the new one. The file that the engine was loaded from must be unchanged.

    Args:
        engine: in memory or live.
        path: where to write.
        archive: whether to keep the removed and pruned cases. A pruned one that was confirmed or
            revised is kept in any case, because it still answers.
        overwrite: replace a model even if retained cases, corrections or other changes go with it.

    Raises:
        StorageError: the file cannot be written, or is not a model, or holds changes that the
            engine lacks.
        PluginError: the engine uses a function or class that is not registered.

    >>> import cbr, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(cbr.Engine(cbr.CaseBase.from_table({"x": [1, 2]})), f"{folder}/m.cbr")
    ...     with connect(f"{folder}/m.cbr") as live:
    ...         id = live.retain({"x": 5})
    ...     load(f"{folder}/m.cbr").cases[id]
    {'x': 5}
    """
    check_engine(engine)
    target, name = _located(path)
    if _lives_in(engine, target):
        # The file is up to date, and to write a copy over it could undo another's commit.
        with engine.transaction():
            if not archive:
                apply_change(engine, erasing_archive(state_of(engine)))
        return
    visits = journal_of(engine).visits
    visit = visits.get(str(target))
    loaded = visit is not None and visit.loaded
    state = state_of(engine)
    if not archive and (erasing := erasing_archive(state)).ids:
        # Where the engine came from, this erases cases. Elsewhere it leaves them out of a copy.
        detail = {} if loaded else {"by": "save"}
        state = steps.after(state, attrs.evolve(erasing, detail=detail))
    with encoding(name):
        records = snapshot.to_records(state)
    with explaining(name, "write"):
        link = None if _occupied(target) else _create(target, name, records)
        if link is None:
            with _reserved(target, name) as database:
                if not overwrite:
                    _check_losses(database, state, visit)
                link = database.commit(records, START)
    visits[str(target)] = Visit(link.checksum, loaded)


def check_replaceable(
    path: PathLike, source: Engine | None = None, *, overwrite: bool, planning: bool
) -> None:
    """Refuse now what `save` would refuse after a long fit.

    Args:
        path: where the model is to be saved.
        source: the engine that it is made from, if it is not new.
        overwrite: as for `save`.
        planning: whether a plan is yet to be applied, which may be the one that the file has.
    """
    target, name = _located(path)
    with explaining(name, "write"):
        if not _occupied(target):
            return
        with _reserved(target, name) as database:
            if overwrite:
                return
            stored = _stored(database)
    if source is None:
        events = losses.entered(stored.history)
    else:
        events = losses.lost(stored, state_of(source))
    if not planning or any("plan" not in event.detail for event in events):
        _refuse(name, events)


def load(path: PathLike) -> Engine:
    """Read a model file.

    Args:
        path: a file that `save` wrote, in this release or an earlier one.

    Returns:
        An engine in memory. Changes to it do not reach the file.

    Raises:
        StorageError: the file is absent, damaged, not a model, or from a newer release.
        PluginError: the model names a plugin that is not installed or registered.
    """
    return _read(path, models.from_data)


def load_cases(path: PathLike) -> Engine:
    """An engine with a file's cases and history but not its model, so that no plugin is needed."""
    return _read(path, snapshot.no_model)


def _read(path: PathLike, read_model: snapshot.ModelReader) -> Engine:
    with closing(Database(*_located(path))) as database:
        news = patiently(database.news)
    assert news is not None
    state = caught_up(None, news, database.name, read_model).state
    visits = {str(database.path): Visit(news.head.checksum, loaded=True)}
    return engine_on(MemoryJournal(state, visits=visits))


def connect(path: PathLike) -> Engine:
    """A live engine on a model file, which threads and processes may share.

    Each change is on the disk when it returns, and each call sees what others have committed.

    Args:
        path: a file that `save` wrote, in this release or an earlier one.

    Returns:
        The engine. Close it with `close()`, or use it in a `with` block.

    Raises:
        StorageError: the file is absent, damaged, not a model, or from a newer release.
        PluginError: the model names a plugin that is not installed or registered.
    """
    database = Database(*_located(path))
    try:
        return engine_on(FileJournal(database))
    except BaseException:
        database.close()
        raise


def _located(path: PathLike) -> tuple[Path, str]:
    """The file itself, whatever the working folder becomes, and its name for messages."""
    try:
        name = os.fsdecode(path)
        if name:
            given = os.path.expanduser(name)
            real = os.path.realpath(given)
            # A link may be repointed later, and then no longer says which file is meant.
            return Path(real), name if real == os.path.abspath(given) else f"{name} (at {real})"
    except (OSError, TypeError, ValueError):
        pass
    raise StorageError(f"Expected the path of a model file, not {shown(path)}.")


def _lives_in(engine: Engine, target: Path) -> bool:
    journal = journal_of(engine)
    with suppress(OSError):
        return isinstance(journal, FileJournal) and journal.database.path.samefile(target)
    return False


@contextmanager
def _reserved(target: Path, name: str) -> Iterator[Database]:
    """The model at `target`, with a crash's change undone and other writers shut out."""
    with closing(Database(target, name)) as database:
        try:
            patiently(lambda: database.reserve(check_pages=True))
        except ForeignFileError as error:
            raise StorageError(f"{error} It is not overwritten: choose another name.") from None
        yield database


def _stored(database: Database) -> State:
    """The cases and the history, for which no plugin is needed."""
    try:
        news = database.news()
        assert news is not None
        return caught_up(None, news, database.name, snapshot.no_model).state
    except StorageError as error:
        raise StorageError(f"{error} {_OVERWRITE}") from error


def _check_losses(database: Database, state: State, visit: Visit | None) -> None:
    if visit is not None and visit.checksum == database.head().checksum:
        return
    lost = losses.lost(_stored(database), state)
    if visit is not None and visit.loaded:
        raise StorageError(
            f"{database.name} has changed since this engine was loaded, and saving would drop "
            f"{losses.described(lost) if lost else 'the model that was saved there'}. Load it "
            f"again and repeat your changes, or make them through cbr.connect. {_OVERWRITE}"
        )
    _refuse(database.name, lost)


def _refuse(name: str, lost: list[Event]) -> None:
    if lost:
        raise StorageError(
            f"Replacing {name} would drop {losses.described(lost)}. Choose another name, or change "
            f"that model in place. {_OVERWRITE}"
        )


def _create(target: Path, name: str, records: list[Record]) -> Link | None:
    """Write a file beside `target` and move it there. None if another file got there first."""
    temporary = target.with_name(f".cbr-{secrets.token_hex(8)}.tmp")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        with closing(Database(temporary, name)) as database:
            link = database.create(records)
        if not _move(temporary, target):
            return None
    finally:
        with suppress(OSError):
            temporary.unlink()
    with suppress(OSError):  # not every system can flush a folder
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    return link


def _move(source: Path, target: Path) -> bool:
    if _occupied(target):
        return False
    # SQLite would apply the journal of a deleted file to the new one.
    for suffix in ("-journal", "-wal"):
        with suppress(OSError):
            os.unlink(f"{target}{suffix}")
    try:
        os.link(source, target)  # unlike a rename, this never replaces a file
    except OSError:
        if _occupied(target):
            return False
        source.replace(target)
    return True


def _occupied(target: Path) -> bool:
    """An empty file, such as `tempfile` makes, does not count."""
    return target.exists() and not (target.is_file() and target.stat().st_size == 0)
