"""Running the app under uvicorn, as `cbr serve` does."""

import ipaddress
import math
import multiprocessing
import os
import secrets
import signal
import socket
import sys
import threading
from asyncio import TimerHandle, Transport
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.managers import BaseManager
from typing import Any

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors import Multiprocess

from cbr import resources
from cbr.errors import CBRError, check_number, warn
from cbr.serve import limits
from cbr.serve.app import create_app
from cbr.serve.service import Service


class _Timed(HttpToolsProtocol):
    """uvicorn times only the silence after a reply. This also times headers, and unread replies."""

    _due: float | None = None
    _unread: TimerHandle | None = None

    def connection_made(self, transport: Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.data_received(b"")

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle is None or self.cycle.response_complete:
            self._due = self._due or self.loop.time() + limits.STALL_SECONDS
            close = self.timeout_keep_alive_handler
            self.timeout_keep_alive_task = self.loop.call_at(self._due, close)
        else:
            self._due = None

    def pause_writing(self) -> None:
        super().pause_writing()
        self._expect_reading(math.inf)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._unread:
            self._unread.cancel()

    def _expect_reading(self, before: float) -> None:
        unsent = self.transport.get_write_buffer_size()
        if unsent < before:
            self._unread = self.loop.call_later(limits.STALL_SECONDS, self._expect_reading, unsent)
        else:
            self.transport.abort()


_UVICORN: dict[str, Any] = {
    "http": _Timed,
    "log_level": "warning",
    "access_log": False,
    "server_header": False,
    "ws": "none",
    "timeout_graceful_shutdown": 5,
    # Longer than the idle time of most clients and proxies, so that they are the ones to close.
    "timeout_keep_alive": 75,
    # A worker that is reading a large model is not hung.
    "timeout_worker_healthcheck": 120,
}
_SHARED = ("jobs", "links")


class _Parent(BaseManager):
    """How workers call what their parent holds. Only its children have the key to connect."""


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _worker_app(options: dict[str, Any], bounds: dict[str, Any], address: Any) -> FastAPI:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    resources.configure(**bounds)
    app = create_app(**options)
    parent = _Parent(address)
    parent.connect()
    for name in _SHARED:
        parent.register(name)
        setattr(app.state.service, name, getattr(parent, name)())
    return app


def _supervise(
    service: Service, options: dict[str, Any], workers: int, listener: socket.socket
) -> None:
    """Run the workers, and their jobs."""
    for name in _SHARED:
        _Parent.register(name, partial(getattr, service, name))
    # On Linux a socket needs no file, which a kill would leave behind.
    server = _Parent(
        f"\0cbr-{secrets.token_hex(8)}" if sys.platform == "linux" else None
    ).get_server()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    bounds = {"threads": resources.threads(), "memory": resources.memory()}
    factory = partial(_worker_app, options, bounds, server.address)
    config = uvicorn.Config(factory, factory=True, workers=workers, **_UVICORN)
    # uvicorn would answer the end of the terminal by starting new workers.
    hangup = {signal.SIGHUP: signal.getsignal(signal.SIGHUP)} if os.name == "posix" else {}
    supervisor = Multiprocess(config, [listener])
    for number, handler in hangup.items():
        signal.signal(number, handler)
    supervisor.run()


def _bound(host: str, port: int) -> socket.socket:
    check_number("The port", port, least=0, most=65535)
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CBRError(
            f"Cannot listen on {host}, port {port}: {cause}. See --host and --port."
        ) from None
    return listener


def run(
    path: str,
    *,
    host: str,
    port: int,
    workers: int,
    read_only: bool,
    hosts: Sequence[str],
    origins: Sequence[str],
    announce: Callable[[str, str | None, str], None],
) -> None:
    """Serve until stopped. `announce` gets the address, any token that was made, and its link."""
    made = None if os.environ.get("CBR_TOKEN") else secrets.token_urlsafe(24)
    with _bound(host, port) as listener:
        address, port = listener.getsockname()[:2]
        ip = ipaddress.ip_address(address)
        name = "localhost" if ip.is_unspecified else f"[{host}]" if ":" in host else host
        if not ip.is_loopback:
            warn("Other machines can reach this server, and its traffic is not encrypted.")
        if made:
            os.environ["CBR_TOKEN"] = made
        options: dict[str, Any] = {
            "path": path,
            "read_only": read_only,
            "hosts": [name, *hosts],
            "origins": list(origins),
        }
        # Also with several workers: a bad file fails here, once, and the kernels are compiled once.
        app = create_app(**options)
        url = f"http://{name}:{port}/"
        # A browser's history keeps the link, so the token in it works once, and only to sign in.
        code = secrets.token_urlsafe(24)
        if made:
            app.state.service.links[code] = made
        listener.listen()
        announce(url, made, f"{url}#token={code}")
        if workers == 1:
            # The command's own handler raises, and a request in progress would swallow that.
            if os.name == "posix" and callable(signal.getsignal(signal.SIGHUP)):
                signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
            uvicorn.Server(uvicorn.Config(app, **_UVICORN)).run([listener])
        else:
            _supervise(app.state.service, options, workers, listener)
