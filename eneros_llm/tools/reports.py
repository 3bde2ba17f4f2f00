"""Results and wording that tools share."""

import numpy as np

from eneros_llm.domain import Margins, Ref, Violation, listed
from eneros_llm.grid import Snapshot


class FlowReport(Margins):
    summary: str
    converged: bool
    losses_mw: float | None
    served_mw: float
    most_loaded: Ref | None
    unrated_branches: int
    """Their loading is unknown, and is in no other figure here."""
    violations: tuple[Violation, ...]


def flow_report(grid: Snapshot) -> FlowReport:
    flow, limits, margins, violations = (
        grid.flow,
        grid.network.limits,
        grid.margins,
        grid.violations,
    )
    loading = np.where(limits.rated_loading, flow.readings, np.nan)
    if flow.failure:
        summary = f"No solution: {flow.failure}."
    else:
        summary = f"{margins}, losses {flow.losses_mw:.3f} MW, {len(violations)} limits broken"
        summary += f", {len(limits.unrated)} branches unrated." if limits.unrated else "."
    return FlowReport(
        **dict(margins),
        summary=summary,
        converged=flow.converged,
        losses_mw=flow.losses_mw if flow.converged else None,
        served_mw=round(float(grid.bus_demand_mw.sum()) - margins.unserved_mw, 9),
        most_loaded=None if np.isnan(loading).all() else limits.rows[np.nanargmax(loading)][0],
        unrated_branches=len(limits.unrated),
        violations=tuple(violations),
    )


def describe_interruption(interrupted: dict[Ref, float]) -> str:
    """A sentence to append, on the customers that transfers take off for a moment."""
    if not interrupted:
        return ""
    mw = sum(interrupted.values())
    return f" Transfers briefly interrupt {mw:.3f} MW that has supply now ({listed(interrupted)})."
