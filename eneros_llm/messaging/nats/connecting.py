"""One try at a connection to NATS, and what its errors mean."""

import os
import ssl
from collections.abc import Callable
from typing import Any

from nats.aio.client import Client
from nats.js.errors import APIError

from eneros_llm.config import ClusterSettings

ANSWER_SECS = 2
_CREDENTIALS = {
    "user": "NATS_USER",
    "password": "NATS_PASSWORD",
    "token": "NATS_TOKEN",
    "user_credentials": "NATS_CREDS",
}


async def connect(
    client: Client, settings: ClusterSettings, note: Callable[[Exception], None], ping_secs: int
) -> None:
    async def on_error(error: Exception) -> None:
        note(error)

    servers, tls = [url.strip() for url in str(settings.bus).split(",")], None
    if any(url.startswith("tls:") for url in servers):
        tls = ssl.create_default_context(cafile=settings.ca_file)
    given: dict[str, Any] = {
        key: os.environ.get(name) or None for key, name in _CREDENTIALS.items()
    }
    await client.connect(
        servers,
        name="eneros",
        tls=tls,
        allow_reconnect=False,
        ping_interval=ping_secs,
        flush_timeout=ANSWER_SECS,
        error_cb=on_error,
        **given,
    )


def is_transient(error: Exception) -> bool:
    return not isinstance(error, APIError) or error.code in (None, 404, 503)


def cause_of(error: Exception) -> str:
    text = getattr(error, "description", None) or str(error).removeprefix("nats: ")
    return f"{text or type(error).__name__:.300}".rstrip(".")
