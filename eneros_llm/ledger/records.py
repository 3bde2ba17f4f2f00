"""The ledger's rows."""

import hashlib
import json
from datetime import datetime
from typing import Any, Literal

from eneros_llm.domain import Change, Pending, Proposal, RunStatus, Step, Value, Verdict, listed

EntryKind = Literal[
    "opened",
    "started",
    "scenario",
    "verdict",
    "approved",
    "declined",
    "executed",
    "stuck",
    "lapsed",
    "refused",
    "tagged",
    "untagged",
    "repaired",
    "ended",
]


class AuditEntry(Value):
    """`revision` is the grid's revision once the entry was made."""

    seq: int
    time: str
    revision: int
    run: str | None
    actor: str
    kind: EntryKind
    detail: dict[str, Any]
    hash: str

    def describe(self) -> str:
        """The entry in a line."""
        detail = self.detail
        match self.kind:
            case "opened":
                return f"opened the grid {detail['grid']}"
            case "started":
                return f"started {detail['workflow']}"
            case "scenario":
                events = {key: value for key, value in detail["scenario"].items() if value}
                said = (f"{k} {listed(v) if isinstance(v, list) else v}" for k, v in events.items())
                return f"simulated {'; '.join(said)}"
            case "verdict":
                asked, verdict = Proposal(**detail["asked"]), Verdict(**detail["verdict"])
                what = listed([*asked.changes, *(f"tag {tag.element}" for tag in asked.tags)])
                permit = [f"permit {detail['permit']}"] if detail["permit"] else []
                return "; ".join(
                    [f"asked to {what}: {verdict.decision}", *verdict.reasons[:2], *permit]
                )
            case "executed":
                return f"executed: {listed(Change(**change) for change in detail['changes'])}"
            case "stuck":
                return f"{detail['device']} did not move"
            case "tagged":
                return "tagged " + listed(f"{t['element']} ({t['reason']})" for t in detail["tags"])
            case "untagged" | "repaired":
                return f"{self.kind} {detail['element']}"
            case "ended":
                return "; ".join([f"ended {detail['status']}", *detail["reasons"][:2]])
            case _:
                why = f": {detail['why']}" if "why" in detail else ""
                return f"permit {detail['permit']} {self.kind}{why}"


def chain_hash(previous: str, row: tuple[Any, ...]) -> str:
    """The hash of an entry's stored columns, and through `previous` of all before it."""
    return hashlib.sha256(json.dumps([previous, *row], default=repr).encode()).hexdigest()


class AuditCheck(Value):
    """Keep `head` elsewhere to notice a chain that was rewritten whole."""

    intact: bool
    entries: int
    head: str
    problem: str | None = None


class Place(Value):
    """Where in which run a request comes from."""

    thread: str
    run: str
    node: str


class Permit(Value):
    """Leave to make exactly `verdict.steps`, starting from one revision, for a limited time."""

    id: str
    place: Place
    agent: str
    asked: Proposal
    verdict: Verdict
    undo: tuple[Step, ...]
    """For each step, the changes that take it back."""
    expires: datetime
    revision: int
    """The revision that the next step must find."""
    done: int = 0
    state: Literal["waiting", "cleared", "executed", "declined", "stale", "stuck", "withdrawn"]
    note: str = ""

    @property
    def is_open(self) -> bool:
        return self.state in ("waiting", "cleared")

    def as_pending(self) -> Pending:
        return Pending(
            id=self.id,
            agent=self.agent,
            asked=self.asked,
            verdict=self.verdict,
            expires=self.expires,
        )


class RunRecord(Value):
    id: str
    thread: str
    workflow: str
    status: RunStatus | None = None
    """None until the run has ended."""
