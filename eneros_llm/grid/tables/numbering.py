"""Small ids for pandapower's solver, which sets aside memory for every id below the largest."""

import pandapower as pp
import pandas as pd

from eneros_llm.grid.tables.columns import ELEMENTS, SWITCHED
from eneros_llm.grid.tables.schema import BUS_COLUMNS

_CHEAP_ID = 100_000


def compacted(net: pp.pandapowerNet) -> pp.pandapowerNet:
    """The network itself if its ids are cheap, or else a twin whose ids are the rows' positions."""
    tables = {name: net[name] for name in (*ELEMENTS, "vsc") if len(net.get(name, ()))}
    if all(table.index.max() < _CHEAP_ID + len(table) for table in tables.values()):
        return net
    twin = pp.pandapowerNet(dict(net))
    for name, table in tables.items():
        buses = {c: net.bus.index.get_indexer(table[c]) for c in BUS_COLUMNS if c in table}
        twin[name] = table.reset_index(drop=True).assign(**buses)
    if "switch" in tables:
        elements = net.switch.element.to_numpy("int64", copy=True)
        for code, name in SWITCHED.items():
            own = (net.switch.et == code).to_numpy()
            elements[own] = net[name].index.get_indexer(elements[own])
        twin.switch["element"] = elements
    return twin


def copy_results(net: pp.pandapowerNet, twin: pp.pandapowerNet) -> None:
    """Give `net` the solution of a twin, which may be compacted, under its own ids."""
    for name, table in twin.items():
        if name.startswith("res_") and isinstance(table, pd.DataFrame):
            owner = net.get(name.removeprefix("res_"), ())
            net[name] = table.set_axis(owner.index) if len(owner) == len(table) > 0 else table
        elif name in ("converged", "_options"):
            net[name] = table
