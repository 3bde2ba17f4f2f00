"""Counts what a tenant has used against its quotas."""

from eneros_llm.quotas.meter import Meter

__all__ = ["Meter"]
