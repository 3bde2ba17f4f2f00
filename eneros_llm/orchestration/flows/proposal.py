"""The graph that takes a supervised agent's proposal to the gate."""

from eneros_llm.agents import AgentContext, Outcome
from eneros_llm.domain import Proposal, Proposer
from eneros_llm.orchestration.flows.base import FlowBase, FlowShape
from eneros_llm.orchestration.flows.tasks import Perform, Task

PROPOSAL = "proposal"
_STEP = "propose"


async def _agent_is_gone(ctx: AgentContext) -> Outcome:
    return Outcome.fail(f"{ctx.proposer.name} is not running here, so it cannot plan again")


class ProposalFlow(FlowBase):
    """One step, whose first outcome is given. If a device sticks, the agent is stepped again."""

    def __init__(
        self, proposer: Proposer, first: Outcome | None = None, again: Perform = _agent_is_gone
    ) -> None:
        super().__init__(PROPOSAL)

        async def perform(ctx: AgentContext) -> Outcome:
            if ctx.earlier or not (first or ctx.input):
                return await again(ctx)
            # The run's input has it too, for the process that takes over from one that has died.
            return first or Outcome.propose(Proposal(**ctx.input["proposal"]))

        self._add(_STEP, lambda _: Task(proposer, perform, gated=True))

    def _layout(self) -> FlowShape:
        return FlowShape([_STEP], {_STEP: []}, lambda *_: [])
