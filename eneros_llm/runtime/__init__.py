"""Supervision and scheduling: agents as long-lived actors."""

from eneros_llm.runtime.health import Health
from eneros_llm.runtime.posting import one_per
from eneros_llm.runtime.supervised import Supervised
from eneros_llm.runtime.supervisor import Supervisor

__all__ = ["Health", "Supervised", "Supervisor", "one_per"]
