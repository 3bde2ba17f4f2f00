"""`Team`, a lead over specialists."""

from collections.abc import Iterable
from dataclasses import replace

from pydantic import BaseModel

from eneros_llm.agents import Agent, ReasoningAgent, name_of
from eneros_llm.domain import InputError, checked
from eneros_llm.orchestration.flows.base import FlowBase, FlowShape, require_step_name
from eneros_llm.orchestration.flows.tasks import StepKind, StepOptions, Task, TaskMaker, task_maker
from eneros_llm.tools import Toolbox

MAX_SPECIALISTS = 50


class Team(FlowBase, StepKind):
    """A lead who gives tasks to specialists, reads their results and answers for the whole.

    It can be run as a workflow, be a step of one, or be the site's chat. Each member is a step of
    its own, with its own authority and the gate behind it.

    Args:
        lead: The agent that gets the request.
        specialists: The agents to whom it can delegate. Each needs a `role`.
        name: What the terminal and the audit call it.
        inputs: The model that validates what `ctx.input` holds.

    Raises:
        InputError: There is no specialist, one has no role, or two members have one name.
    """

    @checked
    def __init__(
        self,
        lead: ReasoningAgent,
        specialists: Iterable[Agent],
        *,
        name: str | None = None,
        inputs: type[BaseModel] | None = None,
    ) -> None:
        super().__init__(name, inputs=inputs)
        self.lead, self.specialists = lead, tuple(specialists)
        if not 0 < len(self.specialists) <= MAX_SPECIALISTS:
            raise InputError("A team has 1 to {most} specialists.", most=MAX_SPECIALISTS)
        names = [name_of(each) for each in (lead, *self.specialists)]
        for member, agent in zip(names, (lead, *self.specialists), strict=True):
            require_step_name(member)
            if names.count(member) > 1:
                raise InputError("Two agents are called {name!r}. Rename one.", name=member)
            if not agent.role:
                raise InputError(
                    "The specialist {name!r} needs a `role`, so that the lead knows what to ask.",
                    name=member,
                )
        self._add(lead.name, self._maker("", {}))

    def shape(self) -> FlowShape:
        return FlowShape([self.lead.name], {self.lead.name: []}, lambda *_: [])

    def as_step(self, name: str, options: StepOptions) -> TaskMaker:
        if others := options.keys() - {"read_only"}:
            raise InputError(
                "The step {name!r} is a team, so it takes no `{key}`.", name=name, key=min(others)
            )
        return self._maker(f"{name}.", options)

    def _maker(self, prefix: str, options: StepOptions) -> TaskMaker:
        def as_member(agent: Agent) -> TaskMaker:
            make = task_maker(name_of(agent), agent, **options)
            sends = (*agent.protocols.requests,) if isinstance(agent, ReasoningAgent) else ()
            return lambda tools: replace(make(tools), role=agent.role, requests=sends)

        lead = as_member(self.lead)
        members = {prefix + name_of(each): as_member(each) for each in self.specialists}

        def make(tools: Toolbox) -> Task:
            return replace(lead(tools), members={n: each(tools) for n, each in members.items()})

        return make
