"""Calls that lean on the one before: "and line 13?", and "do it" after a what-if."""

from collections.abc import Mapping

from eneros_llm.reasoning.request.measures import figures_for
from eneros_llm.reasoning.request.request import OperatorRequest, ToolCall
from eneros_llm.reasoning.request.slots import slots
from eneros_llm.tools import Tool
from eneros_llm.tools.builtin.analysis.what_if import SIMULATED_BY

ASK = "ask_operator"
AGAIN = "same_again"
GO_AHEAD = "go_ahead"


def simulated_command(request: OperatorRequest) -> ToolCall:
    """Returns the command that was just simulated. Like any other, it is read back."""
    last = request.thread.last_call or {}
    for command, simulation in SIMULATED_BY.items():
        if last.get("name") == simulation:
            arguments = {name: value for name, value in last["args"].items() if name != "watch"}
            return ToolCall(name=command, args=arguments)
    return ToolCall(name=ASK, args={})


def repeat_call(
    request: OperatorRequest, tools: Mapping[str, Tool], *, repeat: bool = True
) -> ToolCall:
    """Returns the last call, on the elements or with the figure that this request names."""
    last, figures = request.thread.last_call if repeat else None, request.reading.figures
    tool = tools.get(last["name"]) if last else None
    own = slots(tool) if tool else {}
    takes_figure = "figure" in own.values() and "query" not in own.values()
    named = request.reading.elements or ([] if takes_figure else request.bare_ids)
    places = [name for name, slot in own.items() if slot in ("element", "elements")]
    if last and (len(places) == 1 if named else takes_figure and figures):
        arguments = dict(last["args"])
        for name, slot in own.items():
            if named and name in places:
                arguments[name] = str(named[0]) if slot == "element" else [*map(str, named)]
            elif tool and figures and takes_figure and slot == "figure":
                # After "what about 12?", the number stands where the last one stood.
                bare = [figures[0].value] * (name in last["args"] and not figures[0].unit)
                for value in (figures_for(tool, name, request.reading) or bare)[:1]:
                    arguments[name] = value
            elif figures and figures[0].unit and slot == "unit":
                arguments[name] = figures[0].unit
        return ToolCall(name=last["name"], args=arguments)
    if named and "element_state" in tools:
        return ToolCall(name="element_state", args={"elements": [*map(str, named)]})
    return ToolCall(name=ASK, args={})
