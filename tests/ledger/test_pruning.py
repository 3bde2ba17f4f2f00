import pytest
from langgraph.checkpoint.memory import InMemorySaver

from eneros_llm import Pipeline
from eneros_llm.ledger import ONCE_PREFIX, pruning

from grids import change, closing, opening, ring
from scripted import Proposes, says

FLOW = Pipeline("idle").stage(lambda ctx: {"seen": True})


@pytest.fixture(params=[[], pytest.param(["ledger"], marks=pytest.mark.cluster)], ids=str)
def site(request, configure, opened, monkeypatch):
    for name, small in {"KEPT_RUNS": 2, "KEPT_THREADS": 2, "_BATCH": 2}.items():
        monkeypatch.setattr(pruning, name, small)
    return opened(configure(ring(), *request.param), model=says("All is well."))


def thread(name):
    return {"configurable": {"thread_id": name}}


def kept(site):
    with site._services.ledger.transaction(write=False) as tx:
        count = {
            t: tx.db.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for t in ("runs", "permits")
        }
    return count | {"checkpoints": len([*site._services.checkpoints.list(None)])}


def pass_time(site, runs=4):
    for _ in range(runs):
        site.run(FLOW)


def test_only_the_audit_grows(site):
    sizes = []
    for turn in range(12):
        site.act([change("load:0", "p_mw", 1 + turn / 100)], approve=True)
        site.ask("How is the grid?", thread="terminal")
        site.graph(FLOW).invoke({}, thread(str(turn)))
        sizes.append(kept(site))
    for what in sizes[0]:
        assert max(size[what] for size in sizes[8:]) <= max(size[what] for size in sizes[:6]), what
    assert site.verify_audit().intact


def test_what_waits_and_what_was_said_outlast_any_number_of_runs(site):
    waiting = site.act([opening(4)], allow_outage=True).pending
    site.ask("How is the grid?", thread="t")
    pass_time(site, 8)
    assert site.approve(waiting.id).status == "completed"
    site.ask("And now?", thread="t")
    assert len(site.graph("chat").get_state(thread("chat:t")).values["messages"]) == 4


def test_an_old_runs_result_is_told_from_the_audit(site):
    run, result = site.act([opening(12)]), site.internals.runs.result
    assert result(run.id) == run
    pass_time(site)
    assert result(run.id) == run.model_copy(update={"path": [], "reports": {}})


def test_a_thread_that_was_let_go_can_be_used_again_with_the_same_input(site):
    graph = site.graph(Pipeline().stage(Proposes("a", opening(12))))
    first = graph.invoke({}, thread("1"))
    site.act([closing(12)])
    for name in "23456":
        site.graph(FLOW).invoke({}, thread(name))
    assert not graph.get_state(thread("1")).values
    assert graph.invoke({}, thread("1"))["steps"] == first["steps"] != []


def test_a_retired_run_cannot_be_replayed_from_checkpoints_that_are_kept_elsewhere(site):
    graph = site.graph(Pipeline().stage(Proposes("a", opening(12)))).builder.compile(
        InMemorySaver()
    )
    graph.invoke({}, thread("1"))
    site.act([closing(12)])
    pass_time(site)
    for past in [*graph.get_state_history(thread("1"))]:
        graph.invoke(None, past.config)
    assert [entry.kind for entry in site.audit()].count("executed") == 2


def test_a_run_that_died_before_it_began_leaves_nothing(site):
    site.graph(FLOW).invoke({}, thread(f"{ONCE_PREFIX}x"), interrupt_before=["begin"])
    assert kept(site)["checkpoints"]
    pass_time(site)
    assert not kept(site)["checkpoints"]
