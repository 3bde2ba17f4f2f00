"""What pandapower's CGMES converter misreads or passes over, put right or reported."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.grid.io.formats.building import empty_net, with_all_columns
from eneros_llm.grid.io.formats.cgmes.equipment import Cim, add_unconverted
from eneros_llm.grid.io.formats.cgmes.taps import repair_taps
from eneros_llm.grid.io.formats.pandapower_json import OBJECT_TABLES, remark_on_objects
from eneros_llm.grid.tables.columns import numbers
from eneros_llm.grid.tables.findings import remark
from eneros_llm.i18n import Text, listed


def cells(cim: Cim, profiles: Iterable[str], kind: str, column: str) -> list[Any]:
    tables = (cim.get(profile, {}).get(kind, ()) for profile in profiles)
    return [cell for table in tables if column in table for cell in table[column].dropna()]


def repair(net: pp.pandapowerNet, cim: Cim, equipment: pd.DataFrame) -> None:
    _repair_machines(net, cim)
    _drop_half_dc_lines(net)
    _repair_idle_shunts(net)
    repair_taps(net, cim["eq"], cim["ssh"])
    add_unconverted(net, equipment)
    for name in ("controller", "q_capability_characteristic"):
        if len(net.get(name, ())):
            remark_on_objects(net, name)
    for name in ("CGMES", *OBJECT_TABLES):
        net.pop(name, None)
    net["controller"] = empty_net().controller
    solved = cim["sv"]["SvVoltage"].groupby("TopologicalNode").v.first()
    nodes = net.bus.cim_topnode.fillna(net.bus.origin_id)
    net.bus["solved_vm_pu"] = nodes.map(solved).astype(float) / net.bus.vn_kv


def _repair_machines(net: pp.pandapowerNet, cim: Cim) -> None:
    """Repairs induction motors, which the converter has feed in, at their rated power factor."""
    if net.motor.empty:
        return
    drawn = cim["ssh"]["AsynchronousMachine"].set_index("rdfId").reindex(net.motor.origin_id)
    machines = net.motor[["name", "bus", "origin_id", "origin_class"]].assign(
        # Where a machine is part of no generating unit, the converter leaves its state blank.
        in_service=net.motor.in_service.astype("boolean").fillna(True).astype(bool),
        p_mw=drawn.p.to_numpy(float),
        q_mvar=drawn.q.to_numpy(float),
    )
    feeds = machines.p_mw < 0
    machines.loc[feeds, ["p_mw", "q_mvar"]] *= -1
    for name, rows in (("load", machines[~feeds]), ("sgen", machines[feeds])):
        if len(rows):
            tables = [net[name], with_all_columns(rows, net[name])]
            net[name] = pd.concat([table for table in tables if len(table)], ignore_index=True)
    net.motor = net.motor.iloc[:0]


def _repair_idle_shunts(net: pp.pandapowerNet) -> None:
    """Repairs nonlinear shunts with no section in, whose power the converter divides by zero."""
    idle = (net.shunt.step == 0) & ~np.isfinite(numbers(net.shunt, "q_mvar"))
    net.shunt.loc[idle, ["p_mw", "q_mvar"]] = 0.0
    if len(ids := net.shunt.id_characteristic_table[idle].dropna()):
        none = pd.DataFrame({"id_characteristic": ids, "step": 0, "p_mw": 0.0, "q_mvar": 0.0})
        steps = [net.shunt_characteristic_table, none]
        net.shunt_characteristic_table = pd.concat(steps, ignore_index=True)


def _drop_half_dc_lines(net: pp.pandapowerNet) -> None:
    """Drops the DC lines of which the converter has found only one end."""
    loose = net.dcline[["from_bus", "to_bus"]].isna().any(axis=1)
    if loose.any():
        n, ids = loose.sum(), listed(net.dcline.name[loose], 2)
        problem = Text(
            "has {n} elements whose two ends could not be found: {ids:.80}", n=n, ids=ids
        )
        mend = Text("Their converters are held at their stated powers")
        remark(net, "approximations", "DCLineSegment", problem, mend)
        net.dcline = net.dcline[~loose].copy()
