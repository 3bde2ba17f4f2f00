"""`Workflow`, the flow with branches, and the conditions that guard them."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self, Unpack, get_args

from pydantic import BaseModel

from eneros_llm.agents import AgentContext, Outcome
from eneros_llm.concurrency import on_worker
from eneros_llm.domain import InputError, checked, suggest
from eneros_llm.i18n import Text, joined
from eneros_llm.orchestration.flows.base import FlowBase, FlowShape, Result
from eneros_llm.orchestration.flows.tasks import Action, StepOptions, TaskMaker, task_maker

MAX_ROUNDS = 100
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
    retries: frozenset[tuple[str, Result]] = frozenset()
    """The failures of a loop's steps that lead to its next round."""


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
        self._loops: dict[str, str] = {}
        """The step that each loop goes back to, by the step that closes it."""

    @checked
    def step(self, name: str, action: Action, **options: Unpack[StepOptions]) -> Self:
        """Add a step after all that has been added so far.

        Args:
            name: The step's name in reports and conditions.
            action: An agent or its method, a `Team`, a `Commit`, a tool or its name, a compiled
                graph, or a function of the context.
            **options: `arguments`, `by`, `read_only` and `draft`; see `StepOptions`.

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
        self._require_earlier(condition.accepted)
        for name, task in branch.steps:
            self._add(name, task)
        self._blocks.append(_Block(condition, [name for name, _ in branch.steps]))
        return self

    @checked
    def loop(
        self, back_to: str, until: Condition | Callable[[AgentContext], Any], *, max_rounds: int = 3
    ) -> Self:
        """Repeat the steps from `back_to` on, until a test holds. It adds the step `BACK_TO_loop`.

        A rejected proposal, or a failure of a step that `until` names, leads to the next round.
        Each round's steps see the reports of the round before.

        Args:
            back_to: The first step of the loop, which is not in a branch.
            until: A condition, or a plain function of the context that returns a flag.
            max_rounds: If the test fails this many times, the loop's step fails.

        Raises:
            InputError: A step is unknown, or `max_rounds` is not 1 to 100.
        """
        named = until.accepted if isinstance(until, Condition) else {}
        self._require_earlier([back_to, *named])
        at = next(n for n, block in enumerate(self._blocks) if back_to in block.steps)
        if self._blocks[at].condition:
            raise InputError("A loop cannot go back into the branch of {step!r}.", step=back_to)
        if not 1 <= max_rounds <= MAX_ROUNDS:
            raise InputError("A loop has 1 to {most} rounds.", most=MAX_ROUNDS)
        if inspect.iscoroutinefunction(until):
            raise InputError("`until` must be a plain function. Remove `async`.")
        name, body = f"{back_to}_loop", [step for each in self._blocks[at:] for step in each.steps]
        failures: list[tuple[str, Result]] = [(step, "rejected") for step in body]
        failures += [(step, "failed") for step in body if step in named]
        blocks = [*self._blocks, _Block(None, [name], frozenset(failures))]
        loop = _Loop(name, body, until, max_rounds, _follower(blocks))
        make = task_maker(name, loop.decide, read_only=True)
        self._add(name, lambda tools: replace(make(tools), repeats=tuple(body)))
        self._blocks, self._loops[name] = blocks, back_to
        return self

    def shape(self) -> FlowShape:
        ahead = _blocks_ahead(self._blocks)
        successors = {
            step: list(dict.fromkeys(_possible_successors(step, block.condition, ahead[step])))
            for block in self._blocks
            for step in block.steps
        }
        for name, back_to in self._loops.items():
            successors[name].append(back_to)
        return FlowShape(self._blocks[0].steps[:1], successors, _follower(self._blocks))

    def _require_earlier(self, steps: Iterable[str]) -> None:
        for step in steps:
            if step not in self.task_makers:
                hint = suggest(step, self.task_makers)
                raise InputError(
                    "The condition names {step!r}, which is no earlier step. {hint}",
                    step=step,
                    hint=hint,
                )


@dataclass(frozen=True)
class _Loop:
    """The step that closes a loop, and decides whether there is another round."""

    name: str
    body: list[str]
    until: Condition | Callable[[AgentContext], Any]
    max_rounds: int
    follow: Callable[[str, Mapping[str, Any]], list[str]]

    async def decide(self, ctx: AgentContext) -> Outcome:
        results: Mapping[str, Any] = ctx.step_info.results
        rounds = ctx.earlier["rounds"] + 1 if ctx.earlier.get("goes_back") else 1
        failed = (step for step in self.body if results.get(step, "success") != "success")
        cut_short = [step for step in failed if self.follow(step, results) == [self.name]]
        if isinstance(until := self.until, Condition):
            is_over = until.holds(results)
        else:  # it would read the reports of steps that this round has skipped
            is_over = not cut_short and await on_worker(lambda: until(ctx))
        if is_over:
            return Outcome(report={"rounds": rounds})
        if rounds < self.max_rounds:
            return Outcome(report={"rounds": rounds, "goes_back": True}, hand_to=self.body[0])
        why = Text("The loop from {step} did not end in {n} rounds.", step=self.body[0], n=rounds)
        last = next((ctx.reports[s]["summary"] for s in reversed(self.body) if s in results), "")
        return Outcome.fail(joined((why, last)), {"rounds": rounds})


def _blocks_ahead(blocks: list[_Block]) -> dict[str, list[_Block]]:
    return {
        step: [_Block(None, block.steps[n + 1 :]), *blocks[b + 1 :]]
        for b, block in enumerate(blocks)
        for n, step in enumerate(block.steps)
    }


def _follower(blocks: list[_Block]) -> Callable[[str, Mapping[str, Result]], list[str]]:
    ahead = _blocks_ahead(blocks)

    def follow(step: str, results: Mapping[str, Result]) -> list[str]:
        for block in _candidate_blocks(step, results[step], ahead[step]):
            if not block.condition or block.condition.holds(results):
                return block.steps[:1]
        return []

    return follow


def _candidate_blocks(step: str, result: Result, ahead: list[_Block]) -> Iterator[_Block]:
    """Yields the blocks that may come next: any after a success, its handlers after a failure."""
    for block in ahead:
        is_asked_about = block.condition and block.condition.holds({step: result})
        handles = is_asked_about or (step, result) in block.retries
        if block.steps and (result == "success" or handles):
            yield block


def _possible_successors(step: str, guard: Condition | None, ahead: list[_Block]) -> Iterator[str]:
    """Yields the steps that may follow one, without the branches that its own rules out."""
    known = dict(guard.accepted) if guard and len(guard.accepted) == 1 else {}
    for result in _RESULTS:
        known[step] = frozenset([result])
        for condition, steps, _ in _candidate_blocks(step, result, ahead):
            asked = condition.accepted if condition else {}
            if not asked or any(known.get(name, wanted) & wanted for name, wanted in asked.items()):
                yield steps[0]
            if not asked or result in asked.get(step, ()):
                break
