"""Prices each control for an objective: least cost, least losses or least change of setpoints."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from eneros_llm.domain import Ref
from eneros_llm.grid import Snapshot
from eneros_llm.planning.assets.costs import Cost, cost_of
from eneros_llm.planning.assets.units import Unit, assumed_costs
from eneros_llm.planning.opf.control import NOTCHED, Control
from eneros_llm.planning.opf.controls import Controls
from eneros_llm.planning.opf.goal import (
    CURTAILMENT,
    NOTCH,
    REACTIVE,
    REDISPATCH,
    STORAGE,
    VOLTAGE_PU,
)
from eneros_llm.planning.opf.prices import Price
from eneros_llm.planning.opf.problem import typical_mva

_TIE_BREAK = 1e-6
"""The price that keeps a control still where moving it changes nothing."""
_UNPRICED_MOVE = 1e-4
"""The price that keeps unpriced units from trading load among themselves."""
_BALANCING = 0.005
"""What moving a unit by 1 MW costs, against 1 MW of the least important load."""
_DEMANDS_PER_PU = 2
"""Moving a voltage counts as so much power that a small saving of losses does not pay for it."""


class Objective(NamedTuple):
    controls: dict[Control, Price]
    outputs: dict[tuple[Ref, str], Price]
    per_mwh: float = 1.0
    """The money that its unit stands for."""


def least_cost(controls: Controls, moved: Iterable[Control]) -> Objective:
    grid, per_mwh = controls.grid, _typical_price(controls.units)
    costs = assumed_costs(controls.units)
    assumed = {
        (unit.ref, "p_mw"): Price.of(cost, per_mwh) + Price.moving(unit.p_mw, _UNPRICED_MOVE)
        for unit in controls.units
        if (cost := costs.get(unit.ref))
    }
    prices = {}
    for control in moved:
        own = Price.of(_cost(grid, control), per_mwh)
        prices[control] = assumed.get((control.ref, control.column), own)
        if control.kind in (*NOTCHED, "reactive", "link"):
            wear = NOTCH if control.kind in NOTCHED else _TIE_BREAK
            prices[control] += Price.moving(control.now, wear)
    outputs = {
        (unit.ref, field): Price.of(cost, per_mwh)
        for unit in controls.units
        for field in ("p_mw", "q_mvar")
        if (cost := cost_of(grid.network, unit.ref, field))
    }
    return Objective(prices, assumed | outputs, per_mwh)


def least_losses(controls: Controls, moved: Iterable[Control]) -> Objective:
    """Prices generation, since with demand as it is, the losses are least when that is."""
    prices = {}
    for control in moved:
        generates = control.column == "p_mw" and control.kind != "link"
        prices[control] = Price.linear(1) if generates else Price()
        if control.kind == "renewable":
            prices[control] += Price.linear(-CURTAILMENT)
        elif control.kind in (*NOTCHED, "reactive", "link"):
            prices[control] += Price.moving(control.now, _TIE_BREAK)
    return Objective(prices, {(unit.ref, "p_mw"): Price.linear(1) for unit in controls.units})


def least_change(controls: Controls, *, lifting: bool = False) -> Objective:
    """Prices each move. With `lifting`, a renewable is drawn back to its normal output too."""
    redispatch = _redispatch(controls)
    notched = controls.taps + controls.shunts
    prices = _move_prices(controls.voltages, VOLTAGE_PU) | _move_prices(notched, NOTCH)
    prices |= _move_prices(controls.reactive, REACTIVE) | _move_prices(controls.links, REDISPATCH)
    for control in controls.active:
        if control.kind == "firm":
            prices[control] = redispatch[control.ref, "p_mw"]
        else:
            up, down = (STORAGE, STORAGE) if control.kind == "storage" else (1, CURTAILMENT)
            prices[control] = Price.moving(control.now, up, down)
    for control, normal in controls.normal.items() if lifting else ():
        price = CURTAILMENT if control.kind == "renewable" else REACTIVE
        prices[control] = Price.moving(normal, price)
    return Objective(prices, redispatch)


def least_balancing(controls: Controls, load_price: float) -> dict[Control, Price]:
    """Prices what units can do at once for supply, where a MW of load costs `load_price`.

    An infeed's voltage is left out, since it is a supervisor's to change.
    """
    grid, per_mw = controls.grid, _BALANCING * load_price
    per_pu = per_mw * _DEMANDS_PER_PU * grid.bus_demand_mw.sum() / typical_mva(controls.equations)
    sources = {*grid.topology.sources}
    voltages = (c for c in controls.voltages if sources.isdisjoint([c.ref, *c.along]))
    return _move_prices(controls.assured, per_mw) | _move_prices(voltages, max(per_pu, per_mw))


def _move_prices(controls: Iterable[Control], price: float) -> dict[Control, Price]:
    return {control: Price.moving(control.now, price) for control in controls}


def _redispatch(controls: Controls) -> dict[tuple[Ref, str], Price]:
    """Prices redispatch. A move that would save money is free, but for a small charge on all.

    So only what eases a limit moves, and from an economic dispatch the choice is the cheapest.
    """
    if not any(control.kind == "firm" for control in controls.active):
        return {}
    running = [unit for unit in controls.units if unit.kind in ("firm", "slack")]
    per_mwh = _typical_price(running)
    costs = {unit.ref: Price.of(unit.cost, per_mwh) for unit in running}
    balancing = _balancing_price(running, costs)
    movement = REDISPATCH if any(unit.cost for unit in running) else 1.0
    prices = {}
    for unit in running:
        net_cost = costs[unit.ref] + Price.linear(-balancing * bool(unit.cost))
        below, above = net_cost.slopes(unit.p_mw)
        up, down = movement + max(-above, 0), movement + max(below, 0)
        prices[unit.ref, "p_mw"] = net_cost + Price.moving(unit.p_mw, up, down)
    return prices


def _cost(grid: Snapshot, control: Control) -> Cost | None:
    if control.column not in ("p_mw", "q_mvar"):
        return None
    cost = cost_of(grid.network, control.ref, control.column)
    return cost.mirrored() if cost and control.per_setpoint < 0 else cost


def _typical_price(units: list[Unit]) -> float:
    """Gives the highest marginal cost, in the middle of each unit's range."""
    slopes = [0.0]
    for unit in units:
        is_bounded = np.isfinite(unit.max_mw - unit.min_mw)
        middle = (unit.min_mw + unit.max_mw) / 2 if is_bounded else unit.p_mw
        slopes += map(abs, Price.of(unit.cost, 1).slopes(middle)) if unit.cost else ()
    return max(slopes) or 1.0


def _balancing_price(units: list[Unit], costs: dict[Ref, Price]) -> float:
    """Finds the price at which the units would have the least to gain by moving."""
    priced = [unit for unit in units if unit.cost]
    if not priced:
        return 0.0
    below, above = np.array([costs[unit.ref].slopes(unit.p_mw) for unit in priced]).T
    can_fall = np.array([unit.p_mw > unit.min_mw + 1e-3 for unit in priced])
    can_rise = np.array([unit.p_mw < unit.max_mw - 1e-3 for unit in priced])
    tried = np.concatenate([below, above])[:, None]
    gains = np.maximum(tried - above, 0) * can_rise + np.maximum(below - tried, 0) * can_fall
    return float(tried[gains.sum(axis=1).argmin(), 0])
