"""Applies the rules to one step, and to the steps of an order in turn."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Change, Proposal, Step, Violation, in_order
from eneros_llm.grid import Snapshot
from eneros_llm.rules.devices import output_fits, setpoints_take_effect, within_range
from eneros_llm.rules.limits import (
    marks_after,
    only_isolates,
    solvable,
    within_limits,
    within_limits_when_held,
)
from eneros_llm.rules.security import marks_after_outages, secure
from eneros_llm.rules.topology import (
    disconnectors_carry_no_load,
    feeders_stay_radial,
    nothing_barred_is_energised,
    nothing_feeds_a_crew,
    tagged_devices_stay,
)
from eneros_llm.rules.transition import BETWEEN_STEPS, Transition

Check = Callable[[Transition], Iterable[Violation]]

_BEFORE_SOLVING: tuple[tuple[Check, ...], ...] = (
    (tagged_devices_stay, nothing_barred_is_energised, feeders_stay_radial),
    (nothing_feeds_a_crew, disconnectors_carry_no_load),
    (setpoints_take_effect, within_range, output_fits),
)
_ON_THE_SOLUTION: tuple[tuple[Check, ...], ...] = (
    (solvable, within_limits),
    (within_limits_when_held,),
)


def check_step(move: Transition) -> list[Violation]:
    """What is wrong with one step. The power flow is run only for a step that is worth solving."""
    return _first_found(move, (*_BEFORE_SOLVING, *_ON_THE_SOLUTION, (secure,)))


def confirm_step(move: Transition) -> list[Violation]:
    """What plain pandapower finds wrong with the solution of a step that `check_step` passed."""
    plain = replace(move, start=move.start.confirming(), before=move.before.confirming())
    return _first_found(plain, _ON_THE_SOLUTION)


def broken_by(move: Transition) -> list[Violation]:
    """Every limit that the step breaks or deepens, however its state is judged."""
    return _first_found(move, [(within_limits, within_limits_when_held, secure)])


@dataclass
class Walk:
    """An order as far as it has been judged. Each state has the marks that its step left."""

    start: Snapshot
    safety: SafetySettings
    may_trade: bool = False
    backs_out: bool = False
    moves: list[Transition] = field(default_factory=list)
    later: list[Snapshot] = field(default_factory=list)
    worse: list[Violation] = field(default_factory=list)
    """The limits that its steps have passed as a trade-off."""

    @property
    def steps(self) -> list[Step]:
        return [move.step for move in self.moves]

    @property
    def states(self) -> list[Snapshot]:
        return [self.start, *self.later]

    @property
    def end(self) -> Snapshot:
        return self.later[-1] if self.later else self.start

    @property
    def changes(self) -> tuple[Change, ...]:
        return in_order(self.steps)

    def is_confirmed(self) -> bool:
        """Whether plain pandapower passes each step too. Near a collapse the solvers may differ."""
        return not any(map(confirm_step, self.moves))

    def unsolved(self) -> list[Violation]:
        """An order may end with no solution only if all it does is isolate."""
        failure = self.end.flow.failure
        if not failure or all(map(only_isolates, self.states, self.steps)):
            return []
        return [Violation(rule="solvable", message=failure)]

    def next_move(self, step: Step, *, has_sequel: bool = True) -> Transition | None:
        """None for a step that would change nothing."""
        if all(self.end.value(change.ref, change.field) == change.value for change in step):
            return None
        return Transition(
            self.start, self.end, step, self.safety, has_sequel=has_sequel, backs_out=self.backs_out
        )

    def check(self, move: Transition) -> tuple[Transition, list[Violation]]:
        """What is wrong with the move, and the move as it was judged: as a trade-off if need be."""
        if (violations := check_step(move)) and self.may_trade:
            return (traded := replace(move, leeway=BETWEEN_STEPS)), check_step(traded)
        return move, violations

    def take(self, move: Transition) -> None:
        self.moves.append(move)
        if move.leeway:
            self.worse += broken_by(move := replace(move, leeway=0))
        marks = (*marks_after(move), *marks_after_outages(move))
        is_same = marks == move.after.status.marks
        self.later.append(move.after if is_same else move.after.noting(marks=marks))

    def follow(self, changes: Iterable[Change]) -> list[Violation]:
        """Takes the changes as they are, or none of them if the gate would not pass them all."""
        taken, worse = len(self.moves), len(self.worse)
        for move in filter(None, map(self.next_move, Proposal(changes=tuple(changes)).steps())):
            judged, violations = self.check(move)
            if violations:
                del self.moves[taken:], self.later[taken:], self.worse[worse:]
                return violations
            self.take(judged)
        return []


def _first_found(move: Transition, stages: Iterable[Iterable[Check]]) -> list[Violation]:
    for checks in stages:
        if violations := [violation for check in checks for violation in check(move)]:
            return violations
    return []
