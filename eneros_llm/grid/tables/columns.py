"""Which pandapower tables mean what."""

import hashlib
from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd
from numpy.typing import NDArray

from eneros_llm.domain import Ref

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
FAULTABLE = ("line", "trafo", "trafo3w", "impedance", "bus")
CHANGERS = ("tap", "tap2")
"""How the columns of a transformer's first and second tap changer start."""
VOLTAGE_DEPENDENCE = [f"const_{kind}_{power}_percent" for kind in "zi" for power in "pq"]

LARGEST_ID = 2**53
"""Beyond it, a float or a browser cannot tell ids apart."""
MOST_COST_TERMS = 10
"""Of a polynomial in `poly_cost`, whose own columns end at the square."""


def numbers(table: pd.DataFrame, column: str, default: Any = np.nan) -> Floats:
    """A column as floats, with `default` for a blank cell or a missing column."""
    if column not in table:
        values = np.full(len(table), np.nan)
    elif isinstance(kind := (cells := table[column]).dtype, np.dtype) and kind.kind in "biuf":
        values = cells.to_numpy(float)
    else:
        values = pd.to_numeric(cells).to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isnan(values), default, values).astype(float)


def demand_mw(net: pp.pandapowerNet) -> dict[Ref, float]:
    """Returns the MW that each consumer of the file draws when it has supply."""
    demand: dict[Ref, float] = {}
    for name, columns in DEMAND.items():
        table = net[name]
        p_mw = sum(numbers(table, column, 0) for column in columns) * numbers(table, "scaling", 1)
        if name == "motor":
            p_mw *= numbers(table, "loading_percent") / numbers(table, "efficiency_percent")
        for index, value in zip(table.index, p_mw * table.in_service.to_numpy(), strict=True):
            demand[Ref(name, index)] = float(np.nan_to_num(value))
    return demand


def fingerprint(net: pp.pandapowerNet) -> str:
    """A digest of the elements, equal whether they came by name, as an object or through JSON."""
    digest = hashlib.sha256()
    for name in (name for name in ELEMENTS if len(net[name])):
        table = net[name].sort_index()
        for column in sorted(set(table.columns) - {"geo", "name"}):
            for index, cell in table[column].dropna().items():
                text = f"{cell + 0:.9g}" if isinstance(cell, int | float | np.number) else cell
                digest.update(f"{name}:{index}.{column}={text};".encode())
    return digest.hexdigest()
