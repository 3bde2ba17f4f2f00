import pytest

from eneros_llm import Pipeline, Workflow
from eneros_llm.agents import OptimalAgent

from checkers.steps import after_plan, is_inside_its_limits, run_findings
from grids import ring, ring_with_plant, stock, substation
from inputs.fleets import add_store


def test_redispatch_clears_an_overload_with_no_shedding(open_site):
    site = open_site(net := stock("case30"))
    run = site.run(Pipeline().stage(OptimalAgent()))
    assert (run.status, run_findings(net, run)) == ("completed", [])
    assert is_inside_its_limits(site.export())


def test_transformers_in_parallel_are_tapped_together(open_site):
    net = substation()
    net.ext_grid["vm_pu"], net.bus["min_vm_pu"] = 0.96, [0.9, *[0.97] * 5]
    found = open_site(net).call("relieve_violations")
    assert found.cleared
    assert [*map(str, found.changes)] == [f"set trafo:{n} tap_pos to -1" for n in (0, 1)]


def test_storage_goes_before_curtailment_which_is_lifted_when_there_is_room(open_site):
    net = ring_with_plant()
    net.sgen["p_mw"], net.storage["bus"] = 16.0, 3
    site = open_site(net)
    found = site.call("relieve_violations")
    assert after_plan(net, found).storage.p_mw[0] == pytest.approx(4)
    assert 0 < found.curtailed_mw < 16 - 4 - 1 - 10  # less the store, the load and the line
    site.act(found.changes)
    site.act([{"element": "load", "index": 2, "field": "p_mw", "value": 3}])
    site.run(Pipeline().stage(OptimalAgent()))
    assert site.snapshot().value("sgen:0", "p_mw") == pytest.approx(16)


def test_shedding_comes_last_spares_priority_load_and_waits_for_approval(open_site):
    net = ring(backup_mw=2)
    net.load["priority"] = [0, 0, 0, 1, 0, 1]
    add_store(net, 0.5, 4, bus=5)
    site = open_site(net)
    unasked = site.call("relieve_violations")
    assert (unasked.cleared, unasked.shed_mw) == (False, 0)
    assert unasked.shedding_needed_mw == pytest.approx(0.5, abs=0.1)
    flow = Workflow().step(
        "relieve", "relieve_violations", arguments={"allow_shedding": True}, by=OptimalAgent()
    )
    run = site.run(flow)
    assert (run.status, site.snapshot().revision) == ("awaiting_approval", 0)
    assert run_findings(net, site.approve(run.pending.id)) == ["load 4 lost supply"]
    assert site.snapshot().value("storage:0", "p_mw") == pytest.approx(-0.5)
    assert is_inside_its_limits(site.export())


def test_the_agent_moves_to_the_least_cost_and_then_rests(open_site):
    site, flow = open_site(stock("case9")), Pipeline().stage(OptimalAgent())
    assert site.run(flow).reports["optimal"]["cost_per_hour"] == pytest.approx(5296.7, rel=0.004)
    assert not site.run(flow).steps
