import copy

import pandapower as pp
import pytest

from eneros_llm import EnerosError
from eneros_llm.domain import Ref
from eneros_llm.planning.control import influences

from grids import ring, ring_with_plant, stock, substation, zoo


def solved(net, found):
    pp.runpp(net, numba=False, lightsim2grid=False)
    return net[f"res_{found.element.element}"].at[found.element.index, found.quantity]


def assert_effects_match_pandapower(net, found):
    """Checks one control of each kind: a notch by a whole step, and others by a hundredth."""
    before = solved(net, found)
    assert found.value == pytest.approx(before, abs=1e-5)
    for control in {
        (c.element.element, c.field): c for c in found.controls if c.room != 0
    }.values():
        trial, share = copy.deepcopy(net), 1 if control.field in ("tap_pos", "step") else 0.01
        for name, index in (control.element, *control.along):
            table, step = trial[name], control.step * share
            if name == "load":
                table.at[index, "scaling"] += step / table.at[index, "p_mw"]
            elif control.field in ("p_mw", "q_mvar"):
                step *= -1 if name == "storage" else 1
                table.at[index, control.field] += step / table.at[index, "scaling"]
            else:
                table.at[index, control.field] += step
        change = (solved(trial, found) - before) / share
        assert control.effect == pytest.approx(change, rel=0.02), control


def test_with_no_violation_the_lowest_voltage_is_traced_from_its_source(open_site):
    net = stock("mv_oberrhein")
    found = open_site(stock("mv_oberrhein")).call("explain")
    assert_effects_match_pandapower(net, found)
    assert found.element == Ref("bus", net.res_bus.vm_pu.idxmin())
    for step in found.path:
        assert step.vm_pu == pytest.approx(net.res_bus.vm_pu[step.to_bus.index])
    assert found.source_vm_pu + sum(s.change_pu for s in found.path) == pytest.approx(found.value)
    trafo, tap = found.path[0], found.controls[0]
    assert (tap.element, tap.now, tap.step) == (trafo.element, trafo.tap_pos, -1)
    assert tap.room == trafo.tap_pos + 9
    assert found.controls[-1].element.element == "load"
    assert found.summary.startswith("No limit is broken, so this is the lowest voltage")
    assert len(found.summary) < 1100


@pytest.mark.parametrize(
    ("name", "element"), [("zoo", "bus:24"), ("zoo", "line:1"), ("case9", "line:4")]
)
def test_effects_in_a_mesh_match_finite_differences(open_site, name, element):
    make = zoo if name == "zoo" else lambda: stock(name)
    found = open_site(make()).call("explain", element=element)
    assert len({(each.element.element, each.field) for each in found.controls}) >= 3
    assert_effects_match_pandapower(make(), found)
    assert "several ways" in found.summary or "parallel paths" in found.summary


def test_what_drives_a_meshed_branch_is_its_sensitivity_times_its_power(open_site):
    net, found = stock("case9"), open_site(stock("case9")).call("explain", element="line:7")
    before, (name, index) = solved(net, found), found.drivers[0].element
    net[name].at[index, "scaling"] = 1.001
    assert found.drivers[0].effect == pytest.approx((solved(net, found) - before) * 1000, rel=0.01)


def test_the_worst_violation_is_explained_by_what_the_branch_feeds(open_site):
    found = open_site(ring(backup_mw=2.5)).call("explain")
    assert (found.element, found.feeds_load_mw) == (Ref("line", 3), 3)
    assert found.summary.startswith("The worst violation is the loading of line:3. It is 120.")
    assert {c.element.index for c in found.controls if c.element.element == "load"} == {3, 4, 5}


def test_reverse_flow_is_eased_by_less_output_and_by_charging(open_site):
    scenario = {"changes": [{"element": "sgen", "index": 0, "field": "p_mw", "value": 9}]}
    found = open_site(ring_with_plant()).call("explain", element="switch:0", scenario=scenario)
    assert (found.element, found.feeds_generation_mw) == (Ref("line", 0), 9)
    assert "The surplus flows back" in found.summary
    moves = [(str(c.element), c.step, c.room) for c in found.controls if c.field == "p_mw"]
    assert moves == [("sgen:0", -1, 9), ("storage:0", -1, 4)]


def test_parallel_taps_move_together_and_a_spent_one_is_named(open_site):
    net = substation()
    net.trafo.tap_pos = -9
    site = open_site(copy.deepcopy(net))
    lower = site.call("explain", element="load:0")
    assert (lower.controls[0].along, lower.controls[0].room) == ((Ref("trafo", 1),), 18)
    assert_effects_match_pandapower(net, lower)
    higher = site.call("explain", element="load:0", direction="raise")
    assert "At the end of its range: trafo:0." in higher.summary


def test_pandapower_gives_the_effects_where_the_kernel_cannot(open_site):
    net = ring_with_plant()
    net.load.loc[0, "const_z_p_percent"] = 100
    found = open_site(copy.deepcopy(net)).call("explain", element="bus:3", direction="raise")
    assert_effects_match_pandapower(net, found)


def test_an_unrated_branch_has_no_loading_and_effects_in_percent_of_its_flow(open_site):
    net = ring()
    net.line.max_i_ka = 99999.0
    found = open_site(net).call("explain", element="line:1")
    assert found.value is None
    assert found.controls[-1].effect == pytest.approx(-50, rel=0.02)
    assert "It carries 2.00" in found.summary
    assert "no rating" in found.summary


def test_a_held_voltage_names_its_unit(open_site):
    found = open_site(stock("case9")).call("explain", element="gen:0")
    assert "gen:0 holds it at its setpoint." in found.summary
    assert [(each.field, abs(each.effect)) for each in found.controls] == [
        ("vm_pu", pytest.approx(0.01))
    ]


def test_what_cannot_be_explained_is_said(open_site, monkeypatch):
    site = open_site(ring())
    dead = site.call("explain", element="bus:3", scenario={"outages": ["line:1"]})
    assert "no supply" in dead.summary
    unsolved = site.call("explain", scenario={"scale": [{"table": "load", "factor": 1000}]})
    assert "No solution" in unsolved.summary
    with pytest.raises(EnerosError, match="The grid has no line:99"):
        site.call("explain", element="line:99")
    monkeypatch.setattr(influences, "MOST_SETPOINTS", 2)
    assert "Only the nearest" in site.call("explain", element="bus:3").summary
