"""The routes that only look: tools, agents, the audit and metrics."""

from typing import Annotated, Any, Literal, Self

from anyio import to_thread
from fastapi import APIRouter, Body, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from eneros_llm.agents import proposer_of
from eneros_llm.domain import Alarm, AuditEntry, Authority, Bilingual, Sentence, Value
from eneros_llm.i18n import text_at
from eneros_llm.runtime.actors.health import Health
from eneros_llm.runtime.actors.standing_alarms import StandingAlarms, StoredSnapshot, cause_of_alarm
from eneros_llm.server.access import Caller, while_wanted
from eneros_llm.server.tokens import Holder
from eneros_llm.site import SiteInternals

router = APIRouter()

PAGE, LATEST_SEQ = 1000, 2**53


class ToolCard(Value):
    name: str
    kind: Literal["query", "planner"]
    description: str
    arguments: dict[str, Any]
    """Their JSON schema."""


class Entry(AuditEntry, Bilingual):
    actor: Sentence
    text: Sentence
    """The entry in a line."""

    @classmethod
    def of(cls, entry: AuditEntry) -> Self:
        return cls(**dict(entry) | {"actor": entry.shown_actor()}, text=entry.describe())


class AlarmEntry(Alarm):
    seq: int
    time: str

    @classmethod
    def of(cls, entry: AuditEntry) -> Self:
        text = text_at(entry.detail, "text")
        return cls(agent=entry.actor, text=text, seq=entry.seq, time=entry.time)


class Member(Bilingual):
    name: str
    role: Sentence
    authority: Authority
    priority: int
    health: Health | None
    """None unless this server supervises it."""


class TeamReport(Value):
    supervised: bool
    agents: list[Member]
    alarms: list[AlarmEntry]
    """The latest, and all that stand, oldest first."""
    standing: list[int]
    """The `seq` of each alarm whose cause lasts."""
    ended: list[int]
    """The `seq` of each that stood once. The rest tell of events, and never stood."""


@router.get("/me")
async def get_me(caller: Caller) -> Holder:
    """Whose token this is."""
    return Holder(name=caller.grant.name, level=caller.grant.level, tenant=caller.grant.tenant)


@router.get("/tools")
def list_tools(caller: Caller) -> list[ToolCard]:
    """Each tool, with the schema of its arguments."""
    return [
        ToolCard(
            name=each.name,
            kind="planner" if each.is_planner else "query",
            description=each.description,
            arguments=each.arguments.model_json_schema(),
        )
        for each in caller.site.tools
    ]


@router.post("/tools/{name}", response_model=dict[str, Any])
async def call_tool(
    name: str,
    caller: Caller,
    request: Request,
    arguments: Annotated[dict[str, Any] | None, Body()] = None,
) -> Response:
    """A tool's result. Nothing changes: a planner's proposal is returned, not sent."""
    result = await while_wanted(
        request, caller, name, lambda: caller.site.call(name, **arguments or {}).model_dump_json()
    )
    return Response(result, media_type="application/json")


@router.get("/agents")
async def get_agents(caller: Caller) -> TeamReport:
    """The site's agents, their health if this server supervises them, and the latest alarms."""
    internals, supervisor = caller.internals, caller.tenant.supervisor
    alarms, standing = await to_thread.run_sync(_alarms, internals)
    health = {} if supervisor is None else supervisor.health()
    agents = caller.site.agents if supervisor is None else [each.agent for each in supervisor]
    members = [
        Member(
            name=known.name,
            role=agent.role,
            authority=known.authority,
            priority=known.priority,
            health=health.get(known.name),
        )
        for agent in agents
        for known in [internals.services.appointed(proposer_of(agent))]
    ]
    return TeamReport(
        supervised=supervisor is not None,
        agents=members,
        alarms=[*map(AlarmEntry.of, alarms)],
        standing=sorted(standing),
        ended=[each.seq for each in alarms if each.seq not in standing and cause_of_alarm(each)],
    )


def _alarms(internals: SiteInternals) -> tuple[list[AuditEntry], set[int]]:
    """Returns the alarms to show, and the seq of each that stands."""
    latest, grid = internals.alarms(), StoredSnapshot(internals.services.gateway.network)
    with internals.services.ledger.transaction(write=False) as tx:
        standing = {entry.seq: entry for entry in StandingAlarms(tx, grid).entries}
    shown = {entry.seq: entry for entry in latest} | standing
    return [shown[seq] for seq in sorted(shown)], {*standing}


@router.get("/audit")
def get_audit(
    caller: Caller,
    after: Annotated[int | None, Query(ge=0, le=LATEST_SEQ, description="An entry's seq")] = None,
    last: Annotated[int | None, Query(ge=1, le=PAGE, description="Only the latest")] = None,
) -> list[Entry]:
    """Up to 1,000 entries, oldest first: the latest or, with `after` alone, those that follow."""
    internals = caller.internals
    if after is None or last:
        after = max(after or 0, internals.latest_entry() - (last or PAGE))
    return [*map(Entry.of, internals.entries(after, after + (last or PAGE)))]


async def get_metrics(caller: Caller) -> Response:
    """The caller's tenant, for Prometheus."""
    states: list[str] = [each.state for each in caller.tenant.supervisor or ()]
    text = await to_thread.run_sync(caller.tenant.metrics.scrape, states)
    return Response(text, media_type=CONTENT_TYPE_LATEST)
