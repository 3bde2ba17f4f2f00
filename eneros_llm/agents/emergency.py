"""Finds faults and restores supply."""

from eneros_llm.agents.base import Agent, AgentContext
from eneros_llm.agents.outcome import Outcome


class EmergencyAgent(Agent):
    priority = 100
    authority = "emergency"

    async def step(self, ctx: AgentContext) -> Outcome:
        """Say where the faults are."""
        return Outcome.of(await ctx.acall("locate_fault"))

    async def restore(self, ctx: AgentContext) -> Outcome:
        return Outcome.of(await ctx.acall("restore_supply", tripped_only=True))
