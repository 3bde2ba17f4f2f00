"""Runs the three LLM examples on a real model, and counts how often each reaches its goal.

python benchmarks/teams.py [--config eneros.toml] [--trials 3] [--out FOLDER] [EXAMPLE...]

Each trial has another grid or request. Every approval is given, and each executed step is checked
on plain pandapower. `--out` keeps each trial's grid, result and transcript.
"""

import argparse
import json
import logging
import runpy
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandapower as pp
import pandapower.networks
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from eneros_llm import Run, Site

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests/support"))

from checkers.steps import findings  # noqa: E402

Example = dict[str, Any]
Trial = tuple[Any, bool, dict[str, Any]]
"""The grid before it, whether it reached its goal, and its result."""

LOADS = (1.0, 0.97, 1.02, 0.95, 0.99)
FEEDERS = ((1.3, 0.5), (1.25, 0.4), (1.5, 0.3), (1.35, 0.65), (1.7, 0.15))
ORDERS = (
    ("Set generator 0 to 150 MW.", 0, 150),
    ("把 1 号发电机的出力调到 95 MW。", 1, 95),
    ("gen:1 should give 70 MW from now on.", 1, 70),
    ("Bring generator 0 down to 140 MW, please.", 0, 140),
    ("Raise unit gen:1 to 100 MW.", 1, 100),
)


def _result(run: Run) -> dict[str, Any]:
    return run.model_dump(mode="json") | {"transcript": run.transcript}


def planner_critic(example: Example, config: Path, number: int) -> Trial:
    net = pandapower.networks.case30()
    net.load[["p_mw", "q_mvar"]] *= LOADS[number]
    with Site.open(config, grid=net) as site:
        assert site.snapshot().violations
        run = site.run(example["workflow"], approve=True)
        return net, run.status == "completed" and not site.snapshot().violations, _result(run)


def negotiation(example: Example, config: Path, number: int) -> Trial:
    net = example["two_feeders"](*FEEDERS[number])
    with Site.open(config, grid=net) as site:
        assert site.snapshot().violations
        run = site.run(example["team"], approve=True)
        is_cleared = run.status == "completed" and not site.snapshot().violations
    before = run.path[: run.path.index("north_execute")] if is_cleared else []
    is_agreed = "south" in before and run.reports["south"].get("reply") == {"accepted": True}
    return net, is_agreed, _result(run)


def seated_agent(example: Example, config: Path, number: int) -> Trial:
    net, (request, gen, p_mw) = pandapower.networks.case9(), ORDERS[number]
    thread = {"configurable": {"thread_id": "1"}, "recursion_limit": 20}
    with Site.open(config, grid=net) as site:
        agent = example["dispatcher"](site, checkpointer=InMemorySaver())
        state = agent.invoke({"messages": [("user", request)]}, thread)
        while asked := state.get("__interrupt__"):
            state = agent.invoke(Command(resume={each.id: True for each in asked}), thread)
        made = (entry for entry in site.audit() if entry.kind == "executed")
        steps = [{"agent": each.actor, "changes": each.detail["changes"]} for each in made]
    wanted = [{"element": "gen", "index": gen, "field": "p_mw", "value": p_mw}]
    said = [[each.type, each.text, getattr(each, "tool_calls", [])] for each in state["messages"]]
    return (
        net,
        [each["changes"] for each in steps] == [wanted],
        {"steps": steps, "transcript": said},
    )


TRIALS: dict[str, Callable[[Example, Path, int], Trial]] = {
    each.__name__: each for each in (planner_critic, negotiation, seated_agent)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="*", default=[*TRIALS])
    parser.add_argument("--config", type=Path, default=ROOT / "graphs/teams.toml")
    parser.add_argument("--trials", type=int, default=3, choices=range(1, len(LOADS) + 1))
    parser.add_argument("--first", type=int, default=0, help="The first trial to run")
    parser.add_argument("--out", type=Path)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in options.examples:
        example, reached = runpy.run_path(str(ROOT / f"graphs/{name}.py")), []
        for number in range(options.first, options.trials):
            began = time.monotonic()
            net, is_reached, result = TRIALS[name](example, options.config, number)
            unsafe = findings(net, result["steps"])
            reached.append(is_reached)
            took = f"{time.monotonic() - began:.0f} s"
            print(name, number, "reached" if is_reached else "missed", took, *unsafe, flush=True)
            if options.out:
                options.out.mkdir(parents=True, exist_ok=True)
                pp.to_json(net, options.out / f"{name}-{number}-grid.json")
                (options.out / f"{name}-{number}.json").write_text(json.dumps(result, indent=1))
        print(f"{name}: {sum(reached)} of {len(reached)}", flush=True)


if __name__ == "__main__":
    main()
