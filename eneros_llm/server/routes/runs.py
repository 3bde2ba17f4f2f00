"""The routes of a run's page: the workflows that can be started, and a run as it goes."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query
from pydantic import PydanticInvalidForJsonSchema

from eneros_llm.domain import AuthorityError, Bilingual, RunEvent, Sentence, Value
from eneros_llm.orchestration import FlowBase, SiteServices, Team
from eneros_llm.server.access import Caller, Id
from eneros_llm.server.routes.queries import LATEST_SEQ
from eneros_llm.server.routes.views import CONSOLE_TAG
from eneros_llm.site.run_pages import Cursor, RunPage, events_of_run, may_read_words, page_of_run
from eneros_llm.workflows import built_in_workflows

router = APIRouter(tags=[CONSOLE_TAG])

Count = Annotated[int, Query(ge=0, le=LATEST_SEQ, description="From the last answer's `cursor`")]
_ANY_INPUT = {"type": "object", "additionalProperties": True}


class WorkflowCard(Bilingual):
    name: str
    description: Sentence
    """The docstring of its `inputs`, or else the role of a team's lead."""
    steps: list[str]
    input: dict[str, Any]
    """The JSON schema of its input."""


class StartedRun(Value):
    run: str | None


@router.get("/workflows")
def list_workflows(caller: Caller) -> list[WorkflowCard]:
    """The site's own workflows and teams, each of which `POST /api/runs` can start."""
    services = caller.internals.services
    built_in = {flow.name for flow in built_in_workflows(services.settings)}
    flows = caller.internals.runs.flows
    return [_card(services, name, flow) for name, flow in flows.items() if name not in built_in]


@router.get("/started/{key}")
def get_started_run(key: Annotated[str, Path(max_length=255)], caller: Caller) -> StartedRun:
    """The run that this token's command with that Idempotency-Key has begun, if it has."""
    with caller.internals.services.ledger.transaction(write=False) as tx:
        command = tx.idempotency.get(caller.own_key(key))
        first = tx.entries(after=command.entry - 1, until=command.entry) if command else []
    return StartedRun(run=first[0].run if first else None)


@router.get("/runs/{id}/page")
def get_run_page(id: Id, caller: Caller, seq: Count = 0, events: Count = 0) -> RunPage:
    """What has happened in a run since a cursor, and what its steps are doing now."""
    after = Cursor(seq=seq, events=events)
    return page_of_run(caller.internals.services, id, caller.grant.name, after)


@router.get("/runs/{id}/results")
def get_run_results(
    id: Id,
    caller: Caller,
    event: Annotated[str | None, Query(max_length=100, description="Only this one")] = None,
) -> list[RunEvent]:
    """The run's events that have a `result`, such as a tool's, in order."""
    services = caller.internals.services
    if not may_read_words(services, id, caller.grant.name):
        raise AuthorityError("A chat's results are only for whoever asked. Use their token.")
    found = (each for each in events_of_run(services, id) if each.result is not None)
    return [each for each in found if event in (None, each.id)]


def _card(services: SiteServices, name: str, flow: FlowBase) -> WorkflowCard:
    """A flow that declares no input takes any, and its models act on `request`."""
    schema: dict[str, Any] = _ANY_INPUT
    if flow.inputs:
        with suppress(PydanticInvalidForJsonSchema):
            schema = flow.inputs.model_json_schema()
    tasks = flow.tasks(services.tools, lambda proposer: proposer)
    if not flow.inputs and any(task.proposer.origin == "model" for task in tasks.values()):
        schema = schema | {"properties": {"request": {"type": "string"}}}
    role = flow.lead.role if isinstance(flow, Team) else ""
    about = schema.get("description", role)
    return WorkflowCard(name=name, description=about, steps=[*tasks], input=schema)
