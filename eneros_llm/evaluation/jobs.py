"""What a worker process is given for one case, and what it tells while the case runs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from eneros_llm.config import Settings
from eneros_llm.domain import Case, EnerosError
from eneros_llm.evaluation.records import ModelUsage, Record
from eneros_llm.evaluation.tasks import Budget

MemoryMode = Literal["case", "on", "off"]


@dataclass(frozen=True)
class Generated:
    """A case of a suite, which a worker makes from the seed."""

    suite: str
    seed: int
    number: int
    folder: Path
    """It holds the pickled grid, and each case once it is made, for the other teams."""


@dataclass(frozen=True)
class Job:
    task: Generated | bytes
    label: str
    team: bytes
    """The team and its chat model, if it was given as an object."""
    settings: Settings
    home: Path
    budget: dict[str, Any]
    """The limits that take the place of the task's own."""
    memory: MemoryMode = "case"
    remembered: tuple[Case, ...] = ()


@dataclass(frozen=True)
class Started:
    instruction: str
    optimum: float | None
    budget: Budget


@dataclass(frozen=True)
class Loading:
    """A model has begun or has ceased to load. The worker waits for leave to begin."""

    is_local: bool
    is_over: bool = False
    failure: str | None = None


@dataclass(frozen=True)
class Calling:
    """A model is about to be called. The worker waits to hear whether it may be."""

    call: str
    model: str
    is_local: bool
    prompt: list[dict[str, Any]]


@dataclass(frozen=True)
class Called:
    call: str
    used: ModelUsage = field(default_factory=ModelUsage)
    reply: list[dict[str, Any]] = field(default_factory=list)
    outage: str | None = None
    is_cancelled: bool = False


@dataclass(frozen=True)
class Acted:
    """The team has finished, and the scorer is next."""


@dataclass(frozen=True)
class Ended:
    result: Record | EnerosError
    """An error is not the team's: the task, the grid or a name cannot be used."""


Event = Started | Loading | Calling | Called | Acted | Ended
