"""What a grid costs its owner and its customers for each hour that it stands as it does."""

from eneros_llm.domain import Score
from eneros_llm.grid import Snapshot
from eneros_llm.planning.assets.costs import cost_per_hour
from eneros_llm.planning.assets.units import units_of


def hourly_score(grid: Snapshot, price: float | None) -> Score:
    """Scores an hour of this state. With no costs filed, the infeeds' power costs `price`."""
    units = [unit for unit in units_of(grid) if unit.running]
    cost = cost_per_hour(grid)
    if cost is None and price is not None and grid.flow.converged:
        cost = price * sum(unit.p_mw for unit in units if unit.kind == "slack")
    off = grid.unserved if grid.flow.converged else grid.demand_mw  # a collapse serves nobody
    return Score(
        cost=cost,
        curtailed_mwh=sum(max(u.max_mw - u.p_mw, 0) for u in units if u.kind == "renewable"),
        not_served_mwh=sum(max(mw, 0) for mw in (*off.values(), *grid.shed.values())),
        violation_minutes=60 * bool(grid.violations or not grid.flow.converged),
    )


def accrued(total: Score, rate: Score, hours: float) -> Score:
    sums = {
        name: (getattr(total, name) or 0) + hours * value
        for name, value in rate
        if value is not None
    }
    return total.model_copy(update=sums)
