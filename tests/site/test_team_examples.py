"""The three LLM examples of `graphs/`, on scripted models. `make bench-teams` uses a real one."""

import runpy

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from eneros_llm.reasoning import ModelSource

from grids import change, stock
from reader import ROOT
from scripted import proposing, says

TRANSFER = {"open": "switch:3", "close": "switch:8"}


@pytest.fixture
def example(monkeypatch):
    opened = []

    def example(name, *replies):
        model = says(*replies)
        monkeypatch.setattr(ModelSource, "load", lambda *_, **__: model)
        opened.append(runpy.run_path(str(ROOT / f"graphs/{name}.py")))
        return opened[-1]

    yield example
    for each in opened:
        each["site"].close()


def test_the_planner_and_the_critic_clear_the_overload(example):
    review = ("Review", {"why": "Nothing is broken.", "approved": True})
    found = example("planner_critic", ("relieve_violations", {}), "Drafted.", review)
    assert found["site"].snapshot().violations
    run = found["site"].run(found["workflow"], approve=True)
    assert (run.status, found["site"].snapshot().violations) == ("completed", [])
    assert "why: Nothing is broken.\napproved: true" in run.answer


@pytest.mark.parametrize("accepted", [True, False])
def test_load_is_transferred_only_with_the_neighbours_consent(example, accepted):
    found = example(
        "negotiation",
        ("find_transfers", {}),
        ("transfer", TRANSFER),
        ("request_transfer", TRANSFER),
        ("reply_transfer", {"accepted": accepted}),
        ("transfer", TRANSFER),
        "That is all.",
    )
    run = found["site"].run(found["team"], approve=True)
    assert run.path[:2] == ["north", "south"]
    assert (bool(run.steps), not found["site"].snapshot().violations) == (accepted, accepted)


def test_the_seated_agent_waits_for_approval(example, open_site):
    model = says(proposing(change("gen:0", "p_mw", 150)), "Done.")
    site, thread = open_site(stock("case9"), model=model), {"configurable": {"thread_id": "1"}}
    agent = example("seated_agent", "")["dispatcher"](site, checkpointer=InMemorySaver())
    (asked,) = agent.invoke({"messages": [("user", "Lower it.")]}, thread)["__interrupt__"]
    assert site.snapshot().revision == 0
    agent.invoke(Command(resume={asked.id: True}), thread)
    assert site.snapshot().value("gen:0", "p_mw") == 150
