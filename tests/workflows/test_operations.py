import pandapower as pp
import pytest

from eneros_llm import Agent, OptimalAgent, Outcome, Pipeline

from checkers.steps import run_findings, solved_with
from grids import change, ring, stock

PRICES = "time,price\n2024-06-01 12:00,5\n2024-06-01 13:00,80\n"


def form(name):
    return f'[agent]\ndefault_orchestration = "{name}"'


def overloaded_ring():
    """Its lower feeder carries 3 MW on a 2.5 MW cable, and no setpoint can help."""
    return ring(backup_mw=2.5)


def test_the_overload_is_cleared_with_no_shedding_and_both_forms_do_the_same(open_site):
    net = stock("case30")
    sites = [open_site(net, form(name)) for name in ("pipeline", "dag")]
    by_stages, by_edges = (site.run("operations") for site in sites)
    assert (by_stages.status, run_findings(net, by_stages)) == ("completed", [])
    assert (by_stages.path, by_stages.steps) == (by_edges.path, by_edges.steps)
    before, after = solved_with(net, []), solved_with(sites[0].export(), [])
    assert before.res_line.loading_percent.max() > 111
    assert after.res_line.loading_percent.max() <= 100.05
    assert after.res_load.p_mw.sum() == pytest.approx(before.res_load.p_mw.sum())


def test_an_overruled_optimum_is_not_sought_again_and_again(open_site):
    class Holder(Agent):
        authority, priority = "operator", 90

        async def step(self, ctx):
            return Outcome.propose([change("gen:0", "p_mw", 162)])

    run = open_site(stock("case9")).run(Pipeline().stage(Holder(), OptimalAgent()))
    assert 1 <= [verdict.decision for verdict in run.verdicts].count("rejected") <= 3


def test_the_handover_says_that_the_grid_has_no_solution(open_site):
    net = ring()
    net.load.p_mw *= 1000
    assert "does not converge" in open_site(net).call("shift_report").summary


def test_the_agents_run_in_their_stages_and_trading_joins_when_there_are_prices(
    open_site, tmp_path
):
    (tmp_path / "prices.csv").write_text(PRICES)
    net = ring()
    pp.create_storage(net, 2, 0, max_e_mwh=2, soc_percent=50, min_p_mw=-1, max_p_mw=1)
    run = open_site(net, '[data]\nprices = "prices.csv"').run("operations")
    assert set(run.path[:2]) == {"load_forecast", "renewable_forecast"}
    assert run.path[2:4] == ["dispatch", "optimal"]
    assert set(run.path[4:]) == {"maintenance", "coordination", "trading"}
    assert run.reports["trading"]["profit"] == pytest.approx(75, abs=0.1)


def test_agents_that_lack_data_say_so_and_the_run_completes(open_site):
    run = open_site(ring()).run("operations")
    assert (run.status, run.steps, "trading" in run.path) == ("completed", [], False)
    assert "no load history" in run.reports["load_forecast"]["summary"]
    assert "no costs" in run.reports["dispatch"]["summary"]


def test_a_grid_with_no_solution_is_reported_and_nothing_fails(open_site):
    net = ring()
    net.load.p_mw = 500.0
    run = open_site(net).run("operations")
    assert (run.steps, {r["status"] for r in run.reports.values()}) == ([], {"success"})
    assert "still broken" in run.reasons[0]


def test_only_the_workflow_form_escalates_the_violations_that_remain(open_site):
    reported = open_site(overloaded_ring()).run("operations")
    assert (reported.status, "line:3 loading" in reported.reasons[0]) == ("completed", True)
    escalated = open_site(overloaded_ring(), form("workflow")).run("operations")
    assert (escalated.status, escalated.path[-2:]) == ("escalated", ["check", "escalate"])
    assert open_site(ring(), form("workflow")).run("operations").status == "completed"


def test_shedding_must_be_allowed_and_then_approved(open_site):
    site = open_site(overloaded_ring())
    run = site.run("operations", {"allow_shedding": True})
    assert (run.status, run.steps) == ("awaiting_approval", [])
    assert site.approve(run.pending.id).status == "completed"
    after = solved_with(site.export(), [])
    assert after.res_line.loading_percent.max() <= 100.05
    # The rating is a current, so the tap lets the cable carry up to 5 % more.
    assert 3 + 2.5 <= after.res_load.p_mw.sum() <= 3 + 2.5 * 1.05


def test_a_dispatch_that_ignores_the_network_is_visibly_adjusted(open_site):
    class CopperPlate(Agent):
        authority = "operator"

        async def step(self, ctx):
            return Outcome.propose([change("gen:0", "p_mw", 80), change("gen:2", "p_mw", 0)])

    net = stock("case30")
    run = open_site(net).run(Pipeline().stage(CopperPlate()))
    assert (run.verdicts[0].decision, run_findings(net, run)) == ("adjusted", [])
    assert "gen:2 p_mw 0 ->" in run.reasons[0]
    assert "loading" in run.reasons[0]


def test_an_unreadable_history_is_named_by_its_key_and_stops_no_agent(open_site, tmp_path):
    (tmp_path / "load.csv").write_text("no times here")
    reports = open_site(stock("case9"), '[data]\nload = "load.csv"').run("operations").reports
    for step in ("load_forecast", "dispatch", "maintenance"):
        assert "[data] load in eneros.toml" in reports[step]["summary"]
    assert reports["dispatch"]["commitment"]["feasible"]
    assert reports["maintenance"]["ranking"]
