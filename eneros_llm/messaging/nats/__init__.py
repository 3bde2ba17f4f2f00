"""The bus on NATS JetStream. Importing it takes the `cluster` extra."""

from eneros_llm.messaging.nats.link import Connection
from eneros_llm.messaging.nats.relay import NatsRelay
from eneros_llm.messaging.nats.updates import NatsUpdates

__all__ = ["Connection", "NatsRelay", "NatsUpdates"]
