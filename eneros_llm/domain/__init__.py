"""Frozen values and errors that every other package shares."""

# ruff: noqa: F403, F405
# Type checkers read the star imports, and `__all__` alone says what is exported.

from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eneros_llm.domain.actions import *
    from eneros_llm.domain.areas import *
    from eneros_llm.domain.arguments import *
    from eneros_llm.domain.audit import *
    from eneros_llm.domain.bilingual import *
    from eneros_llm.domain.cases import *
    from eneros_llm.domain.elements import *
    from eneros_llm.domain.errors import *
    from eneros_llm.domain.events import *
    from eneros_llm.domain.journal import *
    from eneros_llm.domain.powers import *
    from eneros_llm.domain.replay import *
    from eneros_llm.domain.runs import *
    from eneros_llm.domain.safeguards import *
    from eneros_llm.domain.schedules import *
    from eneros_llm.domain.status import *
    from eneros_llm.domain.telemetry import *
    from eneros_llm.domain.trail import *
    from eneros_llm.domain.usage import *
    from eneros_llm.domain.verdicts import *

__all__ = [
    "CREW_AT_WORK",
    "DAMAGE",
    "ENGLISH_ONLY",
    "FIELD_NAMES",
    "FIELD_UNITS",
    "FLAG_FIELDS",
    "KIND_NAMES",
    "LEVEL_NAMES",
    "MAX_REASON",
    "MAX_TELEMETRY_ROWS",
    "PROTECTION",
    "SCHEDULE_HEADINGS",
    "STATUS_NAMES",
    "Adjustment",
    "AgentUsage",
    "Alarm",
    "Area",
    "Attribution",
    "AuditEntry",
    "Authority",
    "AuthorityError",
    "Bilingual",
    "Case",
    "Change",
    "Changes",
    "ConflictError",
    "Consulted",
    "Crew",
    "Delegation",
    "Earth",
    "EnerosError",
    "EntryKind",
    "EventKind",
    "ExecutedStep",
    "Facts",
    "Fault",
    "ForecastPoint",
    "Hit",
    "InputError",
    "Instruction",
    "Judged",
    "LedgerLostError",
    "LoadForecastUpdated",
    "Margins",
    "Mark",
    "Measured",
    "Measurement",
    "Message",
    "MeterReading",
    "ModelError",
    "NoResponderError",
    "NotFoundError",
    "Observation",
    "ObservedState",
    "Operated",
    "Overruled",
    "Parallel",
    "Passage",
    "Pending",
    "Placement",
    "PlantState",
    "Proposal",
    "Proposer",
    "QueryReserveRequest",
    "QuotaError",
    "Ramp",
    "Reading",
    "RecalledCase",
    "Ref",
    "Release",
    "RenewableForecastUpdated",
    "Repaired",
    "Replay",
    "ReplayReport",
    "ReplyTimeoutError",
    "Reported",
    "ReserveOffered",
    "Rule",
    "Run",
    "RunEvent",
    "RunStatus",
    "ScaledChange",
    "Scenario",
    "ScheduleStep",
    "Score",
    "Sentence",
    "SiteTime",
    "StateError",
    "Status",
    "Step",
    "StepKind",
    "Stuck",
    "SuspectReading",
    "SwitchingSchedule",
    "Tag",
    "Token",
    "ToolError",
    "TradeOff",
    "TrailGroup",
    "TrailSection",
    "Trip",
    "Tripped",
    "Undo",
    "UnreachableError",
    "Usage",
    "Value",
    "Verdict",
    "Violation",
    "cause_of",
    "checked",
    "describe_powers",
    "flatten_steps",
    "held_by",
    "is_library_file",
    "os_cause",
    "plain",
    "scaled_among",
    "suggest",
    "translated",
    "validated",
    "with_powers",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # pydantic and the models would be half of the time of `eneros --help`, so the two
        # modules that need neither are searched first.
        modules = ("errors", "arguments", *(each.name for each in iter_modules(__path__)))
        for each in modules if name in __all__ else ():
            if name in (found := vars(import_module(f"{__name__}.{each}"))):
                return globals().setdefault(name, found[name])
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
