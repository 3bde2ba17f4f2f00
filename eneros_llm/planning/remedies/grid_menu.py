"""The menu that a grid offers by itself: its setpoints, taps and shunts, and no shedding.

A cost is in MW of redispatch. The other moves are priced so that they come before it.
"""

import math
from collections.abc import Iterator
from statistics import fmean

from eneros_llm.domain import Change, InputError, Ref
from eneros_llm.grid import switching
from eneros_llm.planning.opf.control import Control
from eneros_llm.planning.opf.controls import Controls
from eneros_llm.planning.opf.search import search_obstacle
from eneros_llm.planning.remedies.menu import Entry, Menu, effective

_BLOCK = 0.05
"""A block of redispatch is this share of the unit's range."""
_VOLTAGE_STEP_PU = 0.01
_STEPS = (1, 2, 3, 4, 6, 8, 12, 16)
"""How many blocks, voltage steps or notches an option moves, if it does not go to the limit."""
_CURTAILMENT = 10.0
_STEP_PRICE = 0.01
"""A voltage step or a notch costs as much as this share of the mean unit's range."""


def grid_menu(controls: Controls, max_moves: int | None, *, voltage_only: bool = False) -> Menu:
    """Builds the menu. Each element that an option sets counts as one move."""
    if why := search_obstacle(controls):
        raise InputError("The grid offers no menu of its own, as {why}.", why=why)
    units = [each for each in controls.assured if math.isfinite(each.high - each.low)]
    price = _STEP_PRICE * fmean([unit.high - unit.low for unit in units] or [1 / _STEP_PRICE])
    steps = [(each, _VOLTAGE_STEP_PU, price) for each in controls.voltages]
    steps += [(each, 1, price) for each in (*controls.taps, *controls.shunts)]
    for unit in () if voltage_only else units:
        block_mw = _BLOCK * (unit.high - unit.low)
        steps.append((unit, block_mw, block_mw * (_CURTAILMENT if unit.kind == "renewable" else 1)))
    entries = [entry for each in steps for entry in _entries(controls, *each)]
    for shunt in _idle_shunts(controls):
        entries.append(Entry(f"{shunt.ref} in_service", 0, (shunt,), price))
    return Menu(tuple(entries), max_moves)


def _entries(controls: Controls, control: Control, step: float, price: float) -> Iterator[Entry]:
    now, low, high = control.now, control.low, control.high
    levels = (now + sign * count * step for count in _STEPS for sign in (1, -1))
    amounts = sorted({round(min(max(at, low), high), 9) for at in (*levels, low, high)})
    options = ((at, effective(controls.grid, control.changes(at))) for at in amounts)
    moving = [(at, changes) for at, changes in options if changes and abs(at - now) > 1e-8]
    for number, (at, changes) in enumerate(moving if low < high else ()):
        cost = round(abs(at - now) / step * price, 9)
        yield Entry(f"{control.ref} {control.column}", number, changes, cost, len(changes))


def _idle_shunts(controls: Controls) -> Iterator[Change]:
    """Yields the change that switches in each capacitor or reactor that is out."""
    grid = controls.grid
    for ref in (Ref("shunt", index) for index in grid.network.filed.shunt.index):
        is_idle = not grid.value(ref, "in_service") and ref not in grid.status.lost_units
        is_reactive = abs(grid.value(ref, "q_mvar", 0)) > abs(grid.value(ref, "p_mw", 0))
        if is_idle and is_reactive and grid.is_live(ref) and controls.may_move(ref):
            yield switching(ref, True)
