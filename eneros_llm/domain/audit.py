"""An entry of the audit."""

from typing import Any, Literal

from eneros_llm.domain.actions import Change, Proposal
from eneros_llm.domain.elements import Ref, Value
from eneros_llm.domain.errors import InputError
from eneros_llm.domain.powers import ScaledChange, with_powers
from eneros_llm.domain.runs import STATUS_NAMES
from eneros_llm.domain.safeguards import Earth, Release, Tag, held_by
from eneros_llm.domain.status import Facts
from eneros_llm.domain.telemetry import SuspectReading
from eneros_llm.domain.verdicts import Verdict
from eneros_llm.i18n import Text, by_english, counted, joined, listed, term, text_at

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
    "earthed",
    "unearthed",
    "repaired",
    "measured",
    "observed",
    "estimated",
    "instructed",
    "confirmed",
    "exhausted",
    "overruled",
    "ended",
    "alarm",
    "quota",
]
DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, InputError)
"""What is raised on reading the detail of an entry that has been edited."""
_WORDS = by_english(
    term("audit", "approved"),
    term("audit", "declined"),
    term("audit", "lapsed"),
    term("audit", "refused"),
    term("audit", "fault"),
    term("audit", "stuck"),
    term("audit", "missing_indicators"),
    term("audit", "wrong_indicators"),
)


class AuditEntry(Value):
    """An entry of the audit. `revision` is the grid's revision once the entry was made."""

    seq: int
    time: str
    revision: int
    run: str | None
    actor: str
    kind: EntryKind
    detail: dict[str, Any]
    hash: str

    def describe(self) -> str:
        """Returns the entry as one line of text."""
        try:
            return self._in_words()
        except DAMAGE:
            return Text("{kind}: this entry is damaged; see `eneros audit verify`", kind=self.kind)

    def shown_actor(self) -> str:
        """The actor as people read it. An approval in advance says so after the name."""
        if not self.detail.get("in_advance"):
            return self.actor
        return Text("{name} (in advance)", name=self.actor.removesuffix(" (in advance)"))

    def shown_changes(self) -> tuple[Change, ...]:
        """The changes of an `executed` entry, worded with the powers that flowed."""
        scaled = (ScaledChange(**each) for each in self.detail.get("scaled_changes", ()))
        return with_powers((Change(**each) for each in self.detail["changes"]), scaled)

    def release(self) -> Release:
        """What an `untagged` or an `unearthed` entry took off."""
        return Release(element=self.detail["element"], crew=self.detail.get("crew", ""))

    def _in_words(self) -> str:
        detail, why = self.detail, text_at(self.detail, "why")
        match self.kind:
            case "opened":
                return Text("opened the grid {grid}", grid=detail["grid"])
            case "started":
                return Text("started {workflow}", workflow=detail["workflow"])
            case "scenario":
                events = {key: value for key, value in detail["scenario"].items() if value}
                said = (
                    joined((_WORDS.get(key, key), listed(map(Ref.parse, refs))))
                    for key, v in events.items()
                    for refs in [v if isinstance(v, list) else [v]]
                )
                return Text("simulated {events}", events=joined(said, "; "))
            case "verdict":
                return self._verdict_in_words()
            case "executed":
                return Text("executed: {changes}", changes=listed(self.shown_changes()))
            case "stuck":
                return Text("{device} did not move", device=Ref.parse(detail["device"]))
            case "tagged":
                tags = (Tag(**each) for each in detail["tags"])
                hung = (
                    held_by(Text("{ref} ({why})", ref=tag.element, why=tag.reason), tag.crew)
                    for tag in tags
                )
                return Text("tagged {tags}", tags=listed(hung))
            case "untagged":
                lifted = self.release()
                return held_by(Text("untagged {ref}", ref=lifted.element), lifted.crew)
            case "earthed":
                earths = (Earth(**each) for each in detail["earths"])
                return listed(held_by(Text("earthed {ref}", ref=e.element), e.crew) for e in earths)
            case "unearthed":
                off = self.release()
                return held_by(Text("removed the earth from {ref}", ref=off.element), off.crew)
            case "repaired":
                return Text("repaired {ref}", ref=Ref.parse(detail["element"]))
            case "measured":
                return Text("replayed the loads and the weather of {time}", time=detail["at"])
            case "observed":
                return _facts_in_words(Facts(**detail["facts"]))
            case "estimated":
                made = counted(
                    detail["readings"],
                    "estimated the state from {count} reading",
                    "estimated the state from {count} readings",
                )
                aside = listed((SuspectReading(**each).element for each in detail["suspect"]), 4)
                return joined((made, aside and Text("set aside: {meters}", meters=aside)), "; ")
            case "instructed":
                changes = listed(self.shown_changes(), 20)
                return Text("instructed people to: {changes}", changes=changes)
            case "confirmed":
                return Text("telemetry confirmed: {changes}", changes=listed(self.shown_changes()))
            case "exhausted":
                stores = listed(map(Ref.parse, detail["stores"]))
                return Text("{stores} ran empty or full, and stopped", stores=stores)
            case "overruled":
                return Text("overruled {agent}: {why}", agent=detail["agent"], why=why)
            case "ended":
                why = joined(text_at(detail, "reasons")[:2], "; ")
                if why and detail["status"] == "completed":
                    why = Text("its steps said: {reasons}", reasons=why)
                return joined((Text("ended {how}", how=STATUS_NAMES[detail["status"]]), why), "; ")
            case "alarm":
                return Text("alarm: {text}", text=text_at(detail, "text"))
            case "quota":
                quota = f"{detail['quota']} = {detail['limit']}"
                return Text("refused by the quota {quota}", quota=quota)
        permit = Text("permit {id} {fate}", id=detail["permit"], fate=_WORDS[self.kind])
        return joined((permit, why), ": ")

    def _verdict_in_words(self) -> str:
        asked, verdict = Proposal(**self.detail["asked"]), Verdict(**self.detail["verdict"])
        what, permit = listed(verdict.shown(asked).actions()), self.detail["permit"]
        if asked.chosen_by == "model":
            what = Text("{what} (a model chose this plan: {why})", what=what, why=asked.reason)
        elif asked.reason and self.detail.get("origin") in ("model", "operator"):
            what = Text('{what} ("{purpose:.120}")', what=what, purpose=asked.reason)
        decision = "" if verdict.decision == "adjusted" else STATUS_NAMES[verdict.decision]
        found = (decision, *verdict.reasons[:2], permit and Text("permit {id}", id=permit))
        return Text("asked to {what}: {found}", what=what, found=joined(found, "; "))


def _facts_in_words(facts: Facts) -> str:
    said: list[object] = [*facts.changes[:20]]
    said += [Text("{device} did not move", device=device) for device in facts.stuck]
    said += [Text("{device} moves again", device=device) for device in facts.freed]
    if facts.trip:
        said += [Text("a fault in the zone of {zone}", zone=listed(facts.trip.zone, 4))]
    return Text("observed: {facts}", facts=joined(said, ", "))
