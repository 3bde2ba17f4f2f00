"""What the gate would make of some setpoints, and whether the grid would be better for it."""

from dataclasses import dataclass
from typing import Literal

from eneros_llm.config import SafetySettings, Settings
from eneros_llm.domain import Step, Violation
from eneros_llm.grid import Snapshot
from eneros_llm.planning.assets.costs import cost_per_hour
from eneros_llm.planning.scheduling.model.fleet import running_units
from eneros_llm.planning.scheduling.reserve import island_reserves
from eneros_llm.rules import Transition, check_step
from eneros_llm.rules.projection import project

Gain = Literal["solution", "slack", "reserve", "storage", "cost", "curtailment"]

_MIN_GAIN_MW = 0.01
_MIN_GAIN_SHARE = 1e-4
_NO_MOVE_MW = 1e-3
_NOISE = 1e-6


@dataclass(frozen=True)
class GateCheck:
    step: Step
    """Empty if no safe point other than the present one was found."""
    broken: tuple[Violation, ...]
    """What the step would have broken, as it was asked."""


def check_with_gate(grid: Snapshot, step: Step, safety: SafetySettings) -> GateCheck:
    move = Transition(grid, grid, step, safety)
    if not step or not (broken := check_step(move)):
        return GateCheck(step, ())
    safe = projection.step if (projection := project(move)) else ()
    moves = any(abs(c.value - grid.value(c.ref, c.field, 0)) >= _NO_MOVE_MW for c in safe)
    return GateCheck(safe if moves else (), tuple(broken))


@dataclass(frozen=True)
class Feasibility:
    """A solved grid by the measures of a dispatch, the gravest first."""

    beyond_mw: float
    """How far the slacks are outside their ranges."""
    reserve_short_mw: float
    cost_per_hour: float | None
    curtailed_mw: float

    @classmethod
    def of(cls, grid: Snapshot, settings: Settings) -> "Feasibility | None":
        if not grid.flow.converged:
            return None
        units, own = running_units(grid), settings.dispatch
        islands = island_reserves(grid, units, own, own.reserve_minutes)
        return cls(
            sum(island.over_mw + island.under_mw for island in islands),
            sum(island.short_mw for island in islands),
            cost_per_hour(grid),
            sum(unit.max_mw - unit.p_mw for unit in units if unit.kind == "renewable"),
        )

    @property
    def leaves_nothing_to_gain(self) -> bool:
        is_sound = max(self.beyond_mw, self.reserve_short_mw) <= _MIN_GAIN_MW
        return is_sound and self.cost_per_hour is None and self.curtailed_mw < _NOISE


def main_gain(
    now: Feasibility | None, then: Feasibility | None, *, stores_move: bool = False
) -> Gain | None:
    """Names the gravest measure by which two grids differ, if `then` is the better by it.

    A store that charges costs more now to save later, so its schedule goes before the cost.
    """
    if not (now and then):
        return "solution" if then else None
    cost = now.cost_per_hour or 0
    measures: tuple[tuple[Gain, float, float], ...] = (
        ("slack", now.beyond_mw - then.beyond_mw, _MIN_GAIN_MW),
        ("reserve", now.reserve_short_mw - then.reserve_short_mw, _MIN_GAIN_MW),
        ("storage", stores_move, 0),
        ("cost", cost - (then.cost_per_hour or 0), _MIN_GAIN_SHARE * abs(cost) + _NOISE),
        ("curtailment", now.curtailed_mw - then.curtailed_mw, _min_curtailment_gain(now, then)),
    )
    for name, better_by, worth in measures:
        if abs(better_by) > worth:
            return name if better_by > 0 else None
    return None


def _min_curtailment_gain(now: Feasibility, then: Feasibility) -> float:
    """Gives the least gain that counts. Any curtailment is worth ending, but not shaving."""
    return _NOISE if then.curtailed_mw < _NOISE else max(_NO_MOVE_MW, now.curtailed_mw / 20)
