"""Finds, by simulating, the tap move that raises or lowers a voltage."""

import math
from typing import NamedTuple

from eneros_llm.domain import Change, InputError, Ref
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text, counted

_REGULATED_BUS = {"trafo": "lv_bus", "trafo3w": "mv_bus"}
_NO_EFFECT_PU = 1e-5


class TapMove(NamedTuple):
    change: Change
    bus: Ref
    before_pu: float
    after_pu: float


def plan_tap_move(grid: Snapshot, element: Ref, steps: int) -> TapMove:
    """Plans the tap move that raises an element's voltage, or lowers it if `steps` is negative.

    Raises:
        InputError: No tap changer feeds the element, or it has no effect or too few steps left.
    """
    bus = _watched_bus(grid, element)
    before = _voltage(grid, bus)
    trafo = element if element.element in _REGULATED_BUS else _feeding_tap(grid, element, bus)
    names = {"trafo": grid.label(trafo), "bus": grid.label(bus)}
    if len(positions := _positions(grid, trafo)) < 2:
        raise InputError("{trafo} has no tap changer.", **names)
    now = round(grid.value(trafo, "tap_pos"))
    probe = 1 if now < positions[-1] else -1
    rise = _voltage(grid.apply([Change.of(trafo, "tap_pos", now + probe)]), bus) - before
    if abs(rise) < _NO_EFFECT_PU:
        raise InputError("The tap of {trafo} has no effect on the voltage at {bus}.", **names)
    target = now + steps * (probe if rise > 0 else -probe)
    if target not in positions:
        left = positions[-1] - now if target > now else now - positions[0]
        raise InputError(_too_few_steps(names["trafo"], now, left))
    change = Change.of(trafo, "tap_pos", target)
    return TapMove(change, bus, before, _voltage(grid.apply([change]), bus))


def _watched_bus(grid: Snapshot, element: Ref) -> Ref:
    grid.network.require(element)
    if element.element == "bus":
        return element
    if element.element == "switch" and not grid.value(element, "closed"):
        raise InputError("{ref} is open. Which bus do you mean?", ref=grid.label(element))
    column = _REGULATED_BUS.get(element.element, "bus")
    return Ref("bus", int(grid.value(element, column, grid.value(element, "to_bus"))))


def _feeding_tap(grid: Snapshot, element: Ref, bus: Ref) -> Ref:
    for branch in grid.topology.supply_path(bus):
        if branch.element in _REGULATED_BUS and len(_positions(grid, branch)) > 1:
            return branch
    raise InputError(
        "No tap changer feeds {ref}. Which transformer or unit should move?",
        ref=grid.label(element),
    )


def _positions(grid: Snapshot, trafo: Ref) -> range:
    if (now := grid.value(trafo, "tap_pos")) is None:
        return range(0)
    low, high = (round(grid.value(trafo, end, now)) for end in ("tap_min", "tap_max"))
    return range(low, high + 1)


def _voltage(grid: Snapshot, bus: Ref) -> float:
    if not grid.is_live(bus):
        raise InputError("{bus} is dead, so no tap moves its voltage.", bus=grid.label(bus))
    if not grid.flow.converged or math.isnan(vm_pu := grid.flow.table("bus").vm_pu[bus.index]):
        raise InputError("The power flow has no solution, so the effect of a tap is not known.")
    return float(vm_pu)


def _too_few_steps(trafo: str, now: int, left: int) -> Text:
    if left < 1:
        return Text("The tap of {trafo} is at its end, position {now}.", trafo=trafo, now=now)
    return counted(
        left,
        "The tap of {trafo} has only {count} step left that way.",
        "The tap of {trafo} has only {count} steps left that way.",
        trafo=trafo,
    )
