"""The HTTP application."""

import asyncio
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import PlainTextResponse

from eneros_llm.domain import StateError
from eneros_llm.i18n import Text
from eneros_llm.server.errors import EXPECTED_ERRORS, ErrorBody, handle
from eneros_llm.server.guard import Guard
from eneros_llm.server.routes import (
    cards,
    commands,
    page,
    queries,
    reports,
    runs,
    streams,
    telemetry,
    trail,
    views,
)
from eneros_llm.server.tenants import Tenants
from eneros_llm.server.tokens import Tokens

_PROBLEM = {
    "description": "The cause and the mend",
    "content": {"application/json": {"schema": ErrorBody.model_json_schema(mode="serialization")}},
}
_PROBLEMS: dict[int | str, dict[str, Any]] = {"4XX": _PROBLEM, 503: _PROBLEM}
_LONG_WAIT_SECS = 5
_LOST_FOLDER = Text(
    "A state folder has been moved, deleted, replaced or damaged, so commands on it fail. Put it "
    "in order, and start the server again."
)


def create_app(tenants: Tenants, tokens: Tokens, hosts: Iterable[str] = ()) -> FastAPI:
    """Builds the app. It answers to `hosts`, loopback and the address that a request came to."""
    app = FastAPI(
        title="eneros",
        version=version("eneros_llm"),
        description="A simulated power grid behind a safety gate.",
        docs_url=None,  # both pages load their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((*EXPECTED_ERRORS, Exception), handle),
    )
    app.add_middleware(Guard, tenants=tenants, tokens=tokens, hosts=hosts)
    api = APIRouter(prefix="/api", responses=_PROBLEMS)
    for routes in (queries, commands, telemetry, streams, views, cards, runs, reports, trail):
        api.include_router(routes.router)
    app.include_router(api)
    app.include_router(page.router)
    app.get("/metrics", response_class=PlainTextResponse, responses=_PROBLEMS)(queries.get_metrics)

    @app.get("/health", responses={503: {"description": "Commands or tool calls cannot be served"}})
    async def get_health(response: Response) -> dict[str, str]:
        """Whether commands and tool calls can be served. It needs no token, and names no site."""
        if not (trouble := await _trouble(tenants)):
            return {"status": "ok"}
        response.status_code, status, detail = trouble
        return {"status": status, **ErrorBody(detail=detail).model_dump()}

    return app


async def _trouble(tenants: Tenants) -> tuple[int, str, Text] | None:
    """Returns the HTTP status, the word and the cause of the gravest trouble, if there is one."""
    try:
        await asyncio.to_thread(tenants.check_files)
    except StateError:
        return 503, "failed", _LOST_FOLDER
    if tenants.is_closing:
        return 503, "stopping", Text("The server is stopping, and takes no more requests.")
    if tenants.refuses_tool_calls:
        return 503, "overloaded", Text("A site has too much work in hand, and refuses tool calls.")
    if (secs := tenants.longest_tool_wait_secs) > _LONG_WAIT_SECS:
        why = Text("A tool call has waited {secs:.0f} s for its turn.", secs=secs)
        return 200, "busy", why
    return None
