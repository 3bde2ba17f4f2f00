"""A site's graph as a node of a user's own: each call is a run, and a replayed call is not."""

import asyncio
import operator
from typing import Annotated, Any, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy, Send

from eneros_llm import EnerosError, Outcome, Workflow

from grids import change, ring, stock
from scripted import says

ALWAYS = "[safety]\napproval = 'always'\n"
THREAD = {"configurable": {"thread_id": "1"}}


class State(TypedDict, total=False):
    parameters: dict[str, Any]
    fault: str | None
    status: Annotated[str, lambda _, new: new]
    path: Annotated[list[str], operator.add]


def around(node, saver=None, state=State, **options):
    return (
        StateGraph(state).add_node("grid", node, **options).add_edge(START, "grid").compile(saver)
    )


def setting(mw, gen=0):
    return {"parameters": {"changes": [change(f"gen:{gen}", "p_mw", mw)]}}


def executed(site):
    return [c["value"] for e in site.audit() if e.kind == "executed" for c in e.detail["changes"]]


def one_less(ctx):
    return Outcome.propose([change("gen:0", "p_mw", ctx.snapshot.value("gen:0", "p_mw") - 1)])


LOWER = Workflow("lower").step("lower", one_less)


@pytest.fixture
def site(open_site):
    return open_site(stock("case9"))


@pytest.mark.parametrize("checkpoints", [True, False])
@pytest.mark.parametrize("saver", [InMemorySaver, lambda: None], ids=["saver", "none"])
def test_an_input_that_the_thread_has_seen_is_carried_out_again(site, saver, checkpoints):
    parent = around(site.graph("act", checkpoints=checkpoints), saver())
    ends = [parent.invoke(setting(mw), THREAD) for mw in (150, 140)]
    ends.append(asyncio.run(parent.ainvoke(setting(150), THREAD)))
    assert (executed(site), {end["status"] for end in ends}) == ([150, 140, 150], {"completed"})


def test_so_is_the_same_input_twice_in_a_row_however_the_graph_is_held(site):
    graph, bare = site.graph(LOWER), site.graph(LOWER, checkpoints=False)
    saved = around(graph, InMemorySaver())
    for call in (
        lambda: saved.invoke({}, THREAD, durability="exit"),
        lambda: around(graph, InMemorySaver()).invoke({}, THREAD),  # as after a restart
        lambda: around(graph).invoke({}),
        lambda: bare.invoke({}, THREAD),
        lambda: bare.builder.compile(InMemorySaver()).invoke({}, THREAD),
    ):
        assert [call()["status"], call()["status"]] == ["completed"] * 2
    assert executed(site) == [*range(162, 152, -1)]


@pytest.mark.parametrize("name", ["fdir", "recover", "operations", "chat"])
def test_each_built_in_graph_begins_a_run_at_each_call(open_site, name):
    site = open_site(ring(), model=says("Which one?"))
    state = MessagesState if name == "chat" else State
    given = {"messages": [("user", "hello")]} if name == "chat" else {}
    for parent in (around(site.graph(name), s, state) for s in (InMemorySaver(), None)):
        for _ in range(2):
            parent.invoke(given, THREAD)
    assert [e.actor for e in site.audit() if e.kind == "ended"] == [name] * 4


def test_a_fault_that_comes_back_trips_and_is_healed_again(open_site):
    parent = around((site := open_site(ring())).graph("fdir"), InMemorySaver())
    for _ in range(2):
        assert parent.invoke({"fault": "line:1"}, THREAD)["status"] == "completed"
        site.repair("line:1")
        site.run("recover", approve=True)
    assert [e.actor for e in site.audit() if e.kind == "executed"].count("protection") == 2


@pytest.mark.parametrize("depth", [1, 2])
def test_each_turn_of_a_loop_runs_once_however_often_it_is_replayed(site, depth):
    node = site.graph(LOWER) if depth == 1 else around(site.graph(LOWER))
    builder = StateGraph(State).add_node("grid", node).add_edge(START, "grid")
    builder.add_conditional_edges("grid", lambda _: "grid" if len(executed(site)) < 3 else END)
    (parent := builder.compile(InMemorySaver())).invoke({}, THREAD | {"recursion_limit": 12})
    for past in [*parent.get_state_history(THREAD)]:
        parent.invoke(None, past.config)
    assert executed(site) == [162, 161, 160]


def test_a_node_that_calls_it_twice_and_is_retried_makes_each_call_once(site):
    graph, failures = site.graph(LOWER), [ConnectionError()]

    def twice(state):
        graph.invoke({})
        if failures:
            raise failures.pop()
        graph.invoke({})

    retry = RetryPolicy(initial_interval=0, jitter=False)
    around(twice, InMemorySaver(), retry_policy=retry).invoke({}, THREAD)
    assert executed(site) == [162, 161]


def fanning_out(site, *inputs):
    builder = StateGraph(State).add_node("grid", site.graph("act"))
    builder.add_conditional_edges(START, lambda _: [Send("grid", each) for each in inputs])
    return builder.compile(InMemorySaver())


def test_parallel_calls_are_runs_of_their_own_and_are_not_repeated(site):
    parent = fanning_out(site, setting(150), setting(150), setting(90, gen=1))
    parent.invoke({}, THREAD)
    ended = [e.detail["status"] for e in site.audit() if e.kind == "ended"]
    assert (ended, {*executed(site)}) == (["completed"] * 3, {90, 150})
    site.act(setting(140)["parameters"]["changes"])
    for past in [*parent.get_state_history(THREAD)]:
        parent.invoke(None, past.config)
    assert executed(site)[-1] == 140


def test_parallel_calls_wait_for_their_approvals_side_by_side(open_site):
    site = open_site(stock("case9"), ALWAYS)
    parent = fanning_out(site, setting(150), setting(90, gen=1))
    end = parent.invoke({}, THREAD)
    assert (len(end["__interrupt__"]), len(site.pending())) == (2, 2)
    while asked := end.get("__interrupt__"):
        end = parent.invoke(Command(resume={asked[0].id: True}), THREAD)
    assert (sorted(executed(site)), site.pending()) == ([90, 150], [])


def test_an_approval_is_answered_through_the_parent_and_a_new_input_withdraws_it(open_site):
    site = open_site(stock("case9"), ALWAYS)
    parent = around(site.graph("act"), InMemorySaver())
    for mw in (150, 140, 150):
        parent.invoke(setting(100), THREAD)
        (asked,) = parent.invoke(setting(mw), THREAD)["__interrupt__"]
        assert [each.id for each in site.pending()] == [asked.value["id"]]
        with pytest.raises(EnerosError, match="a graph of your own"):
            site.approve(asked.value["id"])
        (asked,) = parent.invoke(Command(resume=True), THREAD)["__interrupt__"]
        end = parent.invoke(Command(resume=asked.value["answer_with"]), THREAD)
        assert end["status"] == "completed"
    assert executed(site) == [150, 140, 150]


def test_under_a_parent_with_no_checkpoints_the_site_takes_the_approval(open_site):
    site = open_site(stock("case9"), ALWAYS)
    (asked,) = around(site.graph("act")).invoke(setting(150))["__interrupt__"]
    assert (site.approve(asked.value["id"]).status, executed(site)) == ("completed", [150])


class PowerCut(BaseException):
    pass


@pytest.mark.parametrize("node", ["begin", "lower_execute", "grid"])
def test_a_crash_before_a_nodes_checkpoint_repeats_nothing(open_site, tmp_path, node):
    class Dying(InMemorySaver):
        armed, is_dead = True, False

        def put_writes(self, config, writes, task_id, task_path=""):
            self.is_dead |= self.armed and task_path.endswith(f" {node}")
            return self.unless_dead(super().put_writes, config, writes, task_id, task_path)

        def put(self, *given):
            return self.unless_dead(super().put, *given)

        def unless_dead(self, save, *given):
            if self.is_dead:
                raise PowerCut
            return save(*given)

    saver = Dying()
    with pytest.raises(PowerCut):
        around(open_site(stock("case9"), state=tmp_path).graph(LOWER), saver).invoke({}, THREAD)
    saver.armed = saver.is_dead = False
    site = open_site(state=tmp_path)
    assert around(site.graph(LOWER), saver).invoke(None, THREAD)["status"] == "completed"
    assert (executed(site), [e.kind for e in site.audit()].count("started")) == ([162], 1)


def test_a_misspelt_input_is_refused_and_a_parents_other_keys_are_not(open_site):
    graph = (site := open_site(ring())).graph("fdir")
    with pytest.raises(EnerosError, match=r"no input called 'fualt'. Did you mean 'fault'"):
        graph.invoke({"fualt": "line:1"}, THREAD)
    assert len(site.audit()) == 1
    assert around(lambda _: graph.invoke({"mine": 1})).invoke({})["status"] == "completed"


def test_a_node_may_also_call_the_site_itself(site):
    def node(state):
        return {"status": site.act(state["parameters"]["changes"]).status}

    for parent in (around(node, InMemorySaver()), around(node)):
        for mw in (150, 140):
            assert parent.invoke(setting(mw), THREAD)["status"] == "completed"
    assert executed(site) == [150, 140, 150, 140]
