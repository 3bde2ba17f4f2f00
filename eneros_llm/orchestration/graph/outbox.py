"""What one step publishes for a later one. It is kept in graph state, so it outlives a crash."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from eneros_llm.domain import Message
from eneros_llm.messaging import Envelope
from eneros_llm.messaging.wire import Kinds, pack, read_head, unpack
from eneros_llm.orchestration.graph.state import GraphState


@dataclass
class Outbox:
    """Keeps the latest message of each class that one step publishes and any subscribes to."""

    wanted: Kinds
    visit: int
    replies: list[Message] = field(default_factory=list)
    """Its replies to the request of another member of its team."""
    _kept: dict[type, str] = field(default_factory=dict)

    def collect(self, envelope: Envelope) -> None:
        if isinstance(message := envelope.message, self.wanted):
            self._kept.pop(type(message), None)
            text = pack(message, sender=envelope.sender, moment=self.visit).decode()
            self._kept[type(message)] = text

    def payloads(self) -> list[str]:
        return [*self._kept.values()]


def latest_envelope(state: GraphState, kinds: Kinds, reader: str) -> Envelope | None:
    names = {kind.__name__ for kind in kinds}
    heard = [
        (head, payload)
        for payload in _payloads(state)
        if names.intersection((head := read_head(payload))["type"]) and head["sender"] != reader
    ]
    if not heard:
        return None
    return envelope_of(max(reversed(heard), key=lambda each: each[0]["moment"])[1].decode(), kinds)


def envelope_of(packed: str, kinds: Kinds) -> Envelope:
    head = read_head(payload := packed.encode())
    return Envelope(unpack(payload, head, kinds), head["sender"], None)


def _payloads(state: GraphState) -> Iterable[bytes]:
    steps = state.get("lanes", {}).values()
    return (text.encode() for step in steps for text in step.get("letters", ()))
