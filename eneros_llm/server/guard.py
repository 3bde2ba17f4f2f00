"""Checks the host, token, rate and body of each request, before any route is chosen."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from time import monotonic
from urllib.parse import unquote

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from eneros_llm.domain import InputError
from eneros_llm.server.access import Session
from eneros_llm.server.errors import refusal
from eneros_llm.server.limits import Refusal, TokenUsage, check_body, check_data
from eneros_llm.server.tenants import Tenants
from eneros_llm.server.tokens import Tokens

_GUARDED = ("api", "metrics")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Guard:
    """The middleware that every request passes."""

    def __init__(
        self, app: ASGIApp, tenants: Tenants, tokens: Tokens, hosts: Iterable[str]
    ) -> None:
        self._app, self._tenants, self._tokens = app, tenants, tokens
        self._hosts = {*_LOOPBACK, *map(_parse_host, hosts)}
        self._usages = defaultdict[str, TokenUsage](lambda: TokenUsage(tenants.limits))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        session, began = None, monotonic()

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.setdefault("X-Content-Type-Options", "nosniff")
                if session:
                    headers.setdefault("Cache-Control", "no-store")
                    route = getattr(scope.get("route"), "name", "none")
                    session.tenant.metrics.observe(route, message["status"], monotonic() - began)
            await send(message)

        try:
            self._check_host(scope)
            if scope["path"].lstrip("/").partition("/")[0] in _GUARDED:
                session = await self._admit(scope)
                session.usage.take_request()
                receive = await self._buffer_body(scope, receive)
        except (Refusal, InputError) as error:
            return await refusal(error)(scope, receive, answer)
        except ClientDisconnect:
            return None
        if not session:
            return await self._app(scope, receive, answer)
        scope["session"] = session
        with session.internals.acting_for(session.grant.proposer):
            return await self._app(scope, receive, answer)

    def _check_host(self, scope: Scope) -> None:
        """Refuses an unknown host, since a page elsewhere can point its name at this address."""
        host, address = _parse_host(Headers(scope=scope).get("host", "")), scope["server"][0]
        if host not in self._hosts and host != address:
            raise Refusal(
                400, "{host!r:.80} is not this server's name. Add it with --allow-host.", host=host
            )

    async def _admit(self, scope: Scope) -> Session:
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise Refusal(401, "There is no token. Send the header Authorization: Bearer TOKEN.")
        if not (grant := self._tokens.find(token.strip().encode("latin-1"))):
            raise Refusal(401, "That token is wrong or revoked. Ask the site's owner for one.")

        def is_still_allowed() -> bool:
            return not self._tenants.is_closing and self._tokens.is_valid(grant)

        self._require_open()
        tenant = await self._tenants.get(grant.tenant)
        return Session(grant, tenant, self._usages[grant.id], is_still_allowed)

    def _require_open(self) -> None:
        if self._tenants.is_closing:
            raise Refusal(503, "The server is stopping. Send it again once the server is back.")

    async def _buffer_body(self, scope: Scope, receive: Receive) -> Receive:
        """Takes in the whole request, so that half of one is never acted on."""
        limits, headers, body = self._tenants.limits, MutableHeaders(scope=scope), bytearray()
        too_large = Refusal(
            413, "A body is at most {most:,} bytes. Split it.", most=limits.body_bytes
        )
        check_data([scope["path"], unquote(scope["query_string"])])
        if int(headers.get("content-length", 0)) > limits.body_bytes:
            raise too_large
        try:
            async with asyncio.timeout(limits.body_secs):
                async for chunk in Request(scope, receive).stream():
                    body += chunk
                    if len(body) > limits.body_bytes:
                        raise too_large
        except TimeoutError:
            raise Refusal(
                408, "The body took over {secs:g} s. Send it again.", secs=limits.body_secs
            ) from None
        self._require_open()
        if body:
            check_body(bytes(body))
            # Whatever it was sent as: a form on another site cannot send the token.
            headers["content-type"] = "application/json"
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay_body() -> Message:
            return unread.pop() if unread else await receive()

        return replay_body


def _parse_host(header: str) -> str:
    host = header.lower()
    if host.startswith("["):
        return host[1:].partition("]")[0]
    return host.partition(":")[0] if host.count(":") == 1 else host
