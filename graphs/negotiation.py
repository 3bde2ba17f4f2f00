"""The agent of an overloaded feeder asks its neighbour to take load, and then transfers it.

python graphs/negotiation.py
"""

from itertools import pairwise
from pathlib import Path
from typing import Any

import pandapower as pp
from langchain.agents.middleware import (
    ModelRequest,
    ToolCallRequest,
    wrap_model_call,
    wrap_tool_call,
)
from langchain_core.messages import HumanMessage, ToolMessage
from pydantic import BaseModel

from eneros_llm import Message, ReasoningAgent, Site, Team, ToolContext, tool


def two_feeders(north_mw: float = 1.3, south_mw: float = 0.5) -> pp.pandapowerNet:
    """Returns two feeders of four such loads, rated 4.5 MW, with an open tie between their ends."""
    net = pp.create_empty_network()
    pp.create_ext_grid(net, source := pp.create_bus(net, 20))

    def join(a: int, b: int, *, closed: bool = True) -> None:
        line = pp.create_line_from_parameters(net, a, b, 1, 0.2, 0.1, 0, max_i_ka=0.13)
        pp.create_switch(net, a, line, "l", closed=closed, type="CB" if a == source else "LBS")

    ends = []
    for p_mw in (north_mw, south_mw):
        buses = [source, *pp.create_buses(net, 4, 20)]
        for near, far in pairwise(buses):
            join(near, far)
            pp.create_load(net, far, p_mw)
        ends.append(buses[-1])
    join(*ends, closed=False)
    return net


class TransferRequest(Message):
    """Ask your neighbour to take load, by opening one switch and closing another."""

    open: str
    close: str


class TransferReply(Message):
    """Say whether you take the load."""

    accepted: bool


class Option(BaseModel):
    open: str
    close: str
    max_loading_percent: float


class Options(BaseModel):
    summary: str
    options: list[Option]


@tool
def find_transfers(ctx: ToolContext) -> Options:
    """List the load transfers that leave no line overloaded, the best first."""
    closed, options = ctx.snapshot.table("switch").closed, []
    for tie in closed.index[~closed]:
        for other in closed.index[closed]:
            flow = ctx.simulate(
                {"element": "switch", "index": index, "field": "closed", "value": index == tie}
                for index in (other, tie)
            )
            if flow.converged and not (flow.violations or flow.unserved_mw):
                names = {"open": f"switch:{other}", "close": f"switch:{tie}"}
                options.append(Option(**names, max_loading_percent=flow.max_loading_percent))
    options.sort(key=lambda option: option.max_loading_percent)
    return Options(summary=f"Transfers that would serve: {len(options)}.", options=options[:3])


def first_calls(*names: str) -> Any:
    """Has the model begin with these tools, one at a time, as a small one skips ahead."""

    @wrap_model_call
    def offer(request: ModelRequest, handler: Any) -> Any:
        called = {call["name"] for each in request.messages for call in calls_of(each)}
        if due := next((name for name in names if name not in called), None):
            only = [each for each in request.tools if each["name"] == due]
            told = [*request.messages, HumanMessage(f"Call {due} now, once.")]
            request = request.override(tools=only, tool_choice="any", messages=told)
        return handler(request)

    return offer


@wrap_tool_call
def needs_consent(request: ToolCallRequest, handler: Any) -> Any:
    """Holds a transfer back until south has accepted that one, whatever the model believes."""
    call, messages = request.tool_call, request.state["messages"]
    asked = {
        each["id"]
        for message in messages
        for each in calls_of(message)
        if each["name"] == "request_transfer"
        and all(each["args"].get(key) == call["args"].get(key) for key in ("open", "close"))
    }
    replies = (each.text for each in messages if getattr(each, "tool_call_id", None) in asked)
    if call["name"] == "transfer" and not any('"accepted": true' in each for each in replies):
        refusal = "Error: south has not accepted this transfer. Call request_transfer."
        return ToolMessage(refusal, tool_call_id=call["id"])
    return handler(request)


def calls_of(message: Any) -> list[Any]:
    return getattr(message, "tool_calls", [])


north = ReasoningAgent(
    "north",
    "Relieve your overloaded feeder. First call find_transfers. Then ask south with "
    "request_transfer. Only if south accepts, call transfer.",
    [find_transfers, "transfer"],
    requests={TransferRequest: TransferReply},
    middleware=[first_calls("find_transfers", "request_transfer"), needs_consent],
    authority="operator",
    jurisdiction=["feeder:line:0"],
)
south = ReasoningAgent(
    "south",
    "Answer for the south feeder. Call what_if_transfer, and accept if it breaks no limit.",
    ["what_if_transfer"],
    replies={TransferRequest: TransferReply},
    middleware=[first_calls("what_if_transfer")],
)
team = Team(north, [south], name="negotiation")

site = Site.open(Path(__file__).with_name("teams.toml"), grid=two_feeders())
graph = site.graph(team, checkpoints=False)

if __name__ == "__main__":
    run = site.run(team, progress=print)
    if run.pending and input(f"{run.answer}\nApprove? [y/N] ") == "y":
        run = site.approve(run.pending.id)
    print(run.status, run.answer, run.usage, sep="\n")
