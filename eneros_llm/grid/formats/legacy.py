"""Brings a grid of an older pandapower up to date, with what its own conversion loses."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandapower as pp
from packaging.version import InvalidVersion, Version
from pandapower.convert_format import convert_format

from eneros_llm.domain import InputError, listed
from eneros_llm.grid.findings import remark
from eneros_llm.grid.tables import numbers

Curve = Callable[[float], Any]

_SPLINE_KINDS = ("linear", "nearest", "previous", "next", "zero", "slinear", "quadratic", "cubic")


def bring_up_to_date(net: pp.pandapowerNet) -> None:
    """pandapower would turn an ideal phase shifter whose step is in percent into a ratio tap."""
    _require_known_version(net)
    flags = {"tp_phase_shifter": "tap", "tap_phase_shifter": "tap", "tap2_phase_shifter": "tap2"}
    ideal = {
        (name, tap): net[name].index[net[name][flag].isin([True])]
        for name in ("trafo", "trafo3w")
        for flag, tap in flags.items()
        if flag in net[name] and f"{tap}_changer_type" not in net[name]
    }
    convert_format(net, drop_invalid_geodata=True)
    for (name, tap), rows in ideal.items():
        if len(rows):
            net[name].loc[rows, f"{tap}_changer_type"] = "Ideal"


def _require_known_version(net: pp.pandapowerNet) -> None:
    given = [str(net[name]) for name in ("version", "format_version")]
    try:
        oldest = min(map(Version, given))
    except InvalidVersion:
        raise InputError(
            f"its version is {listed(dict.fromkeys(given)):.60}, and that decides its units. "
            f"Give the version of pandapower that wrote it, such as {pp.__version__}"
        ) from None
    if oldest > Version(pp.__format_version__):
        raise InputError(
            f"it has the format of pandapower {oldest!s:.20}, which is newer than "
            f"{pp.__version__}. Upgrade eneros_llm, or save it with that version"
        )


def settle_impedances(net: pp.pandapowerNet, characteristics: Mapping[Any, Any]) -> None:
    """pandapower 2 gives impedance by tap as Python objects. Their values at the filed taps stay.

    `characteristics` holds those objects by id, or what a file says of them.
    """
    for name in ("trafo", "trafo3w"):
        if "tap_dependent_impedance" not in (table := net[name]):
            continue
        rows = table.index[table.tap_dependent_impedance.isin([True])]
        for column in table.filter(regex=r"^vkr?_.*percent_characteristic$"):
            impedance = column.removesuffix("_characteristic")
            table[impedance] = numbers(table, impedance)
            for row, id in table.loc[rows, column].dropna().items():
                try:
                    percent = _curve(characteristics[id])(table.tap_pos[row])
                    table.loc[row, impedance] = float(percent)
                except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError):
                    raise InputError(
                        f"{name}:{row} takes its {impedance} from the characteristic {id!s:.20}, "
                        "which is missing or cannot be read. Set tap_dependent_impedance to false"
                    ) from None
        table["tap_dependent_impedance"] = False
        problem = "keeps the impedance of its filed tap position when the tap moves"
        mend = "To have it follow the tap, give it rows in trafo_characteristic_table"
        remark(net, "approximations", name, problem, mend, rows)


def _curve(described: Any) -> Curve:
    from scipy.interpolate import PchipInterpolator, interp1d

    if callable(described):
        return described  # type: ignore[no-any-return]
    outer = _unwrapped(described, depth=0)
    fields = _unwrapped(outer, depth=1)
    x, y = (np.array([_unwrapped(v) for v in _unwrapped(fields[f"{a}_vals"])], float) for a in "xy")
    if outer["_class"] == "Characteristic":
        return lambda tap: np.interp(tap, x, y)
    kind = dict(fields.get("kwargs", {})).get("kind", fields.get("kind", "quadratic"))
    if outer["_class"] != "SplineCharacteristic" or kind not in _SPLINE_KINDS:
        raise ValueError(kind)
    if fields.get("interpolator_kind") == "Pchip":
        return PchipInterpolator(x, y)  # type: ignore[no-any-return]
    return interp1d(x, y, kind, fill_value="extrapolate")  # type: ignore[no-any-return]


def _unwrapped(node: Any, depth: int = 1) -> Any:
    """The plain data in pandapower's JSON for an object."""
    if depth and isinstance(node, dict):
        node = node.get("_object", node)
    return json.loads(node) if isinstance(node, str) else node
