"""The flow that takes the proposal of a supervised agent or of a seat to the gate."""

from typing import NamedTuple

from langgraph.config import get_config

from eneros_llm.agents import AgentContext, Outcome
from eneros_llm.domain import Proposal, Proposer
from eneros_llm.i18n import Text, joined
from eneros_llm.orchestration.flows.base import FlowBase, FlowShape
from eneros_llm.orchestration.flows.tasks import AsyncStep, Task
from eneros_llm.reasoning import ModelUse

PROPOSAL = "proposal"
SUBMISSION = "__eneros_submission"
"""The key of a run's configuration that holds its `Submission`, in the process that began it."""
STEP = "propose"


class Submission(NamedTuple):
    """What an agent's step returned, and how to step the agent again if it is to go on."""

    outcome: Outcome
    step_again: AsyncStep
    use: ModelUse | None = None
    """What the step asked of models."""


class ProposalFlow(FlowBase):
    """One gated step on an agent's authority. One compiled graph serves all its proposals."""

    def __init__(self, proposer: Proposer) -> None:
        super().__init__(PROPOSAL)
        self._add(STEP, lambda _: Task(proposer, _step_again, gated=True, at_once=_propose))

    def shape(self) -> FlowShape:
        return FlowShape([STEP], {STEP: []}, lambda *_: [])


def _propose(ctx: AgentContext, use: ModelUse) -> Outcome | None:
    """Returns the step's outcome, or None if its agent is to be stepped again."""
    submission, earlier = _submission(), ctx.earlier
    if submission and earlier:
        return None
    if submission:
        use.add(submission.use)
        return submission.outcome
    if "malformed" in ctx.input:
        return Outcome(status="rejected", reason=ctx.input["malformed"])
    if ctx.input and not earlier:  # a seat's, or that of a process which has died
        asked = ctx.input["proposal"]
        return Outcome(proposal=Proposal(**asked), report={"asked": asked.get("changes", [])})
    if earlier.get("status") == "success":
        return Outcome()
    if ctx.proposer.origin == "model":
        return Outcome(status="rejected", reason=joined(earlier.get("reasons", ()), "; "))
    return Outcome.fail(
        Text("{agent} is not running here, so it cannot plan again", agent=ctx.proposer.name)
    )


async def _step_again(ctx: AgentContext) -> Outcome:
    submission = _submission()
    assert submission
    return await submission.step_again(ctx)


def _submission() -> Submission | None:
    found: Submission | None = get_config()["configurable"].get(SUBMISSION)
    return found
