"""Brings a grid of an older pandapower up to date, with what its own conversion loses."""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any, TypeGuard

import numpy as np
import pandapower as pp
import pandas as pd
from packaging.version import InvalidVersion, Version
from pandapower.convert_format import convert_format

from eneros_llm.domain import InputError, Ref
from eneros_llm.grid.tables.columns import CHANGERS, ELEMENTS, numbers
from eneros_llm.grid.tables.findings import note_correction, remark
from eneros_llm.grid.tables.schema import BUS_COLUMNS, kind_of, states_of
from eneros_llm.i18n import Text, listed

Curve = Callable[[float], Any]

_SPLINE_KINDS = ("linear", "nearest", "previous", "next", "zero", "slinear", "quadratic", "cubic")


def bring_up_to_date(net: pp.pandapowerNet) -> None:
    """Converts a network in place. A cell that is unclear stays so, for the checks to refuse."""
    _require_known_version(net)
    unclear, changers = dict(_unclear_columns(net)), dict(_old_changers(net))
    convert_format(net, drop_invalid_geodata=True)
    for (name, column), cells in unclear.items():
        net[name][column] = cells
    for (name, column), ideal in changers.items():
        if column in (table := net[name]):
            boosters = table[column].isin(["Symmetrical"]) & ~ideal
            table[column] = table[column].mask(boosters, "Ratio").mask(ideal, "Ideal")
            reading = Text("is read as a quadrature booster")
            note_correction(net, name, table.index[boosters], reading)


def _unclear_columns(net: pp.pandapowerNet) -> Iterator[tuple[tuple[str, str], pd.Series]]:
    """Yields columns that pandapower would misread: a blank or word as a state, 1.5 as bus 1."""
    for name in ELEMENTS:
        table = net.get(name)
        for column in table.select_dtypes(["object", "float"]) if _has_rows(table) else ():
            cells = table[column]
            if column in (*BUS_COLUMNS, "element"):
                clear = pd.to_numeric(cells, errors="coerce") % 1 == 0
            elif kind_of(name, column) == "flag":
                may_be_blank = column not in states_of(name)
                clear = cells.isin([True, False]) | (cells.isna() & may_be_blank)
            else:
                continue
            if not clear.all():
                yield (name, column), cells.copy()


def _old_changers(net: pp.pandapowerNet) -> Iterator[tuple[tuple[str, str], pd.Series]]:
    """For each changer's type that is still to be worked out, which rows are ideal shifters.

    Before version 3, every other changer adds its step to the voltage. pandapower would make a
    ratio tap of an ideal shifter whose step is in percent, and a symmetrical shifter of a booster.
    """
    for name, tap in product(("trafo", "trafo3w"), CHANGERS):
        if _has_rows(table := net.get(name)) and f"{tap}_changer_type" not in table:
            flags = [f"{tap}_phase_shifter", *["tp_phase_shifter"] * (tap == "tap")]
            yield (name, f"{tap}_changer_type"), table.filter(flags).isin([True]).any(axis=1)


def _has_rows(table: object) -> TypeGuard[pd.DataFrame]:
    return isinstance(table, pd.DataFrame) and len(table) > 0


def _require_known_version(net: pp.pandapowerNet) -> None:
    given = [str(net[name]) for name in ("version", "format_version")]
    try:
        oldest = min(map(Version, given))
    except InvalidVersion:
        raise InputError(
            "its version is {given:.60}, and that decides its units. Give the version of "
            "pandapower that wrote it, such as {version}",
            given=listed(dict.fromkeys(given)),
            version=pp.__version__,
        ) from None
    if oldest > Version(pp.__format_version__):
        raise InputError(
            "it has the format of pandapower {oldest!s:.20}, which is newer than {version}. "
            "Upgrade eneros_llm, or save it with that version",
            oldest=oldest,
            version=pp.__version__,
        )


def fix_tap_impedances(net: pp.pandapowerNet, characteristics: Mapping[Any, Any]) -> None:
    """Replaces pandapower 2's objects for impedance by tap with their values at the filed taps.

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
                        "{ref} takes its {column} from the characteristic {id!s:.20}, which is "
                        "missing or cannot be read. Set tap_dependent_impedance to false",
                        ref=Ref(name, row),
                        column=impedance,
                        id=id,
                    ) from None
        table["tap_dependent_impedance"] = False
        problem = Text("keeps the impedance of its filed tap position when the tap moves")
        mend = Text("To have it follow the tap, give it rows in trafo_characteristic_table")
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
