"""An operator's command, on the same road as any agent's proposal."""

from pydantic import BaseModel

from eneros_llm.agents import Agent, AgentContext, Outcome
from eneros_llm.domain import Change
from eneros_llm.orchestration import Workflow


class Command(BaseModel):
    changes: list[Change]
    allow_outage: bool = False


class Operator(Agent):
    authority = "supervisor"
    _origin = "operator"

    async def step(self, ctx: AgentContext) -> Outcome:
        return Outcome.propose(ctx.input["changes"], allow_outage=ctx.input["allow_outage"])


def act() -> Workflow:
    return Workflow("act", inputs=Command).step("command", Operator())
