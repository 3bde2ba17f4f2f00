"""Frozen values and errors that every other package shares."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eneros_llm.domain.actions import (
        CREW_AT_WORK,
        FIELD_NAMES,
        Change,
        Changes,
        Proposal,
        Step,
        Tag,
        in_order,
    )
    from eneros_llm.domain.areas import LEVEL_NAMES, Area, Authority, Placement, Proposer
    from eneros_llm.domain.arguments import checked
    from eneros_llm.domain.audit import AuditEntry, EntryKind
    from eneros_llm.domain.bilingual import ENGLISH_ONLY, Bilingual, Sentence
    from eneros_llm.domain.cases import Case, Hit
    from eneros_llm.domain.elements import KIND_NAMES, Ref, Value, plain
    from eneros_llm.domain.errors import (
        AuthorityError,
        ConflictError,
        EnerosError,
        InputError,
        LedgerLostError,
        ModelError,
        NoResponderError,
        NotFoundError,
        QuotaError,
        ReplyTimeoutError,
        StateError,
        ToolError,
        UnreachableError,
        cause_of,
        suggest,
        validated,
    )
    from eneros_llm.domain.events import (
        ForecastPoint,
        LoadForecastUpdated,
        Measured,
        Overruled,
        QueryReserveRequest,
        RenewableForecastUpdated,
        Repaired,
        ReserveOffered,
    )
    from eneros_llm.domain.powers import ScaledChange, scaled_among, with_powers, without_cells
    from eneros_llm.domain.replay import Replay, ReplayReport, Score
    from eneros_llm.domain.runs import (
        PROTECTION,
        STATUS_NAMES,
        Alarm,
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
        Tripped,
    )
    from eneros_llm.domain.status import (
        Fault,
        Mark,
        Measurement,
        Passage,
        PlantState,
        Ramp,
        Reading,
        Scenario,
        SiteTime,
        Status,
        Trip,
    )
    from eneros_llm.domain.verdicts import Adjustment, Margins, Rule, TradeOff, Verdict, Violation

__all__ = [
    "CREW_AT_WORK",
    "ENGLISH_ONLY",
    "FIELD_NAMES",
    "KIND_NAMES",
    "LEVEL_NAMES",
    "PROTECTION",
    "STATUS_NAMES",
    "Adjustment",
    "Alarm",
    "Area",
    "AuditEntry",
    "Authority",
    "AuthorityError",
    "Bilingual",
    "Case",
    "Change",
    "Changes",
    "ConflictError",
    "Consulted",
    "EnerosError",
    "EntryKind",
    "ExecutedStep",
    "Fault",
    "ForecastPoint",
    "Hit",
    "InputError",
    "Judged",
    "LedgerLostError",
    "LoadForecastUpdated",
    "Margins",
    "Mark",
    "Measured",
    "Measurement",
    "Message",
    "ModelError",
    "NoResponderError",
    "NotFoundError",
    "Operated",
    "Overruled",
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
    "Ref",
    "RenewableForecastUpdated",
    "Repaired",
    "Replay",
    "ReplayReport",
    "ReplyTimeoutError",
    "Reported",
    "ReserveOffered",
    "Rule",
    "Run",
    "RunStatus",
    "ScaledChange",
    "Scenario",
    "Score",
    "Sentence",
    "SiteTime",
    "StateError",
    "Status",
    "Step",
    "Stuck",
    "Tag",
    "ToolError",
    "TradeOff",
    "Trip",
    "Tripped",
    "UnreachableError",
    "Value",
    "Verdict",
    "Violation",
    "cause_of",
    "checked",
    "in_order",
    "plain",
    "scaled_among",
    "suggest",
    "validated",
    "with_powers",
    "without_cells",
]
_MODULES = (
    "errors",
    "arguments",
    "actions",
    "areas",
    "audit",
    "bilingual",
    "cases",
    "elements",
    "events",
    "powers",
    "replay",
    "runs",
    "status",
    "verdicts",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # pydantic and the models would be half of the time of `eneros --help`.
        for each in _MODULES if name in __all__ else ():
            if name in (found := vars(import_module(f"{__name__}.{each}"))):
                return globals().setdefault(name, found[name])
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
