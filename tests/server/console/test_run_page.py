"""A run's page and the form that starts a run, in a real browser."""

from contextlib import contextmanager
from typing import Literal

import pytest
from playwright.sync_api import expect
from pydantic import BaseModel, Field
from teamwork import LISTING, LOOK, crew, list_flows, review_loop

from eneros_llm import Outcome, Workflow

from clients.browser import type_over
from clients.serving import chat, serving
from grids import ring
from scripted import says
from streaming import PAUSE, streams

MARKUP = "<img src=x onerror=document.body.remove()>"


@pytest.fixture
def serving_flows(open_site, monkeypatch):
    @contextmanager
    def serving_flows(*flows):
        list_flows(monkeypatch, *flows)
        with serving(site := open_site(ring(), LISTING)) as served:
            yield served, site

    return serving_flows


def launch_form(console):
    expect(console["connection"]).to_have_text("Connected")
    console.button("Start…").click()
    return console["launch"]


def page_of(visit, served, id, token=None):
    console = visit(f"{served.url}/#token={token or served.token}")
    expect(console["connection"]).to_have_text("Connected")
    console.page.evaluate("(id) => { location.hash = `run=${id}`; }", id)
    return console


def lines(console, kind):
    return console["run"].locator(f"[data-kind={kind}]")


def test_a_team_is_started_and_watched_as_it_writes_and_then_approved(visit, serving_flows):
    analyst = streams(LOOK, f"line:0 is{PAUSE} at 30.1 %.")
    with serving_flows(crew(analyst)) as (served, _):
        console = visit(served.link)
        form = launch_form(console)
        form.get_by_label("Request").fill(MARKUP)
        console.button("Start").click()

        expect(lines(console, "wrote")).to_contain_text("A model's words, not checked:line:0 is")
        expect(console["run"]).to_contain_text("At work: analyst")
        expect(lines(console, "asked")).to_contain_text(MARKUP)
        expect(lines(console, "delegated")).to_contain_text("Gives analyst a task:")
        assert console["run"].locator(".unchecked button, img").count() == 0
        lines(console, "called").get_by_text("The result").click()
        expect(lines(console, "called").locator("pre")).to_contain_text('"loading_percent"')

        analyst.go_on()
        expect(console["run"]).to_contain_text("It waits for an approval.")
        expect(lines(console, "wrote")).to_have_count(0)
        expect(lines(console, "replied").get_by_role("button")).to_have_text("line:0")
        expect(lines(console, "called").locator("pre").first).to_be_visible()

        console.button("Approve").click()
        expect(lines(console, "ended")).to_contain_text("Completed")
        expect(lines(console, "executed")).to_have_count(1)
        used = console["run"].get_by_role("row").filter(has_text="analyst").get_by_role("cell")
        expect(used).to_have_text(["analyst", "2", "2,000", "20"])


def test_each_draft_shows_with_its_verdicts_in_both_languages(visit, serving_flows):
    with serving_flows(review_loop()) as (served, site):
        console = page_of(visit, served, site.run("relief").id)
        expect(lines(console, "drafted")).to_contain_text(
            ["dry run: Rejected", "dry run: Accepted"]
        )
        expect(lines(console, "found").filter(has_text="critic")).to_contain_text(
            ["approvedNo", "approvedYes"]
        )
        expect(lines(console, "looped")).to_contain_text(["Round 1 did not pass", "Round 2 passed"])
        console["language"].click()
        expect(lines(console, "drafted")).to_contain_text(["已拒绝", "执行后"])


def test_the_page_has_an_address_and_gives_way_to_the_picture(visit, open_site):
    run = (site := open_site(ring())).run("fdir", {"fault": "line:1"})
    with serving(site) as served:
        console = page_of(visit, served, run.id)
        page, sheet = console.page, console["run"]
        expect(sheet).to_contain_text(run.reports["detect"]["summary"])
        page.reload()
        expect(lines(console, "ended")).to_contain_text("Completed")

        sheet.get_by_role("button", name="switch:13").first.click()
        expect(sheet).to_be_hidden()
        expect(console["inspector"]).to_contain_text("switch:13")
        page.evaluate("history.back()")
        expect(lines(console, "ended")).to_have_count(1)

        sheet.get_by_role("button", name="Step through").click()
        expect(sheet).to_be_hidden()
        expect(console.button("Next step")).to_be_focused()
        page.evaluate("history.back()")
        expect(sheet).to_be_visible()
        page.keyboard.press("Escape")
        expect(sheet).to_be_hidden()
        expect(console["stepper"]).to_be_visible()
        assert page.evaluate("location.hash") == ""


def test_the_page_says_what_it_cannot_show(visit, open_site):
    site = open_site(ring(), model=says(LOOK, "It is at 30.1 %."))
    old = site.run("fdir", {"fault": "line:4"})
    with site.internals.services.ledger.transaction() as tx:
        tx.retire([old.id])
    with serving(site) as served:
        asked = chat(served.client_for("ann"), "how is line 0 today")[-1][1]["id"]
        console = page_of(visit, served, asked)
        expect(console["run"]).to_contain_text("only for whoever asked")
        expect(console["run"]).not_to_contain_text("today")
        console.page.evaluate("(id) => { location.hash = `run=${id}`; }", old.id)
        expect(console["run"]).to_contain_text("no longer kept")
        expect(console["run"]).to_contain_text(old.reports["detect"]["summary"])
        console.page.evaluate("location.hash = 'run=nothing'")
        expect(console["run"]).to_contain_text("No run has the id")


class Survey(BaseModel):
    side: Literal["north", "south"]
    limit_mw: float = Field(2.5, gt=0)
    is_urgent: bool = False
    lines: list[str] = []
    note: str | None = None


def test_the_form_follows_the_schema_and_keeps_what_is_refused(visit, serving_flows):
    given = []
    survey = Workflow("survey", inputs=Survey)
    survey.step("look", lambda ctx: given.append(dict(ctx.input)) or Outcome(summary="Seen."))
    with serving_flows(crew(), survey) as (served, _):
        console = visit(served.link)
        form = launch_form(console)
        form.get_by_label("Workflow").select_option("survey")
        form.get_by_label("Side").select_option(label="south")
        form.get_by_label("Is Urgent").select_option(label="Yes")
        type_over(form.get_by_label("Limit Mw"), "-1")
        form.get_by_label("Lines").fill("line:1")
        console.button("Start").click()
        assert "as JSON" in form.get_by_label("Lines").evaluate("(n) => n.validationMessage")
        form.get_by_label("Lines").fill('["line:1"]')
        console.button("Start").click()
        expect(form.get_by_role("alert")).to_contain_text("limit_mw")
        type_over(form.get_by_label("Limit Mw"), "1.5")
        console.button("Start").click()
        expect(lines(console, "found")).to_contain_text("Seen.")
    assert given == [
        {"side": "south", "limit_mw": 1.5, "is_urgent": True, "lines": ["line:1"], "note": None}
    ]
