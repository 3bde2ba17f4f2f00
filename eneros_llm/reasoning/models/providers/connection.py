"""Where a client connects and what it sends of an account."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

_NO_KEY = "none"
"""A server of one's own may need no key, but a client with none looks for one by itself."""
_PROTOCOL_HEADERS = (
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "connection",
    "content-",
    "host",
    "transfer-encoding",
    "user-agent",
    "x-stainless-",
)
"""Headers whose names begin with one of these say nothing of an account."""


@dataclass(frozen=True)
class Connection:
    """The server of one model, with its key and the limits on each request."""

    base_url: str | None
    key: str | None
    timeout_secs: float
    retries: int

    @property
    def sent_key(self) -> str:
        return self.key or _NO_KEY

    @property
    def bearer(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.sent_key}"}

    def sdk_arguments(self, sdk: ModuleType, headers: Mapping[str, str] | None) -> dict[str, Any]:
        """Returns the arguments of a class that is built on OpenAI's or Anthropic's SDK.

        With `headers`, it sends those and no other that could name an account. It always gets
        HTTP clients of its own, as LangChain would share one among all event loops.
        """
        variable = f"{sdk.__name__}_proxy"
        proxy = os.environ.get(variable.upper()) or None
        plain, awaited = ({}, {}) if headers is None else header_filters(headers)
        return {
            **({"base_url": self.base_url} if self.base_url else {}),
            "api_key": self.sent_key,
            "timeout": self.timeout_secs,
            "max_retries": self.retries,
            "default_headers": headers,
            "http_client": sdk.DefaultHttpxClient(proxy=proxy, **plain),
            "http_async_client": sdk.DefaultAsyncHttpxClient(proxy=proxy, **awaited),
            variable: None,
        }


def header_filters(own: Mapping[str, str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the arguments with which a plain and an async httpx client send only these headers.

    Clients read keys, organisations, projects and whole headers from the environment, and have no
    setting that stops them. So each request is cleaned as it leaves.
    """
    kept = {name.lower() for name in own}

    def clean(request: Any) -> None:
        for name in [*request.headers]:
            if not (name in kept or name.startswith(_PROTOCOL_HEADERS)):
                del request.headers[name]

    async def aclean(request: Any) -> None:
        clean(request)

    def hooks(hook: Callable[[Any], Any]) -> dict[str, Any]:
        return {"event_hooks": {"request": [hook]}}

    return hooks(clean), hooks(aclean)
