"""A planner drafts the relief of an overload, and a critic reviews it before it is committed.

python graphs/planner_critic.py
"""

from pathlib import Path

from pydantic import BaseModel, Field

from eneros_llm import AgentContext, Commit, ReasoningAgent, Site, Workflow


class Review(BaseModel):
    """Your review of the draft."""

    why: str = Field(description="One sentence")
    approved: bool


def is_approved(ctx: AgentContext) -> bool:
    return bool(ctx.reports["review"]["structured_response"]["approved"])


planner = ReasoningAgent(
    "planner",
    "Plan the relief of the grid's overloads.",
    ["relieve_violations", "optimal_power_flow"],
    authority="operator",
    guided=False,
)
critic = ReasoningAgent(
    "critic",
    "Review the planner's draft. Approve it if its verdict has no limits_broken_after.",
    response_format=Review,
)
workflow = (
    Workflow("planner_critic")
    .step("plan", planner, draft=True)
    .step("review", critic, read_only=True)
    .loop("plan", until=is_approved, max_rounds=3)
    .step("commit", Commit("plan"))
)

site = Site.open(Path(__file__).with_name("teams.toml"), grid="case30")
graph = site.graph(workflow, checkpoints=False)

if __name__ == "__main__":
    run = site.run(workflow, progress=print)
    if run.pending and input(f"{run.answer}\nApprove? [y/N] ") == "y":
        run = site.approve(run.pending.id)
    print(run.status, run.answer, run.usage, sep="\n")
