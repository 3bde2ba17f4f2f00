"""What many steps of time come to: each reading's extremes and hours past a limit, and energy."""

from dataclasses import dataclass

import numpy as np

from eneros_llm.grid.analysis.time_steps import StepResults
from eneros_llm.grid.model.kernel.arrays import Ints
from eneros_llm.grid.model.limits import Limits
from eneros_llm.grid.tables.columns import Floats

SIGNS = np.array([[-1], [1]])
"""Arrays of two rows have the low side and then the high. Times this, further out is larger."""


@dataclass(frozen=True)
class StepTotals:
    """The totals of some steps, to which those with no solution add nothing."""

    steps: int
    reach: Floats
    """Each reading's lowest and highest value, times `SIGNS`. It is -inf if there is none."""
    reach_step: Ints
    hours: Floats
    """How long each reading is below its lower limit, and above its upper."""
    broken_hours: float
    """How long any limit is broken."""
    infeed_reach: Floats
    """The least and the most MW of all infeeds together, as one column like those of `reach`."""
    infeed_step: Ints
    mwh: dict[str, float]
    unsolved: Ints

    @classmethod
    def of(cls, found: StepResults, limits: Limits, step_hours: Floats) -> "StepTotals":
        """`step_hours` has the length of every step, also of those outside the batch."""
        readings, hours = found.readings, step_hours[found.steps] * found.converged
        reach, reach_step = _furthest(readings, found.steps)
        bounds = SIGNS * np.array([limits.lower, limits.upper]) + limits.tolerance
        sides, rows = np.nonzero(reach > bounds)
        beyond, long = (
            readings[:, rows] * SIGNS[sides, 0] > bounds[sides, rows],
            np.zeros_like(reach),
        )
        long[sides, rows] = np.einsum("s,sr->r", hours, beyond)
        infeed_mw, gen_mw = (
            np.nansum(readings[:, limits.blocks[table, "p_mw"]], axis=1)
            for table in ("ext_grid", "gen")
        )
        flows = {"imported": np.fmax(infeed_mw, 0), "exported": np.fmax(-infeed_mw, 0)}
        powers = found.mw | flows | {"gen": gen_mw}
        return cls(
            len(found.steps),
            reach,
            reach_step,
            long,
            float(hours[beyond.any(axis=1)].sum()),
            *_furthest(np.where(found.converged, infeed_mw, np.nan)[:, None], found.steps),
            {name: float((mw * hours)[found.converged].sum()) for name, mw in powers.items()},
            found.steps[~found.converged],
        )

    def __add__(self, later: "StepTotals") -> "StepTotals":
        return StepTotals(
            self.steps + later.steps,
            np.maximum(self.reach, later.reach),
            np.where(later.reach > self.reach, later.reach_step, self.reach_step),
            self.hours + later.hours,
            self.broken_hours + later.broken_hours,
            np.maximum(self.infeed_reach, later.infeed_reach),
            np.where(later.infeed_reach > self.infeed_reach, later.infeed_step, self.infeed_step),
            {name: mwh + later.mwh[name] for name, mwh in self.mwh.items()},
            np.concatenate([self.unsolved, later.unsolved]),
        )


def _furthest(values: Floats, steps: Ints) -> tuple[Floats, Ints]:
    """Returns each column's reach on both sides, and the first step that has it."""
    extremes = np.array([pick.reduce(values, axis=0) for pick in (np.fmin, np.fmax)])
    at = np.array([(values == extreme).argmax(axis=0) for extreme in extremes])
    return np.fmax(SIGNS * extremes, -np.inf), steps[at]
