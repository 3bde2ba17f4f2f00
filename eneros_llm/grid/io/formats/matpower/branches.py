"""MATPOWER's one kind of branch as pandapower's lines and transformers, with equal admittances.

Its branch is a pi section behind an ideal transformer at the from end.
"""

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.grid.io.formats.building import UNRATED_MVA, fill_table
from eneros_llm.grid.io.formats.matpower.case import MatpowerCase
from eneros_llm.grid.tables.findings import remark
from eneros_llm.i18n import Text

_LEAST_IMPEDANCE_PU = 1e-7
"""Below it, rounding alone leaves a mismatch above the solver's tolerance."""


def has_no_tap(branch: pd.DataFrame) -> pd.Series:
    return branch.TAP.isin([0, 1]) & (branch.SHIFT == 0)


def add_branches(net: pp.pandapowerNet, case: MatpowerCase) -> None:
    branch = case.branch.astype({"F_BUS": "int64", "T_BUS": "int64"})
    ends = branch.F_BUS, branch.T_BUS
    branch["from_kv"], branch["to_kv"] = (end.map(net.bus.vn_kv) for end in ends)
    branch["on"] = branch.BR_STATUS == 1
    for end in ends:
        branch["on"] &= end.map(net.bus.in_service).astype(bool)
    branch["name"] = case.labels("branch_name", len(branch))
    # Two zeros, like a whole turn, mean that the angle is free.
    limited = (branch.ANGMIN != 0) | (branch.ANGMAX != 0)
    branch["ANGMIN"] = branch.ANGMIN.where(limited & (branch.ANGMIN > -360))
    branch["ANGMAX"] = branch.ANGMAX.where(limited & (branch.ANGMAX < 360))
    for rate in ("RATE_A", "RATE_B", "RATE_C"):
        branch[rate] = branch[rate].where(branch[rate] > 0)
    is_line = has_no_tap(branch) & (branch.from_kv == branch.to_kv)
    solid = np.hypot(branch.BR_R, branch.BR_X) < _LEAST_IMPEDANCE_PU
    branch.loc[solid, "BR_X"] = _LEAST_IMPEDANCE_PU
    problem = Text(
        "has too little impedance to solve, and was given {x:g} pu", x=_LEAST_IMPEDANCE_PU
    )
    for name, rows in (("line", solid & is_line), ("trafo", solid & ~is_line)):
        mend = Text("Merge its buses")
        remark(net, "approximations", name, problem, mend, branch.index[rows], "note")
    _add_lines(net, branch[is_line])
    _add_trafos(net, branch[~is_line])
    _add_charging(net, branch[~is_line & (branch.BR_B > 0)])


def _common_columns(branch: pd.DataFrame) -> dict[str, object]:
    return {
        "name": branch["name"],
        "in_service": branch.on,
        "max_loading_percent": 100.0,
        "rating_mva": branch.RATE_A,
        "short_term_rating_mva": branch.RATE_B,
        "emergency_rating_mva": branch.RATE_C,
    }


def _add_lines(net: pp.pandapowerNet, branch: pd.DataFrame) -> None:
    base_ohm = branch.from_kv**2 / net.sn_mva
    fill_table(
        net,
        "line",
        branch.index,
        from_bus=branch.F_BUS,
        to_bus=branch.T_BUS,
        length_km=1.0,
        r_ohm_per_km=branch.BR_R * base_ohm,
        x_ohm_per_km=branch.BR_X * base_ohm,
        c_nf_per_km=branch.BR_B / base_ohm / (2 * np.pi * net.f_hz) * 1e9,
        max_i_ka=branch.RATE_A.fillna(UNRATED_MVA) / (np.sqrt(3) * branch.from_kv),
        min_angle_degree=branch.ANGMIN,
        max_angle_degree=branch.ANGMAX,
        **_common_columns(branch),
    )


def _add_trafos(net: pp.pandapowerNet, branch: pd.DataFrame) -> None:
    """Adds transformers with the tap at the from end, which is the low-voltage side of some."""
    down = branch.from_kv >= branch.to_kv
    off_nominal = branch.TAP.where(branch.TAP != 0, 1) - 1
    notch = np.sign(off_nominal).where(off_nominal != 0)
    # pandapower's model is a T with an inductive leg, which an inductive pi turns into exactly.
    series = branch.BR_R + 1j * branch.BR_X
    shunt = 1j * branch.BR_B.clip(upper=0)
    factor = 1 + series * shunt / 4
    z_pu, y_pu = (series / factor).to_numpy(), (shunt * factor).to_numpy()
    sn_mva = branch.RATE_A.fillna(UNRATED_MVA)
    percent = 100 * sn_mva / net.sn_mva
    fill_table(
        net,
        "trafo",
        branch.index,
        hv_bus=branch.F_BUS.where(down, branch.T_BUS),
        lv_bus=branch.T_BUS.where(down, branch.F_BUS),
        vn_hv_kv=np.maximum(branch.from_kv, branch.to_kv),
        vn_lv_kv=np.minimum(branch.from_kv, branch.to_kv),
        sn_mva=sn_mva,
        vk_percent=np.copysign(np.abs(z_pu), z_pu.imag) * percent,
        vkr_percent=z_pu.real * percent,
        pfe_kw=y_pu.real * net.sn_mva * 1e3 + 0,
        i0_percent=np.abs(y_pu) * 1e4 / percent,
        shift_degree=branch.SHIFT.where(down, 0 - branch.SHIFT),
        tap_side=np.where(notch.isna(), None, np.where(down, "hv", "lv")),  # type: ignore[call-overload]
        tap_changer_type=np.where(notch.isna(), None, "Ratio"),  # type: ignore[call-overload]
        tap_step_percent=100 * off_nominal * notch,
        tap_neutral=0 * notch + 0,
        # The file gives a ratio and no range, so the tap cannot be moved.
        **dict.fromkeys(("tap_pos", "tap_min", "tap_max"), notch),
        min_angle_degree=branch.ANGMIN.where(down, -branch.ANGMAX),
        max_angle_degree=branch.ANGMAX.where(down, -branch.ANGMIN),
        **_common_columns(branch),
    )


def _add_charging(net: pp.pandapowerNet, branch: pd.DataFrame) -> None:
    """Adds charging as wards, which no agent can operate: no pandapower trafo is capacitive."""
    half_mvar = branch.BR_B / 2 * net.sn_mva
    behind_tap = half_mvar / branch.TAP.where(branch.TAP != 0, 1) ** 2
    trafo = np.repeat(branch.index, 2)
    fill_table(
        net,
        "ward",
        range(len(trafo)),
        name=[f"charging of trafo:{index}" for index in trafo],
        bus=np.column_stack([branch.F_BUS, branch.T_BUS]).ravel(),
        qz_mvar=-np.column_stack([behind_tap, half_mvar]).ravel(),
        **dict.fromkeys(("ps_mw", "qs_mvar", "pz_mw"), 0.0),
        in_service=np.repeat(branch.on, 2),
        charging_of_trafo=trafo,
    )
