"""What the plant and the domain agents tell each other on the bus."""

from datetime import datetime

from eneros_llm.domain.bilingual import Bilingual, Sentence
from eneros_llm.domain.elements import Ref, Value
from eneros_llm.domain.runs import Message


class Measured(Message):
    """The loads and the weather have moved on."""

    time: datetime


class Repaired(Message):
    element: Ref


class ForecastPoint(Value):
    time: datetime
    value: float
    low: float
    high: float


class LoadForecastUpdated(Message):
    bus: int | None = None
    """None is the whole grid."""
    points: tuple[ForecastPoint, ...] = ()
    confidence: float = 0.9
    """The share of outcomes that lie between `low` and `high`. 0 for present values."""


class RenewableForecastUpdated(Message):
    points: tuple[ForecastPoint, ...] = ()
    confidence: float = 0.9


class QueryReserveRequest(Message):
    within_minutes: float = 15


class ReserveOffered(Message):
    """The answer to it, for the units in the sender's jurisdiction."""

    up_mw: dict[Ref, float]
    down_mw: dict[Ref, float]
    unlimited: tuple[Ref, ...] = ()
    """The infeeds for which the file states no limit."""


class Overruled(Message, Bilingual):
    """An agent's proposal has given way to another's, for the same devices."""

    agent: str
    by: str
    devices: tuple[Ref, ...]
    why: Sentence
