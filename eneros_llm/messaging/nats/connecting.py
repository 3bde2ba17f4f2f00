"""One try at a connection to NATS, and what its errors mean."""

import os
import re
import ssl
from base64 import b32decode, b64encode
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from nats.aio.client import Client
from nats.js.errors import APIError

from eneros_llm.config import ClusterSettings
from eneros_llm.i18n import Text

ANSWER_SECS = 2
_CREDENTIALS = {"user": "NATS_USER", "password": "NATS_PASSWORD", "token": "NATS_TOKEN"}
_JWT_AND_SEED = re.compile(rb"USER JWT-+\s+(\S+).*?NKEY SEED-+\s+(SU[A-Z2-7]{56})\s", re.DOTALL)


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
    if file := os.environ.get("NATS_CREDS"):
        given |= _signed_login(Path(file))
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


def _signed_login(file: Path) -> dict[str, Any]:
    """Returns the callbacks for a .creds file. nats-py's own need nkeys, which has no wheel."""
    if not (found := _JWT_AND_SEED.search(file.read_bytes())):
        raise ValueError(Text("NATS_CREDS names a file that lacks a user's JWT or seed"))
    jwt, seed = found.groups()
    # A seed is two bytes for its kind, the private key, and two bytes of checksum.
    key = Ed25519PrivateKey.from_private_bytes(b32decode(seed + b"======")[2:-2])
    return {
        "user_jwt_cb": lambda: jwt,
        "signature_cb": lambda nonce: b64encode(key.sign(nonce.encode())),
    }


def is_transient(error: Exception) -> bool:
    return not isinstance(error, APIError) or error.code in (None, 404, 503)


def cause_of(error: Exception) -> str:
    if isinstance(own := str(error), Text):
        return own
    text = getattr(error, "description", None) or str(error).removeprefix("nats: ")
    return f"{text or type(error).__name__:.300}".rstrip(".")
