"""What a model can call besides the grid's tools: to delegate, to send a message, to answer."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from eneros_llm.domain import Delegation


@dataclass(frozen=True)
class Function:
    """A function that is offered to a model. Its arguments are checked by `run`."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    """The JSON schema of its arguments."""
    run: Callable[[dict[str, Any]], Awaitable[str | Delegation]]
    """Returns what the model is told, or the task whose result it is told later."""
    is_required: bool = False
    """Whether the agent must call it before it ends."""
    precedes_plans: bool = False
    """Whether the agent must call it before it proposes."""
    informs: bool = False
    """Whether its result says what another agent has found, and so is a source of figures."""

    def schema(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}
