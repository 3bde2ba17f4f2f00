"""`Workflow`, the flow with branches, and the conditions that guard them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self, Unpack, get_args

from pydantic import BaseModel

from eneros_llm.domain import InputError, checked, suggest
from eneros_llm.orchestration.flows.base import FlowBase, FlowShape, Result
from eneros_llm.orchestration.flows.tasks import Action, StepOptions, TaskMaker, task_maker

_RESULTS: tuple[Result, ...] = get_args(Result)


@dataclass(frozen=True)
class Condition:
    """A test of how earlier steps have ended, which guards a branch. `Condition.on` makes one."""

    accepted: Mapping[str, frozenset[Result]]

    @classmethod
    @checked
    def on(cls, event: str, *others: str) -> "Condition":
        """True after any of the events: `STEP.success`, `STEP.failed` or `STEP.rejected`.

        A step has failed if it raised, said so itself, or had its proposal rejected or declined.

        Raises:
            InputError: An event is not written in that form.
        """
        accepted: dict[str, frozenset[Result]] = {}
        for each in (event, *others):
            step, _, word = str(each).rpartition(".")
            if not step or word not in _RESULTS:
                raise InputError(
                    "The condition {event!r} must end in .success, .failed or .rejected, "
                    "after the name of a step.",
                    event=each,
                )
            meant = {r for r in _RESULTS if r == word or (word, r) == ("failed", "rejected")}
            accepted[step] = accepted.get(step, frozenset()) | meant
        return cls(accepted)

    def holds(self, results: Mapping[str, Result]) -> bool:
        return any(results.get(step) in wanted for step, wanted in self.accepted.items())


class _Then:
    """Lets `then` start a branch when called on the class, and extend one when called on it."""

    def __get__(self, branch: "Branch | None", owner: "type[Branch]") -> "Callable[..., Branch]":
        return partial(self.then, branch or owner())

    @staticmethod
    @checked
    def then(
        branch: "Branch", name: str, action: Action, **options: Unpack[StepOptions]
    ) -> "Branch":
        branch.steps.append((name, task_maker(name, action, **options)))
        return branch


class Branch:
    """Steps in a row: `Branch.then("act", b).then("verify", c)`."""

    then = _Then()

    def __init__(self) -> None:
        self.steps: list[tuple[str, TaskMaker]] = []


class _Block(NamedTuple):
    condition: Condition | None
    steps: list[str]


class Workflow(FlowBase):
    """A flow of steps and branches, taken in the order written.

    A branch runs if its condition holds when its turn comes. A failure skips ahead to the first
    branch that asks about it, or else ends the run.

    Args:
        name: What the terminal and the audit call it.
        inputs: The model that validates what `ctx.input` holds.
    """

    @checked
    def __init__(self, name: str | None = None, *, inputs: type[BaseModel] | None = None) -> None:
        super().__init__(name, inputs=inputs)
        self._blocks: list[_Block] = []

    @checked
    def step(self, name: str, action: Action, **options: Unpack[StepOptions]) -> Self:
        """Add a step after all that has been added so far.

        Args:
            name: The step's name in reports and conditions.
            action: An agent or its method, a tool or its name, or a function of the context.
            **options: `arguments`, `by` and `read_only`; see `StepOptions`.

        Raises:
            InputError: The name is taken or reserved, or an option does not fit the action.
        """
        self._add(name, task_maker(name, action, **options))
        self._blocks.append(_Block(None, [name]))
        return self

    @checked
    def branch(self, condition: Condition, branch: Branch) -> Self:
        """Add steps that run only if the condition holds.

        Raises:
            InputError: The branch is empty, a name is taken, or a step to test is unknown.
        """
        if not branch.steps:
            raise InputError(
                'Write a branch as .branch(Condition.on("a.failed"), Branch.then("b", b)).'
            )
        for step in condition.accepted:
            if step not in self.task_makers:
                hint = suggest(step, self.task_makers)
                raise InputError(
                    "The condition names {step!r}, which is no earlier step. {hint}",
                    step=step,
                    hint=hint,
                )
        for name, task in branch.steps:
            self._add(name, task)
        self._blocks.append(_Block(condition, [name for name, _ in branch.steps]))
        return self

    def shape(self) -> FlowShape:
        ahead = {
            step: [_Block(None, block.steps[n + 1 :]), *self._blocks[b + 1 :]]
            for b, block in enumerate(self._blocks)
            for n, step in enumerate(block.steps)
        }

        def follow(step: str, results: Mapping[str, Result]) -> list[str]:
            for condition, steps in _candidate_blocks(step, results[step], ahead[step]):
                if not condition or condition.holds(results):
                    return steps[:1]
            return []

        successors = {
            step: list(dict.fromkeys(_possible_successors(step, block.condition, ahead[step])))
            for block in self._blocks
            for step in block.steps
        }
        return FlowShape(self._blocks[0].steps[:1], successors, follow)


def _candidate_blocks(step: str, result: Result, ahead: list[_Block]) -> Iterator[_Block]:
    """Yields the blocks that may come next: any after a success, its handlers after a failure."""
    for block in ahead:
        handles = block.condition and block.condition.holds({step: result})
        if block.steps and (result == "success" or handles):
            yield block


def _possible_successors(step: str, guard: Condition | None, ahead: list[_Block]) -> Iterator[str]:
    """Yields the steps that may follow one, without the branches that its own rules out."""
    known = dict(guard.accepted) if guard and len(guard.accepted) == 1 else {}
    for result in _RESULTS:
        known[step] = frozenset([result])
        for condition, steps in _candidate_blocks(step, result, ahead):
            asked = condition.accepted if condition else {}
            if not asked or any(known.get(name, wanted) & wanted for name, wanted in asked.items()):
                yield steps[0]
            if not asked or result in asked.get(step, ()):
                break
