"""The routes' dependencies: the caller's session and connection, and a command's key."""

import hashlib
import json
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Header, Path, Request
from fastapi.security import HTTPBearer

from eneros_llm.domain import Value
from eneros_llm.ledger import CommandKey
from eneros_llm.server.limits import TokenUsage
from eneros_llm.server.tenants import Tenant
from eneros_llm.server.tokens import Grant
from eneros_llm.site import Site, SiteInternals

T = TypeVar("T")

_BEARER = HTTPBearer(auto_error=False, scheme_name="token")
"""Declares the token for OpenAPI only. The guard checks it before any route is chosen."""


class RequestBody(Value, defer_build=False):
    # FastAPI silences a needless warning only for a schema that is built as its route is made.
    pass


@dataclass(frozen=True)
class Session:
    """The token that a request came with, and the tenant that it reaches."""

    grant: Grant
    tenant: Tenant
    usage: TokenUsage
    is_still_allowed: Callable[[], bool]
    """False once the token is revoked or the server is stopping."""

    @property
    def site(self) -> Site:
        return self.tenant.site

    @property
    def internals(self) -> SiteInternals:
        return self.tenant.site.internals

    def own_key(self, key: str) -> str:
        """Returns an Idempotency-Key as it is stored, so that no two tokens share one."""
        return f"{self.grant.id}:{key}"


async def _session(request: Request, _: Annotated[object, Depends(_BEARER)]) -> Session:
    session: Session = request.scope["session"]
    return session


Caller = Annotated[Session, Depends(_session)]
Id = Annotated[str, Path(max_length=200)]


async def _command_key(
    request: Request,
    caller: Caller,
    key: Annotated[
        str | None,
        Header(
            alias="Idempotency-Key",
            min_length=1,
            max_length=255,
            description="The same key gives the first result, and does nothing again.",
        ),
    ] = None,
) -> CommandKey | None:
    if key is None:
        return None
    target = "?".join(filter(None, (request.url.path, request.url.query)))
    asked = json.dumps([target, json.loads(await request.body() or "0")], sort_keys=True)
    return CommandKey(caller.own_key(key), hashlib.sha256(asked.encode()).hexdigest())


Key = Annotated[CommandKey | None, Depends(_command_key)]


async def _streaming(caller: Caller) -> AsyncIterator[Session]:
    with caller.usage.stream():
        yield caller


StreamCaller = Annotated[Session, Depends(_streaming)]
"""A caller who holds one of their token's streams until the response ends."""


async def while_wanted(
    request: Request, caller: Session, tool: str, function: Callable[[], T]
) -> T:
    """Runs a function as a call of that tool, which stops if the request's connection closes."""

    async def until_gone() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    return await caller.tenant.work.call_tool(tool, caller.grant.proposer, function, until_gone)
