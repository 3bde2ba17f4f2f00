import math
from datetime import datetime

import pandapower as pp
import pytest

from eneros_llm import Clock, LoadForecastUpdated, Pipeline, QueryReserveRequest, ReserveOffered
from eneros_llm.agents.builtin.dispatch import DispatchAgent

from grids import change, operations, ring
from inputs.fleets import NO_RESERVE, add_store, add_unit, plant, write_prices


def cycle(site, **options):
    run = site.run(Pipeline().stage(DispatchAgent(**options)))
    assert run.status == "completed"
    return run, run.reports["dispatch"]


def test_it_proposes_a_cheaper_dispatch_once_and_commits_once_a_day(open_site):
    add_unit(net := plant(50), 0, 40, 10)
    site = open_site(net)
    run, report = cycle(site)
    assert operations(run) == ["set sgen:0 p_mw to 40"]
    assert report["commitment"]["cost"] == pytest.approx(24 * 900)
    run, report = cycle(site)
    assert (operations(run), "commitment" in report) == ([], False)
    assert "Nothing is proposed" in report["summary"]


def test_it_leaves_a_dispatch_that_is_cheaper_for_knowing_the_losses(open_site):
    net = plant(60, infeed_price=30)
    net.line["length_km"] = 10
    add_unit(net, 0, 50, 29, bus=1, p_mw=7)
    run, report = cycle(open_site(net))
    assert report["proposal_cost_per_hour"] > report["cost_before_per_hour"]
    assert (operations(run), "no better" in report["summary"]) == ([], True)


def test_it_pays_more_to_bring_the_slack_back_in_range(open_site):
    add_unit(net := plant(120, infeed_price=10), 0, 60, 90)
    run, report = cycle(open_site(net))
    assert operations(run) == ["set sgen:0 p_mw to 20"]
    assert "eases the slack" in report["summary"]


def test_it_lifts_only_the_curtailment_that_the_network_does_not_need(open_site):
    net = plant(1, None, infeed_price=None, line_mw=5)
    pp.create_sgen(net, 1, 8)
    site = open_site(net)
    site.act([change("sgen:0", "p_mw", 2)])
    cycle(site)
    assert site.call("load_flow").max_loading_percent == pytest.approx(100, abs=0.05)
    assert operations(cycle(site)[0]) == []


def test_it_moves_only_the_units_in_its_jurisdiction(open_site):
    add_unit(net := plant(50), 0, 20, 10)
    add_unit(net, 0, 20, 20)
    run, _ = cycle(open_site(net), jurisdiction=["sgen:1"])
    assert operations(run) == ["set sgen:1 p_mw to 20"]


@pytest.mark.parametrize(
    ("has_prices", "expected"), [(False, ["set storage:0 p_mw to 0"]), (True, [])]
)
def test_it_moves_stores_only_on_a_site_with_no_prices(has_prices, expected, open_site, tmp_path):
    add_store(net := plant(50), 5, 20, p_mw=-3)
    write_prices(tmp_path, [10, 20])
    run, _ = cycle(open_site(net, NO_RESERVE + "[data]\nprices = 'prices.csv'" * has_prices))
    assert operations(run) == expected


def test_it_succeeds_and_says_what_is_missing_or_short(open_site):
    assert "no costs" in cycle(open_site(ring()))[1]["summary"]
    assert "20.000 MW short" in cycle(open_site(plant(120)))[1]["summary"]
    add_unit(net := plant(50), 0, 40, 10)
    run, report = cycle(open_site(net), authority="observer")
    assert (operations(run), "operator authority" in report["summary"]) == ([], True)


async def test_under_supervision_it_offers_its_own_reserve_and_answers_a_forecast(open_site):
    net = plant(50, None)
    for _ in range(2):
        add_unit(net, 0, 40, 90, max_ramp_mw_per_min=1)
    site = open_site(net, clock=Clock(datetime(2024, 6, 1), speed=math.inf))
    team = [DispatchAgent("east", jurisdiction=["sgen:1"]), DispatchAgent("all")]
    async with site.supervise(team) as supervisor:
        await supervisor.run_for(600)
        offers = await site.bus.request_all(QueryReserveRequest(within_minutes=10), ReserveOffered)
        await site.aact([change("sgen:0", "p_mw", 5)])
        await site.bus.publish(LoadForecastUpdated())
        await supervisor.idle()
    assert offers["east"] == ReserveOffered(up_mw={"sgen:1": 10}, down_mw={})
    assert (len(offers["all"].up_mw), [*map(str, offers["all"].unlimited)]) == (2, ["ext_grid:0"])
    assert site.snapshot().value("sgen:0", "p_mw") == 0
