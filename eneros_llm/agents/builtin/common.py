"""What several built-in agents share: their jurisdiction, their timed look, earlier failures."""

from dataclasses import replace
from datetime import timedelta

from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.domain import Ref

ROUND_SECS = 300.0
"""An agent looks this often at a grid whose load stands still, as no `Measured` wakes it."""
_STILL_MEASURED = timedelta(hours=1)


def beyond_jurisdiction(ctx: AgentContext) -> frozenset[Ref]:
    """Returns the units that are not this agent's to move."""
    network, areas = ctx.snapshot.network, ctx.proposer.jurisdiction
    return frozenset(() if areas is None else network.bus_of.keys() - network.areas.covered(areas))


def has_changed(ctx: AgentContext) -> bool:
    """Tells whether the grid has changed since the last round, and no replay prompts a look."""
    grid, key = ctx.snapshot, f"{ctx.proposer.name}.looked_at"
    if (measured := grid.status.time) and abs(ctx.now - measured) <= _STILL_MEASURED:
        return False
    was_rejected = ctx.last_run and ctx.last_run.status == "rejected"
    if ctx.shared.get(key) == grid.revision and not (was_rejected or ctx.step_info.was_put_off):
        return False
    ctx.shared.insert(key, grid.revision)
    return True


def failed_steps(ctx: AgentContext) -> list[str]:
    """Returns the names of the run's earlier steps that failed or were rejected."""
    return [name for name, each in ctx.reports.items() if each["status"] in ("failed", "rejected")]


def retry_if_changed(ctx: AgentContext, outcome: Outcome) -> Outcome:
    """Has a rejected plan made again, but only if the grid has changed since the last try."""
    if not outcome.proposal:
        return outcome
    revision = ctx.snapshot.revision
    report = outcome.report | {"revision": revision}
    return replace(outcome, report=report, reconsider=ctx.earlier.get("revision") != revision)
