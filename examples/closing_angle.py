"""A site's own rule: a limit on the phase angle across a closing breaker.

Closing between two live buses that are far apart in phase jolts the generators. To enforce the
limit, list this file in eneros.toml:

    [site]
    rules = ["examples/closing_angle.py"]
"""

from collections.abc import Iterator
from typing import Any

from eneros_llm import rule

MAX_DEGREES = 20


@rule
def closing_angle(before: Any, after: Any) -> Iterator[str]:
    """A line's breaker or a coupler closes within the angle, now and after a repair.

    A tie onto a dead section closes across no angle. But if it brings a supply that is too far
    round, the section's own line cannot be closed onto it again once that is repaired.
    """
    switches, lines = after.table("switch"), after.table("line")
    closing = switches[switches.closed & ~before.table("switch").closed]
    if closing.empty:
        return  # before any power flow table is asked for, which keeps the planners fast
    for switch in closing.query("et in ('b', 'l')").itertuples():
        ends = (switch.bus, switch.element)
        if switch.et == "l":
            ends = lines.loc[switch.element, ["from_bus", "to_bus"]]
        if (degrees := angle_between(before, *ends)) > MAX_DEGREES:
            yield f"switch:{switch.Index} would close across {degrees:.0f}°"
    for line in lines.itertuples():
        if not after.is_live(f"line:{line.Index}"):
            was, now = (angle_between(grid, line.from_bus, line.to_bus) for grid in (before, after))
            if now > MAX_DEGREES >= was:
                yield f"line:{line.Index} would have to close again across {now:.0f}°"


def angle_between(grid: Any, one: int, other: int) -> float:
    """In degrees, and 0 unless both buses are live."""
    if not (grid.is_live(f"bus:{one}") and grid.is_live(f"bus:{other}")):
        return 0
    phase = grid.flow.table("bus").va_degree
    return abs((phase[one] - phase[other] + 180) % 360 - 180)
