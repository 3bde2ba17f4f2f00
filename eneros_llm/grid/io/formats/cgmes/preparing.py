"""Restates what pandapower's CGMES converter would pass over or fail on, before it runs."""

import pandas as pd

from eneros_llm.grid.io.formats.cgmes.equipment import Cim

_MACHINES = ("SynchronousMachine", "AsynchronousMachine")


def out_of_service(cim: Cim) -> set[str]:
    """The ids of all that the parsed SSH profile takes out of service, with its machines."""
    off: set[str] = set()
    for table in (table for table in cim["ssh"].values() if "inService" in table):
        off.update(table.rdfId[table.inService.astype(str).str.lower().isin(["false", "0"])])
    machines = (table for kind in _MACHINES if "GeneratingUnit" in (table := cim["eq"][kind]))
    return off.union(*(table.rdfId[table.GeneratingUnit.isin(off)] for table in machines))


def disconnect(cim: Cim, off: set[str]) -> None:
    """Marks what is off by its terminals alone in the prepared profiles, as CGMES 2.4.15 does.

    The converter reads every terminal's state. It ignores `inService` on transformers and infeeds,
    and asks for it on lines, whose tables it builds without.
    """
    terminals, states = cim["eq"]["Terminal"], cim["ssh"]["Terminal"]
    opened = terminals.rdfId[terminals.ConductingEquipment.isin(off)]
    states.loc[states.rdfId.isin(opened), "connected"] = False
    stated = (table for table in cim["ssh"].values() if "inService" in table)
    for table in (*stated, cim["eq"]["ACLineSegment"]):
        table["inService"] = True


def add_levels(cim: Cim) -> None:
    """Makes a voltage level of each other container of nodes, such as a tie line.

    The converter finds a node's voltage by its container, where the TP profile gives it too.
    """
    eq, tp = cim["eq"], cim["tp"]
    known = {*eq["VoltageLevel"].rdfId, *eq["Bay"].rdfId, *eq["Substation"].rdfId}
    nodes = pd.concat([eq["ConnectivityNode"], cim["eq_bd"]["ConnectivityNode"]])
    nodes = nodes[~nodes.ConnectivityNodeContainer.isin(known)]
    topological = dict(tp["ConnectivityNode"][["rdfId", "TopologicalNode"]].to_numpy())
    base = dict(tp["TopologicalNode"][["rdfId", "BaseVoltage"]].to_numpy())
    voltages = nodes.rdfId.map(topological).map(base)
    levels = pd.DataFrame({"rdfId": nodes.ConnectivityNodeContainer, "BaseVoltage": voltages})
    if len(levels := levels.dropna().drop_duplicates("rdfId")):
        eq["VoltageLevel"] = pd.concat([eq["VoltageLevel"], levels], ignore_index=True)
