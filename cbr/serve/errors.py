"""Whatever goes wrong becomes JSON: `{"detail": a sentence, "code": a word for programs}`."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from cbr import errors
from cbr.serve.replies import Reply


class Refusal(errors.CBRError):
    """A request that the service itself turns down."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status
        self.code = code

    def __reduce__(self) -> tuple[type, tuple[int, str, str]]:
        return Refusal, (self.status, self.code, str(self))


# The first that fits.
_KINDS: tuple[tuple[type[Exception], int, str], ...] = (
    (errors.UnknownId, 404, "unknown_id"),
    (errors.DuplicateId, 409, "duplicate_id"),
    (errors.StorageError, 503, "storage"),
    (errors.LimitError, 422, "limit"),
    (errors.CBRError, 422, "invalid"),
)
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 408: {"Connection": "close"}}
UNEXPECTED = "Something went wrong in the server. Its log has the cause."


def _invalid(error: RequestValidationError | ValidationError) -> Refusal:
    problem = error.errors()[0]
    # FastAPI's path begins with the part of the request.
    path = problem["loc"][isinstance(error, RequestValidationError) :]
    place = ".".join(str(step)[:80] for step in path) or "The body"
    if problem["type"] == "extra_forbidden":
        return Refusal(422, "invalid", f"Unknown field {errors.shown(place)}.")
    past = problem["type"] in ("too_long", "less_than_equal")
    return Refusal(422, "limit" if past else "invalid", f"{place}: {problem['msg'][:300]}.")


def _refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, RequestValidationError | ValidationError):
        return _invalid(error)
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        return Refusal(error.status_code, code, f"{error.detail}. /openapi.json lists the routes.")
    for kind, status, code in _KINDS:
        if isinstance(error, kind):
            return Refusal(status, code, str(error))
    return Refusal(500, "unexpected", UNEXPECTED)


def reply_to(error: Exception) -> Reply:
    refusal = _refusal(error)
    headers = getattr(error, "headers", _HEADERS.get(refusal.status))
    return Reply({"detail": str(refusal), "code": refusal.code}, refusal.status, headers)


def handle_errors(app: FastAPI) -> None:
    async def handler(_: Request, error: Exception) -> Reply:
        return reply_to(error)

    for kind in (
        errors.CBRError,
        RequestValidationError,
        ValidationError,
        HTTPException,
        Exception,
    ):
        app.add_exception_handler(kind, handler)
