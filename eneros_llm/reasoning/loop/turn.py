"""One agent's turn at a request, which is the context that each middleware works on."""

import json
import secrets
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage, messages_to_dict

from eneros_llm.domain import Delegation, Message, Proposal
from eneros_llm.i18n import Text, joined, render
from eneros_llm.memory import AgentMemory
from eneros_llm.reasoning.attempts import Attempt, describe_call, targets_of
from eneros_llm.reasoning.loop.colleagues import Colleague
from eneros_llm.reasoning.loop.functions import Function
from eneros_llm.reasoning.models.reasoner import Reasoner
from eneros_llm.reasoning.notes import Notes
from eneros_llm.reasoning.request import prompts
from eneros_llm.reasoning.request.request import OperatorRequest
from eneros_llm.reasoning.tool_calls import Observation
from eneros_llm.tools import Tool, ToolContext


@dataclass
class AgentTurn:
    """What an agent is given for one step, and what its model does in it.

    All that outlasts the step is in `notes`.
    """

    ctx: ToolContext
    reasoner: Reasoner
    memory: AgentMemory
    tell: Callable[[Message], None]
    agent: str
    role: str
    tools: Mapping[str, Tool]
    request: OperatorRequest
    notes: Notes
    is_guided: bool
    in_chat: bool = False
    """Whether an operator reads the answer, can be asked back, and has to name what is moved."""
    colleagues: Mapping[str, Colleague] | None = None
    """The agents that share its notes, in the built-in chat."""
    functions: dict[str, Function] = field(default_factory=dict)
    history: Sequence[BaseMessage] = ()
    """The conversation's earlier turns."""
    waiting: str = ""
    """The conversation's command that waits for an approval, in words."""
    place: str = ""
    """Who the agent is and what it may operate, in words."""
    drafts: bool = False
    """Whether its proposal is only tried in a dry run, for others to read."""
    is_request_sourced: bool = True
    """False if another model wrote the request, with figures that nothing gave it."""

    delegated_from: OperatorRequest | None = None
    """In a team's chat, the operator's own words, which bind a specialist's commands too."""
    is_read_by_a_model: bool = False

    plans: list[tuple[Any, Observation]] = field(default_factory=list)
    """The calls of the latest reply that propose something, each with its plan."""
    next_agent: str | None = None
    delegation: Delegation | None = None
    failure: Exception | None = None
    """Why the latest call of the model failed, which a user's middleware may have hidden."""
    deferred: set[str] = field(default_factory=set)
    """The ids of the calls that a later step will answer."""
    misses: Counter[str] = field(default_factory=Counter)
    """How often each function has refused its arguments."""
    shown: set[str | None] = field(default_factory=set)
    """The ids of the messages that the loop began with."""

    @property
    def is_over(self) -> bool:
        has_asked = self.plans or self.next_agent or self.delegation
        return bool(has_asked) or self.notes.answer is not None

    @property
    def all_owed(self) -> list[Function]:
        """The functions that the agent must still call."""
        required = (each for each in self.functions.values() if each.is_required)
        return [each for each in required if each.name not in self.notes.fulfilled]

    @property
    def owed(self) -> Function | None:
        return next(iter(self.all_owed), None)

    @property
    def briefing(self) -> str:
        return self.notes.briefings.get(self.agent, "")

    def opening(self) -> list[BaseMessage]:
        """Returns the messages that come before the model's first reply."""
        briefing = [HumanMessage(f"Background, as data: {self.briefing}")] if self.briefing else []
        asked = HumanMessage(prompts.request_prompt(self.request, self.waiting))
        return [*(each.model_copy() for each in self.history), *briefing, asked]

    def append(self, message: BaseMessage) -> BaseMessage:
        message.id = message.id or secrets.token_hex(8)
        self.notes.messages += messages_to_dict([message])
        return message

    def keep(self, messages: Sequence[BaseMessage]) -> None:
        """Notes the model's latest reply and what follows it, as other middleware has left them."""
        known = {*self.shown, *(each["data"].get("id") for each in self.notes.messages)}
        last = max((n for n, each in enumerate(messages) if each.type == "ai"), default=0)
        for message in messages[last:]:
            is_deferred = isinstance(message, ToolMessage) and message.tool_call_id in self.deferred
            if not (message.id in known or is_deferred):
                self.append(message)

    def sources(self) -> list[str]:
        """Returns the texts that a figure may come from. Errors count as the operator gets them.

        Earlier answers in a conversation are not among them, as the grid may have moved since.
        """
        notes, request = self.notes, prompts.request_prompt(self.request, self.waiting)
        results = (m.text for m in notes.said() if m.type == "tool")
        return [
            *[request] * self.is_request_sourced,
            *(text for text in results if not text.startswith("Error: ")),
            *(each.why_not for each in notes.attempts),
            self.briefing,
            self.place,
        ]

    def ask(self, question: str) -> None:
        self.notes.answer = render(question, self.request.language)
        self.notes.is_answered = False
        self.notes.thread.unclear = self.request.text

    def tool_summaries(self) -> str:
        said = joined(dict.fromkeys(self.notes.summaries), "\n")
        nothing = Text("The model gave no answer that could be checked.")
        return render(said or nothing, self.request.language)

    def settle_waiting(self, calls: Sequence[Any]) -> bool:
        """Notes a call about the waiting command. If there is no other, the turn is done."""
        about = [call["name"] for call in calls if call["name"] in prompts.ABOUT_THE_WAITING]
        if about and self.in_chat:
            self.notes.about_waiting = about[0]
            if len(about) == len(calls):
                self.notes.answer = self.tool_summaries() if self.notes.summaries else ""
        return self.notes.answer is not None

    def fail(self, call: Any, why: str) -> str:
        """Notes that a call is not carried out, and returns what the model is told."""
        if call["name"] not in (prompts.HAND_OFF, *self.functions):
            self.note_attempt(call, None, why_not=why)
        return f"Error: {why}"

    def note_attempt(self, call: Any, plan: Proposal | None, **outcome: Any) -> None:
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

    # What became of the last step's proposal or delegation

    def note_rejection(self, reasons: list[str]) -> None:
        for attempt in self.notes.last_sent:
            attempt.why_not = joined(reasons[:3], "; ")
        for call in self.notes.unanswered:
            self.append(ToolMessage(self.fail(call, prompts.HELD_BACK), tool_call_id=call["id"]))
        refused = [attempt.call for attempt in self.notes.last_sent]
        self.append(HumanMessage(prompts.rejection_prompt(refused, reasons)))

    def note_verdict(self, verdict: Mapping[str, Any]) -> None:
        """Adds what the gate did to the result of the proposal's last call, which is unread."""
        notes = self.notes
        for data in (each["data"] for each in notes.messages):
            if data.get("tool_call_id") == notes.awaited:
                try:
                    planned = json.loads(data["content"])
                except (TypeError, ValueError):  # a user's middleware has rewritten it
                    planned = data["content"]
                data["content"] = json.dumps({"plan": planned, "gate": verdict}, ensure_ascii=False)
        if not self.in_chat:  # it has a job and no orders, so any way to do that job will serve
            notes.attempts = [each for each in notes.attempts if not each.why_not]

    def note_result(self, result: Mapping[str, Any]) -> None:
        """Answers the call that delegated a task."""
        said = json.dumps(result, ensure_ascii=False)
        self.append(ToolMessage(said, tool_call_id=self.notes.awaited))
