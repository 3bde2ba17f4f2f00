"""The settings of the gate and the planners."""

from typing import Literal

from pydantic import Field

from eneros_llm.domain import Ref, Value


class SafetySettings(Value):
    approval: Literal["risky", "always"] = "risky"
    permit_secs: float = Field(default=900, gt=0, le=1e7)
    setpoint_minutes: float = Field(default=15, gt=0)


class RestorationSettings(Value):
    cold_load_factor: float = Field(default=1, ge=1, le=10)
    priority_loads: tuple[Ref, ...] = ()
    max_evaluations: int = Field(default=150, ge=10)
