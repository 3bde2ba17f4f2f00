"""The least costly setpoints that bring readings back inside their limits, and their undoing."""

from dataclasses import dataclass, replace

import numpy as np

from eneros_llm.concurrency import lazy
from eneros_llm.domain import Change, Ref, Violation
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.planning.assets.costs import cost_per_hour
from eneros_llm.planning.opf.control import Control
from eneros_llm.planning.opf.controls import Controls
from eneros_llm.planning.opf.goal import Advance, Goal, no_progress
from eneros_llm.planning.opf.objectives import least_change
from eneros_llm.planning.opf.search import changes_to, search, search_obstacle
from eneros_llm.rules import Band, Transition, baseline_band, check_step, confirm_step, lost_supply

_MARGIN = 2.0
_MIN_EASING_SHARE = 0.02
"""The share of the breaches that a remedy must take away, if it clears none of them."""
_MIN_LIFTING_SHARE = 0.05


@dataclass(frozen=True)
class Remedy:
    before: Snapshot
    target: Band
    changes: tuple[Change, ...] = ()
    obstacle: Violation | None = None
    """Why there could be no search."""
    refused: Violation | None = None
    """What the gate would say of the best setpoints, if it would take none of those found."""

    @lazy
    def after(self) -> Snapshot:
        return self.before.apply(self.changes) if self.changes else self.before

    @lazy
    def breaches(self) -> Floats:
        """By reading, how many tolerances it is beyond its target; zero unless that is over one."""
        excess = self.before.network.limits.excess(self.after.flow.readings, *self.target)
        return np.where(excess > 1, excess, 0)

    @property
    def is_complete(self) -> bool:
        return self.after.flow.converged and not self.breaches.any()

    @property
    def shed_mw(self) -> dict[Ref, float]:
        return lost_supply(self.before, self.after) if self.changes else {}

    @property
    def curtailed_mw(self) -> float:
        """The renewable output that it takes off. Negative if it gives more back."""
        before, after = self.before, self.after
        moved = (c.ref for c in self.changes if (c.element, c.field) == ("sgen", "p_mw"))
        renewable = (ref for ref in moved if not before.value(ref, "controllable"))
        return round(sum(before.output(ref) - after.output(ref) for ref in renewable), 9)

    def improves_on(self, other: "Remedy") -> bool:
        if not (self.after.flow.converged and other.after.flow.converged):
            return self.after.flow.converged
        fewer = np.count_nonzero(self.breaches) < np.count_nonzero(other.breaches)
        eased = other.breaches.sum() - self.breaches.sum()
        return bool(fewer or eased > max(_MIN_EASING_SHARE * other.breaches.sum(), 1))


def band_before_fault(grid: Snapshot) -> Band:
    """Widens the limits to where the grid broke them before its faults, or else breaks them."""
    limits = grid.network.limits
    band = limits.lower, limits.upper
    if Remedy(grid, band).is_complete:
        return band  # and the earlier state need not be solved
    return baseline_band(replace(grid, baseline=grid.baseline or grid))


def plan_relief(
    controls: Controls,
    target: Band | None = None,
    *,
    lifting: bool = False,
    advance: Advance = no_progress,
) -> Remedy:
    """Plans all the relief there is without shedding. `lifting` also undoes curtailment."""
    limits = controls.grid.network.limits
    nothing = Remedy(controls.grid, target or (limits.lower, limits.upper))
    if nothing.is_complete:
        return nothing
    if obstacle := search_obstacle(controls):
        return replace(nothing, obstacle=obstacle)
    found = best_remedy(remedy_goal(controls, nothing.target, lifting=lifting, advance=advance))
    return found if found.improves_on(nothing) else nothing


def plan_lifting(controls: Controls) -> Remedy:
    """Gives renewables back as much of their normal output as the limits allow, unless it costs."""
    grid, limits = controls.grid, controls.grid.network.limits
    nothing = Remedy(grid, (limits.lower, limits.upper))
    if not (_may_be_curtailed(grid) and grid.flow.converged):
        return nothing
    off = {control: at for control, at in controls.normal.items() if abs(at - control.now) > 1e-7}
    if not off or search_obstacle(controls):
        return nothing
    lifted = replace(nothing, changes=changes_to(grid, off))
    move = Transition(grid, grid, lifted.changes, controls.safety)
    if check_step(move) or confirm_step(move):
        lifted = _lift_in_part(controls, off) or nothing
    dearer = (cost_per_hour(lifted.after) or 0) - (cost_per_hour(grid) or 0)
    return nothing if dearer > 0 and lifted.curtailed_mw else lifted


def _may_be_curtailed(grid: Snapshot) -> bool:
    """Checks quickly for curtailment, since most steps find nothing to lift."""
    return any(
        ref.element == "sgen" and (column == "q_mvar" or value < grid.offered.get(ref, np.inf))
        for (ref, column), value in grid.values.items()
    ) or any(grid.value(ref, "p_mw") < offer for ref, offer in grid.offered.items())


def _lift_in_part(controls: Controls, off: dict[Control, float]) -> Remedy | None:
    grid, limits = controls.grid, controls.grid.network.limits
    now = grid.flow.readings
    no_worse = np.fmin(limits.lower, now), np.fmax(limits.upper, now)
    goal = remedy_goal(controls, no_worse, lifting=True)
    if all(control.kind == "reactive" for control in off):  # which is not worth a tap's wear
        goal = replace(goal, controls={control: goal.controls[control] for control in off})
    if not (answer := search(goal)):
        return None
    held_back = sum(goal.controls[control](control.now) for control in off)
    gain = sum(
        goal.controls[v](v.now) - goal.controls[v](at) for v, at in answer.relaxed.amounts.items()
    )
    if gain < _MIN_LIFTING_SHARE * held_back or answer.objections():
        return None
    return Remedy(grid, (limits.lower, limits.upper), answer.move.step)


def remedy_goal(
    controls: Controls, target: Band, *, lifting: bool = False, advance: Advance = no_progress
) -> Goal:
    prices, outputs, _ = least_change(controls, lifting=lifting)
    return Goal(
        controls.grid, controls.safety, prices, target, outputs, margin=_MARGIN, advance=advance
    )


def best_remedy(goal: Goal) -> Remedy:
    """Clears what can be cleared at any price, and eases the rest at a fair one."""
    nothing = Remedy(goal.grid, goal.target)
    if not (goal.controls and (answer := search(goal))):
        return nothing
    answers = [answer]
    lasting = np.flatnonzero(replace(nothing, changes=answer.move.step).breaches).tolist()
    if lasting and answer.move.step and goal.grid.flow.converged and not goal.is_urgent:
        answers += filter(None, [search(replace(goal, lasting=frozenset(lasting)))])
    for each in reversed(answers):
        if not (objections := each.objections()):
            return replace(nothing, changes=each.move.step)
    return replace(nothing, refused=objections[0])
