"""What the operator is told of a command. It is worded in code, never by a model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from eneros_llm.domain import (
    PROTECTION,
    ExecutedStep,
    Margins,
    Pending,
    Proposal,
    Tag,
    Verdict,
    describe_powers,
    with_powers,
)
from eneros_llm.i18n import Text, as_clause, joined, listed, render
from eneros_llm.reasoning.attempts import describe_call
from eneros_llm.reasoning.notes import Notes
from eneros_llm.reasoning.request.prompts import HELD_BACK
from eneros_llm.rules import describe_live_tag

_MOST_CHANGES = 30


def read_back(pending: Pending) -> Text:
    """Reads a command back before its approval: the changes, and their predicted effect."""
    verdict = pending.verdict
    to_do = pending.asked.model_copy(update={"changes": verdict.shown_steps()})
    lines = [Text("To confirm: {actions}.", actions=_describe_actions(to_do))]
    lines += [Text("As asked it is not safe, so it was {how}.", how=how) for how in verdict.reasons]
    if to_do.reported_fault:
        lines.append(Text("If so, {effect}, and self-healing starts.", effect=verdict.notes[0]))
    lines += _cautions(verdict)
    lines.append(Text("Now: {margins}.", margins=verdict.margins[0]))
    lines.append(Text("Predicted: {margins}.", margins=verdict.margins[-1]))
    return joined([*lines, Text("Nothing is done until you approve.")], "\n")


def _describe_actions(proposal: Proposal) -> Text:
    others = proposal.actions()[len(proposal.changes) :]
    return listed([*describe_powers(proposal.changes), *others], _MOST_CHANGES)


def _cautions(verdict: Verdict) -> Iterator[Text]:
    """Tells what the figures before and after do not show."""
    for ref in verdict.live_tags:
        yield Text("Mind that {caution}.", caution=describe_live_tag(ref))
    if off := verdict.interrupted_mw:
        mw, loads = sum(off.values()), listed(off, 5)
        yield Text("{mw:.3f} MW is off between the steps ({loads}).", mw=mw, loads=loads)
    if verdict.lapsed:
        yield Text("This is asked again: {why}.", why=verdict.lapsed)


def describe_outcome(
    steps: Sequence[ExecutedStep],
    verdicts: Sequence[Verdict],
    reports: Mapping[str, Mapping[str, Any]],
    now: Margins,
    notes: Notes,
    tags: Sequence[Tag],
) -> Text:
    """Tells what became of a command or a reported fault. `tags` are those that it hung."""
    lines = [*_describe_executed(steps, verdicts, tags)]
    if refused := [r["reasons"] for r in reports.values() if r["status"] == "rejected"]:
        lines.append(_describe_refusal(refused, verdicts, notes))
    elif not lines and verdicts and verdicts[0].approval_reasons:
        lines.append(Text("Recorded."))  # a permit with no steps was for a fault on dead plant
    elif not lines:
        lines.append(Text("The grid is already as asked, so nothing was done."))
    lines += describe_undone(notes)
    if lost_mw := reports.get("detect", {}).get("lost_mw"):
        lines.append(Text("The fault cut off {mw:.3f} MW.", mw=lost_mw))
    if "escalate" in reports:
        lines += [reports.get(step, {}).get("summary", "") for step in ("escalate", "manual")]
    elif (verified := reports.get("verify", {})).get("status") == "escalated":
        why = joined(verified["reasons"], "; ")
        lines.append(Text("An operator is needed: {why}.", why=why))
    if steps:
        lines.append(Text("Now: {margins}.", margins=now))
    return joined(lines, "\n")


def _describe_executed(
    steps: Sequence[ExecutedStep], verdicts: Sequence[Verdict], tags: Sequence[Tag]
) -> Iterator[Text]:
    if tripped := [c for step in steps if step.agent == PROTECTION for c in step.changes]:
        yield Text("Tripped: {actions}.", actions=listed(tripped, _MOST_CHANGES))
    made = (c for step in steps if step.agent != PROTECTION for c in step.changes)
    scaled = (each for verdict in verdicts for each in verdict.scaled_changes)
    if done := _describe_actions(Proposal(changes=with_powers(made, scaled), tags=tuple(tags))):
        yield Text("Done: {actions}.", actions=done)


def _describe_refusal(
    reasons: Sequence[Sequence[str]], verdicts: Sequence[Verdict], notes: Notes
) -> Text:
    """Tells why a command was not carried out. `reasons` has those of each rejected step."""
    last_sent = dict.fromkeys(each.call for each in notes.last_sent)
    others = {each.call for each in notes.attempts if each.needs} - last_sent.keys()
    if others or notes.unanswered:  # the request had other parts, so say which part this is
        return _not_done(last_sent, listed(reasons[-1], 3))
    if verdicts and verdicts[-1].decision == "rejected":
        why = joined(verdicts[-1].reasons[:3], "; ")
        return Text("Not done. The gate rejected it: {why}.", why=why)
    return Text("Not done: {why}.", why=listed(reasons[0], 3))


def describe_undone(notes: Notes, *, is_waiting: bool = False) -> list[Text]:
    """Lists the calls that were not carried out, and why, but for those of the latest proposal."""
    told = {each.call for each in notes.last_sent}
    whys = {each.call: each.why_not for each in notes.undone if each.call not in told}
    rest = [call for call in map(describe_call, notes.unanswered) if call not in told]
    lines = []
    if rest and is_waiting and not notes.proposed[-1].reported_fault:
        lines.append(Text("Still to come: {calls}.", calls=joined(rest, "; ")))
    else:
        whys = dict.fromkeys(rest, HELD_BACK) | whys
    # A question that is the answer itself needs no second telling.
    asked = "" if notes.proposed else notes.answer or ""
    for why in dict.fromkeys(whys.values()):
        if render(why, notes.thread.language) not in asked:
            lines.append(_not_done((call for call in whys if whys[call] == why), why))
    return lines


def _not_done(calls: Iterable[str], why: str) -> Text:
    return Text("Not done: {calls}: {why}.", calls=joined(calls, "; "), why=as_clause(why))


def attribution(used: Sequence[tuple[str, str]]) -> str:
    """Names the agents and tools behind an answer."""
    by_agent: dict[str, list[str]] = {}
    for agent, tool in dict.fromkeys(used):
        by_agent.setdefault(agent, []).append(tool)
    names = "; ".join(f"{agent}: {', '.join(tools)}" for agent, tools in by_agent.items())
    return Text("[Tools - {names}]", names=names) if names else ""
