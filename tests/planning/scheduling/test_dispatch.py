from dataclasses import replace
from datetime import UTC, datetime
from itertools import product

import numpy as np
import pandapower as pp
import pytest

from eneros_llm.domain import Ref, Status, Tag
from eneros_llm.planning.assets.costs import cost_per_hour
from eneros_llm.planning.assets.outlook import Outlook
from eneros_llm.planning.scheduling.dispatch import plan_dispatch

from grids import stock
from inputs.fleets import add_store, add_unit, plant, settings, snapshot


def outputs(dispatch):
    return {str(unit.ref): p_mw for unit, p_mw in dispatch.outputs}


def missed(dispatch):
    return [(each.what, each.mw, each.limited_by) for each in dispatch.shortfalls]


def forecast(grid, load_mw):
    def ahead(hours):
        flat = Outlook.flat(grid, datetime(2024, 6, 1, tzinfo=UTC), hours)
        loads = np.array([*load_mw, *[load_mw[-1]] * hours], float)[:hours]
        return replace(flat, load_mw=loads, from_history=True)

    return ahead


@pytest.mark.parametrize("seed", range(6))
def test_dispatch_matches_enumeration_with_ramps_and_reserve(seed):
    rng, demand, reserve = np.random.default_rng(seed), 90, 22
    net = plant(demand, (0, 40), infeed_price=(infeed_price := rng.uniform(10, 40)))
    fleet = [(rng.uniform(10, 30), rng.uniform(0.05, 0.3), rng.integers(8, 16)) for _ in range(2)]
    for price, square, reach in fleet:
        add_unit(net, 10, 50, price, square=square, p_mw=30, max_ramp_mw_per_min=reach / 15)
    first, second = np.meshgrid(*(np.arange(30 - r, 30.01 + r, 0.05) for *_, r in fleet))
    infeed = demand - first - second
    cost, held = infeed_price * infeed, 40 - infeed
    for p_mw, (price, square, reach) in zip((first, second), fleet, strict=True):
        cost, held = cost + price * p_mw + square * p_mw**2, held + np.fmin(50 - p_mw, reach)
    least = cost[(infeed > -1e-9) & (infeed < 40 + 1e-9) & (held > reserve - 1e-9)].min()

    dispatch = plan_dispatch(snapshot(net), settings(reserve_mw=reserve))
    assert dispatch.cost_per_hour == pytest.approx(least, abs=2e-3)


def test_the_marginal_price_is_the_cost_of_one_more_megawatt():
    def at(demand):
        net = plant(demand, (0, 10), infeed_price=5)
        add_unit(net, 0, 100, 10, square=0.1)
        add_unit(net, 0, 100, 12, square=0.2)
        return plan_dispatch(snapshot(net), settings())

    rise = at(80.5).cost_per_hour - at(79.5).cost_per_hour
    assert at(80).prices == pytest.approx([rise], abs=1e-3)


def test_reserve_holds_a_cheap_unit_back():
    net = plant(100, (0, 80), infeed_price=10)
    add_unit(net, 0, 100, 30, p_mw=30, max_ramp_mw_per_min=1)
    dispatch = plan_dispatch(snapshot(net), settings(reserve_mw=25))
    assert outputs(dispatch) == pytest.approx({"ext_grid:0": 70, "sgen:0": 30})


def test_losses_are_allowed_for_so_that_the_slack_lands_where_it_was_planned():
    grid = snapshot(stock("case9"))
    dispatch = plan_dispatch(grid, settings())
    after = grid.apply(dispatch.step)
    assert after.output(Ref("ext_grid", 0)) == pytest.approx(
        outputs(dispatch)["ext_grid:0"], abs=0.01
    )
    assert dispatch.losses_mw == pytest.approx(after.flow.losses_mw, abs=0.01)
    assert dispatch.cost_per_hour == pytest.approx(cost_per_hour(after), rel=1e-4)


def test_each_island_balances_by_itself_and_a_dead_one_is_left_out():
    net = plant(30)
    net.line["in_service"] = False
    pp.create_poly_cost(net, pp.create_ext_grid(net, 1, min_p_mw=0, max_p_mw=100), "ext_grid", 80)
    pp.create_loads(net, [1, dead := pp.create_bus(net, 20)], 20)
    for bus in (0, dead):
        add_unit(net, 0, 100, 10, bus=bus)
    dispatch = plan_dispatch(snapshot(net), settings())
    assert outputs(dispatch) == pytest.approx({"ext_grid:0": 0, "sgen:0": 30, "ext_grid:1": 20})
    assert dispatch.prices == pytest.approx([10, 80], abs=1e-3)


def test_two_slacks_in_one_island_share_as_the_network_makes_them():
    net = plant(0, (-50, 50), infeed_price=10)
    far = pp.create_bus(net, 20)
    pp.create_line_from_parameters(net, 1, far, 3, 0.1, 0.1, 0, 1)
    pp.create_poly_cost(net, pp.create_ext_grid(net, far, min_p_mw=0, max_p_mw=2), "ext_grid", 90)
    pp.create_load(net, 1, 20)
    add_unit(net, 0, 20, 60, bus=1)
    dispatch = plan_dispatch(grid := snapshot(net), settings())
    after = grid.apply(dispatch.step)
    assert [after.output(Ref("ext_grid", n)) for n in (0, 1)] == pytest.approx([6, 2], abs=0.02)


@pytest.mark.parametrize(
    ("demand", "columns", "expected"),
    [
        (200, {}, ("supply", 40, "capacity")),
        (150, {"max_ramp_mw_per_min": 1}, ("supply", 15, "ramps")),
        (5, {}, ("surplus", 15, "minimum output")),
    ],
)
def test_a_demand_that_cannot_be_met_says_by_how_much_and_why(demand, columns, expected):
    net = plant(demand)
    add_unit(net, 20, 60, 10, **columns)
    dispatch = plan_dispatch(snapshot(net), settings())
    assert missed(dispatch) == [expected]
    assert np.isnan(dispatch.prices).all()


def test_unmet_reserve_gives_way_to_the_demand_and_leaves_the_price_alone():
    net = plant(150)
    add_unit(net, 20, 60, 10)
    dispatch = plan_dispatch(snapshot(net), settings(reserve_mw=25))
    assert missed(dispatch) == [("up reserve", 15, "capacity")]
    assert dispatch.prices == pytest.approx([50], abs=1e-3)


def test_renewables_are_curtailed_only_when_nothing_else_can_give_way():
    net = plant(30, infeed_price=None)
    add_unit(net, 10, 60, None, p_mw=25)
    pp.create_sgen(net, 0, 50, scaling=0.5, controllable=False)
    dispatch = plan_dispatch(snapshot(net), settings())
    assert outputs(dispatch) == pytest.approx({"ext_grid:0": 0, "sgen:0": 10, "sgen:1": 20})
    assert [change.value for change in dispatch.step] == pytest.approx([10, 40])


def test_a_store_does_not_burn_a_surplus_by_charging_and_discharging_at_once():
    net = plant(10, infeed_price=None)
    add_unit(net, 11, 20, 10)
    add_store(net, 10, 10, soc_percent=100, efficiency_percent=80)
    dispatch = plan_dispatch(snapshot(net), settings())
    assert missed(dispatch) == [("surplus", 1, "stored energy")]


@pytest.mark.parametrize(("efficiency_percent", "expected_mw"), [(90, -5), (40, 0)])
def test_a_store_charges_ahead_of_a_dear_peak_if_its_losses_allow(efficiency_percent, expected_mw):
    net = plant(50, (0, 60), infeed_price=20)
    add_unit(net, 0, 100, 100)
    add_store(net, 5, 50, soc_percent=0, efficiency_percent=efficiency_percent)
    grid = snapshot(net)
    dispatch = plan_dispatch(grid, settings(), forecast(grid, [50, 90]))
    assert outputs(dispatch)["storage:0"] == pytest.approx(expected_mw, abs=1e-4)


def test_a_slow_unit_starts_to_rise_ahead_of_the_demand():
    net = plant(100, (0, 100), infeed_price=10)
    add_unit(net, 0, 100, 30, max_ramp_mw_per_min=0.2)
    grid = snapshot(net)
    assert outputs(plan_dispatch(grid, settings()))["sgen:0"] == 0
    ahead = plan_dispatch(grid, settings(), forecast(grid, [100, 123]))
    assert (outputs(ahead)["sgen:0"], missed(ahead)) == (pytest.approx(2), [])


def test_a_unit_outside_its_range_comes_back_as_fast_as_it_can_and_a_tagged_one_stays():
    net = plant(80)
    add_unit(net, 40, 60, 90, p_mw=0, max_ramp_mw_per_min=1)
    add_unit(net, 0, 60, 10, p_mw=5)
    tagged = Status(tags=[Tag(element="sgen:1", reason="work")])
    dispatch = plan_dispatch(snapshot(net, tagged), settings())
    assert [str(change) for change in dispatch.step] == ["set sgen:0 p_mw to 15"]


def test_piecewise_costs_fill_in_merit_order_and_a_concave_one_is_flagged():
    net = plant(70)
    for points in ([[0, 20, 10], [20, 60, 70]], [[0, 10, 45], [10, 30, 15]]):
        pp.create_pwl_cost(net, add_unit(net, 0, points[-1][1], None), "sgen", points)
    dispatch = plan_dispatch(snapshot(net), settings())
    least = min(
        10 * min(a, 20)
        + 70 * max(a - 20, 0)
        + 45 * min(b, 10)
        + 15 * max(b - 10, 0)
        + 50 * (70 - a - b)
        for a, b in product(range(61), range(31))
        if a + b <= 70
    )
    assert dispatch.cost_per_hour == pytest.approx(least)
    assert [curve.is_exact for curve in dispatch.problem.curves] == [True, False, True]
