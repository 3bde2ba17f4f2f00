"""Tells a new call of a graph from the replay of an earlier one, by the checkpoints behind it.

A call is known by the checkpoint that took the outermost graph's input, and by the way from there:
in each graph around it, how many steps had been taken and which task went on. A crash, a retry and
time travel keep all of that. A new input, another turn of a loop and a parallel task change it.
"""

import time
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from eneros_llm.orchestration.graph.nesting import CALLER, CHECKPOINTER, DURABILITY

_SAVING_SECS, _POLL_SECS = 5, 0.005
_REMEMBERED = 1000


class Position(NamedTuple):
    input: str
    """The id of the checkpoint that took the graph's latest input."""
    steps: int


class Origin(NamedTuple):
    seed: list[str | int]
    parent_step: str | None
    """For a nested call, the checkpoint of the outermost graph from which it was made."""


_positions: dict[str, Position] = {}
"""By checkpoint, so that each turn of a long loop need not read all the turns before it."""


def origin_of(config: RunnableConfig) -> Origin:
    """Tells which call this is, from the configuration of the graph's first node."""
    conf = config["configurable"]
    levels = sorted(conf["checkpoint_map"].items(), key=lambda level: len(level[0]))
    root, outermost = levels[0]
    if len(levels) == 1:
        saved = _await_checkpoint(config, root, outermost)
        return Origin([_position(config, saved).input if saved else outermost], None)
    seed: list[str | int] = []
    for (namespace, checkpoint), (inner, _) in pairwise(levels):
        task = inner.removeprefix(namespace).lstrip("|")
        if not (saved := _await_checkpoint(config, namespace, checkpoint)):
            seed += [checkpoint, task]
            continue
        position = _position(config, saved)
        seed += position if namespace == root else [position.steps]
        caller = conf.get(CALLER) if inner == levels[-1][0] else None
        seed.append(caller or _without_its_id(task, saved))
    return Origin(seed, outermost)


def _await_checkpoint(
    config: RunnableConfig, namespace: str, checkpoint: str
) -> CheckpointTuple | None:
    """Returns a checkpoint once it is saved, which by default is while the next step runs."""
    conf = config["configurable"]
    at = {
        "thread_id": conf.get("thread_id"),
        "checkpoint_ns": namespace,
        "checkpoint_id": checkpoint,
    }
    if (saver := conf.get(CHECKPOINTER)) and conf.get(DURABILITY) != "exit":
        ends = time.monotonic() + _SAVING_SECS
        with suppress(NotImplementedError):  # a saver may have only its async half
            while not (saved := saver.get_tuple({"configurable": at})) and time.monotonic() < ends:
                time.sleep(_POLL_SECS)
            return cast(CheckpointTuple | None, saved)
    return None


def _position(config: RunnableConfig, latest: CheckpointTuple) -> Position:
    saver: BaseCheckpointSaver[str] = config["configurable"][CHECKPOINTER]
    saved, steps = latest, 0
    while not (start := _positions.get(saved.checkpoint["id"])):
        source, before = saved.metadata.get("source"), saved.parent_config
        if source == "input" or not (before and (earlier := saver.get_tuple(before))):
            start = Position(saved.checkpoint["id"], 0)
            break
        saved, steps = earlier, steps + (source == "loop")
    if len(_positions) >= _REMEMBERED:
        _positions.clear()
    found = Position(start.input, start.steps + steps)
    if found.steps > 1:  # a graph that is called directly is at its first step
        _positions[latest.checkpoint["id"]] = found
    return found


def _without_its_id(task: str, saved: CheckpointTuple) -> str:
    """Drops a task's id, which time travel changes, unless its node has several tasks."""
    node, _, rest = task.partition(":")
    sent = saved.checkpoint["channel_values"].get("__pregel_tasks") or ()
    is_a_node = f"branch:to:{node}" in saved.checkpoint["channel_versions"]
    if is_a_node and all(getattr(each, "node", node) != node for each in sent):
        return f"{node}|{rest.partition('|')[2]}"
    return task
