"""A site's own agents: those that `eneros up` runs, and that take part in chat."""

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
from eneros_llm.domain import InputError, checked
from eneros_llm.tools import Toolbox
from eneros_llm.workflows import Chat


class Team:
    """A site's agents, as `site.agents`: the built-in ones and its own."""

    def __init__(self, tools: Toolbox, own: Iterable[Agent]) -> None:
        self._tools = tools
        self._agents: list[Agent] = [
            EmergencyAgent(),
            OptimalAgent(),
            DispatchAgent(),
            TradingAgent(),
            ForecastAgent(),
            MaintenanceAgent(),
            CoordinationAgent(),
        ]
        self._built: tuple[int, Chat] | None = None
        for agent in own:
            self.add(agent)

    @checked
    def add(self, agent: Agent) -> None:
        """Add an agent. With a `role` it also joins chat, with the site's `tools` or its own.

        Raises:
            InputError: Another agent has its name.
        """
        if (name := proposer_of(agent).name) in [each.name for each in self._agents]:
            raise InputError("Two agents are called {name!r}. Rename one.", name=name)
        self._built = self._build([*self._agents, agent])
        self._agents.append(agent)

    def __iter__(self) -> Iterator[Agent]:
        return iter(self._agents)

    def chat(self) -> Chat:
        """Returns the chat flow, built again if a tool has been added since."""
        if not self._built or self._built[0] != len([*self._tools]):
            self._built = self._build(self._agents)
        return self._built[1]

    def _build(self, agents: list[Agent]) -> tuple[int, Chat]:
        return len([*self._tools]), Chat([each for each in agents if each.role], self._tools)
