"""The audit trail in a real browser."""

import pytest
from playwright.sync_api import expect

from clients.serving import chat, serving
from grids import opening, ring
from scripted import says

WORDS = "Open switch 12 because of a damaged <b>insulator</b>"


@pytest.fixture
def site(open_site):
    return open_site(ring(), model=says(("operate", {"elements": ["switch:12"], "action": "open"})))


def record(site, entries):
    with site.internals.services.ledger.transaction() as tx:
        for kind, actor, run, detail in entries:
            tx.record(kind, actor, run, **detail)


def alarms(numbers):
    return [("alarm", "watch", None, {"text": f"note {number}."}) for number in numbers]


def test_an_operation_shows_who_asked_through_whom_why_and_who_approved(visit, site):
    with serving(site) as served:
        console = visit(served.link)
        trail = console.tab("audit")
        permit = chat(served.client_for("ada"), WORDS)[-1][1]["pending"]["id"]
        run = trail.get_by_role("article").first
        expect(run).to_contain_text("Awaiting approval")
        served.client_for("sam").post(f"/api/approvals/{permit}", json={"approve": True})
        for said in ("Approved by sam", "executed: open switch:12", "Asked by ada", WORDS):
            expect(run).to_contain_text(said)
        expect(run).to_contain_text("Through the agent emergency")

        run.get_by_role("button", name="Step through").click()
        expect(console["stepper"]).to_be_visible()
        console["language"].click()
        for said in (
            "批准人 sam",
            "已执行：断开开关12",
            "申请人 ada",
            "经由智能体 emergency",
            WORDS,
        ):
            expect(run).to_contain_text(said)
        trail.get_by_role("searchbox").fill("断开 ada")
        expect(trail.get_by_role("article")).to_have_count(1)


def test_empty_turns_of_chat_leave_an_operation_in_sight(visit, site):
    site.act([opening(12)])
    ended = {"status": "completed", "reasons": []}
    for turn in range(160):
        started = ("started", "ada", f"r{turn}", {"workflow": "chat"})
        record(site, [started, ("ended", "chat", f"r{turn}", ended)])
    with serving(site) as served:
        trail = visit(served.link).tab("audit")
        expect(trail.get_by_text("executed: open")).to_be_in_viewport()
        expect(trail).to_contain_text("Left out as routine: 160")
        trail.get_by_label("Everything").check()
        expect(trail.get_by_role("status")).to_have_text("1–25 of 162")


def test_the_whole_audit_is_searched_and_paged(visit, site):
    site.tag("switch:11", "a kestrel's nest")
    record(site, alarms(range(400)))
    with serving(site) as served:
        console = visit(served.link)
        trail = console.tab("audit")
        console.button("Older").click()
        expect(trail.get_by_role("article").first).to_contain_text("note 374.")
        console.button("Newer").click()
        expect(trail.get_by_role("article").first).to_contain_text("note 399.")
        console.button("Older").click()
        trail.get_by_role("searchbox").fill("kestrel")
        expect(trail.get_by_role("article")).to_contain_text(["tagged switch:11"])

        console.button("Time span").click()
        trail.get_by_label("Up to this time").fill("2020-01-01T00:00")
        expect(trail).to_contain_text("Nothing matches.")
        console.button("Any time").click()
        expect(trail.get_by_role("status")).to_have_text("1–1 of 1")
        trail.get_by_role("searchbox").fill("?")
        expect(trail.get_by_role("alert")).to_contain_text("A search needs a word")
        expect(trail.get_by_role("article")).to_have_count(0)


def test_a_line_shows_its_own_history(visit, site):
    for switch in (1, 12):
        site.act([opening(switch)], allow_outage=True, approve=True)
    with serving(site) as served:
        console = visit(served.link)
        console.tab("agents")
        console.page.evaluate(
            "import('/console/js/panels/audit.js').then((audit) => audit.showHistory('line:0'))"
        )
        runs = console["audit"].get_by_role("article")
        expect(runs).to_have_count(1)
        expect(runs.get_by_role("button", name="switch:1", exact=True)).to_be_visible()
        console.button("History of line:0 ×").click()
        expect(runs).to_have_count(3)


def test_new_entries_leave_the_readers_place_and_words(visit, site):
    record(site, alarms(range(30)))
    with serving(site) as served:
        console = visit(served.link)
        trail = console.tab("audit")
        (box := trail.get_by_role("searchbox")).fill("note")
        expect(trail.get_by_role("status")).to_have_text("1–25 of 30")
        (read := trail.get_by_text("note 8.")).scroll_into_view_if_needed()
        place = read.bounding_box()
        record(site, alarms(range(30, 60)))
        expect(trail.get_by_role("status")).to_have_text("31–55 of 60")
        assert read.bounding_box() == place
        expect(box).to_be_focused()
        expect(box).to_have_value("note")
        console.button("Newer").click()
        expect(trail.get_by_text("note 59.")).to_be_in_viewport()
        record(site, alarms([60]))
        expect(trail.get_by_text("note 60.")).to_be_in_viewport()
