"""Reactive capability curves, which pandapower runs as Python objects, as plain limits."""

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.grid.tables.columns import numbers
from eneros_llm.grid.tables.findings import note_correction
from eneros_llm.i18n import Text


def fix_reactive_limits(net: pp.pandapowerNet) -> None:
    """Gives each unit that follows a curve the reactive limits that it has at its filed output."""
    curves = net.get("q_capability_curve_table")
    if not isinstance(curves, pd.DataFrame):
        return
    columns = ["id_q_capability_curve", "p_mw", "q_min_mvar", "q_max_mvar"]
    curves = curves.reindex(columns=columns).apply(pd.to_numeric).dropna().sort_values("p_mw")
    for name in ("gen", "sgen"):
        units, ids = net[name], numbers(net[name], "id_q_capability_characteristic")
        curved = numbers(units, "reactive_capability_curve", 0) > 0
        curved &= np.isin(ids, curves.id_q_capability_curve)
        for row, id in zip(units.index[curved], ids[curved], strict=True):
            own = curves[curves.id_q_capability_curve == id]
            for end in ("min", "max"):
                mvar = np.interp(float(units.p_mw[row]), own.p_mw, own[f"q_{end}_mvar"])
                units.loc[row, f"{end}_q_mvar"] = mvar
        reading = Text("takes its reactive limits from its curve")
        note_correction(net, name, units.index[curved], reading)
