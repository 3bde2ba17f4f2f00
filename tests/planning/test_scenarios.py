"""Scenarios give what plain pandapower gives for the same edits of its tables."""

import copy
import random

import numpy as np
import pandapower as pp
import pytest

from eneros_llm.config import Settings
from eneros_llm.domain import InputError, Ref
from eneros_llm.grid import Network, Snapshot
from eneros_llm.planning.scenarios import Scenario, apply_scenario, describe_scenario, run_scenario

from grids import change, closing, opening, ring, ring_with_plant, stock, substation


def snapshot(net):
    return Snapshot.of(Network(copy.deepcopy(net)))


def applied(net, **scenario):
    return apply_scenario(snapshot(net), Scenario(**scenario), Settings())


def draw(rng, net):
    """Returns a random scenario, and makes the same edits in `net`."""

    def pick(table):
        return int(rng.choice(list(net[table].index)))

    scenario = {"outages": [], "changes": [], "scale": [], "add": []}
    size_mw = (net.load.p_mw * net.load.scaling).mean()
    for table in (t for t in ("load", "sgen") if len(net[t]) and rng.random() < 0.7):
        least = float(net[table].bus.median())
        buses = [int(bus) for bus in net[table].bus if bus >= least]
        rows, units = net[table].bus.isin(buses), net[table]
        now_mw = (units.p_mw * units.scaling)[rows].sum()
        factor = rng.uniform(0.6, 1.15)
        amounts = {"factor": factor, "total_mw": now_mw * factor, "add_mw": now_mw * (factor - 1)}
        key = rng.choice(list(amounts)) if now_mw else "share_of_installed"
        where = [{"field": "bus", "op": "in", "value": buses}]
        scenario["scale"] += [{"table": table, "where": where, key: amounts.get(key, factor)}]
        units.loc[rows, ["p_mw", "q_mvar"]] *= factor
        if not now_mw:
            units.loc[rows, "scaling"] = 1.0
    cells = [("load", "q_mvar", size_mw / 3), ("line", "length_km", 1.5), ("gen", "vm_pu", 1.01)]
    cells += [("switch", "closed", True), ("line", "in_service", True), ("line", "parallel", 1)]
    for table, field, value in rng.sample(cells, 2):
        if len(net[table]):
            scenario["changes"] += [change(f"{table}:{(index := pick(table))}", field, value)]
            net[table].loc[index, field] = value
    for table in rng.sample(["line", "line", "trafo", "switch", "load", "gen", "bus"], 2):
        if len(net[table]) and (ref := f"{table}:{pick(table)}") not in scenario["outages"]:
            index = Ref.parse(ref).index
            if table != "bus" or index not in net.ext_grid.bus.to_numpy():
                scenario["outages"] += [ref]
                net[table].loc[index, "closed" if table == "switch" else "in_service"] = False
    for table in rng.choices(["load", "sgen"], k=rng.randrange(3)):
        unit = {"bus": pick("bus"), "p_mw": rng.uniform(0, size_mw), "q_mvar": size_mw / 10}
        scenario["add"] += [{"table": table, **unit}]
        getattr(pp, f"create_{table}")(net, **unit)
    return Scenario(**scenario)


@pytest.mark.parametrize("name", ["mv_oberrhein", "case33bw", "case30", "example_multivoltage"])
def test_random_scenarios_agree_with_pandapower(name):
    rng, grid, compared = random.Random(name), snapshot(stock(name)), 0
    for _ in range(8):
        scenario = draw(rng, net := stock(name))
        then = apply_scenario(grid, scenario, Settings())
        if then.topology.acting_slacks or not then.flow.converged:
            continue
        pp.runpp(net, numba=False, lightsim2grid=False)
        limits, vm_pu = then.network.limits, net.res_bus.vm_pu.loc[net.bus.index]
        ours = then.flow.readings[limits.blocks["bus", "vm_pu"]]
        np.testing.assert_allclose(ours, vm_pu, atol=1e-6, err_msg=str(scenario))
        loading = then.flow.readings[limits.blocks["line", "loading_percent"]]
        theirs = net.res_line.loading_percent.loc[net.line.index].fillna(0)
        np.testing.assert_allclose(np.nan_to_num(loading), theirs, atol=1e-3)
        assert [then.is_live(Ref("bus", bus)) for bus in net.bus.index] == [*vm_pu.notna()]
        assert then.table("load").p_mw.to_dict() == pytest.approx(net.load.p_mw.to_dict())
        compared += 1
    assert compared >= 5


def test_one_of_parallel_circuits_is_lost():
    net = ring()
    net.line.loc[0, "parallel"] = 2
    for restore in (False, True):
        then = applied(net, outages=["line:0", "line:0"], restore=restore)
        assert (then.value("line:0", "parallel"), then.unserved_mw) == (1, 0)


def test_a_generator_takes_over_from_the_slack_and_counts_a_new_load():
    then = applied(stock("case9"), outages=["ext_grid:0"])
    assert then.topology.acting_slacks == (Ref("gen", 0),)
    too_much = [{"table": "load", "bus": 4, "p_mw": 300}]
    assert applied(stock("case9"), outages=["ext_grid:0"], add=too_much).unserved_mw == 615


def test_new_units_leave_the_present_grid_alone_and_are_not_compiled_afresh(monkeypatch):
    grid = snapshot(ring())
    before = grid.flow.losses_mw
    monkeypatch.setattr(pp, "runpp", None)
    add = [{"table": t, "bus": 3, "p_mw": mw} for t, mw in (("load", 2), ("sgen", 3), ("load", 1))]
    result = run_scenario(grid, Scenario(add=add), Settings())
    assert [*map(str, result.added)] == ["load:6", "sgen:0", "load:7"]
    assert result.grid.flow.losses_mw == pytest.approx(before)
    assert (result.grid.asked_mw, grid.asked_mw, len(grid.table("load"))) == (9, 6, 6)


@pytest.mark.parametrize(
    ("scenario", "switching", "unserved_mw"),
    [
        ({"outages": ["line:1"]}, "open 2, open 3, close 0, close 13", 0),
        ({"outages": ["bus:2"]}, "open 3, open 4, close 0, close 13", 1),
        ({"outages": ["switch:2"]}, "close 13", 0),
        ({"changes": [opening(2)]}, "close 13", 0),
        ({"outages": ["line:1", "switch:13"]}, "open 2, open 3, close 0", 2),
        ({"outages": ["load:0"]}, "", 1),
    ],
)
def test_restoration_isolates_and_leaves_open_what_was_opened(scenario, switching, unserved_mw):
    result = run_scenario(snapshot(ring()), Scenario(**scenario, restore=True), Settings())
    done = {str(each).replace("switch:", "") for each in result.switching}
    assert done == set(filter(None, switching.split(", ")))
    assert (result.grid.unserved_mw, result.grid.status.stuck) == (unserved_mw, frozenset())


def test_restoration_is_that_of_fdir_at_the_scenarios_load(open_site):
    site = open_site(ring(backup_mw=5.5))
    result = run_scenario(site.snapshot(), Scenario(outages=["line:1"], restore=True), Settings())
    grown = Scenario(outages=["line:1"], restore=True, scale=[{"table": "load", "factor": 1.2}])
    assert apply_scenario(site.snapshot(), grown, Settings()).unserved_mw == pytest.approx(1.2)
    site.run("fdir", {"fault": "line:1"})
    assert result.grid.topology.open == site.snapshot().topology.open


def test_a_power_flows_where_the_scaling_is_0():
    net = ring_with_plant()
    net.sgen["scaling"] = 0.0
    for scenario in (
        {"changes": [change("sgen:0", "p_mw", 4)]},
        {"scale": [{"table": "unit", "share_of_installed": 0.1}]},
        {"scale": [{"table": "sgen", "total_mw": 4}]},
    ):
        assert applied(net, **scenario).flow.table("sgen").p_mw[0] == pytest.approx(4)
    with pytest.raises(InputError, match="0 MW now, and so is any multiple"):
        applied(net, scale=[{"table": "sgen", "factor": 2}])


def test_a_rating_can_be_studied():
    then = applied(ring(), changes=[change("line:0", "max_i_ka", 0.05)])
    assert [str(v)[:22] for v in then.violations] == ["line:0 loading is 173."]


def test_what_is_shed_scales_with_its_customers_demand(open_site):
    site = open_site(ring())
    site.act([change("load:0", "p_mw", 0.5)], allow_outage=True, approve=True)
    doubled = Scenario(scale=[{"table": "load", "factor": 2}])
    assert apply_scenario(site.snapshot(), doubled, Settings()).unserved_mw == 1


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"outages": ["line:99"]}, "no line:99"),
        ({"add": [{"table": "load", "bus": 99, "p_mw": 1}]}, "no bus:99"),
        ({"scale": [{"table": "gen", "factor": 2}]}, "Nothing on this grid matches"),
        ({"scale": [{"table": "load", "add_mw": -9}]}, "3.000 MW now, so it cannot fall by 9"),
        ({"changes": [change("trafo:0", "tap_pos", 10)]}, "from -9 to 9, so it cannot be 10"),
        ({"changes": [change("trafo:0", "tap_pos", 0.5)]}, "whole number"),
        ({"changes": [change("load:0", "bus", 2)]}, "moves no element"),
        ({"changes": [change("load:0", "name", 2)]}, "cannot set the name"),
        ({"changes": [change("load:0", "pmw", 2)]}, "Did you mean 'p_mw'"),
        ({"changes": [change("line:0", "length_km", -1)]}, "cannot be -1"),
        ({"changes": [change("ext_grid:0", "vm_pu", 20)]}, "cannot be 20"),
    ],
)
def test_an_impossible_scenario_says_why(scenario, message):
    with pytest.raises(InputError, match=message):
        applied(substation(), **scenario)


def test_a_scenario_is_worded_in_both_languages():
    net = ring()
    net.line.loc[1, "name"] = "Harbour"
    scenario = Scenario(
        outages=["line:1"],
        changes=[closing(13)],
        scale=[{"table": "load", "factor": 1.05, "where": ["feeder=switch:6"]}],
    )
    said = describe_scenario(snapshot(net), scenario)
    assert said == (
        "line:1 (Harbour) is out, we close switch:13 and the load on the feeder of switch:6 rises "
        "by 5 %"
    )
    assert "线路1 (Harbour)停运" in said.zh
    assert "开关6所在馈线上的负荷增加 5 %" in said.zh
