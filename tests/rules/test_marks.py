"""No worse, going back and reactive limits, across proposals."""

import pandapower as pp
import pytest

from grids import change, closing, opening, operations, ring, stock


def loading(site, line):
    return site.export().res_line.loading_percent[line]


def switched(line, on):
    return [change(f"line:{line}", "in_service", on)]


def test_an_emergency_that_was_cleared_excuses_nothing(open_site):
    site = open_site(stock("case30"))
    site.act(site.call("relieve_violations").proposal)
    for fault in ("line:9", "line:37"):
        site.fault(fault)
    site.run("fdir")
    site.repair("line:9")
    site.run("recover")
    assert site.snapshot().is_live("line:9")
    assert not site.call("load_flow").violations
    run = site.act(switched(9, False))
    assert (run.status, run.verdicts[0].violations[0].rule) == ("rejected", "loading")


@pytest.mark.parametrize("between", [[], [opening(10), closing(10)]], ids=["alone", "and blinking"])
def test_tolerances_do_not_add_up_across_proposals_or_processes(open_site, tmp_path, between):
    start = loading(open_site(ring(backup_mw=2), state=tmp_path / "site"), 3)
    for n in range(1, 6):
        site = open_site(state=tmp_path / "site")
        site.act([change("load:3", "p_mw", 1 + 0.0007 * n)])
        for step in between:
            site.act([step], allow_outage=True, approve=True)
    assert start + 0.03 < loading(site, 3) <= start + 0.05


def test_the_n_minus_1_rule_has_its_marks_too(open_site):
    net = stock("case9")
    net.line.loc[7, "max_loading_percent"] = 50
    site = open_site(net, '[safety]\nn_minus_1 = true\noutages = ["line:5"]')
    runs = [site.act([change("gen:0", "p_mw", 163 + 0.08 * n)]) for n in range(1, 5)]
    assert [run.verdicts[0].decision == "accepted" for run in runs] == [True, False, False, False]


def test_a_mark_is_lowered_when_its_limit_eases(open_site):
    net = ring(backup_mw=2)
    pp.create_sgen(net, 6, p_mw=0, max_p_mw=1)
    site = open_site(net)
    assert site.act([change("sgen:0", "p_mw", 0.5)]).steps
    assert not site.act([change("sgen:0", "p_mw", 0.4)]).steps


def test_a_line_that_was_taken_out_goes_back_into_the_overload_that_it_left(open_site):
    site = open_site(stock("case30"))
    start = loading(site, 9)
    assert site.act(switched(33, False), allow_outage=True, approve=True).steps
    assert loading(site, 9) < start - 0.05
    assert site.act(switched(33, True)).status == "completed"
    assert loading(site, 9) == pytest.approx(start)


def test_only_a_step_that_goes_back_may_break_a_limit_again(open_site):
    site = open_site(ring(backup_mw=2))
    site.fault("line:5")
    assert site.act([opening(10), opening(11), closing(6)]).status == "completed"
    assert loading(site, 3) == pytest.approx(100, abs=1)
    assert site.act([change("load:3", "p_mw", 1.5)]).status == "rejected"
    site.repair("line:5")
    assert site.run("recover").status == "completed"
    assert loading(site, 3) == pytest.approx(150, abs=2)


@pytest.mark.parametrize(
    "remedy",
    [
        [change("sgen:0", "p_mw", 0.6), change("load:0", "p_mw", 1)],
        [change("sgen:1", "in_service", True)],
        [change("load:3", "scaling", 0.4)],
    ],
    ids=["setpoint", "start", "shedding"],
)
def test_a_limit_that_is_cleared_loses_its_excuse(open_site, remedy):
    net = ring(backup_mw=1.5)
    pp.create_sgens(net, [4, 4], p_mw=[0, 0.6], max_p_mw=1, in_service=[True, False])
    site = open_site(net)
    site.act([opening(10)], allow_outage=True, approve=True)
    assert site.act(remedy, allow_outage=True, approve=True).steps
    assert not site.call("load_flow").violations
    assert site.act([closing(10)]).status == "rejected"


def weak_unit():
    """A unit that holds the far end of a line at 1 pu, with more Mvar than it has."""
    net = pp.create_empty_network()
    pp.create_buses(net, 2, 110)
    pp.create_ext_grid(net, 0)
    for _ in range(2):
        pp.create_line_from_parameters(net, 0, 1, 100, 0, 0.4, 0, max_i_ka=2)
    pp.create_gen(net, 1, 0, 1.0, min_q_mvar=-1, max_q_mvar=1)
    pp.create_load(net, 1, 0, 21)
    return net


@pytest.mark.parametrize(("q_mvar", "rule"), [(21, "voltage"), (90, "solvable")])
def test_a_state_is_also_judged_with_reactive_limits_held(open_site, q_mvar, rule):
    """Without them, the unit would give the same Mvar on one line as on two."""
    net = weak_unit()
    net.load.q_mvar = q_mvar
    (found,) = open_site(net).act(switched(1, False)).verdicts[0].violations
    assert (found.rule, found.message[:26]) == (rule, "with reactive limits held,")


def test_no_solution_with_the_limits_held_counts_as_a_limit_already_broken(open_site):
    net = weak_unit()
    net.load.q_mvar = 160
    assert open_site(net).act(switched(1, False)).status == "completed"


def test_a_fault_is_isolated_on_a_grid_with_no_solution(open_site):
    net = ring()
    net.load.loc[5, "p_mw"] = 5e4
    site = open_site(net)
    run = site.run("fdir", {"fault": "line:1"})
    assert operations(run) == ["open switch:0", "open switch:2", "open switch:3"]
    assert run.status == "escalated"
    assert site.act([opening(8)], allow_outage=True, approve=True).status == "completed"


def test_an_order_may_pass_through_no_solution_only_to_end_with_one(open_site):
    net = weak_unit()
    pp.create_line_from_parameters(net, 0, 1, 100, 0, 0.4, 0, max_i_ka=9)
    net.line.max_i_ka, net.load.p_mw, net.gen.max_q_mvar = 9.0, 700.0, 1e4
    site = open_site(net)
    site.fault("line:1")
    site.fault("line:2")
    site.repair("line:1", "line:2")
    assert site.act(switched(1, True)).verdicts[0].violations[0].rule == "solvable"
    assert site.act([*switched(1, True), *switched(2, True)]).steps
