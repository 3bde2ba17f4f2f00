"""The audit as people read it: by run, with who asked, through which agent, why, and who agreed."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

from eneros_llm.domain.audit import DAMAGE, AuditEntry
from eneros_llm.domain.runs import PROTECTION
from eneros_llm.i18n import Text, joined, text_at

_ON_THE_PLANT = ("executed", "confirmed", "stuck", "tagged", "earthed", "scenario")
_OPERATIONS = (*_ON_THE_PLANT, "instructed", "untagged", "unearthed", "repaired")


@dataclass
class TrailSection:
    """One proposal's entries, from its verdict on, or else entries that belong to no proposal."""

    entries: list[AuditEntry] = field(default_factory=list)
    is_proposal: bool = False
    permit: str | None = None
    agent: str | None = None
    """The agent that proposed it. A person's own command has none."""
    reason: str = ""
    approved_by: str | None = None
    declined_by: str | None = None


@dataclass
class TrailGroup:
    """A run's entries, or one entry that belongs to no run."""

    first: int
    """The number of its first entry."""
    time: str
    run: str | None
    asked_by: str
    asker_is_agent: bool = False
    reason: str = ""
    """The asker's own words."""
    workflow: str | None = None
    status: str | None = None
    """None until the run has ended."""
    parent: str | None = None
    """The turn of a chat that started this run."""
    start_approved_by: str | None = None
    """Who approved that turn's proposal to start it."""
    has_steps: bool = False
    """Whether the run did anything to the plant, so that it can be stepped through."""
    sections: list[TrailSection] = field(default_factory=list)

    @classmethod
    def of(cls, entries: Sequence[AuditEntry]) -> Self:
        """Reads all the entries of one run, oldest first. A damaged one is listed all the same."""
        first = entries[0]
        group = cls(first.seq, first.time, first.run, first.actor)
        for entry in entries:
            (section := group._section_for(entry)).entries.append(entry)
            with suppress(*DAMAGE):
                group._read(entry, section)
        return group

    def attributions(self) -> dict[int, "Attribution"]:
        """Returns who and what is behind each operation of the run, by its entry's number."""
        return {
            entry.seq: Attribution(
                self.asked_by, section.agent, self.reason or section.reason, section.approved_by
            )
            for section in self.sections
            for entry in section.entries
            if section.is_proposal and entry.kind in _OPERATIONS and entry.actor != PROTECTION
        }

    def implies(self, entry: AuditEntry, section: TrailSection) -> bool:
        """Whether the run's and the section's own fields, or other entries, say all it does."""
        detail = entry.detail
        with suppress(*DAMAGE):
            match entry.kind:
                case "started" | "approved" | "declined":
                    return "why" not in detail
                case "verdict":
                    kinds = {each.kind for each in section.entries}
                    is_done = kinds.intersection(_OPERATIONS) and not kinds & {"lapsed", "declined"}
                    return bool(is_done and detail["verdict"]["decision"] == "accepted")
                case "ended":
                    told = [
                        each.entries[0].describe() for each in self.sections if each.is_proposal
                    ]
                    told += [Text("declined by {by}", by=s.declined_by) for s in self.sections]
                    return all(any(why in line for line in told) for why in detail["reasons"][:2])
        return False

    def _section_for(self, entry: AuditEntry) -> TrailSection:
        if entry.kind != "verdict" and self.sections:
            permit, latest = entry.detail.get("permit"), self.sections[-1]
            if permit and (own := [each for each in self.sections if each.permit == permit]):
                return own[0]
            if not (latest.is_proposal and entry.kind == "ended"):
                return latest
        self.sections.append(TrailSection(is_proposal=entry.kind == "verdict"))
        return self.sections[-1]

    def _read(self, entry: AuditEntry, section: TrailSection) -> None:
        detail = entry.detail
        match entry.kind:
            case "started":
                self.workflow, self.parent = detail["workflow"], detail.get("parent")
                if self.parent:
                    self.asked_by, self.reason = detail["asked_by"], detail["reason"]
                    self.start_approved_by = text_at(detail, "approved_by")
                elif starter := detail.get("starter"):
                    self.asker_is_agent = starter["origin"] != "operator"
            case "verdict":
                is_command = detail.get("origin") == "operator"
                section.permit = detail["permit"]
                section.agent = None if is_command else entry.actor
                section.reason = text_at(detail["asked"], "reason")
                if not self.reason and (is_command or self.workflow == "chat"):
                    self.reason = detail.get("request") or section.reason
            case "approved":
                section.approved_by = entry.shown_actor()
            case "declined":
                section.declined_by = entry.shown_actor()
            case "ended":
                self.status = detail["status"]
        self.has_steps |= bool(self.run) and entry.kind in _ON_THE_PLANT


@dataclass(frozen=True)
class Attribution:
    """Who asked for an operation, through which agent, why, and who approved it."""

    asked_by: str
    agent: str | None
    reason: str
    approved_by: str | None

    def describe(self) -> str:
        said = (
            Text("asked by {name}", name=self.asked_by),
            self.agent and Text("through {agent}", agent=self.agent),
            self.approved_by and Text("approved by {name}", name=self.approved_by),
            self.reason and Text('reason: "{reason}"', reason=self.reason),
        )
        return joined(said, "; ")
