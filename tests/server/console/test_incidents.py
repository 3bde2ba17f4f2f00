"""Whole incidents in the console, in a real browser and against the real server."""

import re

import pytest
from langchain_core.messages import AIMessage
from playwright.sync_api import expect

from actors import Does
from clients.browser import type_over
from clients.serving import serving
from grids import ring, ring_with_plant
from scripted import says
from streaming import PAUSE, streams

MARKUP = "<img src=x onerror=document.body.remove()>"
OWN = "division by zero"
"""Python's own words, which stay in English."""
# These wrap `fetch`, as Playwright cannot pass a request's body on in Firefox.
LOSE_THE_FIRST_ANSWER = """() => {
  const send = fetch;
  window.keys = [];
  window.fetch = async (path, options) => {
    const answer = await send(path, options);
    if (path === "api/runs" && keys.push(options.headers["Idempotency-Key"]) === 1) {
      throw new TypeError("The answer was lost.");
    }
    return answer;
  };
}"""
ANSWER_AN_UNKNOWN_PERMIT_ONCE = """() => {
  const send = fetch;
  window.fetch = (path, options) => {
    if (options.method !== "POST") return send(path, options);
    window.fetch = send;
    return send("api/approvals/none", options);
  };
}"""


def kinds(served):
    return [entry["kind"] for entry in served.owner.get("/api/audit").json()]


def test_a_fault_shows_as_a_dead_area_until_its_restoration_is_approved(visit, open_site):
    net = ring()
    net.line.loc[1, "name"] = MARKUP
    with serving(open_site(net, '[safety]\napproval = "always"')) as served:
        console = visit(served.link)
        console.find("onerror")
        assert "token" not in console.page.url
        expect(console["inspector"]).to_contain_text(MARKUP)
        assert console.pixels("dead") == console.pixels("fault") == 0

        console.button("Simulate a fault").click()
        expect(console["alarms"]).to_contain_text("3.000 MW is without supply")
        expect(console["alarms"]).to_contain_text(f"line:1 ({MARKUP})")
        assert console.pixels("dead") > 100
        assert console.pixels("fault") > 100
        assert console.page.locator("main img").count() == 0

        console.button("Isolate and restore").click()
        expect(console["approvals"]).to_contain_text("Open switch:2")
        console.button("Approve").click()
        expect(console["approvals"]).to_contain_text("Close switch:13")
        before_and_after = console["approvals"].get_by_role("row").nth(1).get_by_role("cell")
        expect(before_and_after).to_have_text(["Without supply, MW", "3.000", "2.000", "0.000"])

        console["approvals"].get_by_text("Step through").click()
        expect(console.button("Next step")).to_be_focused()
        console.page.keyboard.press("End")
        expect(console["figures"]).to_contain_text("0.000 MW")
        expect(console["stepper"]).to_contain_text("Preview, not live")
        console.page.keyboard.press("Escape")
        expect(console["figures"]).to_contain_text("3.000 MW")

        console.button("Approve").click()
        expect(console["outcome"]).to_contain_text("Completed")
        expect(console["figures"]).to_contain_text("0.000 MW")
        assert console.pixels("dead") == 0
        assert served.owner.post("/api/tools/load_flow").json()["unserved_mw"] == 0

        console["language"].click()
        expect(console["outcome"]).to_contain_text("经 2 步操作可恢复 3.000 MW")
        console.button("报告已修复").click()
        expect(console["alarms"]).to_contain_text("无故障")
        expect(console.tab("audit")).to_contain_text("已执行：合上开关13")


def test_commands_by_keyboard_and_chat_outlast_a_bad_connection(visit, open_site):
    model = says(("find_extreme", {"what": "most_loaded_line"}), f"It is line:3. {MARKUP}")
    with serving(open_site(ring_with_plant(), model=model)) as served:
        console = visit(served.link)
        (page := console.page).evaluate(LOSE_THE_FIRST_ANSWER)
        expect(console["inspector"]).to_contain_text("Highest loading")
        page.keyboard.type("/sgen 0\n")
        expect(console["inspector"].get_by_label("Active power, MW")).to_have_value("0.5")
        for key in (*["Tab"] * 5, "2", "Enter"):
            page.keyboard.press(key)
        expect(console["outcome"]).to_contain_text("Completed")
        expect(console["outcome"]).to_contain_text("Set sgen:0 p_mw to 2 MW")
        first, second = page.evaluate("window.keys")
        assert first == second
        assert kinds(served).count("started") == 1
        expect(console["inspector"]).to_contain_text("2.000 MW")

        console.tab("chat").get_by_role("textbox").fill("busiest line?")
        page.keyboard.press("Enter")
        expect(console["turns"]).to_contain_text(f"It is line:3. {MARKUP}")
        expect(console["turns"].get_by_role("listitem")).to_contain_text("optimal find_extreme(")

        expect(console.tab("forecast").get_by_role("img", name="Demand")).to_be_visible()
        expect(console.tab("dispatch").get_by_role("img")).to_contain_text("sgen:0")
        expect(console.tab("agents")).to_contain_text("emergency")

        page.context.set_offline(True)
        expect(console["offline"]).to_be_visible()
        expect(console.button("Self-healing")).to_be_disabled()
        served.owner.post("/api/tags", json={"element": "line:4", "reason": MARKUP})
        page.context.set_offline(False)
        expect(console.tab("alarms")).to_contain_text(f"line:4 · {MARKUP}")
        expect(console["offline"]).to_be_hidden()

        console["map"].click(position=console.spot("warn"))
        expect(console["inspector"]).to_contain_text(f"Tagged by owner: {MARKUP}")

        served.owner.post("/api/tags", json={"element": "line:4", "reason": "x", "crew": "A&B"})
        console.button("Lift the tags of A&B").click()
        console.button("Yes, take it off").click()
        expect(console.button("Lift the tags of A&B")).to_be_hidden()
        expect(console["inspector"]).to_contain_text(f"Tagged by owner: {MARKUP}")


def test_a_models_words_are_marked_as_unchecked_until_the_answer_replaces_them(visit, open_site):
    call = {"name": "element_state", "args": {"elements": ["line:0"]}, "id": "1"}
    looking = AIMessage(f"Let me look.{PAUSE}", tool_calls=[call])
    said = f"line:0 is at 97.5 %. {MARKUP}"
    model = streams(("grid_totals", {}), looking, said + PAUSE, "It is at 97.5 %.")
    with serving(open_site(ring(), model=model)) as served:
        console = visit(served.link)
        expect(console["inspector"]).to_contain_text("Highest loading")
        console.tab("chat").get_by_role("textbox").fill("how is line 0")
        console.page.keyboard.press("Enter")
        words = console["turns"].locator(".unchecked")
        expect(words).to_have_text("From optimal, not yet checked:Let me look.")
        model.go_on()
        expect(words).to_have_text([f"From optimal, not yet checked:{said}"])
        console["language"].click()
        expect(words).to_have_text(f"来自 optimal，尚未核对：{said}")
        assert words.locator("img, a, button").count() == 0

        model.go_on()
        expect(console["turns"]).to_contain_text("answer is withheld")
        expect(console["turns"]).not_to_contain_text("97.5")
        expect(words).to_have_count(0)


def test_a_scaled_power_is_shown_and_typed_as_it_flows(visit, open_site):
    net = ring()
    net.load["scaling"] = 0.6
    with serving(site := open_site(net, '[safety]\napproval = "always"')) as served:
        console = visit(served.link)
        console.find("load 2")
        expect(power := console["inspector"].get_by_label("Active power, MW")).to_have_value("0.6")
        type_over(power, "0.9")
        power.press("Enter")
        expect(console["approvals"]).to_contain_text("Set load:2 to 0.9 MW")
        console.button("Approve").click()
        expect(console["outcome"]).to_contain_text("Set load:2 to 0.9 MW")
        assert site.snapshot().value("load:2", "p_mw") == pytest.approx(1.5)


def test_the_limits_that_a_run_leaves_broken_are_told_in_chinese(visit, open_site):
    net = ring(backup_mw=2.5)
    net.bus["min_vm_pu"] = [0.9] * (len(net.bus) - 1) + [1.04]
    with serving(open_site(net)) as served:
        console = visit(served.link, locale="zh-CN")
        console.button("故障自愈").click()
        expect(console["outcome"]).to_contain_text("仍越限：线路3负载率")
        expect(console["outcome"]).to_contain_text("%；母线7电压 1.0000 pu，低于限值 1.04 pu")
        assert not re.search("broken|limit|relief", console["outcome"].inner_text())


def test_a_whole_incident_reads_in_chinese_and_in_english_with_no_reload(visit, open_site):
    site = open_site(ring(), '[safety]\napproval = "always"\n[agent]\nauto_restart = false')
    site.agents.add(Does("frail", lambda ctx: 1 / 0, interval=1000))
    with serving(site, agents=True) as served:
        console = visit(served.link, locale="zh-CN")

        def shows(panel, words):
            expect(panel).to_contain_text(words)
            assert not re.findall(r"\b[a-z]{3,} [a-z]{2,}\b", panel.inner_text().replace(OWN, ""))

        console.find("开关13")
        console.button("申请合闸").click()
        shows(console["outcome"], "合环")
        expect(console["outcome"].get_by_role("heading")).to_contain_text("合上开关13")
        console["language"].click()
        expect(console["outcome"]).to_contain_text("closed loop")
        console["language"].click()

        console.find("线路1")
        console.button("模拟故障").click()
        shows(console["approvals"], "断开开关2")
        shows(console["alarms"], "3.000 MW 负荷失电")
        shows(console["alarms"], "frail")
        console["approvals"].get_by_role("button", name="开关2", exact=True).first.click()
        expect(console["inspector"].get_by_role("heading")).to_contain_text("开关2")

        console.page.evaluate(ANSWER_AN_UNKNOWN_PERMIT_ONCE)
        console.button("批准").click()
        shows(console["outcome"], "操作票")
        expect(console["outcome"].locator(".bad")).to_contain_text("none")
        console.button("批准").click()
        shows(console["approvals"], "合上开关13")
        console["approvals"].get_by_text("逐步查看").click()
        console.button("下一步").click()
        shows(console["stepper"], "合上开关0")
        console.button("批准").click()
        shows(console["outcome"], "已完成")
        shows(console.tab("audit"), "已执行：合上开关13")
        shows(console.tab("agents"), "失败")


def test_a_stranger_signs_in_as_an_observer_of_a_grid_with_no_solution(visit, open_site):
    net = ring()
    net.load.p_mw = 1e4
    with serving(open_site(net)) as served:
        console = visit(f"{served.url}/#token=wrong", locale="zh-CN")
        expect(console["refusal"]).to_contain_text("令牌有误")
        console["token"].fill(served.token_for("olga", "observer"))
        console["token"].press("Enter")
        expect(console["unsolved"]).to_contain_text("潮流不收敛")
        expect(console["workflows"]).to_contain_text("观察员")
        console.find("负荷1")
        expect(console["inspector"]).to_contain_text("连接到")
        expect(console.page.get_by_role("button", name=re.compile("申请|故障"))).to_have_count(0)
