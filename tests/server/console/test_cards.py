"""An approval card says what an approval would do, and the outcome says what it did."""

from playwright.sync_api import expect

from clients.serving import command
from grids import change, closing, opening, ring, ring_with_plant

ALWAYS = '[safety]\napproval = "always"\n'
CLICK_AS_THE_CARDS_MOVE = """() => new MutationObserver(() => {
  const left = document.querySelectorAll("#approvals .primary");
  if (left.length !== 1 || window.hasClicked) return;
  window.hasClicked = true;
  left[0].click();
}).observe(document.getElementById("approvals"), { childList: true })"""


def cards(console):
    return console["approvals"].get_by_role("article")


def healed_and_repaired(site):
    site.run("fdir", {"fault": "line:1"}, approve=True)
    site.repair("line:1")
    return site


def test_a_card_names_those_who_are_interrupted_on_the_way(visit, serve, open_site):
    site = healed_and_repaired(open_site(ring(), ALWAYS + "parallels = false"))
    console = visit(serve(site).link)
    console.button("Return to normal").click()
    interrupted = cards(console).locator("dt:text-is('Interrupted') + dd")
    expect(interrupted).to_have_text("2.000 MW; customers: 2load:1, load:2")
    without_supply = cards(console).get_by_role("row").nth(1).get_by_role("cell")
    expect(without_supply).to_have_text(["Without supply, MW", "0.000", "2.000", "0.000"])


def test_a_parallel_is_named_on_its_card_and_drawn_while_it_stands(visit, serve, open_site):
    console = visit(serve(site := open_site(ring(), ALWAYS)).link)
    console.find("switch 13")
    console["inspector"].get_by_label("Move the open point to").select_option("switch:4")
    console.button("Propose").click()
    steps = cards(console).locator("ol > li")
    expect(steps).to_have_text(
        ["Close switch:13 makes a parallel", "Open switch:4 breaks the parallel"]
    )
    cards(console).get_by_text("Step through").click()
    console.button("Next step").click()
    expect(console["stepper"]).to_contain_text("Close switch:13")
    console.find("line 4")
    expect(console["inspector"]).to_contain_text("In a parallel")
    assert console.pixels("action") > 1500
    assert not site.snapshot().value("switch:13", "closed")


def test_a_card_that_the_grid_has_overtaken_says_so_and_so_does_its_outcome(
    visit, serve, open_site
):
    served = serve(site := open_site(ring_with_plant(), ALWAYS))
    console = visit(served.link)
    first = site.act([change("sgen:0", "p_mw", 500)]).pending.id
    expect(cards(console)).to_contain_text("Adjusted")
    site.act([change("load:5", "p_mw", 1.1)], approve=True)
    expect(cards(console)).to_contain_text("These steps are still safe")
    site.act([change("sgen:0", "q_mvar", 4)], approve=True)
    expect(cards(console)).to_contain_text("Out of date: the grid has changed, and its steps")

    console.button("Approve").click()
    lapse = f"the approval of permit {first} has lapsed"
    expect(console["outcome"]).to_contain_text(f"Not carried out: {lapse}")
    expect(cards(console)).to_contain_text(f"Asked again: {lapse}")
    assert site.snapshot().value("sgen:0", "p_mw") == 0.5


def test_a_card_whose_time_has_passed_says_so(visit, serve, open_site):
    site = open_site(ring_with_plant(), ALWAYS + "permit_secs = 0.01")
    site.act([change("sgen:0", "p_mw", 1)])
    console = visit(serve(site).link)
    expect(cards(console)).to_contain_text("Out of date: it expired")
    console.button("Approve").click()
    expect(console["outcome"]).to_contain_text("has lapsed, as it expired")


def test_a_second_self_healing_says_that_it_did_nothing(visit, serve, open_site):
    site = open_site(ring(), ALWAYS)
    site.fault("line:1")
    site.act([opening(2), opening(3)], approve=True)
    console = visit(serve(site).link)
    for waiting in (1, 2):
        expect(console.button("Self-healing")).to_be_enabled()
        console.button("Self-healing").click()
        expect(cards(console)).to_have_count(waiting)
    console.button("Approve").first.click()
    expect(cards(console)).to_have_count(1)
    expect(cards(console)).to_contain_text("Out of date: the grid is already as asked")
    console.button("Approve").click()
    expect(console["outcome"]).to_contain_text("Nothing was operated.")
    expect(console["outcome"]).to_contain_text("these changes had been made meanwhile")
    expect(console["outcome"]).not_to_contain_text("can be restored")


def test_approve_is_never_in_sight_above_a_step_that_is_not(visit, serve, open_site):
    site = healed_and_repaired(open_site(ring(), ALWAYS))
    site.run("recover"), site.run("recover")
    console = visit(serve(site).link)
    expect(cards(console)).to_have_count(2)
    for card in cards(console).all():
        last, approve = card.locator("ol > li").last, card.get_by_text("Approve", exact=True)
        assert last.bounding_box()["y"] < approve.bounding_box()["y"]
    expect(cards(console).last).to_contain_text("Steps: 3")
    expect(console.button("Approve").last).not_to_be_in_viewport()
    console["more-cards"].click()
    expect(console.button("Approve").last).to_be_in_viewport()
    expect(console["more-cards"]).to_be_hidden()


def test_a_card_names_who_asked_and_a_decline_is_acknowledged(visit, serve, open_site):
    served = serve(site := open_site(ring(), ALWAYS))
    site.fault("line:1")
    ann = served.client_for("ann")
    permit = ann.post("/api/runs", json={"workflow": "fdir"}).json()["pending"]["id"]
    console = visit(served.link)
    expect(cards(console).get_by_role("heading")).to_have_text("ann asks for approval")
    expect(cards(console)).to_contain_text("Self-healing · emergency")
    console.tab("chat")
    console.button("Decline").click()
    expect(console["outcome"].get_by_text(f"You declined permit {permit}.")).to_be_visible()


def test_a_trade_off_is_asked_for_weighed_and_left_to_a_supervisor(visit, serve, open_site):
    site = open_site(ring(3.7))
    site.fault("line:2")
    site.act([opening(4), opening(5), closing(0)])
    served = serve(site)
    junior = visit(f"{served.url}/#token={served.token_for('ann')}")
    junior.find("switch 13")
    junior.button("Propose to close").click()
    junior.button("Ask for a trade-off").click()
    expect(cards(junior)).to_contain_text("Only a supervisor can approve")
    expect(junior.button("Approve")).to_have_count(0)

    senior = visit(served.link)
    expect(cards(senior)).to_contain_text("Gets better1.000 MW is supplied again")
    expect(cards(senior)).to_contain_text("Gets worseline:3 loading is 108.")
    expect(senior.button("Approve")).to_be_enabled()


def test_an_instruction_shows_until_telemetry_has_confirmed_it(visit, serve, open_site):
    site = open_site(ring(), "[telemetry]\nadvisory = true")
    site.observe([closing(0)])
    served = serve(site)
    console = visit(served.link)
    served.owner.post("/api/runs", json=command(closing(13), opening(4)))
    expect(cards(console)).to_contain_text("0 of 2 steps")
    site.observe([closing(13)])
    expect(cards(console)).to_contain_text("1 of 2 steps")
    expect(cards(console).locator("ol > li")).to_have_count(1)
    cards(console).get_by_text("Schedule").click()
    expect(console["results"]).to_contain_text("switch:4")


def test_a_card_that_has_just_taken_anothers_place_cannot_be_answered(visit, serve, open_site):
    site = open_site(ring(), ALWAYS)
    first, second = (
        site.act([change(f"load:{n}", "in_service", False)], allow_outage=True).pending.id
        for n in (1, 2)
    )
    console = visit(serve(site).link)
    expect(console.button("Approve").first).to_be_enabled()
    console.page.evaluate(CLICK_AS_THE_CARDS_MOVE)
    site.decline(first)
    expect(cards(console)).to_have_count(1)
    expect(console.button("Approve")).to_be_enabled()
    assert console.page.evaluate("window.hasClicked")
    assert [each.id for each in site.pending()] == [second]


def test_a_restoration_that_a_tag_overtakes_is_planned_again_and_names_who_stays_off(
    visit, serve, open_site
):
    site = open_site(ring(), ALWAYS)
    site.approve(site.run("fdir", {"fault": "line:1"}).pending.id)
    site.tag("switch:13", "painting")
    console = visit(serve(site).link)
    expect(cards(console)).to_contain_text("Out of date")
    console.button("Approve").click()
    expect(cards(console).locator("ol > li")).to_have_text(["Close switch:0"])
    expect(cards(console).locator("dt:text-is('Stays off') + dd")).to_have_text("load:1, load:2")
