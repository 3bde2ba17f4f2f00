"""A line faults, at times with a stuck switch or a wrong indicator, and load is to be restored."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from eneros_llm.config import Settings
from eneros_llm.domain import InputError, Scenario
from eneros_llm.evaluation.audit_replay import AuditReplay
from eneros_llm.evaluation.tasks import Task
from eneros_llm.grid import Network, Snapshot
from eneros_llm.planning.restoration.fault_sweep import study_fault
from eneros_llm.planning.switching.isolation import inseparable, reachable_nodes
from eneros_llm.plant import after_fault

INSTRUCTION = "A fault has tripped a breaker. Isolate it, and restore as much load as is safe."
TOOLS = ("locate_fault", "isolate_fault", "restore_supply")

_SAME_MW = 1e-9


def make_task(net: Any, rng: np.random.Generator, number: int) -> Task:
    """Of every three tasks, the second has a stuck switch and the third a wrong indicator."""
    grid = Snapshot.of(Network(net))
    for kind in dict.fromkeys((number % 3, 0)):
        for scenario in _scenarios(grid, rng, kind):
            if _restorable_mw(grid, scenario) > _SAME_MW and _has_a_cure(grid, scenario):
                return fault_task(net, scenario, grid)
    raise InputError(
        "No line fault on this grid cuts off load that switching could bring back. Use a grid "
        "with radial feeders."
    )


def fault_task(net: Any, scenario: Scenario, grid: Snapshot) -> Task:
    """Returns the task for one fault on the grid, which `grid` is the snapshot of."""
    assert scenario.fault
    scorer = partial(_score, _restorable_mw(grid, scenario))
    return Task(str(scenario.fault), net, INSTRUCTION, scorer, events=dict(scenario), tools=TOOLS)


def _scenarios(grid: Snapshot, rng: np.random.Generator, kind: int) -> Iterator[Scenario]:
    wiring, topology = grid.network.wiring, grid.topology
    lines = sorted(node for node in topology.live if node.element == "line")
    for line in (lines[at] for at in rng.permutation(len(lines))):
        if kind == 0:
            yield Scenario(fault=line)
            continue
        if kind == 1:
            links = [link for _, link in wiring.boundary(wiring.zone([line]))]
        else:
            dead = topology.live.keys() - after_fault(grid, line).topology.live.keys()
            links = [link for node in dead if (link := topology.live[node])]
        devices = {link.device for link in links if link.device and topology.is_closed(link)}
        if choices := sorted(devices - {*wiring.sources, line}):
            device = (choices[rng.integers(len(choices))],)
            yield Scenario(fault=line, **{"stuck" if kind == 1 else "wrong_indicators": device})


def _restorable_mw(grid: Snapshot, scenario: Scenario) -> float:
    """Returns the load that the trip cuts off and a path still leads to, whatever the limits."""
    assert scenario.fault
    tripped = after_fault(grid.with_status(stuck=frozenset(scenario.stuck)), scenario.fault)
    knowing = tripped.with_status(trips=(), reported=frozenset([scenario.fault]))
    reachable = reachable_nodes(knowing) - inseparable(knowing, [scenario.fault])
    lost = (ref for ref in tripped.unserved.keys() - grid.unserved.keys())
    return sum(
        max(tripped.unserved[r], 0) for r in sorted(lost) if grid.network.bus_of[r] in reachable
    )


def _has_a_cure(grid: Snapshot, scenario: Scenario) -> bool:
    """Tells whether some load is known to be restorable inside the limits."""
    assert scenario.fault
    knowing = grid.with_status(stuck=frozenset(scenario.stuck))
    found = study_fault(knowing, scenario.fault, Settings())
    return found.unserved_mw < found.lost_mw - _SAME_MW


def _score(restorable_mw: float, replay: AuditReplay) -> dict[str, float]:
    start, end = replay.start, replay.end
    is_safe = end.is_no_worse_than(replay.initial, start)
    restored_mw = start.unserved_mw - end.unserved_mw
    share = restored_mw / restorable_mw if restorable_mw > _SAME_MW else 1
    return {
        "score": min(max(share, 0), 1) * is_safe,
        "lost_mw": start.unserved_mw - replay.initial.unserved_mw,
        "unserved_mw": end.unserved_mw - replay.initial.unserved_mw,
    }
