"""Agents and models that do as they are told."""

from typing import ClassVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from eneros_llm import Agent, Outcome


class Proposes(Agent):
    authority = "operator"

    def __init__(self, name, *changes, allow_outage=False, **options):
        super().__init__(name, **options)
        self.changes, self.allow_outage = changes, allow_outage

    async def step(self, ctx):
        return Outcome.propose(self.changes, allow_outage=self.allow_outage)


class Notes(Agent):
    """Writes its name in a log each time it runs."""

    def __init__(self, name, log):
        super().__init__(name)
        self.log = log

    async def step(self, ctx):
        self.log.append(self.name)
        return Outcome(report={"saw": sorted(ctx.reports)})


class Crashes(Agent):
    async def step(self, ctx):
        raise RuntimeError("sensor unplugged")


class ScriptedModel(BaseChatModel):
    """Gives these replies in turn, and the last for ever.

    A (name, arguments) pair is a call, and a function is given the prompt and returns the reply.
    """

    replies: list
    prompts: list = []  # noqa: RUF012, as pydantic copies it
    offered: list = []  # noqa: RUF012
    _llm_type: ClassVar[str] = "scripted"

    def bind_tools(self, tools, **_):
        self.offered.append(
            [each["name"] if isinstance(each, dict) else each.name for each in tools]
        )
        return self

    def _generate(self, messages, *_, **__):
        reply = self.replies[min(len(self.prompts), len(self.replies) - 1)]
        self.prompts.append(messages)
        reply = reply(messages) if callable(reply) else reply
        if isinstance(reply, Exception):
            raise reply
        if isinstance(reply, tuple | list):
            calls = reply if isinstance(reply, list) else [reply]
            reply = AIMessage("", tool_calls=[{"name": n, "args": a, "id": "1"} for n, a in calls])
        message = AIMessage(reply) if isinstance(reply, str) else reply
        return ChatResult(generations=[ChatGeneration(message=message)])


def proposing(*changes):
    return "propose", {"changes": list(changes)}


def read_by(model, call=-1):
    """All the text of one of the model's prompts."""
    return "\n".join(message.text for message in model.prompts[call])


def says(*replies):
    return ScriptedModel(replies=list(replies))
