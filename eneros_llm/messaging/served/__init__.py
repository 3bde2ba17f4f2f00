"""The bus on NATS JetStream. Importing it takes the `cluster` extra."""

from eneros_llm.messaging.served.link import Link
from eneros_llm.messaging.served.relay import NatsRelay
from eneros_llm.messaging.served.updates import ServedUpdates

__all__ = ["Link", "NatsRelay", "ServedUpdates"]
