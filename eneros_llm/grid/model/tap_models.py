"""Restates the tap changers that pandapower solves wrongly, in terms that it solves rightly."""

from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.grid.tables.columns import CHANGERS, numbers

_STEPS = "trafo_characteristic_table"


def with_true_taps(net: pp.pandapowerNet) -> pp.pandapowerNet:
    """The network itself if pandapower reads its taps rightly, or else a twin to solve instead."""
    tables = {name: net[name] for name in ("trafo", "trafo3w") if len(net[name])}
    tables |= _own_characteristics(tables, net.get(_STEPS, pd.DataFrame()))
    for name in tables.keys() - {_STEPS}:
        for tap in CHANGERS:
            tables[name] = _as_ideal_shifters(tables[name], tap)
    if "trafo3w" in tables:
        tables["trafo3w"] = _in_phase_at_star_point(tables["trafo3w"])
    if all(table is net.get(name) for name, table in tables.items()):
        return net
    return pp.pandapowerNet({**net, **tables})


def _own_characteristics(
    tables: dict[str, pd.DataFrame], steps: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """Gives each tabled transformer a characteristic of its own: the row of its position.

    pandapower reads a shared characteristic at one position for all who share it, and takes 1 for
    the ratio, the angle and the impedance of a position that has no row.
    """
    tabled = {name: _is_set(table, "tap_dependency_table") for name, table in tables.items()}
    if not any(flags.any() for flags in tabled.values()):
        return {}
    keys = zip(numbers(steps, "id_characteristic"), numbers(steps, "step"), strict=True)
    row_of = {key: row for row, key in enumerate(keys)}
    restated = {_STEPS: steps.assign(id_characteristic=range(len(steps)))}
    for name, table in tables.items():
        own = zip(numbers(table, "id_characteristic_table"), numbers(table, "tap_pos"), strict=True)
        rows = np.array([row_of.get(key, -1) for key in own])
        restated[name] = table.assign(
            id_characteristic_table=rows, tap_dependency_table=tabled[name] & (rows >= 0)
        )
    return restated


def _as_ideal_shifters(table: pd.DataFrame, tap: str) -> pd.DataFrame:
    """Makes each phase shifter that keeps the ratio an ideal one, a single step from its neutral.

    pandapower solves a symmetrical shifter as a quadrature booster, and cannot solve an ideal one
    that has a blank or sits at a star point.
    """
    kind = table.get(f"{tap}_changer_type")
    if kind is None or not kind.isin(["Symmetrical", "Ideal"]).any():
        return table
    position = numbers(table, f"{tap}_pos")
    notches = position - numbers(table, f"{tap}_neutral")
    percent, degree = (numbers(table, f"{tap}_step_{unit}", 0) for unit in ("percent", "degree"))
    half = notches * percent / 200
    lagging = np.sin(np.radians(degree)) < -0.5
    symmetrical = kind.isin(["Symmetrical"]).to_numpy()
    # An ideal shifter with both kinds of step is ambiguous, and pandapower refuses it by name.
    rows = symmetrical | (kind.isin(["Ideal"]).to_numpy() & (percent * degree == 0))
    if tap == "tap":
        rows &= ~_is_set(table, "tap_dependency_table")
    angle = np.select(
        [symmetrical, degree != 0],
        [np.degrees(2 * np.arctan(half)) * np.where(lagging, -1, 1), notches * degree],
        np.degrees(2 * np.arcsin(half.clip(-1, 1))),
    )
    ideal = {"pos": 1, "neutral": 0, "step_percent": 0, "step_degree": np.nan_to_num(angle)}
    columns: dict[str, Any] = {
        f"{tap}_{name}": np.where(rows, value, numbers(table, f"{tap}_{name}"))
        for name, value in ideal.items()
    }
    columns[f"{tap}_changer_type"] = kind.astype(object).mask(rows, "Ideal")
    if tap == "tap" and "tap_at_star_point" in table:
        # A shift alone is the same at either end of a winding.
        columns["tap_at_star_point"] = _is_set(table, "tap_at_star_point") & ~rows
    return table.assign(**columns)


def _in_phase_at_star_point(table: pd.DataFrame) -> pd.DataFrame:
    """Fills in the blank angle of a tap at the star point, which pandapower would ignore."""
    if not _is_set(table, "tap_at_star_point").any():
        return table
    return table.assign(tap_step_degree=numbers(table, "tap_step_degree", 0))


def _is_set(table: pd.DataFrame, flag: str) -> Any:
    return numbers(table, flag, 0) > 0
