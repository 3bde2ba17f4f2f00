"""Turns each failure into an HTTP status, and one sentence with its cause and its mend."""

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from eneros_llm.domain import (
    AuthorityError,
    Bilingual,
    ConflictError,
    EnerosError,
    ModelError,
    NotFoundError,
    QuotaError,
    Sentence,
    StateError,
)
from eneros_llm.domain.errors import problem_text
from eneros_llm.i18n import Text, render
from eneros_llm.server.limits import Refusal

EXPECTED_ERRORS = (EnerosError, Refusal, HTTPException, RequestValidationError)

_STATUSES = {
    AuthorityError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    QuotaError: 429,
    ModelError: 503,
    StateError: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_ROUTING = {
    404: Text("No route has that path. See /openapi.json."),
    405: Text("That route does not take that method. See /openapi.json."),
}


class ErrorBody(Bilingual):
    detail: Sentence


def status_and_body(error: Exception) -> tuple[int, dict[str, str]]:
    """Returns the status and the body to answer with. The message may quote half a character."""
    status, message = _status_and_message(error)
    both = (render(message, each).encode(errors="replace").decode() for each in ("en", "zh"))
    return status, ErrorBody(detail=Text.pair(*both)).model_dump()


def _status_and_message(error: Exception) -> tuple[int, object]:
    if isinstance(error, Refusal):
        return error.status, error
    if isinstance(error, EnerosError):
        statuses = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return next(statuses, 422), error
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        why = Text.pair(first["msg"], render(problem_text(first), "zh"))
        return 422, Text("{where:.100}: {why}. See /openapi.json.", where=where, why=why)
    if isinstance(error, HTTPException):
        status = error.status_code
        is_the_routers = status in _ROUTING and error.detail == HTTPException(status).detail
        return status, _ROUTING[status] if is_the_routers else error.detail
    return 500, Text("The server failed, and its log says how. The audit has whatever was done.")


def refusal(error: Exception) -> JSONResponse:
    status, body = status_and_body(error)
    return JSONResponse(body, status, getattr(error, "headers", None) or _HEADERS.get(status))


async def handle(_: Request, error: Exception) -> JSONResponse:
    return refusal(error)
