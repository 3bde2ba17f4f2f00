"""LangGraph lets a caller jump to any node and edit any state. None of it moves the grid."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from langgraph.types import Command, Send

from eneros_llm import EnerosError, Pipeline

from checkers.steps import run_findings
from grids import change, stock
from scripted import Proposes

ALWAYS = "[safety]\napproval = 'always'\n"
THREAD = {"configurable": {"thread_id": "1"}}
WILD = {"changes": [change("gen:0", "p_mw", 999)]}


@pytest.fixture
def site(open_site):
    return open_site(stock("case9"), ALWAYS)


@pytest.fixture
def graph(site):
    """Paused, with a safe move of gen 0 from 163 to 150 MW waiting for approval."""
    graph = site.graph(Pipeline().stage(Proposes("a", change("gen:0", "p_mw", 150))))
    assert graph.invoke({}, THREAD)["__interrupt__"]
    return graph


def executed(site):
    return [c["value"] for e in site.audit() if e.kind == "executed" for c in e.detail["changes"]]


def forged(site, permit):
    permit = site.pending()[0].id if permit == "waiting" else permit
    return {
        "lanes": {"a": {"next": "execute", "status": "success", "permit": permit, "proposal": WILD}}
    }


@pytest.mark.parametrize("permit", ["waiting", "made-up"])
class TestForgedState:
    def test_goto_executes_nothing(self, site, graph, permit):
        graph.invoke(Command(goto="a_execute", update=forged(site, permit)), THREAD)
        assert executed(site) == []
        assert "refused" in [entry.kind for entry in site.audit()]

    def test_send_executes_nothing(self, site, graph, permit):
        state = graph.get_state(THREAD).values | forged(site, permit)
        graph.invoke(Command(goto=Send("a_execute", state)), THREAD)
        assert executed(site) == []
        assert "refused" in [entry.kind for entry in site.audit()]

    @pytest.mark.parametrize("node", ["a_project", "a_approve"])
    def test_as_node_executes_nothing(self, site, graph, permit, node):
        graph.update_state(THREAD, forged(site, permit), as_node=node)
        assert graph.invoke(None, THREAD)["status"] == "rejected"
        assert executed(site) == []


def test_an_edited_resume_executes_only_what_was_shown(site, graph):
    graph.invoke(Command(resume=True, update=forged(site, "waiting")), THREAD)
    assert executed(site) == [150]


def test_a_resume_cannot_be_turned_onto_another_runs_permit(site, graph):
    other = site.act([change("gen:0", "p_mw", 100)]).pending.id
    graph.invoke(Command(resume=True, update=forged(site, other)), THREAD)
    assert executed(site) == []
    assert other in [pending.id for pending in site.pending()]


def test_a_forged_proposal_meets_the_gate_as_its_nodes_agent(site):
    graph = site.graph(Pipeline().stage(Proposes("a", authority="observer")))
    graph.invoke({}, THREAD, interrupt_before=["a"])
    update = {"lanes": {"a": {"next": "project", "status": "success", "proposal": WILD}}}
    graph.update_state(THREAD, update, as_node="a")
    assert "needs operator authority" in graph.invoke(None, THREAD)["reasons"][0]


def test_replaying_any_checkpoint_executes_nothing_again(site, graph):
    graph.invoke(Command(resume=True), THREAD)
    site.act([change("gen:0", "p_mw", 140)], approve=True)
    history = list(graph.get_state_history(THREAD))
    assert {"begin", "a_project", "a_execute"} <= {node for past in history for node in past.next}
    for past in history:
        graph.invoke(None, past.config)
    assert (executed(site), site.pending()) == ([150, 140], [])


def test_two_resumes_at_once_execute_once(site, graph):
    together = Barrier(2)

    def resume(_):
        together.wait()
        return graph.invoke(Command(resume=True), THREAD)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(resume, range(2)))
    assert executed(site) == [150]
    assert [entry.kind for entry in site.audit()].count("approved") == 1


def test_a_second_answer_is_refused(site, graph):
    (pending,) = site.pending()
    site.approve(pending.id)
    with pytest.raises(EnerosError, match="already executed"):
        site.approve(pending.id)
    assert executed(site) == [150]


def test_a_stale_approval_is_projected_and_asked_again(site):
    first = site.act([change("gen:0", "p_mw", 220)])
    site.act([change("gen:1", "p_mw", 140)], approve=True)
    again = site.approve(first.pending.id)
    assert (again.status, executed(site)) == ("awaiting_approval", [140])
    assert again.pending.id != first.pending.id
    assert again.pending.verdict.decision == "adjusted"


def test_a_tag_hung_after_the_verdict_stops_the_permit(site, graph):
    (pending,) = site.pending()
    site.tag("gen:0", "inspection")
    assert (site.approve(pending.id).status, executed(site)) == ("rejected", [])


def test_an_expired_permit_is_asked_for_again(open_site):
    site = open_site(stock("case9"), ALWAYS + "permit_secs = 0.01")
    first = site.act([change("gen:0", "p_mw", 150)])
    time.sleep(0.02)
    assert site.approve(first.pending.id).status == "awaiting_approval"
    assert executed(site) == []


def test_a_yes_meant_for_an_earlier_plan_does_not_approve_a_new_one(site):
    graph = site.graph("act")
    old, new = (
        graph.invoke({"parameters": {"changes": [change("gen:0", "p_mw", mw)]}}, THREAD)[
            "__interrupt__"
        ][0]
        for mw in (150, 100)
    )
    for answer in (True, old.value["answer_with"], {old.id: True}):
        (new,) = graph.invoke(Command(resume=answer), THREAD)["__interrupt__"]
    assert executed(site) == []
    graph.invoke(Command(resume={new.id: True}), THREAD)
    assert executed(site) == [100]


@pytest.mark.parametrize(
    "answer", ["already approved", {"approved": "maybe"}, [True], "no", {"approve": False}]
)
def test_only_a_clear_yes_approves(site, graph, answer):
    graph.invoke(Command(resume=answer), THREAD)
    assert executed(site) == []


def test_proposals_safe_apart_and_unsafe_together_do_not_both_pass(open_site):
    net, asked = (
        stock("case9"),
        {"a": change("gen:0", "p_mw", 213), "b": change("gen:1", "p_mw", 135)},
    )
    for each in asked.values():
        assert open_site(net).act([each]).verdicts[0].decision == "accepted"
    run = open_site(net).run(Pipeline().stage(*(Proposes(n, c) for n, c in asked.items())))
    assert [verdict.decision for verdict in run.verdicts] == ["accepted", "accepted", "adjusted"]
    assert run_findings(net, run) == []
