"""`ReasoningAgent`, which takes a model's turn in each step and hands its proposal to the gate."""

import copy
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, Unpack

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import Runnable
from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel

from eneros_llm.agents.base import Agent, AgentOptions
from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.agents.reasoning import briefing, functions
from eneros_llm.agents.reasoning.chat import ChatPlace, ask_if_misaddressed, read_request
from eneros_llm.agents.reasoning.endings import conclude, take_up
from eneros_llm.agents.reasoning.messages import Kind, Protocols
from eneros_llm.agents.verdicts import describe_draft
from eneros_llm.concurrency import on_worker
from eneros_llm.config import ModelSettings
from eneros_llm.domain import (
    EnerosError,
    InputError,
    ModelError,
    Proposal,
    cause_of,
    checked,
    validated,
)
from eneros_llm.i18n import Text
from eneros_llm.messaging import message_types
from eneros_llm.reasoning import (
    AgentTurn,
    Notes,
    OperatorRequest,
    Reasoner,
    check_length,
    current_journal,
    note_answer,
    proposal_of,
)
from eneros_llm.tools import Invocable, Tool, Toolbox
from eneros_llm.tools.builtin import PROPOSE

log = logging.getLogger(__name__)

NOTES_KEY = "_notes"
"""A report holds the notes of a tool loop under this key."""
NO_LESSON_KEY = "_no_lesson"
"""A report has this key if its model only read an operator's command, and planned nothing."""


class ReasoningOptions(AgentOptions, total=False):
    """`Agent`'s keywords, and the keys of `[llm]`."""

    temperature: float
    seed: int
    max_tokens: int
    max_calls: int
    timeout_secs: float
    guided: bool
    base_url: str
    api_key_env: str
    options: Mapping[str, Any]


class ReasoningAgent(Agent):
    """An agent that a language model drives on `create_agent`, with a role, tools and a memory.

    It acts on the run's `request` input, or else on its role, and goes on until that is done.
    Unless it is `autonomous`, all that it proposes needs approval.

    Args:
        name: Its name in runs and in the audit.
        role: What it is for, in words. The model is told this.
        tools: The names of the site's tools, tools, LangChain tools or compiled graphs. With
            "propose" it can write changes of its own.
        model: Its own chat model, or a name as `[llm] model` takes. By default it is the site's.
        response_format: A pydantic model. Its report's `structured_response` then has that form.
        middleware: LangChain middleware, which runs inside the grounding and the gate.
        subscribes: The classes of the messages that wake it.
        publishes: The classes of the messages that it can publish.
        requests: The class of each request that it can send, with that of the reply.
        replies: The class of each request that it answers, with that of its reply.
        **options: Those of `Agent`, such as `authority`, `jurisdiction` and `autonomous`, and
            the keys of `[llm]`, such as `temperature`, `seed` and `max_calls`.

    Raises:
        InputError: The role is empty, the tools are not in a list, or an option is not valid.
    """

    proposer_origin = "model"
    is_built_in = False
    tools: Sequence[str | Tool]
    chat_place: ChatPlace | None = None

    @checked
    def __init__(
        self,
        name: str,
        role: str,
        tools: Iterable[str | Tool | Invocable] = (),
        *,
        model: Runnable[Any, Any] | str | None = None,
        response_format: type[BaseModel] | None = None,
        middleware: Iterable[Any] = (),
        subscribes: Iterable[Kind] = (),
        publishes: Iterable[Kind] = (),
        requests: Mapping[Kind, Kind] | None = None,
        replies: Mapping[Kind, Kind] | None = None,
        **options: Unpack[ReasoningOptions],
    ) -> None:
        if not role.strip() or isinstance(tools, str):
            raise InputError(
                "The agent {name!r} needs a role in words, and its tools in a list.", name=name
            )
        given: dict[str, Any] = {**options, **({"model": model} if isinstance(model, str) else {})}
        super().__init__(
            name, **{k: given.pop(k) for k in AgentOptions.__annotations__ & given.keys()}
        )
        self.role, self.response_format = role, response_format
        self.tools = tuple(each if isinstance(each, str) else Tool.of(each) for each in tools)
        self._settings = validated(ModelSettings, given, Text("The agent {name!r:.80}", name=name))
        self._model = None if isinstance(model, str) else model
        self._section = name
        self.protocols = Protocols((*publishes,), {**(requests or {})}, {**(replies or {})})
        for key, pairs in (("requests", requests), ("replies", replies)):
            message_types([kind for pair in (pairs or {}).items() for kind in pair], f"`{key}`")
        self.subscribes = (*self.subscribes, *subscribes, *self.protocols.replies)
        self._loop = None
        if own := [*middleware]:
            from eneros_llm.reasoning.loop.agent import build_loop

            self._loop = build_loop(own)

    def in_chat(self, place: ChatPlace) -> Self:
        """Returns a copy of the agent that takes part in a conversation."""
        twin = copy.copy(self)
        twin.chat_place = place
        return twin

    def tools_from(self, toolbox: Toolbox) -> dict[str, Tool]:
        def found(name: str) -> Tool:
            return PROPOSE if name == PROPOSE.name and name not in toolbox else toolbox[name]

        own = (each if isinstance(each, Tool) else found(each) for each in self.tools)
        return {tool.name: tool for tool in own}

    async def step(self, ctx: AgentContext) -> Outcome:
        turn = await on_worker(lambda: self._turn(ctx))
        notes = turn.notes
        if notes.thread.addressee not in (None, self.name) and turn.in_chat:
            return Outcome(hand_to=notes.thread.addressee)
        if ctx.step_info.resumes:
            take_up(ctx, turn)
        elif turn.in_chat and self.chat_place:
            ask_if_misaddressed(turn, self.chat_place)
        try:
            outcome = await self._converse(ctx, turn)
        except ModelError as error:
            outcome = Outcome.fail(str(error))
        except (EnerosError, GraphBubbleUp):
            raise
        except Exception as error:
            if not turn.in_chat:
                raise
            log.info("The agent %s raised", self.name, exc_info=True)
            why = Text("Something went wrong on my side. Please ask in another way.")
            outcome = Outcome.fail(why, {"error": cause_of(error)})
        outcome = conclude(
            ctx, turn, outcome, self.chat_place.after_a_fault if self.chat_place else None
        )
        notes.version = 1 + max(
            (each.version for each in all_notes(ctx.reports.values())), default=0
        )
        if notes.answer:
            note_answer(ctx.memory, ctx.now, turn.request.text, notes.answer)
        before = ctx.earlier.get("tools", ()) if turn.colleagues is None else ()
        report: dict[str, Any] = {
            NOTES_KEY: notes.model_dump(mode="json"),
            "answer": notes.answer,
            "tools": [*dict.fromkeys([*before, *(tool for _, tool in notes.used)])],
        }
        if turn.is_guided and turn.in_chat:
            report[NO_LESSON_KEY] = True
        if notes.structured_response is not None:
            report["structured_response"] = notes.structured_response
        return replace(outcome, report=outcome.report | report)

    async def _converse(self, ctx: AgentContext, turn: AgentTurn) -> Outcome:
        """Runs the loop until the gate, another agent or the reader of its answer comes next."""
        from eneros_llm.reasoning.loop.agent import run_turn

        notes, draft = turn.notes, None
        if self.name not in notes.briefings:
            notes.briefings[self.name] = await on_worker(lambda: self._briefing(ctx, turn))
        while True:
            await run_turn(turn, self._loop)
            if proposal := proposal_of(turn):
                # Only the operator can declare an outage, and not through the model.
                proposal = Proposal.of(proposal, allow_outage=ctx.input.get("allow_outage") is True)
            if not (proposal and turn.drafts):
                break
            draft, turn.plans = proposal, []
            turn.deferred.clear()
            turn.note_verdict(await on_worker(lambda: _dry_run(ctx, proposal)))  # noqa: B023
        if proposal:
            return Outcome(proposal=proposal, hand_to=turn.next_agent, reconsider=True)
        if turn.next_agent or turn.delegation:
            return Outcome(hand_to=turn.next_agent, delegation=turn.delegation)
        # In a conversation the answer is told once, at the end.
        return Outcome(summary="" if turn.in_chat else notes.answer or "", proposal=draft)

    def _turn(self, ctx: AgentContext) -> AgentTurn:
        info, reasoner = ctx.step_info, self._reasoner(ctx)
        chat = None if info.task else self.chat_place
        ordered = None
        if chat:
            request, addressee = read_request(ctx, chat)
        else:
            text = info.task.task if info.task else ctx.input.get("request") or self.role
            request, addressee = OperatorRequest(check_length(text), ctx.snapshot), None
            if self.chat_place:  # the operator will read what it asks them to approve
                ordered = read_request(ctx, self.chat_place).request
                request.language = ordered.language
        colleagues = chat.colleagues if chat else None
        sharing = ctx.reports.values() if colleagues else [ctx.earlier] * info.resumes
        left = {"language": request.language, "unclear": None, "addressee": addressee}
        notes = latest_notes(sharing) or Notes(thread=request.thread.model_copy(update=left))
        for theirs in all_notes(ctx.reports.values()) if ordered else ():
            notes.found_by = theirs.found_by | notes.found_by
        needs_freedom = self.response_format or self.protocols or self._loop or info.specialists
        tools = self.tools_from(ctx.tools)
        turn = AgentTurn(
            ctx=ctx,
            reasoner=reasoner,
            memory=ctx.memory,
            tell=info.stream,
            agent=self.name,
            role=self.role,
            tools=tools,
            request=request,
            notes=notes,
            is_guided=reasoner.source.guided and not (needs_freedom or PROPOSE.name in tools),
            in_chat=bool(chat),
            colleagues={} if colleagues and addressee else colleagues,
            history=_earlier_turns(ctx) if chat else (),
            waiting=ctx.input.get("waiting", "") if chat else "",
            drafts=info.drafts,
            is_request_sourced=not info.task or info.task.is_sourced,
            delegated_from=ordered,
            is_read_by_a_model=bool(info.task),
        )
        if not (turn.is_guided or self.is_built_in):
            turn.place = briefing.describe_place(ctx)
            offered = [functions.storing(ctx, turn), *self.protocols.functions(ctx, turn)]
            offered += [functions.delegating(turn, info.specialists)] if info.specialists else []
            if self.response_format:
                offered.append(functions.responding(turn, self.response_format))
            turn.functions = {each.name: each for each in offered if each.name not in tools}
        return turn

    def _reasoner(self, ctx: AgentContext) -> Reasoner:
        """Applies its own settings, and over them `[agents.NAME]`, also of the one it copies."""
        own = self._settings.given()
        for name in dict.fromkeys((self._section, self.name)):
            own |= section.given() if (section := ctx.settings.agents.get(name)) else {}
        return ctx.reasoner.for_agent(self.name, own, self._model)

    def _briefing(self, ctx: AgentContext, turn: AgentTurn) -> str:
        """A guided model only reads the request, so nothing is gathered for it."""
        if turn.is_guided:
            return ""
        is_apart = turn.in_chat or ctx.step_info.task
        return briefing.briefing(
            ctx,
            earlier_steps_of_this_run=not is_apart and briefing.earlier_steps(ctx.reports),
            your_own_latest_notes=not self.is_built_in and briefing.window(ctx),
            similar_past_cases=briefing.recall(ctx, turn.request.text, self._remembers_for(turn)),
        )

    def _remembers_for(self, turn: AgentTurn) -> Collection[str]:
        return [self.name]


def all_notes(reports: Iterable[Mapping[str, Any]]) -> list[Notes]:
    """Returns the notes in the reports, the latest last."""
    return [Notes(**each) for each in _stored_notes(reports)]


def latest_notes(reports: Iterable[Mapping[str, Any]]) -> Notes | None:
    return Notes(**found[-1]) if (found := _stored_notes(reports)) else None


def _stored_notes(reports: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    found = (report[NOTES_KEY] for report in reports if NOTES_KEY in report)
    return sorted(found, key=lambda notes: notes["version"])


def _earlier_turns(ctx: AgentContext) -> list[HumanMessage | AIMessage]:
    return [
        (HumanMessage if who == "human" else AIMessage)(text) for who, text in ctx.input["history"]
    ]


def _dry_run(ctx: AgentContext, proposal: Proposal) -> dict[str, Any]:
    current_journal().note_draft(proposal, verdict := ctx.validate_or_project(proposal))
    return describe_draft(verdict, ctx.snapshot)
