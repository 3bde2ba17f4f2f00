"""Finds faults and restores supply."""

from dataclasses import replace

from eneros_llm.agents.base import Agent
from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.domain import Ref, Tripped, listed
from eneros_llm.pacing import on_worker
from eneros_llm.tools import read

_ALTERNATIVES = 2
_HEAL_BY_THEMSELVES = ("fdir", "chat")


class EmergencyAgent(Agent):
    priority = 100
    authority = "emergency"
    subscribes = (Tripped,)
    role = "Handles reported faults, isolation and restoration, and all opening and closing."
    tools = (
        "report_fault",
        "locate_fault",
        "isolate_fault",
        "restore_supply",
        "operate",
        "transfer",
    )

    async def step(self, ctx: AgentContext) -> Outcome:
        """On a trip, start self-healing. Otherwise say where the faults are."""
        if isinstance(trip := ctx.message, Tripped):
            if trip.workflow in _HEAL_BY_THEMSELVES:
                return Outcome()
            return Outcome.start("fdir", summary=f"{listed(trip.breakers)} tripped.")
        return Outcome.of(await ctx.acall("locate_fault"))

    async def restore(self, ctx: AgentContext) -> Outcome:
        doubted = await on_worker(lambda: _doubted_switches(ctx))
        alternatives = _ALTERNATIVES if ctx.settings.llm.advise else 0
        plan = await ctx.acall(
            "restore_supply", tripped_only=True, avoid=[*doubted], alternatives=alternatives
        )
        outcome = Outcome.of(plan)
        if doubted and plan.proposal.changes:
            cases = listed((f"{switch} (case {case})" for switch, case in doubted.items()), 4)
            note = (
                f"{outcome.summary} Avoided where possible, having failed to move before: {cases}."
            )
            outcome = replace(outcome, summary=note)
        if not (ctx.settings.llm.advise and plan.proposal.changes):
            return outcome
        # The model may trade operations against margins, but not customers or doubted switches.
        risky = doubted.keys() - {change.ref for change in plan.proposal.changes}
        equals = [
            other.proposal
            for other in plan.alternatives
            if other.restored_mw >= plan.restored_mw
            and risky.isdisjoint(c.ref for c in other.proposal.changes)
        ]
        proposal = await ctx.choose([plan.proposal, *equals], "Restore supply after a fault.")
        return replace(outcome, proposal=proposal)


def _doubted_switches(ctx: AgentContext) -> dict[Ref, int]:
    """The switches that memory says have failed to move, each with the case that says so."""
    network = ctx.snapshot.network
    doubted: dict[Ref, int] = {}
    for case in ctx.memory.shared.warnings():
        named = read(str(case.metadata.get("stuck", case.summary)), network).elements
        doubted |= {ref: case.id for ref in named if ref in network.wiring.kinds}
    return doubted
