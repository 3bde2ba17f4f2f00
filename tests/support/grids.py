"""Small grids whose answers can be worked out by hand, and shorthand for changes."""

import copy
from functools import cache

import pandapower as pp
import pandapower.networks

CABLE = {"r_ohm_per_km": 0.1, "x_ohm_per_km": 0.1, "c_nf_per_km": 0, "length_km": 1}
KA_PER_MW = 1 / (20 * 3**0.5)


def change(ref, field, value):
    element, index = ref.split(":")
    return {"element": element, "index": int(index), "field": field, "value": value}


def opening(index):
    return change(f"switch:{index}", "closed", False)


def closing(index):
    return change(f"switch:{index}", "closed", True)


def operations(run):
    """A run's steps as words, such as `open switch:3`."""
    return [str(c) for step in run.steps for c in step.changes]


@cache
def _stock(name):
    return getattr(pandapower.networks, name)()


def stock(name):
    return copy.deepcopy(_stock(name))


@cache
def _ring():
    net = pp.create_empty_network()
    pp.create_buses(net, 7, 20)
    hv = pp.create_bus(net, 110)
    pp.create_ext_grid(net, hv)
    pp.create_transformer(net, hv, 0, "25 MVA 110/20 kV")
    for a, b in [(0, 1), (1, 2), (2, 3), (0, 4), (4, 5), (5, 6), (6, 3)]:
        line = pp.create_line_from_parameters(net, a, b, max_i_ka=10 * KA_PER_MW, **CABLE)
        pp.create_switch(net, a, line, "l", type="CB" if a == 0 else "LBS")
        pp.create_switch(net, b, line, "l", type="LBS", closed=line != 6)
    pp.create_loads(net, range(1, 7), p_mw=1.0)
    return net


def ring(backup_mw=10.0):
    """Two feeders of three 1 MW loads. Line n has switches 2n and 2n+1; load n is on bus n+1.

            CB0 line0     line1     line2
        0 ──────────── 1 ─────── 2 ─────── 3
        │                                  │ switch 13, open
        │   CB6 line3     line4     line5  │ line6
        └───────────── 4 ─────── 5 ─────── 6

    `backup_mw` is the rating of line 3, which heads the lower feeder.
    """
    net = copy.deepcopy(_ring())
    net.line.loc[3, "max_i_ka"] = backup_mw * KA_PER_MW
    return net


def ring_with_plant():
    """`ring` with a large solar plant at bus 3 and a battery at bus 2."""
    net = ring()
    pp.create_sgen(net, 3, p_mw=0.5, min_p_mw=0, max_p_mw=40, min_q_mvar=-5, max_q_mvar=5)
    pp.create_storage(net, 2, 0, max_e_mwh=2, soc_percent=25, min_p_mw=-4, max_p_mw=4)
    return net


def substation():
    """Two parallel transformers on coupled busbars 1 and 2, each with a feeder, tied at the end.

    Switches: 0-3 the transformers' breakers, 4 the coupler, 5 a disconnector beside the coupler,
    6 and 7 the feeders' breakers, 8 the open tie, 9 a disconnector before the load on bus 5.
    """
    net = pp.create_empty_network()
    pp.create_ext_grid(net, pp.create_bus(net, 110))
    pp.create_buses(net, 5, 20)
    for busbar in (1, 2):
        trafo = pp.create_transformer(net, 0, busbar, "25 MVA 110/20 kV")
        pp.create_switch(net, 0, trafo, "t", type="CB")
        pp.create_switch(net, busbar, trafo, "t", type="CB")
    pp.create_switch(net, 1, 2, "b", type="CB")
    pp.create_switch(net, 1, 2, "b", type="DS", closed=False)
    for a, b in [(1, 3), (2, 4), (3, 4)]:
        line = pp.create_line_from_parameters(net, a, b, max_i_ka=10 * KA_PER_MW, **CABLE)
        pp.create_switch(net, a, line, "l", type="CB" if line < 2 else "LBS", closed=line < 2)
    pp.create_switch(net, 4, 5, "b", type="DS")
    pp.create_loads(net, [3, 4, 5], p_mw=1.0)
    return net
