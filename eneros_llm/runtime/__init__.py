"""Supervision and scheduling: agents as long-lived actors."""

from eneros_llm.runtime.actors.health import Health
from eneros_llm.runtime.placement import one_per
from eneros_llm.runtime.supervised import Supervised
from eneros_llm.runtime.supervisor import Supervisor

__all__ = ["Health", "Supervised", "Supervisor", "one_per"]
