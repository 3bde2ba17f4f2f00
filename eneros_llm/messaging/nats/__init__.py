"""The bus on NATS JetStream. Importing it takes the `cluster` extra."""

from eneros_llm.messaging.nats.link import Link
from eneros_llm.messaging.nats.relay import NatsRelay
from eneros_llm.messaging.nats.updates import ServedUpdates

__all__ = ["Link", "NatsRelay", "ServedUpdates"]
