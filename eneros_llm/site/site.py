"""`Site`: one grid, its record and its graphs."""

import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack
from uuid import UUID

from langchain_core.runnables import Runnable, RunnableConfig

from eneros_llm.agents import Agent, Seat, proposer_of
from eneros_llm.concurrency import Clock, run_in_thread
from eneros_llm.domain import (
    MAX_REASON,
    Area,
    AuditEntry,
    Authority,
    Changes,
    Earth,
    InputError,
    Instruction,
    Observation,
    Pending,
    Proposal,
    Ref,
    Release,
    Replay,
    Run,
    Scenario,
    SwitchingSchedule,
    Tag,
    checked,
    suggest,
    validated,
)
from eneros_llm.grid import GridSource, Snapshot
from eneros_llm.i18n import Text
from eneros_llm.ledger import AuditCheck
from eneros_llm.messaging import Bus
from eneros_llm.orchestration import (
    FlowBase,
    Graph,
    Progress,
    RunManager,
    Team,
    flows_by_name,
    guarded_progress,
    observed,
    refuse_inside_a_step,
)
from eneros_llm.rules import RuleSet, describe_live_tag, live_tags
from eneros_llm.runtime import Supervisor, one_per
from eneros_llm.site.agents import SiteAgents
from eneros_llm.site.extensions import load_all, load_rules
from eneros_llm.site.internals import SiteInternals
from eneros_llm.site.opening import PathLike, SiteSpec, find_site, open_services
from eneros_llm.site.schedules import schedules_of_run
from eneros_llm.site.telemetry import SiteTelemetry
from eneros_llm.site.telemetry_input import numbered
from eneros_llm.site.trail import audit_query, matching_entries
from eneros_llm.tools import Tool, Toolbox, ToolContext
from eneros_llm.tools.builtin import BUILT_IN_TOOLS
from eneros_llm.workflows import built_in_workflows

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

log = logging.getLogger(__name__)


class RunOptions(TypedDict, total=False):
    approve: bool
    progress: Progress | None
    config: RunnableConfig | None
    tokens: bool


def site_tools(spec: SiteSpec) -> Toolbox:
    own = load_all(spec.settings.site.tools, spec.home, Tool, Text("function with @tool"))
    return Toolbox([*BUILT_IN_TOOLS, *own])


class Site:
    """One grid with its ledger, its agents and its workflows, all behind one safety gate.

    Get one from `Site.open`, and close it, or use it in a `with` block. Any method raises an
    InputError for an argument of the wrong type, and a StateError if the ledger cannot be used.
    Its parts are `tools`, `rules`, `agents`, `memory`, `bus`, `shared` and `clock`.
    """

    def __init__(
        self, spec: SiteSpec, model: Runnable[Any, Any] | None = None, clock: Clock | None = None
    ) -> None:
        """Use `Site.open`."""
        listed, home = spec.settings.site, spec.home
        self.tools = site_tools(spec)
        self.rules = RuleSet(spec.settings.safety, load_rules(listed.rules, home))
        settings = spec.settings.model_copy(update={"safety": self.rules.safety})
        spec = replace(spec, settings=settings)
        agents = load_all(listed.agents, home, Agent, Text("agent"))
        self.agents = SiteAgents(self.tools, agents, listed.without_agents)
        own = load_all(listed.workflows, home, FlowBase, Text("named workflow"))
        flows = flows_by_name([*built_in_workflows(spec.settings), *own])
        if listed.chat:
            self.agents.use_for_chat(_team_named(listed.chat, flows))
        self._services = open_services(spec, self.tools, model, clock)
        self.rules.on_add = self._services.gate.bind_waiting_runs
        self._runs = RunManager(self._services, flows, self.agents.chat)
        self.internals = SiteInternals(self._services, self._runs)
        """For the framework's servers and reports. It is not part of the interface."""
        self._telemetry = SiteTelemetry(self._services, self._runs)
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
        model: Runnable[Any, Any] | None = None,
        tenant: str | None = None,
        clock: Clock | None = None,
    ) -> Self:
        """Open a configuration's site, or a grid.

        Args:
            config: The path of an `eneros.toml`.
            grid: A network's name, a path or a pandapowerNet.
            state: The folder of the ledger. A `grid` with none is a scratch copy that is not kept.
            model: A chat model in the place of `[llm] model`, also with retries or fallbacks.
            tenant: One of the site's tenants, which shares nothing but code with any other.
            clock: The site's time. By default it is the real time.

        Raises:
            InputError: The configuration or the grid is unusable, or `state` has another grid.
        """
        return cls(find_site(config, grid, state, tenant), model, clock)

    def close(self) -> None:
        """Release the ledger, the memory and the bus. Unfinished runs stay for `resume`."""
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
        config: RunnableConfig | None = None,
        tokens: bool = False,
    ) -> Run:
        """Run a workflow until it ends or waits for an approval. A rejection is its `status`.

        Args:
            workflow: A workflow, or its name.
            input: Its inputs, and a scenario's keys such as `fault`.
            approve: Whether to answer each approval with yes.
            progress: A function that gets each `Message` of the run as it happens.
            config: LangChain's `callbacks`, `tags` and `metadata`, for each model and tool call.
            tokens: Whether `progress` also gets models' words as they come, each a `Token`.

        Raises:
            InputError: No workflow has that name, or the input does not fit it.
        """
        with observed(config, tokens):
            runner = self._runs.runner(workflow)
            return runner.start({} if input is None else input, approve, progress)

    @checked
    def act(
        self,
        changes: Changes | Proposal,
        *,
        allow_outage: bool = False,
        allow_tradeoff: bool = False,
        approve: bool = False,
        progress: Progress | None = None,
        config: RunnableConfig | None = None,
        tokens: bool = False,
    ) -> Run:
        """Propose changes as the operator, and never for a model. The options are as in `run`.

        Args:
            changes: A `Proposal`, or dicts of `element`, `index`, `field` and `value`.
            allow_outage: Whether load may be left without supply, once that is approved.
            allow_tradeoff: Whether a limit may be broken to end a greater harm, once approved.

        Raises:
            InputError: There is no change, or one names nothing that can be set.
        """
        proposal = self.internals.to_proposal(changes)
        command = {
            "changes": proposal.changes,
            "allow_outage": allow_outage or proposal.allow_outage,
            "allow_tradeoff": allow_tradeoff or proposal.allow_tradeoff,
            "earths": proposal.earths,
            "tags": proposal.tags,
            "reason": proposal.reason[:MAX_REASON],
        }
        with observed(config, tokens):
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
        config: RunnableConfig | None = None,
        tokens: bool = False,
    ) -> Run:
        """Ask or command in English or Chinese. The other options are as in `act`.

        Args:
            request: The operator's words. The reply is the result's `answer`.
            thread: A conversation's name. The same one goes on with that conversation.
        """
        name = None if thread is None else str(thread)
        with observed(config, tokens):
            return self._runs.runner("chat").say(request, name, allow_outage, approve, progress)

    @checked
    async def arun(
        self,
        workflow: str | FlowBase,
        input: Mapping[str, Any] | None = None,
        **options: Unpack[RunOptions],
    ) -> Run:
        """`run`, as a coroutine."""
        return await run_in_thread(lambda: self.run(workflow, input, **options))

    @checked
    async def aact(
        self,
        changes: Changes | Proposal,
        *,
        allow_outage: bool = False,
        allow_tradeoff: bool = False,
        **options: Unpack[RunOptions],
    ) -> Run:
        """`act`, as a coroutine."""
        return await run_in_thread(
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
        """`ask`, as a coroutine."""
        return await run_in_thread(
            lambda: self.ask(request, thread=thread, allow_outage=allow_outage, **options)
        )

    @checked
    def graph(self, workflow: str | FlowBase, *, checkpoints: bool = True) -> Graph:
        """The workflow's compiled LangGraph graph.

        Args:
            checkpoints: Whether it uses the site's. LangGraph's server brings its own.
        """
        graph = self._runs.runner(workflow).graph
        return graph if checkpoints else Graph.of(graph.builder.compile(name=graph.name))

    @checked
    def seat(
        self,
        name: str,
        *,
        authority: Authority = "observer",
        jurisdiction: Collection[Area | Ref | str] | None = None,
        autonomous: bool = False,
        allow_outage: bool = False,
    ) -> Seat:
        """A seat at the gate for an agent or a graph of your own, which it knows as a model.

        Args:
            name: Its name in the audit, and under `[agents.NAME]`.
            authority: What it may do. An observer can change nothing.
            jurisdiction: What it may operate, such as `["gen:0"]`. None is the whole grid.
            autonomous: Whether its safe proposals run without approval.
            allow_outage: Whether it may propose to cut load off, which always needs approval.

        Raises:
            InputError: The name is empty, or the grid lacks a part of the jurisdiction.
        """
        if not name.strip():
            raise InputError("A seat needs a name, under which the audit lists its proposals.")
        if name.strip().casefold() in ("operator", self._services.local_user.casefold()):
            raise InputError(
                "The audit knows a person as {name!r}. Give the seat another name.", name=name
            )
        agent = Agent(name, authority=authority, jurisdiction=jurisdiction, autonomous=autonomous)
        return self._services.seat(proposer_of(agent), allow_outage)

    def pending(self) -> list[Pending]:
        """The permits that wait for an answer, oldest first."""
        return self._services.pending()

    @checked
    def approve(
        self,
        id: str,
        *,
        approve: bool = False,
        progress: Progress | None = None,
        config: RunnableConfig | None = None,
        tokens: bool = False,
    ) -> Run:
        """Approve one permit, and go on with its run.

        Args:
            id: The permit's, as in `run.pending.id`.
            approve: Whether to approve the run's later permits too.

        Raises:
            InputError: No permit with that id is waiting.
        """
        with observed(config, tokens):
            return self._runs.answer(id, yes=True, approve=approve, progress=progress)

    @checked
    def decline(self, id: str, *, progress: Progress | None = None) -> Run:
        """Decline a permit or an instruction, and go on with its run. It raises as `approve`."""
        return self._runs.answer(id, yes=False, approve=False, progress=progress)

    @checked
    def resume(
        self,
        *,
        approve: bool = False,
        progress: Progress | None = None,
        config: RunnableConfig | None = None,
        tokens: bool = False,
    ) -> list[Run]:
        """Take each unfinished run as far as it can go. The options are as in `run`."""
        with observed(config, tokens):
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
        """A supervisor, which runs agents inside `async with`. Other options are as in `run`.

        Args:
            agents: Those to run. By default they are the site's own.
            replay: The profiles and faults that befall the simulated plant meanwhile.
        """
        team = self.agents if agents is None else agents
        team = team if isinstance(team, Iterable) else [team]
        return Supervisor(
            self._services, self._runs, team, approve, guarded_progress(progress), replay
        )

    @checked
    def agent_per(self, kind: Literal["feeder", "bus"], agent: Agent | type[Agent]) -> list[Agent]:
        """An agent for each feeder or bus, with its name, position and jurisdiction to match."""
        return one_per(kind, agent, self._services)

    # Looking

    def snapshot(self) -> Snapshot:
        """The grid now, as agents see it. It does not change afterwards."""
        return self._services.gateway.snapshot()

    @checked
    def call(self, name: str, /, **arguments: Any) -> Any:
        """Call a tool by its name. Nothing changes: a planner's proposal is returned, not sent.

        Raises:
            InputError: No tool has that name, or the arguments do not fit it.
            ToolError: The tool's own code failed.
        """
        return self._context().call(name, **arguments)

    def langchain_tools(self) -> "list[BaseTool]":
        """The site's tools as LangChain's. Each call sees the grid as it is then."""
        return [each.for_langchain(self._context) for each in self.tools]

    def chat_model(self) -> Any:
        """The site's language model as a LangChain chat model, for an agent of your own."""
        return self._services.model.build()

    def export(self) -> Any:
        """A copy of the grid now, as a pandapowerNet."""
        return self.snapshot().export()

    @checked
    def audit(
        self,
        *,
        run: str | None = None,
        last: int | None = None,
        search: str = "",
        element: str | Ref | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> list[AuditEntry]:
        """The audit's entries, oldest first: all, those of one `run`, or only the `last` few.

        The other arguments choose whole runs, and entries that belong to no run.

        Args:
            search: Words in either language, names and ids, all of which a run must hold.
            element: Only its history, with that of its switches.
            since: Only what has an entry in or after this minute. With no zone, it is UTC.
            until: Only what has an entry in or before this minute.

        Raises:
            InputError: The search is too long, or the grid has no such element.
        """
        query = audit_query(self._services, search, element, since, until)
        return matching_entries(self._services, query, run, last)

    @checked
    def schedules(self, run: Run | str) -> list[SwitchingSchedule]:
        """A run's switching schedules: the operations that it made, and any that its steps wrote.

        Args:
            run: A run, or its id.

        Raises:
            InputError: No run has that id.
        """
        return schedules_of_run(
            self._services, self._runs.result(run) if isinstance(run, str) else run
        )

    def verify_audit(self) -> AuditCheck:
        """Check the audit's chain of hashes, and the stored grid and plant against it."""
        with self._services.ledger.transaction(write=False) as tx:
            return tx.verify()

    # The field

    @checked
    def observe(
        self,
        states: Iterable[Mapping[str, Any]] | None = None,
        measurements: Iterable[Mapping[str, Any]] | None = None,
        *,
        time: datetime | None = None,
        file: PathLike | None = None,
        progress: Progress | None = None,
    ) -> Observation:
        """Record what the field reports, as facts, and estimate the grid's state from the meters.

        With nothing given, it reads the `measurement` table of the grid's own file.

        Args:
            states: Dicts of `element`, `index`, `field`, `value` and perhaps `time`.
            measurements: Dicts of `element`, `quantity`, `value`, and perhaps `std` and `time`.
            time: That of the rows which have none. By default it is now.
            file: A table of more rows, as .csv or .xlsx.

        Raises:
            InputError: A row is malformed, names what the grid lacks, or is from the future. Then
                nothing is recorded.
        """
        is_filed = states is None and measurements is None
        rows = self._telemetry.rows_of(file) if file or is_filed else ([], [])
        return self._telemetry.observe(
            chain(numbered(states or (), lambda n: Text("State {n}", n=n)), rows[0]),
            chain(numbered(measurements or (), lambda n: Text("Measurement {n}", n=n)), rows[1]),
            time,
            progress,
        )

    def instructions(self) -> list[Instruction]:
        """In advisory mode, the order that people are to carry out, with its schedule."""
        return self._telemetry.instructions()

    # The control room's own entries

    def tags(self) -> list[Tag]:
        """The tags that hang now."""
        return list(self.snapshot().status.tags)

    @checked
    def tag(self, element: Ref | str, reason: str, *, crew: str = "") -> str | None:
        """Hang a tag, so that a device does not move, or a line's or bus's zone is not energised.

        If that line or bus is live, the warning that says so is logged and returned.

        Args:
            crew: Who holds it. By default that is whoever hangs it.

        Raises:
            InputError: The grid has no such element, or the reason is blank.
        """
        if not reason.strip():
            raise InputError("A tag needs a reason. Say what the work is, as in: cable jointing.")
        given = {
            "element": element,
            "reason": reason,
            "crew": crew,
            "by": self._services.operator(),
        }
        self._services.gateway.tag(tag := validated(Tag, given, Text("Tag")))
        self._telemetry.reconsider()
        if not live_tags(self.snapshot(), [tag]):
            return None
        log.warning(Text("{message}.", message=(warning := describe_live_tag(tag.element))))
        return warning

    @checked
    def untag(self, *elements: Ref | str, crew: str = "") -> None:
        """Lift one crew's tags from these elements. After an error, all still hang.

        Args:
            crew: Whose they are. It is needed only where several crews hold a tag.

        Raises:
            InputError: An element has no tag of that crew, or it is unclear whose is meant.
        """
        asked = Proposal(lifted_tags=_releases(elements, crew))
        self._services.gateway.clear(asked, self._services.operator())

    def earths(self) -> list[Earth]:
        """The earths that are on now."""
        return list(self.snapshot().status.earths)

    @checked
    def earth(
        self,
        *elements: Ref | str,
        crew: str = "",
        approve: bool = False,
        progress: Progress | None = None,
    ) -> Run:
        """Ask the gate to earth these elements. It rejects all unless each is dead and isolated.

        Args:
            crew: Who holds the earths. By default that is whoever applies them.

        Raises:
            InputError: No element is named, or one is no line, transformer, bus or unit.
        """
        person = self._services.operator()
        crew = crew.strip() or person
        earths = [
            validated(Earth, {"element": e, "crew": crew}, Text("Earth")) for e in _refs(elements)
        ]
        return self.act(Proposal(earths=tuple(earths)), approve=approve, progress=progress)

    @checked
    def unearth(self, *elements: Ref | str, crew: str = "") -> None:
        """Remove one crew's earths from these elements. After an error, all are still on.

        Args:
            crew: Whose they are. It is needed only where several crews hold an earth.

        Raises:
            InputError: As for `untag`, or another crew works under the earth.
        """
        asked = Proposal(removed_earths=_releases(elements, crew))
        self._services.gateway.clear(asked, self._services.operator())

    @checked
    def fault(self, element: Ref | str, *, stuck: Iterable[Ref | str] = ()) -> list[Ref]:
        """Let a fault befall the simulated plant, and return the breakers that trip.

        Args:
            element: A line, transformer or bus, or a unit that trips.
            stuck: Switches that will not move.

        Raises:
            InputError: The grid has no such element, or it cannot have a fault.
        """
        refuse_inside_a_step()
        scenario = validated(Scenario, {"fault": element, "stuck": stuck}, Text("The fault"))
        trips: list[Any] = []
        self._services.simulator.apply_fault(
            scenario, None, self._services.operator(), trips.append
        )
        return [change.ref for trip in trips for change in trip.changes]

    @checked
    def repair(self, *elements: Ref | str) -> None:
        """Report faults cleared or stuck switches freed. Nothing is switched."""
        self._services.simulator.repair(_refs(elements), self._services.operator())

    def _context(self) -> ToolContext:
        return ToolContext(self._services.for_agents).at(self.snapshot())


def _team_named(name: str, flows: Mapping[str, FlowBase]) -> Team:
    if not isinstance(team := flows.get(name), Team):
        teams = [key for key, flow in flows.items() if isinstance(flow, Team)]
        raise InputError(
            "[site] chat names {name!r:.60}, which is no Team in the files under [site] "
            "workflows. {hint}",
            name=name,
            hint=suggest(name, teams),
        )
    return team


def _refs(elements: Iterable[Ref | str]) -> list[Ref]:
    return list(dict.fromkeys(map(Ref.parse, elements)))


def _releases(elements: Iterable[Ref | str], crew: str) -> tuple[Release, ...]:
    given = ({"element": element, "crew": crew} for element in _refs(elements))
    return tuple(validated(Release, each, Text("The request")) for each in given)
