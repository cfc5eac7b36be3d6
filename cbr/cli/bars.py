"""Progress bars, on standard error and only if that is a terminal."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from cbr import progress
from cbr.cli import terminal

T = TypeVar("T")

_DELAY = 0.3  # seconds; a shorter loop would only flicker
_UNKNOWN = sys.maxsize


class _Stream(Generic[T]):
    def __init__(self, items: Iterator[T]) -> None:
        self._items = items

    def __iter__(self) -> Iterator[T]:
        return self._items

    def __len__(self) -> int:
        return _UNKNOWN


def endless(items: Iterator[T], label: str) -> Iterator[T]:
    """`progress.track`, for items whose number is not known."""
    stream: Any = _Stream(items)
    return progress.track(stream, label)


class _Bars:
    """A bar for each loop under way. None is drawn between loops, which is when commands print."""

    def __init__(self) -> None:
        self._loops: dict[str, tuple[float, int, int]] = {}  # start, done, total
        self._tasks: dict[str, Any] = {}
        self._display: Any = None
        self._lock = threading.RLock()
        self._over = threading.Event()

    def __call__(self, label: str, done: int, total: int) -> None:
        with self._lock:
            if done < total:
                self._loops[label] = (self._loops.get(label, (time.monotonic(),))[0], done, total)
                self._draw()
                return
            self._loops.pop(label, None)
            if label in self._tasks:
                self._display.remove_task(self._tasks.pop(label))
                if not self._tasks:
                    self._erase()

    def watch(self) -> None:
        """So that a loop shows even while its first step is still running."""
        while not self._over.wait(0.2):
            with self._lock:
                self._draw()

    def _draw(self) -> None:
        for label, (start, done, total) in self._loops.items():
            size = None if total == _UNKNOWN else total
            if label in self._tasks:
                self._display.update(self._tasks[label], completed=done, total=size)
            elif time.monotonic() - start >= _DELAY:
                self._show()
                self._tasks[label] = self._display.add_task(label, completed=done, total=size)

    def _show(self) -> None:
        if self._display is None:
            from rich.console import Console
            from rich.progress import Progress, TimeElapsedColumn

            self._display = Progress(
                *Progress.get_default_columns()[:3],
                TimeElapsedColumn(),
                console=Console(file=sys.stderr, soft_wrap=True),
                transient=True,
                redirect_stdout=False,
            )
            self._display.start()

    def _erase(self) -> None:
        if self._display is not None:
            self._display.stop()
        self._display, self._tasks = None, {}

    def close(self) -> None:
        self._over.set()
        with self._lock:
            self._loops.clear()
            self._erase()


@contextmanager
def drawn() -> Iterator[None]:
    if not terminal.is_terminal(sys.stderr):
        yield
        return
    bars = _Bars()
    threading.Thread(target=bars.watch, daemon=True).start()
    try:
        with progress.listening(bars):
            yield
    finally:
        bars.close()
