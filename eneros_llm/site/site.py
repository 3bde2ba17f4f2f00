"""`Site`: one grid, its record and its graphs."""

import logging
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack
from uuid import UUID

from langchain_core.language_models import BaseChatModel

from eneros_llm.agents import Agent
from eneros_llm.concurrency import Clock
from eneros_llm.domain import (
    AuditEntry,
    Changes,
    InputError,
    Pending,
    Proposal,
    Ref,
    Replay,
    Run,
    Scenario,
    Tag,
    checked,
    validated,
)
from eneros_llm.gate.judge import check_names
from eneros_llm.grid import GridSource, Snapshot
from eneros_llm.ledger import AuditCheck
from eneros_llm.messaging import Bus
from eneros_llm.orchestration import (
    FlowBase,
    Graph,
    Progress,
    RunManager,
    by_name,
    harmless,
    off_loop,
    refuse_inside_a_step,
)
from eneros_llm.rules import describe_live_tag, live_tags
from eneros_llm.runtime import Supervisor, one_per
from eneros_llm.site.extensions import load_all
from eneros_llm.site.opening import PathLike, SiteSpec, choose, open_services
from eneros_llm.site.server_access import ServerAccess
from eneros_llm.site.team import Team
from eneros_llm.tools import BUILT_IN_TOOLS, Tool, Toolbox, ToolContext
from eneros_llm.workflows import built_in_workflows

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

log = logging.getLogger(__name__)


class RunOptions(TypedDict, total=False):
    approve: bool
    progress: Progress | None


def site_tools(choice: SiteSpec) -> Toolbox:
    own = load_all(choice.settings.site.tools, choice.home, Tool, "function with @tool")
    return Toolbox([*BUILT_IN_TOOLS, *own])


class Site:
    def __init__(
        self, choice: SiteSpec, model: BaseChatModel | None = None, clock: Clock | None = None
    ) -> None:
        """Use `Site.open`."""
        listed, home = choice.settings.site, choice.home
        self.tools = site_tools(choice)
        self.agents = Team(self.tools, load_all(listed.agents, home, Agent, "agent"))
        own = load_all(listed.workflows, home, FlowBase, "named workflow")
        flows = by_name([*built_in_workflows(choice.settings), *own])
        self._services = open_services(choice, self.tools, model, clock)
        self._runs = RunManager(self._services, flows, self.agents.chat)
        self.memory, self.clock = self._services.memory, self._services.clock
        self.bus, self.shared = Bus(self._services.exchange), self._services.shared

    @classmethod
    @checked
    def open(
        cls,
        config: PathLike | None = None,
        *,
        grid: GridSource | None = None,
        state: PathLike | None = None,
        model: BaseChatModel | None = None,
        tenant: str | None = None,
        clock: Clock | None = None,
    ) -> Self:
        """Open a configuration's site, or a grid: a network's name, a path or a pandapowerNet.

        A `grid` without a `state` folder is a scratch copy that leaves nothing behind. A `model`
        takes the place of `[llm] model`. A `tenant` shares nothing but code with any other.
        """
        return cls(choose(config, grid, state, tenant), model, clock)

    def close(self) -> None:
        if relay := self._services.exchange.relay:
            relay.close()
        self.memory.close()
        self._services.checkpoints.close()
        self._services.ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Runs

    @checked
    def run(
        self,
        workflow: str | FlowBase,
        input: Mapping[str, Any] | None = None,
        *,
        approve: bool = False,
        progress: Progress | None = None,
    ) -> Run:
        """`approve` answers each approval with yes. `progress` hears each event."""
        return self._runs.runner(workflow).start({} if input is None else input, approve, progress)

    @checked
    def act(
        self,
        changes: Changes | Proposal,
        *,
        allow_outage: bool = False,
        allow_tradeoff: bool = False,
        approve: bool = False,
        progress: Progress | None = None,
    ) -> Run:
        """Propose changes as the operator."""
        proposal = self._well_formed(changes)
        command = {
            "changes": proposal.changes,
            "allow_outage": allow_outage or proposal.allow_outage,
            "allow_tradeoff": allow_tradeoff or proposal.allow_tradeoff,
            "tags": proposal.tags,
        }
        return self.run("act", command, approve=approve, progress=progress)

    @checked
    def ask(
        self,
        request: str,
        *,
        thread: str | int | UUID | None = None,
        allow_outage: bool = False,
        approve: bool = False,
        progress: Progress | None = None,
    ) -> Run:
        """Ask or command in English or Chinese. The same `thread` goes on with a conversation."""
        name = None if thread is None else str(thread)
        return self._runs.runner("chat").say(request, name, allow_outage, approve, progress)

    @checked
    async def arun(
        self,
        workflow: str | FlowBase,
        input: Mapping[str, Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> Run:
        return await off_loop(lambda: self.run(workflow, input, **options))

    @checked
    async def aact(
        self,
        changes: Changes | Proposal,
        *,
        allow_outage: bool = False,
        allow_tradeoff: bool = False,
        **options: Unpack[RunOptions],
    ) -> Run:
        return await off_loop(
            lambda: self.act(
                changes, allow_outage=allow_outage, allow_tradeoff=allow_tradeoff, **options
            )
        )

    @checked
    async def aask(
        self,
        request: str,
        *,
        thread: str | int | UUID | None = None,
        allow_outage: bool = False,
        **options: Unpack[RunOptions],
    ) -> Run:
        return await off_loop(
            lambda: self.ask(request, thread=thread, allow_outage=allow_outage, **options)
        )

    @checked
    def graph(self, workflow: str | FlowBase, *, checkpoints: bool = True) -> Graph:
        """The compiled graph. LangGraph's server brings its own checkpoints, and refuses ours."""
        graph = self._runs.runner(workflow).graph
        return graph if checkpoints else Graph.of(graph.builder.compile(name=graph.name))

    def pending(self) -> list[Pending]:
        """The permits that wait for an answer, oldest first."""
        return self._services.pending()

    @checked
    def approve(self, id: str, *, approve: bool = False, progress: Progress | None = None) -> Run:
        """Approve one permit and go on with its run. `approve` covers the run's later permits."""
        return self._runs.answer(id, yes=True, approve=approve, progress=progress)

    @checked
    def decline(self, id: str, *, progress: Progress | None = None) -> Run:
        return self._runs.answer(id, yes=False, approve=False, progress=progress)

    @checked
    def resume(self, *, approve: bool = False, progress: Progress | None = None) -> list[Run]:
        """Take each unfinished run as far as it can go."""
        return self._runs.resume(approve=approve, progress=progress)

    # Supervision

    @checked
    def supervise(
        self,
        agents: Agent | Iterable[Agent] | None = None,
        *,
        approve: bool = False,
        progress: Progress | None = None,
        replay: Replay | None = None,
    ) -> Supervisor:
        """For `async with`: runs the agents, or else the site's own. Takes `run`'s options."""
        team = self.agents if agents is None else agents
        team = team if isinstance(team, Iterable) else [team]
        return Supervisor(self._services, self._runs, team, approve, harmless(progress), replay)

    @checked
    def agent_per(self, kind: Literal["feeder", "bus"], agent: Agent | type[Agent]) -> list[Agent]:
        """One for each feeder or bus, with its name, position and jurisdiction set to match."""
        return one_per(kind, agent, self._services)

    # Looking

    def snapshot(self) -> Snapshot:
        return self._services.gateway.snapshot()

    @checked
    def call(self, name: str, /, **arguments: Any) -> Any:
        """A tool's result. Nothing changes: a planner's proposal is returned, not sent."""
        return self._context().call(name, **arguments)

    def langchain_tools(self) -> "list[BaseTool]":
        return [each.for_langchain(self._context) for each in self.tools]

    def export(self) -> Any:
        """A copy of the grid now, as a pandapowerNet."""
        return self.snapshot().export()

    @checked
    def audit(self, *, run: str | None = None, last: int | None = None) -> list[AuditEntry]:
        with self._services.ledger.transaction(write=False) as tx:
            return tx.entries(run, last)

    def verify_audit(self) -> AuditCheck:
        with self._services.ledger.transaction(write=False) as tx:
            return tx.verify()

    # The control room's own entries

    def tags(self) -> list[Tag]:
        return list(self.snapshot().status.tags)

    @checked
    def tag(self, element: Ref | str, reason: str) -> str | None:
        """A tagged device does not move, and a tagged line's or bus's zone is not energised.

        If that line or bus is live, the warning that says so is logged and returned.
        """
        given = {"element": element, "reason": reason, "by": self._services.operator()}
        self._services.gateway.tag(tag := validated(Tag, given, "Tag"))
        if not live_tags(self.snapshot(), [tag]):
            return None
        log.warning("%s.", warning := describe_live_tag(tag.element))
        return warning

    @checked
    def untag(self, *elements: Ref | str) -> None:
        self._services.gateway.untag(_refs(elements), self._services.operator())

    @checked
    def fault(self, element: Ref | str, *, stuck: Iterable[Ref | str] = ()) -> list[Ref]:
        """Let a fault befall the simulated plant, and return the breakers that trip."""
        refuse_inside_a_step()
        scenario = validated(Scenario, {"fault": element, "stuck": stuck}, "The fault")
        trips: list[Any] = []
        self._services.simulator.suffer(scenario, None, self._services.operator(), trips.append)
        return [change.ref for trip in trips for change in trip.changes]

    @checked
    def repair(self, *elements: Ref | str) -> None:
        """Report faults cleared or stuck switches freed. Nothing is switched."""
        self._services.simulator.repair(_refs(elements), self._services.operator())

    def _well_formed(self, changes: Changes | Proposal) -> Proposal:
        proposal = Proposal.of(changes)
        if not proposal.changes:
            raise InputError("There is nothing to propose. Give at least one change.")
        check_names(self.snapshot(), proposal)
        return proposal

    def _context(self) -> ToolContext:
        return ToolContext(self._services.for_agents).at(self.snapshot())


def access_to(site: Site) -> ServerAccess:
    """What servers and reports need of a site. It is no method, as it is not for users."""
    return ServerAccess(site._services, site._runs, site._well_formed)


def _refs(elements: Iterable[Ref | str]) -> list[Ref]:
    return list(dict.fromkeys(map(Ref.parse, elements)))
