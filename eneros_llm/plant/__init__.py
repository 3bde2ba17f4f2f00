"""The equipment that the gateway operates, and what a fault would do to it."""

from eneros_llm.plant.fault_preview import after_fault

__all__ = ["after_fault"]
