"""What befalls the simulated plant over time, and what came of it."""

from datetime import datetime, timedelta
from typing import Annotated, Any

from pydantic import Field, ValidationError

from eneros_llm.domain.elements import Ref, Value
from eneros_llm.domain.errors import InputError

MAX_FAULTS = 1000

Span = Annotated[timedelta, Field(ge=timedelta(0), le=timedelta(days=3660))]
"""A timedelta, or a number of seconds."""


class Replay(Value):
    """The grid's profiles from `start` on, with each fault at its time after that."""

    start: datetime | None = None
    """With no time zone, on the profiles' own clock."""
    faults: dict[Ref, Span] = Field(default_factory=dict, max_length=MAX_FAULTS)
    repair_after: Span | None = None
    """How long a crew takes over each fault. With None, nothing is repaired."""

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"A replay's {problem['loc'][0]}: {problem['msg']}.") from None


class Score(Value):
    cost: float | None = None
    """In the currency of the file's costs or of the prices. None where there are neither."""
    curtailed_mwh: float = 0
    not_served_mwh: float = 0
    violation_minutes: float = 0


class ReplayReport(Value):
    start: datetime
    end: datetime
    with_agents: Score
    left_alone: Score
