"""Calls an agent's model within its budget."""

import asyncio
import copy
import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphBubbleUp

from eneros_llm.concurrency import no_heartbeat, run_brief
from eneros_llm.config import ModelSettings
from eneros_llm.domain import EnerosError, ModelError
from eneros_llm.quotas import Meter
from eneros_llm.reasoning.models.completions import require_whole, without_thinking
from eneros_llm.reasoning.models.failures import explain_failure
from eneros_llm.reasoning.models.few_shot import as_turns, output_in
from eneros_llm.reasoning.models.local import LocalChatModel
from eneros_llm.reasoning.models.source import ChatModel, ModelSource, bind_each
from eneros_llm.reasoning.models.streaming import streamed_if_possible

CHOICE = "eneros:choice"
"""This tag marks a call in which a model only picks among what code has laid out."""

_AS_A_CHOICE: RunnableConfig = {"tags": ["nostream", CHOICE]}
_BUDGET_KEYS = {"max_calls", "timeout_secs"}


class Continuation(NamedTuple):
    text: str
    probability: float
    """How likely the model holds the text. It is 1 for a model that does not say."""


@dataclass
class Budget:
    """The calls and the time that one run has left, for one agent or for all the others."""

    limits: ModelSettings
    section: str
    """Where `eneros.toml` sets the limits."""
    calls: int = 0
    spent_secs: float = 0

    def count_call(self) -> None:
        self.calls += 1
        if self.calls > self.limits.max_calls:
            raise ModelError(
                "The model did not finish in {most} calls. Ask for one thing at a time, or raise "
                "{section} max_calls.",
                most=self.limits.max_calls,
                section=self.section,
            )


class Reasoner:
    """One run's use of a model. The agents that have no budget of their own share one."""

    def __init__(self, source: ModelSource, meter: Meter, by: str) -> None:
        self.source, self._meter, self._by = source, meter, by
        self.budget = Budget(source.settings, "[llm]")
        self._of_agents: dict[str, Budget] = {}

    @property
    def name(self) -> str:
        return self.source.name

    def for_agent(self, name: str, own: Mapping[str, Any], model: ChatModel | None) -> Self:
        """Returns the run's reasoner for an agent, with its own settings and model."""
        twin, section = copy.copy(self), f"[agents.{name}]"
        twin.source = self.source.for_agent(own, model, section)
        if own.keys() & _BUDGET_KEYS:
            twin.budget = self._of_agents.setdefault(name, Budget(twin.source.settings, section))
        return twin

    async def model(self, *, download: bool = True) -> ChatModel:
        """Returns the loaded model. The time that this takes is not counted."""
        with no_heartbeat():
            return await self.source.ready(download=download)

    async def call(
        self, ask: Callable[[], Awaitable[AIMessage]], messages: Sequence[BaseMessage]
    ) -> AIMessage:
        """Awaits one reply to the messages, within the budget and the quota.

        Raises:
            ModelError: The budget is spent, the provider has failed, or the reply is not whole.
        """
        await run_brief(self.admit_call)
        with no_heartbeat():
            reply = await self._in_time(ask)
        await run_brief(partial(self.count_tokens, reply, messages))
        require_whole(reply, self.name)
        if isinstance(reply.content, str):
            reply = reply.model_copy(update={"content": without_thinking(reply.content)})
        return reply

    def admit_call(self) -> None:
        self.budget.count_call()
        self._meter.admit_model_call(self._by)

    def count_tokens(self, reply: AIMessage, messages: Sequence[BaseMessage]) -> None:
        used = reply.usage_metadata
        tokens = used["total_tokens"] if used else count_tokens_approximately([*messages, reply])
        self._meter.count_tokens(tokens)

    async def choose(
        self, messages: Sequence[BaseMessage], function: dict[str, Any], *, download: bool = True
    ) -> dict[str, Any]:
        """Returns the arguments with which the model calls the function, or none if it does not.

        Only a model in this process is forced to call it, as some providers refuse or ignore that.
        """
        forced: dict[str, Any] = {"tool_choice": "any"} if self.source.in_process else {}
        if not forced:
            messages = [*messages, HumanMessage(f"Answer by calling {function['name']}.")]
        reply = await self._ask(messages, lambda m: m.bind_tools([function], **forced), download)
        return next((c["args"] for c in reply.tool_calls if c["name"] == function["name"]), {})

    async def continue_text(self, task: str, start: str, rest: str, pattern: str) -> Continuation:
        """Has the model finish the last line of `start + rest` with text that fits the pattern.

        `start` is the product's own text, and the same each time. A model on a server cannot be
        held to the pattern, so a reply of its that does not fit is returned as empty.
        """
        turns, begun = as_turns(task, start, rest), [HumanMessage(task), AIMessage(start + rest)]

        def bind(model: BaseChatModel) -> ChatModel:
            if not isinstance(model, LocalChatModel):
                return model
            return (lambda _: begun) | model.bind(pattern=rf" {pattern}\n", stored=start)

        reply = await self._ask(turns, bind)
        text = output_in(reply.text)
        is_local = self.source.in_process and "probability" in reply.response_metadata
        is_held = is_local and text.count("(") == text.count(")")
        found = text if is_held or re.fullmatch(pattern, text) else ""
        return Continuation(found, reply.response_metadata.get("probability", 1))

    async def _ask(
        self,
        messages: Sequence[BaseMessage],
        bind: Callable[[BaseChatModel], ChatModel],
        download: bool = True,
    ) -> AIMessage:
        model = await self.model(download=download)
        return await self.call(
            lambda: bind_each(model, bind).ainvoke(list(messages), _AS_A_CHOICE), messages
        )

    async def _in_time(self, ask: Callable[[], Awaitable[AIMessage]]) -> AIMessage:
        budget, started = self.budget, time.monotonic()
        try:
            async with asyncio.timeout(budget.limits.timeout_secs - budget.spent_secs):
                return await streamed_if_possible(ask)
        except (EnerosError, GraphBubbleUp):
            raise
        except TimeoutError:
            raise ModelError(
                "{name} did not answer within {timeout_secs:g} s. Ask again, or raise {section} "
                "timeout_secs.",
                name=self.name,
                timeout_secs=budget.limits.timeout_secs,
                section=budget.section,
            ) from None
        except Exception as error:  # each provider has its own
            raise explain_failure(error, self.name, self.source.settings) from error
        finally:
            budget.spent_secs += time.monotonic() - started
