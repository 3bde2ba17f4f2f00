"""The tool that moves open points to cut losses."""

from typing import Annotated

from pydantic import Field

from eneros_llm.domain import Proposal, Ref
from eneros_llm.planning import interrupted_by, plan_reconfiguration
from eneros_llm.tools.registry import Plan, ToolContext, tool
from eneros_llm.tools.reports import describe_interruption


class ReconfigurationPlan(Plan):
    losses_before_mw: float | None
    losses_mw: float | None
    open_points: tuple[Ref, ...]
    """All the devices that are open at the plan's end."""
    interrupted: tuple[Ref, ...]
    """The consumers that are off between an opening and the closing that follows it."""
    interrupted_mw: float


@tool
def reconfigure(
    ctx: ToolContext, max_evaluations: Annotated[int, Field(ge=10, le=100_000)] = 4000
) -> ReconfigurationPlan:
    """Plan the switching to the radial configuration with the least losses, in a safe order."""
    grid, order = ctx.snapshot, None
    failure = grid.flow.failure
    if not failure:
        order = plan_reconfiguration(grid, ctx.settings, max_evaluations)
        failure = "no safe way to open the grid's loops was found" if order is None else None
    after, interrupted = grid.apply(order or ()), interrupted_by(grid, order or ())
    before_kw, after_kw = grid.flow.losses_mw * 1e3, after.flow.losses_mw * 1e3
    if failure:
        summary = f"There is no plan, as {failure}."
    elif order:
        summary = (
            f"{len(order)} operations take the losses from {before_kw:.2f} to {after_kw:.2f} kW."
        )
        summary += describe_interruption(interrupted)
    else:
        summary = f"No safe configuration with losses below today's {before_kw:.2f} kW was found."
    return ReconfigurationPlan(
        summary=summary,
        proposal=Proposal(changes=order or (), reason="reconfigure for the least losses"),
        failure=failure,
        losses_before_mw=grid.flow.losses_mw if grid.flow.converged else None,
        losses_mw=after.flow.losses_mw if after.flow.converged else None,
        open_points=tuple(sorted(after.topology.open)),
        interrupted=tuple(interrupted),
        interrupted_mw=round(sum(interrupted.values()), 9),
    )
