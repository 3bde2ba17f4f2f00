"""Matches the changes that the field reports with those that were asked of it."""

from collections.abc import Iterable, Mapping

from eneros_llm.domain import Change

_NEAR = {"p_mw": (0.02, 0.01), "q_mvar": (0.02, 0.01), "vm_pu": (0, 0.002), "scaling": (0, 0.01)}
"""How near a setpoint counts as reached: the share of its value, or else the amount."""

Work = Mapping[str, Iterable[str]]
"""By `cell_name`, what the instruction that asks for a change of that cell is going to tag."""


def cell_name(change: Change) -> str:
    return f"{change.ref} {change.field}"


def is_reached(asked: Change, value: float) -> bool:
    """Whether a value that the field reports is as near to the one asked for as can be expected."""
    share, amount = _NEAR.get(asked.field, (0, 0))
    return bool(abs(value - asked.value) <= max(share * abs(asked.value), amount))
