"""Turns a site's profiles, a span and a scenario into the steps and the powers of a study."""

from collections import defaultdict
from datetime import datetime

import numpy as np
import pandas as pd

from eneros_llm.domain import InputError, Ref
from eneros_llm.grid import Floats, Playback, SiteProfiles, Snapshot, site_profiles
from eneros_llm.grid.model.kernel.arrays import Ints
from eneros_llm.grid.model.scaling import POWERS
from eneros_llm.grid.timeseries.profiles import NO_PROFILES
from eneros_llm.planning.scenarios import Scenario, apply_scenario, describe_group
from eneros_llm.planning.scenarios.scaling import members_of
from eneros_llm.tools import ToolContext


class StudyInputs:
    """The grid in a scenario, and the cells of it that follow the profiles as in a replay.

    Attributes:
        edges: The start of each step of the profiles, and then the end of the last.
        notes: What was assumed in reading the site's files.
    """

    def __init__(self, ctx: ToolContext, scenario: Scenario) -> None:
        now = ctx.snapshot
        profiles = site_profiles(ctx.settings.data, now.network)
        if not (profiles and (playback := Playback.of(now.network, profiles))):
            raise InputError(NO_PROFILES)
        self._profiles = profiles
        self.notes = profiles.notes if isinstance(profiles, SiteProfiles) else []
        self.edges = profiles.times.insert(len(profiles.times), playback.end)
        self.hours: Floats = (self.edges.diff()[1:] / pd.Timedelta(hours=1)).to_numpy()
        if not (self.hours > 0).all():
            raise InputError("The grid's profiles are not evenly timed. Give a row for each step.")
        opening = profiles.at(0)
        column = {cell: n for n, cell in enumerate(opening)}
        for ref, _ in (cell for cell, value in opening.items() if not np.isfinite(value)):
            raise self._blank(ref, 0)
        first = playback.changes_at(self.edges[0], interpolate=False) or ()
        fixed = {(change.ref, change.field) for change in scenario.changes}
        self.cells = [(c.ref, c.field) for c in first if c.field in POWERS]
        self.cells = [cell for cell in self.cells if cell not in fixed]
        if not self.cells:
            raise InputError(
                "No load or unit follows a profile, so every step would be the same. Use "
                "load_flow or simulate."
            )
        factors, scenario = _growth(now, scenario, {ref for ref, _ in self.cells})
        self._columns = [column[cell] for cell in self.cells]
        self._factors = np.array([factors[ref] for ref, _ in self.cells])
        lifts = [c for c in first if c.field == "scaling" and c.ref not in now.profiled]
        lifts = [c for c in lifts if (c.ref, c.field) not in fixed]
        self.grid = apply_scenario(now, scenario, ctx.settings).apply(lifts)

    def values_at(self, steps: Ints) -> Floats:
        """Returns a row of the cells' values for each of the steps."""
        values: Floats = self._profiles.over(steps).take(self._columns, axis=1) * self._factors
        if not np.isfinite(values).all():
            step, cell = np.argwhere(~np.isfinite(values))[0]
            raise self._blank(self.cells[cell][0], steps[step])
        return values

    def steps(self, start: datetime | None, end: datetime | None) -> Ints:
        """Returns the steps that overlap a span. A time with no zone is on the profiles' clock."""
        edges = self.edges
        try:
            since, until = (
                self._placed(time) if time else edge
                for time, edge in ((start, edges[0]), (end, edges[-1]))
            )
            is_inside = edges[0] <= since < min(until, edges[-1])
        except (OverflowError, ValueError):  # pandas holds only some centuries
            is_inside = False
        if not is_inside:
            raise InputError(
                "The profiles run from {first:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M}. Give a "
                "`start` between the two, and an `end` after it.",
                first=edges[0],
                end=edges[-1],
            )
        last = edges.searchsorted(min(until, edges[-1]))
        return np.arange(edges.searchsorted(since, side="right") - 1, last)

    def _blank(self, ref: Ref, step: int) -> InputError:
        return InputError(
            "The profile of {ref} has no value at {time:%Y-%m-%d %H:%M}. Fill it in.",
            ref=ref,
            time=self.edges[step],
        )

    def _placed(self, time: datetime) -> pd.Timestamp:
        if time.tzinfo:
            return pd.Timestamp(time)
        return pd.Timestamp(time).tz_localize(self.edges.tz, True, "shift_forward")


def _growth(
    now: Snapshot, scenario: Scenario, following: set[Ref]
) -> tuple[dict[Ref, float], Scenario]:
    """Returns the factor on each element's profile, and the scenario for the present powers."""
    factors, kept = defaultdict[Ref, float](lambda: 1.0), []
    for scaling in scenario.scale:
        members = members_of(now, scaling)
        if followers := following.intersection(members):
            if scaling.factor is None:
                raise InputError(
                    "The power of {group} follows a profile, so it has no one size. Scale it by a "
                    "`factor`.",
                    group=describe_group(now, scaling),
                )
            factors |= {ref: factors[ref] * scaling.factor for ref in followers}
        # A group that gives nothing now, as solar units at night, has only its profiles to scale.
        if not followers or any(now.output(ref, field) for ref in members for field in POWERS):
            kept.append(scaling)
    return factors, scenario.model_copy(update={"scale": tuple(kept)})
