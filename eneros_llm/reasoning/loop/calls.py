"""Decides whose each call of a model is, and runs those that are the agent's own."""

import json
from functools import partial
from typing import Any

from eneros_llm.concurrency import on_worker
from eneros_llm.domain import (
    Consulted,
    Delegation,
    EnerosError,
    LedgerLostError,
    ModelError,
    plain,
    suggest,
)
from eneros_llm.grid import apply_step
from eneros_llm.i18n import Text, as_clause, as_sentence, joined
from eneros_llm.reasoning.attempts import describe_call, note_replacement
from eneros_llm.reasoning.grounding import has_a_source
from eneros_llm.reasoning.lessons import note_failed_plan, note_observation
from eneros_llm.reasoning.loop.colleagues import owner_of
from eneros_llm.reasoning.loop.functions import Function
from eneros_llm.reasoning.loop.plans import go_together, merge_proposals
from eneros_llm.reasoning.loop.turn import AgentTurn
from eneros_llm.reasoning.recording import current_journal
from eneros_llm.reasoning.request import prompts
from eneros_llm.reasoning.tool_calls import Observation, is_foreign, run_tool_call
from eneros_llm.tools import Plan, Tool
from eneros_llm.tools.builtin import is_command

_MOST_MISSES = 3
_PLAN = "its latest plan"


def answer_without_running(turn: AgentTurn, call: Any) -> str | None:
    """Returns what the model is told of a call that this agent does not run now."""
    name, colleagues = call["name"], turn.colleagues or {}
    if turn.next_agent or turn.delegation or turn.notes.answer is not None or turn.deferred:
        return _defer(turn, call)
    if name in prompts.ABOUT_THE_WAITING and turn.in_chat:
        return "Noted."
    if name == prompts.HAND_OFF and (wanted := str(call["args"].get("agent"))) in colleagues:
        turn.next_agent = None if wanted == turn.agent else wanted
        return f"You are now the {wanted} agent."
    if (owner := owner_of(call, colleagues, turn.agent, turn.ctx)) not in (None, turn.agent):
        turn.next_agent = owner
        return _defer(turn, call)
    if not (name in turn.functions or name in turn.tools):
        turn.fail(call, Text("I have no tool for that"))
        hint = suggest(str(name), [*turn.tools, *turn.functions])
        return f"Error: no tool or agent here has that name. {hint}"
    plans = name in turn.tools and turn.tools[name].is_planner
    if plans and (owed := turn.owed) and owed.precedes_plans:
        return f"Error: call {owed.name} first."
    if turn.plans and not (plans or turn.is_guided):  # it is to see what the plans have done
        return _defer(turn, call)
    return None


def _defer(turn: AgentTurn, call: Any) -> str:
    turn.deferred.add(call["id"])
    return "This call waits for a later step."


async def run_call(turn: AgentTurn, call: Any) -> str:
    """Runs a call of the agent's own, and returns what the model is told."""
    if function := turn.functions.get(call["name"]):
        return await _run_function(turn, function, call)
    tool, notes = turn.tools[call["name"]], turn.notes
    if tool.is_planner and (said := _repetition(turn, call)):
        return said
    is_free = not turn.is_guided
    if is_free and tool.name == "calculate" and not has_a_source(str(call["args"]), turn.sources()):
        return "Error: none of those figures is in a tool's result or in the request."
    key = _announce(turn, call)
    ctx, earlier = turn.ctx, [each.proposal for _, each in turn.plans if each.proposal]
    if earlier and tool.is_planner:  # it follows them, so it starts where they will leave off
        ctx = ctx.at(apply_step(ctx.snapshot, merge_proposals(earlier, "").changes))
    ordered = turn.delegated_from if tool.is_planner else None
    in_chat, request = turn.in_chat or bool(ordered), ordered or turn.request
    found_by = notes.found_by if ordered or (turn.in_chat and is_free) else None
    found = await on_worker(
        partial(run_tool_call, ctx, tool, call["args"], request, found_by, in_chat=in_chat)
    )
    await on_worker(partial(_note_result, key, tool, found))
    if found.proposal and earlier and not go_together([*earlier, found.proposal]):
        return turn.fail(call, Text("it cannot be proposed with the others. Ask for it alone"))
    if found.succeeded:
        await _note_success(turn, tool, call, found)
    else:
        turn.fail(call, found.for_operator)
        if found.is_question or not is_free:
            turn.ask(joined(dict.fromkeys([*notes.summaries, found.for_operator]), "\n"))
    return found.for_model


def _announce(turn: AgentTurn, call: Any) -> object:
    """Tells of a call that begins, and returns its key in the step's journal."""
    key, arguments = object(), plain(call["args"])
    current_journal().note("called", key, name=call["name"], fields=arguments)
    turn.tell(Consulted(agent=turn.agent, tool=call["name"], arguments=arguments))
    return key


def _note_result(key: object, tool: Tool, found: Observation) -> None:
    journal = current_journal()
    if found.result is None:
        journal.note("called", key, status="failed", text=found.for_operator)
    else:
        # Another's tool has its whole result as its summary, and that may be a model's words.
        is_summed_up = getattr(found.result, "summary", "") and not is_foreign(tool)
        said = found.for_operator if is_summed_up else ""
        result = found.result.model_dump(mode="json")
        journal.note_result("called", key, result, status="success", text=said)


def _repetition(turn: AgentTurn, call: Any) -> str | None:
    """Answers a command that has just been carried out. A model that insists is finished.

    An operator gives each command once, so in chat no earlier one is run again either.
    """
    notes = turn.notes
    sent = notes.attempts if turn.in_chat else notes.last_sent
    done = (each for each in sent if not each.why_not and each.reply < notes.replies)
    if describe_call(call) not in (each.call for each in done):
        return None
    if notes.repeated_in not in (None, notes.replies) and not turn.owed:
        notes.answer = turn.tool_summaries() if notes.summaries or not turn.in_chat else ""
    notes.repeated_in = notes.replies
    return "That is your draft already." if turn.drafts else "That has been carried out already."


async def _note_success(turn: AgentTurn, tool: Tool, call: Any, found: Observation) -> None:
    notes = turn.notes
    if found.proposal:
        turn.plans.append((call, found))
    else:
        note_replacement(notes.attempts, call, None, notes.replies)
        note_observation(turn.memory, turn.ctx.now, describe_call(call), found.for_operator)
    if found.failure:
        asked = turn.request.text
        await on_worker(partial(note_failed_plan, turn.memory, asked, tool.name, found.failure))
    if tool.is_planner and not turn.in_chat:  # the job is not done, whatever the model then says
        notes.setbacks.pop(_PLAN, None)
        if found.failure and not (turn.drafts and found.proposal):
            notes.setbacks[_PLAN] = "failed", found.failure
    notes.used.append((turn.agent, tool.name))
    # A plain command says no more than its read-back will. A plan says what it is for.
    is_ordered = found.proposal and is_command(tool) and tool.result is Plan
    notes.summaries += [] if is_ordered else [found.for_operator]
    notes.found_by = {str(ref): tool.name for ref in found.shown} | notes.found_by
    notes.thread.focus = found.subject
    notes.thread.last_call = {"name": tool.name, "args": call["args"]}


async def _run_function(turn: AgentTurn, function: Function, call: Any) -> str:
    key, journal = _announce(turn, call), current_journal()
    try:
        result = await function.run(call["args"])
    except LedgerLostError:  # the step is taken again when the run goes on
        raise
    except EnerosError as error:
        journal.note("called", key, status="failed", text=as_sentence(error))
        turn.misses[function.name] += 1
        if function.informs:  # it has asked nobody
            turn.notes.setbacks[function.name] = "failed", as_clause(error)
        if turn.misses[function.name] >= _MOST_MISSES:
            raise ModelError(
                "The model of {agent} cannot get {function} right: {error}",
                agent=turn.agent,
                function=function.name,
                error=error,
            ) from None
        return f"Error: {error}"
    if isinstance(result, Delegation) or (function.is_required and not function.precedes_plans):
        journal.forget(key)  # the end of the step tells of its task, its reply or its answer
    elif function.informs:
        journal.note_result("called", key, json.loads(result), status="success")
    else:
        journal.note("called", key, status="success")
    turn.notes.setbacks.pop(function.name, None)
    turn.notes.fulfilled += [function.name] * function.is_required
    turn.notes.used += [(turn.agent, function.name)] * function.informs
    if isinstance(result, Delegation):
        turn.delegation, turn.notes.awaited = result, call["id"]
        return _defer(turn, call)
    return result
