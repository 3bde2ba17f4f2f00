"""Values that no real grid has, which mostly come from a wrong unit."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandapower as pp

from eneros_llm.grid.tables.columns import Floats, numbers
from eneros_llm.grid.tables.findings import Finding, flagged
from eneros_llm.grid.tables.schema import LIMITS
from eneros_llm.i18n import Text

_CHECK = "implausible units"
_PER_UNIT = Text("Give it in per unit, not in kV or percent")
_PERCENT = Text("Give it in percent, where 100 is the rating")
_FACTOR = Text("Give it as a factor, not in percent")
_RANGES = (
    ("bus", "vn_kv", 0.05, 1200, Text("Give it in kV")),
    ("bus", "min_vm_pu", 0, 2, _PER_UNIT),
    ("bus", "max_vm_pu", 0.5, 2, _PER_UNIT),
    ("gen", "vm_pu", 0.7, 1.3, _PER_UNIT),
    ("ext_grid", "vm_pu", 0.7, 1.3, _PER_UNIT),
    ("line", "length_km", 0, 2000, Text("Give it in km")),
    ("line", "max_loading_percent", 5, np.inf, _PERCENT),
    ("trafo", "max_loading_percent", 5, np.inf, _PERCENT),
    ("load", "scaling", 0, 20, _FACTOR),
    ("sgen", "scaling", 0, 20, _FACTOR),
)
_MOST_KA = 50.0
"""More than any one connection carries."""
_PLACEHOLDER_KA = (99, 9_999, 99_999)
_WINDING_MISMATCH = 1.5


def implausible_values(net: pp.pandapowerNet, solves: Callable[[], bool]) -> Iterator[Finding]:
    yield from _check_ranges(net)
    # Test cases give their buses token voltages. No grid carries a thousand times its load.
    if (powers := [*_check_powers(net)]) and not solves():
        yield from powers
    for check in (_check_currents, _check_voltage_levels, _crossed_limits):
        yield from check(net)


def _warn(net: pp.pandapowerNet, name: str, column: str, bad: Any, mend: str) -> Iterator[Finding]:
    if column in net[name]:
        yield from flagged("warning", _CHECK, name, net[name][column], bad, mend)


def _kv(net: pp.pandapowerNet, name: str, end: str) -> Floats:
    return numbers(net.bus.loc[net[name][end], ["vn_kv"]], "vn_kv")


def _check_ranges(net: pp.pandapowerNet) -> Iterator[Finding]:
    for name, column, low, high, mend in _RANGES:
        if column in net[name]:
            values = numbers(net[name], column)
            yield from _warn(net, name, column, (values < low) | (values > high), mend)


def _check_powers(net: pp.pandapowerNet) -> Iterator[Finding]:
    for name in ("load", "sgen", "storage"):
        if len(table := net[name]):
            mw = np.abs(numbers(table, "p_mw") * numbers(table, "scaling"))
            beyond = mw > np.sqrt(3) * _kv(net, name, "bus") * _MOST_KA
            mend = Text("That is too much for its bus's voltage: give it in MW, not in kW")
            yield from _warn(net, name, "p_mw", beyond, mend)


def _check_currents(net: pp.pandapowerNet) -> Iterator[Finding]:
    """Checks the rated currents. A case that rates branches in MVA has none of its own."""
    if len(net.line) and "rating_mva" not in net.line:
        ka = numbers(net.line, "max_i_ka")
        # Converters write the current of some large round power where there is no rating.
        mva = np.round(np.sqrt(3) * _kv(net, "line", "from_bus") * ka, 3)
        unset = np.isin(np.floor(ka), _PLACEHOLDER_KA) | (mva % 1 == 0) | (ka > _PLACEHOLDER_KA[1])
        yield from _warn(net, "line", "max_i_ka", (ka > _MOST_KA) & ~unset, Text("Give it in kA"))


def _check_voltage_levels(net: pp.pandapowerNet) -> Iterator[Finding]:
    if len(net.line):
        ratio = _kv(net, "line", "from_bus") / _kv(net, "line", "to_bus")
        mend = Text("Its ends have different voltage levels: correct one, or make it a transformer")
        yield from _warn(net, "line", "to_bus", np.abs(np.log(ratio)) > np.log(1.15), mend)
    for name, sides in (("trafo", ("hv", "lv")), ("trafo3w", ("hv", "mv", "lv"))):
        for side in sides if len(net[name]) else ():
            ratio = numbers(net[name], f"vn_{side}_kv") / _kv(net, name, f"{side}_bus")
            unlike = (ratio > _WINDING_MISMATCH) | (ratio < 1 / _WINDING_MISMATCH)
            mend = Text(
                "That is not the level of its {side}_bus: give it in kV, or swap the buses",
                side=side,
            )
            yield from _warn(net, name, f"vn_{side}_kv", unlike, mend)


def _crossed_limits(net: pp.pandapowerNet) -> Iterator[Finding]:
    for name, quantities in LIMITS.items():
        for low, high in ((f"min_{each}", f"max_{each}") for each in quantities):
            if len(table := net[name]) and low in table:
                crossed = numbers(table, low) > numbers(table, high)
                mend = Text("That is above its {high}: correct one of them", high=high)
                yield from flagged("warning", "limits", name, table[low], crossed, mend)
