"""Finds the team that a name means, and has any kind of team do a task on a site."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.types import Command

from eneros_llm.agents import Agent, OptimalAgent
from eneros_llm.domain import InputError, Replay, Run, suggest
from eneros_llm.evaluation.llm_teams import LLM_TEAMS
from eneros_llm.evaluation.tasks import Task
from eneros_llm.orchestration import FlowBase, Pipeline
from eneros_llm.site import Site

BASELINES = ("builtin", "nothing")
CHAT = "chat"

_POLL_SECS = 300


class TeamRaisedError(Exception):
    """One of a team's agents raised, and the framework caught it."""


def require_team(name: str, team: object) -> None:
    """Raises an InputError unless the team is of a kind that can be given a task."""
    if isinstance(team, Runnable):
        raise InputError(
            "The team {name} is a graph that is built already, and each case has a new site. Give "
            "a function that takes the site and returns the graph.",
            name=name,
        )
    if not (isinstance(team, str | FlowBase | Agent) or _agents_in(team) or callable(team)):
        raise InputError(
            "{team!r:.60} is not a team. Give a name, a flow, an agent, a list of agents, or a "
            "function that takes the site.",
            team=team,
        )


def resolve(team: object, site: Site, task: Task) -> object:
    """Returns the flow, the agents or the function that a name means. None does nothing.

    Raises:
        InputError: No team has that name.
    """
    if not isinstance(team, str):
        return team
    if team == "builtin":
        return resolve(task.builtin or _default_builtin(site, task), site, task)
    named: dict[str, Any] = {agent.name: agent for agent in site.agents}
    named |= {**LLM_TEAMS, **site.internals.runs.flows, CHAT: CHAT, "nothing": None}
    if team not in named:
        hint = suggest(team, [*named, "builtin"])
        raise InputError("No team is called {name!r:.60}. {hint}", name=team, hint=hint)
    return named[team](task) if named[team] in LLM_TEAMS.values() else named[team]


def _default_builtin(site: Site, task: Task) -> object:
    if isinstance(task.events, Replay):
        return [*site.agents]
    return "fdir" if task.events.fault else OptimalAgent()


def perform(team: object, site: Site, task: Task) -> str:
    """Has the team do the task, with a yes to each approval, and returns its reply."""
    if isinstance(team, type) and issubclass(team, Agent):
        team = team()
    if not isinstance(task.events, Replay):
        return _work(team, site, task)
    wakes_itself = isinstance(team, Agent) and (team.interval or team.subscribes)
    agents = [team] if isinstance(team, Agent) and wakes_itself else _agents_in(team)
    work = None if agents or team is None else lambda: _work(team, site, task)
    return asyncio.run(_replay(work, agents, site, task))


def _work(team: object, site: Site, task: Task) -> str:
    if callable(team) and not isinstance(team, Runnable):
        wants_words = "instruction" in inspect.signature(team).parameters
        made = team(site, **{"instruction": task.instruction} if wants_words else {})
        team = asyncio.run(made) if inspect.iscoroutine(made) else made
        if isinstance(team, str):
            return _approve_the_rest(site, team)
    if agents := [team] if isinstance(team, Agent) else _agents_in(team):
        flow = Pipeline()
        for agent in agents:
            flow.stage(agent)
        team = flow
    if isinstance(team, FlowBase):
        takes_it = not team.inputs or "request" in team.inputs.model_fields
        team = site.run(team, {"request": task.instruction} if takes_it else {}, approve=True)
    elif isinstance(team, str):
        team = site.ask(task.instruction, approve=True)
    elif isinstance(team, Runnable):
        return _approve_the_rest(site, asyncio.run(_converse(team, task.instruction)))
    return _approve_the_rest(site, _reply_of(team) if isinstance(team, Run) else "")


def _approve_the_rest(site: Site, reply: str) -> str:
    while waiting := site.pending():
        _reply_of(site.approve(waiting[0].id, approve=True))
    return reply


def _reply_of(run: Run) -> str:
    if run.status != "completed":
        for report in run.reports.values():
            if error := report.get("error"):
                raise TeamRaisedError(error)
    return run.answer or "\n".join(str(each.get("summary", "")) for each in run.reports.values())


async def _converse(agent: Runnable[Any, Any], instruction: str) -> str:
    """Gives a LangChain agent the instruction as a message, and answers its interrupts."""
    if isinstance(agent, Pregel):
        agent = agent.copy({"checkpointer": InMemorySaver()})
    thread: RunnableConfig = {"configurable": {"thread_id": "case"}}
    state = await agent.ainvoke({"messages": [("user", instruction)]}, thread)
    while isinstance(state, Mapping) and (asked := state.get("__interrupt__")):
        state = await agent.ainvoke(Command(resume={each.id: True for each in asked}), thread)
    last = (state.get("messages") or [""])[-1] if isinstance(state, Mapping) else state
    return str(getattr(last, "text", last or ""))


async def _replay(
    work: Callable[[], str] | None, agents: list[Agent], site: Site, task: Task
) -> str:
    """Supervises the agents through the replay, or calls `work` whenever the grid needs it."""
    assert isinstance(task.events, Replay)
    left, seen, reply = task.hours * 3600, -1, ""
    async with site.supervise(agents, approve=True, replay=task.events) as supervisor:
        while left > 0:
            grid = site.snapshot()
            if work and grid.revision != seen and (grid.violations or grid.unserved_mw):
                reply = await asyncio.to_thread(work)
            seen = site.snapshot().revision
            await supervisor.run_for(step := min(left, _POLL_SECS) if work else left)
            left -= step
    for health in supervisor.health().values():
        if health.state == "failed" or health.restarts:
            raise TeamRaisedError(f"{health.name}: {health.last_error}")
    return reply


def _agents_in(team: object) -> list[Agent]:
    members = [*team] if isinstance(team, list | tuple) else []
    return members if all(isinstance(each, Agent) for each in members) else []
