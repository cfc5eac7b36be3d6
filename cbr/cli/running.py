"""What surrounds every command: errors, warnings, signals, resources and progress bars."""

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from cbr import progress, resources
from cbr.cli import screen
from cbr.cli.arguments import UsageError
from cbr.errors import CBRError

_DEBUG = "CBR_TRACEBACK"
_STOPS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_BROKEN_PIPE = 141  # as a shell reports a program that SIGPIPE ended
_BAR_DELAY = 0.3  # seconds; shorter loops would only flicker


def _explained(error: BaseException) -> str:
    if isinstance(error, CBRError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Try a lower --memory, fewer --threads, or fewer cases."
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror or error}."
    return (
        f"Unexpected {type(error).__name__}: {str(error)[:300].rstrip('.')}. "
        f"Set {_DEBUG}=1 to see where it arose."
    )


def _drop_output() -> None:
    """Else Python would try to flush it again at exit, and complain."""
    with suppress(OSError, ValueError), open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())


def _status(work: Callable[[], None], received: list[int]) -> int:
    try:
        try:
            work()
        finally:
            _flush()
    except SystemExit as leaving:
        return leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
    except BrokenPipeError:
        return _BROKEN_PIPE
    except (Exception, KeyboardInterrupt) as error:
        # An interrupt inside an import or a compiler may come out as any other exception.
        if received or isinstance(error, KeyboardInterrupt):
            screen.note("Interrupted.")
            return 128 + signal.SIGINT
        if os.environ.get(_DEBUG):
            raise
        screen.note(f"Error: {_explained(error)}")
        return 2 if isinstance(error, UsageError) else 1
    return 0


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        _drop_output()
        raise


def guarded(work: Callable[[], None]) -> int:
    """Do the work, and turn whatever stops it into one line and an exit status."""
    with suppress(AttributeError):
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with _plain_warnings(), _stoppable() as received:
        status = _status(work, received)
    if received and status:
        # Dying of the signal stops a shell's loop too, and waits for no busy thread.
        signal.signal(received[0], signal.SIG_DFL)
        signal.raise_signal(received[0])
    return status


@contextmanager
def _plain_warnings() -> Iterator[None]:
    seen: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            screen.note(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


@contextmanager
def _stoppable() -> Iterator[list[int]]:
    """Signals to stop raise KeyboardInterrupt, so that partial files go. Yields those received."""
    received: list[int] = []

    def stop(number: int, _frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def swallowed(event: Any) -> None:
        # Python drops an exception that is raised in a callback, and numba's compiler has many.
        if received and event.exc_type is KeyboardInterrupt:
            again = threading.Timer(0.01, signal.raise_signal, received[:1])
            again.daemon = True
            again.start()
        else:
            usual(event)

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in _STOPS:
                if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                    stack.callback(signal.signal, number, signal.signal(number, stop))
            usual, sys.unraisablehook = sys.unraisablehook, swallowed
            stack.callback(setattr, sys, "unraisablehook", usual)
        yield received


@contextmanager
def bounded(threads: int | None, memory: str | None) -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(resources.configure, threads=resources.threads(), memory=resources.memory())
        resources.configure(threads=threads, memory=memory)
        if threads:
            import numpy  # noqa: F401  (only a BLAS that is loaded can be limited)
            from threadpoolctl import threadpool_limits

            stack.enter_context(threadpool_limits(threads))
        yield


class _Bars:
    """A bar for each loop under way. None is drawn between loops, which is when commands print."""

    def __init__(self) -> None:
        self._loops: dict[str, tuple[float, int, int]] = {}  # start, done, total
        self._tasks: dict[str, Any] = {}
        self._display: Any = None

    def __call__(self, label: str, done: int, total: int) -> None:
        if done < total:
            now = time.monotonic()
            self._loops[label] = (self._loops.get(label, (now,))[0], done, total)
            self._draw(now)
            return
        self._loops.pop(label, None)
        if label in self._tasks:
            self._display.remove_task(self._tasks.pop(label))
        if not self._tasks:
            self.close()

    def _draw(self, now: float) -> None:
        for label, (start, done, total) in self._loops.items():
            if label in self._tasks:
                self._display.update(self._tasks[label], completed=done, total=total)
            elif now - start > _BAR_DELAY:
                self._display = self._display or self._started()
                self._tasks[label] = self._display.add_task(label, completed=done, total=total)

    @staticmethod
    def _started() -> Any:
        from rich.console import Console
        from rich.progress import Progress

        console = Console(file=sys.stderr, soft_wrap=True)
        display = Progress(console=console, transient=True, redirect_stdout=False)
        display.start()
        return display

    def close(self) -> None:
        if self._display:
            self._display.stop()
        self._display, self._tasks = None, {}


@contextmanager
def progress_bars() -> Iterator[None]:
    if not screen.is_terminal(sys.stderr):
        yield
        return
    with closing(_Bars()) as bars, progress.listening(bars):
        yield
