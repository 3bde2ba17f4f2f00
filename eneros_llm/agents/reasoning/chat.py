"""An agent's place in a conversation, and which agent a request is addressed to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from eneros_llm.agents.context import AgentContext
from eneros_llm.domain import suggest
from eneros_llm.i18n import Text
from eneros_llm.reasoning import AgentTurn, Colleague, OperatorRequest, Thread, check_length

_FORMS = (
    r"@{name}(?![a-z0-9_-])[\s,:，：]*",
    r"(?:the\s+)?{title}\s*[,:，：]\s*",
    r"(?:please\s+)?(?:ask|tell|have|let|get)\s+(?:the\s+)?{title}\b[\s,:]*(?:to\s+)?",
    r"(?:请让|让|请|叫|问问?)\s*{title}(?![a-z0-9_-])[\s,:，：]*",
)
_AGENT = r"\s*(?:agent|智能体|代理)"


@dataclass(frozen=True)
class ChatPlace:
    """What an agent knows of the conversation that it takes part in."""

    names: Mapping[str, bool]
    """The agents that can be addressed, each with whether it is built in."""
    after_a_fault: str
    """The step that follows a reported fault."""
    colleagues: Mapping[str, Colleague] | None = None
    """The agents that pass a request among them and share its notes, where there is no lead."""


class Addressed(NamedTuple):
    request: OperatorRequest
    addressee: str | None


def read_request(ctx: AgentContext, place: ChatPlace) -> Addressed:
    """Returns the operator's request without its address. A follow-up keeps the last addressee."""
    thread = Thread(**ctx.input["thread"])
    addressee, text = _split_address(check_length(ctx.input.get("request")), place.names)
    request = OperatorRequest(text, ctx.snapshot, thread, ctx.memory.shared.phrasings())
    if not addressee and thread.addressee in place.names:
        follows = request.text != text or request.reading.refers_back or request.leans_back
        addressee = thread.addressee if follows else None
    return Addressed(request, addressee)


def ask_if_misaddressed(turn: AgentTurn, place: ChatPlace) -> None:
    """Asks back if the request is for an agent that is not there, as another would act on it."""
    if to := re.match(r"@([^\W\d][\w-]{0,60})[\s,:，：]", turn.request.text):
        hint = suggest(to[1], place.names)
        turn.ask(Text("No agent is called {name!r:.60}. {hint}", name=to[1], hint=hint))
        turn.notes.thread.unclear = None


def _split_address(text: str, names: Mapping[str, bool]) -> tuple[str | None, str]:
    """A built-in agent's name is an ordinary word, as in "emergency: ...", so it takes "agent"."""
    for name in sorted(names, key=len, reverse=True):
        spelt = re.escape(name).replace("_", "[_ ]")
        title = spelt + (_AGENT if names[name] else f"(?:{_AGENT})?")
        for form in _FORMS:
            found = re.match(form.format(name=spelt, title=title), text, re.IGNORECASE)
            if found and text[found.end() :].strip():
                return name, text[found.end() :]
    return None, text
