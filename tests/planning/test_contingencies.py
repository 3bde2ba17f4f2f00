import io
import json
import random
import sys
import threading
from itertools import combinations

import numpy as np
import pandapower as pp
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from eneros_llm import EnerosError
from eneros_llm.domain import Ref
from eneros_llm.grid import OutageStudy, with_outage
from eneros_llm.grid.analysis import batches, outages
from eneros_llm.grid.model.kernel import Compensation
from eneros_llm.tools import progress

from checkers.steps import losing, solved_with
from grids import change, opening, ring, stock, tight_zoo, with_facts, zoo

SLACK = Ref("ext_grid", 0)


def solved_without(net, lost):
    """Where the grid's one slack is a generator, and all load loses it, the largest takes over."""
    solved = solved_with(net, changes := [*losing(net, *lost)], enforce_q_lims=True)
    if len(net.poly_cost) and (SLACK in lost or (solved and not solved.res_load.p_mw.any())):
        largest = net.gen.max_p_mw.drop([r.index for r in lost if r.element == "gen"]).idxmax()
        return solved_with(
            net, [*changes, change(f"gen:{largest}", "slack", True)], enforce_q_lims=True
        )
    return solved


def assert_agrees(net, result):
    solved = solved_without(net, result.lost)
    assert result.converged == (solved is not None), result.name
    if solved:
        loading = [
            solved[f"res_{t}"].loading_percent for t in ("line", "trafo", "trafo3w", "switch")
        ]
        dead = solved.res_bus.index[solved.res_bus.vm_pu.isna()]
        assert result.min_vm_pu == pytest.approx(solved.res_bus.vm_pu.min(), abs=1e-6)
        assert result.max_loading_percent == pytest.approx(np.nanmax(np.hstack(loading)), abs=1e-3)
        if len(net.motor) == 0:
            assert result.unserved_mw == pytest.approx(net.load.p_mw[net.load.bus.isin(dead)].sum())


@pytest.mark.parametrize("build", [zoo, lambda: stock("case30")], ids=["zoo", "case30"])
def test_each_line_transformer_and_generator_is_lost_as_in_pandapower(open_site, build):
    net = build()
    report = open_site(net).call("contingency_analysis")
    assert {result.lost for result in report.outages} == {
        (Ref(table, index),)
        for table in ("line", "trafo", "trafo3w", "gen")
        for index in net[table].index[net[table].in_service]
    } | ({(SLACK,)} if len(net.poly_cost) else set())
    for result in report.outages:
        assert_agrees(net, result)


def test_a_list_is_studied_singly_and_on_request_in_pairs(open_site):
    site, named = open_site(net := zoo()), ["line:0", "trafo:7", "gen:2", "impedance:0", "line:0"]
    assert len(site.call("contingency_analysis", outages=named).outages) == 4
    report = site.call("contingency_analysis", outages=named, order=2)
    assert sorted(len(result.lost) for result in report.outages) == [1] * 4 + [2] * 6
    for result in report.outages:
        assert_agrees(net, result)


def test_a_grid_that_only_pandapower_solves_is_studied_too(open_site):
    report = open_site(net := with_facts()).call(
        "contingency_analysis", outages=["line:1", "gen:2"]
    )
    assert len(report.outages) == 2
    for result in report.outages:
        assert_agrees(net, result)


@pytest.mark.parametrize("q_limits", [True, False])
def test_the_batch_solves_most_outages_and_every_reading_is_newtons(open_site, q_limits):
    grid, dice = open_site(stock("case118")).snapshot(), random.Random(0)
    elements = outages.credible_outages(grid)
    islanding = [(Ref("line", 6), Ref("gen", 4)), (Ref("line", 0), Ref("line", 1))]
    lost = [*zip(elements), *(tuple(dice.sample(elements, 2)) for _ in range(150)), *islanding]
    solved = Compensation.of(grid.case, q_limits=q_limits).solve(lost)
    assert sum(len(rows) for rows, _ in solved) > 0.95 * len(lost)
    after = OutageStudy(grid, q_limits=q_limits).solve(lost)
    assert after.unserved_mw[-1] > 0
    for contingency, readings in zip(lost, after.readings, strict=True):
        single = with_outage(grid, contingency)
        expected = (single.held if q_limits else single.flow).readings
        np.testing.assert_allclose(readings, expected, atol=1e-4, err_msg=str(contingency))


def test_reactive_limits_are_held_unless_that_is_turned_off(open_site):
    site = open_site(net := stock("case118"))
    held = site.call("contingency_analysis", outages=["line:11"])
    free = site.call("contingency_analysis", outages=["line:11"], enforce_q_limits=False)
    assert (held.secure, round(held.outages[0].min_vm_pu, 4)) == (False, 0.9232)
    assert (free.secure, round(free.outages[0].min_vm_pu, 3)) == (True, 0.94)
    assert "reactive limits were not held" in free.summary
    solved = solved_without(net, held.outages[0].lost)
    assert held.outages[0].min_vm_pu == pytest.approx(solved.res_bus.vm_pu.min())


def test_an_outage_is_compared_with_the_intact_grid_at_its_reactive_limits(open_site):
    net = stock("case9")
    net.gen.loc[1, "max_q_mvar"] = -90.0
    spur = pp.create_line(net, 0, pp.create_bus(net, 345), 0.001, "490-AL1/64-ST1A 380.0")
    report = open_site(net).call("contingency_analysis", outages=[f"line:{spur}"])
    assert (report.secure, report.outages[0].min_vm_pu < 0.9) == (True, True)
    net.gen[["min_q_mvar", "max_q_mvar"]] = -200.0, -150.0
    report = open_site(net).call("contingency_analysis", outages=["gen:1"])
    assert not report.secure
    assert "no solution within the generators' reactive limits" in report.summary


def test_the_loss_of_the_slack_unit_is_studied_and_is_no_blackout(open_site):
    net = stock("case39")
    report = open_site(net).call("contingency_analysis")
    results = {result.name: result for result in report.outages}
    assert_agrees(net, results["ext_grid:0"])
    for name in ("ext_grid:0", "trafo:1"):
        assert (results[name].lost_mw, results[name].max_loading_percent > 105) == (0, True)
    assert max(result.lost_mw for result in report.outages) < 0.2 * net.load.p_mw.sum()


def test_a_batch_reads_switches_and_three_winding_transformers_as_a_single_solve_does(open_site):
    grid = open_site(tight_zoo()).snapshot()
    lost = list(combinations([*outages.credible_outages(grid), Ref("impedance", 0)], 2))
    for contingency, readings in zip(lost, OutageStudy(grid).solve(lost).readings, strict=True):
        expected = with_outage(grid, contingency).held.readings
        np.testing.assert_allclose(readings, expected, atol=1e-4, err_msg=str(contingency))


def test_islanding_reports_the_load_lost_and_the_worst_comes_first(open_site):
    site = open_site(ring())
    site.act([opening(10)], allow_outage=True, approve=True)
    report = site.call("contingency_analysis")
    assert [(r.name, r.lost_mw, r.unserved_mw) for r in report.outages[:2]] == [
        ("trafo:0", 5, 6),
        ("line:0", 3, 4),
    ]
    assert "line:5" not in [result.name for result in report.outages]
    assert not report.secure
    assert "Without trafo:0, 5.000 MW is cut off." in report.summary
    assert "变压器0退出后，失电负荷 5.000 MW。" in report.summary_zh


def test_an_outage_with_no_solution_is_named_and_ranked_first(open_site):
    net = stock("case9")
    net.load[["p_mw", "q_mvar"]] *= 1.5
    report = open_site(net).call("contingency_analysis")
    first = report.outages[0]
    assert_agrees(net, first)
    assert (first.converged, first.min_vm_pu, first.severity) == (False, None, None)
    assert first.name in report.diverged
    assert f"no solution without {first.name}" in report.summary
    assert json.loads(report.model_dump_json())["outages"][0]["max_loading_percent"] is None


def test_a_grid_with_no_solution_is_not_secure(open_site):
    net = stock("case9")
    net.load.p_mw = 50_000.0
    report = open_site(net).call("contingency_analysis", outages=["line:1"])
    assert (report.secure, report.diverged) == (False, ("line:1",))
    assert "Even with no outage" in report.summary


def test_emergency_ratings_decide_what_is_broken(open_site):
    net = ring(backup_mw=2)
    net.line.loc[3, "parallel"] = 2

    def study(toml=None):
        return open_site(net, toml).call("contingency_analysis", outages=["line:3"])

    (result,) = study().outages
    assert (result.lost_mw, result.worst.index, round(result.worst.value)) == (0, 3, 150)
    assert "线路3负载率 150" in study().summary_zh
    assert study("[safety]\nemergency_rating = 1.6").secure


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"outages": ["line:999"]}, "no line:999"),
        ({"outages": ["bus:1"]}, "bus:1 cannot be an outage"),
        ({"order": 3}, "order"),
    ],
)
def test_bad_arguments_are_refused(open_site, arguments, message):
    with pytest.raises(EnerosError, match=message):
        open_site(ring()).call("contingency_analysis", **arguments)


def test_a_study_past_the_limit_is_refused_before_anything_is_solved(open_site, monkeypatch):
    net = ring()
    pp.create_gens(net, [1] * 320, 0)
    site = open_site(net)
    monkeypatch.delattr(OutageStudy, "solve")
    with pytest.raises(EnerosError, match=r"53,956 outages.*at most 50,000\. List the elements"):
        site.call("contingency_analysis", order=2)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_long_study_takes_every_core_and_shows_progress(open_site, monkeypatch):
    site, threads, solve = open_site(stock("case30")), set(), OutageStudy.solve
    alone, together = site.call("contingency_analysis"), threading.Barrier(2, timeout=30)

    def solve_on_record(study, batch):
        if threading.get_ident() not in threads:
            threads.add(threading.get_ident())
            together.wait()
        return solve(study, batch)

    monkeypatch.setattr(OutageStudy, "solve", solve_on_record)
    monkeypatch.setattr(batches, "_BATCH_READINGS", 0)
    monkeypatch.setattr(batches, "_cores", lambda: 2)
    monkeypatch.setattr(progress, "_QUIET_SECS", 0)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    with threadpool_limits(2, "blas"):
        pools = threadpool_info()
        shared = site.call("contingency_analysis")
        assert threadpool_info() == pools
    assert len(threads) == 2
    assert shared.summary == alone.summary
    assert [r.name for r in shared.outages] == [r.name for r in alone.outages]
    assert "Outages" in terminal.getvalue()
