"""Frozen values and errors that every other package shares."""

from eneros_llm.domain.actions import Authority, Change, Changes, Proposal, Proposer, Step, Tag
from eneros_llm.domain.audit import AuditEntry, EntryKind
from eneros_llm.domain.cases import Case, Hit
from eneros_llm.domain.elements import Ref, Value, plain
from eneros_llm.domain.errors import (
    EnerosError,
    InputError,
    ModelError,
    StateError,
    listed,
    suggest,
    validated,
)
from eneros_llm.domain.runs import (
    PROTECTION,
    Consulted,
    ExecutedStep,
    Judged,
    Message,
    Operated,
    Pending,
    Reported,
    Run,
    RunStatus,
    Stuck,
)
from eneros_llm.domain.status import Fault, Passage, PlantState, Scenario, Status, Trip
from eneros_llm.domain.verdicts import Adjustment, Margins, Rule, Verdict, Violation

__all__ = [
    "PROTECTION",
    "Adjustment",
    "AuditEntry",
    "Authority",
    "Case",
    "Change",
    "Changes",
    "Consulted",
    "EnerosError",
    "EntryKind",
    "ExecutedStep",
    "Fault",
    "Hit",
    "InputError",
    "Judged",
    "Margins",
    "Message",
    "ModelError",
    "Operated",
    "Passage",
    "Pending",
    "PlantState",
    "Proposal",
    "Proposer",
    "Ref",
    "Reported",
    "Rule",
    "Run",
    "RunStatus",
    "Scenario",
    "StateError",
    "Status",
    "Step",
    "Stuck",
    "Tag",
    "Trip",
    "Value",
    "Verdict",
    "Violation",
    "listed",
    "plain",
    "suggest",
    "validated",
]
