"""A site's agents: those that `eneros up` runs, and that take part in chat."""

from collections.abc import Iterable, Iterator

from eneros_llm.agents import (
    Agent,
    CoordinationAgent,
    DispatchAgent,
    EmergencyAgent,
    ForecastAgent,
    MaintenanceAgent,
    OptimalAgent,
    TradingAgent,
    proposer_of,
)
from eneros_llm.domain import InputError, checked, suggest
from eneros_llm.orchestration import FlowBase, Team
from eneros_llm.tools import Toolbox
from eneros_llm.workflows import Chat, TeamChat


class SiteAgents:
    """A site's agents, as `site.agents`: the built-in ones and its own."""

    def __init__(self, tools: Toolbox, own: Iterable[Agent], without: Iterable[str] = ()) -> None:
        self._tools = tools
        self._built_in: tuple[Agent, ...] = (
            EmergencyAgent(),
            OptimalAgent(),
            DispatchAgent(),
            TradingAgent(),
            ForecastAgent(),
            MaintenanceAgent(),
            CoordinationAgent(),
        )
        self._agents = [*self._built_in]
        self._team: Team | None = None
        self._built: tuple[int, FlowBase] | None = None
        for name in dict.fromkeys(without):
            self.remove(name)
        for agent in own:
            self.add(agent)

    @checked
    def add(self, agent: Agent) -> None:
        """Add an agent. With a `role` it also joins chat, with the site's `tools` or its own.

        Raises:
            InputError: Another agent has its name. To replace that one, `remove` it first.
        """
        if (name := proposer_of(agent).name) in [each.name for each in self._agents]:
            raise InputError("Two agents are called {name!r}. Rename one.", name=name)
        Chat([each for each in (*self._agents, agent) if each.role], self._tools, self._built_in)
        self._agents.append(agent)
        self._built = None

    @checked
    def remove(self, name: str) -> None:
        """Leave an agent out of chat and supervision. Workflows that have it as a step keep it.

        Raises:
            InputError: No agent has that name.
        """
        if name not in (names := [each.name for each in self._agents]):
            hint = suggest(name, names)
            raise InputError("No agent is called {name!r:.60}. {hint}", name=name, hint=hint)
        del self._agents[names.index(name)]
        self._built = None

    @checked
    def use_for_chat(self, team: Team | None) -> None:
        """Let a team take each request of chat, in the place of these agents. None undoes that."""
        self._team, self._built = team, None

    def __iter__(self) -> Iterator[Agent]:
        return iter(self._agents)

    def chat(self) -> FlowBase:
        """Returns the chat flow, built again if its agents or the site's tools have changed."""
        if not self._built or self._built[0] != len([*self._tools]):
            speakers = [each for each in self._agents if each.role]
            flow = (
                TeamChat(self._team) if self._team else Chat(speakers, self._tools, self._built_in)
            )
            self._built = len([*self._tools]), flow
        return self._built[1]
