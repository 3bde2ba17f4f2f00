"""The record of a request's tool loop, which travels from agent to agent in graph state."""

import json
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, messages_from_dict
from pydantic import ConfigDict, Field

from eneros_llm.domain import Bilingual, Proposal, Sentence
from eneros_llm.reasoning.attempts import Attempt
from eneros_llm.reasoning.request.request import Thread


class Notes(Bilingual):
    """A tool loop's record of what the model, tools and gate have said, as data for graph state."""

    model_config = ConfigDict(frozen=False, extra="ignore")

    messages: list[dict[str, Any]] = Field(default_factory=list)
    """What the model and the tools have said since the request."""
    summaries: list[Sentence] = Field(default_factory=list)
    """The tools' own words for the operator."""
    used: list[tuple[str, str]] = Field(default_factory=list)
    """Each tool that was run, after the agent that ran it."""
    found_by: dict[str, str] = Field(default_factory=dict)
    """The first tool whose result had each element, by the element's id."""
    reasons: list[str] = Field(default_factory=list)
    """The operator's reasons for the latest proposal."""
    proposed: list[Proposal] = Field(default_factory=list)
    attempts: list[Attempt] = Field(default_factory=list)
    replies: int = 0
    """How often the model has been consulted."""
    answer: str | None = None
    """The answer for the operator, in the request's language."""
    is_answered: bool = True
    """False once the answer asks back, or says that something cannot be done."""
    is_corrected: bool = False
    """Whether an answer has been sent back to the model."""
    about_waiting: str | None = None
    """The call that the request makes about the thread's waiting command, if it makes one."""
    briefings: dict[str, str] = Field(default_factory=dict)
    """What each agent was told beside the request. It stays the same through the request."""
    authors: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """The agent and the model that wrote each reply, by its id."""
    awaited: str | None = None
    """The id of the call whose proposal or task is under way."""
    repeated_in: int | None = None
    """The reply in which the model repeated a proposal that had been carried out."""
    fulfilled: list[str] = Field(default_factory=list)
    """The required functions that have been called."""
    structured_response: dict[str, Any] | None = None
    closing_words: str = ""
    """What the model said after it had acted, once checked."""
    setbacks: dict[str, tuple[Literal["failed", "rejected"], Sentence]] = Field(
        default_factory=dict
    )
    """How each delegated task ended that went wrong and has not been made good, by its agent."""
    middleware_state: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """What a user's middleware keeps in the state of each agent's loop."""
    thread: Thread = Thread()
    version: int = 0

    def said(self) -> list[BaseMessage]:
        return messages_from_dict(self.messages)

    @property
    def unanswered(self) -> list[Any]:
        """The calls that have not been run yet."""
        messages = self.said()
        answered = {m.tool_call_id for m in messages if isinstance(m, ToolMessage)}
        calls = [call for m in messages if isinstance(m, AIMessage) for call in m.tool_calls]
        return [call for call in calls if call["id"] not in answered]

    def results_of(self, tool: str) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """Returns the arguments and the result of each call of a tool that succeeded."""
        messages = self.said()
        said = {m.tool_call_id: m.text for m in messages if isinstance(m, ToolMessage)}
        calls = [call for m in messages if isinstance(m, AIMessage) for call in m.tool_calls]
        results = ((c["args"], said.get(c["id"] or "", "")) for c in calls if c["name"] == tool)
        return [(arguments, json.loads(text)) for arguments, text in results if text[:1] == "{"]

    @property
    def last_sent(self) -> list[Attempt]:
        """The calls of the latest proposal."""
        return [each for each in self.attempts if each.proposal == len(self.proposed)]

    @property
    def refusal(self) -> str:
        """The reason why the gate did not carry out the latest proposal, if it did not."""
        return next((each.why_not for each in self.last_sent), "")

    @property
    def undone(self) -> list[Attempt]:
        """The calls that were not carried out, and whose place no later call has taken."""
        return [each for each in self.attempts if each.why_not and each.needs]
