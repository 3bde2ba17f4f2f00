"""The settings of dispatch and trading."""

from pydantic import Field

from eneros_llm.domain import Value


class DispatchSettings(Value):
    reserve_percent: float = Field(default=5, ge=0, le=1000)
    """Upward reserve, of each island's demand. It is never less than `reserve_mw`."""
    reserve_mw: float = Field(default=0, ge=0, le=1e7)
    down_reserve_percent: float = Field(default=0, ge=0, le=100)
    reserve_minutes: float = Field(default=15, gt=0, le=1440)
    time_limit_secs: float = Field(default=30, gt=0, le=3600)
    gap_percent: float = Field(default=0.1, ge=0, le=100)
    """A search ends this near the least cost. A small one always goes on to 0.001 %."""
    bid_hours: float = Field(default=48, gt=0, le=168)
