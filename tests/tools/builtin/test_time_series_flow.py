import copy
from datetime import UTC, datetime

import numpy as np
import pandapower as pp
import pandas as pd
import pytest

from eneros_llm import EnerosError
from eneros_llm.grid.analysis import batches, time_steps
from eneros_llm.tools.progress import watched_stages

from grids import change, ring, stock, with_facts, zoo

STEPS = 8
TIMES = pd.date_range("2016-06-01", periods=STEPS, freq="15min", tz="Europe/Berlin")
TOLERANCE = {"vm_pu": 1e-4, "loading_percent": 0.05}


def with_profiles(net, low=0.5, high=1.2, times=TIMES):
    """Gives each load and unit a seeded profile of its own, in SimBench's layout."""
    dice, net.profiles = np.random.default_rng(1), {}
    tables = {"load": "load", "sgen": "renewables", "gen": "powerplants", "storage": "storage"}
    for table, sheet in tables.items():
        net[table]["profile"] = names = [f"{table}{index}" for index in net[table].index]
        net[table]["controllable"] = False
        ends = ("_pload", "_qload") if table == "load" else ("",)
        shapes = {n + end: dice.uniform(low, high, len(times)) for n in names for end in ends}
        net.profiles[sheet] = pd.DataFrame({"time": times.strftime("%d.%m.%Y %H:%M"), **shapes})
    return net


def solved_steps(net):
    """Plain pandapower's grid at each step, or None where it finds no solution."""
    shapes = pd.concat(net.profiles.values(), axis=1)
    for _, shape in shapes.iterrows():
        now = copy.deepcopy(net)
        for table in ("sgen", "gen", "storage"):
            now[table]["p_mw"] *= [shape.get(name, 1) for name in now[table].profile]
        for column, end in (("p_mw", "_pload"), ("q_mvar", "_qload")):
            now.load[column] *= [shape.get(f"{name}{end}", 1) for name in now.load.profile]
        try:
            pp.runpp(now, numba=False, lightsim2grid=False)
        except pp.LoadflowNotConverged:
            now = None
        yield now


def assert_agrees(report, net):
    solved = dict(zip(TIMES, solved_steps(net), strict=True))
    assert report.unsolved_times == tuple(time for time, now in solved.items() if now is None)
    solved = {time: now for time, now in solved.items() if now is not None}

    def over_time(table, column):
        return pd.DataFrame({time: now[f"res_{table}"][column] for time, now in solved.items()})

    def mwh(*tables, column="p_mw"):
        return sum(over_time(table, column).sum().sum() for table in tables) / 4

    expected = {}
    for table, column, sign, bound, usual in (
        ("bus", "vm_pu", -1, "min_vm_pu", 0.95),
        ("bus", "vm_pu", 1, "max_vm_pu", 1.05),
        ("line", "loading_percent", 1, "max_loading_percent", 100),
        ("trafo", "loading_percent", 1, "max_loading_percent", 100),
    ):
        for index, values in over_time(table, column).iterrows():
            limit = net[table].loc[index].dropna().get(bound, usual)
            if steps := (sign * (values - limit) > TOLERANCE[column]).sum():
                worst = (sign * values).idxmax()
                when = worst if np.ptp(values) > 1e-6 else None
                expected[f"{table}:{index}", limit] = steps / 4, values[worst], when
    rows = {(str(r.element), r.limit): r for r in report.rows}
    assert {key for key in rows if key[0].split(":")[0] in ("bus", "line", "trafo")} == {*expected}
    for key, (hours, worst, when) in expected.items():
        assert (rows[key].hours, rows[key].worst) == pytest.approx((hours, worst), rel=1e-6)
        assert when in (None, rows[key].time)
    vm_pu, infeed = over_time("bus", "vm_pu"), over_time("ext_grid", "p_mw").sum()
    assert report.min_vm_pu.value == pytest.approx(vm_pu.min().min(), abs=1e-7)
    assert report.max_vm_pu.value == pytest.approx(vm_pu.max().max(), abs=1e-7)
    assert vm_pu.at[report.min_vm_pu.element.index, report.min_vm_pu.time] == pytest.approx(
        report.min_vm_pu.value
    )
    assert (report.min_infeed_mw.time, report.max_infeed_mw.time) == (
        infeed.idxmin(),
        infeed.idxmax(),
    )
    found = report.imported_mwh, report.exported_mwh, report.generated_mwh, report.stored_mwh
    flows = infeed.clip(lower=0).sum() / 4, -infeed.clip(upper=0).sum() / 4
    assert found == pytest.approx((*flows, mwh("gen", "sgen"), mwh("storage")), abs=1e-4)
    branches = ("line", "trafo", "trafo3w", "impedance", "dcline")
    assert report.losses_mwh == pytest.approx(mwh(*branches, column="pl_mw"), abs=1e-4)
    return mwh("load")


def two_infeeds():
    net = stock("mv_oberrhein")
    net.sgen["scaling"] = 1.0
    net.line["max_loading_percent"] = 15.0
    return net


@pytest.mark.parametrize(
    "build",
    [two_infeeds, lambda: stock("case30"), zoo, with_facts],
    ids=["open switches, taps and two infeeds", "meshed", "every element", "pandapower alone"],
)
def test_the_limits_extremes_and_energy_are_those_of_pandapower_step_by_step(
    open_site, monkeypatch, build
):
    monkeypatch.setattr(time_steps, "batch_size", lambda grid: 3)
    monkeypatch.setattr(batches, "_cores", lambda: 2)
    site = open_site(net := with_profiles(build()))
    token = watched_stages.set(stages := [])
    report = site.call("time_series_flow")
    watched_stages.reset(token)
    served_mwh = assert_agrees(report, net)
    assert (report.steps, report.start, stages[-1].done) == (STEPS, TIMES[0], STEPS)
    if not len(net.motor):
        assert report.rows
        assert report.served_mwh == pytest.approx(served_mwh)
    assert [entry.kind for entry in site.audit()] == ["opened"]


def test_the_batch_itself_solves_a_meshed_grid_whose_powers_swing_widely(open_site, monkeypatch):
    net = with_profiles(stock("case300"), 0.93, 1.07)
    solve, solved = time_steps.Dispatches.solve, []

    def solve_on_record(batch, values):
        solved.extend((found := solve(batch, values))[2])
        return found

    monkeypatch.setattr(time_steps.Dispatches, "solve", solve_on_record)
    assert_agrees(report := open_site(net).call("time_series_flow"), net)
    assert sum(solved) >= STEPS - report.unsolved_steps - 1 > STEPS / 2
    assert "reactive limits were not held" in report.summary


def test_a_step_with_no_solution_is_named_and_counts_in_no_figure(open_site):
    net = with_profiles(ring())
    net.profiles["load"].loc[[2, 5], "load2_pload"] = 900.0
    report = open_site(net).call("time_series_flow")
    assert report.served_mwh == pytest.approx(assert_agrees(report, net))
    assert (report.unsolved_steps, report.unsolved_times) == (2, (TIMES[2], TIMES[5]))
    assert "no solution, which count in no figure: 2, first at 2016-06-01 00:30" in report.summary
    assert "2 个时步潮流无解" in report.summary_zh
    report = open_site(net).call("time_series_flow", start=TIMES[2], end=TIMES[3])
    assert (report.unsolved_steps, report.min_vm_pu, report.losses_mwh) == (1, None, 0)
    assert "No known limit" not in report.summary


def test_a_scenario_scales_the_profiles_and_what_it_sets_stays(open_site):
    net = ring()
    pp.create_sgen(net, 2, 4.0)
    site = open_site(net := with_profiles(net))
    scenario = {
        "outages": ["line:5"],
        "scale": [{"table": "load", "factor": 1.5}, {"table": "sgen", "factor": 3}],
        "changes": [change("load:0", "p_mw", 0.25)],
        "add": [{"table": "load", "bus": 3, "p_mw": 0.5}],
    }
    report = site.call("time_series_flow", scenario=scenario)
    net.line.loc[5, "in_service"] = False
    net.load[["p_mw", "q_mvar"]] *= 1.5
    net.sgen["p_mw"] *= 3
    net.load.loc[0, "p_mw"], net.profiles["load"]["load0_pload"] = 0.25, 1.0
    pp.create_load(net, 3, 0.5, profile="steady")
    assert report.served_mwh == pytest.approx(assert_agrees(report, net))
    dead_mw = net.load.p_mw[5] * net.profiles["load"].load5_pload
    assert report.cut_off_mwh == pytest.approx(dead_mw.sum() / 4)


def test_a_generator_takes_over_from_a_lost_slack_only_at_steps_that_it_can_cover(open_site):
    net = with_profiles(stock("case9"), 1, 1)
    net.profiles["load"].iloc[3, 1:] = 2.0
    report = open_site(net).call("time_series_flow", scenario={"outages": ["ext_grid:0"]})
    assert (report.served_mwh, report.cut_off_mwh) == pytest.approx((7 * 315 / 4, 630 / 4))
    assert report.generated_mwh == pytest.approx(report.served_mwh + report.losses_mwh)


def test_a_site_file_drives_the_study_and_lifts_a_scaling_of_zero(open_site, tmp_path):
    net = ring()
    pp.create_sgen(net, 2, 2.0, scaling=0.0)
    rows = [f"2024-06-13 {hour:02}:00,{1 + hour / 10},{hour / 2}" for hour in range(6)]
    (tmp_path / "meters.csv").write_text("\n".join(["time,load:0 (MW),sgen:0 (MW)", *rows]))
    site = open_site(net, toml='[data]\nprofiles = "meters.csv"')
    report = site.call("time_series_flow", start="2024-06-13 01:30", end="2024-06-13 04:00")
    assert (report.steps, report.end) == (3, datetime(2024, 6, 13, 4, tzinfo=UTC))
    assert report.served_mwh == pytest.approx(1.1 + 1.2 + 1.3 + 3 * net.load.p_mw[1:].sum())
    assert report.generated_mwh == pytest.approx(0.5 + 1 + 1.5)
    assert "have no series, and keep their power" in report.summary
    doubled = {"scale": [{"table": "sgen", "factor": 2}]}
    assert site.call("time_series_flow", scenario=doubled).generated_mwh == pytest.approx(15)


def test_a_day_on_which_the_clocks_go_back_has_25_hours(open_site):
    times = pd.date_range("2016-10-29", periods=73, freq="h", tz="Europe/Berlin")
    site = open_site(with_profiles(ring(), times=times))
    assert site.call("time_series_flow", start="2016-10-30", end="2016-10-31").steps == 25
    assert site.call("time_series_flow", start="2016-10-31", end="2030-01-01").steps == 24


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"start": "2015-01-01"}, "run from 2016-06-01 00:00 to 2016-06-01 02:00. Give a `start`"),
        ({"start": "2016-06-01 01:00", "end": "2016-06-01 00:30"}, "an `end` after it"),
        ({"start": "0001-01-01"}, "Give a `start` between the two"),
        ({"scenario": {"scale": [{"table": "load", "add_mw": 1}]}}, "Scale it by a `factor`"),
        ({}, "profile of load:1 has no value at 2016-06-01 01:00"),
    ],
)
def test_what_cannot_be_studied_is_refused(open_site, arguments, message):
    net = with_profiles(ring())
    net.profiles["load"].loc[4, "load1_pload"] = np.nan
    with pytest.raises(EnerosError, match=message):
        open_site(net).call("time_series_flow", **arguments)


def test_no_profiles_or_too_many_steps_for_pandapower_are_refused(open_site, monkeypatch):
    with pytest.raises(EnerosError, match="The grid has no profiles"):
        open_site(ring()).call("time_series_flow")
    monkeypatch.setattr(time_steps, "MAX_PLAIN_STEPS", 5)
    with pytest.raises(EnerosError, match=r"8 steps.*at most 5\. Give a shorter span"):
        open_site(with_profiles(with_facts())).call("time_series_flow")
