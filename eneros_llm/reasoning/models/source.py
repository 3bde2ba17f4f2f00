"""Which chat model a site or an agent has. It is built when it is first used."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableBinding, RunnableWithFallbacks
from langchain_core.runnables.retry import RunnableRetry

from eneros_llm.concurrency import on_worker
from eneros_llm.config import ModelSettings
from eneros_llm.config.models import ModelChoice
from eneros_llm.domain import ModelError
from eneros_llm.memory import is_local
from eneros_llm.reasoning.models.loading import watched_load
from eneros_llm.reasoning.models.local import LocalChatModel
from eneros_llm.reasoning.models.providers import clients

ChatModel = Runnable[Any, Any]
"""A LangChain chat model, alone or under `bind`, `with_retry` and `with_fallbacks`."""

_RETRIES = 2
_FIELD_NAMES = {"max_tokens": ("max_tokens", "max_output_tokens", "num_predict")}


class ModelSource:
    """Builds the model on first use, so that a site which never chats never needs one."""

    def __init__(self, settings: ModelSettings, home: Path, given: ChatModel | None = None) -> None:
        self.settings, self._home, self._given = settings, home, given
        if given is None:
            self.in_process, self.name = bool(self._weights(settings)), settings.model
        else:
            first = _first(given)
            self.in_process = isinstance(first, LocalChatModel)
            self.name = str(getattr(first, "model", type(first).__name__))
        self.guided = self.in_process if settings.guided is None else settings.guided
        self._of_agents: dict[tuple[int, str], ModelSource] = {}
        self._of_loops: dict[asyncio.AbstractEventLoop | None, ChatModel] = {}
        self._lock = threading.Lock()

    def for_agent(
        self, own: Mapping[str, Any], given: ChatModel | None, name: str
    ) -> "ModelSource":
        """Returns the source for an agent that has settings or a model of its own."""
        if "model" in own or "base_url" in own:
            given = None
        elif given is None:
            given = self._given
        if not own and given is self._given:
            return self
        key = id(given), repr(sorted(own.items()))
        if key not in self._of_agents:
            site = self.settings
            if given is not self._given:
                site = site.budget_only() if given else site.model_copy(update={"guided": None})
            self._of_agents[key] = ModelSource(site.overridden(own, name), self._home, given)
        return self._of_agents[key]

    async def ready(self, *, download: bool) -> ChatModel:
        """Returns the model, loaded and fit for use on the running event loop."""
        loop = asyncio.get_running_loop()
        return await on_worker(partial(self.load, download=download, loop=loop))

    def load(self, *, download: bool, loop: asyncio.AbstractEventLoop | None = None) -> ChatModel:
        """Returns the model. Each event loop gets its own, as connections belong to one loop."""
        with self._lock:
            for closed in [each for each in self._of_loops if each and each.is_closed()]:
                del self._of_loops[closed]
            if loop not in self._of_loops:
                self._of_loops[loop] = self.build()
            model = self._of_loops[loop]
        if isinstance(first := _first(model), LocalChatModel):
            if not (download or _is_at_hand(first)):
                raise ModelError(
                    "{model} has not been downloaded yet. `eneros ask` does so.", model=first.model
                )
            first.load()
        if isinstance(model, RunnableWithFallbacks) and not download:
            others = [each for each in model.fallbacks if _is_at_hand(_first(each))]
            return model.model_copy(update={"fallbacks": others})
        return model

    def build(self) -> ChatModel:
        """Returns a new client for the model. One in this process loads at its first call."""
        settings, fallbacks = self.settings, self.settings.fallback_choices()
        # A server that hangs must leave the next one some of the time.
        timeout_secs = settings.timeout_secs / (1 + len(fallbacks))

        def build(choice: ModelChoice, is_last: bool) -> ChatModel:
            if path := self._weights(choice):
                return _local_model(choice, path)
            with watched_load(is_local=False):
                return clients.remote_model(choice, timeout_secs, _RETRIES if is_last else 0)

        if self._given is None:
            first = build(settings, not fallbacks)
        else:
            first = bind_each(self._given, lambda each: clients.adapted(_sampling(each, settings)))
        others = [build(each, each is fallbacks[-1]) for each in fallbacks]
        return first.with_fallbacks(others) if others else first

    def _weights(self, choice: ModelChoice) -> str | None:
        """Returns the folder or the Hugging Face name of a model that runs in this process."""
        name, folder = choice.model, self._home / Path(choice.model).expanduser()
        if choice.base_url:
            return None
        return str(folder) if folder.is_dir() else name if ":" not in name and "/" in name else None


def bind_each(model: ChatModel, bind: Callable[[BaseChatModel], ChatModel]) -> ChatModel:
    """Binds each chat model under a model's retries and fallbacks, and keeps those around it."""
    if isinstance(model, RunnableWithFallbacks):
        first, *others = (bind_each(each, bind) for each in model.runnables)
        return model.model_copy(update={"runnable": first, "fallbacks": others})
    if isinstance(model, RunnableRetry | RunnableBinding):
        return model.model_copy(update={"bound": bind_each(model.bound, bind)})
    return bind(cast(BaseChatModel, model))


def _first(model: ChatModel) -> ChatModel:
    """Returns the chat model that is tried first."""
    while isinstance(model, RunnableWithFallbacks | RunnableRetry | RunnableBinding):
        model = model.runnable if isinstance(model, RunnableWithFallbacks) else model.bound
    return model


def _is_at_hand(model: ChatModel) -> bool:
    return not isinstance(model, LocalChatModel) or is_local(model.model)


def _local_model(choice: ModelChoice, path: str) -> LocalChatModel:
    clients.check_options(choice, LocalChatModel)
    own = {"model": path, "precision": choice.precision}
    try:
        return LocalChatModel(**choice.sampling() | choice.options | own)
    except ValueError as error:
        raise clients.unusable_options(choice, error) from None


def _sampling(model: BaseChatModel, choice: ModelChoice) -> BaseChatModel:
    """Returns a user's model with those of the sampling settings that its class has."""
    update = {
        field: value
        for key, value in choice.sampling().items()
        for field in _FIELD_NAMES.get(key, (key,))
        if field in getattr(type(model), "model_fields", ())
    }
    return model.model_copy(update=update) if update else model
