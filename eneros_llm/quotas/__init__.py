"""What a tenant may use, and what it has."""

from eneros_llm.quotas.meter import Meter

__all__ = ["Meter"]
