"""Scripted teams and loops, and a site that lists them as its own workflows."""

import sys
from types import ModuleType

from pydantic import BaseModel

from eneros_llm import Commit, ReasoningAgent, Team, Workflow
from eneros_llm.agents.reasoning import briefing

from grids import change
from scripted import proposing, says

LOOK = ("element_state", {"elements": ["line:0"]})
RECALL = briefing.recall
"""The real one, which the tests' fixtures replace so that no embedder is loaded."""


class Review(BaseModel):
    approved: bool
    advice: str


def tap(position):
    return change("trafo:0", "tap_pos", position)


def crew(analyst=None):
    """The lead has the analyst look at a line, and then the tapper propose a tap."""
    lead = says(
        ("delegate", {"agent": "analyst", "task": "Look at line:0."}),
        ("delegate", {"agent": "tapper", "task": "Raise the tap."}),
        "All is done.",
    )
    analyst = analyst or says(LOOK, "line:0 is at 30.1 %.")
    tapper = says(proposing(tap(1)), "Moved.")
    return Team(
        ReasoningAgent("lead", "Gets the request done.", model=lead),
        [
            ReasoningAgent("analyst", "Studies.", ["element_state"], model=analyst),
            ReasoningAgent("tapper", "Taps.", ["propose"], model=tapper, authority="operator"),
        ],
        name="crew",
    )


def review_loop():
    """The gate would reject the first draft, and the critic approves the second."""
    plans = says(
        proposing(change("switch:0", "closed", False)),
        "Drafted.",
        proposing(tap(1)),
        "Drafted anew.",
    )
    reviews = says(
        ("Review", {"approved": False, "advice": "Keep the feeder on."}),
        ("Review", {"approved": True, "advice": "Go ahead."}),
    )
    planner = ReasoningAgent("planner", "Plans.", ["propose"], model=plans, authority="operator")
    critic = ReasoningAgent("critic", "Reviews.", model=reviews, response_format=Review)
    return (
        Workflow("relief")
        .step("plan", planner, draft=True)
        .step("review", critic, read_only=True)
        .loop("plan", until=lambda ctx: ctx.reports["review"]["structured_response"]["approved"])
        .step("commit", Commit("plan"))
    )


LISTING = '[site]\nworkflows = ["own_flows"]\n'


def list_flows(monkeypatch, *flows):
    """Makes these the workflows of a site whose configuration is `LISTING`."""
    module = ModuleType("own_flows")
    vars(module).update({f"flow{n}": flow for n, flow in enumerate(flows)})
    monkeypatch.setitem(sys.modules, module.__name__, module)
