"""The units that are not an agent's to move."""

from eneros_llm.agents.context import AgentContext
from eneros_llm.domain import Ref


def beyond_jurisdiction(ctx: AgentContext) -> frozenset[Ref]:
    network, areas = ctx.snapshot.network, ctx.proposer.jurisdiction
    return frozenset(() if areas is None else network.bus_of.keys() - network.areas.covered(areas))
