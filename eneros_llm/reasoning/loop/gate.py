"""The middleware that runs a model's calls, and leaves the loop for the gate with their plans."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ToolCallRequest, hook_config
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.runtime import Runtime
from langgraph.types import Command

from eneros_llm.reasoning.loop.calls import answer_without_running, run_call
from eneros_llm.reasoning.loop.turn import AgentTurn

Result = ToolMessage | Command[Any]


class GateMiddleware(AgentMiddleware[AgentState[Any], AgentTurn]):
    """Keeps every change out of the loop. A planner's call only yields a proposal.

    Once a reply has one, the loop ends, and the step's own project node comes next.
    """

    @hook_config(can_jump_to=["tools", "end"])
    async def abefore_model(
        self, state: AgentState[Any], runtime: Runtime[AgentTurn]
    ) -> dict[str, Any] | None:
        turn = runtime.context
        turn.keep(state["messages"])
        if turn.is_over:
            return {"jump_to": "end"}
        if turn.notes.unanswered:
            return {"jump_to": "tools"}
        turn.notes.replies += 1
        return None

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        turn: AgentTurn = request.runtime.context  # type: ignore[assignment]
        call = request.tool_call
        if request.tool:  # a user's middleware has brought it
            return await handler(request)
        if (said := answer_without_running(turn, call)) is not None:
            return ToolMessage(said, tool_call_id=call["id"], name=call["name"])
        about = (turn.functions.get(call["name"]) or turn.tools[call["name"]]).description
        tool = _Call(
            name=call["name"],
            description=about,
            metadata={"agent": turn.agent},
            run_with=lambda arguments: run_call(turn, {**call, "args": arguments}),
        )
        return await handler(request.override(tool=tool))


class _Call(BaseTool):
    """One call as a LangChain tool, so that callbacks and a user's middleware see it."""

    args_schema: Any = {"type": "object"}  # noqa: RUF012, as pydantic copies it
    run_with: Callable[[dict[str, Any]], Awaitable[str]]

    def _run(self, /, **arguments: Any) -> str:
        raise NotImplementedError

    async def _arun(self, /, **arguments: Any) -> str:
        return await self.run_with(arguments)
