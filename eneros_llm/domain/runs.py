"""What a run tells its caller: messages as it goes, and a result when it stops."""

from datetime import datetime
from typing import Any, Literal

from eneros_llm.domain.actions import Proposal, Step
from eneros_llm.domain.bilingual import Bilingual, Sentence
from eneros_llm.domain.elements import Ref, Value
from eneros_llm.domain.powers import ScaledChange
from eneros_llm.domain.verdicts import Margins, Verdict
from eneros_llm.i18n import by_english, term

RunStatus = Literal["completed", "rejected", "escalated", "awaiting_approval", "failed"]
STATUS_NAMES = by_english(
    term("status", "accepted"),
    term("status", "adjusted"),
    term("status", "rejected"),
    term("status", "completed"),
    term("status", "escalated"),
    term("status", "awaiting_approval"),
    term("status", "failed"),
)
"""The decisions of verdicts and the statuses of runs, each with its Chinese."""
PROTECTION = "protection"


class Message(Value):
    """A typed, frozen notice that something has happened."""


class Reported(Message, Bilingual):
    """A step of the workflow has said what it found."""

    node: str
    summary: Sentence


class Consulted(Message):
    """A language model's agent is calling a tool."""

    agent: str
    tool: str
    arguments: dict[str, Any]


class Judged(Message):
    """The gate has given its verdict on a step's proposal."""

    node: str
    verdict: Verdict


class Operated(Message):
    """The plant has made these changes."""

    agent: str
    changes: Step
    margins: Margins
    scaled_changes: tuple[ScaledChange, ...] = ()


class Stuck(Message):
    """A device was told to move and did not."""

    device: Ref


class Tripped(Message):
    """Protection has opened these breakers."""

    breakers: tuple[Ref, ...]
    workflow: str | None = None
    """The workflow whose run brought the fault, if one did."""


class Alarm(Message, Bilingual):
    """Something about a supervised agent needs an operator."""

    agent: str
    text: Sentence


class ExecutedStep(Value):
    agent: str
    changes: Step


class Pending(Value):
    """A permit that waits for an operator: what was asked, and what the gate made of it."""

    id: str
    agent: str
    asked: Proposal
    verdict: Verdict
    expires: datetime


class Run(Bilingual):
    """`steps` is read from the ledger, so it is what really happened."""

    id: str
    workflow: str
    status: RunStatus
    path: list[str]
    steps: list[ExecutedStep]
    verdicts: list[Verdict]
    reports: dict[str, dict[str, Any]]
    pending: Pending | None = None
    reasons: list[Sentence]
    answer: str | None = None
    """In a conversation, what to tell the operator."""
    tools: tuple[str, ...] = ()
    """The tools that language models called."""
