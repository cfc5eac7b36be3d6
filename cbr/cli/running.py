"""What surrounds every command: errors, warnings, signals and resources."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from cbr import resources
from cbr.cli import terminal
from cbr.cli.flags import UsageError
from cbr.errors import CBRError

_DEBUG = "CBR_TRACEBACK"
_STOPS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_BROKEN_PIPE = 141  # as a shell reports a program that SIGPIPE ended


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
            terminal.note("Interrupted.")
            return 128 + signal.SIGINT
        if os.environ.get(_DEBUG):
            raise
        terminal.note(f"Error: {_explained(error)}")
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
            terminal.note(f"Warning: {message}")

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
