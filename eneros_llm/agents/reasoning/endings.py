"""How an LLM agent's step ends, and how its next step takes up what happened in between."""

from dataclasses import replace

from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.i18n import Text, joined
from eneros_llm.reasoning import AgentTurn, replies


def take_up(ctx: AgentContext, turn: AgentTurn) -> None:
    """Tells the model what became of its task or its proposal."""
    notes, earlier = turn.notes, ctx.earlier
    if result := ctx.step_info.result:
        name, status = result["agent"], result["status"]
        turn.note_result({key: value for key, value in result.items() if value})
        if result.get("verdict", {}).get("status") == "executed":  # another way was found
            notes.setbacks = {n: s for n, s in notes.setbacks.items() if s[0] != "rejected"}
        if name in notes.setbacks and notes.setbacks[name][0] == "failed":  # a refusal stays
            del notes.setbacks[name]
        if status in ("failed", "rejected"):
            notes.setbacks[name] = status, joined((name, joined(result["reasons"], "; ")), ": ")
        elif result["summary"]:
            notes.summaries.append(joined((name, result["summary"]), ": "))
    elif earlier["status"] == "rejected":
        turn.note_rejection(earlier["reasons"])
    else:
        turn.note_verdict(earlier.get("verdict", {}))


def conclude(
    ctx: AgentContext, turn: AgentTurn, outcome: Outcome, after_a_fault: str | None
) -> Outcome:
    """Returns the step's outcome, with what its notes say of the work so far."""
    notes = turn.notes
    proposal = None if turn.drafts else outcome.proposal
    if proposal and (proposal.reported_fault or proposal.workflow):
        # Self-healing or the workflow comes next, and the rest of the request is left.
        outcome = replace(outcome, hand_to=after_a_fault if proposal.reported_fault else None)
    elif outcome.hand_to or outcome.delegation:
        return outcome
    elif proposal and _has_more_to_do(turn):
        return replace(outcome, goes_on=True)
    elif notes.refusal and not proposal:
        cause = outcome.reason if outcome.status == "failed" else ""
        return Outcome(status="rejected", reason=joined((notes.refusal, cause), "; "))
    if outcome.status != "success":
        return outcome
    if notes.setbacks and not proposal:
        statuses, whys = zip(*notes.setbacks.values(), strict=True)
        notes.answer, notes.is_answered = turn.tool_summaries() if notes.summaries else "", False
        status = "failed" if "failed" in statuses else "rejected"
        return Outcome(status=status, reason=joined(whys, "; "))
    is_begun = notes.proposed or (notes.used and notes.thread.unclear is None)
    is_left = notes.unanswered or any(each.is_command for each in notes.undone)
    if is_begun and is_left and notes.structured_response is None and not turn.drafts:
        undone = joined(replies.describe_undone(notes, ctx.snapshot))
        return replace(outcome, status="escalated", reason=undone)
    if is_left and not (turn.in_chat or notes.proposed) and notes.structured_response is None:
        asked = "" if notes.is_answered else notes.answer
        turn.ask(joined((asked, *replies.describe_undone(notes, ctx.snapshot)), "\n"))
    if not (turn.in_chat or notes.is_answered or notes.proposed):
        return Outcome.fail(notes.answer or Text("The model gave no answer that could be checked."))
    return outcome


def _has_more_to_do(turn: AgentTurn) -> bool:
    """Whether the model is asked again after its proposal. One plain command is then done."""
    if turn.notes.unanswered:
        return True
    if turn.is_guided:
        return False
    return turn.colleagues is None or len(turn.request.reading.clauses) > 1
