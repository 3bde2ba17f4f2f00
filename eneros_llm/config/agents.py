"""The settings of the runtime, of single agents, and of quotas."""

from typing import Annotated, Literal

from pydantic import Field

from eneros_llm.config.choices import ANY_CASE
from eneros_llm.config.models import ModelSettings
from eneros_llm.domain import Authority, Placement, Proposer, Value

Priority = Annotated[int, Field(strict=True)]
Interval = Annotated[float, Field(ge=0.001, le=1e9, strict=True)]


class AgentSettings(Value):
    max_agents: int = Field(default=10_000, ge=1)
    message_queue_size: int = Field(default=1024, ge=1)
    short_term_window: int = Field(default=1000, ge=1)
    window_tokens: int = Field(default=1000, ge=0)
    """How much of its window an LLM agent's prompt holds."""
    recalled_cases: int = Field(default=3, ge=0, le=20)
    """How many similar cases an LLM agent's prompt holds."""
    vector_dim: int = Field(default=768, ge=1)
    heartbeat_timeout_secs: float = Field(default=30, gt=0)
    auto_restart: bool = True
    max_restarts: int = Field(default=5, ge=0)
    hold_secs: float = Field(default=300, ge=0, le=1e9)
    workers: int = Field(default=4, ge=1, le=256)
    default_orchestration: Annotated[Literal["pipeline", "dag", "workflow"], ANY_CASE] = "pipeline"


class AgentOverrides(Placement, ModelSettings):
    """The settings under `[agents.NAME]`, which take the place of those in the agent's code."""

    authority: Annotated[Authority | None, ANY_CASE] = None
    autonomous: Annotated[bool, Field(strict=True)] | None = None
    priority: Priority | None = None
    interval: Interval | None = None
    per: Annotated[Literal["feeder", "bus"] | None, ANY_CASE] = None

    def applied_to(self, proposer: Proposer) -> Proposer:
        keys = self.model_fields_set & Proposer.model_fields.keys()
        return proposer.model_copy(update={key: getattr(self, key) for key in keys})


class QuotaSettings(Value):
    agents: int | None = Field(default=None, ge=0)
    tool_calls_per_day: int | None = Field(default=None, ge=0)
    model_tokens_per_day: int | None = Field(default=None, ge=0)
    cases: int | None = Field(default=None, ge=0)
