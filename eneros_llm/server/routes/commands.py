"""The routes that act: runs, approvals, faults, repairs, tags and earths."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel, Field, StrictBool

from eneros_llm.domain import (
    AuthorityError,
    Bilingual,
    Crew,
    Earth,
    Pending,
    Ref,
    Run,
    Sentence,
    SwitchingSchedule,
    Tag,
    Value,
)
from eneros_llm.orchestration import observed
from eneros_llm.server.access import Caller, Id, Key, RequestBody
from eneros_llm.server.work import Queue
from eneros_llm.site.run_pages import may_read_words

router = APIRouter()

_ACT = {"changes": [{"element": "load", "index": 0, "field": "p_mw", "value": 0.2}]}
Whose = Annotated[str, Query(max_length=100, description="Needed if several crews hold one")]


class Start(RequestBody):
    workflow: str = Field(max_length=200, examples=["act", "fdir"])
    input: dict[str, Any] = Field(default_factory=dict, examples=[_ACT, {"fault": "line:1"}])


class ApprovalRequest(RequestBody):
    approve: StrictBool = Field(examples=[True])


class FaultRequest(RequestBody):
    element: str = Field(examples=["line:1"])
    stuck: list[str] = Field(default_factory=list, description="Switches that will not move")


class Trips(Value):
    tripped: list[Ref]


class Repair(RequestBody):
    elements: list[str] = Field(min_length=1, examples=[["line:1"]])


class Repairs(Value):
    repaired: list[Ref]


class TagRequest(RequestBody):
    element: str = Field(examples=["line:1"])
    reason: str = Field(max_length=1000, examples=["Crew on site"])
    crew: Crew = ""


class Tags(Bilingual):
    tags: list[Tag]
    """All that hang now."""
    warning: Sentence | None = Field(default=None, exclude_if=lambda warning: warning is None)
    """Says so if what was just tagged is live."""


class EarthRequest(RequestBody):
    elements: list[str] = Field(min_length=1, max_length=1000, examples=[["line:1"]])
    crew: Crew = ""


class Earths(Value):
    earths: list[Earth]
    """All that are on now."""


async def _run_command(
    caller: Caller, key: Key, queue: Queue, command: Callable[[], BaseModel]
) -> Response:
    def streamed() -> BaseModel:
        with observed(None, tokens=True):  # the run's page shows a model's words as they come
            return command()

    answer = await caller.tenant.work.command(queue, key, streamed)
    return Response(answer, media_type="application/json")


@router.post("/runs", response_model=Run)
async def start_run(start: Start, caller: Caller, key: Key) -> Response:
    """Run a workflow until it ends or waits for an approval. `act` proposes changes."""

    def command() -> Run:
        caller.internals.check_start(start.workflow, start.input)
        return caller.site.run(start.workflow, start.input)

    return await _run_command(caller, key, "act" if start.workflow == "act" else "other", command)


@router.get("/runs/{id}")
def get_run(id: Id, caller: Caller) -> Run:
    """A run that has ended, or that waits for an approval."""
    return caller.internals.runs.result(id)


@router.get("/runs/{id}/schedules")
def get_schedules(id: Id, caller: Caller) -> list[SwitchingSchedule]:
    """A run's switching schedules: the operations that it made, and any that its steps wrote."""
    return caller.site.schedules(id)


@router.get("/runs/{id}/transcript")
def get_transcript(id: Id, caller: Caller) -> list[dict[str, Any]]:
    """What models read and wrote in a run, unchecked. A chat's is only for whoever asked."""
    run = caller.internals.runs.result(id)
    if not may_read_words(caller.internals.services, id, caller.grant.name):
        raise AuthorityError("A chat's transcript is only for whoever asked. Use their token.")
    return run.transcript


@router.get("/approvals")
def list_approvals(caller: Caller) -> list[Pending]:
    """The permits that wait for an answer, oldest first."""
    return caller.site.pending()


@router.post("/approvals/{id}", response_model=Run)
async def answer_approval(id: Id, answer: ApprovalRequest, caller: Caller, key: Key) -> Response:
    """Approve or decline one permit, and go on with its run."""
    give = caller.site.approve if answer.approve else caller.site.decline
    return await _run_command(caller, key, "other", partial(give, id))


@router.post("/faults", response_model=Trips)
async def simulate_fault(fault: FaultRequest, caller: Caller, key: Key) -> Response:
    """Let a fault befall the simulated plant. Protection trips, and nothing is healed."""

    def command() -> Trips:
        return Trips(tripped=caller.site.fault(fault.element, stuck=fault.stuck))

    return await _run_command(caller, key, "other", command)


@router.post("/repairs", response_model=Repairs)
async def report_repair(repair: Repair, caller: Caller, key: Key) -> Response:
    """Report faults cleared or stuck switches freed. Nothing is switched."""

    def command() -> Repairs:
        caller.site.repair(*repair.elements)
        return Repairs(repaired=[*map(Ref.parse, repair.elements)])

    return await _run_command(caller, key, "other", command)


@router.post("/tags", response_model=Tags)
async def hang_tag(tag: TagRequest, caller: Caller, key: Key) -> Response:
    """A tagged device does not move, and a tagged line's or bus's zone is not energised."""

    def command() -> Tags:
        warning = caller.site.tag(tag.element, tag.reason, crew=tag.crew)
        return Tags(tags=caller.site.tags(), warning=warning)

    return await _run_command(caller, key, "other", command)


@router.delete("/tags/{id}", response_model=Tags)
async def lift_tags(
    id: Annotated[str, Path(examples=["line:1"])], caller: Caller, key: Key, crew: Whose = ""
) -> Response:
    """Lift one crew's tags from an element."""

    def command() -> Tags:
        caller.site.untag(id, crew=crew)
        return Tags(tags=caller.site.tags())

    return await _run_command(caller, key, "other", command)


@router.post("/earths", response_model=Run)
async def apply_earths(asked: EarthRequest, caller: Caller, key: Key) -> Response:
    """Ask the gate to earth plant. The run is rejected unless all is dead and isolated."""
    command = partial(caller.site.earth, *asked.elements, crew=asked.crew)
    return await _run_command(caller, key, "act", command)


@router.delete("/earths/{id}", response_model=Earths)
async def remove_earth(
    id: Annotated[str, Path(examples=["line:1"])], caller: Caller, key: Key, crew: Whose = ""
) -> Response:
    """Remove one crew's earth from an element."""

    def command() -> Earths:
        caller.site.unearth(id, crew=crew)
        return Earths(earths=caller.site.earths())

    return await _run_command(caller, key, "other", command)
