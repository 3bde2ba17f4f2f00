"""What a site lends to the graphs that run on it."""

from dataclasses import dataclass, field

from eneros_llm.config import Settings
from eneros_llm.domain import AuditEntry, EntryKind, ExecutedStep, Verdict
from eneros_llm.gate.gateway import Gateway
from eneros_llm.gate.permits import Gate
from eneros_llm.ledger import Checkpoints, Ledger
from eneros_llm.memory import Memory
from eneros_llm.reasoning import ModelSource, Reasoner
from eneros_llm.tools import Toolbox

_LATEST_EVENTS = 2000
_TOLD: tuple[EntryKind, ...] = (
    "verdict",
    "approved",
    "declined",
    "executed",
    "stuck",
    "tagged",
    "untagged",
    "repaired",
    "ended",
)


@dataclass(frozen=True)
class Host:
    settings: Settings
    ledger: Ledger
    checkpoints: Checkpoints
    gateway: Gateway
    gate: Gate
    tools: Toolbox
    memory: Memory
    model: ModelSource
    user: str
    """Whom the audit names for what is done through this process."""
    reasoners: dict[str, Reasoner] = field(default_factory=dict)
    """By open run, what it has used of the model."""

    def events(self) -> list[AuditEntry]:
        """The audit as tools may see it: without the scenarios, which only the plant knows."""
        with self.ledger.transaction(write=False) as tx:
            entries = tx.entries(last=_LATEST_EVENTS, kinds=_TOLD)
        return [e for e in entries if e.kind != "ended" or e.detail.get("incident")]

    def history(self, run: str) -> tuple[list[ExecutedStep], list[Verdict]]:
        """What the ledger says that a run did, and the verdicts that it got."""
        with self.ledger.transaction(write=False) as tx:
            entries = tx.entries(run)
        return (
            [
                ExecutedStep(agent=e.actor, changes=e.detail["changes"])
                for e in entries
                if e.kind == "executed"
            ],
            [Verdict(**e.detail["verdict"]) for e in entries if e.kind == "verdict"],
        )
