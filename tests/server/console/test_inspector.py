"""The inspector sends what the operator means, once, and only on the live grid."""

from field import readings, solved
from playwright.sync_api import expect

from clients.browser import type_over
from grids import change, opening, ring, ring_with_plant


def executed(site):
    return [entry.describe() for entry in site.audit() if entry.kind == "executed"]


def test_enter_pressed_twice_sends_the_new_value_once_with_its_reason(visit, serve, open_site):
    console = visit(serve(site := open_site(ring_with_plant())).link)
    console.find("sgen 0")
    console["inspector"].get_by_label("Reason").fill("market order")
    type_over(power := console["inspector"].get_by_label("Active power, MW"), "2")
    console.page.keyboard.type("\n\n")
    expect(console["outcome"]).to_contain_text("Completed")
    power.press("Enter")
    expect(console["inspector"]).to_contain_text("2.000 MW")
    power.press("Enter")
    assert power.evaluate("input => input.validationMessage") == "Type a new value."
    (verdict,) = (entry for entry in site.audit() if entry.kind == "verdict")
    assert verdict.detail["asked"]["reason"] == "market order"
    assert executed(site) == ["executed: set sgen:0 p_mw to 2"]


def test_a_tag_needs_a_reason_and_comes_off_for_one_crew_at_the_second_click(
    visit, serve, open_site
):
    console = visit(serve(site := open_site(ring())).link)
    site.tag("switch:13", "painting", crew="north")
    console.find("switch 13")
    (reason := console["inspector"].get_by_label("Reason")).fill("  ")
    console.button("Hang a tag").click()
    assert reason.evaluate("input => input.validationMessage") == "A tag needs a reason."
    reason.fill("jointing")
    console["inspector"].get_by_label("Crew").fill("south")
    console.button("Hang a tag").click()
    expect(console["inspector"]).to_contain_text("Tagged by owner for south: jointing")

    console.button("Lift the tags of north").click()
    expect(console["inspector"]).to_contain_text("Has north reported clear of switch:13?")
    assert len(site.tags()) == 2
    console.button("Yes, take it off").click()
    expect(console["inspector"]).not_to_contain_text("painting")
    assert [tag.crew for tag in site.tags()] == ["south"]
    console.button("Lift the tags of south").click()


def test_a_line_with_switches_is_switched_out_earthed_and_brought_back(visit, serve, open_site):
    console = visit(serve(site := open_site(ring())).link)
    console.find("line 6")
    expect(console.button("Propose to switch out")).to_be_visible()
    expect(console.button("Propose to earth")).to_be_hidden()
    console.button("Propose to switch out").click()
    console.button("Propose to earth").click()
    expect(console["inspector"]).to_contain_text("Earthed by owner")
    expect(console["outcome"]).to_contain_text("Earthed line:6")
    assert executed(site) == ["executed: open switch:12"]
    console.button("Propose to switch in").click()
    expect(console["outcome"]).to_contain_text("Rejected")

    console.button("Remove the earth of owner").click()
    console.button("Yes, take it off").click()
    expect(console["inspector"]).not_to_contain_text("Earthed")
    assert site.earths() == []


def test_a_name_is_found_before_an_id_that_reads_the_same(visit, serve, open_site):
    net = ring()
    net.bus.loc[[2, 5], "name"] = "Bus 5", "Bus 1"
    console = visit(serve(open_site(net)).link)
    for typed, found in (("Bus 5", "bus:2"), ("bus:5", "bus:5"), ("bus 3", "bus:3")):
        console.find(typed)
        expect(console["inspector"].get_by_role("heading")).to_contain_text(found)


def test_no_command_runs_while_the_picture_shows_the_past(visit, serve, open_site):
    site = open_site(ring())
    console = visit(serve(site).link)
    site.fault("line:1")
    console.button("Self-healing").click()
    console["outcome"].get_by_text("Step through").click()
    expect(console["stepper"]).to_contain_text("Commands are off")
    entries = len(site.audit())
    for name in ("Self-healing", "Return to normal", "Operations cycle"):
        console.button(name).click(force=True)
    console.button("Back to live").click()
    expect(console.button("Self-healing")).to_be_enabled()
    assert len(site.audit()) == entries


def test_step_through_can_be_read_on_a_phone(visit, serve, open_site):
    site = open_site(ring(), '[safety]\napproval = "always"')
    site.act([opening(12)])
    console = visit(serve(site).link, viewport={"width": 390, "height": 844})
    console["approvals"].get_by_text("Step through").click()
    console.button("Next step").click()
    expect(caption := console["stepper"].get_by_text("Open switch:12")).to_be_in_viewport(ratio=1)
    assert caption.evaluate("node => node.scrollWidth <= node.clientWidth")
    assert caption.bounding_box()["width"] > 300
    expect(console["map"]).to_be_in_viewport(ratio=0.9)
    assert console.page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_meter_that_is_set_aside_is_marked_until_it_reads_well_again(visit, serve, open_site):
    site, good = open_site(ring()), readings(solved(ring()))
    site.observe(measurements=good)
    console = visit(serve(site).link)
    expect(console["alarms"]).to_contain_text("No fault")
    bad = [row | {"value": 1.2} if n == 3 else row for n, row in enumerate(good)]
    site.observe(measurements=bad)
    expect(console["alarms"]).to_contain_text("The meter of bus:3 reads vm_pu = 1.2")
    console["alarms"].get_by_role("button", name="bus:3").click()
    expect(console["inspector"]).to_contain_text("Suspect telemetry")
    site.observe(measurements=good)
    expect(console["inspector"]).not_to_contain_text("Suspect telemetry")


def test_the_alarm_on_lost_supply_names_shed_loads_too(visit, serve, open_site):
    site = open_site(ring())
    site.act([opening(4), change("load:4", "p_mw", 0.5)], allow_outage=True, approve=True)
    console = visit(serve(site).link)
    expect(console["alarms"]).to_contain_text("1.500 MW is without supply: load:2, load:4")
