"""The flow that takes a supervised agent's proposal to the gate."""

from typing import NamedTuple

from langgraph.config import get_config

from eneros_llm.agents import AgentContext, Outcome
from eneros_llm.domain import Proposal, Proposer
from eneros_llm.i18n import Text
from eneros_llm.orchestration.flows.base import FlowBase, FlowShape
from eneros_llm.orchestration.flows.tasks import AsyncStep, Task

PROPOSAL = "proposal"
SUBMISSION = "__eneros_submission"
"""The key of a run's configuration that holds its `Submission`, in the process that began it."""
_STEP = "propose"


class Submission(NamedTuple):
    """What an agent's step returned, and how to step the agent again if a device sticks."""

    outcome: Outcome
    step_again: AsyncStep


class ProposalFlow(FlowBase):
    """One gated step on an agent's authority. One compiled graph serves all its proposals."""

    def __init__(self, proposer: Proposer) -> None:
        super().__init__(PROPOSAL)
        self._add(_STEP, lambda _: Task(proposer, _propose, gated=True))

    def shape(self) -> FlowShape:
        return FlowShape([_STEP], {_STEP: []}, lambda *_: [])


async def _propose(ctx: AgentContext) -> Outcome:
    submission: Submission | None = get_config()["configurable"].get(SUBMISSION)
    if submission:
        return await submission.step_again(ctx) if ctx.earlier else submission.outcome
    if ctx.input and not ctx.earlier:  # this process takes over from one that has died
        return Outcome.propose(Proposal(**ctx.input["proposal"]))
    return Outcome.fail(
        Text("{agent} is not running here, so it cannot plan again", agent=ctx.proposer.name)
    )
