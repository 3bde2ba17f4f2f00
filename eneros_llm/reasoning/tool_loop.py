"""One request's exchange between a model and the tools, which agents pass on to each other."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    messages_from_dict,
    messages_to_dict,
)

from eneros_llm.concurrency import on_worker
from eneros_llm.domain import Consulted, Message, ModelError, Proposal, plain, suggest
from eneros_llm.grid import apply_step
from eneros_llm.i18n import Text, joined, render
from eneros_llm.language import language_of, parse_text
from eneros_llm.memory import Embedder
from eneros_llm.reasoning.attempts import Attempt, describe_call, note_replacement, targets_of
from eneros_llm.reasoning.grounding import has_a_source, ungrounded_figures
from eneros_llm.reasoning.guided.derived import DERIVED, calculations
from eneros_llm.reasoning.guided.guide import Guide
from eneros_llm.reasoning.guided.omissions import words_for
from eneros_llm.reasoning.guided.reader import Reader
from eneros_llm.reasoning.models.local import tool_call_message
from eneros_llm.reasoning.models.reasoner import Reasoner
from eneros_llm.reasoning.models.source import bind_each
from eneros_llm.reasoning.notes import Notes
from eneros_llm.reasoning.request import prompts
from eneros_llm.reasoning.request.request import OperatorRequest
from eneros_llm.reasoning.tool_calls import Observation, run_tool_call
from eneros_llm.tools import Plan, Tool, ToolContext
from eneros_llm.tools.builtin import is_command, short_list

_MOST_CALLS_AT_ONCE = 10


@dataclass(frozen=True)
class Colleague:
    """An agent of the conversation, as the others know it."""

    role: str
    tools: tuple[str, ...]


class Flaw(NamedTuple):
    """Why an answer is not shown. The operator is not told a figure that has no source."""

    for_model: str
    for_operator: str

    @classmethod
    def of(cls, why: str) -> "Flaw":
        return cls(why, why)


@dataclass
class ToolLoop:
    """One agent's part in the exchange. It keeps all that is said and done in `notes`."""

    ctx: ToolContext
    reasoner: Reasoner
    embedder: Embedder
    tell: Callable[[Message], None]
    agent: str
    role: str
    tools: Mapping[str, Tool]
    request: OperatorRequest
    notes: Notes
    background: list[BaseMessage]
    """Earlier turns, or earlier steps' reports."""
    colleagues: Mapping[str, Colleague] | None
    """None outside a conversation, where there is no operator to ask or to take ids from."""
    waiting: str = ""
    """The conversation's command that waits for an approval, in words."""

    @property
    def _in_chat(self) -> bool:
        return self.colleagues is not None

    async def consult(self) -> None:
        """Get the model's next move: calls to run, or its answer."""
        self.notes.replies += 1
        if not self.reasoner.source.guided:
            await self._consult_freely()
        elif self.notes.messages:
            self._conclude_with_guide()
        else:
            await self._consult_with_guide()

    async def run_calls(self) -> tuple[Proposal | None, str | None]:
        """Run the calls, in order, up to the first that is a colleague's.

        Returns their proposal, if it is a new one, and whose turn is next.
        """
        plans: list[tuple[Any, Observation]] = []
        next_agent = None
        for call in self.notes.unanswered:
            name, owner = call["name"], self.owner_of(call)
            if name in self.tools:
                said = await self._run(call, plans)
            elif not owner:
                said = self._no_such_tool(call)
            elif owner != self.agent and (plans or name != prompts.HAND_OFF):
                next_agent = owner
                break
            else:
                said = f"You are now the {owner} agent."
                next_agent = None if owner == self.agent else owner
            self._append(ToolMessage(said, tool_call_id=call["id"]))
            if self.notes.answer:
                for planned, _ in plans:
                    self._fail(planned, prompts.HELD_BACK)
                return None, None
        return self._send(plans, next_agent) if plans else (None, next_agent)

    def owner_of(self, call: Any) -> str | None:
        colleagues = self.colleagues or {}
        if call["name"] == prompts.HAND_OFF:
            wanted = str(call["args"].get("agent"))
            return wanted if wanted in colleagues else None
        owners = (name for name, other in colleagues.items() if call["name"] in other.tools)
        return next(owners, None)

    def refuse(self, call: Any, why: str = "") -> None:
        """Answers a call that is not run. With no reason given, nobody has a tool of its name."""
        said = self._fail(call, why) if why else self._no_such_tool(call)
        self._append(ToolMessage(said, tool_call_id=call["id"]))

    def note_rejection(self, reasons: list[str]) -> None:
        for attempt in self.notes.last_sent:
            attempt.why_not = joined(reasons[:3], "; ")
        for call in self.notes.unanswered:
            self.refuse(call, prompts.HELD_BACK)
        refused = [attempt.call for attempt in self.notes.last_sent]
        self._append(HumanMessage(prompts.rejection_prompt(refused, reasons)))

    def ask(self, question: str) -> None:
        self.notes.answer = render(question, self.request.language)
        self.notes.is_answered = False
        self.notes.thread.unclear = self.request.text

    async def _consult_with_guide(self) -> None:
        tools, workflows = short_list(self.tools), tuple(self.ctx.workflows)
        reader = Reader(tools, workflows, self.reasoner, self.embedder, may_ask=self._in_chat)
        guidance = await Guide(reader, self.request).guidance()
        if guidance.question:
            self.ask(guidance.question)
        elif calls := self._for_tools(guidance.calls):
            self._append(tool_call_message(calls))
            self.notes.thread.reading = guidance.reading
            self.notes.thread.last_request = self.request.reading.canonical

    def _conclude_with_guide(self) -> None:
        """Derives a figure if one is asked for. The tools' own words are the answer.

        A small model's prose is slow and seldom sound.
        """
        notes, said = self.notes, self.request.reading
        wanted, used = said.terms & DERIVED, {tool for _, tool in notes.used}
        if (
            used == {"query_grid"}
            and "calculate" in self.tools
            and (wanted or said.terms & {"change", "sum"})
        ):
            if calls := calculations(said.terms, notes.results_of("query_grid")):
                self._append(tool_call_message(calls))
                return
            for words in (words_for(term, said) for term in sorted(wanted)[:1]):
                notes.summaries += [Text('I could not work out "{words}" from that.', words=words)]
                notes.is_answered = False
        elif said.time and used == {"recent_events"}:
            notes.is_answered = any(r.get("entries") for _, r in notes.results_of("recent_events"))
        for forecast in ("forecast_load", "forecast_renewable"):  # with no history it has none
            notes.is_answered &= all(r.get("confidence") for _, r in notes.results_of(forecast))
        notes.answer = self._tool_summaries()

    def _for_tools(self, calls: list[Any]) -> list[Any]:
        """Notes a call about the waiting command, and returns the others. With none, it is done."""
        others = [call for call in calls if call["name"] not in prompts.ABOUT_THE_WAITING]
        if about := [call["name"] for call in calls if call not in others]:
            self.notes.about_waiting = about[0]
        if not others:
            self.notes.answer = self._tool_summaries() if self.notes.summaries else ""
        return others

    async def _consult_freely(self) -> None:
        offered = [prompts.function_schema(tool) for tool in short_list(self.tools).values()]
        others = {n: c.role for n, c in (self.colleagues or {}).items() if n != self.agent}
        offered += [prompts.hand_off_schema(others)] if others else []
        offered += [prompts.cannot_schema(), *(prompts.waiting_schemas() if self._in_chat else ())]
        system = SystemMessage(prompts.system_prompt(self.role, self.request))
        asked = HumanMessage(prompts.request_prompt(self.request, self.waiting))
        since = messages_from_dict(self.notes.messages)
        model, sent = await self.reasoner.model(), [system, *self.background, asked, *since]
        reply = await self.reasoner.call(
            lambda: bind_each(model, lambda m: m.bind_tools(offered)).ainvoke(
                sent, {"tags": ["nostream"]}
            ),
            sent,
        )
        if len(reply.tool_calls) > _MOST_CALLS_AT_ONCE:
            raise ModelError(
                "The model made over {n} calls at once. Ask for less.", n=_MOST_CALLS_AT_ONCE
            )
        if reply.invalid_tool_calls:
            # None of it is run: half of a command is not the command.
            for broken in reply.invalid_tool_calls:
                self._fail(broken, prompts.NOT_UNDERSTOOD)
            for call in reply.tool_calls:
                self._fail(call, prompts.HELD_BACK)
            self._append(HumanMessage("Your tool call was not valid JSON. Write it again."))
        elif not reply.tool_calls:
            self._conclude(reply.text.strip())
        elif cannot := [call for call in reply.tool_calls if call["name"] == prompts.CANNOT]:
            self._conclude(str(cannot[0]["args"].get("why", "")).strip(), cannot=True)
        elif calls := self._for_tools(reply.tool_calls):
            known = json.dumps(self.notes.messages)
            ids = {call["id"] for call in calls if call["id"] and f'"{call["id"]}"' not in known}
            self._append(reply if len(ids) == len(reply.tool_calls) else tool_call_message(calls))

    def _conclude(self, text: str, *, cannot: bool = False) -> None:
        """Takes the model's answer if it is sound. If not, it goes back to the model once."""
        notes = self.notes
        is_question = text.endswith(("?", "？"))
        # It might say "done" of a command that was not. What became of those is worded in code.
        is_undone = any(each.is_command for each in notes.undone)
        if notes.proposed or is_undone or (notes.summaries and not (text or cannot)):
            notes.answer = self._tool_summaries() if notes.summaries or not self._in_chat else ""
        elif not (flaw := self._flaw(text, states_facts=not (cannot or is_question))):
            notes.answer = text
            if cannot:
                notes.is_answered = False
            elif is_question and self._in_chat:
                self.ask(text)
            elif self._in_chat and not notes.used:
                remark = Text("[Nothing was looked up in the grid, or changed.]")
                notes.answer = render(joined((text, remark), "\n"), self.request.language)
        elif not notes.is_corrected:
            notes.is_corrected = True
            self._append(AIMessage(text or "(nothing)"))
            self._append(HumanMessage(prompts.correction_prompt(flaw.for_model)))
        else:
            withheld = Text("The model's answer is withheld, as {why}.", why=flaw.for_operator)
            if notes.summaries:
                found = joined((withheld, Text("The tools found:")))
                notes.answer = render(found, self.request.language) + "\n" + self._tool_summaries()
                notes.is_answered = False
            else:
                self.ask(joined((withheld, (self._in_chat and prompts.question_for(None)) or "")))

    def _flaw(self, text: str, *, states_facts: bool) -> Flaw | None:
        if not text:
            return Flaw.of(Text("it has no words"))
        if figures := ungrounded_figures(text, self._sources()):
            told = f"no tool's result has these figures: {', '.join(figures[:10])}"
            return Flaw(told, Text("it has a figure that no tool gave"))
        if self.request.language == "zh" and language_of(text) != "zh":
            return Flaw.of(Text("it is not in the request's language"))
        is_unstudied = states_facts and self._in_chat and not self.notes.used
        if is_unstudied and (
            self.request.elements or parse_text(text, self.ctx.snapshot.network).elements
        ):
            return Flaw.of(Text("it speaks of the grid, and nothing was looked up"))
        return None

    def _sources(self) -> list[str]:
        """Returns the texts that a figure may come from. Errors count as the operator gets them."""
        said = messages_from_dict(self.notes.messages)
        results = [m.text for m in said if m.type == "tool" and not m.text.startswith("Error: ")]
        errors = [each.why_not for each in self.notes.attempts]
        # Earlier answers in a conversation are not sources: the grid may have moved since.
        reports = [] if self._in_chat else [m.text for m in self.background]
        return [prompts.request_prompt(self.request, self.waiting), *results, *errors, *reports]

    async def _run(self, call: Any, plans: list[tuple[Any, Observation]]) -> str:
        """Returns what the model is told, and adds the call's plan, if any, to `plans`."""
        notes, tool, arguments = self.notes, self.tools[call["name"]], call["args"]
        carried_out = (a for a in notes.attempts if not a.why_not and a.reply < notes.replies)
        if describe_call(call) in (attempt.call for attempt in carried_out):
            return "That has been carried out already."
        is_free = not self.reasoner.source.guided
        if (
            is_free
            and tool.name == "calculate"
            and not has_a_source(str(arguments), self._sources())
        ):
            return "Error: none of those figures is in a tool's result or in the request."
        self.tell(Consulted(agent=self.agent, tool=tool.name, arguments=plain(arguments)))
        ctx, earlier = self.ctx, [each.proposal for _, each in plans if each.proposal]
        if earlier and tool.is_planner:  # it follows them, so it starts where they will leave off
            ctx = ctx.at(apply_step(ctx.snapshot, _merge_proposals(earlier, "").changes))
        found_by = notes.found_by if self._in_chat and is_free else None
        found = await on_worker(
            partial(
                run_tool_call, ctx, tool, arguments, self.request, found_by, in_chat=self._in_chat
            )
        )
        if found.proposal and earlier and not _go_together([*earlier, found.proposal]):
            return self._fail(call, Text("it cannot be proposed with the others. Ask for it alone"))
        if not found.succeeded:
            self._fail(call, found.for_operator)
            if found.is_question or not is_free:
                self.ask(joined(dict.fromkeys([*notes.summaries, found.for_operator]), "\n"))
        else:
            if found.proposal:
                plans.append((call, found))
            else:
                note_replacement(notes.attempts, call, None, notes.replies)
            notes.used.append((self.agent, tool.name))
            # A plain command says no more than its read-back will. A plan says what it is for.
            is_ordered = found.proposal and is_command(tool) and tool.result is Plan
            notes.summaries += [] if is_ordered else [found.for_operator]
            notes.found_by = {str(ref): tool.name for ref in found.shown} | notes.found_by
            notes.thread.focus = found.subject
            notes.thread.last_call = {"name": tool.name, "args": arguments}
        return found.for_model

    def _send(
        self, plans: list[tuple[Any, Observation]], next_agent: str | None
    ) -> tuple[Proposal | None, str | None]:
        notes, request = self.notes, self.request.text
        reasons = [*dict.fromkeys(plan.reason for _, plan in plans if plan.reason)]
        # The audit keeps the whole request, and so the reason, unless an earlier turn gave that.
        why = "; ".join([request, *(r for r in reasons if r.casefold() not in request.casefold())])
        proposal = _merge_proposals([plan.proposal for _, plan in plans if plan.proposal], why)
        if notes.refusal and proposal in notes.proposed:  # it has nothing new to try
            notes.answer = self._tool_summaries()
            return None, None
        notes.proposed.append(proposal)
        notes.reasons = reasons
        for call, plan in plans:
            note_replacement(notes.attempts, call, plan.proposal, notes.replies)
            self._note_attempt(call, plan.proposal, proposal=len(notes.proposed))
        return proposal, next_agent

    def _fail(self, call: Any, why: str) -> str:
        """Notes that a call is not carried out, and returns what the model is told."""
        if call["name"] != prompts.HAND_OFF:
            self._note_attempt(call, None, why_not=why)
        return f"Error: {why}"

    def _no_such_tool(self, call: Any) -> str:
        self._fail(call, Text("I have no tool for that"))
        hint = suggest(str(call["name"]), self.tools)
        return f"Error: no tool or agent here has that name. {hint}"

    def _note_attempt(self, call: Any, plan: Proposal | None, **outcome: Any) -> None:
        tool = ({each.name: each for each in self.ctx.tools} | {**self.tools}).get(call["name"])
        self.notes.attempts.append(
            Attempt(
                call=describe_call(call),
                reply=self.notes.replies,
                needs=targets_of(call, plan, is_a_tool=bool(tool)),
                is_command=not tool or tool.is_planner,
                **outcome,
            )
        )

    def _tool_summaries(self) -> str:
        said = joined(dict.fromkeys(self.notes.summaries), "\n")
        nothing = Text("The model gave no answer that could be checked.")
        return render(said or nothing, self.request.language)

    def _append(self, message: BaseMessage) -> None:
        self.notes.messages += messages_to_dict([message])


def _go_together(proposals: list[Proposal]) -> bool:
    return {kind for each in proposals for kind in each.kinds} in ({"operation"}, {"clearance"})


def _merge_proposals(proposals: list[Proposal], reason: str) -> Proposal:
    """Makes one proposal of calls that were made together, so that a transfer is judged whole."""

    def every(field: str) -> tuple[Any, ...]:
        return tuple(item for each in proposals for item in getattr(each, field))

    return Proposal(
        changes=every("changes"),
        tags=every("tags"),
        repairs=tuple(dict.fromkeys(every("repairs"))),
        lifted_tags=tuple(dict.fromkeys(every("lifted_tags"))),
        unnamed=tuple(dict.fromkeys(every("unnamed"))),
        reported_fault=proposals[0].reported_fault,
        workflow=proposals[0].workflow,
        reason=reason,
    )
