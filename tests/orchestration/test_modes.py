import asyncio
import re

import numpy as np
import pytest
from pydantic import BaseModel

from eneros_llm import (
    Agent,
    Branch,
    Condition,
    Dag,
    EnerosError,
    Orchestrator,
    Outcome,
    Pipeline,
    Workflow,
)

from grids import change, opening, operations, ring, ring_with_plant
from scripted import Crashes, Notes, Proposes

THREAD = {"configurable": {"thread_id": "1"}}


@pytest.fixture
def site(open_site):
    return open_site(ring())


@pytest.mark.parametrize(
    "build",
    [
        lambda a, b: Pipeline().stage(a).stage(b),
        lambda a, b: Dag().node("a", a).node("b", b).edge("a", "b"),
        lambda a, b: Workflow().step("a", a).branch(Condition.on("a.success"), Branch.then("b", b)),
    ],
    ids=["pipeline", "dag", "workflow"],
)
def test_own_agents_run_in_each_mode_with_the_gate_in_the_drawing(site, build):
    flow = build(Proposes("a", opening(12)), Proposes("b", change("trafo:0", "tap_pos", 1)))
    orchestrator = Orchestrator(flow, site)
    run = orchestrator.run({})
    assert run.path == ["a", "a_project", "a_execute", "b", "b_project", "b_execute"]
    assert [step.agent for step in run.steps] == ["a", "b"]
    edges = orchestrator.graph.get_graph().edges
    for name in "ab":
        assert {e.source for e in edges if e.target == f"{name}_execute"} == {
            f"{name}_project",
            f"{name}_approve",
        }
        assert {e.source for e in edges if e.target == f"{name}_approve"} == {f"{name}_project"}


@pytest.mark.parametrize("how", ["run", "arun", "ainvoke"])
def test_a_stages_agents_really_run_in_parallel(site, how):
    meeting = asyncio.Barrier(8)

    class Meets(Agent):
        async def step(self, ctx):
            await asyncio.wait_for(meeting.wait(), 30)
            return Outcome.of(await ctx.acall("load_flow"))

    flow = Pipeline().stage(*(Meets() for _ in range(meeting.parties)))
    status = {
        "run": lambda: site.run(flow).status,
        "arun": lambda: asyncio.run(site.arun(flow)).status,
        "ainvoke": lambda: asyncio.run(site.graph(flow).ainvoke({}, THREAD))["status"],
    }
    assert status[how]() == "completed"


def test_joins_run_once_after_uneven_branches_and_after_each_other(site):
    log, dag = [], Dag()
    for name in ["start", "short", "long1", "long2", "join", "last"]:
        dag.node(name, Notes(name, log))
    dag.node("gated", Proposes("gated", opening(12)))
    for edge in [
        "start short",
        "start long1",
        "long1 gated",
        "gated long2",
        "short join",
        "long2 join",
        "join last",
        "short last",
    ]:
        dag.edge(*edge.split())
    graph = site.graph(dag)
    for _ in range(2):
        log.clear()
        reports = graph.invoke({}, THREAD)["reports"]
        assert (log[-3:], len(log)) == (["long2", "join", "last"], 6)
        assert {"short", "long2"} <= set(reports["join"]["saw"])


@pytest.mark.parametrize(
    ("bad", "status"), [(Crashes("bad"), "failed"), (Proposes("bad", opening(0)), "rejected")]
)
def test_nothing_runs_downstream_of_a_failure_and_other_branches_finish(site, bad, status):
    log = []
    run = site.run(Pipeline().stage(bad, Proposes("good", opening(12))).stage(Notes("after", log)))
    assert (run.status, log, operations(run)) == (status, [], ["open switch:12"])
    assert len(run.reasons) == 1


@pytest.mark.parametrize(
    ("check", "taken"),
    [
        (Proposes("check"), ["act", "verify", "always"]),
        (Crashes(), ["escalate", "always"]),
        (Proposes("check", opening(0)), ["escalate", "audit", "always"]),
        (lambda ctx: Outcome.fail("too hot"), ["escalate", "always"]),
    ],
)
def test_a_workflow_takes_the_branches_whose_conditions_hold(site, check, taken):
    log = []
    flow = (
        Workflow()
        .step("check", check)
        .branch(
            Condition.on("check.success"),
            Branch.then("act", Notes("act", log)).then("verify", Notes("verify", log)),
        )
        .branch(Condition.on("check.failed"), Branch.then("escalate", Notes("escalate", log)))
        .branch(Condition.on("check.rejected"), Branch.then("audit", Notes("audit", log)))
        .step("always", Notes("always", log))
    )
    assert (site.run(flow).status, log) == ("completed", taken)


def test_a_failure_skips_ahead_to_its_handler(site):
    log = []
    flow = Workflow().step("a", Crashes()).step("b", Notes("b", log))
    (why,) = site.run(flow).reasons
    assert re.fullmatch(
        r"a raised: RuntimeError\('sensor unplugged'\) \(scripted\.py, line \d+\)", why
    )
    site.run(flow.branch(Condition.on("a.failed"), Branch.then("c", Notes("c", log))))
    assert log == ["c"]


def test_fdirs_branches_are_conditional_edges(site):
    drawing = site.graph("fdir").get_graph()
    steps = {"detect", "isolate", "restore", "verify", "escalate", "manual"}
    edges = {(e.source, e.target) for e in drawing.edges if e.conditional and e.target in steps}
    back_from_the_gate = {
        (f"{step}_{node}", step)
        for step in ("isolate", "restore", "verify", "manual")
        for node in ("project", "execute")
    }
    assert edges == back_from_the_gate | {
        ("detect", "isolate"),
        ("isolate_done", "restore"),
        ("isolate_done", "escalate"),
        ("restore_done", "verify"),
        ("restore_done", "escalate"),
        ("verify_done", "escalate"),
        ("escalate", "manual"),
    }


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda a: Dag().node("a", a).node("b", a).edge("a", "b").edge("b", "a"),
            "cycle: b -> a -> b",
        ),
        (lambda a: Dag().node("a", a).edge("a", "a"), "cycle"),
        (lambda a: Dag().node("check", a).edge("check", "chek"), "Did you mean 'check'"),
        (lambda a: Dag().node("a", a).node("a", a), "Two steps"),
        (lambda a: Dag().node("a_execute", a), "kept for the compiler"),
        (lambda a: Dag().node("a:b", a), "cannot name a step"),
        (lambda a: Pipeline().stage(Crashes), r"Pass Crashes\(\) instead"),
        (lambda a: Pipeline().stage(Crashes("protection")), "relay's trips"),
        (lambda a: Pipeline().stage(Crashes(authority="root")), "'observer', 'operator'"),
        (lambda a: Pipeline(), "is empty"),
        (lambda a: Workflow().step("a", "load_flw"), "Did you mean 'load_flow'"),
        (lambda a: Workflow().step("a", "load_flow", arguments={"x": 1}), "unknown key 'x'"),
        (lambda a: Condition.on("a.sucess"), "must end in .success"),
        (
            lambda a: Workflow().step("a", a).branch(Condition.on("z.failed"), Branch.then("b", a)),
            "no earlier step",
        ),
    ],
)
def test_a_malformed_flow_is_refused_when_it_is_built(site, build, message):
    with pytest.raises(EnerosError, match=message):
        Orchestrator(build(Crashes()), site)


def test_a_read_only_step_cannot_propose(site):
    run = site.run(Workflow().step("a", Proposes("a", opening(12)), read_only=True))
    assert (run.status, run.steps) == ("failed", [])


def test_an_agent_cannot_drive_the_site_itself(site):
    run = site.run(Pipeline().stage(lambda ctx: site.act([opening(12)])))
    assert "Return a proposal instead" in run.reasons[0]
    assert site.snapshot().revision == 0


def test_simulating_and_dry_runs_change_nothing(open_site):
    def ponder(ctx):
        wild = [change("sgen:0", "p_mw", 30)]
        return {
            "loading": np.float32(ctx.simulate(wild).max_loading_percent),
            "decision": ctx.validate_or_project(wild).decision,
            "odd": [np.arange(2), float("nan")],
        }

    site = open_site(ring_with_plant())
    report = site.run(Pipeline().stage(ponder)).reports["ponder"]
    assert report["loading"] > 250
    assert (report["decision"], report["odd"]) == ("adjusted", [[0, 1], None])
    assert [entry.kind for entry in site.audit()] == ["opened", "started", "ended"]


def test_declared_inputs_are_validated_and_reach_the_agents(site):
    class Inputs(BaseModel):
        limit: float = 80

    flow = Workflow(inputs=Inputs).step("echo", lambda ctx: ctx.input)
    assert site.run(flow).reports["echo"]["limit"] == 80
    with pytest.raises(EnerosError, match="limit: Input should be a valid number"):
        site.run(flow, {"limit": "high"})


def test_a_threads_next_run_does_not_inherit_the_last_ones_input(site):
    graph = site.graph("fdir")
    with pytest.raises(EnerosError):
        graph.invoke({"fault": "line:99", "stuck": ["switch:2"]}, THREAD)
    assert len(graph.invoke({"fault": "line:1"}, THREAD)["steps"]) == 5
    site.repair("line:1")
    assert graph.invoke({}, THREAD)["path"] == ["detect", "isolate", "restore", "verify"]
    assert site.call("locate_fault").faults == ()


def test_parallel_approvals_are_answered_one_by_one(open_site):
    site = open_site(ring(), "[safety]\napproval = 'always'")
    run = site.run(
        Pipeline().stage(Proposes("a", opening(12)), Proposes("b", change("trafo:0", "tap_pos", 1)))
    )
    first, second = sorted(site.pending(), key=lambda pending: pending.agent)
    assert site.decline(second.id).pending == first
    run = site.approve(first.id)
    assert (run.status, operations(run)) == ("rejected", ["open switch:12"])


def test_a_graph_takes_its_declared_inputs_at_the_top_level_too(site):
    class Where(BaseModel):
        bus: int = 1

    graph = site.graph(Workflow(inputs=Where).step("bus", lambda ctx: dict(ctx.input)))
    thread = {"configurable": {"thread_id": "1"}}
    given = [{"bus": 3}, {}, {"parameters": {"bus": 4}}]
    assert [graph.invoke(each, thread)["reports"]["bus"]["bus"] for each in given] == [3, 1, 4]
    assert "bus" not in graph.get_input_jsonschema()["properties"]
    with pytest.raises(ValueError, match="bus: Input should be a valid integer"):
        graph.invoke({"bus": "x"}, thread)


def test_the_audit_tells_how_a_workflow_ended(site):
    site.run(Workflow("trim").step("check", lambda ctx: Outcome.fail("bus:3 is too high")))
    told = site.call("recent_events")
    assert "trim ended failed; bus:3 is too high" in told.summary
    assert "trim 结束：失败" in told.summary_zh


def test_a_misspelt_input_is_refused_on_the_graph_too(site):
    class Inputs(BaseModel):
        margin_mvar: float = 5

    flow = Workflow("care", inputs=Inputs).step("a", "load_flow")
    graph, thread = Orchestrator(flow, site).graph, {"configurable": {"thread_id": "1"}}
    with pytest.raises(EnerosError, match="Did you mean 'margin_mvar'"):
        site.run(flow, {"margin_mvr": 50})
    with pytest.raises(EnerosError, match="Did you mean 'margin_mvar'"):
        graph.invoke({"parameters": {"margin_mvr": 50}}, thread)


def test_inputs_that_allow_extra_keys_pass_them_on(site):
    class Inputs(BaseModel, extra="allow"):
        margin_mvar: float = 5

    flow = Workflow("echo", inputs=Inputs).step("a", lambda ctx: ctx.input)
    assert site.run(flow, {"anything": 1}).reports["a"]["anything"] == 1
