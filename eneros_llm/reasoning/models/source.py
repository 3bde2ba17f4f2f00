"""The site's chat model: which one, within what budget, and its failures in the user's terms."""

import asyncio
import re
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.runnables import Runnable

from eneros_llm.concurrency import no_heartbeat, on_worker, run_brief
from eneros_llm.config import LlmSettings
from eneros_llm.domain import EnerosError, ModelError
from eneros_llm.i18n import Text
from eneros_llm.memory import is_local
from eneros_llm.quotas import Meter
from eneros_llm.reasoning.models.local import LocalChatModel
from eneros_llm.reasoning.models.providers import first_line, remote_model

_HINTS = {
    401: Text("Check the API key. A base_url is sent only the one that [llm] api_key_env names"),
    403: Text("Check that the API key may use this model"),
    404: Text("Check [llm] model and base_url"),
    429: Text("It is limiting the rate of requests; wait, then ask again"),
}


Binding = Callable[[BaseChatModel], Runnable[LanguageModelInput, AIMessage]]


class Continuation(NamedTuple):
    text: str
    probability: float
    """How likely the model holds the text. It is 1 for a model that does not say."""


class ModelSource:
    """Builds the model on first use, so that a site which never chats never needs one."""

    def __init__(
        self, settings: LlmSettings, home: Path, given: BaseChatModel | None = None
    ) -> None:
        self.settings, self._model = settings, given
        name, folder = settings.model, home / Path(settings.model).expanduser()
        is_on_the_hub = ":" not in name and "/" in name
        if given is None and not settings.base_url and (folder.is_dir() or is_on_the_hub):
            path = str(folder) if folder.is_dir() else name
            self._model = LocalChatModel(model=path, precision=settings.precision)
        self.in_process = isinstance(self._model, LocalChatModel)
        self.guided = self.in_process if settings.guided is None else settings.guided
        self.name = str(getattr(given, "model", type(given).__name__)) if given else name
        self._lock = threading.Lock()

    def load(self, *, download: bool) -> BaseChatModel:
        with self._lock:
            model = self._model = self._model or remote_model(self.settings)
        if isinstance(model, LocalChatModel):
            if not (download or is_local(model.model)):
                raise ModelError(
                    "{model} has not been downloaded yet. `eneros ask` does so.", model=model.model
                )
            model.load()
        return model


class Reasoner:
    """One run's use of the model. All of the run's agents draw on the one budget."""

    def __init__(self, source: ModelSource, meter: Meter, by: str) -> None:
        self._source, self._meter, self._by = source, meter, by
        self.guided, self.name = source.guided, source.name
        self._calls, self._spent_secs = 0, 0.0

    async def reply(
        self,
        messages: Sequence[BaseMessage],
        tools: Sequence[dict[str, Any]],
        *,
        must_call: bool = False,
        download: bool = True,
    ) -> AIMessage:
        """Gets the model's next message. Time spent loading or awaiting approval is not counted."""
        choice: dict[str, Any] = {"tool_choice": "any"} if must_call else {}
        return await self._call(messages, lambda m: m.bind_tools(tools, **choice), download)

    async def continue_text(self, task: str, start: str, rest: str, pattern: str) -> Continuation:
        """Has the model finish the last line of `start + rest` with text that fits the pattern.

        `start` is the product's own text, and the same each time. A model on a server cannot be
        held to the pattern, so a reply of its that does not fit is returned as empty.
        """
        if self._source.in_process:
            begun = [HumanMessage(task), AIMessage(start + rest)]
            options: dict[str, Any] = {"pattern": rf" {pattern}\n", "stored": start}
            reply = await self._call(begun, lambda model: model.bind(**options))
        else:
            whole = f"{task}\nWrite only what follows the last line's arrow.\n\n{start}{rest}"
            reply = await self._call([HumanMessage(whole)], lambda model: model)
        text = reply.text.strip(" `\n").partition("\n")[0].rpartition("=>")[2].strip()
        is_held = self._source.in_process and text.count("(") == text.count(")")
        found = text if is_held or re.fullmatch(pattern, text) else ""
        return Continuation(found, reply.response_metadata.get("probability", 1))

    async def _call(
        self, messages: Sequence[BaseMessage], bind: Binding, download: bool = True
    ) -> AIMessage:
        settings = self._source.settings
        self._calls += 1
        if self._calls > settings.max_calls:
            raise ModelError(
                "The model did not finish in {most} calls. Ask for one thing at a time, or raise "
                "[llm] max_calls.",
                most=settings.max_calls,
            )
        await run_brief(partial(self._meter.admit_model_call, self._by))
        with no_heartbeat():
            model = await on_worker(partial(self._source.load, download=download))
            reply = await self._ask(model, messages, bind)
        used = reply.usage_metadata
        tokens = used["total_tokens"] if used else count_tokens_approximately([*messages, reply])
        await run_brief(partial(self._meter.count_tokens, tokens))
        return reply

    async def _ask(
        self, model: BaseChatModel, messages: Sequence[BaseMessage], bind: Binding
    ) -> AIMessage:
        settings, started = self._source.settings, time.monotonic()
        try:
            bound = bind(model)
            async with asyncio.timeout(settings.timeout_secs - self._spent_secs):
                # Not streamed to the caller: its words have not been checked yet.
                return await bound.ainvoke(list(messages), {"tags": ["nostream"]})
        except EnerosError:
            raise
        except TimeoutError:
            raise ModelError(
                "{name} did not answer within {timeout_secs:g} s. Ask again, or raise [llm] "
                "timeout_secs.",
                name=self.name,
                timeout_secs=settings.timeout_secs,
            ) from None
        except NotImplementedError:
            raise ModelError(
                "{name} cannot call tools. Choose a model that can.", name=self.name
            ) from None
        except Exception as error:  # each provider has its own
            raise ModelError(
                "{name} failed: {error}. {mend}.",
                name=self.name,
                error=first_line(error),
                mend=_hint(error, settings.base_url),
            ) from error
        finally:
            self._spent_secs += time.monotonic() - started


def _hint(error: Exception, url: str | None) -> Text:
    if mend := _HINTS.get(getattr(error, "status_code", 0)):
        return mend
    if url:
        return Text("Check that the server at {url} is up", url=url)
    return Text("Check that its server is up")
