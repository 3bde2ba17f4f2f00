"""The setpoints with the least cost, or the least losses, at which every limit holds."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np

from eneros_llm.domain import Change, Violation
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text
from eneros_llm.planning.assets.units import rests_on_assumed_costs
from eneros_llm.planning.opf.control import Control
from eneros_llm.planning.opf.controls import Controls
from eneros_llm.planning.opf.goal import Advance, Goal, no_progress
from eneros_llm.planning.opf.objectives import least_cost, least_losses
from eneros_llm.planning.opf.search import SearchResult, search, search_obstacle

Aim = Literal["cost", "losses"]
_MARGIN = 0.01
_UNMOVED = 1e-4
"""In tolerances, how little a reading changes if no control acts on it."""


@dataclass(frozen=True)
class Optimum:
    after: Snapshot | None = None
    """The grid at the optimum, or None if none was found."""
    changes: tuple[Change, ...] = ()
    prices: dict[int, float] = field(default_factory=dict)
    """By live bus, what one more MW of demand there adds to the objective."""
    obstacles: tuple[Violation, ...] = ()
    """If none was found: the limits that the nearest point still breaks, or what else failed."""
    solver_failed: bool = False
    """Whether the obstacles are the solver's own, and so no evidence against the grid."""


def find_optimum(
    controls: Controls,
    aim: Aim,
    *,
    secure: bool = False,
    notches: bool | None = None,
    generation_only: bool = False,
    advance: Advance = no_progress,
) -> Optimum:
    """Finds the optimum. By default, taps and shunts move only for losses or for the limits."""
    if obstacles := _evident_obstacles(controls):
        return Optimum(obstacles=obstacles)
    moved = [v for v in controls.active if v.kind != "storage"]
    moved += controls.links + controls.voltages + controls.reactive
    if aim == "cost" and not generation_only:
        stores = (control for control in controls.active if control.kind == "storage")
        moved += [v for v in stores if controls.grid.value(v.ref, "controllable")] + controls.demand
    optimise = partial(_optimise, controls, aim, secure, advance)
    if notches or (notches is None and aim == "losses"):
        return optimise(moved + controls.taps + controls.shunts)
    found = optimise(moved)
    if not found.after and notches is None and (notched := controls.taps + controls.shunts):
        wider = optimise(moved + notched)
        return found if wider.solver_failed else wider
    return found


def _evident_obstacles(controls: Controls) -> tuple[Violation, ...]:
    """Lists the obstacles that can be told without a search."""
    grid = controls.grid
    if obstacle := search_obstacle(controls):
        return (obstacle,)
    highest = {control.ref: control.high for control in controls.active}
    capacity_mw = sum(
        highest.get(u.ref, u.max_mw if u.kind == "slack" else u.p_mw) for u in controls.units
    )
    demand_mw = sum(mw for ref, mw in grid.demand_mw.items() if grid.is_live(ref))
    demand_mw -= sum(control.high - control.now for control in controls.demand)
    if demand_mw > capacity_mw and not len(grid.network.filed.asymmetric_sgen):
        text = Text(
            "demand is {demand_mw:.3f} MW, and the running units can give {capacity_mw:.3f} MW",
            demand_mw=demand_mw,
            capacity_mw=capacity_mw,
        )
        return (Violation(rule="supply", message=text, value=demand_mw, limit=capacity_mw),)
    return ()


def _optimise(
    controls: Controls, aim: Aim, secure: bool, advance: Advance, moved: list[Control]
) -> Optimum:
    grid, limits = controls.grid, controls.grid.network.limits
    prices, outputs, per_mwh = (least_cost if aim == "cost" else least_losses)(controls, moved)
    band = limits.lower, limits.upper
    goal = Goal(grid, controls.safety, prices, band, outputs, afresh=True, margin=_MARGIN)
    answer = search(replace(goal, secure=secure, advance=advance))
    if not answer:
        stopped = Violation(rule="solvable", message=Text("the solver did not converge"))
        return Optimum(obstacles=(stopped,), solver_failed=True)
    if obstacles := _obstacles(answer):
        return Optimum(obstacles=tuple(obstacles), solver_failed=not _is_evidence(answer, goal))
    nodal = answer.relaxed.prices * per_mwh
    if aim == "cost" and controls.units and rests_on_assumed_costs(controls.units, nodal).any():
        nodal = nodal * np.nan
    by_bus = zip(grid.network.bus_row, nodal, strict=True)
    priced = {bus.index: round(float(price), 6) for bus, price in by_bus if not np.isnan(price)}
    return Optimum(answer.move.after, answer.move.step, priced)


def _is_evidence(answer: SearchResult, goal: Goal) -> bool:
    """Whether the obstacles are the grid's: the solver had to break a limit, or cannot touch one.

    Otherwise the solver took its point to be inside the limits, and the power flow disagrees.
    """
    after, limits = answer.move.after, goal.grid.network.limits
    if not after.flow.converged:
        return False
    if answer.relaxed.gave_way or not (answer.insecure or after.violations):
        return True
    unmoved = np.abs(after.flow.readings - goal.grid.flow.readings) < _UNMOVED * limits.tolerance
    return bool((limits.excess(after.flow.readings, *goal.target)[unmoved] > 1).any())


def _obstacles(answer: SearchResult) -> list[Violation]:
    after = answer.move.after
    if failure := after.flow.failure:
        text = Text("at the best setpoints found, {failure}", failure=failure)
        return [Violation(rule="solvable", message=text)]
    return [*answer.insecure, *after.violations] or answer.objections()
