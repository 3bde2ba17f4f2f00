import math
from datetime import datetime

import pandapower as pp
import pytest

from eneros_llm import (
    Clock,
    EmergencyAgent,
    EnerosError,
    Measured,
    OptimalAgent,
    Replay,
)
from eneros_llm.concurrency.precedence import emergency
from eneros_llm.domain import Ref

from grids import KA_PER_MW, change, ring, stock, sunny_ring
from replaying import Once

HOUR = 3600
DAWN = datetime(2016, 6, 1, 4)


@pytest.fixture
def day(open_site):
    """Replays some hours on a new site, and gives the site and the report."""

    async def day(net, agents, hours, **script):
        site = open_site(net, clock=Clock(speed=math.inf))
        async with site.supervise(agents, replay=Replay(**script)) as supervisor:
            await supervisor.run_for(hours * HOUR)
        return site, supervisor.report()

    return day


async def test_the_plant_follows_the_profiles_and_the_site_keeps_their_time(day):
    site, report = await day(sunny_ring(), [], 8, start=DAWN)
    grid = site.snapshot()
    assert f"{site.clock.now():%F %R}" == f"{grid.status.time:%F %R}" == "2016-06-01 12:00"
    assert (grid.value("sgen:0", "p_mw"), grid.value("load:0", "p_mw")) == (8, 0.5)
    assert report.with_agents == report.left_alone
    assert sum(entry.kind == "measured" for entry in site.audit()) == 9
    assert site.verify_audit().intact


async def test_the_emergency_agent_pauses_the_others_only_for_a_fault(day, monkeypatch):
    holds, hold = [], emergency.hold
    monkeypatch.setattr(emergency, "hold", lambda holder: (holds.append(holder), hold(holder)))
    await day(sunny_ring(), [EmergencyAgent()], 2, start=DAWN)
    assert holds == []
    await day(sunny_ring(), [EmergencyAgent()], 2, start=DAWN, faults={"line:1": HOUR})
    assert any(hasattr(holder, "turn") for holder in holds)


async def test_a_curtailment_stays_until_the_weather_falls_below_it_and_is_counted(day):
    site, report = await day(sunny_ring(), [Once(10, change("sgen:0", "p_mw", 5))], 14, start=DAWN)
    # The sun offers 6, 7, 8, 7 and 6 MW from 10:00, and 2 MW at 18:00.
    assert report.with_agents.curtailed_mwh == pytest.approx(1 + 2 + 3 + 2 + 1)
    assert (report.left_alone.curtailed_mwh, site.snapshot().value("sgen:0", "p_mw")) == (0, 2)


async def test_nobody_can_ask_for_more_than_the_weather_offers(day):
    site, _ = await day(sunny_ring(), [], 6, start=DAWN)
    assert "available-power limit of 6" in site.act([change("sgen:0", "p_mw", 7)]).reasons[0]


async def test_a_store_fills_with_time_and_stops_when_it_is_full(day):
    net = sunny_ring()
    pp.create_storage(net, 2, 0, max_e_mwh=2, soc_percent=25, min_p_mw=-1, max_p_mw=1)
    site, _ = await day(net, [Once(4, change("storage:0", "p_mw", 1))], 3, start=DAWN)
    store = site.snapshot().table("storage").loc[0]
    assert (store.soc_percent, store.p_mw, site.snapshot().case is None) == (100, 0, False)


async def test_a_fault_is_healed_and_the_grid_is_back_to_normal_after_the_repair(day):
    site, report = await day(ring(), None, 6, faults={"line:1": HOUR}, repair_after=4 * HOUR)
    assert (report.with_agents.not_served_mwh, report.left_alone.not_served_mwh) == (0, 12)
    assert site.snapshot().topology.open == site.snapshot().network.normal.open
    handover = site.call("shift_report")
    assert "Tripped: switch:0.\nRepaired: line:1." in handover.summary
    assert handover.summary.endswith("Nothing is left open.")


async def test_a_grid_with_no_solution_serves_nobody(day):
    net = stock("create_cigre_network_hv")
    _, report = await day(net, [], 2, faults={"gen:0": HOUR})
    assert report.left_alone.not_served_mwh == pytest.approx(net.load.p_mw.sum())


async def test_faults_that_overlap_are_each_healed_and_each_undone(day):
    script = {"faults": {"line:2": HOUR, "line:5": 2 * HOUR}, "repair_after": 2 * HOUR}
    site, report = await day(ring(), None, 5, **script)
    # Between the second fault and the first repair, buses 3 and 6 have no way to the source.
    assert (report.with_agents.not_served_mwh, report.left_alone.not_served_mwh) == (2, 12)
    assert site.snapshot().topology.open == site.snapshot().network.normal.open


async def test_the_crew_lifts_its_own_tags_after_the_repair_and_no_others(open_site):
    net = ring()
    net.line.loc[6, "in_service"] = False  # with no tie, self-healing calls a crew
    site = open_site(net, clock=Clock(speed=math.inf))
    site.tag("load:5", "the operator's")
    script = Replay(faults={"line:0": 60}, repair_after=60)
    async with site.supervise([EmergencyAgent()], replay=script) as supervisor:
        await supervisor.run_for(90)
        assert len(site.tags()) == 2
        await supervisor.run_for(60)
    assert [str(tag.element) for tag in site.tags()] == ["load:5"]
    assert not site.snapshot().unserved


async def test_with_no_profiles_the_overload_is_cleared_at_once_and_at_the_least_cost(day):
    _, report = await day(stock("case30"), [OptimalAgent()], 0.05)
    assert (report.with_agents.violation_minutes, report.left_alone.violation_minutes) == (0, 3)
    assert report.with_agents.cost == pytest.approx(576.89 * 0.05, rel=1e-3)  # MATPOWER's optimum


async def test_a_running_clock_replays_too(open_site):
    site = open_site(sunny_ring(), clock=Clock(speed=4 * HOUR))
    with site.bus.subscribe(Measured) as heard:
        async with site.supervise([], replay=Replay(start=DAWN)):
            assert [(await anext(heard)).time.hour for _ in range(3)] == [4, 5, 6]


@pytest.mark.parametrize(
    ("net", "script", "message"),
    [
        (sunny_ring, {"start": datetime(2020, 1, 1)}, "run from 2016-06-01 00:00 to 2016-06-03"),
        (ring, {"start": DAWN}, "no profiles"),
        (ring, {"faults": {"line:99": 0}}, "no line:99"),
        (ring, {"faults": {"line:1": -5}}, "replay's faults"),
    ],
)
def test_a_bad_script_is_refused_before_anything_happens(open_site, net, script, message):
    site = open_site(net())
    with pytest.raises(EnerosError, match=message):
        site.supervise(replay=Replay(**script))
    assert len(site.audit()) == 1


async def test_with_no_costs_the_infeed_is_bought_at_each_hours_price(open_site, tmp_path):
    (tmp_path / "prices.csv").write_text("time,price\n2016-06-01 01:00,10\n2016-06-01 02:00,100\n")
    site = open_site(sunny_ring(), '[data]\nprices = "prices.csv"', clock=Clock(speed=math.inf))
    async with site.supervise([], replay=Replay(start=datetime(2016, 6, 1))) as supervisor:
        await supervisor.run_for(4 * HOUR)
    infeed_mw = site.snapshot().output(Ref("ext_grid", 0))  # the same all night
    assert supervisor.report().left_alone.cost == pytest.approx(110 * infeed_mw, rel=1e-5)


async def test_the_agents_keep_a_sunny_feeder_inside_its_rating(day):
    net = sunny_ring()
    net.line.loc[2, "max_i_ka"] = 6 * KA_PER_MW
    _, report = await day(net, None, 7, start=datetime(2016, 6, 1, 9))
    # Less its own 0.5 MW of load, bus 3 exports 6.5, 7.5 and 6.5 MW from 11:00.
    assert (report.with_agents.violation_minutes, report.left_alone.violation_minutes) == (0, 180)
    # At 1.05 pu the cable carries 6.3 MW. At 1 pu, it would cost 2.5 MWh.
    assert 1.6 <= report.with_agents.curtailed_mwh < 2.5


async def test_a_lost_unit_is_covered_by_shedding_and_comes_back_after_its_repair(open_site):
    net = ring()
    net.ext_grid["max_p_mw"] = 5.0
    net.load["priority"] = [1, 1, 1, 1, 0, 0]
    pp.create_sgen(net, 2, 2.0)
    site = open_site(net, clock=Clock(speed=math.inf))
    script = Replay(faults={"sgen:0": HOUR}, repair_after=2 * HOUR)
    async with site.supervise([EmergencyAgent()], approve=True, replay=script) as supervisor:
        await supervisor.run_for(2 * HOUR)
        served = site.snapshot().flow.table("load").p_mw
        assert (list(served[:4]), served.sum() < 5) == ([1] * 4, True)
        await supervisor.run_for(2 * HOUR)
    assert site.snapshot().flow.table("load").p_mw.sum() == pytest.approx(6)
    assert site.snapshot().output(Ref("sgen", 0)) == 2
    assert supervisor.report().with_agents.violation_minutes == 0


@pytest.mark.parametrize(
    ("fault_at", "reclosed_at", "status"),
    [(9, 12, "rejected"), (11, 12, "rejected"), (12, 13, "completed")],
)
async def test_a_reclosure_may_break_a_limit_only_as_far_as_it_really_was_before_the_fault(
    day, fault_at, reclosed_at, status
):
    net = sunny_ring()
    net.line.loc[2, "max_i_ka"] = 6 * KA_PER_MW  # overloaded from 11:00 to 13:00, most at noon
    start, hours = datetime(2016, 6, 1, fault_at), reclosed_at - fault_at
    site, _ = await day(net, [], hours, start=start, faults={"line:1": 60}, repair_after=600)
    assert (await site.aact([change("switch:0", "closed", True)])).status == status
