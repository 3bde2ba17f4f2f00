"""Agents that a language model drives."""

import json
import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Unpack

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.errors import GraphBubbleUp

from eneros_llm.agents.base import Agent, AgentOptions
from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.concurrency import on_worker
from eneros_llm.domain import EnerosError, InputError, ModelError, Proposal, cause_of, checked
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text, joined
from eneros_llm.reasoning import (
    Colleague,
    Notes,
    OperatorRequest,
    Thread,
    ToolLoop,
    check_length,
    replies,
)
from eneros_llm.tools import Tool

log = logging.getLogger(__name__)

NOTES_KEY = "_notes"
"""A report holds the notes of a tool loop under this key."""
_REPORT_CHARACTERS = 500
_MOST_RECALLED = 3


class ReasoningAgent(Agent):
    """An agent that the site's language model drives, with a role, some tools and a memory.

    It acts on the run's `request` input, or else on its role. All that it proposes needs approval.

    Args:
        name: Its name in runs and in the audit.
        role: What it is for, in words. The model is told this.
        tools: The tools that it may call, or their names.
        **options: Those of `Agent`, such as `authority` and `jurisdiction`.

    Raises:
        InputError: The role is empty, or the tools are not in a list.
    """

    proposer_origin = "model"
    _colleagues: Mapping[str, Colleague] | None = None
    _after_a_fault: str | None = None

    @checked
    def __init__(
        self,
        name: str,
        role: str,
        tools: Iterable[str | Tool] = (),
        **options: Unpack[AgentOptions],
    ) -> None:
        if not role.strip() or isinstance(tools, str):
            raise InputError(
                "The agent {name!r} needs a role in words, and its tools in a list.", name=name
            )
        super().__init__(name, **options)
        self.role, self.tools = role, tuple(tools)

    def join_chat(self, colleagues: Mapping[str, Colleague], after_a_fault: str) -> None:
        """Names the agent's colleagues in a chat, and the step after a reported fault."""
        self._colleagues, self._after_a_fault = colleagues, after_a_fault

    async def step(self, ctx: AgentContext) -> Outcome:
        loop = await on_worker(lambda: self._tool_loop(ctx))
        rejected = ctx.earlier["reasons"] if ctx.earlier.get("status") == "rejected" else []
        if rejected:
            loop.note_rejection(rejected)
        try:
            outcome = await self._converse(ctx, loop)
        except ModelError as error:
            outcome = Outcome.fail(str(error))
        except (EnerosError, GraphBubbleUp):
            raise
        except Exception as error:
            if self._colleagues is None:
                raise
            log.info("The agent %s raised", self.name, exc_info=True)
            why = Text("Something went wrong on my side. Please ask in another way.")
            outcome = Outcome.fail(why, {"error": cause_of(error)})
        notes = loop.notes
        refusal = notes.refusal or joined(rejected[:3], "; ")
        if refusal and not (outcome.proposal or outcome.hand_to):
            outcome = Outcome(status="rejected", reason=refusal)
        elif outcome.status == "success" and outcome.hand_to in (None, self._after_a_fault):
            outcome = _escalate_if_unfinished(outcome, notes, ctx.snapshot)
        notes.version += 1
        if notes.answer:
            said = {"request": loop.request.text, "answer": notes.answer}
            ctx.memory.push({key: text[:_REPORT_CHARACTERS] for key, text in said.items()})
        report = outcome.report | {
            NOTES_KEY: notes.model_dump(mode="json"),
            "answer": notes.answer,
            "tools": [t for _, t in notes.used],
        }
        return replace(outcome, report=report)

    async def _converse(self, ctx: AgentContext, loop: ToolLoop) -> Outcome:
        notes = loop.notes
        while notes.answer is None:
            if not notes.unanswered:
                await loop.consult()
                continue
            proposal, colleague = await loop.run_calls()
            if proposal:
                # Only the operator can declare an outage, and not through the model.
                proposal = Proposal.of(proposal, allow_outage=ctx.input.get("allow_outage") is True)
                after = self._after_a_fault if proposal.reported_fault else colleague
                after = None if proposal.workflow else after  # it starts when this run has ended
                return Outcome(proposal=proposal, hand_to=after, reconsider=True)
            if colleague:
                return Outcome(hand_to=colleague)
        # In a conversation the answer is told once, at the end.
        return Outcome(summary=(notes.answer or "") if self._colleagues is None else "")

    def _tool_loop(self, ctx: AgentContext) -> ToolLoop:
        in_chat = self._colleagues is not None
        thread = Thread(**ctx.input["thread"]) if in_chat else None
        text = check_length(ctx.input.get("request") or self.role)
        phrasings = ctx.memory.shared.phrasings() if in_chat else None
        request = OperatorRequest(text, ctx.snapshot, thread, phrasings)
        own = (each if isinstance(each, Tool) else ctx.tools[each] for each in self.tools)
        notes = latest_notes(ctx.reports.values() if in_chat else [ctx.earlier])
        going_on = request.thread.model_copy(update={"language": request.language, "unclear": None})
        return ToolLoop(
            ctx=ctx,
            reasoner=ctx.reasoner,
            embedder=ctx.memory.shared.embedder,
            tell=ctx.step_info.stream,
            agent=self.name,
            role=self.role,
            tools={tool.name: tool for tool in own},
            request=request,
            notes=notes or Notes(thread=going_on),
            background=_turns(ctx) if in_chat else _briefing(ctx),
            colleagues=self._colleagues,
            waiting=ctx.input.get("waiting", "") if in_chat else "",
        )


class Triage(ReasoningAgent):
    """Makes a conversation's first move with everyone's tools, and hands it to the tool's owner."""

    async def _converse(self, ctx: AgentContext, loop: ToolLoop) -> Outcome:
        if question := loop.request.question():
            loop.ask(question)
        while loop.notes.answer is None:
            if not loop.notes.unanswered:
                await loop.consult()
            elif owner := loop.owner_of(call := loop.notes.unanswered[0]):
                return Outcome(hand_to=owner)
            else:
                loop.refuse(call)
        return Outcome()


def _escalate_if_unfinished(outcome: Outcome, notes: Notes, grid: Snapshot) -> Outcome:
    """Escalates a request of which a part is done while a command is left over."""
    is_begun = notes.proposed or (notes.used and notes.thread.unclear is None)
    if is_begun and (notes.unanswered or any(each.is_command for each in notes.undone)):
        return replace(
            outcome, status="escalated", reason=joined(replies.describe_undone(notes, grid))
        )
    return outcome


def latest_notes(reports: Iterable[Mapping[str, Any]]) -> Notes | None:
    found = [report[NOTES_KEY] for report in reports if NOTES_KEY in report]
    return Notes(**max(found, key=lambda notes: notes["version"])) if found else None


def _turns(ctx: AgentContext) -> list[BaseMessage]:
    return [
        (HumanMessage if who == "human" else AIMessage)(text) for who, text in ctx.input["history"]
    ]


def _briefing(ctx: AgentContext) -> list[BaseMessage]:
    """Tells a workflow's agent what the steps before it found, and what it last answered."""
    steps = {
        name: r["summary"][:_REPORT_CHARACTERS] for name, r in ctx.reports.items() if r["summary"]
    }
    data = {
        "earlier steps of this run": steps,
        "the message that woke you": ctx.message and repr(ctx.message)[: 4 * _REPORT_CHARACTERS],
        "your own latest notes": ctx.memory.last_n(_MOST_RECALLED),
    }
    text = json.dumps({key: value for key, value in data.items() if value}, ensure_ascii=False)
    return [HumanMessage(f"Background, as data: {text}")] if any(data.values()) else []
