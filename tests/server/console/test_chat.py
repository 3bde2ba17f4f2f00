"""The console's chat, and the tab that holds it."""

from datetime import datetime
from zoneinfo import ZoneInfo

from playwright.sync_api import expect

from clients.browser import Console
from grids import ring
from scripted import says
from streaming import PAUSE, streams


def test_outage_before_a_command_declares_the_outage(visit, serve, open_site):
    model = says(("operate", {"elements": ["switch:4"], "action": "open"}))
    console = visit(serve(open_site(ring(), model=model)).link)
    console.ask("/outage open switch 4")
    left_off = console["approvals"].locator("dt:text-is('Left off') + dd")
    expect(left_off).to_contain_text("load:2")
    expect(console["turns"]).to_contain_text("Outage declared · open switch 4")


def test_a_request_that_is_too_long_stays_in_the_box(visit, serve, open_site):
    console = visit(serve(open_site(ring(), model=says())).link)
    console.ask(words := "why " * 600 + "now")
    expect(console["turns"]).to_contain_text("longer than 2000 characters")
    expect(console["request"]).to_have_value(words)


def test_times_in_chat_are_on_the_same_clock_as_the_trail(visit, serve, open_site):
    site = open_site(ring(), model=says(("recent_events", {}), ""))
    site.fault("line:1")
    there = datetime.fromisoformat(site.audit()[-1].time).astimezone(ZoneInfo("Asia/Shanghai"))
    console = visit(serve(site).link, timezone_id="Asia/Shanghai")
    console.ask("what happened?")
    expect(console["turns"]).to_contain_text(f"{there:%Y-%m-%d %H:%M:%S} UTC+08:00 protection")
    expect(console.tab("audit")).to_contain_text(f"{there:%H:%M:%S}")


def test_a_conversation_and_its_turn_under_way_survive_a_reload(visit, serve, open_site):
    model = streams(("grid_totals", {}), "All is well.", ("grid_totals", {}), f"Still{PAUSE} well.")
    console = visit(serve(site := open_site(ring(), model=model)).link)
    console.ask("how is the grid?")
    expect(console["turns"]).to_contain_text("All is well.")
    console.ask("and now?")
    expect(console["turns"].locator(".unchecked")).to_contain_text("Still")
    console.page.reload()
    expect(console.tab("chat")).to_contain_text("All is well.")
    model.go_on()
    expect(console["turns"].locator(".answer").last).to_contain_text("Still well.")
    first, second = (entry.run for entry in site.audit() if entry.kind == "started")
    with site.internals.services.ledger.transaction(write=False) as tx:
        assert tx.run(first).thread == tx.run(second).thread

    console.button("Sign out").click()
    expect(console["sign-in"]).to_be_visible()
    assert console.page.evaluate("sessionStorage.length") == 0


def test_the_printed_link_will_do_as_the_token(visit, serve, open_site):
    served = serve(open_site(ring()))
    console = visit(served.url)
    console["token"].fill(f" {served.link} ")
    console["token"].press("Enter")
    expect(console["connection"]).to_have_text("Connected")


def test_more_tabs_than_a_browser_has_connections_all_stay_live(browser, serve, open_site):
    served = serve(site := open_site(ring()))
    with browser.new_context() as one_browser:
        tabs = [Console(one_browser, served.link) for _ in range(8)]
        for tab in tabs:
            expect(tab["connection"]).to_have_text("Connected")
        site.fault("line:1")
        for tab in tabs:
            expect(tab["figures"]).to_contain_text("3.000 MW")
