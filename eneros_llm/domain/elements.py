"""References to grid elements, and the base of every frozen value."""

import json
import re
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict
from pydantic_core import core_schema, to_json

from eneros_llm.domain.errors import InputError
from eneros_llm.i18n import by_english, term

_REF = re.compile(r"\s*([a-z][a-z0-9_]*)\s*[: ]\s*(\d{1,18})\s*", re.IGNORECASE)
KIND_NAMES = by_english(
    term("table", "bus"),
    term("table", "line"),
    term("table", "switch"),
    term("table", "trafo"),
    term("table", "trafo3w"),
    term("table", "gen"),
    term("table", "sgen"),
    term("table", "storage"),
    term("table", "load"),
    term("table", "shunt"),
    term("table", "ext_grid"),
    term("table", "impedance"),
)
"""pandapower's tables, each with the Chinese for one of its elements."""


class Value(BaseModel):
    """The base of values that are immutable, closed to unknown keys, and free of NaN."""

    # A schema is built when it is first used, as a command uses few of the hundreds.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def plain(data: Any) -> Any:
    """Returns `data` as JSON would: checkpoints hold no NumPy types, and JSON holds no NaN."""
    try:
        text = to_json(data, inf_nan_mode="null", fallback=lambda value: value.tolist())
    except (AttributeError, ValueError):
        raise InputError(
            "{data!r:.80} is not plain data. Use numbers, texts, lists and dicts.", data=data
        ) from None
    return json.loads(
        text, parse_int=lambda digits: int(digits) if len(digits) < 19 else float(digits)
    )


class Ref(NamedTuple):
    """An element of the grid, written `line:161`.

    Args:
        element: The name of its pandapower table.
        index: Its id in that table.
    """

    element: str
    index: int  # type: ignore[assignment]

    def __str__(self) -> str:
        return f"{self.element}:{self.index}"

    @property
    def zh(self) -> str:
        """The element as a Chinese sentence names it: its kind in words, and then its id."""
        kind = KIND_NAMES.get(self.element)
        return f"{kind.zh}{self.index}" if kind else str(self)

    @classmethod
    def parse(cls, text: object) -> "Ref":
        """Read a text such as `line:161` or `Line 161`.

        Raises:
            InputError: It is not a table's name and an id.
        """
        if isinstance(text, Ref):
            return text
        if not (match := _REF.fullmatch(str(text))):
            raise InputError(
                "{text!r:.60} does not name an element. Write its table and id, as in line:161.",
                text=text,
            )
        return cls(match[1].lower(), int(match[2]))

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            cls.parse,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.plain_serializer_function_ser_schema(
                str, return_schema=core_schema.str_schema()
            ),
        )
