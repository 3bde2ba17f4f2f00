"""Ratings in MVA, as MATPOWER gives them. pandapower's own are currents."""

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.grid.tables.columns import TERMINALS, Floats, numbers

MVA_RATED = ("line", "trafo")


def rating_mva(table: pd.DataFrame) -> Floats:
    """The apparent power that each branch may carry at either end; NaN if it is rated otherwise."""
    mva = numbers(table, "rating_mva")
    return np.where(mva > 0, mva * numbers(table, "df", 1) * numbers(table, "parallel", 1), np.nan)


def is_charging(net: pp.pandapowerNet) -> np.ndarray:
    """Whether each ward stands for a transformer's charging, and so is on when that one is."""
    return np.isin(numbers(net.ward, "charging_of_trafo"), net.trafo.index)


def with_charging_switched(net: pp.pandapowerNet) -> pp.pandapowerNet:
    """The network itself if no transformer has charging, or else a twin to solve instead."""
    if not (charging := is_charging(net)).any():
        return net
    on = np.isin(numbers(net.ward, "charging_of_trafo"), net.trafo.index[net.trafo.in_service])
    wards = net.ward.assign(in_service=np.where(charging, on, net.ward.in_service))
    return pp.pandapowerNet({**net, "ward": wards})


def charging_mvar(net: pp.pandapowerNet) -> Floats:
    """What each transformer's charging draws at 1 pu: a row for its hv end, and one for its lv.

    pandapower's transformers have none, so wards stand in for it.
    """
    drawn = np.zeros((2, len(net.trafo)))
    if len(wards := net.ward[is_charging(net)]):
        rows = net.trafo.index.get_indexer(wards.charging_of_trafo)
        at_lv = net.trafo.lv_bus.to_numpy()[rows] == wards.bus.to_numpy()
        np.add.at(drawn, (at_lv.astype(int), rows), numbers(wards, "qz_mvar"))
    return drawn


def restate_loading(net: pp.pandapowerNet) -> None:
    """Bases a solved network's `loading_percent` on apparent power where the rating is in MVA."""
    for name in (name for name in MVA_RATED if "rating_mva" in net[name] and len(net[name])):
        solved, rating = net[f"res_{name}"], rating_mva(net[name])
        ends = [end.removesuffix("_bus") for end in TERMINALS[name]]
        p, q, vm = (
            np.array([numbers(solved, column.format(end)) for end in ends])
            for column in ("p_{}_mw", "q_{}_mvar", "vm_{}_pu")
        )
        if name == "trafo":
            q += np.nan_to_num(charging_mvar(net) * vm**2) * numbers(net.trafo, "in_service")
        rated = ~np.isnan(rating) & solved.loading_percent.notna()
        percent = 100 * np.hypot(p, q).max(axis=0) / rating
        solved["loading_percent"] = solved.loading_percent.mask(rated, percent)
