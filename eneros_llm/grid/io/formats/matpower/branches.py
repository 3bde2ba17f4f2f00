"""MATPOWER's one kind of branch as pandapower's lines and transformers.

Its branch is a pi section behind an ideal transformer at the from end.
"""

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.grid.io.formats.matpower.case import MatpowerCase
from eneros_llm.grid.io.formats.per_unit.branches import RATINGS, add_lines, add_trafos

_LEAST_REACTANCE_PU = 1e-7
"""What stands for no reactance, by which the DC power flow that starts `runpp` would divide."""


def has_no_tap(branch: pd.DataFrame) -> pd.Series:
    return branch.TAP.isin([0, 1]) & (branch.SHIFT == 0)


def add_branches(net: pp.pandapowerNet, case: MatpowerCase) -> None:
    filed = case.branch
    # Two zeros, like a whole turn, mean that the angle is free.
    limited = (filed.ANGMIN != 0) | (filed.ANGMAX != 0)
    ratio = filed.TAP.where(filed.TAP != 0, 1)
    notch = np.sign(ratio - 1).where(ratio != 1)
    is_resistor = (filed.BR_X == 0) & (filed.BR_R.abs() >= _LEAST_REACTANCE_PU)
    branch = pd.DataFrame(
        {
            "from_bus": filed.F_BUS,
            "to_bus": filed.T_BUS,
            "name": pd.Series(case.labels("branch_name", len(filed)), filed.index, object),
            "in_service": filed.BR_STATUS == 1,
            "z_pu": filed.BR_R + 1j * filed.BR_X.mask(is_resistor, _LEAST_REACTANCE_PU),
            "y_pu": 1j * filed.BR_B,
            **dict(zip(RATINGS, (filed.RATE_A, filed.RATE_B, filed.RATE_C), strict=True)),
            "min_angle_degree": filed.ANGMIN.where(limited & (filed.ANGMIN > -360)),
            "max_angle_degree": filed.ANGMAX.where(limited & (filed.ANGMAX < 360)),
            "from_ratio": ratio,
            "shift_degree": filed.SHIFT,
            "tap_step": (ratio - 1) * notch,
            # The file gives a ratio and no range, so the tap cannot be moved.
            **dict.fromkeys(("tap_pos", "tap_min", "tap_max"), notch),
        }
    )
    level = filed.F_BUS.map(net.bus.vn_kv) == filed.T_BUS.map(net.bus.vn_kv)
    is_line = has_no_tap(filed) & level
    add_lines(net, branch[is_line])
    add_trafos(net, branch[~is_line])
