import pandapower as pp
import pytest

from eneros_llm import EnerosError

from clients.terminal import invoke
from grids import change, ring, stock
from inputs.fleets import NO_RESERVE, add_store, add_unit, plant


def congested_case30():
    net = stock("case30")
    net.line.loc[9, "max_loading_percent"] = 120
    net.line.loc[0, "max_i_ka"] *= 0.15
    return net


def test_a_dispatch_that_ignores_the_network_is_visibly_adjusted_by_the_gate(open_site):
    site = open_site(congested_case30())
    plan = site.call("economic_dispatch")
    blind = [change(str(o.unit), "p_mw", o.p_mw) for o in plan.outputs if o.unit.element == "gen"]
    run = site.act(blind, approve=True)
    assert run.status == "completed"
    assert "adjusted" in run.reasons[0]
    assert "line:0 loading" in run.reasons[0]
    assert site.call("load_flow").violations == ()


def test_the_plan_is_the_nearest_safe_point_and_passes_the_gate_as_it_stands(open_site):
    site = open_site(congested_case30())
    plan = site.call("economic_dispatch")
    assert plan.cost_per_hour < plan.proposal_cost_per_hour < plan.cost_before_per_hour
    assert "line:0 loading" in plan.summary
    run = site.act(plan.proposal)
    assert (run.status, run.reasons, run.steps[0].changes) == (
        "completed",
        [],
        plan.proposal.changes,
    )


def test_a_given_demand_is_a_study_that_proposes_nothing(open_site):
    add_unit(net := plant(50), 0, 60, 10)
    site = open_site(net, NO_RESERVE)
    plan = site.call("economic_dispatch", demand_mw=100)
    assert (plan.cost_per_hour, plan.marginal_price) == pytest.approx((2600, 50), abs=1e-3)
    assert plan.proposal.changes == ()

    plan = site.call("economic_dispatch", demand_mw=175)
    assert (plan.feasible, plan.cost_per_hour, plan.marginal_price) == (False, None, None)
    assert (
        plan.failure == "Generation is 15.000 MW short of the demand, held by the units' capacity."
    )
    assert "15.000 MW" in plan.summary_zh
    with pytest.raises(EnerosError, match="demand_mw"):
        site.call("economic_dispatch", demand_mw=-1)


def test_with_no_costs_there_is_no_cost_and_no_price(open_site):
    site = open_site(ring())
    plan, commitment = site.call("economic_dispatch"), site.call("unit_commitment")
    assert (plan.feasible, plan.cost_per_hour, plan.marginal_price) == (True, None, None)
    assert (commitment.cost, commitment.units) == (None, ())
    assert "no costs" in plan.summary
    assert "no costs" in commitment.summary


def test_a_unit_that_could_earn_without_end_is_an_answer_not_a_number(open_site):
    add_unit(net := plant(50, None), 0, float("nan"), 10)
    plan = open_site(net).call("economic_dispatch")
    assert (plan.cost_per_hour, plan.proposal.changes) == (None, ())
    assert "max_p_mw" in plan.failure


def test_commitment_reports_each_hour_its_starts_and_its_gap(open_site):
    add_unit(net := plant(50), 20, 60, 70, startup=300, in_service=False, min_up_hours=2)
    site = open_site(net, NO_RESERVE)
    report = site.call("unit_commitment", demand_mw=[50, 130, 40, 40])
    assert report.units[1].on in [(True, True, False, False), (False, True, True, False)]
    assert (report.cost, report.starts, report.stops) == (
        pytest.approx(260 * 50 + 50 * 20 + 300),
        1,
        1,
    )
    assert report.gap_percent < 1e-3
    assert len(site.call("unit_commitment").demand_mw) == 24


def test_commitment_reads_start_up_costs_and_ramps_from_a_matpower_file(open_site, tmp_path):
    (path := tmp_path / "two.m").write_text(
        "function mpc = two\nmpc.version = '2';\nmpc.baseMVA = 100;\n"
        "mpc.bus = [1 3 50 0 0 0 1 1 0 110 1 1.1 0.9; 2 2 0 0 0 0 1 1 0 110 1 1.1 0.9];\n"
        "mpc.gen = [1 50 0 99 -99 1 100 1 99 0 0 0 0 0 0 0 0 0 0 0 0;\n"
        "           2 0 0 99 -99 1 100 0 99 10 0 0 0 0 0 0 0.25 0 0 0 0];\n"
        "mpc.branch = [1 2 0 0.01 0 0 0 0 0 0 1 -360 360];\n"
        "mpc.gencost = [2 0 0 2 50 0; 2 700 0 2 10 0];\n"
    )
    report = open_site(path).call("unit_commitment", demand_mw=[50] * 3)
    assert (report.start_cost, report.units[1].p_mw) == (700, pytest.approx((15, 30, 45)))


def test_a_solver_that_runs_out_of_time_says_so(open_site):
    site = open_site(stock("case9"), "[dispatch]\ntime_limit_secs = 1e-9")
    report = site.call("unit_commitment")
    assert (report.feasible, report.cost) == (False, None)
    assert "time_limit_secs" in report.summary


def test_a_column_that_holds_no_number_is_named(open_site):
    add_unit(net := plant(50), 20, 60, 70, min_up_hours="long")
    with pytest.raises(EnerosError, match="sgen:0 has 'long' as its min_up_hours"):
        open_site(net).call("unit_commitment")


def test_reserve_is_limited_by_range_ramp_and_stored_energy(open_site):
    net = plant(100, (0, 70))
    add_unit(net, 25, 100, 10, p_mw=30, max_ramp_mw_per_min=1)
    add_store(net, 10, 4, soc_percent=25, efficiency_percent=90)
    pp.create_sgen(net, 0, 8, controllable=False)
    site = open_site(net, "[dispatch]\nreserve_mw = 30")
    report = site.call("query_reserve")
    assert {str(u.unit): (u.up_mw, u.down_mw) for u in report.units} == {
        "sgen:0": (15, 5),
        "ext_grid:0": (8, 62),
        "storage:0": (3.6, 10),
        "sgen:1": (0, 8),
    }
    assert report.short_mw == pytest.approx(3.4)
    assert site.call("query_reserve", within_minutes=60).short_mw == 0


def test_an_infeed_with_no_limit_is_said_to_have_none(open_site):
    report = open_site(ring()).call("query_reserve")
    assert (report.up_mw, report.units[0].up_mw, report.short_mw) == (0, None, 0)
    assert "no limit for ext_grid:0" in report.summary


def test_a_list_is_typed_with_commas():
    shown = invoke("tool unit_commitment --grid case9 demand_mw=150,-1").output
    assert "demand_mw.1: Input should be greater than or equal to 0" in " ".join(shown.split())


@pytest.mark.parametrize(
    ("infeed_price", "columns", "outputs"),
    [(50, {}, [10, 30]), (50, {"type": "PV"}, [40, 20]), (None, {}, [10, 5])],
)
def test_a_unit_with_no_cost_neither_takes_load_from_priced_ones_nor_gives_them_any(
    open_site, infeed_price, columns, outputs
):
    net = plant(60, infeed_price=infeed_price)
    add_unit(net, 0, 40, None, p_mw=10, **columns)
    add_unit(net, 0, 30, 20, p_mw=5)
    grid = (site := open_site(net)).snapshot()
    for tool in ("economic_dispatch", "optimal_power_flow"):
        after = grid.apply(site.call(tool).proposal.changes)
        assert after.table("sgen").p_mw.tolist() == pytest.approx(outputs, abs=0.01)


def test_a_unit_with_no_cost_covers_a_shortfall_and_sets_no_price(open_site):
    net = plant(60, infeed_mw=(0, 35))
    add_unit(net, 0, 40, None, p_mw=10)
    site = open_site(net)
    plan, best = site.call("economic_dispatch"), site.call("optimal_power_flow")
    for found in (plan, best):
        assert found.cost_per_hour == pytest.approx(35 * 50, rel=1e-3)
        assert "Having no cost" in found.summary
    assert (plan.marginal_price, best.prices) == (None, {})


def test_a_plan_says_that_its_history_was_scaled_and_was_too_short(open_site, tmp_path):
    rows = (f"2024-06-0{1 + hour // 24} {hour % 24}:00,600" for hour in range(48))
    (path := tmp_path / "load.csv").write_text("\n".join(["time,load (MW)", *rows]))
    add_store(net := plant(60), 2, 4)
    site = open_site(net, f"[data]\nload = '{path}'\n")
    for tool in ("economic_dispatch", "unit_commitment"):
        assert "multiplied by 0.1," in (summary := site.call(tool).summary)
        assert "its last day is repeated" in summary
