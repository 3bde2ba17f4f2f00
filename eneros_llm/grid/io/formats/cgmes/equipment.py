"""The equipment that pandapower's CGMES converter passes over, added from the profiles."""

from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.grid.io.formats.building import append_charging, append_rows
from eneros_llm.grid.tables.columns import ELEMENTS, numbers
from eneros_llm.grid.tables.findings import remark
from eneros_llm.i18n import Text, listed

Cim = dict[str, dict[str, pd.DataFrame]]
"""A parsed model's tables, by profile and by class."""

_PASSIVE = {"BusbarSection", "Junction", "Ground", "GroundDisconnector", "PetersenCoil"}
_PASSIVE |= {"GroundingImpedance", "SurgeArrester", "WaveTrap", "FaultIndicator", "Clamp"}
_CONVERTERS = ("CsConverter", "VsConverter")
_SWITCHES = {"Jumper": "DS", "Cut": "DS", "Sectionaliser": "DS", "Fuse": "CB", "Recloser": "CB"}
_SWITCHES |= {"DisconnectingCircuitBreaker": "CB"}
_STATED = ["name", "p", "q", "g", "b", "open", "normalOpen"]


def connected_equipment(cim: Cim, off: set[str]) -> pd.DataFrame:
    """Returns the equipment that takes part in a power flow, by id, from the parsed profiles.

    Each has its `kind`, the `nodes` of its terminals, whether it is `on`, and what it states.
    """
    columns = ["ConductingEquipment", "ConnectivityNode", "TopologicalNode", "connected"]
    terminals = _merged(cim, ("eq", "tp", "ssh"), "Terminal").reindex(columns=columns)
    owner = terminals.ConductingEquipment
    tables = (
        _merged(cim, ("eq", "ssh"), kind).reindex(columns=_STATED).assign(kind=kind)
        for kind in sorted(cim["eq"].keys() - _PASSIVE)
        if owner.isin(cim["eq"][kind].get("rdfId", ())).any()
    )
    found = pd.concat([pd.DataFrame(columns=[*_STATED, "kind"]), *tables])
    found = found[found.index.isin(owner)]
    nodes: dict[str, list[tuple[str, str]]] = {}
    for row in terminals.itertuples():
        nodes.setdefault(row.ConductingEquipment, []).append(row[2:4])
    parted = owner[terminals.connected.astype(str).str.lower().isin(["false", "0"])]
    return found.assign(nodes=found.index.map(nodes.get), on=~found.index.isin({*off, *parted}))


def add_unconverted(net: pp.pandapowerNet, equipment: pd.DataFrame) -> None:
    """Adds switches, admittances and stated powers. Anything else that is on is an error."""
    converted = {id for name in ELEMENTS for id in net[name].get("origin_id", ())}
    bus_of: dict[str, int] = dict(zip(net.bus.origin_id, net.bus.index, strict=True))
    lost = equipment[~equipment.index.isin(converted)]
    buses = [[bus_of.get(a, bus_of.get(b, -1)) for a, b in nodes] for nodes in lost.nodes]
    ends = np.array([len(each) * (min(each) >= 0) for each in buses], int)
    lost = lost.assign(
        bus=[each[0] for each in buses],
        far=[each[-1] for each in buses],
        **{column: pd.to_numeric(lost[column], "coerce") for column in "pqgb"},
    )
    is_switch = lost.kind.isin(_SWITCHES) & (ends == 2)
    is_shunt = (lost.kind == "EquivalentShunt") & (ends == 1)
    is_power = lost.p.notna() & lost.q.notna() & (ends == 1)
    link_ends = [*net.dcline.from_bus, *net.dcline.to_bus]
    in_a_link = lost.kind.isin(_CONVERTERS) & lost.bus.isin(link_ends)
    is_unit = is_power & (lost.kind == "PowerElectronicsConnection")
    _add_switches(net, lost[is_switch])
    _add_units(net, lost[is_unit])
    _add_wards(net, lost[is_shunt | (is_power & ~is_unit & ~in_a_link)])
    for kind, rows in lost[~(is_switch | is_shunt | is_power | in_a_link)].groupby("kind"):
        n, ids = len(rows), listed(rows.index, 2)
        problem = Text("has {n} elements that cannot be converted: {ids}", n=n, ids=ids)
        mend = Text("Export the case with equivalents in their place, or with them disconnected")
        severity: Any = "error" if rows.on.any() else "warning"
        remark(net, "left out", str(kind), problem, mend, severity=severity)


def take_charging(cim: Cim) -> pd.Series:
    """Takes each capacitive susceptance off its prepared transformer end, and gives it by id."""
    ends = cim["eq"]["PowerTransformerEnd"]
    charged = numbers(ends, "b") > 0
    siemens = pd.Series(numbers(ends, "b"), ends.rdfId)[charged]
    ends.loc[charged, "b"] = 0.0
    return siemens


def add_charging(net: pp.pandapowerNet, siemens: pd.Series) -> None:
    """Adds the susceptances from `take_charging` at the bus of each transformer end."""
    for name, sides in (("trafo", ("hv", "lv")), ("trafo3w", ("hv", "mv", "lv"))):
        for side in sides if len(net[name]) else ():
            own = net[name][f"PowerTransformerEnd_id_{side}"].map(siemens).dropna()
            trafos = own.index if name == "trafo" else np.full(len(own), -1)
            append_charging(net, net[name][f"{side}_bus"][own.index], own, trafos)


def _merged(cim: Cim, profiles: tuple[str, ...], kind: str) -> pd.DataFrame:
    tables = [t for profile in profiles if len(t := cim.get(profile, {}).get(kind, ()))]
    return pd.concat([pd.DataFrame(columns=["rdfId"]), *tables]).groupby("rdfId").first()


def _origin(rows: pd.DataFrame) -> dict[str, Any]:
    return {"name": rows.name, "bus": rows.bus, "origin_id": rows.index, "origin_class": rows.kind}


def _add_switches(net: pp.pandapowerNet, rows: pd.DataFrame) -> None:
    is_open = rows.open.fillna(rows.normalOpen).astype(str).str.lower().isin(["true", "1"])
    own = {"element": rows.far, "type": rows.kind.map(_SWITCHES), "closed": rows.on & ~is_open}
    reading = Text("is read as a switch between two buses")
    append_rows(net, "switch", reading, et="b", **own, **_origin(rows))


def _add_units(net: pp.pandapowerNet, rows: pd.DataFrame) -> None:
    own = {"p_mw": -rows.p, "q_mvar": -rows.q, "in_service": rows.on, "current_source": True}
    append_rows(net, "sgen", Text("is a converter, at its stated power"), **own, **_origin(rows))


def _add_wards(net: pp.pandapowerNet, rows: pd.DataFrame) -> None:
    squared_kv = net.bus.vn_kv[rows.bus].to_numpy() ** 2
    p, q, g, b = (numbers(rows, column, 0) for column in "pqgb")
    own = {"ps_mw": p, "qs_mvar": q, "pz_mw": g * squared_kv, "qz_mvar": -b * squared_kv}
    reading = Text("is read as a fixed power or admittance")
    append_rows(net, "ward", reading, in_service=rows.on, **own, **_origin(rows))
