"""The console's routes for cards and previews, which record nothing."""

import pytest

from eneros_llm import EnerosError

from grids import change, closing, opening, ring, ring_with_plant, three_feeders

ALWAYS = '[safety]\napproval = "always"'


@pytest.mark.parametrize(
    ("meanwhile", "lapse"),
    [
        ([], None),
        ([change("load:5", "p_mw", 1.1)], None),
        ([change("sgen:0", "q_mvar", 4)], "its steps are no longer safe"),
    ],
)
def test_a_permits_standing_foretells_what_its_approval_does(serve, open_site, meanwhile, lapse):
    served = serve(site := open_site(ring_with_plant(), ALWAYS))
    permit = site.act([change("sgen:0", "p_mw", 500)]).pending.id
    if meanwhile:
        site.act(meanwhile, approve=True)
    entries = len(site.audit())
    found = served.owner.get(f"/api/approvals/{permit}/standing").json()
    assert len(site.audit()) == entries
    assert lapse in found["lapse"] if lapse else found["lapse"] is None
    assert bool(site.approve(permit).steps) == (lapse is None)


def test_a_step_whose_changes_were_made_meanwhile_says_that_it_did_nothing(open_site):
    site = open_site(ring(), ALWAYS)
    first, second = (site.act([opening(12)]).pending.id for _ in range(2))
    assert site.approve(first).reasons == []
    run = site.approve(second)
    assert (run.status, run.steps) == ("completed", [])
    assert run.reasons == ["Nothing was done, as these changes had been made meanwhile."]
    assert site.act([opening(12)]).reasons == []


def test_an_open_point_lists_just_the_devices_on_its_loop(serve, open_site):
    served = serve(open_site(three_feeders()))

    def transfers(id):
        return served.owner.get(f"/api/grid/elements/{id}").json()["transfers"]

    assert transfers("switch:17") == [f"switch:{n}" for n in (7, 16, 6, 15, 14)]
    assert transfers("switch:0") == transfers("line:0") == []


def test_a_preview_draws_a_scenario_or_an_order_and_refuses_what_the_grid_lacks(serve, open_site):
    served = serve(site := open_site(ring()))

    def preview(**body):
        return served.owner.post("/api/previews/frames", json=body)

    added = {"outages": ["line:1"], "add": [{"table": "load", "bus": 4, "p_mw": 9}]}
    now, then = preview(scenario=added).json()["frames"]
    assert (now["margins"]["unserved_mw"], then["margins"]["unserved_mw"]) == (0, 2)
    assert then["states"]["line:3"] == ["overloaded"]
    order = preview(changes=[closing(13), opening(4)]).json()["frames"]
    assert [each["states"].get("line:4") for each in order] == [None, ["parallel"], None]
    assert "no switch:99" in preview(changes=[opening(99)]).json()["detail"]
    assert len(site.audit()) == 1


def test_a_tag_with_a_blank_reason_is_refused(open_site):
    with pytest.raises(EnerosError, match="needs a reason"):
        open_site(ring()).tag("line:1", " \t")


def test_no_dispatch_is_offered_that_is_dearer_than_a_safe_grid(open_site):
    site = open_site("case30")
    site.run("operations")
    plan = site.call("economic_dispatch")
    assert plan.limited_by
    assert (plan.proposal.changes, "no better than the present" in plan.summary) == ((), True)


def test_a_card_shows_every_change_of_a_long_step(serve, open_site):
    served = serve(site := open_site("case33bw", ALWAYS))
    site.act([change(f"load:{n}", "scaling", 0.9) for n in range(30)], allow_outage=True)
    (card,) = served.owner.get("/api/cards").json()
    assert [len(step.split("\n")) for step in (*card["steps"], *card["steps_zh"])] == [30, 30]
