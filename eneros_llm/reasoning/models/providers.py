"""Builds the client of a model that runs on a server, and decides which key it is sent."""

import os
from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import Any

from langchain_core.language_models import BaseChatModel

from eneros_llm.config import ModelSettings
from eneros_llm.domain import ModelError
from eneros_llm.i18n import Text

_EXTRAS = ("openai", "anthropic", "ollama")
_KEYS = {"openai": "OPENAI_API_KEY", "anthropic": "ANTHROPIC_API_KEY"}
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


def remote_model(settings: ModelSettings) -> BaseChatModel:
    """Builds the client. A provider's key goes to it alone, and a `base_url` gets the one named."""
    from langchain.chat_models import init_chat_model

    name, options = settings.model, dict[str, Any]()
    provider = name.partition(":")[0] if ":" in name else None
    if settings.base_url and provider not in _EXTRAS:
        name, provider = f"openai:{name}", "openai"
    variable = settings.api_key_env or (None if settings.base_url else _KEYS.get(str(provider)))
    key = os.environ.get(variable) if variable else None
    if variable and not key:
        raise ModelError(
            "{model} needs an API key. Set {variable} in the environment.",
            model=settings.model,
            variable=variable,
        )
    if provider in _KEYS:
        options |= {"timeout": settings.timeout_secs, "max_retries": 2}
    try:
        if settings.base_url:
            options |= {"base_url": settings.base_url, **_client_options(key, str(provider))}
        elif key:
            options["api_key"] = key
        model: BaseChatModel = init_chat_model(name, **options)
    except ImportError as error:
        install = Text('In a checkout, run: pip install ".[{extra}]"', extra=provider)
        mend = install if provider in _EXTRAS else error
        raise ModelError(
            "{model} needs its provider's package. {mend}", model=settings.model, mend=mend
        ) from None
    except Exception as error:  # each provider has its own
        raise ModelError(
            "Cannot set up the model {model}: {error}. Write it as provider:name, as a Hugging "
            "Face owner/name, or as a folder.",
            model=settings.model,
            error=first_line(error),
        ) from None
    return model


def _client_options(key: str | None, provider: str) -> dict[str, Any]:
    """Returns the options with which a client sends this key, and nothing else of an account.

    Clients read keys, organisations, projects and whole headers from the environment, and have no
    setting that stops them. So each request is cleaned as it leaves.
    """
    sent = key or _NO_KEY
    header = {"X-Api-Key": sent} if provider == "anthropic" else {"Authorization": f"Bearer {sent}"}
    hooks = {"event_hooks": {"request": [_header_filter(header)]}}
    if provider == "ollama":
        return {"client_kwargs": {"headers": header}, "async_client_kwargs": hooks}
    proxy = os.environ.get(f"{provider.upper()}_PROXY") or None
    return {
        "api_key": sent,
        "default_headers": header,
        "http_async_client": import_module(provider).DefaultAsyncHttpxClient(proxy=proxy, **hooks),
        f"{provider}_proxy": None,
    }


def _header_filter(own: dict[str, str]) -> Callable[[Any], Awaitable[None]]:
    kept = {name.lower() for name in own}

    async def clean(request: Any) -> None:
        for name in [*request.headers]:
            if not (name in kept or name.startswith(_PROTOCOL_HEADERS)):
                del request.headers[name]

    return clean


def first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).split("\n")[0].rstrip(".")[:300]
