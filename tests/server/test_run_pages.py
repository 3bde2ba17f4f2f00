"""A run's page over HTTP: what each kind of run shows, to whom, and when."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from pathlib import Path

import numpy as np
import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool as langchain_tool
from pydantic import BaseModel
from pydantic_core import to_json
from teamwork import LISTING, LOOK, RECALL, crew, list_flows, review_loop, tap

from eneros_llm import Message, Outcome, Pipeline, ReasoningAgent, Team, Workflow, tool
from eneros_llm.agents.reasoning import briefing
from eneros_llm.reasoning import journal

from clients.serving import chat, command, wait_until
from grids import ring
from models import stand_in_for_the_embedder
from providers import OpenAI, Reply
from scripted import ScriptedModel, proposing, says
from streaming import PAUSE, streams

KEY = {"Idempotency-Key": "one"}
STORED = sorted((Path(__file__).parents[1] / "stored_sites").glob("*.zip"))


@pytest.fixture
def with_flows(serve, open_site, monkeypatch):
    def with_flows(*flows, more=""):
        list_flows(monkeypatch, *flows)
        served = serve(site := open_site(ring(), LISTING + more))
        served.site = site
        return served

    return with_flows


def start(client, workflow, **given):
    answer = client.post("/api/runs", json={"workflow": workflow, "input": given}, headers=KEY)
    assert answer.status_code == 200, answer.text
    return answer.json()


def page_of(client, id, **cursor):
    answer = client.get(f"/api/runs/{id}/page", params=cursor)
    assert answer.status_code == 200, answer.text
    return answer.json()


def lines(page, kind=None):
    found = [*page["events"], *page["entries"], *page["under_way"]]
    return sorted((e for e in found if kind in (None, e["kind"])), key=lambda e: e["time"])


def outline(page):
    return [(each["agent"], each["kind"]) for each in lines(page)]


def alone(agent):
    return Pipeline("alone").stage(agent)


def test_a_teams_page_has_who_said_what_to_whom_through_an_approval(with_flows):
    served = with_flows(crew())
    ann, bob = served.client_for("ann"), served.client_for("bob")
    run = start(ann, "crew", request="See to the voltage.")
    waiting = page_of(bob, run["id"])
    assert (waiting["status"], waiting["started_by"]) == ("awaiting_approval", "ann")
    bob.post(f"/api/approvals/{run['pending']['id']}", json={"approve": True})
    page = page_of(bob, run["id"])
    assert outline(page) == [
        ("ann", "started"),
        ("lead", "asked"),
        ("lead", "delegated"),
        ("analyst", "called"),
        ("analyst", "replied"),
        ("lead", "delegated"),
        ("tapper", "called"),
        ("tapper", "verdict"),
        ("bob", "approved"),
        ("tapper", "executed"),
        ("tapper", "replied"),
        ("lead", "found"),
        ("crew", "ended"),
    ]
    task, reply = lines(page, "delegated")[0], lines(page, "replied")[0]
    assert (task["to"], task["text"], task["is_checked"]) == ("analyst", "Look at line:0.", False)
    assert (reply["to"], reply["text"]) == ("lead", "line:0 is at 30.1 %.")
    assert page["usage"] == bob.get(f"/api/runs/{run['id']}").json()["usage"]
    assert {name: used["calls"] for name, used in page["usage"]["by_agent"].items()} == {
        "lead": 3,
        "analyst": 2,
        "tapper": 2,
    }
    rest = page_of(bob, run["id"], **waiting["cursor"])
    assert lines(waiting) + lines(rest) == lines(page)
    assert lines(page_of(bob, run["id"], **rest["cursor"])) == []


def test_each_draft_has_the_gates_verdict_and_the_critics(with_flows):
    owner = with_flows(review_loop()).owner
    page = page_of(owner, start(owner, "relief")["id"])
    first, second = lines(page, "drafted")
    assert (first["actions"], first["status"]) == (["Open switch:0"], "rejected")
    assert first["reasons"][0].startswith("supply")
    assert first["reasons_zh"] != first["reasons"]
    assert (second["status"], second["reasons"]) == ("accepted", [])
    reviews = [each["fields"] for each in lines(page, "found") if each["agent"] == "critic"]
    assert [each["approved"] for each in reviews] == [False, True]
    assert [(e["round"], e["status"]) for e in lines(page, "looped")] == [
        (1, "again"),
        (2, "success"),
    ]


def test_a_rules_draft_and_a_plain_report_are_shown_too(with_flows):
    flow = Workflow("own").step("plan", lambda ctx: Outcome.propose([tap(1)]), draft=True)
    owner = with_flows(flow.step("count", lambda ctx: {"lines": 7, "_own": 1})).owner
    id = start(owner, "own")["id"]
    assert [each["status"] for each in lines(page_of(owner, id), "drafted")] == ["accepted"]
    assert [each["result"] for each in owner.get(f"/api/runs/{id}/results").json()] == [
        {"lines": 7}
    ]


class Transfer(Message):
    loads: int


class Answer(Message):
    accepted: bool


def test_a_typed_request_and_its_reply_keep_their_fields(with_flows):
    asking = says(("request_transfer", {"loads": 2}), "It agrees.")
    north = ReasoningAgent("north", "Asks.", model=asking, requests={Transfer: Answer})
    agreeing = says(("reply_answer", {"accepted": True}))
    south = ReasoningAgent("south", "Takes.", model=agreeing, replies={Transfer: Answer})
    owner = with_flows(Team(north, [south], name="pair")).owner
    page = page_of(owner, start(owner, "pair")["id"])
    (asked,), (reply,) = lines(page, "delegated"), lines(page, "replied")
    assert (asked["to"], asked["name"], asked["fields"]) == ("south", "Transfer", {"loads": 2})
    assert (reply["agent"], reply["fields"]) == ("south", {"accepted": True})


def test_the_cases_that_an_agent_recalled_are_listed(with_flows, monkeypatch):
    monkeypatch.setattr(briefing, "recall", RECALL)
    axes = lambda texts: np.array([np.eye(768)[int("frost" in each)] for each in texts])  # noqa: E731
    stand_in_for_the_embedder(monkeypatch, axes)
    served = with_flows(alone(ReasoningAgent("sage", "Advises.", model=says("Take care."))))
    served.site.memory.store("A switch seized in the frost")
    served.site.memory.store("A crane hit a line")
    page = page_of(served.owner, start(served.owner, "alone", request="Mind the frost.")["id"])
    ((case,),) = [each["cases"] for each in lines(page, "recalled")]
    assert (case["summary"], round(case["score"], 2)) == ("A switch seized in the frost", 1)


def test_a_run_with_no_model_shows_in_order_to_another_process(serve, open_site, tmp_path):
    run = open_site(ring(), state=tmp_path / "state").run("fdir", {"fault": "line:1"})
    page = page_of(serve(open_site(state=tmp_path / "state")).owner, run.id)
    told = [each.get("step") or each["kind"] for each in lines(page)]
    assert told[: told.index("verify") + 1] == [
        *("started", "scenario", "executed", "detect"),
        *("isolate", "verdict", "executed", "executed"),
        *("restore", "verdict", "executed", "executed", "verify"),
    ]
    found = lines(page, "found")[0]
    assert found["text"] == run.reports["detect"]["summary"]
    assert found["text_zh"] == run.reports["detect"]["summary_zh"]
    assert (page["usage"]["calls"], page["hidden"]) == (0, None)
    assert "usage" not in open_site(state=tmp_path / "state").audit(last=1)[0].detail


def test_a_supervised_agents_run_has_what_its_step_did_before_the_run_began(serve, open_site):
    model = says(LOOK, proposing(tap(1)), "Moved.")
    tools, site = ["element_state", "propose"], open_site(ring(), "[site]\nwithout_agents = []")
    site.agents.add(
        ReasoningAgent("night", "Taps.", tools, model=model, authority="operator", interval=0.05)
    )
    owner = serve(site, agents=True).owner
    id = wait_until(
        lambda: [e.run for e in site.audit() if (e.kind, e.actor) == ("verdict", "night")]
    )[0]
    page = page_of(owner, id)
    assert [each["name"] for each in lines(page, "called")] == ["element_state", "propose"]
    assert (page["started_by"], page["usage"]["by_agent"]["night"]["calls"]) == ("night", 2)


@pytest.mark.parametrize("is_pruned", [True, False], ids=["pruned", "stored with no journal"])
def test_a_run_that_only_the_audit_has_says_so_and_keeps_its_findings(with_flows, is_pruned):
    served = with_flows(
        alone(ReasoningAgent("a", "Looks.", ["element_state"], model=says(LOOK, "Fine.")))
    )
    id = start(served.owner, "alone")["id"]
    with served.site.internals.services.ledger.transaction() as tx:
        del (record := tx.run(id)).told["journal"]
        tx.retire([id]) if is_pruned else tx.put_run(record)
    page = page_of(served.owner, id)
    assert (page["hidden"], page["status"], page["usage"]["calls"]) == ("not_kept", "completed", 2)
    assert [(each["kind"], each["text"]) for each in page["events"]] == [("found", "Fine.")]
    assert served.owner.get(f"/api/runs/{id}/results").json() == []


@pytest.mark.parametrize("archive", STORED, ids=lambda path: path.stem)
def test_each_run_of_an_earlier_release_has_a_page(archive, serve, opened, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    site = opened(tmp_path / "eneros.toml")
    owner = serve(site).owner
    pages = {e.run: page_of(owner, e.run) for e in site.audit() if e.kind == "started"}
    assert {"chat", "act", "fdir"} <= {page["workflow"] for page in pages.values()}
    for id, page in pages.items():
        assert [e["kind"] for e in page["entries"]] == [e.kind for e in site.audit(run=id)]


def test_a_command_shows_its_reason_and_is_not_said_to_have_lost_a_journal(serve, open_site):
    owner = serve(open_site(ring())).owner
    page = page_of(
        owner, owner.post("/api/runs", json=command(tap(1), reason="Low voltage")).json()["id"]
    )
    assert (page["hidden"], page["events"]) == (None, [])
    assert [each["text"] for each in lines(page, "verdict")] == ["Low voltage"]


def test_a_chats_words_are_only_for_whoever_asked(serve, open_site):
    served = serve(open_site(ring(), model=says(LOOK, "It is at 97.5 %.", "It is at 30.1 %.")))
    ann, bob = served.client_for("ann"), served.client_for("bob", "supervisor")
    id = chat(ann, "how is line 0 today")[-1][1]["id"]
    own, other = page_of(ann, id), page_of(bob, id)
    assert outline(own)[1:-1] == [
        ("triage", "asked"),
        ("triage", "handed"),
        ("optimal", "called"),
        ("optimal", "wrote"),
    ]
    assert [(e["text"], e["is_checked"]) for e in lines(own, "wrote")] == [
        ("It is at 97.5 %.", False)
    ]
    assert lines(own)[-1]["answer"].startswith("It is at 30.1 %.")
    assert (other["hidden"], outline(other)) == ("private", [("ann", "started"), ("chat", "ended")])
    assert "It is at" not in str(other)
    assert bob.get(f"/api/runs/{id}/results").status_code == 403
    assert ann.get(f"/api/runs/{id}/results").json()[0]["name"] == "element_state"


def words_under_way(client, id):
    return [each["text"] for each in page_of(client, id)["under_way"] if each["kind"] == "wrote"]


def test_words_come_as_they_are_written_after_a_start_and_after_an_approval(with_flows):
    model = streams(LOOK, proposing(tap(1)), f"It is{PAUSE} moved.")
    agent = ReasoningAgent(
        "a", "Taps.", ["element_state", "propose"], model=model, authority="operator"
    )
    analyst = streams(LOOK, f"line:0 is{PAUSE} at 30.1 %.")
    served = with_flows(crew(analyst), alone(agent))
    owner, ann = served.owner, served.client_for("ann")
    with ThreadPoolExecutor() as pool:
        assert ann.get("/api/started/one").json() == {"run": None}
        running = pool.submit(start, ann, "crew")
        id = wait_until(lambda: ann.get("/api/started/one").json()["run"])
        assert owner.get("/api/started/one").json() == {"run": None}
        wait_until(lambda: words_under_way(owner, id) == ["line:0 is"])
        page = page_of(owner, id)
        assert (page["status"], page["working"]) == ("running", ["analyst"])
        assert page["is_here"]
        assert lines(page, "called")[0]["status"] == "success"
        assert page["usage"]["by_agent"]["analyst"]["input_tokens"] == 1000
        analyst.go_on()
        assert running.result()["id"] == id

        run = start(owner, "alone")
        path = f"/api/approvals/{run['pending']['id']}"
        running = pool.submit(ann.post, path, json={"approve": True})
        wait_until(lambda: words_under_way(owner, run["id"]) == ["It is"])
        model.go_on()
        assert running.result().json()["status"] == "completed"
    assert served.site.internals.services.steps_under_way == {}


def test_a_chats_words_do_not_stream_to_others(serve, open_site):
    served = serve(open_site(ring(), model=(model := streams(f"Good{PAUSE} day."))))
    ann = served.client_for("ann")
    with ThreadPoolExecutor() as pool:
        pool.submit(chat, ann, "hello", KEY)
        id = wait_until(lambda: ann.get("/api/started/one").json()["run"])
        wait_until(lambda: words_under_way(ann, id) == ["Good"])
        seen = page_of(served.owner, id)
        model.go_on()
    assert (seen["status"], seen["under_way"]) == ("running", [])


class CannotStream(ScriptedModel):
    def _stream(self, *_, **__):
        raise NotImplementedError


class RefusesStreams(OpenAI):
    def _respond(self, body, path):
        if body.get("stream"):
            return 400, self.rejection("Your organization must be verified to stream this model.")
        return super()._respond(body, path)


def test_a_model_that_refuses_to_stream_is_asked_for_its_whole_reply(with_flows):
    with RefusesStreams().says(Reply("All is well.")) as server:
        remote = {"model": server.model, "base_url": server.url, "options": server.options}
        flow = Pipeline("both").stage(ReasoningAgent("remote", "Greets.", **remote))
        flow.stage(ReasoningAgent("own", "Greets.", model=CannotStream(replies=["So it is."])))
        run = start(with_flows(flow).owner, "both")
    assert [each["answer"] for each in run["reports"].values()] == ["All is well.", "So it is."]
    assert run["usage"]["calls"] == 2


class Rows(BaseModel):
    summary: str = "Many rows."
    rows: list[dict]


@tool
def rows(ctx, count: int) -> Rows:
    """Gives so many rows."""
    return Rows(rows=[{"element": "line:0", "n": n, "pad": "x" * 200} for n in range(count)])


def test_a_tools_result_is_kept_whole_or_flagged_and_a_journal_is_bounded(with_flows, monkeypatch):
    monkeypatch.setattr(journal, "MAX_JOURNAL_BYTES", 150_000)
    monkeypatch.setattr(journal, "MAX_EVENTS", 5)
    calls = [("rows", {"count": n}) for n in (100, 5000, 5001, 5002, "many", 1, 2)]
    owner = with_flows(
        alone(ReasoningAgent("a", "Lists.", [rows], model=says(calls, "Done.")))
    ).owner
    id = start(owner, "alone")["id"]
    found = owner.get(f"/api/runs/{id}/results").json()
    assert [each["is_cut"] for each in found] == [False, True, True, True]
    assert found[0]["result"]["rows"] == rows.function(None, 100).rows
    assert [row["n"] for row in found[1]["result"]["rows"]][:250] == [*range(250)]
    assert sum(len(to_json(each["result"])) for each in found) < 150_000
    assert (
        owner.get(f"/api/runs/{id}/results", params={"event": found[1]["id"]}).json() == found[1:2]
    )
    page = page_of(owner, id)
    assert [each["status"] for each in lines(page, "called")] == [*["success"] * 4, "failed"]
    assert page["left_out"] > 0
    assert "pad" not in str(page)


def test_the_tools_and_words_of_a_users_own_graph_are_shown_as_unchecked(with_flows):
    @langchain_tool
    def weather(town: str) -> dict:
        """Gives the weather."""
        return {"town": town, "wind": float("nan")}

    graph = create_agent(says(("weather", {"town": "Kehl"}), "line:1 is windy."), [weather])
    owner = with_flows(Workflow("own").step("ask", graph)).owner
    id = start(owner, "own")["id"]
    (call,), (found,) = (lines(page_of(owner, id), kind) for kind in ("called", "found"))
    assert (call["name"], call["fields"]) == ("weather", {"town": "Kehl"})
    assert owner.get(f"/api/runs/{id}/results").json()[0]["result"] == {
        "town": "Kehl",
        "wind": None,
    }
    assert (found["text"], found["is_checked"]) == ("line:1 is windy.", False)


class Side(StrEnum):
    NORTH = "north"


class Survey(BaseModel):
    """Surveys one side."""

    side: Side


def test_the_sites_own_workflows_are_listed_with_their_inputs(with_flows):
    survey = Workflow("survey", inputs=Survey).step("look", "load_flow")
    team, own = with_flows(crew(), survey).owner.get("/api/workflows").json()
    assert (team["name"], team["description"]) == ("crew", "Gets the request done.")
    assert ([*team["input"]["properties"]], team["steps"]) == (
        ["request"],
        ["lead", "analyst", "tapper"],
    )
    assert (own["description"], own["input"]) == ("Surveys one side.", Survey.model_json_schema())
