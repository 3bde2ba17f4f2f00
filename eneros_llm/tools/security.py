"""The tool that studies outages."""

from typing import Annotated

from pydantic import Field

from eneros_llm.domain import Ref, Value, listed
from eneros_llm.grid import Snapshot
from eneros_llm.planning import OutageResult, list_contingencies, rank_contingencies
from eneros_llm.tools.progress import progress
from eneros_llm.tools.registry import ToolContext, tool

_NAMED = 3


class ContingencyReport(Value):
    summary: str
    secure: bool
    """Every outage has a solution, cuts no load off and breaks no known limit any further."""
    diverged: tuple[str, ...]
    outages: tuple[OutageResult, ...]
    """The most severe first."""


@tool
def contingency_analysis(
    ctx: ToolContext,
    elements: tuple[Ref, ...] = (),
    order: Annotated[int, Field(ge=1, le=2)] = 1,
) -> ContingencyReport:
    """Solve the AC power flow after each outage (N-1), and rank the outages by severity.

    It takes every live line, transformer and generator, or the elements that are listed.
    With order 2 it also takes each pair of them (N-2).
    """
    grid = ctx.snapshot
    contingencies = list_contingencies(grid, elements, order)
    with progress("Outages", len(contingencies)) as advance:
        outages = rank_contingencies(grid, contingencies, ctx.settings.safety, advance)
    diverged = [outage.name for outage in outages if not outage.converged]
    severe = [outage for outage in outages if outage.converged and _harm(outage)]
    return ContingencyReport(
        summary=_summary(grid, outages, diverged, severe),
        secure=grid.flow.converged and not diverged and not severe,
        diverged=tuple(diverged),
        outages=tuple(outages),
    )


def _harm(outage: OutageResult) -> str:
    lost = f"{outage.lost_mw:.3f} MW is cut off" if outage.lost_mw > 0 else None
    return " and ".join(str(part) for part in (lost, outage.worst) if part)


def _summary(
    grid: Snapshot, outages: list[OutageResult], diverged: list[str], severe: list[OutageResult]
) -> str:
    lines = [
        f"Of {len(outages)} outages, {sum(bool(o.broken_limits) for o in outages)} break a limit, "
        f"{sum(o.lost_mw > 0 for o in outages)} cut load off and {len(diverged)} have no solution"
        + (f" ({listed(diverged, 5)})." if diverged else ".")
    ]
    lines += [f"Without {outage.name}, {_harm(outage)}." for outage in severe[:_NAMED]]
    if grid.flow.failure:
        lines.append(f"Even with no outage, {grid.flow.failure}.")
    elif broken := grid.violations:
        lines.append(f"{len(broken)} limits are broken with no outage, and count only if worsened.")
    if unrated := grid.network.limits.unrated:
        lines.append(f"{len(unrated)} branches are unrated, so their loading is unknown.")
    return " ".join(lines)
