"""The middleware that carries the state of a user's middleware across each trip to the gate."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState
from langgraph.runtime import Runtime
from pydantic import JsonValue, TypeAdapter, ValidationError

from eneros_llm.reasoning.loop.turn import AgentTurn

_JSON = TypeAdapter[JsonValue](JsonValue)


class KeptStateMiddleware(AgentMiddleware[AgentState[Any], AgentTurn]):
    """Keeps what JSON can hold, such as a limit's count, as the loop ends at each proposal."""

    async def abefore_agent(
        self, state: AgentState[Any], runtime: Runtime[AgentTurn]
    ) -> dict[str, Any] | None:
        turn = runtime.context
        return turn.notes.middleware_state.get(turn.agent) or None

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[AgentTurn]) -> None:
        own = (key for key in state.keys() - AgentState.__annotations__.keys())
        kept = {key: value for key in own if _is_json(value := dict(state)[key])}
        runtime.context.notes.middleware_state[runtime.context.agent] = kept


def _is_json(value: object) -> bool:
    try:
        _JSON.validate_python(value)
    except ValidationError:
        return False
    return True
