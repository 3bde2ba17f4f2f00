"""What the plant and the domain agents tell each other on the bus."""

from datetime import datetime

from eneros_llm.domain.bilingual import Bilingual, Sentence
from eneros_llm.domain.elements import Ref, Value
from eneros_llm.domain.runs import Message


class Measured(Message):
    """A replay has moved the loads and the weather on to `time`."""

    time: datetime


class Repaired(Message):
    """A fault on this element has been repaired, or this stuck switch freed."""

    element: Ref


class ForecastPoint(Value):
    time: datetime
    value: float
    low: float
    high: float


class LoadForecastUpdated(Message):
    """A new forecast of load in MW: each point has a `time`, `value`, `low` and `high`."""

    bus: int | None = None
    """None is the whole grid."""
    points: tuple[ForecastPoint, ...] = ()
    confidence: float = 0.9
    """The share of outcomes that lie between `low` and `high`. 0 for present values."""


class RenewableForecastUpdated(Message):
    """A new forecast of solar and wind power, with the fields of a load forecast."""

    points: tuple[ForecastPoint, ...] = ()
    confidence: float = 0.9


class QueryReserveRequest(Message):
    """Asks how far units can move within that time. The reply is a `ReserveOffered`."""

    within_minutes: float = 15


class ReserveOffered(Message):
    """The reply to a `QueryReserveRequest`, for the units in the sender's jurisdiction."""

    up_mw: dict[Ref, float]
    down_mw: dict[Ref, float]
    unlimited: tuple[Ref, ...] = ()
    """The infeeds for which the file states no limit."""


class Overruled(Message, Bilingual):
    """The proposal of `agent` has given way to that of `by`, for the same devices."""

    agent: str
    by: str
    devices: tuple[Ref, ...]
    why: Sentence
