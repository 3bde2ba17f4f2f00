"""The timed look at a grid whose load stands still, so that no `Measured` wakes the agent."""

from datetime import timedelta

from eneros_llm.agents.context import AgentContext

ROUND_SECS = 300.0
_STILL_MEASURED = timedelta(hours=1)


def has_news(ctx: AgentContext) -> bool:
    """Whether the grid has changed since the last round, with no replayed load to prompt a look."""
    grid, key = ctx.snapshot, f"{ctx.proposer.name}.looked_at"
    if (measured := grid.status.time) and abs(ctx.now - measured) <= _STILL_MEASURED:
        return False
    was_turned_away = ctx.last_run and ctx.last_run.status == "rejected"
    if ctx.shared.get(key) == grid.revision and not (was_turned_away or ctx._was_put_off):
        return False
    ctx.shared.insert(key, grid.revision)
    return True
