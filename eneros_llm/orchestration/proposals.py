"""The graph that takes a supervised agent's proposal to the gate."""

from eneros_llm.agents import AgentContext, Outcome
from eneros_llm.domain import Proposer
from eneros_llm.orchestration.layout import Flow, Layout
from eneros_llm.orchestration.tasks import Perform, Task

PROPOSAL = "proposal"
_STEP = "propose"


async def _agent_is_gone(ctx: AgentContext) -> Outcome:
    return Outcome.fail(f"{ctx.proposer.name} is not running here, so it cannot plan again")


class ProposalFlow(Flow):
    """One step, whose first outcome is given. If a device sticks, the agent is stepped again."""

    def __init__(
        self, proposer: Proposer, first: Outcome | None = None, again: Perform = _agent_is_gone
    ) -> None:
        super().__init__(PROPOSAL)

        async def perform(ctx: AgentContext) -> Outcome:
            return first if first and not ctx.earlier else await again(ctx)

        self._add(_STEP, lambda _: Task(proposer, perform, gated=True))

    def _layout(self) -> Layout:
        return Layout([_STEP], {_STEP: []}, lambda *_: [])
