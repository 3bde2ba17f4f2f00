import copy
import math

import pandapower as pp
import pytest

from eneros_llm import EnerosError
from eneros_llm.domain import Ref
from eneros_llm.grid.analysis import capacity

from grids import CABLE, ring, ring_with_plant, stock

ALL_LOAD = {"table": "load"}


def is_inside(net):
    """Whether plain pandapower solves the grid within its voltage, loading and output limits."""
    try:
        pp.runpp(net, numba=False, lightsim2grid=False)
    except pp.LoadflowNotConverged:
        return False
    limits = [("bus", "vm_pu", 0.95, 1.05)]
    limits += [(table, "loading_percent", 0, 100) for table in ("line", "trafo")]
    limits += [(t, c, -math.inf, math.inf) for t in ("gen", "ext_grid") for c in ("p_mw", "q_mvar")]
    return not any(
        (solved < net[table].get(f"min_{column}", low) - 1e-9).any()
        or (solved > net[table].get(f"max_{column}", high) + 1e-9).any()
        for table, column, low, high in limits
        for solved in [net[f"res_{table}"][column]]
    )


def assert_is_the_edge(net, row, mva_per_mw):
    """Bisection would end between 0.5 % less, which is inside, and 0.5 % more, which is not."""
    for share in (0.995, 1.005):
        trial, mva = copy.deepcopy(net), row.p_mw * share * mva_per_mw
        pp.create_sgen(trial, row.bus.index, mva.real, mva.imag)
        assert is_inside(trial) == (share < 1), (row, share)


@pytest.mark.parametrize("name", ["mv_oberrhein", "case9"])
def test_every_bus_is_studied_and_agrees_with_pandapower(open_site, name):
    site, net = open_site(stock(name)), stock(name)
    for kind, sign in (("load", -1), ("generation", 1)):
        rows = site.call("hosting_capacity", kind=kind).rows
        assert [row.bus.index for row in rows] == list(net.bus.index)
        limited = sorted((row for row in rows if row.p_mw), key=lambda row: row.p_mw)
        for row in (limited[0], limited[len(limited) // 2], limited[-1]):
            assert_is_the_edge(net, row, sign)


def test_the_summary_has_the_best_and_the_worst(open_site):
    found = open_site(stock("mv_oberrhein")).call("hosting_capacity")
    sizes = [row.p_mw for row in found.rows if row.p_mw]
    assert f"{max(sizes):.3f} MW" in found.summary
    assert f"{min(sizes):.3f} MW" in found.summary
    assert "No limit in the grid's model binds at bus:58, bus:318." in found.summary
    assert len(found.summary) < 1100


def test_one_bus_gets_a_sentence_and_a_load_stands_for_its_bus(open_site):
    site = open_site(ring(backup_mw=5))
    found = site.call("hosting_capacity", buses=6)
    (row,) = found.rows
    assert (row.element, row.quantity, row.limit) == (Ref("line", 3), "loading_percent", 100)
    assert row.p_mw == pytest.approx(2, rel=0.02)
    assert f"It can take {row.p_mw:.3f} MW more, and then line:3 loading reaches" in found.summary
    assert site.call("hosting_capacity", buses=["load:5", "bus:6"]).rows == found.rows


@pytest.mark.parametrize(("reactive", "mvar"), [("absorbing", -0.75), ("injecting", 0.75)])
def test_another_power_factor(open_site, reactive, mvar):
    asked = {"kind": "generation", "power_factor": 0.8, "reactive": reactive}
    (row,) = open_site(stock("mv_oberrhein")).call("hosting_capacity", buses=[190], **asked).rows
    assert_is_the_edge(stock("mv_oberrhein"), row, complex(1, mvar))


def test_pandapower_solves_a_grid_that_the_kernel_does_not_model(open_site, monkeypatch):
    net = ring(backup_mw=5)
    net.load.loc[3, "const_z_p_percent"] = 100
    site = open_site(net)
    assert_is_the_edge(net, site.call("hosting_capacity", buses=[6]).rows[0], -1)
    monkeypatch.setattr(capacity, "MAX_PLAIN_BUSES", 5)
    with pytest.raises(
        EnerosError, match="That is 8 buses, and a study of this grid holds at most 5"
    ):
        site.call("hosting_capacity")


def test_a_broken_limit_binds_only_what_worsens_it(open_site):
    net = ring(backup_mw=2.5)
    net.ext_grid.bus = 0  # so that no load on one feeder lowers the other's voltage
    site = open_site(net)
    found = site.call("hosting_capacity", buses=[6, 3])
    behind, elsewhere = found.rows
    assert (behind.cause, behind.element) == ("broken", Ref("line", 3))
    assert behind.p_mw < 0.002
    assert (elsewhere.cause, elsewhere.p_mw) == ("limit", pytest.approx(7, rel=0.02))
    assert "1 limit is broken already" in found.summary
    assert site.call("hosting_capacity", buses=[4], kind="generation").rows[0].p_mw > 5


def test_a_scenario_can_leave_a_bus_dead_or_the_grid_unsolved(open_site):
    site = open_site(ring())
    found = site.call("hosting_capacity", buses=[3], scenario={"outages": ["line:1"]})
    assert (found.rows[0].p_mw, found.rows[0].cause) == (0, "dead")
    assert "line:1" in found.summary
    assert "no supply" in found.summary
    found = site.call("hosting_capacity", scenario={"scale": [ALL_LOAD | {"factor": 1000}]})
    assert not found.rows
    assert "No solution" in found.summary


def test_an_unrated_line_ends_in_voltage_collapse(open_site):
    net = pp.create_empty_network()
    pp.create_buses(net, 2, 20, min_vm_pu=0.1, max_vm_pu=1.1)
    pp.create_ext_grid(net, 0)
    pp.create_line_from_parameters(net, 0, 1, max_i_ka=99999, **CABLE)
    found = open_site(net).call("hosting_capacity")
    infeed, far = found.rows
    nose_mw = 20**2 / (2 * (0.1 + math.hypot(0.1, 0.1)))
    assert (infeed.p_mw, infeed.cause) == (None, "none")
    assert (far.p_mw, far.cause) == (pytest.approx(nose_mw, rel=0.005), "collapse")
    assert "1 branch has no rating" in found.summary


def test_a_slack_limit_binds_unless_it_is_left_out(open_site):
    net = ring()
    net.ext_grid["max_p_mw"] = 7.0
    site = open_site(net)
    (row,) = site.call("hosting_capacity", buses=[1]).rows
    assert row.binding == "the slack ext_grid:0 output reaches 7 MW"
    assert row.p_mw == pytest.approx(1, rel=0.05)
    assert site.call("hosting_capacity", buses=[1], unit_limits=False).rows[0].p_mw > 6


def test_all_load_grows_until_a_limit_breaks(open_site):
    found = open_site(stock("mv_oberrhein")).call("hosting_capacity", scale=ALL_LOAD)
    assert "15.4 %" in found.summary
    assert found.growth.p_mw == pytest.approx(37.116 * (found.growth.factor - 1))
    for share in (0.995, 1.005):
        net = stock("mv_oberrhein")
        net.load.scaling *= 1 + found.growth.percent / 100 * share
        assert is_inside(net) == (share < 1)


def test_a_group_that_gives_nothing_now_has_megawatts_and_no_factor(open_site):
    net = ring_with_plant()
    net.sgen.scaling = 0.0
    site, group = (
        open_site(net),
        {"table": "sgen", "where": [{"field": "bus", "op": "=", "value": 3}]},
    )
    growth = site.call("hosting_capacity", scale=group).growth
    (row,) = site.call("hosting_capacity", buses=[3], kind="generation").rows
    assert (growth.factor, growth.p_mw) == (None, pytest.approx(row.p_mw, rel=1e-3))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"buses": [99]}, "The grid has no bus:99"),
        ({"buses": ["line:1"]}, "Name one at an end of line:1"),
        ({"buses": []}, "buses"),
        ({"kind": "solar"}, "generation"),
        ({"power_factor": 0}, "power_factor"),
        ({"buses": [1], "scale": ALL_LOAD}, "Leave out `buses`"),
        ({"scale": {"table": "sgen"}}, "nothing to scale"),
    ],
)
def test_bad_input_is_named(open_site, arguments, said):
    with pytest.raises(EnerosError, match=said):
        open_site(ring()).call("hosting_capacity", **arguments)
