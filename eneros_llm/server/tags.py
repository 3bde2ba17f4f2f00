"""The routes that hang and lift tags."""

from typing import Annotated

from fastapi import APIRouter, Path, Response
from pydantic import Field

from eneros_llm.domain import Tag, Value
from eneros_llm.server.access import Caller, Key
from eneros_llm.server.commands import carried_out

router = APIRouter()


class Hanging(Value):
    element: str = Field(examples=["line:1"])
    reason: str = Field(max_length=1000, examples=["Crew on site"])


class Tags(Value):
    tags: list[Tag]
    """All that hang now."""


@router.post("/tags", response_model=Tags)
async def hang_tag(tag: Hanging, caller: Caller, key: Key) -> Response:
    """A tagged device does not move, and a tagged line's or bus's zone is not energised."""

    def command() -> Tags:
        caller.site.tag(tag.element, tag.reason)
        return Tags(tags=caller.site.tags())

    return await carried_out(caller, key, "other", command)


@router.delete("/tags/{id}", response_model=Tags)
async def lift_tags(
    id: Annotated[str, Path(examples=["line:1"])], caller: Caller, key: Key
) -> Response:
    """Lift all of an element's tags."""

    def command() -> Tags:
        caller.site.untag(id)
        return Tags(tags=caller.site.tags())

    return await carried_out(caller, key, "other", command)
