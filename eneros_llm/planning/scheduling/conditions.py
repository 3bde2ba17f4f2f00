"""The demand and the weather of each period, from an outlook."""

from dataclasses import dataclass

import numpy as np

from eneros_llm.grid import Floats, Snapshot
from eneros_llm.planning.assets.outlook import Outlook, load_mw, renewable_mw


@dataclass(frozen=True)
class Conditions:
    hours: Floats
    """The length of each period."""
    load_factor: Floats
    more_renewable_mw: Floats
    """This and `load_factor` are measured against the present."""

    @classmethod
    def present(cls, hours: Floats) -> "Conditions":
        return cls(hours, np.ones(len(hours)), np.zeros(len(hours)))

    @classmethod
    def of(cls, grid: Snapshot, outlook: Outlook, hours: Floats) -> "Conditions":
        """Averages the outlook over each period. Its last step stands for all beyond it."""
        edges = np.append(0, np.cumsum(hours))
        steps = np.arange(len(outlook.times) + 2) * outlook.step_hours
        steps[-1] = max(steps[-1], edges[-1])

        def means(mw: Floats) -> Floats:
            energy = np.append(0, np.cumsum(np.append(mw, mw[-1]) * np.diff(steps)))
            return np.asarray(np.diff(np.interp(edges, steps, energy)) / hours)

        now = load_mw(grid)
        factor = means(outlook.load_mw) / now if now else np.ones(len(hours))
        more = means(outlook.renewable_mw) - renewable_mw(grid)
        return cls(hours, factor.round(9), more.round(9))
