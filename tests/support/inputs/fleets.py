"""Small fleets with costs, on grids so simple that a schedule can be checked by enumeration."""

import copy
from functools import cache

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.config import Settings
from eneros_llm.grid import Network, Snapshot

from grids import CABLE, KA_PER_MW

NO_RESERVE = "[dispatch]\nreserve_percent = 0\n"


@cache
def _two_buses():
    net = pp.create_empty_network()
    pp.create_buses(net, 2, 20)
    pp.create_ext_grid(net, 0)
    pp.create_line_from_parameters(net, 0, 1, max_i_ka=1000 * KA_PER_MW, **CABLE)
    pp.create_load(net, 0, 0)
    return net


def plant(demand_mw, infeed_mw=(0, 100), infeed_price=50, line_mw=1000):
    """A load at the infeed on bus 0, where nothing is lost, and a line to an empty bus 1."""
    net = copy.deepcopy(_two_buses())
    net.load["p_mw"], net.line["max_i_ka"] = float(demand_mw), line_mw * KA_PER_MW
    if infeed_mw:
        net.ext_grid["min_p_mw"], net.ext_grid["max_p_mw"] = map(float, infeed_mw)
    if infeed_price is not None:
        pp.create_poly_cost(net, 0, "ext_grid", infeed_price)
    return net


def add_unit(net, low, high, price, *, square=0, idle=0, startup=0, p_mw=None, bus=0, **columns):
    p_mw = low if p_mw is None else p_mw
    limits = {"min_p_mw": low, "max_p_mw": high, "controllable": True}
    index = pp.create_sgen(net, bus, p_mw, **limits, **columns)
    if price is not None:
        terms = {"cp2_eur_per_mw2": square, "cp0_eur": idle, "startup_eur": startup}
        pp.create_poly_cost(net, index, "sgen", price, **terms)
    return index


def add_store(net, mw, mwh, soc_percent=50, *, bus=0, p_mw=0, **columns):
    limits = {"min_p_mw": -mw, "max_p_mw": mw, "soc_percent": soc_percent}
    return pp.create_storage(net, bus, p_mw, mwh, **limits, **columns)


def snapshot(net, status=None):
    return Snapshot.of(Network(net), status)


def settings(**dispatch):
    return Settings(dispatch={"reserve_percent": 0} | dispatch)


def write_prices(folder, prices, start="2024-06-01", step="1h"):
    times = pd.date_range(start, periods=len(prices), freq=step)
    path = folder / "prices.csv"
    pd.DataFrame({"time": times, "price": np.asarray(prices, float)}).to_csv(path, index=False)
    return path
