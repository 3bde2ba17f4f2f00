"""Transformers with two tap changers, of which pandapower's CGMES converter drops or mixes one."""

from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.grid.tables.columns import numbers
from eneros_llm.grid.tables.findings import note_correction, remark
from eneros_llm.i18n import Text

_SHIFTERS = {
    "PhaseTapChangerLinear": "Ideal",
    "PhaseTapChangerAsymmetrical": "Ratio",
    "PhaseTapChangerSymmetrical": "Symmetrical",
}
_KINDS = ("RatioTapChanger", "PhaseTapChangerTabular", *_SHIFTERS)


def repair_taps(net: pp.pandapowerNet, eq: Any, ssh: Any) -> None:
    """Puts right what it can of a second changer, and makes an error of any other off neutral."""
    _repair_first_changers(net)
    ids = (net[name].filter(regex="^tapchanger2?_id$") for name in ("trafo", "trafo3w"))
    converted = {id for table in ids for id in table.to_numpy().ravel()}
    for kind in _KINDS:
        steps = dict(ssh[kind][["rdfId", "step"]].values)
        changers = eq[kind].assign(step=eq[kind].rdfId.map(steps))
        for changer in changers[~changers.rdfId.isin(converted)].to_dict("records"):
            if not (kind in _SHIFTERS and _add_as_second(net, _SHIFTERS[kind], changer)):
                _remark_on(net, kind, changer)


def _remark_on(net: pp.pandapowerNet, kind: str, changer: dict[str, Any]) -> None:
    id, steps = changer["rdfId"], changer["step"] - changer["neutralStep"]
    problem = Text("{id:.60} is a second tap changer that cannot be modelled", id=id)
    mend = Text("Put its present step into the winding's ratedU, and export the case without it")
    idle = pd.isna(steps) or not steps
    remark(net, "left out", kind, problem, mend, severity="warning" if idle else "error")


def _repair_first_changers(net: pp.pandapowerNet) -> None:
    """Repairs a first changer's blank step, which the converter fills with the second's."""
    for kind, column in (("RatioTapChanger", "degree"), ("PhaseTapChangerLinear", "percent")):
        stepped = numbers(net.trafo, f"tap_step_{column}", 0) != 0
        if (mixed := (net.trafo.tapchanger_class == kind) & stepped).any():
            net.trafo.loc[mixed, f"tap_step_{column}"] = np.nan
            reading = Text("has a step of its own for each tap")
            note_correction(net, "trafo", net.trafo.index[mixed], reading)


def _add_as_second(net: pp.pandapowerNet, kind: str, changer: dict[str, Any]) -> bool:
    """Adds the shifter beside a two-winding transformer's ratio tap, and says whether it could."""
    free = np.isnan(numbers(net.trafo, "tap2_pos"))
    for side in ("hv", "lv"):
        own = net.trafo[f"PowerTransformerEnd_id_{side}"] == changer["TransformerEnd"]
        for row in net.trafo.index[own & free]:
            cells = {
                "side": side,
                "changer_type": kind,
                "pos": changer["step"],
                "neutral": changer["neutralStep"],
                "min": changer["lowStep"],
                "max": changer["highStep"],
                "step_percent": changer.get("voltageStepIncrement"),
                "step_degree": changer.get("windingConnectionAngle")
                or changer.get("stepPhaseShiftIncrement"),
            }
            for name, cell in cells.items():
                net.trafo.loc[row, f"tap2_{name}"] = np.nan if pd.isna(cell) else cell
            note_correction(net, "trafo", [row], Text("has a phase shifter beside its ratio tap"))
            return True
    return False
