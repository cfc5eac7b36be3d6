"""Output files that appear whole or not at all, and never over an input or a model."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cbr.errors import InputError

PathLike = str | os.PathLike[str]

# The application id in the SQLite header of a model file.
MODEL_MARK = b"CBRm"


def check_no_model(path: PathLike) -> None:
    """Refuse a model file as the place for a table, a plan or a report."""
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                header = file.read(72)
            if header.startswith(b"SQLite format 3") and header[68:] == MODEL_MARK:
                raise InputError(f"Cannot write {path}: it is a model. Choose another name.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary path beside `path`, with its extension, that becomes `path` on success.

    Args:
        path: A link is followed.

    Yields:
        The path to write to. A device or a pipe cannot be replaced, so it is yielded itself.
    """
    given = Path(path)
    try:
        if given.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder.")
        if given.exists() and not given.is_file():
            yield given
            return
        check_no_model(path)
        target = Path(os.path.realpath(given))
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"Cannot write {path}: it is read-only.")
        temporary = target.with_name(f".cbr-{secrets.token_hex(8)}{given.suffix}")
        try:
            temporary.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, temporary)
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(target)
        finally:
            with suppress(OSError):
                temporary.unlink()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def check_distinct(output: PathLike, *inputs: PathLike | None) -> None:
    """Refuse an output that is one of the inputs, under any name or link.

    Args:
        output: The path that is about to be written.
        *inputs: The paths that are read. "-" is standard input.
    """
    for each in inputs:
        if each is None or str(output) == "-":
            continue
        try:
            found = os.fstat(0) if str(each) == "-" else os.stat(each)
            same = os.path.isfile(output) and os.path.samestat(os.stat(output), found)
        except OSError:
            same = os.path.realpath(output) == os.path.realpath(each)
        if same:
            raise InputError(f"The output {output} would overwrite {each}. Choose another name.")
