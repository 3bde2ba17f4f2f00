"""A user's graph with a seat, in a process that is killed on each side of the execution."""

import json
import signal
import subprocess
import sys

import pytest

from eneros_llm import Site

PROGRAM = """
import json, os, signal, sqlite3, sys
from typing import Any, TypedDict
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command
from eneros_llm import Site
from eneros_llm.gate.gateway import Gateway

execute = Gateway.execute

def execute_and_die(*given, **named):
    if sys.argv[1] == "after":
        execute(*given, **named)
    os.kill(os.getpid(), signal.SIGKILL)

if sys.argv[1] != "never":
    Gateway.execute = execute_and_die

class State(TypedDict):
    changes: list
    verdict: Any

with Site.open(grid="case9", state="site") as site:
    gate = site.seat("planner", authority="operator").node()
    saver = SqliteSaver(sqlite3.connect("mine.db", check_same_thread=False))
    graph = StateGraph(State).add_node("gate", gate).add_edge(START, "gate").compile(saver)
    thread = {"configurable": {"thread_id": "1"}}
    if not graph.get_state(thread).values:
        changes = [{"element": "gen", "index": 0, "field": "p_mw", "value": 150}]
        graph.invoke({"changes": changes}, thread, durability="sync")
    waiting = graph.get_state(thread).interrupts
    answer = Command(resume={each.id: True for each in waiting}) if waiting else None
    print(json.dumps(graph.invoke(answer, thread, durability="sync")["verdict"]))
"""


@pytest.mark.parametrize("killed", ["before", "after"])
def test_an_approved_change_is_made_once_through_a_kill(tmp_path, killed):
    first, second = (
        subprocess.run(
            [sys.executable, "-c", PROGRAM, when], cwd=tmp_path, capture_output=True, text=True
        )
        for when in (killed, "never")
    )
    assert (first.returncode, second.returncode) == (-signal.SIGKILL, 0), second.stderr
    assert json.loads(second.stdout)["status"] == "executed"
    with Site.open(state=tmp_path / "site") as site:
        kinds = [entry.kind for entry in site.audit()]
        assert (kinds.count("approved"), kinds.count("executed")) == (1, 1)
        assert site.snapshot().value("gen:0", "p_mw") == 150
