"""A conversation with the site's agents, or with a team."""

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence

from pydantic import BaseModel, StrictBool

from eneros_llm.agents import Agent, ChatPlace, ReasoningAgent, Triage, name_of, proposer_of
from eneros_llm.orchestration import FlowBase, FlowShape, Result, Team, task_maker
from eneros_llm.reasoning import Colleague
from eneros_llm.tools import Toolbox
from eneros_llm.workflows.fdir import fdir

_TRIAGE_ROLE = "Start on the operator's request with the right tool, or hand it to the right agent."
_FALLBACK_AGENT = "coordination"


class ChatParameters(BaseModel):
    allow_outage: StrictBool = False


class _Conversation(FlowBase):
    """A flow that takes and gives messages, and in which a reported fault leads into fdir."""

    _hand_offs: Mapping[str, Sequence[str]]
    """The agents to whom each can hand the request. The first gets it from the operator."""

    def __init__(self) -> None:
        super().__init__("chat", inputs=ChatParameters)
        healing = fdir()
        self._healing = healing.shape()
        self._healing_tasks = healing.task_makers

    def _add_healing(self) -> None:
        for name, task in self._healing_tasks.items():
            self._add(name, task)

    def shape(self) -> FlowShape:
        healing = self._healing

        def follow(step: str, results: Mapping[str, Result]) -> list[str]:
            return [*healing.follow(step, results)] if step in healing.successors else []

        successors = {**self._hand_offs, **healing.successors}
        return FlowShape([*self._hand_offs][:1], successors, follow, conversational=True)


class Chat(_Conversation):
    """The conversation in which `triage` hands a request to the agent that has the right tool."""

    def __init__(
        self, agents: Iterable[Agent], toolbox: Toolbox, built_in: Collection[Agent]
    ) -> None:
        super().__init__()
        team = [_as_reasoning(agent, is_built_in=agent in built_in) for agent in agents]
        listed = {name for agent in team for name in agent.tools_from(toolbox)}
        listed |= {str(name) for agent in built_in for name in agent.tools}
        for agent in team:
            if agent.name == _FALLBACK_AGENT:  # it gets the tools that nobody lists
                agent.tools = (*agent.tools, *(t.name for t in toolbox if t.name not in listed))
        colleagues = {
            each.name: Colleague(
                proposer_of(each), each.role, each.tools_from(toolbox), each.is_built_in
            )
            for each in team
        }
        every_tool = {n: tool for each in colleagues.values() for n, tool in each.tools.items()}
        names, healing = {a.name: a.is_built_in for a in team}, self._healing.first
        place = ChatPlace(names, healing[0], colleagues)
        triage = Triage("triage", _TRIAGE_ROLE, every_tool.values())
        for agent in (triage, *team):
            step = task_maker(agent.name, agent.in_chat(place), read_only=agent is triage)
            self._add(agent.name, step)
        onwards = {a: [*(b for b in names if b != a), *healing] for a in names}
        self._hand_offs = {triage.name: [*names], **onwards}
        self._add_healing()


class TeamChat(_Conversation):
    """The conversation in which a team's lead gets each request that names no specialist."""

    def __init__(self, team: Team) -> None:
        super().__init__()
        speakers = (a for a in (team.lead, *team.specialists) if isinstance(a, ReasoningAgent))
        place = ChatPlace({each.name: False for each in speakers}, self._healing.first[0])
        members = (
            a.in_chat(place) if isinstance(a, ReasoningAgent) else a for a in team.specialists
        )
        for name, task in Team(team.lead.in_chat(place), members).task_makers.items():
            self._add(name, task)
        self._hand_offs = {team.lead.name: self._healing.first}
        self._add_healing()


def _as_reasoning(agent: Agent, *, is_built_in: bool) -> ReasoningAgent:
    """Returns an agent of its own for chat, with a model in the place of any rule."""
    if isinstance(agent, ReasoningAgent):
        return copy.copy(agent)
    made = ReasoningAgent(
        name_of(agent),
        agent.role,
        agent.tools,
        authority=agent.authority,
        jurisdiction=agent.jurisdiction,
        position=agent.position,
        autonomous=agent.autonomous,
    )
    made.is_built_in = is_built_in
    return made
