"""Says in the user's terms why a call of a model has failed."""

import os
import re
from collections.abc import Iterator
from typing import Any

from langchain_core.exceptions import (
    ContextOverflowError,
    IncompleteStreamError,
    ModelConnectionError,
    ModelTimeoutError,
)

from eneros_llm.config import ModelSettings
from eneros_llm.domain import ModelError
from eneros_llm.i18n import Text
from eneros_llm.reasoning.models.completions import broken_off

_BAD_KEY = Text("Check the API key. A base_url is sent only the one that [llm] api_key_env names")
_NO_CREDIT = Text("The account has no credit left. Add some, or choose another model")
_TOO_LONG = Text("The request is too long for its context. Start a new thread, or give it more")
_REJECTED = Text("It rejected the request. Check that the model takes tools and these settings")
_ITS_FAULT = Text("The fault is the server's. Check that it is up, or ask again later")
_TOO_SLOW = Text("It did not answer in time. Ask again, or raise [llm] timeout_secs")
_BY_STATUS = {
    401: _BAD_KEY,
    402: _NO_CREDIT,
    403: Text("Check that the API key may use this model"),
    404: Text("Check [llm] model and base_url"),
    408: _TOO_SLOW,
    413: _TOO_LONG,
    429: Text("It is limiting the rate of requests; wait, then ask again"),
}
_BY_WORDS = {
    "insufficient_quota": _NO_CREDIT,  # OpenAI, under 429
    "credit balance": _NO_CREDIT,  # Anthropic, under 400
    "credits are depleted": _NO_CREDIT,  # Gemini, under 429
    "Arrearage": _NO_CREDIT,  # DashScope, under 400
    "API_KEY_INVALID": _BAD_KEY,  # Gemini, under 400
    "exceed_context_size": _TOO_LONG,  # llama.cpp, under 400
    "maximum context length": _TOO_LONG,  # vLLM and DeepSeek, under 400
}
"""These causes share their status with others, so only the server's words tell them apart."""
_BODIES = ("body", "details", "error")
"""The SDKs of OpenAI and Anthropic, of Google and of Ollama keep an error's body in these."""
_NETWORK_ERRORS = {"TransportError", "ClientConnectionError"}
"""These are the base classes in httpx and aiohttp, which need not be installed."""


def explain_failure(error: Exception, name: str, settings: ModelSettings) -> ModelError:
    """Returns the error for what a provider's client has raised."""
    if isinstance(error, NotImplementedError):
        return ModelError("{name} cannot call tools. Choose a model that can.", name=name)
    if isinstance(error, IncompleteStreamError):
        return broken_off(name)
    causes = [*_causes(error)]
    said = next(filter(None, map(_servers_words, causes)), str(error))
    if key := os.environ.get(settings.api_key_env or ""):
        said = said.replace(key, "***")
    said = first_line(said or type(error).__name__)
    if mend := _mend(causes, settings.base_url):
        return ModelError("{name} failed: {error}. {mend}.", name=name, error=said, mend=mend)
    return ModelError("{name} failed: {error}.", name=name, error=said)


def is_outage(error: Exception) -> bool:
    """Tells whether a call failed for the provider or the account, and not for what was asked."""
    mend = _mend([*_causes(error)], None)
    return isinstance(error, IncompleteStreamError) or mend not in (None, _TOO_LONG, _REJECTED)


def refuses_streaming(error: Exception) -> bool:
    """Tells whether a call may have failed only because the model was asked to stream."""
    if isinstance(error, NotImplementedError):
        return True
    causes = [*_causes(error)]
    is_refused = next(filter(None, map(_status, causes)), None) in (400, 422, 501)
    return is_refused and any(re.search(r"\bstream", str(each), re.IGNORECASE) for each in causes)


def first_line(said: object) -> str:
    """Returns the start of an error's text, short enough to quote in a sentence."""
    return str(said).strip().split("\n")[0].rstrip(".")[:300]


def _mend(causes: list[BaseException], url: str | None) -> Text | None:
    def caused_by(*kinds: type) -> bool:
        return any(isinstance(cause, kinds) for cause in causes)

    whole = " ".join(f"{cause} {getattr(cause, 'body', '')}" for cause in causes)
    if mend := next((mend for words, mend in _BY_WORDS.items() if words in whole), None):
        return mend
    if caused_by(ContextOverflowError):
        return _TOO_LONG
    if status := next(filter(None, map(_status, causes)), None):
        return _BY_STATUS.get(status, _REJECTED if status < 500 else _ITS_FAULT)
    if caused_by(ModelTimeoutError, TimeoutError):
        return _TOO_SLOW
    classes = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    if not (caused_by(ModelConnectionError, ConnectionError) or classes & _NETWORK_ERRORS):
        return None
    if url:
        return Text("Check that the server at {url} is up", url=url)
    return Text("Check that its server is up")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _status(error: BaseException) -> int | None:
    given = (getattr(error, name, None) for name in ("status_code", "code"))
    return next((code for code in given if isinstance(code, int) and 400 <= code < 600), None)


def _servers_words(error: BaseException) -> str | None:
    """Returns the message in the body of an HTTP error, without the JSON around it."""
    body: Any = next(filter(None, (getattr(error, name, None) for name in _BODIES)), None)
    while isinstance(body, dict):
        body = body.get("error") or body.get("message")
    return body if isinstance(body, str) else None
