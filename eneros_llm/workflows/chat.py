"""A conversation with the domain agents."""

import copy
from collections.abc import Iterable, Mapping

from pydantic import BaseModel, StrictBool

from eneros_llm.agents import Agent, ReasoningAgent, Triage, proposer_of
from eneros_llm.orchestration import FlowBase, FlowShape, Result, task_maker
from eneros_llm.reasoning import Colleague
from eneros_llm.tools import Tool, Toolbox
from eneros_llm.workflows.fdir import fdir

_TRIAGE_ROLE = "Start on the operator's request with the right tool, or hand it to the right agent."
_FALLBACK_AGENT = "coordination"


class ChatParameters(BaseModel):
    allow_outage: StrictBool = False


class Chat(FlowBase):
    """The workflow in which `triage` hands a request to an agent. A fault leads into fdir."""

    def __init__(self, agents: Iterable[Agent], toolbox: Toolbox) -> None:
        super().__init__("chat", inputs=ChatParameters)
        self._healing = fdir()
        team = _reasoning_agents(agents, toolbox)
        colleagues = {a.name: Colleague(a.role, tuple(map(_name, a.tools))) for a in team}
        every_tool = {_name(each): each for agent in team for each in agent.tools}
        self._team = [*colleagues]
        for agent in (Triage("triage", _TRIAGE_ROLE, every_tool.values()), *team):
            agent.join_chat(colleagues, after_a_fault=self._healing.shape().first[0])
            is_triage = isinstance(agent, Triage)
            self._add(agent.name, task_maker(agent.name, agent, read_only=is_triage))
        for name, task in self._healing.task_makers.items():
            self._add(name, task)

    def shape(self) -> FlowShape:
        healing = self._healing.shape()

        def follow(step: str, results: Mapping[str, Result]) -> list[str]:
            return [*healing.follow(step, results)] if step in healing.successors else []

        hand_offs = {a: [*(b for b in self._team if b != a), *healing.first] for a in self._team}
        successors = {"triage": self._team, **hand_offs, **healing.successors}
        return FlowShape(["triage"], successors, follow, conversational=True)


def _reasoning_agents(agents: Iterable[Agent], toolbox: Toolbox) -> list[ReasoningAgent]:
    """Makes a reasoning agent of each agent. Tools that nobody lists go to one of them."""
    team = [_as_reasoning(agent) for agent in agents]
    tools = (each for agent in team for each in agent.tools)
    listed = {(toolbox[each] if isinstance(each, str) else each).name for each in tools}
    for agent in team:
        if agent.name == _FALLBACK_AGENT:
            agent.tools = (*agent.tools, *(t.name for t in toolbox if t.name not in listed))
    return team


def _as_reasoning(agent: Agent) -> ReasoningAgent:
    if isinstance(agent, ReasoningAgent):
        return copy.copy(agent)
    name, level, areas = proposer_of(agent).name, agent.authority, agent.jurisdiction
    return ReasoningAgent(name, agent.role, agent.tools, authority=level, jurisdiction=areas)


def _name(tool: str | Tool) -> str:
    return tool if isinstance(tool, str) else tool.name
