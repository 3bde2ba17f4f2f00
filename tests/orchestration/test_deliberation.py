"""Drafts, commits and loops, and a user's graph as a step."""

from typing import TypedDict

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool as langchain_tool
from langgraph.graph import START, StateGraph
from pydantic import BaseModel

from eneros_llm import (
    Branch,
    Commit,
    Condition,
    EnerosError,
    Outcome,
    Pipeline,
    ReasoningAgent,
    Workflow,
)

from grids import change, operations, stock
from scripted import Proposes, proposing, read_by, says


class Review(BaseModel):
    approved: bool
    advice: str = ""


def output(mw, gen=0):
    return change(f"gen:{gen}", "p_mw", mw)


def review(approved, advice=""):
    return "Review", {"approved": approved, "advice": advice}


def deliberation(planning, reviewing, rounds=3, **options):
    options = {"authority": "operator", **options}
    planner = ReasoningAgent("planner", "Plans.", ["propose"], model=planning, **options)
    critic = ReasoningAgent("critic", "Reviews.", model=reviewing, response_format=Review)
    return (
        Workflow("deliberate")
        .step("plan", planner, draft=True)
        .step("review", critic, read_only=True)
        .loop(
            "plan",
            lambda ctx: ctx.reports["review"]["structured_response"]["approved"],
            max_rounds=rounds,
        )
        .step("commit", Commit("plan"))
    )


@pytest.fixture
def site(open_site):
    return open_site(stock("case9"))


def test_a_plan_is_executed_only_once_its_critic_and_the_operator_approve(site):
    long = "It is so. " * 200 + "The end."
    planning = says(proposing(output(100)), long, proposing(output(150)), "Milder.")
    reviewing = says(review(False, "Too deep a cut."), review(True))
    run = site.run(deliberation(planning, reviewing))
    assert (run.status, run.steps, run.pending.agent) == ("awaiting_approval", [], "planner")
    first = read_by(reviewing, 0)
    assert all(each in first for each in (long, '"value": 100', '"drafted"', "max_loading_percent"))
    assert '"status": "drafted"' in read_by(planning, 1)
    assert "Too deep a cut." in read_by(planning, 2)
    run = site.approve(run.pending.id)
    assert (run.status, operations(run)) == ("completed", ["set gen:0 p_mw to 150"])
    assert (run.reports["plan_loop"]["rounds"], "Done: set gen:0" in run.answer) == (2, True)
    assert {name: used.calls for name, used in run.usage.by_agent.items()} == {
        "planner": 4,
        "critic": 2,
    }


def test_a_loop_that_does_not_end_fails_with_the_reason_and_executes_nothing(site):
    def planning(prompt):
        return "Here." if prompt[-1].type == "tool" else proposing(output(150))

    run = site.run(deliberation(says(planning), says(review(False, "No.")), 2, autonomous=True))
    assert (run.status, run.steps, run.answered) == ("failed", [], False)
    assert "did not end in 2 rounds" in run.reasons[0]
    assert "did not end in 2 rounds" in run.answer


@pytest.mark.parametrize(
    ("reviewing", "why"),
    [(ConnectionError("refused"), "refused"), ("Fine by me.", "would not call Review")],
)
def test_a_critic_that_fails_lets_nothing_through(site, reviewing, why):
    flow = deliberation(says(proposing(output(150)), "Here."), says(reviewing), autonomous=True)
    run = site.run(flow)
    assert (run.status, run.steps, why in run.reasons[0]) == ("failed", [], True)


def test_a_draft_of_an_earlier_round_is_not_committed(site):
    planning = says(proposing(output(150)), "Here.", "Then leave it.")
    run = site.run(deliberation(planning, says(review(False), review(True)), autonomous=True))
    assert (run.status, run.steps) == ("completed", [])


def test_a_commit_has_only_its_drafters_jurisdiction(site):
    planning = says(proposing(output(90, gen=1)), "Here.")
    flow = deliberation(planning, says(review(True)), autonomous=True, jurisdiction=["gen:0"])
    run = site.run(flow)
    assert run.reports["plan"]["verdict"]["decision"] == "rejected"
    assert (run.status, "outside the jurisdiction" in run.reasons[0]) == ("rejected", True)


def test_a_rules_draft_is_committed_as_a_rules(site):
    flow = Workflow().step("plan", Proposes("rule", output(150)), draft=True)
    assert site.run(flow).steps == []
    run = site.run(flow.step("commit", Commit("plan")))
    assert (run.status, run.steps[0].agent) == ("completed", "rule")


def test_a_rejection_leads_to_the_next_round_and_an_old_one_to_no_branch(site):
    def act(ctx):
        return Outcome.propose([output(150) if ctx.earlier else change("line:0", "length_km", 1)])

    flow = (
        Workflow()
        .step("act", act)
        .loop("act", Condition.on("act.success"))
        .branch(Condition.on("act.rejected"), Branch.then("alarm", lambda _: Outcome.fail("no")))
    )
    run = site.run(flow)
    assert (run.status, operations(run), run.reasons) == (
        "completed",
        ["set gen:0 p_mw to 150"],
        [],
    )


def test_an_inner_loop_counts_afresh_in_each_outer_round(site):
    log = []
    flow = (
        Workflow()
        .step("outer", lambda _: log.append("o"))
        .step("inner", lambda _: log.append("i"))
        .loop("inner", lambda _: log[-2:] == ["i", "i"], max_rounds=2)
        .loop("outer", lambda _: log.count("o") == 3)
    )
    assert (site.run(flow).status, "".join(log)) == ("completed", "oii" * 3)


def test_the_drawing_has_the_loop_and_a_gate_only_behind_the_commit(site):
    drawn = site.graph(deliberation(says(""), says(""))).get_graph()
    assert ("plan_loop", "plan") in {(edge.source, edge.target) for edge in drawn.edges}
    assert [node for node in drawn.nodes if node.endswith("_execute")] == ["commit_execute"]


@pytest.mark.parametrize(
    ("build", "why"),
    [
        (lambda flow: flow.loop("b", bool), "no earlier step"),
        (lambda flow: flow.loop("a", bool, max_rounds=0), "1 to 100 rounds"),
        (lambda flow: flow.step("c", Commit("a")), "no step with draft=True"),
        (lambda flow: flow.step("c", Commit("a"), read_only=True), "takes no `read_only`"),
    ],
)
def test_a_mistake_in_a_flow_names_its_mend(site, build, why):
    with pytest.raises(EnerosError, match=why):
        site.run(build(Workflow().step("a", "load_flow")))


class Planned(TypedDict, total=False):
    target_mw: float
    changes: list


def planning_graph(name=None):
    builder = StateGraph(Planned).add_node("plan", lambda s: {"changes": [output(s["target_mw"])]})
    return builder.add_edge(START, "plan").compile(name=name)


class TestLangChainsParts:
    def test_a_graphs_changes_are_proposed_as_a_models(self, site):
        flow = Workflow().step("mine", planning_graph())
        run = site.run(flow, {"target_mw": 150})
        assert operations(site.approve(run.pending.id)) == ["set gen:0 p_mw to 150"]
        assert "mine:plan" in site.graph(flow).get_graph(xray=True).nodes

    def test_an_agent_at_a_seat_is_a_step_whose_words_are_marked(self, site):
        model = says(proposing(output(150)), "Losses fell by 99 MW.")
        agent = create_agent(model, site.seat("mine", authority="operator").tools())
        run = site.run(
            Workflow().step("flow", "load_flow").step("think", agent), {"request": "Go."}
        )
        run = site.approve(run.pending.id)
        assert (run.status, run.steps[0].agent) == ("completed", "mine")
        assert "not checked" in run.reports["think"]["summary"]
        assert ("losses" in read_by(model, 0), len(model.prompts)) == (True, 2)

    def test_a_graph_draws_on_the_runs_budget(self, open_site):
        site = open_site(stock("case9"), "[llm]\nmax_calls = 3\n")
        model = says(("load_flow", {}))
        run = site.run(Pipeline().stage(create_agent(model, site.seat("a").tools(), name="a")))
        assert (run.status, len(model.prompts), "3 calls" in run.reasons[0]) == ("failed", 3, True)

    def test_a_langchain_tool_and_a_graph_are_tools_and_steps(self, site):
        @langchain_tool
        async def weather(town: str, offset: int = 0) -> str:
            """Gives the temperature."""
            return f"{town}: {31.5 + offset} degrees"

        site.tools.add(planning_graph("planner"))
        assert '"value": 150' in site.call("planner", target_mw=150).summary
        run = site.run(Workflow().step("w", weather, arguments={"town": "Kehl"}))
        assert run.reports["w"]["summary"] == "Kehl: 31.5 degrees"
        model = says(("weather", {"town": "Kehl", "offset": 1}), "It is 32.5 degrees.")
        run = site.run(Pipeline().stage(ReasoningAgent("a", "Looks.", [weather], model=model)))
        assert run.reports["a"]["answer"] == "It is 32.5 degrees."

    def test_a_sites_own_graph_is_no_step(self, site):
        with pytest.raises(EnerosError, match="Add its steps instead"):
            Workflow().step("act", site.graph("act"))
