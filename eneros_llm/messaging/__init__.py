"""The typed bus, and shared state."""

from eneros_llm.messaging.bus import Bus, Receipt
from eneros_llm.messaging.exchange import Exchange, Undelivered, message_types
from eneros_llm.messaging.mailbox import Envelope, Mailbox, StoredEnvelope, wake
from eneros_llm.messaging.relay import StudyQueue
from eneros_llm.messaging.shared import SharedState

__all__ = [
    "Bus",
    "Envelope",
    "Exchange",
    "Mailbox",
    "Receipt",
    "SharedState",
    "StoredEnvelope",
    "StudyQueue",
    "Undelivered",
    "message_types",
    "wake",
]
