import pytest

from eneros_llm import EnerosError, Site

from grids import opening, ring, stock


@pytest.mark.parametrize(
    ("net", "faults"),
    [
        (lambda: ring(backup_mw=4.5), ["line:0", "line:2", "line:4", "bus:2", "trafo:0"]),
        (lambda: stock("mv_oberrhein"), ["line:161", "line:27"]),
    ],
)
def test_a_sweep_foresees_what_self_healing_then_does(open_site, net, faults):
    site = open_site(net := net())
    swept = {str(each.element): each for each in site.call("fault_sweep", elements=faults).faults}
    assert [entry.kind for entry in site.audit()] == ["opened"]
    for fault in faults:
        with Site.open(grid=net) as real:
            run, foreseen = real.run("fdir", {"fault": fault}), swept[fault]
            assert foreseen.tripped == tuple(sorted(c.ref for c in run.steps[0].changes))
            assert foreseen.lost_mw == pytest.approx(run.reports["detect"]["lost_mw"])
            assert foreseen.unserved_mw == pytest.approx(real.call("load_flow").unserved_mw)


def test_it_takes_live_lines_worst_first_and_leaves_out_what_is_dead_already(open_site):
    site = open_site(ring(backup_mw=4.5))
    site.act([opening(10)], allow_outage=True, approve=True)  # line 5 and its load go dead
    site.tag("switch:10", "crew")
    report = site.call("fault_sweep")
    assert sorted(each.element.index for each in report.faults) == [0, 1, 2, 3, 4]
    assert (report.lost_mw, report.faults[0].element.index) == (3 * 3 + 2 * 2, 0)
    assert report.unserved_mw == (3 + 2 + 1) + (2 + 1)


def test_what_cannot_be_faulted_is_refused(open_site):
    with pytest.raises(EnerosError, match="load:0 cannot be swept"):
        open_site(ring()).call("fault_sweep", elements=["load:0"])


def test_a_fault_that_cuts_nobody_off_and_overloads_a_line_is_not_called_harmless(open_site):
    report = open_site("case30").call("fault_sweep", elements=["line:0", "line:9"])
    worst, harmless = report.faults
    assert (worst.violations[0].index, harmless.violations) == (39, ())
    assert "limits broken after line:9" in report.summary
