"""The functions by which an LLM agent publishes, requests and replies with typed messages."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.reasoning.functions import (
    description_of,
    read_typed,
    require_among,
    schema_of,
)
from eneros_llm.domain import Delegation, InputError, Message, plain
from eneros_llm.i18n import Text
from eneros_llm.messaging.requests import MAX_TIMEOUT_SECS
from eneros_llm.messaging.wire import pack
from eneros_llm.reasoning import AgentTurn, Function

Kind = type[Message]

_TO = "to_agent"
_LONGEST_NAME = 64


@dataclass(frozen=True)
class Protocols:
    """The messages that an agent's model may write. Each request is paired with its reply."""

    publishes: tuple[Kind, ...]
    requests: Mapping[Kind, Kind]
    replies: Mapping[Kind, Kind]

    def __bool__(self) -> bool:
        return bool(self.publishes or self.requests or self.replies)

    def functions(self, ctx: AgentContext, turn: AgentTurn) -> Iterator[Function]:
        yield from (_publishing(ctx, turn, kind) for kind in self.publishes)
        for kind, reply in self.requests.items():
            known = ctx.step_info.teammates.items()
            mates = {name: each for name, each in known if issubclass(kind, each.subscribes)}
            if mates:
                yield _requesting_in_team(turn, kind, mates)
            elif not ctx.step_info.is_in_team:
                yield _requesting_on_bus(ctx, turn, kind, reply)
        envelope = ctx.step_info.envelope
        if envelope and (envelope.request or ctx.step_info.reply):
            asked = (r for kind, r in self.replies.items() if isinstance(envelope.message, kind))
            if owed := next(asked, None):
                yield _replying(ctx, turn, owed)


def _publishing(ctx: AgentContext, turn: AgentTurn, kind: Kind) -> Function:
    async def run(given: dict[str, Any]) -> str:
        await ctx.bus.publish(read_typed(kind, given, turn))
        return "Published."

    about = f"Tell the agents that subscribe to it. {description_of(kind)}"
    return Function(_name("publish", kind), about.strip(), schema_of(kind), run)


def _replying(ctx: AgentContext, turn: AgentTurn, kind: Kind) -> Function:
    async def run(given: dict[str, Any]) -> str:
        if name in turn.notes.fulfilled:
            return "You have replied already."
        ctx.reply(reply := read_typed(kind, given, turn))
        turn.notes.summaries.append(Text("Replied: {reply}", reply=reply.model_dump_json()))
        if ctx.step_info.reply and not any(tool.is_planner for tool in turn.tools.values()):
            turn.notes.answer = None if turn.all_owed[1:] else turn.tool_summaries()
        return "Sent."

    name, about = _name("reply", kind), f"Reply to {ctx.sender or 'the request'}, who waits."
    # On the bus, a request that is unanswered when its step ends is declined.
    is_first = not ctx.step_info.reply
    about = f"{about} {description_of(kind)}".strip()
    return Function(name, about, schema_of(kind), run, is_required=True, precedes_plans=is_first)


def _requesting_in_team(turn: AgentTurn, kind: Kind, mates: Mapping[str, Any]) -> Function:
    async def run(given: dict[str, Any]) -> Delegation:
        fields = dict(given)
        only = next(iter(mates)) if len(mates) == 1 else None
        to = require_among(fields.pop(_TO, None) or only, mates)
        packed = pack(read_typed(kind, fields, turn), sender=turn.agent).decode()
        task = f"Consider the {kind.__name__} that {turn.agent} sends you, and reply to it."
        return Delegation(to=to, task=task, message=packed)

    return _requesting(kind, run, {"type": "string", "enum": [*mates]}, must_name=len(mates) > 1)


def _requesting_on_bus(ctx: AgentContext, turn: AgentTurn, kind: Kind, reply: Kind) -> Function:
    async def run(given: dict[str, Any]) -> str:
        fields = dict(given)
        to = str(named) if (named := fields.pop(_TO, None)) else None
        message = read_typed(kind, fields, turn)
        secs = min(turn.reasoner.budget.limits.timeout_secs, MAX_TIMEOUT_SECS)
        with ctx.roster.asking(turn.agent, to) as waiting_for_me:
            if waiting_for_me:
                raise InputError(
                    "{name} is waiting for you, and cannot answer now.", name=waiting_for_me
                )
            replies = await ctx.bus.request_all(message, reply, to=to, timeout=secs)
        told = {"replies": dict(replies), "no reply": replies.missing}
        return json.dumps(plain(told), ensure_ascii=False)

    whom = {"type": "string", "description": "Leave it out to ask all who take this request"}
    return _requesting(kind, run, whom, must_name=False)


def _requesting(kind: Kind, run: Any, whom: dict[str, Any], *, must_name: bool) -> Function:
    schema = schema_of(kind)
    schema["properties"] = {_TO: whom, **schema["properties"]}
    schema["required"] = [*[_TO] * must_name, *schema.get("required", ())]
    about = f"Ask another agent, and get its reply. {description_of(kind)}".strip()
    return Function(_name("request", kind), about, schema, run, informs=True)


def _name(verb: str, kind: Kind) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", kind.__name__).lower()
    return f"{verb}_{words.removesuffix(f'_{verb}')}"[:_LONGEST_NAME]
