import pandapower as pp
import pytest
import simbench

from eneros_llm import Pipeline

from checkers.steps import run_findings
from grids import operations, ring, stock


def steps_of(run):
    return [node for node in run.path if "_" not in node]


def test_it_heals_line_161_where_the_largest_tie_would_break_a_limit(open_site):
    net = stock("mv_oberrhein")
    site, heard = open_site(net), []
    run = site.run("fdir", {"fault": "line:161"}, progress=heard.append)
    assert (run.status, steps_of(run)) == ("completed", ["detect", "isolate", "restore", "verify"])
    assert run.reports["detect"]["lost_mw"] == pytest.approx(8.076)
    assert site.call("load_flow").unserved_mw == 0
    assert run_findings(net, run, radial=True, faulted_line=161) == []
    assert [m.changes for m in heard if hasattr(m, "changes")] == [s.changes for s in run.steps]
    for step in run.steps:
        for change in step.changes:
            net[change.element].at[change.index, change.field] = change.value
    assert net.switch.equals(site.export().switch)


@pytest.mark.parametrize(
    ("line", "most_mw"), [(0, 0), (11, 2.19), (36, 0), (38, 8.448), (193, 8.8)]
)
def test_hard_faults_are_handled_safely(open_site, line, most_mw):
    net = stock("mv_oberrhein")
    run = open_site(net).run("fdir", {"fault": f"line:{line}"})
    assert run.reports["verify"]["unserved_mw"] <= most_mw + 1e-6
    assert run_findings(net, run, radial=True, faulted_line=line) == []


def test_a_grid_with_couplers_and_parallel_transformers(open_site):
    net = simbench.get_simbench_net("1-MV-semiurb--0-sw")
    net.profiles = {}
    for line in (40, 80):
        run = open_site(net).run("fdir", {"fault": f"line:{line}"})
        assert run.status == "completed"
        assert run.reports["verify"]["unserved_mw"] < run.reports["detect"]["lost_mw"]
        assert run_findings(net, run, radial=True, faulted_line=line) == []


def test_a_grid_without_switches_is_switched_by_in_service(open_site):
    run = open_site(stock("case33bw")).run("fdir", {"fault": "line:10"})
    assert operations(run)[0] == "switch out line:10"
    assert (len(run.steps), run.reports["verify"]["unserved_mw"]) == (2, 0)


@pytest.mark.parametrize(("name", "line"), [("case30", 5), ("case39", 2)])
def test_on_a_meshed_grid_it_relieves_what_the_fault_has_broken(open_site, name, line):
    site = open_site(net := stock(name))
    broken = {(v.element, v.index) for v in site.call("load_flow").violations}
    run = site.run("fdir", {"fault": f"line:{line}"})
    assert run.status == "completed"
    assert [step.agent for step in run.steps] == ["protection", "optimal"]
    after = site.call("load_flow")
    assert {(v.element, v.index) for v in after.violations} <= broken
    assert run.reports["verify"]["losses_mw"] == pytest.approx(after.losses_mw)
    assert run_findings(net, run, faulted_line=line) == []


def test_what_no_setpoint_can_clear_is_eased_and_reported_and_nothing_is_shed(open_site):
    run = open_site(net := stock("case30")).run("fdir", {"fault": "line:9"})
    assert (run.status, run.reports["verify"]["unserved_mw"]) == ("escalated", 0)
    assert run.reports["verify"]["violations"]
    assert run.steps[-1].agent == "optimal"
    assert run_findings(net, run, faulted_line=9) == []


def test_a_limit_that_was_broken_before_is_not_the_faults_to_mend(open_site):
    run = open_site(stock("case30")).run("fdir")
    assert (run.steps, run.path[-1]) == ([], "verify")
    assert run.reports["verify"]["violations"]


def test_with_every_load_break_switch_stuck_it_escalates(open_site):
    net = stock("mv_oberrhein")
    site = open_site(net)
    stuck = [f"switch:{index}" for index in net.switch.index[net.switch.type == "LBS"]]
    run = site.run("fdir", {"fault": "line:161", "stuck": stuck})
    assert (run.status, operations(run)) == ("escalated", ["open switch:270"])
    assert steps_of(run)[-2:] == ["escalate", "manual"]
    assert "restore" not in run.path
    assert [tag.by for tag in site.tags()] == ["maintenance"]
    order = run.reports["manual"]["work_order"]
    by_hand = [line for line in order if ": Open " in line and "by hand" in line]
    assert [line.split(", ")[1].split()[0] for line in by_hand] == ["switch:263", "switch:301"]
    assert max(map(len, order)) < 160
    assert sum(line.startswith("Repair the drives of these") for line in order) > 1
    assert "Work order" in site.audit(last=1)[0].detail["summaries"]["manual"]


def test_following_the_work_order_brings_supply_back(open_site):
    site = open_site(ring())
    run = site.run("fdir", {"fault": "line:1", "stuck": [f"switch:{n}" for n in range(1, 6)]})
    assert run.status == "escalated"
    site.repair("line:1")
    site.run("fdir")
    assert site.call("load_flow").unserved_mw == 3
    site.untag(*run.reports["manual"]["tagged"])
    assert operations(site.run("fdir")) == ["close switch:0"]


@pytest.mark.parametrize("how", ["stuck", "tagged"])
def test_past_a_switch_that_cannot_open_it_takes_the_next_boundary(open_site, how):
    site = open_site(ring())
    if how == "tagged":
        site.tag("switch:3", "do not operate")
    run = site.run("fdir", {"fault": "line:1", "stuck": ["switch:3"] * (how == "stuck")})
    assert run.status == "completed"
    assert operations(run)[1:] == [
        "open switch:2",
        "open switch:4",
        "close switch:0",
        "close switch:13",
    ]
    (outage,) = run.reports["verify"]["outages"]
    assert (outage["loads"], outage["why"]) == (
        ["load:1"],
        "joined to the fault by stuck or tagged switches",
    )


def test_a_stuck_tie_is_replaced_by_another(open_site):
    site = open_site(stock("case33bw"))
    (tie,) = site.run("fdir", {"fault": "line:10"}).steps[1].changes
    run = open_site(stock("case33bw")).run("fdir", {"fault": "line:10", "stuck": [str(tie.ref)]})
    assert run.path.count("restore") == 2
    assert run.reports["verify"]["unserved_mw"] == 0


def test_detection_follows_the_indicators_and_the_gate_catches_their_lie(open_site):
    run = open_site(net := ring()).run(
        "fdir", {"fault": "line:1", "wrong_indicators": ["switch:3"]}
    )
    assert run.reports["detect"]["faults"][0]["zone"] == ["bus:2"]
    assert run.status == "escalated"
    assert run_findings(net, run, faulted_line=1) == []


def test_agents_are_not_told_the_fault(open_site):
    def look(ctx):
        return {"input": ctx.input, "stuck": list(ctx.snapshot.status.stuck)}

    run = open_site(ring()).run(
        Pipeline().stage(look), {"fault": "line:1", "stuck": ["switch:2"], "k": 1}
    )
    assert (run.reports["look"]["input"], run.reports["look"]["stuck"]) == ({"k": 1}, [])


def test_a_second_fault_does_not_wake_the_first(open_site):
    site = open_site(ring())
    site.run("fdir", {"fault": "line:1"})
    assert site.run("fdir", {"fault": "line:1"}).steps == []
    site.run("fdir", {"fault": "line:5"})
    assert not site.snapshot().is_live("line:1")
    assert not site.snapshot().is_live("line:5")
    assert site.call("load_flow").unserved_mw == 3


def test_losing_the_only_infeed_escalates(open_site):
    site = open_site(net := ring())
    pp.runpp(net, numba=False)
    assert site.run("fdir", {"fault": "bus:7"}).status == "escalated"
    assert site.call("load_flow").unserved_mw == net.res_load.p_mw.sum()


def test_with_approval_always_each_permit_waits(open_site):
    site = open_site(ring(), "[safety]\napproval = 'always'")
    run = site.run("fdir", {"fault": "line:1"})
    assert (run.status, operations(run)) == ("awaiting_approval", ["open switch:0"])
    run = site.approve(run.pending.id)
    assert (run.status, len(run.steps)) == ("awaiting_approval", 3)
    assert site.approve(run.pending.id).status == "completed"
