"""The routes of the field: it reports telemetry, and reads its instructions."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter, Response
from pydantic import Field

from eneros_llm.domain import AuthorityError, InputError, Instruction, Observation
from eneros_llm.server.access import Caller, Key, RequestBody

router = APIRouter()

_STATE = {"element": "switch", "index": 1, "field": "closed", "value": True}
_READING = {"element": "bus:1", "quantity": "vm_pu", "value": 1.0, "std": 0.003}


class Batch(RequestBody):
    """The rows are checked by the site, whose errors name the row."""

    states: list[Any] = Field(default_factory=list, examples=[[_STATE]])
    measurements: list[Any] = Field(default_factory=list, examples=[[_READING]])
    time: datetime | None = Field(default=None, description="That of rows which have none")


@router.post("/telemetry", response_model=Observation)
async def observe(batch: Batch, caller: Caller, key: Key) -> Response:
    """Record switch states, taps, setpoints and measurements as facts."""
    if not caller.grant.may_observe:
        raise AuthorityError(
            "{name} may not report telemetry. Use a token from `eneros token add NAME --level "
            "telemetry`.",
            name=caller.grant.name,
        )
    if not (batch.states or batch.measurements):
        raise InputError("There is nothing to record. Give states or measurements.")

    def command() -> Observation:
        return caller.site.observe(batch.states, batch.measurements, time=batch.time)

    answer = await caller.tenant.work.command("telemetry", key, command)
    return Response(answer, media_type="application/json")


@router.get("/instructions")
def list_instructions(caller: Caller) -> list[Instruction]:
    """The orders that people are to carry out, on a site in advisory mode."""
    return caller.site.instructions()
