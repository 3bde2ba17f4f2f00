"""When a generator that serves as the slack is lost or cut off, another takes over."""

import numpy as np
import pandapower as pp
import pytest

from eneros_llm import EnerosError
from eneros_llm.domain import Change, Ref
from eneros_llm.grid import Network, OutageStudy, Snapshot, credible_outages, switching, with_outage
from eneros_llm.plant import after_fault

from grids import change, stock

SLACK, SMALL, LARGE = Ref("ext_grid", 0), Ref("gen", 0), Ref("gen", 1)


def chain(*, priced=True, max_p_mw=100.0, breakers=((0, 0), (1, 0), (1, 1), (2, 1))):
    """The slack on bus 0, and buses 1 and 2 beyond it, each with a generator and 30 MW of load.

    `breakers` are pairs of a bus and a line.
    """
    net = pp.create_empty_network()
    pp.create_buses(net, 3, 110)
    pp.create_ext_grid(net, 0, va_degree=30, max_p_mw=max_p_mw)
    if priced:
        pp.create_poly_cost(net, 0, "ext_grid", 20)
    pp.create_lines(net, [0, 1], [1, 2], 5, "149-AL1/24-ST1A 110.0")
    for bus, line in breakers:
        pp.create_switch(net, bus, line, "l", type="CB")
    pp.create_gens(net, [1, 2], 20, max_p_mw=[25, 50])
    pp.create_loads(net, [1, 2], 30)
    return net


def off(*elements):
    return [switching(element, False) for element in elements]


def grid_of(net):
    return Snapshot.of(Network(net))


@pytest.mark.parametrize("lost", [SLACK, Ref("switch", 1)], ids=["lost", "cut off"])
def test_the_largest_generator_takes_over_until_the_slack_is_back(lost):
    grid = grid_of(chain())
    after = grid.apply(off(lost))
    assert after.topology.sources == [SLACK] * (lost != SLACK) + [LARGE]
    assert (after.unserved, after.unserved_mw, after.topology.loops) == ({}, 0, 0)
    assert after.output(LARGE) == pytest.approx(40, abs=0.1)
    assert after.case
    np.testing.assert_allclose(after.flow.readings, after.solved_afresh().flow.readings, atol=1e-5)
    pp.runpp(exported := after.export(), numba=False)
    assert exported.res_gen.p_mw[1] == pytest.approx(after.output(LARGE))
    back = after.with_warm_start().apply([switching(lost, True)])
    assert back.topology.sources == [SLACK]
    np.testing.assert_allclose(back.flow.readings, grid.flow.readings, atol=1e-5)


def test_a_slack_gen_is_replaced_too():
    net = chain()
    net.ext_grid.in_service = False
    slack = Ref("gen", pp.create_gen(net, 0, 0, slack=True, max_p_mw=500))
    assert grid_of(net).apply(off(slack)).topology.sources == [LARGE]


@pytest.mark.parametrize("infeed", [{"priced": False}, {"max_p_mw": np.nan}], ids=str)
def test_the_loss_of_a_true_infeed_is_a_blackout(open_site, infeed):
    site = open_site(chain(**infeed))
    assert site.snapshot().apply(off(SLACK)).unserved_mw == 60
    assert SLACK not in credible_outages(site.snapshot())
    with pytest.raises(EnerosError, match="it is an infeed and not a generator"):
        site.run("fdir", {"fault": "ext_grid:0"})


def test_the_island_goes_on_only_while_its_units_can_cover_its_demand():
    short = grid_of(chain()).apply(off(SLACK)).with_warm_start().apply(off(SMALL))
    assert (short.topology.sources, short.unserved_mw) == ([], 60)
    shed = short.apply([Change.of(Ref("load", 0), "scaling", 0.5)])
    assert (shed.topology.sources, shed.unserved_mw) == ([LARGE], 15)
    assert shed.with_pandapower().unserved_mw == 15


def test_an_island_with_less_of_the_load_stays_dead():
    parted = grid_of(chain()).apply(off(Ref("switch", 3)))
    for load_mw, sources in ((29, [SLACK]), (31, [SLACK, LARGE])):
        after = parted.apply([Change.of(Ref("load", 1), "p_mw", load_mw)])
        assert after.topology.sources == sources
        assert after.unserved_mw == sum(after.unserved.values()) == (load_mw < 30) * load_mw


@pytest.mark.parametrize("out", [[], [SLACK]], ids=["intact", "slack lost"])
def test_a_batch_of_outages_changes_the_slack_as_a_single_solve_does(out):
    grid = grid_of(stock("case9")).apply(off(*out))
    lost = [*zip(credible_outages(grid))]
    after = OutageStudy(grid).solve(lost)
    assert ((SLACK,) in lost) == (not out)
    for outage, readings, mw in zip(lost, after.readings, after.unserved_mw, strict=True):
        expected = with_outage(grid, outage)
        assert mw == expected.unserved_mw
        assert out or mw == 0
        np.testing.assert_allclose(readings, expected.held.readings, atol=1e-4)


def test_a_fault_on_the_slacks_line_trips_both_ends_and_cuts_no_load_off():
    after = after_fault(grid_of(chain()), line := Ref("line", 0))
    assert after.status.tripped == {Ref("switch", 0), Ref("switch", 1)}
    assert (after.faulted, after.locations[0].cut_off, after.unserved_mw) == ({line}, {line}, 0)


def test_no_generator_takes_over_onto_a_fault():
    after = after_fault(grid_of(chain(breakers=[(0, 0)])), Ref("line", 0))
    assert (after.status.tripped_units, after.unserved_mw) == ({LARGE}, 60)
    net = chain()
    net.gen.max_p_mw, net.load.p_mw = [45.0, 50.0], [40.0, 20.0]
    after = after_fault(grid_of(net).apply(off(SLACK)), Ref("bus", 2))
    assert (after.topology.sources, after.unserved_mw) == ([SMALL], 20)


def test_the_slack_unit_can_be_faulted_and_comes_back_after_its_repair(open_site):
    site = open_site(chain())
    site.run("fdir", {"fault": "ext_grid:0"})
    assert (site.snapshot().status.lost_units, site.snapshot().unserved_mw) == ({SLACK}, 0)
    assert "fed from gen:1" in site.call("trace_supply", element="load:0").summary
    assert "is the slack" in site.act([change("gen:1", "p_mw", 30)]).reasons[0]
    site.repair("ext_grid:0")
    site.run("recover", approve=True)
    assert site.snapshot().topology.sources == [SLACK]
