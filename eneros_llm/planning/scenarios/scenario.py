"""What a scenario supposes."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from eneros_llm.domain import Change, Ref, Value
from eneros_llm.domain.actions import MAX_CHANGES
from eneros_llm.grid.query import Condition
from eneros_llm.i18n import Text, listed

MAX_OUTAGES = 200
MAX_SCALINGS = 20
MAX_ADDITIONS = 200
AMOUNTS = ("factor", "share_of_installed", "add_mw", "total_mw")

_MOST_MW = 1e7
_MOST_FACTOR = 1e6


class Group(Value):
    """The loads, units or stores that meet every condition on the present grid."""

    table: Literal["load", "sgen", "gen", "unit", "storage"]
    where: tuple[Condition, ...] = ()


class Scaling(Group):
    """A group whose power changes, by exactly one of the four amounts."""

    factor: float | None = Field(None, ge=0, le=_MOST_FACTOR, description="1.05 is 5 % more")
    share_of_installed: float | None = Field(
        None, ge=0, le=_MOST_FACTOR, description="1 is full output"
    )
    add_mw: float | None = Field(None, ge=-_MOST_MW, le=_MOST_MW, description="For all together")
    total_mw: float | None = Field(None, ge=-_MOST_MW, le=_MOST_MW, description="For all together")

    @model_validator(mode="after")
    def _has_one_amount(self) -> Self:
        if sum(getattr(self, amount) is not None for amount in AMOUNTS) != 1:
            raise ValueError(Text("give exactly one of {keys}", keys=listed(AMOUNTS)))
        return self


class Addition(Value):
    """A new load or static generator."""

    table: Literal["load", "sgen"]
    bus: int
    p_mw: float = Field(ge=0, le=_MOST_MW)
    q_mvar: float = Field(0, ge=-_MOST_MW, le=_MOST_MW)

    @field_validator("bus", mode="before")
    @classmethod
    def _from_an_id(cls, bus: Any) -> Any:
        if isinstance(bus, bool):
            raise ValueError(Text("must be an element's id, not {given}", given=bus))
        return str(bus).removeprefix("bus:") if isinstance(bus, str | Ref) else bus

    @property
    def at(self) -> Ref:
        return Ref("bus", self.bus)


Outages = Annotated[
    tuple[Ref, ...],
    BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given),
    Field(max_length=MAX_OUTAGES, description='Elements that are lost together, as ["line:12"]'),
]
CellChanges = Annotated[
    tuple[Change, ...], Field(max_length=MAX_CHANGES, description="Cells of the tables to set")
]
Scalings = Annotated[
    tuple[Scaling, ...], Field(max_length=MAX_SCALINGS, description="Groups to raise or lower")
]
Additions = Annotated[
    tuple[Addition, ...], Field(max_length=MAX_ADDITIONS, description="New loads and generators")
]
Restore = Annotated[bool, Field(description="Isolate the outages, and restore supply by switching")]


class Scenario(Value):
    """What is supposed of the grid. Nothing in it touches the plant."""

    outages: Outages = ()
    changes: CellChanges = ()
    scale: Scalings = ()
    add: Additions = ()
    restore: Restore = False

    @property
    def is_empty(self) -> bool:
        """Whether it supposes nothing, and so is the present grid."""
        return not (self.outages or self.changes or self.scale or self.add or self.restore)
