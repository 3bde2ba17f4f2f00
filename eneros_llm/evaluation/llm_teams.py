"""Two ready-made LLM teams, which take any task on the site's model with the task's tools."""

from collections.abc import Callable

from pydantic import BaseModel, Field

from eneros_llm.agents import Agent, AgentContext, ReasoningAgent
from eneros_llm.evaluation.tasks import Task
from eneros_llm.orchestration import Commit, FlowBase, Workflow

_ROLE = "Do what the request asks, with your tools."
_PLANNER = f"{_ROLE} Only one draft is carried out, so make all its planning calls in one reply."
_CRITIC = (
    "Review the planner's work on the request. Approve it unless the gate would reject its draft, "
    "or the draft does not serve the request."
)


class Review(BaseModel):
    """Your review of the planner's work."""

    why: str = Field(description="One sentence")
    approved: bool


def _operator(name: str, role: str, task: Task) -> ReasoningAgent:
    return ReasoningAgent(name, role, task.tools, authority="operator", guided=False)


def one_agent(task: Task) -> Agent:
    return _operator("agent", _ROLE, task)


def planner_and_critic(task: Task) -> FlowBase:
    def is_approved(ctx: AgentContext) -> bool:
        return bool(ctx.reports["review"]["structured_response"]["approved"])

    return (
        Workflow("planner_critic")
        .step("plan", _operator("planner", _PLANNER, task), draft=True)
        .step("review", ReasoningAgent("critic", _CRITIC, response_format=Review), read_only=True)
        .loop("plan", until=is_approved, max_rounds=2)
        .step("commit", Commit("plan"))
    )


LLM_TEAMS: dict[str, Callable[[Task], Agent | FlowBase]] = {
    "agent": one_agent,
    "planner_critic": planner_and_critic,
}
