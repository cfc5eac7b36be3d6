"""What every request passes before a route sees it: host, origin, token, and a sound body."""

import asyncio
import hmac
import math
import re
from collections.abc import Iterable
from typing import Any

from pydantic_core import from_json
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cbr.errors import InputError, shown
from cbr.limits import NESTING
from cbr.serve import limits
from cbr.serve.errors import Refusal, reply_to

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_PORT = re.compile(rb":\d*$")
# The workbench's own files hold nothing of the model, and must load before anyone signs in.
_OPEN = re.compile(r"GET (/?|/health|/workbench/.*)|POST /sign-in")
_POLICY = (
    b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    b"require-trusted-types-for 'script'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]


def checked_token(token: str) -> str:
    if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token):
        raise InputError("The token must be ASCII letters, digits or signs, with no spaces.")
    return token


def _check_values(container: Iterable[Any], depth: int) -> None:
    if depth > NESTING:
        raise Refusal(422, "limit", f"The body is nested past the limit of {NESTING} levels.")
    for value in container:
        if type(value) is dict:
            _check_values(value.values(), depth + 1)
        elif type(value) is list:
            _check_values(value, depth + 1)
        elif type(value) is float and math.isinf(value):
            raise Refusal(422, "limit", "A number is too large to hold.")


def strict_json(text: bytes | str, what: str) -> Any:
    """Python's own parser would let NaN, half a character and any depth through."""
    try:
        value = from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise Refusal(400, "not_json", f"{what} cannot be read as JSON: {error}.") from None
    _check_values([value], 0)
    return value


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        raise Refusal(413, "limit", f"The body is past the limit of {limits.BODY_BYTES:,} bytes.")


async def _body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        try:
            async with asyncio.timeout(limits.STALL_SECONDS):
                message = await receive()
        except TimeoutError:
            problem = f"No more of the body came for {limits.STALL_SECONDS} seconds."
            raise Refusal(408, "timeout", problem) from None
        if message["type"] != "http.request":
            raise Refusal(400, "not_json", "The body was cut short.")
        body += message.get("body", b"")
        _check_size(len(body))
        if not message.get("more_body"):
            return bytes(body)


class Gate:
    """ASGI middleware. It also gives every reply the headers that confine a browser."""

    def __init__(
        self, app: ASGIApp, token: str, hosts: Iterable[str], origins: Iterable[str]
    ) -> None:
        self.app, self._token = app, token.encode()
        self._hosts = {_PORT.sub(b"", host.lower().encode()) for host in (*_LOOPBACK, *hosts)}
        self._origins = {origin.encode() for origin in origins}

    def _admit(self, scope: Scope, headers: dict[bytes, bytes]) -> None:
        host = headers.get(b"host", b"").lower()
        if _PORT.sub(b"", host) not in self._hosts:
            name = shown(host.decode("latin-1"))
            raise Refusal(400, "host", f"The server was not told of {name}. See --allow-host.")
        origin = headers.get(b"origin")
        if origin and origin.partition(b"://")[2] != host and origin not in self._origins:
            name = shown(origin.decode("latin-1"))
            raise Refusal(403, "origin", f"Pages of {name} may not call. See --allow-origin.")
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        if hmac.compare_digest(token.strip(), self._token) and scheme.lower() == b"bearer":
            return
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if not _OPEN.fullmatch(f"{scope['method']} {path}"):
            raise Refusal(401, "token", "Send the server's token as 'Authorization: Bearer ...'.")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})

        if head := scope["method"] == "HEAD":
            scope = {**scope, "method": "GET"}

        async def confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            elif head:
                message = {
                    "type": "http.response.body",
                    "more_body": message.get("more_body", False),
                }
            await send(message)

        async def replayed() -> Message:
            return unread.pop() if unread else await receive()

        headers, unread = dict(scope["headers"]), []
        try:
            self._admit(scope, headers)
            if scope["method"] != "GET":
                _check_size(int(headers.get(b"content-length", 0)))
                if body := await _body(receive):
                    strict_json(body, "The body")
                unread.append({"type": "http.request", "body": body})
        except Refusal as refusal:
            return await reply_to(refusal)(scope, receive, confined)
        # Every body is JSON, whatever `curl -d` calls it.
        headers.pop(b"content-type", None)
        await self.app({**scope, "headers": list(headers.items())}, replayed, confined)
