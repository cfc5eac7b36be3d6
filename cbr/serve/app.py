"""The ASGI app."""

import mimetypes
import os
import re
from collections.abc import Iterable
from pathlib import Path

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

import cbr
from cbr.errors import InputError, shown
from cbr.outputs import PathLike
from cbr.serve.bodies import SignIn
from cbr.serve.errors import Refusal, handle_errors
from cbr.serve.gate import Gate, checked_token
from cbr.serve.openapi import openapi_of
from cbr.serve.replies import Reply
from cbr.serve.routes import answers, cases, curation, jobs, model
from cbr.serve.service import Service

_WORKBENCH = Path(__file__).with_name("workbench")
# The registry of Windows may say otherwise, and a browser would then refuse the scripts.
mimetypes.add_type("text/javascript", ".js")


def _listed(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _checked_origin(origin: str) -> str:
    if not re.fullmatch(r"https?://[^/*\s]+/?", origin):
        raise InputError(f"An origin is written as https://app.example, not {shown(origin)}.")
    return origin.rstrip("/").lower()


def create_app(
    path: PathLike,
    *,
    token: str | None = None,
    read_only: bool = False,
    hosts: Iterable[str] = (),
    origins: Iterable[str] = (),
) -> FastAPI:
    """An app that serves a model file, to run with any ASGI server or to mount in another app.

    It returns once the kernels are compiled. Several processes may each make one on the same file.
    Each app has its own jobs.

    Args:
        path: the model file.
        token: what clients must send as `Authorization: Bearer`. By default `CBR_TOKEN`.
        read_only: refuse every change to the model.
        hosts: the names by which clients reach the server, beside those of the loopback.
        origins: other sites whose pages may call the API, such as "https://app.example".

    Returns:
        The app, with the API at its root and the workbench on its front page.

    Raises:
        InputError: there is no token, or an origin is not one.
        StorageError: the file cannot be opened.
    """
    token = os.environ.get("CBR_TOKEN") if token is None else token
    if not token:
        raise InputError("The server needs a token. Give token=, or set CBR_TOKEN.")
    checked_token(token)
    origins = [_checked_origin(origin) for origin in _listed(origins)]
    app = FastAPI(
        title="cbr",
        version=cbr.__version__,
        openapi_url=None,
        strict_content_type=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service = Service(path, read_only=read_only)
    service.warm_up()
    for part in (answers, cases, curation, jobs, model):
        # An included router would add layers to each request.
        app.router.routes.extend(part.router.routes)

    @app.get("/health", openapi_extra={"security": []})
    async def health() -> dict[str, str]:
        """Needs no token. It answers only once the kernels are warm."""
        return {"status": "ready"}

    @app.get("/openapi.json", response_model=dict)
    def openapi() -> Reply:
        """This document, with the model's columns as they are now."""
        return Reply(openapi_of(app, service))

    @app.post("/sign-in", include_in_schema=False)
    def sign_in(body: SignIn) -> Reply:
        """Trade the one-time token in the link of `cbr serve` for the server's own."""
        if found := service.links.pop(body.code, None):
            return Reply({"token": found})
        raise Refusal(401, "token", "A link signs in only once. Enter the server's token.")

    @app.get("/", include_in_schema=False)
    async def workbench() -> FileResponse:
        return FileResponse(_WORKBENCH / "index.html")

    app.mount("/workbench", StaticFiles(directory=_WORKBENCH))
    handle_errors(app)
    app.add_middleware(Gate, token=token, hosts=_listed(hosts), origins=origins)
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["ETag"],
        )
    return app
