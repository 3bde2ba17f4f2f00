"""Agents, alarms and long work in the console, through a shift."""

import re

from playwright.sync_api import expect

from clients.endless import endless_tool
from clients.serving import serving, wait_until
from grids import opening, ring

ALWAYS = '[safety]\napproval = "always"'
START_STUDIES = """(token) => {
  const headers = { Authorization: `Bearer ${token}` };
  for (const n of [1, 2, 3, 4]) {
    fetch(`api/tools/endless?${n}`, { method: "POST", headers }).catch(() => {});
  }
}"""


def test_each_permit_has_its_alarm_and_the_agent_tells_how_its_run_ended(visit, open_site):
    with serving(site := open_site(ring(), ALWAYS), agents=True) as served:
        console = visit(served.link)
        site.fault("line:1")
        for step in ("open switch:2", "close switch:13"):
            alarm = console["standing-alarms"].get_by_role("row")
            expect(alarm).to_have_text([re.compile(f"Standing.*{step}.* waits for approval")])
            rows = console["alarms"].get_by_role("row").count()
            past = console["past-alarms"].get_by_role("row").count()
            expect(console["alarm-count"]).to_have_text(str(rows - past))
            site.approve(site.pending()[0].id)
        expect(console["standing-alarms"]).to_have_count(0)
        expect(console["past-alarms"].get_by_role("row")).to_have_text([re.compile("^Ended")] * 2)
        expect(console["alarm-count"]).to_have_text("1")  # the fault itself

        agents = console.tab("agents")
        emergency = agents.get_by_role("row").filter(has_text=re.compile("^emergency"))
        ended = r"^\d\d:\d\d:\d\d its fdir completed in 4 operations: 0.000 MW unserved"
        expect(emergency.locator("p:has(time)").first).to_have_text(re.compile(ended))
        coordination = agents.get_by_role("row").filter(has_text=re.compile("^coordination"))
        expect(coordination.locator("p:has(time)")).to_have_text(
            re.compile(r"^\d\d:\d\d:\d\d Reserve")
        )
        console["language"].click()
        expect(emergency).to_contain_text("已完成，共 4 项操作")


def test_load_that_self_healing_left_off_is_an_alarm_until_it_is_back(visit, open_site):
    with serving(site := open_site(ring()), agents=True) as served:
        console, words = visit(served.link), "self-healing has left 1.000 MW without supply"
        site.fault("line:1", stuck=["switch:3"])
        expect(console["standing-alarms"]).to_contain_text(words)
        site.repair("line:1", "switch:3")
        expect(console["past-alarms"]).to_contain_text(words)
        expect(console["alarm-count"]).to_have_text("")


def test_an_alarm_of_another_process_ends_with_its_permit(visit, open_site):
    permit = (site := open_site(ring())).act([opening(4)], allow_outage=True).pending.id
    with site.internals.services.ledger.transaction() as tx:
        tx.record("alarm", "north", None, text=f"open switch:4 waits for approval {permit}")
        tx.record("alarm", "north", None, text="a Ping is set aside")
    with serving(site) as served:
        console = visit(served.link)
        expect(console["alarm-count"]).to_have_text("1")
        expect(console["alarms"]).not_to_contain_text("No fault")
        site.decline(permit)
        expect(console["alarm-count"]).to_have_text("")
        states = console["past-alarms"].locator("td:first-child")
        expect(states).to_have_text(["Event", "Ended"])


def test_the_studies_of_a_closed_page_stop_and_block_no_tool(visit, open_site):
    site = open_site(ring())
    with serving(site) as served, endless_tool(site) as endless:
        leaving, staying = visit(served.link), visit(served.link)
        expect(leaving["alarms"]).to_contain_text("No fault")
        leaving.page.evaluate(START_STUDIES, served.token)
        wait_until(lambda: len(endless.running) == 4)
        with staying.page.expect_response("**/api/tools/economic_dispatch", timeout=10_000):
            staying.tab("dispatch")
        leaving.page.close()
        wait_until(lambda: not endless.running, 10)


def test_a_work_order_is_short_lines_and_the_report_has_the_fault(visit, open_site, tmp_path):
    site = open_site(ring())
    site.run("fdir", {"stuck": [f"switch:{n}" for n in range(1, 6)]})
    with serving(site) as served:
        console = visit(served.link)
        console.find("line 1")
        console.button("Simulate a fault").click()
        console.button("Isolate and restore").click()
        expect(console["outcome"]).to_contain_text("Work order")
        said = console["outcome"].inner_text()
        steps = re.findall(r"^\d+\. .*", said, re.M)
        assert len(steps) > 10
        assert max(map(len, steps)) < 130
        assert "eneros" not in said

        report = served.owner.get(f"/api/runs/{site.internals.latest_run()}/report")
        (file := tmp_path / "report.html").write_bytes(report.content)
        saved = visit(file.as_uri()).page
        expect(saved.locator(".headline")).to_contain_text(re.compile(r"Lost\s*3.000 MW"))
        assert "eneros" not in saved.locator("body").inner_text()
