"""Where results go: standard output, or files that appear whole or not at all."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import combinations
from pathlib import Path
from typing import Any, TextIO, TypeVar

from cbr.cases.strict_json import jsonable
from cbr.cli import bars, terminal
from cbr.cli.screen import Screen
from cbr.errors import CBRError, InputError
from cbr.outputs import check_distinct, check_no_model, replacing
from cbr.readers import CsvWriter, output_format, write_table

Record = Mapping[str, Any]
T = TypeVar("T")


def check(targets: Iterable[str | None], sources: Sequence[str], model: str | None = None) -> None:
    """Refuse, before any work, files that cannot be written or would replace an input.

    `model` is one more target, and the only one that may replace a model.
    """
    paths = [path for path in (*targets, model) if path is not None]
    for path in paths:
        if path in ("", "-"):
            raise InputError(f"Give a file name for the output, not {path!r}.")
        check_distinct(path, *sources)
        if path != model:
            check_no_model(path)
        folder = os.path.dirname(os.path.realpath(path))
        if os.path.isdir(path):
            raise InputError(f"Cannot write {path}: it is a folder.")
        if not os.path.exists(path) and not os.path.isdir(folder):
            raise InputError(f"Cannot write {path}: its folder does not exist.")
        if not os.access(path if os.path.exists(path) else folder, os.W_OK):
            raise InputError(f"Cannot write {path}: permission denied.")
    for first, second in combinations(paths, 2):
        if os.path.realpath(first) == os.path.realpath(second):
            raise InputError(f"Two outputs are both named {second}.")


@contextmanager
def together(writers: Iterable[tuple[str | None, Callable[[Path], object]]]) -> Iterator[None]:
    """Write each file that has a name. They take their names only if all goes well, block too."""
    with ExitStack() as stack:
        for path, write in writers:
            if path is not None:
                temporary = stack.enter_context(replacing(path))
                try:
                    write(temporary)
                except CBRError as error:
                    raise type(error)(str(error).replace(str(temporary), path)) from error
        yield


def free_name(name: str, taken: Iterable[str]) -> str:
    """A name for a column of ours that is none of the user's."""
    folded = {each.casefold() for each in taken}
    while name.casefold() in folded:
        name = f"_{name}"
    return name


class Results:
    """Records in the format that `--format` or the extension of `-o` names.

    Make it before the work, so that a bad output is refused early, and write inside `opened`.
    """

    def __init__(self, args: Namespace, sources: Sequence[str], default: str = "table") -> None:
        self.path = None if args.output == "-" else args.output
        check([self.path], sources)
        if self.path is None:
            _check_not_appending(sources)
        self.format = args.format or (output_format(self.path) if self.path else default)
        self.count = 0
        self._held: dict[str, list[Any]] = {}

    @property
    def nested(self) -> bool:
        """Whether a record may hold lists and mappings."""
        return self.format in ("json", "jsonl")

    def tracked(self, blocks: Iterator[T], label: str) -> Iterator[T]:
        """With a progress bar, unless the results would scroll through it."""
        scrolling = self.path is None and terminal.is_terminal(sys.stdout)
        return blocks if scrolling else bars.endless(blocks, label)

    def announce(self, what: str) -> None:
        """Tell a person which file was written."""
        if self.path and sys.stderr.isatty():
            terminal.note(f"Wrote {what} to {self.path}.")

    @contextmanager
    def opened(self) -> Iterator[None]:
        if self.path and self.format in ("excel", "parquet"):
            yield
            write_table(self.path, self._held)
            return
        with self._opened_stream() as self._stream:
            self.screen = Screen(self._stream)
            yield
            if self.format == "json":
                self._stream.write("\n]\n" if self.count else "[]\n")

    @contextmanager
    def _opened_stream(self) -> Iterator[TextIO]:
        if self.path is None:
            if self.format != "table" and hasattr(sys.stdout, "reconfigure"):
                sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
            yield sys.stdout
            return
        with replacing(self.path) as path, path.open("w", encoding="utf-8", newline="") as stream:
            yield stream

    def write(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """More rows. Every call has the same header."""
        rows = list(rows)
        if self.format in ("excel", "parquet"):
            for j, name in enumerate(header):
                self._held.setdefault(name, []).extend(row[j] for row in rows)
        elif self.format == "table":
            self.screen.table(header, rows)
        elif self.nested:
            self._write_json(dict(zip(header, row, strict=True)) for row in rows)
        else:
            self._write_csv(rows if self.count else [header, *rows])
        self.count += len(rows)

    def _write_json(self, records: Iterable[Record]) -> None:
        escape = self._stream.isatty()
        for place, record in enumerate(records, self.count):
            text = json.dumps(jsonable(record), ensure_ascii=escape)
            lead = ",\n" if place else "[\n"
            self._stream.write(f"{text}\n" if self.format == "jsonl" else lead + text)

    def _write_csv(self, rows: Iterable[Sequence[Any]]) -> None:
        writer = CsvWriter(self._stream, separator="\t" if self.format == "tsv" else ",")
        if self._stream.isatty():
            rows = ([terminal.safe(x) if isinstance(x, str) else x for x in row] for row in rows)
        for row in rows:
            writer.write(row)


def _check_not_appending(sources: Sequence[str]) -> None:
    try:
        output = os.fstat(sys.stdout.fileno())
    except (OSError, ValueError):
        return
    for path in sources:
        if os.path.isfile(path) and os.path.samestat(os.stat(path), output):
            raise InputError(f"Standard output goes to {path}, which is an input.")
