"""Which pandapower tables mean what, and the checks that a network must pass to be used."""

import hashlib
from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd
from numpy.typing import NDArray

from eneros_llm.domain import InputError

Floats = NDArray[np.float64]

TERMINALS = {
    "line": ("from_bus", "to_bus"),
    "trafo": ("hv_bus", "lv_bus"),
    "trafo3w": ("hv_bus", "mv_bus", "lv_bus"),
    "impedance": ("from_bus", "to_bus"),
    "tcsc": ("from_bus", "to_bus"),
}
SWITCHED = {"b": "bus", "l": "line", "t": "trafo", "t3": "trafo3w"}
DEMAND = {
    "load": ("p_mw",),
    "asymmetric_load": ("p_a_mw", "p_b_mw", "p_c_mw"),
    "motor": ("pn_mech_mw",),
    "ward": ("ps_mw", "pz_mw"),
    "xward": ("ps_mw", "pz_mw"),
}
GENERATION = ("gen", "sgen", "storage", "asymmetric_sgen")
AT_A_BUS = (*DEMAND, *GENERATION, "ext_grid", "shunt", "svc", "ssc")
ELEMENTS = ("bus", "switch", *TERMINALS, *AT_A_BUS, "dcline")


def numbers(table: pd.DataFrame, column: str, default: Any = np.nan) -> Floats:
    """A column as floats, with `default` for a blank cell or a missing column."""
    cells = table[column] if column in table else pd.Series(np.nan, table.index)
    values: Floats = pd.to_numeric(cells).to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isnan(values), default, values).astype(float)


def check_tables(net: pp.pandapowerNet) -> None:
    """Refuse a network whose topology could be misread."""
    for name in ELEMENTS:
        table = net[name]
        if table.index.has_duplicates:
            twice = table.index[table.index.duplicated()][0]
            raise InputError(f"The grid has two rows with the id {name}:{twice}. Renumber one.")
        flag = "closed" if name == "switch" else "in_service"
        _refuse(table, name, ~table[flag].isin([True, False]), flag, "Set it to true or false")
        table[flag] = table[flag].astype(bool)
        for column in TERMINALS.get(name, ("bus",) if "bus" in table else ()):
            _refuse(table, name, ~table[column].isin(net.bus.index), column, "No such bus exists")
    if "priority" in net.load:
        given = net.load.priority
        wordy = given.notna() & pd.to_numeric(given, errors="coerce").isna()
        _refuse(net.load, "load", wordy, "priority", "Give a number, the higher the sooner")
        net.load["priority"] = pd.to_numeric(given)
    switch = net.switch
    _refuse(switch, "switch", ~switch.et.isin(SWITCHED), "et", "Set it to b, l, t or t3")
    for code, name in SWITCHED.items():
        own = switch[switch.et == code]
        _refuse(own, "switch", ~own.element.isin(net[name].index), "element", f"No such {name}")
        if name != "bus":
            ends = net[name].loc[own.element, list(TERMINALS[name])].to_numpy()
            astray = (ends != own.bus.to_numpy()[:, None]).all(axis=1)
            _refuse(own, "switch", astray, "bus", f"That is not an end of its {name}")
    if net.ext_grid.empty and not net.gen.slack.any():
        raise InputError("The grid has no infeed. Add an ext_grid, or set slack on a generator.")


def _refuse(table: pd.DataFrame, name: str, bad: Any, column: str, mend: str) -> None:
    if bad.any():
        index = table.index[bad][0]
        raise InputError(
            f"The grid's {name}:{index} has {column} = {table.at[index, column]}. {mend}."
        )


def fingerprint(net: pp.pandapowerNet) -> str:
    """Equal for one grid, whether it came by name, as an object or through JSON."""
    digest = hashlib.sha256()
    for name in ELEMENTS:
        table = net[name].sort_index()
        for column in sorted(set(table.columns) - {"geo", "name"}):
            for index, cell in table[column].dropna().items():
                text = f"{cell + 0:.9g}" if isinstance(cell, int | float | np.number) else cell
                digest.update(f"{name}:{index}.{column}={text};".encode())
    return digest.hexdigest()
