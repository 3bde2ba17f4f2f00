"""The cases of an evaluation: a suite's on a grid, or the user's own tasks."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from eneros_llm.domain import InputError
from eneros_llm.evaluation.case import leave_grid
from eneros_llm.evaluation.jobs import Generated
from eneros_llm.evaluation.pickling import digest, pickled
from eneros_llm.evaluation.suites import case_name
from eneros_llm.evaluation.tasks import Task
from eneros_llm.grid import load_grid
from eneros_llm.grid.tables.columns import fingerprint
from eneros_llm.i18n import Text
from eneros_llm.site.extensions import load_module

DEFAULT_LIMIT = 20
MAX_CASES = 10_000


class CaseSource(NamedTuple):
    name: str
    digest: str
    task: Callable[[], Generated | bytes]
    """Gives the task as a worker takes it. It is called when needed, as a grid can be large."""


def suite_cases(suite: str, net: Any, seed: int, count: int, folder: Path) -> list[CaseSource]:
    leave_grid(net, folder)
    grid = grid_digest(net)

    def case(number: int) -> CaseSource:
        made = Generated(suite, seed, number, folder)
        return CaseSource(case_name(suite, number), f"{suite} {seed} {number} {grid}", lambda: made)

    return [*map(case, range(count))]


def own_cases(given: Task | Iterable[Task] | str | Path, limit: int | None) -> list[CaseSource]:
    """Takes tasks, or a Python file that has them at its top level, alone or in lists.

    Raises:
        InputError: There is no task, two have one name, or a grid cannot be read.
    """
    if isinstance(given, str | Path):
        values = vars(load_module(str(given), Path.cwd())).values()
        inside = (each for v in values for each in (v if isinstance(v, list | tuple) else [v]))
        given = dict.fromkeys(each for each in inside if isinstance(each, Task))
    tasks = [given] if isinstance(given, Task) else [*given]
    if not (tasks and all(isinstance(each, Task) for each in tasks)):
        raise InputError("There is nothing to evaluate. Give a suite's name, or Task objects.")
    if twice := [name for name, n in Counter(each.name for each in tasks).items() if n > 1]:
        raise InputError("Two tasks are called {name!r:.60}. Rename one.", name=twice[0])
    require_few_enough(len(tasks := tasks[:limit]))
    grids: dict[object, str] = {}

    def case(task: Task) -> CaseSource:
        if (
            source := task.grid if isinstance(task.grid, str | Path) else id(task.grid)
        ) not in grids:
            grids[source] = grid_digest(load_grid(task.grid))
        key, name = (
            digest(vars(task) | {"grid": grids[source]}),
            Text("The task {name}", name=task.name),
        )
        return CaseSource(task.name, key, lambda: pickled(task, name))

    return [*map(case, tasks)]


def require_few_enough(count: int) -> None:
    if not 1 <= count <= MAX_CASES:
        raise InputError(
            "An evaluation has 1 to {most:,} cases, not {count:,}. Set the limit within that.",
            most=MAX_CASES,
            count=count,
        )


def grid_digest(net: Any) -> str:
    """Returns a key of the grid's elements, their names and costs, and its profiles."""
    tables = [*(net.get("profiles") or {}).values(), net.poly_cost, net.pwl_cost.astype(str)]
    tables += [net[name].name.astype(str) for name in ("bus", "line", "load", "switch")]
    return digest(
        fingerprint(net), [int(pd.util.hash_pandas_object(t).sum()) for t in tables if len(t)]
    )
