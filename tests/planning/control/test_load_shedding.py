import pytest

from eneros_llm.config import Settings
from eneros_llm.domain import Change, Ref
from eneros_llm.grid import Network, Snapshot
from eneros_llm.planning.control.load_shedding import plan_pickup, plan_rebalancing, shortfall_mw

from checkers.steps import is_inside_its_limits, solved_with
from grids import ring, stock
from inputs.fleets import add_unit


def planned(net, mw=None):
    grid = Snapshot.of(Network(net))
    plan = plan_rebalancing(grid, Settings(), mw)
    assert not plan.refused
    return grid, grid.apply(plan.changes), [change.model_dump() for change in plan.changes]


def test_a_grid_with_no_solution_gets_one_inside_its_limits_and_keeps_its_priority_load():
    net = stock("case33bw")
    net.load[["p_mw", "q_mvar"]] *= 5
    net.load["priority"] = (net.load.index == 16).astype(int)  # at the far end of the feeder
    before, after, changes = planned(net)
    assert not before.flow.converged
    assert is_inside_its_limits(solved_with(net, changes))
    assert Ref("load", 16) not in after.shed
    assert after.unserved_mw < 0.7 * net.load.p_mw.sum()


def test_a_shortfall_is_covered_where_a_generator_is_beyond_its_reactive_limit():
    net = stock("case39")
    net.gen["max_p_mw"], net.ext_grid["max_p_mw"] = net.gen.p_mw, 100.0
    before, after, _ = planned(net)
    assert before.held is not before.flow
    assert shortfall_mw(after) == 0
    assert after.unserved_mw == pytest.approx(shortfall_mw(before), rel=0.03)


def test_a_unit_with_no_stated_maximum_is_not_counted_on():
    net = ring()
    net.ext_grid["max_p_mw"] = 4.0
    add_unit(net, 0, float("nan"), None, p_mw=1, bus=3)
    _, after, _ = planned(net)
    assert (after.output(Ref("sgen", 0)), after.unserved_mw) == pytest.approx((1, 1), abs=0.05)


def test_a_given_amount_stays_exact_when_a_unit_must_back_off_for_it():
    net = ring()
    net.ext_grid["min_p_mw"], net.load["priority"] = 3.0, range(6)
    add_unit(net, 0, 3, None, p_mw=2, bus=3)
    _, after, _ = planned(net, 2.5)
    assert list(after.shed) == [Ref("load", n) for n in range(3)]
    assert after.unserved_mw == pytest.approx(2.5, abs=1e-4)
    assert after.output(Ref("sgen", 0)) == pytest.approx(0.5, abs=0.05)


def test_an_amount_that_cannot_be_shed_is_refused_for_what_is_left_once_units_have_backed_off():
    net = ring()
    net.ext_grid["min_p_mw"] = 4.0
    add_unit(net, 0, 3, None, p_mw=2, bus=3)
    refused = plan_rebalancing(Snapshot.of(Network(net)), Settings(), 3).refused
    assert refused.value == pytest.approx(3, abs=0.1)


def test_a_load_that_is_picked_up_in_full_gets_just_the_scaling_in_its_file():
    net = ring()
    net.load["scaling"], net.load["priority"], net.ext_grid["max_p_mw"] = 1 / 3, range(6), 1.8
    grid = Snapshot.of(Network(net)).apply(Change.of(Ref("load", n), "scaling", 0) for n in (0, 1))
    assert list(grid.apply(plan_pickup(grid, Settings()).changes).shed) == [Ref("load", 0)]


@pytest.mark.parametrize("column", ["const_z_p_percent", "const_i_p_percent"])
def test_voltages_come_down_to_spare_load_that_draws_less_at_them(column):
    net = stock("case9")
    net.load[column] = 80.0
    net.gen["max_p_mw"], net.ext_grid["max_p_mw"] = net.gen.p_mw, 25.0
    before, after, _ = planned(net)
    assert shortfall_mw(after) == 0
    assert not after.violations
    assert all(after.value(g, "vm_pu") < before.value(g, "vm_pu") for g in ("gen:0", "gen:1"))
    assert after.unserved_mw < 0.85 * shortfall_mw(before)


def test_of_equal_priorities_few_customers_are_shed_and_hardly_more_load():
    net = stock("case118")
    net.gen["max_p_mw"], net.ext_grid["max_p_mw"] = net.gen.p_mw, 0.0
    before, after, _ = planned(net)
    assert shortfall_mw(after) == 0
    assert len(after.shed) <= 15
    assert after.unserved_mw < shortfall_mw(before)
