"""What "safe" means, as pure checks that the planners and the gate share."""

from eneros_llm.domain import Violation
from eneros_llm.rules.authority import authorised
from eneros_llm.rules.devices import bounds, operable, within_range
from eneros_llm.rules.limits import allowed_band, solvable, within_limits
from eneros_llm.rules.supply import describe_outage, lost_supply, undeclared_outage
from eneros_llm.rules.topology import (
    disconnectors_carry_no_load,
    feeders_stay_radial,
    nothing_barred_is_energised,
    tagged_devices_stay,
)
from eneros_llm.rules.transition import Transition

__all__ = [
    "Transition",
    "allowed_band",
    "authorised",
    "bounds",
    "check_step",
    "describe_outage",
    "lost_supply",
    "operable",
    "undeclared_outage",
]

_BEFORE_SOLVING = (
    tagged_devices_stay,
    nothing_barred_is_energised,
    feeders_stay_radial,
    disconnectors_carry_no_load,
    within_range,
)
_ON_THE_SOLUTION = (solvable, within_limits)


def check_step(move: Transition) -> list[Violation]:
    """What is wrong with one step. The power flow is run only for a step that is worth solving."""
    for rules in (_BEFORE_SOLVING, _ON_THE_SOLUTION):
        if violations := [violation for rule in rules for violation in rule(move)]:
            return violations
    return []
