"""What a grid costs its owner and its customers for each hour that it stands as it does."""

from eneros_llm.domain import Score
from eneros_llm.grid import Snapshot
from eneros_llm.planning.costs import cost_per_hour
from eneros_llm.planning.units import units_of


def hourly_score(grid: Snapshot, price: float | None) -> Score:
    """Where the file has no costs, what the infeeds deliver is bought at `price`."""
    units = [unit for unit in units_of(grid) if unit.running]
    cost = cost_per_hour(grid)
    if cost is None and price is not None and grid.flow.converged:
        cost = price * sum(unit.p_mw for unit in units if unit.kind == "slack")
    return Score(
        cost=cost,
        curtailed_mwh=sum(max(u.max_mw - u.p_mw, 0) for u in units if u.kind == "renewable"),
        not_served_mwh=sum(max(mw, 0) for mw in grid.unserved.values()) + shed_mw(grid),
        violation_minutes=60 * bool(grid.violations or not grid.flow.converged),
    )


def shed_mw(grid: Snapshot) -> float:
    """What is switched off or scaled down, of the loads that the file has on."""
    cell, cut = grid.network.cell, ("scaling", "in_service")
    loads = {ref for ref, field in grid.values if ref.element == "load" and field in cut}
    wanted = {
        ref: grid.value(ref, "p_mw", 0) * cell(ref, "scaling") * cell(ref, "in_service")
        for ref in loads
    }
    return float(sum(max(mw - grid.demand_mw[ref], 0) for ref, mw in wanted.items()))


def accrued(total: Score, rate: Score, hours: float) -> Score:
    sums = {
        name: (getattr(total, name) or 0) + hours * value
        for name, value in rate
        if value is not None
    }
    return total.model_copy(update=sums)
