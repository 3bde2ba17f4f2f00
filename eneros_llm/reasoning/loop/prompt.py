"""The middleware that gives the model its role and its tools."""

import json
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage

from eneros_llm.reasoning.loop.turn import AgentTurn
from eneros_llm.reasoning.models.local import tool_call_message
from eneros_llm.reasoning.request import prompts
from eneros_llm.tools.builtin import short_list

Request = ModelRequest[AgentTurn]
Handler = Callable[[Request], Awaitable[ModelResponse[Any]]]


class PromptMiddleware(AgentMiddleware[AgentState[Any], AgentTurn]):
    """Sets the model, the system prompt and the tools of each call, and signs the reply."""

    async def awrap_model_call(self, request: Request, handler: Handler) -> ModelResponse[Any]:
        turn = request.runtime.context
        system = prompts.system_prompt(
            turn.role,
            turn.request,
            turn.place,
            in_chat=turn.in_chat,
            drafts=turn.drafts,
            calculates="calculate" in turn.tools or bool(turn.colleagues),
        )
        request = request.override(
            model=cast(BaseChatModel, await turn.reasoner.model()),
            system_message=SystemMessage(system),
            tools=[*_offered(turn), *request.tools],
        )
        # Some providers refuse a forced choice, so only a model in this process is held to one.
        if turn.notes.is_corrected and (owed := turn.owed) and turn.reasoner.source.in_process:
            request = request.override(tools=[owed.schema()], tool_choice="any")
        response = await handler(request)
        return replace(response, result=[_signed(each, turn) for each in response.result])


def _offered(turn: AgentTurn) -> list[dict[str, Any]]:
    offered = [prompts.function_schema(tool) for tool in short_list(turn.tools).values()]
    offered += [each.schema() for each in turn.functions.values()]
    others = {n: c.role for n, c in (turn.colleagues or {}).items() if n != turn.agent}
    offered += [prompts.hand_off_schema(others)] if others else []
    return [*offered, prompts.cannot_schema(), *(prompts.waiting_schemas() if turn.in_chat else ())]


def _signed(reply: BaseMessage, turn: AgentTurn) -> BaseMessage:
    """Returns a reply whose ids are its own, as some servers repeat ids or leave them out."""
    if not isinstance(reply, AIMessage):
        return reply
    known, calls = json.dumps(turn.notes.messages), reply.tool_calls
    ids = {call["id"] for call in calls if call["id"] and f'"{call["id"]}"' not in known}
    if len(ids) < len(calls):
        reply = reply.model_copy(update={"tool_calls": tool_call_message(calls).tool_calls})
    if not reply.id or reply.id in turn.notes.authors:
        reply = reply.model_copy(update={"id": secrets.token_hex(8)})
    turn.notes.authors[str(reply.id)] = turn.agent, turn.reasoner.name
    return reply
