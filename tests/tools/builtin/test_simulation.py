"""`simulate` tells what differs from now."""

import pandapower as pp
import pytest

from eneros_llm.domain import InputError, Ref

from grids import change, closing, opening, ring, stock

GROWTH = [{"table": "load", "factor": 1}]


def test_the_figures_are_pandapowers_and_nothing_moves(open_site):
    site, net = open_site("case39"), stock("case39")
    result = site.call("simulate", outages=["line:26"], watch=["line:28"])
    net.line.loc[26, "in_service"] = False
    pp.runpp(net, numba=False)
    loading, vm_pu = net.res_line.loading_percent, net.res_bus.vm_pu
    assert result.watched[0].readings["loading_percent"] == pytest.approx(loading[28])
    assert (result.min_vm_bus.index, result.most_loaded.index) == (vm_pu.idxmin(), loading.idxmax())
    assert result.infeed_mw == pytest.approx(net.res_ext_grid.p_mw[0])
    assert result.movers[0].element == Ref("line", 28)
    assert result.now.losses_mw == site.call("load_flow").losses_mw
    for said in (f"loading {loading[28]:.1f} % (now 56.4 %)", f"{vm_pu.min():.4f} pu, bus:30"):
        assert said in result.summary
    assert len(result.summary) <= 1100
    assert len(site.audit()) == 1


def test_limits_are_new_worse_or_cleared(open_site):
    site = open_site(ring(backup_mw=2.9))

    def differing(**scenario):
        result = site.call("simulate", **scenario)
        kinds = result.new_violations, result.worse_violations, result.cleared_violations
        return [[each.index for each in kind] for kind in kinds]

    assert differing(add=[{"table": "load", "bus": 1, "p_mw": 8}])[0] == [0]
    assert differing(scale=[{"table": "load", "factor": 1.1}]) == [[], [3], []]
    assert differing(scale=[{"table": "load", "factor": 0.9}]) == [[], [], [3]]
    assert differing(changes=[change("line:3", "max_i_ka", 1)]) == [[], [], [3]]
    assert differing(outages=["line:3"]) == [[], [], []]


def test_load_that_is_cut_off_is_said_and_restoration_names_who_picks_it_up(open_site):
    site = open_site(ring())
    lost = site.call("simulate", outages=["line:1"])
    assert (lost.lost_mw, [*map(str, lost.lost_loads)]) == (2, ["load:1", "load:2"])
    assert "2.000 MW loses supply (loads: 2), with no restoration." in lost.summary
    restored = site.call("simulate", outages=["line:1"], restore=True)
    assert (restored.lost_mw, restored.tripped) == (0, (Ref("switch", 0),))
    assert "2.000 MW through switch:13 by the feeder of switch:6 from trafo:0" in restored.summary


def test_only_switching_and_setpoints_are_judged_as_a_command(open_site):
    site = open_site(ring())
    assert "would be rejected" in site.call("simulate", changes=[closing(13)]).summary
    assert "would be" in site.call("simulate", changes=[opening(4), closing(13)]).summary
    assert "command" not in site.call("simulate", changes=[closing(13)], scale=GROWTH).summary


def test_no_solution_shows_no_figures(open_site):
    result = open_site("case9").call("simulate", scale=[{"table": "load", "factor": 9}])
    assert (result.converged, result.min_vm_pu, result.cleared_violations) == (False, None, ())
    assert "does not converge" in result.summary
    assert "No limit is broken" not in result.summary


def test_unrated_branches_have_no_loading(open_site):
    summary = open_site("case33bw").call("simulate", outages=["line:20"]).summary
    assert "unrated" in summary
    assert "Highest loading" not in summary


def test_a_new_unit_can_be_watched(open_site):
    add = [{"table": "sgen", "bus": 3, "p_mw": 2}]
    result = open_site(ring()).call("simulate", add=add, watch=["sgen:0"])
    assert (result.watched[0].readings["p_mw"], result.watched_now) == (2, ())


def test_alternatives_are_each_on_top_of_the_scenario(open_site):
    others = [{"outages": ["line:1"]}, {"outages": ["line:1"], "restore": True}]
    result = open_site(ring()).call("simulate", scale=[GROWTH[0] | {"factor": 1.5}], compare=others)
    assert [row.lost_mw for row in result.rows] == [3, 0]
    assert "If all load rises by 50 %, and in turn:\n1. line:1 is out\n" in result.summary


def test_a_sweep_names_the_first_value_that_breaks_a_limit(open_site):
    sweep = {"values": [n / 2 for n in range(30)]}
    add = [{"table": "load", "bus": 1, "p_mw": 0}]
    result = open_site(ring()).call("simulate", add=add, sweep=sweep, watch=["line:0"])
    assert len(result.rows) == 30
    assert result.rows[4].watched[Ref("line", 0)]["loading_percent"] == pytest.approx(50, abs=0.3)
    assert "The first is 7: line:0 loading is 100." in result.summary
    assert "\n| 6.5 |" in result.summary


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sweep": {"values": [1]}}, "needs a figure"),
        ({"scale": GROWTH * 2, "sweep": {"values": [1]}}, "scale.0.factor, scale.1.factor"),
        ({"scale": GROWTH, "sweep": {"values": [1], "figure": "scale.1.factor"}}, "Did you mean"),
        ({"scale": GROWTH, "sweep": {"values": [-1]}}, "greater than or equal to 0"),
        ({"scale": GROWTH, "sweep": {"values": [1] * 101}}, "at most 100"),
        ({"scale": GROWTH, "sweep": {"values": [1]}, "compare": [{}]}, "not both"),
        ({"scale": [{"table": "load"}]}, "exactly one of factor"),
        ({"watch": ["line:99"]}, "no line:99"),
        ({"outages": ["line:99"]}, "no line:99"),
    ],
)
def test_bad_arguments_say_what_to_give(open_site, arguments, message):
    with pytest.raises(InputError, match=message):
        open_site(ring()).call("simulate", **arguments)


def test_an_outage_study_takes_tables_and_names_the_most_loaded_branch(open_site):
    site = open_site("case39")
    report = site.call("contingency_analysis", tables=["line"])
    assert {outage.element for outage in report.outages} == {"line"}
    assert report.outages[0].most_loaded == Ref("line", 28)
    assert "157.7 % on line:28, without line:26." in report.summary
    assert "reactive limits, it is 157.5 %" in report.summary
    with pytest.raises(InputError, match="nothing live in storage"):
        site.call("contingency_analysis", tables=["storage"])
