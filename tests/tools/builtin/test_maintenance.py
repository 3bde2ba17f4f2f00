from datetime import timedelta
from pathlib import Path

import pandapower as pp
import pandas as pd
import pytest

from eneros_llm import EnerosError, Pipeline
from eneros_llm.agents import MaintenanceAgent
from eneros_llm.domain import Case, Ref

from checkers.steps import findings, run_findings
from grids import closing, ring, stock, substation, three_feeders
from inputs.weather import replayed

ROOT = Path(__file__).parents[3]
WORKFLOW = f"[site]\nworkflows = ['{ROOT}/graphs/planned_outage.py']"
DAY_MW = [1, 1, 0.9, 0.6, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.5, 0.9, *[1] * 12]


def daily(net, days=3):
    """Every load follows `DAY_MW`. That is too few days to learn from, so the last one repeats."""
    stamps = pd.date_range("2016-06-01", periods=24 * days, freq="h").strftime("%d.%m.%Y %H:%M")
    net.load["profile"], shape = "day", DAY_MW * days
    net["profiles"] = {
        "load": pd.DataFrame({"time": stamps, "day_pload": shape, "day_qload": shape})
    }
    return net


def ranking(report):
    return [str(asset.element) for asset in report.assets]


def test_a_hot_transformer_ranks_first_and_its_table_sets_its_constants(open_site):
    net = ring()
    net.trafo[["sn_mva", "ambient_c"]] = 6.0, 30.0
    first, second, *_ = open_site(net).call("assess_health").assets
    pp.runpp(net, numba=False)
    k = net.res_trafo.loading_percent[0] / 100
    hot_c = 30 + 52 * ((1 + 6 * k**2) / 7) ** 0.8 + 26 * k**1.3
    assert (first.element, second.element.element) == (Ref("trafo", 0), "line")
    assert first.hot_spot_c == pytest.approx(hot_c, abs=0.01)
    assert first.ageing_rate == pytest.approx(2 ** ((hot_c - 98) / 6), rel=1e-3)
    net.trafo["oil_minutes"] = -1.0
    with pytest.raises(EnerosError, match="trafo:0 has oil_minutes = -1"):
        open_site(net).call("assess_health")


def test_the_loading_is_that_of_the_history(open_site):
    report = replayed(open_site(daily(ring(5))), 47).call("assess_health")
    assert (ranking(report)[0], report.history_hours) == ("line:3", 48)
    worst = report.assets[0]
    assert worst.peak_loading_percent == pytest.approx(60, abs=0.5)
    assert worst.mean_loading_percent == pytest.approx(60 * sum(DAY_MW) / 24, abs=0.5)


def test_a_fault_counts_once_and_each_operation_counts(open_site):
    site = open_site(ring())
    run = site.run("fdir", {"fault": "line:1"})
    site.repair("line:1")
    assets = {str(a.element): a for a in site.call("assess_health", count=100).assets}
    assert (next(iter(assets)), assets["line:1"].incidents) == ("line:1", 1)
    assert site.memory.latest(1)[0].metadata["faulted"] == "line:1"
    assert (assets["switch:0"].operations, assets["switch:13"].operations) == (2, 1)
    assert sum(asset.operations for asset in assets.values()) == len(run.steps)


def test_a_case_stored_without_its_zone_as_metadata_still_counts(open_site):
    site = open_site(ring())
    text = "switch:0 tripped for a fault in the zone of bus:2, line:1. Switching: open switch:3."
    site.memory.record(Case(summary=text, kind="incident", source="run:1"))
    assets = site.call("assess_health", count=100).assets
    assert {str(a.element) for a in assets if a.incidents} == {"bus:2", "line:1"}


@pytest.fixture(scope="module")
def loading_on_the_backup():
    """By each load's MW, the highest loading with both of the ring's feeders on line 3."""
    net, found = ring(backup_mw=10), {}
    net.switch.loc[[0, 1, 13], "closed"] = False, False, True
    for p_mw in set(DAY_MW):
        net.load["p_mw"] = float(p_mw)
        pp.runpp(net, numba=False)
        found[p_mw] = net.res_line.loading_percent[3]
    return found


@pytest.mark.parametrize(("rating_mw", "hours"), [(7, 4), (4, 1), (4, 2), (5, 2.5), (5.6, 9)])
def test_the_window_is_the_earliest_that_brute_force_finds(
    open_site, loading_on_the_backup, rating_mw, hours
):
    holds = [loading_on_the_backup[mw] * 10 / rating_mw <= 100 for mw in DAY_MW * 2]
    start = next(n for n in range(25) if all(holds[n : n + int(hours + 0.5)]))
    ctx = replayed(open_site(daily(ring(rating_mw))), 48)
    plan = ctx.call("plan_outage", element="line:0", hours=hours)
    assert plan.start - ctx.plant_time == timedelta(hours=start)
    assert (plan.end - plan.start, plan.starts_now) == (timedelta(hours=hours), start == 0)
    assert (plan.from_forecast, plan.without_supply) == (True, ())


def test_load_that_must_go_off_does_so_when_it_is_lightest(open_site):
    ctx = replayed(open_site(daily(ring())), 48)
    plan = ctx.call("plan_outage", element="bus:2", hours=3)
    assert plan.start - ctx.plant_time == timedelta(hours=8)
    assert (plan.without_supply, plan.take_out.allow_outage) == ((Ref("load", 1),), True)
    assert plan.unserved_mwh == pytest.approx(0.5 + 0.4 + 0.5)


@pytest.mark.parametrize(
    ("net", "element"),
    [
        (ring, "line:1"),
        (three_feeders, "line:0"),
        (substation, "trafo:0"),
        (lambda: stock("case9"), "line:4"),
        (lambda: stock("case9"), "gen:1"),
        (lambda: stock("case9"), "line:6"),
    ],
    ids=["tie", "second transfer", "parallel", "mesh", "unit", "a unit's only line"],
)
def test_the_workflow_takes_an_asset_out_and_puts_it_back_safely(open_site, net, element):
    site, ref = open_site(net := net(), WORKFLOW), Ref.parse(element)
    start = site.snapshot()
    out = site.run("planned_outage", {"element": element})
    assert (out.status, [tag.element for tag in site.tags()]) == ("completed", [ref])
    assert not (site.snapshot().is_live(ref) and site.snapshot().value(ref, "in_service"))
    assert not site.snapshot().unserved
    assert not site.run("planned_outage", {"element": element}).steps
    site.untag(element)
    back = site.run("planned_outage", {"element": element})
    assert back.status == "completed"
    steps = [step.model_dump(mode="json") for step in (*out.steps, *back.steps)]
    assert findings(net, steps, radial=len(net.trafo) == 1) == []
    moved = [c for step in out.steps for c in step.changes]
    assert all(site.snapshot().value(c.ref, c.field) == start.value(c.ref, c.field) for c in moved)


def test_a_declared_outage_waits_for_approval_and_a_declined_one_leaves_nothing(open_site):
    site = open_site(net := ring(), WORKFLOW)
    site.decline(site.run("planned_outage", {"element": "bus:2"}).pending.id)
    assert (site.snapshot().revision, site.tags()) == (0, [])
    run = site.approve(site.run("planned_outage", {"element": "bus:2"}).pending.id)
    assert run_findings(net, run, radial=True) == ["load 1 lost supply"]
    assert site.act([closing(3)]).status == "rejected"


def test_with_no_safe_window_it_says_what_binds(open_site):
    site = open_site(stock("case30"), WORKFLOW)
    plan = site.call("plan_outage")
    assert (plan.element, plan.start, plan.take_out.changes) == (Ref("line", 9), None, ())
    assert "line:39 loading" in plan.binding
    run = site.run("planned_outage", {"element": "line:9"})
    assert (run.status, run.steps) == ("escalated", [])


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"element": "line:99"}, "no line:99"),
        ({"element": "switch:1"}, "Name the plant"),
        ({"element": "line:1", "hours": 0}, "greater than 0"),
    ],
)
def test_bad_arguments_are_named(open_site, arguments, says):
    with pytest.raises(EnerosError, match=says):
        open_site(ring()).call("plan_outage", **arguments)


def _diverging():
    net = ring()
    net.load.p_mw *= 1000
    return net


@pytest.mark.parametrize(
    ("net", "toml", "says"),
    [
        (ring, None, "can be out for 4 h from now"),
        (lambda: ring(3.5), None, "line:3: loaded to 86 %"),
        (lambda: stock("case33bw"), None, "37 branches with no rating"),
        (_diverging, None, "no solution"),
        (ring, "[data]\nload = 'absent.csv'", "absent.csv"),
    ],
)
def test_the_agent_reports_what_it_can_and_proposes_nothing(open_site, net, toml, says):
    run = open_site(net(), toml).run(Pipeline().stage(MaintenanceAgent()))
    assert (run.status, run.steps, run.verdicts) == ("completed", [], [])
    assert says in run.reports["maintenance"]["summary"]


def test_the_agent_passes_over_what_is_out_already(open_site):
    site = open_site(ring())
    site.run("fdir", {"fault": "line:1"})
    report = site.run(Pipeline().stage(MaintenanceAgent())).reports["maintenance"]
    assert next(iter(report["ranking"])) == "line:1"
    assert report["window"]["element"] == "line:3"


def test_an_operator_who_carries_out_the_order_hangs_its_tag_too(open_site):
    site = open_site(ring())
    site.act(site.call("plan_outage", element="line:1").take_out)
    assert [str(tag.element) for tag in site.tags()] == ["line:1"]
