"""A proposal's step as the plant takes it, with what the gate must remember of it."""

from eneros_llm.domain import Change, Ramp, Step
from eneros_llm.grid.model.snapshot import Snapshot


def apply_step(grid: Snapshot, step: Step) -> Snapshot:
    """The grid after the step. Unlike a what-if, it leaves the customers' own demand as it was."""
    after = grid.apply(step)
    powers = [change for change in step if change.field in ("p_mw", "q_mvar")]
    demand, ramps = _demand_after(grid, after, powers), _ramps_after(grid, powers)
    if (demand, ramps) == (grid.status.demand, grid.status.ramps):
        return after
    return after.with_status(demand=demand, ramps=ramps)


def _demand_after(grid: Snapshot, after: Snapshot, powers: list[Change]) -> tuple[Change, ...]:
    if not (cells := [(c.ref, c.field) for c in powers if c.element == "load"]):
        return grid.status.demand
    own = {(change.ref, change.field): change for change in grid.status.demand}
    own |= {cell: Change.of(*cell, grid.customer_demand(*cell)) for cell in cells}
    asking = after.with_status(demand=tuple(own.values()))
    for cell in [cell for cell in cells if grid.value(cell[0], "controllable")]:
        own[cell] = Change.of(*cell, asking.full_demand(*cell))  # in its range, that is its demand
    return tuple(change for cell, change in own.items() if change.value != after.value(*cell, 0))


def _ramps_after(grid: Snapshot, powers: list[Change]) -> tuple[Ramp, ...]:
    ramps = {ramp.unit: ramp for ramp in grid.status.ramps}
    for unit in (change.ref for change in powers if change.field == "p_mw"):
        if grid.value(unit, "max_ramp_mw_per_min") is not None:
            mw = grid.value(unit, "p_mw", 0) * abs(grid.value(unit, "scaling", 1))
            ramp = ramps.get(unit) or Ramp(unit=unit, low_mw=mw, high_mw=mw)
            low_mw, high_mw = min(ramp.low_mw, mw), max(ramp.high_mw, mw)
            ramps[unit] = Ramp(unit=unit, low_mw=low_mw, high_mw=high_mw)
    return tuple(ramps.values())
