"""An entry of the audit."""

from typing import Any, Literal

from eneros_llm.domain.actions import Change, Proposal
from eneros_llm.domain.elements import Value
from eneros_llm.domain.errors import listed
from eneros_llm.domain.powers import ScaledChange, with_powers
from eneros_llm.domain.verdicts import Verdict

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
    "measured",
    "exhausted",
    "overruled",
    "ended",
    "alarm",
    "quota",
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
        try:
            return self._in_words()
        except (LookupError, TypeError, ValueError, AttributeError):
            return f"{self.kind}: this entry is damaged; see `eneros audit verify`"

    def shown_changes(self) -> tuple[Change, ...]:
        """The changes of an `executed` entry, worded with the powers that flowed."""
        scaled = (ScaledChange(**each) for each in self.detail.get("scaled_changes", ()))
        return with_powers((Change(**each) for each in self.detail["changes"]), scaled)

    def _in_words(self) -> str:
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
                what = listed(verdict.shown(asked).actions())
                if asked.chosen_by == "model":
                    what += f" (a model chose this plan: {asked.reason})"
                permit = [f"permit {detail['permit']}"] if detail["permit"] else []
                found = [verdict.decision] * (verdict.decision != "adjusted") + verdict.reasons[:2]
                return f"asked to {what}: {'; '.join(found + permit)}"
            case "executed":
                return f"executed: {listed(self.shown_changes())}"
            case "stuck":
                return f"{detail['device']} did not move"
            case "tagged":
                return "tagged " + listed(f"{t['element']} ({t['reason']})" for t in detail["tags"])
            case "untagged" | "repaired":
                return f"{self.kind} {detail['element']}"
            case "measured":
                return f"replayed the loads and the weather of {detail['at']}"
            case "exhausted":
                return f"{listed(detail['stores'])} ran empty or full, and stopped"
            case "overruled":
                return f"overruled {detail['agent']}: {detail['why']}"
            case "ended":
                why = "; ".join(detail["reasons"][:2])
                joint = "; its steps said: " if detail["status"] == "completed" else "; "
                return f"ended {detail['status']}{joint * bool(why)}{why}"
            case "alarm":
                return f"alarm: {detail['text']}"
            case "quota":
                return f"refused by the quota {detail['quota']} = {detail['limit']}"
            case _:
                why = f": {detail['why']}" if "why" in detail else ""
                return f"permit {detail['permit']} {self.kind}{why}"
