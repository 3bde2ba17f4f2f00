"""Each failure as a status, and one sentence with its cause and its mend."""

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from eneros_llm.domain import (
    AuthorityError,
    ConflictError,
    EnerosError,
    ModelError,
    NotFoundError,
    QuotaError,
    StateError,
    Value,
)
from eneros_llm.server.limits import Refusal

EXPECTED = (EnerosError, Refusal, HTTPException, RequestValidationError)

_STATUSES = {
    AuthorityError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    QuotaError: 429,
    ModelError: 503,
    StateError: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_ROUTING = {404: "No route has that path.", 405: "That route does not take that method."}


class ErrorBody(Value):
    detail: str


def described(error: Exception) -> tuple[int, str]:
    if isinstance(error, Refusal):
        return error.status, str(error)
    if isinstance(error, EnerosError):
        statuses = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return next(statuses, 422), str(error).encode(errors="replace").decode()
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        return 422, f"{where:.100}: {first['msg']}. See /openapi.json."
    if isinstance(error, HTTPException):
        status = error.status_code
        is_the_routers = status in _ROUTING and error.detail == HTTPException(status).detail
        return status, f"{_ROUTING[status]} See /openapi.json." if is_the_routers else error.detail
    return 500, "The server failed, and its log says how. The audit has whatever was done."


def refusal(error: Exception) -> JSONResponse:
    status, detail = described(error)
    headers = getattr(error, "headers", None) or _HEADERS.get(status)
    return JSONResponse({"detail": detail}, status, headers)


async def handle(_: Request, error: Exception) -> JSONResponse:
    return refusal(error)
