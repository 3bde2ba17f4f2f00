"""What "safe" means, as pure checks that the planners and the gate share."""

from dataclasses import replace

from eneros_llm.domain import Violation
from eneros_llm.rules.authority import authorised
from eneros_llm.rules.devices import apparent_limit, bounds, operable, output_fits, within_range
from eneros_llm.rules.limits import Band, allowed_band, solvable, within_limits
from eneros_llm.rules.security import after_loss_of, allowed_after, emergency_band, secure
from eneros_llm.rules.supply import describe_outage, lost_supply, undeclared_outage
from eneros_llm.rules.topology import (
    disconnectors_carry_no_load,
    feeders_stay_radial,
    nothing_barred_is_energised,
    tagged_devices_stay,
)
from eneros_llm.rules.transition import Transition

__all__ = [
    "Band",
    "Transition",
    "after_loss_of",
    "allowed_after",
    "allowed_band",
    "apparent_limit",
    "authorised",
    "bounds",
    "check_step",
    "confirm_step",
    "describe_outage",
    "emergency_band",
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
    output_fits,
)
_ON_THE_SOLUTION = (solvable, within_limits)


def check_step(move: Transition) -> list[Violation]:
    """What is wrong with one step. The power flow is run only for a step that is worth solving."""
    for rules in (_BEFORE_SOLVING, _ON_THE_SOLUTION, (secure,)):
        if violations := [violation for rule in rules for violation in rule(move)]:
            return violations
    return []


def confirm_step(move: Transition) -> list[Violation]:
    """What plain pandapower finds wrong with the solution of a step that `check_step` passed."""
    plain = replace(move, start=move.start.confirming(), before=move.before.confirming())
    return [violation for rule in _ON_THE_SOLUTION for violation in rule(plain)]
