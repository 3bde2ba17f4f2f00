"""Which chat model a site or an agent has. It is built when it is first used."""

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
from eneros_llm.domain import ModelError
from eneros_llm.memory import is_local
from eneros_llm.reasoning.models.local import LocalChatModel
from eneros_llm.reasoning.models.providers import remote_model

ChatModel = Runnable[Any, Any]
"""A LangChain chat model, alone or under `bind`, `with_retry` and `with_fallbacks`."""


class ModelSource:
    """Builds the model on first use, so that a site which never chats never needs one."""

    def __init__(self, settings: ModelSettings, home: Path, given: ChatModel | None = None) -> None:
        self.settings, self._home, self._given, self._model = settings, home, given, given
        name, folder = settings.model, home / Path(settings.model).expanduser()
        is_on_the_hub = ":" not in name and "/" in name
        if given is None and not settings.base_url and (folder.is_dir() or is_on_the_hub):
            path = str(folder) if folder.is_dir() else name
            self._model = LocalChatModel(model=path, precision=settings.precision)
        self.in_process = isinstance(self._model, LocalChatModel)
        self.guided = self.in_process if settings.guided is None else settings.guided
        self.name = _name_of(given) if given else name
        self._of_agents: dict[tuple[int, str], ModelSource] = {}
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
                site = site.model_copy(update={"guided": None})
            self._of_agents[key] = ModelSource(site.overridden(own, name), self._home, given)
        return self._of_agents[key]

    async def ready(self, *, download: bool) -> ChatModel:
        """Returns the model, loaded and fit for use on the running event loop."""
        return await on_worker(partial(self.load, download=download))

    def load(self, *, download: bool) -> ChatModel:
        with self._lock:
            model = self._model = self._model or remote_model(self.settings)
        if isinstance(model, LocalChatModel):
            if not (download or is_local(model.model)):
                raise ModelError(
                    "{model} has not been downloaded yet. `eneros ask` does so.", model=model.model
                )
            model.load()
        return model


def bind_each(model: ChatModel, bind: Callable[[BaseChatModel], ChatModel]) -> ChatModel:
    """Binds each chat model under a model's retries and fallbacks, and keeps those around it."""
    if isinstance(model, RunnableWithFallbacks):
        first, *others = (bind_each(each, bind) for each in model.runnables)
        return model.model_copy(update={"runnable": first, "fallbacks": others})
    if isinstance(model, RunnableRetry | RunnableBinding):
        return model.model_copy(update={"bound": bind_each(model.bound, bind)})
    return bind(cast(BaseChatModel, model))


def _name_of(model: ChatModel) -> str:
    while isinstance(model, RunnableWithFallbacks | RunnableRetry | RunnableBinding):
        model = model.runnable if isinstance(model, RunnableWithFallbacks) else model.bound
    return str(getattr(model, "model", type(model).__name__))
