"""An event of a run's journal, which has what its steps did and the audit does not."""

from typing import Any, Literal

from pydantic import Field

from eneros_llm.domain.bilingual import Bilingual, Sentence
from eneros_llm.domain.elements import Value

EventKind = Literal[
    "asked",
    "recalled",
    "wrote",
    "called",
    "drafted",
    "delegated",
    "replied",
    "handed",
    "found",
    "looped",
]


class RecalledCase(Value):
    kind: str
    summary: str
    score: float


class RunEvent(Bilingual):
    """One thing that happened in a step. Its `kind` says which fields it has.

    Attributes:
        text: The request, a model's words, a task, a finding or the summary of a tool's result.
        is_checked: False where `text` is a model's, and nothing has checked it.
        to: The agent that gets a task, a reply or the request.
        name: A tool's name, or the class of a typed request.
        fields: A call's arguments, or the fields of a typed request, reply or answer.
        status: How a call or a step has ended, the decision on a draft, or whether a loop goes
            `again`. A call has none until it ends.
        actions: What a draft asks for.
        reasons: Why a draft would not pass as it is, or why a step did not succeed.
        result: A tool's result, or a step's report, as plain data.
        is_cut: Whether some of `result` is left out.
    """

    id: str
    time: str
    kind: EventKind
    agent: str
    step: str = ""
    text: Sentence = ""
    is_checked: bool = True
    to: str = ""
    name: str = ""
    fields: dict[str, Any] = Field(default_factory=dict)
    status: str = ""
    actions: list[Sentence] = Field(default_factory=list)
    reasons: list[Sentence] = Field(default_factory=list)
    cases: list[RecalledCase] = Field(default_factory=list)
    round: int = 0
    result: dict[str, Any] | None = None
    is_cut: bool = False
