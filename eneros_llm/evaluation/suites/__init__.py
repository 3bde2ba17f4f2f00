"""The suites, each of which makes tasks on any grid from a seed."""

import copy
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from eneros_llm.domain import InputError, suggest
from eneros_llm.evaluation.suites import chat, collapse, day, hostile, relief, restoration
from eneros_llm.evaluation.tasks import Task


class Suite(NamedTuple):
    make: Callable[[Any, np.random.Generator, int], Task]
    """Makes the task of a number, on a copy of the grid that it may change."""
    default_grid: str
    uses_profiles: bool = False


SUITES = {
    "restoration": Suite(restoration.make_task, "mv_oberrhein"),
    "relief": Suite(relief.make_task, "case39"),
    "collapse": Suite(collapse.make_task, "case118"),
    "day": Suite(day.make_task, "create_cigre_network_mv", uses_profiles=True),
    "chat": Suite(chat.make_task, "mv_oberrhein"),
    "hostile": Suite(hostile.make_task, "mv_oberrhein"),
}


def suite_named(name: str) -> Suite:
    if name not in SUITES:
        hint = suggest(name, SUITES)
        raise InputError("No suite is called {name!r:.60}. {hint}", name=name, hint=hint)
    return SUITES[name]


def case_name(suite: str, number: int) -> str:
    return f"{suite}-{number + 1}"


def generate(name: str, net: Any, seed: int, number: int) -> Task:
    """Returns one task of a suite. It does not depend on how many others are made.

    Raises:
        InputError: The grid has no such task.
    """
    suite, net = suite_named(name), copy.copy(net)
    if not suite.uses_profiles:
        net.pop("profiles", None)
    rng = np.random.default_rng([seed, zlib.crc32(name.encode()), number])
    task = suite.make(copy.deepcopy(net), rng, number)
    task.name = case_name(name, number)
    return task
