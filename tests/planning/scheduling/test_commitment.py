from itertools import groupby, product

import numpy as np
import pytest

from eneros_llm.planning.scheduling.commitment import plan_commitment
from eneros_llm.planning.scheduling.conditions import Conditions

from inputs.fleets import add_store, add_unit, plant, settings, snapshot

HOURS = 5


def commit(net, demand_mw, **dispatch):
    count = len(demand_mw)
    conditions = Conditions(np.ones(count), np.divide(demand_mw, net.load.p_mw[0]), np.zeros(count))
    return plan_commitment(snapshot(net), settings(**dispatch), conditions)


def row(plan, name):
    return [str(unit.ref) for unit in plan.system.units].index(name)


def patterns(unit):
    """Every way to run that keeps the minimum times, with what its starts cost."""
    for on in product((False, True), repeat=HOURS):
        history = [unit["in_service"]] * unit["hours_in_state"] + list(on)
        spells = [(state, len(list(hours))) for state, hours in groupby(history)][:-1]
        if all(n >= unit["min_up_hours" if state else "min_down_hours"] for state, n in spells):
            yield on, unit["startup"] * sum(not state for state, _ in spells)


def cheapest_hour(running, demand, reserve):
    """By bisection on the marginal price. The infeed gives up to 15 MW at 60."""
    low, high = (np.array([unit[end] for unit in running]) for end in ("low", "high"))
    if low.sum() > demand or high.sum() + 15 < demand + reserve:
        return np.inf
    price, square, idle = (np.array([u[k] for u in running]) for k in ("price", "square", "idle"))
    below, above = 0, 1000
    for _ in range(50):
        marginal = (below + above) / 2
        p_mw = np.clip((marginal - price) / (2 * square), low, high)
        is_short = p_mw.sum() + 15 * (marginal > 60) < demand
        below, above = (marginal, above) if is_short else (below, marginal)
    return (idle + price * p_mw + square * p_mw**2).sum() + 60 * (demand - p_mw.sum())


@pytest.mark.parametrize("seed", range(6))
def test_commitment_matches_enumeration(seed):
    rng, net, fleet = np.random.default_rng(seed), plant(60, (0, 15), infeed_price=60), []
    for running in (True, True, False):
        unit = {
            "low": rng.uniform(8, 15),
            "high": rng.uniform(40, 50),
            "price": rng.uniform(15, 45),
            "square": rng.uniform(0.02, 0.2),
            "idle": rng.uniform(100, 400),
            "startup": rng.uniform(20, 400),
            "in_service": running,
            "min_up_hours": int(rng.integers(1, 4)),
            "min_down_hours": int(rng.integers(1, 4)),
            "hours_in_state": int(rng.integers(1, 4)),
        }
        fleet.append(unit)
        add_unit(net, **unit)
    demand = [rng.uniform(40, 80), *rng.uniform(25, 85, 2), rng.uniform(100, 120), 30]
    hourly = {
        (hour, on): cheapest_hour([u for u, o in zip(fleet, on, strict=True) if o], mw, 5)
        for hour, mw in enumerate(demand)
        for on in product((False, True), repeat=3)
    }
    least = min(
        sum(starts for _, starts in ways)
        + sum(hourly[hour] for hour in enumerate(zip(*(on for on, _ in ways), strict=True)))
        for ways in product(*(list(patterns(unit)) for unit in fleet))
    )

    plan = commit(net, demand, reserve_mw=5)
    assert plan.cost == pytest.approx(least, rel=2e-5)
    assert plan.schedule.bound <= least * (1 + 1e-5)
    assert plan.schedule.p_mw.sum(axis=0) == pytest.approx(demand, abs=1e-4)


@pytest.mark.parametrize(("startup", "expected"), [(100, [1, 0, 0, 1]), (900, [1, 1, 1, 1])])
def test_a_unit_runs_through_a_trough_if_its_start_costs_more(startup, expected):
    net = plant(90, (0, 50), infeed_price=10)
    for _ in range(2):
        add_unit(net, 10, 50, 40, startup=startup)
    plan = commit(net, [90, 30, 30, 90])
    assert plan.schedule.on[1:].tolist() == [expected, [0] * 4]


def test_a_unit_starts_at_its_minimum_and_ramps_from_there():
    net = plant(100)
    add_unit(net, 20, 100, 10, startup=1, in_service=False, max_ramp_mw_per_min=0.25)
    plan = commit(net, [100] * 4)
    assert plan.schedule.p_mw[row(plan, "sgen:0")] == pytest.approx([20, 35, 50, 65])


def test_a_unit_out_of_service_with_no_data_on_starts_is_not_on_call():
    net = plant(100)
    add_unit(net, 0, 100, 0, in_service=False)
    assert [str(unit.ref) for unit in commit(net, [100]).system.units] == ["ext_grid:0"]


def test_a_shortage_names_the_hour_and_the_minimum_down_time_behind_it():
    net = plant(100)
    add_unit(net, 10, 50, 90, in_service=False, min_down_hours=3, hours_in_state=1)
    found = commit(net, [100, 120, 120, 170]).shortfalls
    assert [(each.period, each.mw, each.limited_by) for each in found] == [
        (1, 20, "minimum times"),
        (3, 20, "capacity"),
    ]


def test_a_store_spares_a_start_and_ends_as_it_began():
    net = plant(80)
    add_unit(net, 10, 50, 60, startup=500, in_service=False)
    add_store(net, 20, 20, soc_percent=0, efficiency_percent=90)
    plan = commit(net, [80, 108.1])
    assert plan.schedule.p_mw[row(plan, "storage:0")] == pytest.approx([-10, 8.1], abs=1e-4)
    assert not plan.starts.any()
