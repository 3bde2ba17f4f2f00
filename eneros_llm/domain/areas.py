"""Who acts, and where."""

from typing import Any, Literal, NamedTuple

from pydantic import Field, StrictBool, field_validator
from pydantic_core import core_schema

from eneros_llm.domain.elements import Ref, Value
from eneros_llm.domain.errors import InputError
from eneros_llm.i18n import Text, by_english, term

Authority = Literal["observer", "operator", "supervisor", "emergency"]
LEVEL_NAMES = by_english(
    term("authority", "observer"), term("authority", "operator"), term("authority", "supervisor")
)


class Area(NamedTuple):
    """Part of a jurisdiction, such as `switch:12`, `feeder:line:193` or `zone:east`."""

    kind: Literal["element", "feeder", "substation", "zone"]
    name: str

    def __str__(self) -> str:
        return self.name if self.kind == "element" else f"{self.kind}:{self.name}"

    @classmethod
    def parse(cls, text: object) -> "Area":
        kind, _, name = (part.strip() for part in str(text).partition(":"))
        try:
            match kind.lower():
                case "zone" if name:
                    return cls("zone", name)
                case ("feeder" | "substation") as around:
                    return cls(around, str(Ref.parse(name)))
            return cls("element", str(Ref.parse(text)))
        except InputError:
            told = Text(
                "{text!r:.60} names no part of the grid. Write it as switch:12, feeder:line:193, "
                "substation:bus:39 or zone:east",
                text=text,
            )
            raise ValueError(told) from None

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            cls.parse,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.plain_serializer_function_ser_schema(str),
        )


class Placement(Value):
    """Where an agent stands in the grid, and the part of it that it may operate."""

    position: Ref | None = None
    jurisdiction: tuple[Area, ...] | None = None
    """None is the whole grid."""

    @field_validator("jurisdiction", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | Ref) else given


class Proposer(Placement):
    """Who proposes. It is fixed when a graph is compiled, and never read from graph state."""

    name: str = Field(min_length=1, max_length=200)
    authority: Authority
    priority: int = 50
    origin: Literal["operator", "rule", "model"] = "rule"
    autonomous: StrictBool = Field(default=False, exclude_if=lambda value: not value)
    """Whether its model's safe proposals run without approval, if they cut nobody off."""
