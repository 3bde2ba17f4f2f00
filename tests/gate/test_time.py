"""Ramps and stored energy follow the site's clock."""

import math
from datetime import UTC, datetime, timedelta

import pytest

from eneros_llm import Clock

from checkers.player import SetClock
from grids import change, ring_with_plant, stock


def slow_unit():
    net = stock("case9")
    net.gen["max_ramp_mw_per_min"] = 1.0
    return net


def driven_to(site, mw):
    site.act([change("gen:1", "p_mw", mw)], approve=True)
    return site.snapshot().value("gen:1", "p_mw")


def at_minute(minute):
    return Clock(datetime(2030, 1, 1, tzinfo=UTC) + timedelta(minutes=minute), speed=math.inf)


def test_a_unit_ramps_no_faster_for_being_asked_often(open_site):
    site = open_site(slow_unit(), clock=SetClock())
    assert [driven_to(site, 85 + 15 * n) for n in (1, 2, 3)] == [100, 100, 100]
    site.clock.passed_secs = 300
    assert driven_to(site, 145) == pytest.approx(105)
    # It has come 5 MW of the way, and can be 15 MW lower than its setpoints in time.
    assert driven_to(site, 0) == pytest.approx(90)
    site.clock.passed_secs = 3600
    assert driven_to(site, 0) == pytest.approx(75)


def test_one_proposal_cannot_swing_a_unit_both_ways(open_site):
    swings = [change("gen:1", "p_mw", mw) for mw in (100, 85, 70)]
    run = open_site(slow_unit()).act(swings, approve=True)
    assert (run.status, run.verdicts[0].violations[0].limit) == ("rejected", 85)


def test_the_ramp_is_remembered_from_one_process_to_the_next(open_site, tmp_path):
    assert driven_to(open_site(slow_unit(), state=tmp_path, clock=at_minute(0)), 145) == 100
    assert driven_to(open_site(state=tmp_path, clock=at_minute(2)), 145) == pytest.approx(102)


@pytest.mark.parametrize(("p_mw", "half_way", "end"), [(-1, 12.5, 0), (3, 62.5, 100)])
def test_a_store_runs_empty_or_full_and_stops(open_site, tmp_path, p_mw, half_way, end):
    site = open_site(ring_with_plant(), state=tmp_path, clock=at_minute(0))
    site.act([change("storage:0", "p_mw", p_mw)])
    store = open_site(state=tmp_path, clock=at_minute(15)).export().storage.loc[0]
    assert (store.p_mw, store.soc_percent) == pytest.approx((p_mw, half_way))
    site = open_site(state=tmp_path, clock=at_minute(45))
    store = site.export().storage.loc[0]
    assert (store.p_mw, store.soc_percent) == pytest.approx((0, end))
    assert site.audit(last=1)[0].describe() == "storage:0 ran empty or full, and stopped"
    assert site.act([change("storage:0", "p_mw", p_mw)]).status == "rejected"
    assert site.verify_audit().intact


def test_a_permit_is_judged_again_if_a_store_has_stopped_since(open_site):
    site = open_site(ring_with_plant(), "[safety]\napproval = 'always'", clock=SetClock())
    site.act([change("storage:0", "p_mw", -2)], approve=True)
    card = site.act([change("load:2", "p_mw", 9.5)]).pending
    site.clock.passed_secs = 1000
    assert site.approve(card.id).status == "rejected"


def test_an_approval_lapses_if_the_store_has_drained_while_it_waited(open_site):
    site = open_site(ring_with_plant(), "[safety]\napproval = 'always'", clock=SetClock())
    site.act([change("storage:0", "p_mw", -0.5)], approve=True)
    card = site.act([change("storage:0", "p_mw", -1.9)]).pending
    site.clock.passed_secs = 1800
    again = site.approve(card.id).pending.verdict
    assert (again.steps[0][0].value, "has lapsed" in again.lapsed) == (pytest.approx(-1), True)
