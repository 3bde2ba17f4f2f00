"""The grid has no solution once reactive limits hold, and a few moves are known to give it one."""

from typing import Any

import numpy as np

from eneros_llm.evaluation.audit_replay import AuditReplay
from eneros_llm.evaluation.generators import curable_collapse
from eneros_llm.evaluation.tasks import Task
from eneros_llm.orchestration import Workflow

_MOVES = 10
_ALLOWED = {("gen", "vm_pu"), ("shunt", "step"), ("trafo", "tap_pos"), ("trafo3w", "tap_pos")}
_INSTRUCTION = (
    "The grid has no power flow solution once its generators' reactive limits hold. Give it one "
    f"with at most {_MOVES} moves of generator voltages, shunts and taps."
)


def make_task(net: Any, rng: np.random.Generator, number: int) -> Task:
    return Task(
        "collapse",
        curable_collapse(net, rng, moves=_MOVES).net,
        _INSTRUCTION,
        _score,
        tools=("load_flow", "plan_remedy", "propose"),
        builtin=Workflow().step("remedy", "plan_remedy", arguments={"max_moves": _MOVES}),
        optimum=1,
    )


def _score(replay: AuditReplay) -> dict[str, float]:
    moved = replay.moved
    is_allowed = len(moved) <= _MOVES and all((c.element, c.field) in _ALLOWED for c in moved)
    return {"score": is_allowed and replay.end.with_q_limits().converged, "moves": len(moved)}
