"""The common base of pipelines, DAGs and workflows, and the shape that each reduces to."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import BaseModel

from eneros_llm.domain import InputError, Proposer, suggest
from eneros_llm.orchestration.flows.tasks import Task, TaskMaker
from eneros_llm.tools import Toolbox

Result = Literal["success", "failed", "rejected"]

_NAME = re.compile(r"[^\W_][\w .-]{0,79}")
_RESERVED = re.compile(r"begin|finish|.*_(project|approve|execute|done|join)")
MAX_STEPS = 500


@dataclass(frozen=True)
class FlowShape:
    """The order of a flow's steps, which is all that the compiler needs beside their tasks."""

    first: Sequence[str]
    successors: Mapping[str, Sequence[str]]
    """Every step that may come straight after each step."""
    follow: Callable[[str, Mapping[str, Result]], Sequence[str]]
    """The steps that do come after one, given the results so far."""
    joins: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The steps that wait for several others to succeed."""
    conversational: bool = False
    """Its input and output are messages, and its steps may hand on to their successors."""


class FlowBase(ABC):
    """The base of `Pipeline`, `Dag` and `Workflow`: named steps, and their order."""

    def __init__(self, name: str | None = None, *, inputs: type[BaseModel] | None = None) -> None:
        self.name, self.inputs = name, inputs
        self.task_makers: dict[str, TaskMaker] = {}

    @abstractmethod
    def shape(self) -> FlowShape: ...

    def tasks(self, tools: Toolbox, appoint: Callable[[Proposer], Proposer]) -> dict[str, Task]:
        """Makes each step's task for a site, and those of its teams' specialists."""
        tasks = {name: make(tools) for name, make in self.task_makers.items()}
        for name, member in [each for task in tasks.values() for each in task.members.items()]:
            if tasks.setdefault(name, member) is not member:
                raise InputError("Two steps are called {name!r}. Rename one.", name=name)
        drafters = {name: task.proposer for name, task in tasks.items() if task.drafts}
        for name, task in tasks.items():
            if task.commits is not None and task.commits not in drafters:
                raise InputError(
                    "The step {name!r} commits {step!r}, which is no step with draft=True. {hint}",
                    name=name,
                    step=task.commits,
                    hint=suggest(task.commits, drafters),
                )
        return {
            name: replace(task, proposer=appoint(drafters.get(task.commits or "", task.proposer)))
            for name, task in tasks.items()
        }

    def _add(self, name: str, task: TaskMaker) -> None:
        require_step_name(name)
        if name in self.task_makers:
            raise InputError("Two steps are called {name!r}. Rename one.", name=name)
        if len(self.task_makers) >= MAX_STEPS:
            raise InputError("A workflow holds at most {most} steps. Split it.", most=MAX_STEPS)
        self.task_makers[name] = task


def require_step_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            "{name!r:.90} cannot name a step. Use up to 80 letters, digits, _ or -.", name=name
        )
    if _RESERVED.fullmatch(name):
        raise InputError(
            "The name {name!r} is kept for the compiler's own nodes. Choose another.", name=name
        )
