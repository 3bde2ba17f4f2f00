"""Brings in the operator."""

from eneros_llm.agents.base import Agent
from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome


class CoordinationAgent(Agent):
    priority = 70
    authority = "supervisor"
    role = (
        "Keeps the overview: what happened and why, what feeds what, and all that is nobody else's."
    )
    tools = ("recent_events", "trace_supply", "list_elements", "query_topology", "find_elements")

    async def step(self, ctx: AgentContext) -> Outcome:
        """Escalate if an earlier step of the run has failed."""
        failed = [
            n for n, report in ctx.reports.items() if report["status"] in ("failed", "rejected")
        ]
        if not failed:
            return Outcome()
        unserved_mw = sum(ctx.snapshot.unserved.values())
        return Outcome.escalate(
            f"An operator must take over: {' and '.join(failed)} failed, "
            f"and {unserved_mw:.3f} MW is without supply.",
            {"failed": failed, "unserved_mw": round(unserved_mw, 9)},
        )
