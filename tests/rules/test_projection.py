import pytest

from grids import change, ring_with_plant, stock


def granted(site, *changes):
    run = site.act(changes, approve=True)
    assert (run.status, run.verdicts[0].decision) == ("completed", "adjusted")
    return [c.value for step in run.steps for c in step.changes], run.verdicts[0]


def test_two_units_share_a_cut_equally_as_that_is_the_nearest_point(open_site):
    site = open_site(stock("case9"))
    (first, second), verdict = granted(
        site, change("gen:0", "p_mw", 220), change("gen:1", "p_mw", 150)
    )
    assert 220 - first == pytest.approx(150 - second, rel=0.05)
    assert site.export().res_ext_grid.p_mw[0] == pytest.approx(10, abs=0.01)
    assert [(limit.element, limit.limit) for limit in verdict.binding] == [("ext_grid", 10)]


def test_a_setpoint_that_is_not_in_the_way_stays_as_asked(open_site):
    values, verdict = granted(
        open_site(stock("case9")), change("gen:0", "p_mw", 150), change("gen:1", "vm_pu", 1.5)
    )
    assert values == [150, pytest.approx(1.1, abs=1e-3)]
    assert [(a.index, a.field, a.asked) for a in verdict.adjustments] == [(1, "vm_pu", 1.5)]


@pytest.mark.parametrize(
    ("table", "cells", "asked", "expected", "limit"),
    [
        ("sgen", {"max_p_mw": 2}, 5, 2, "output"),
        ("sgen", {"max_p_mw": 2, "scaling": 0.5}, 5, 4, "output"),
        ("sgen", {"max_p_mw": None, "sn_mva": 1.5}, 5, 1.5, "output"),
        ("sgen", {"max_ramp_mw_per_min": 0.1}, 5, 2, "ramp"),
        ("storage", {}, -4, -2, "stored-energy"),
        ("storage", {"soc_percent": 90}, 4, 0.8, "stored-energy"),
    ],
)
def test_a_devices_own_ranges_bind(open_site, table, cells, asked, expected, limit):
    net = ring_with_plant()
    for column, value in cells.items():
        net[table][column] = value
    (value,), verdict = granted(open_site(net), change(f"{table}:0", "p_mw", asked))
    assert value == pytest.approx(expected)
    assert f"{limit} limit" in verdict.binding[0].message


@pytest.mark.parametrize(
    ("fields", "expected"), [(["p_mw", "q_mvar"], [2**0.5] * 2), (["q_mvar"], [3.75**0.5])]
)
def test_p_and_q_share_a_units_apparent_power(open_site, fields, expected):
    net = ring_with_plant()
    net.sgen[["sn_mva", "max_p_mw", "min_q_mvar", "max_q_mvar"]] = 2.0, 2.0, -2.0, 2.0
    values, verdict = granted(open_site(net), *(change("sgen:0", f, 1.99) for f in fields))
    assert values == pytest.approx(expected, abs=1e-3)
    assert "apparent-power limit of 2" in verdict.binding[0].message


def test_a_generators_reactive_limit_binds(open_site):
    net = stock("case9")
    net.gen.max_q_mvar = 30
    (site := open_site(net)).act([change("gen:0", "vm_pu", 1.08)], approve=True)
    assert site.export().res_gen.q_mvar[0] == pytest.approx(30, abs=0.01)


def test_an_operator_is_asked_before_an_adjusted_command_runs(open_site):
    site = open_site(stock("case9"))
    run = site.act([change("gen:0", "p_mw", 999)])
    assert (run.status, run.steps) == ("awaiting_approval", [])
    assert (site.decline(run.pending.id).status, site.snapshot().revision) == ("rejected", 0)


def test_a_setpoint_that_cannot_move_at_all_is_rejected_and_not_called_infeasible(open_site):
    site = open_site(stock("case9"))
    granted(site, change("gen:0", "p_mw", 999))
    run = site.act([change("gen:1", "p_mw", 200)])
    assert run.status == "rejected"
    assert "no safe point was found" in run.verdicts[0].notes
