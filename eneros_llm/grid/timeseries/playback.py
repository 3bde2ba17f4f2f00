"""A grid's profiles as the plant's measurements, one for each step of time."""

from datetime import datetime, timedelta

import pandas as pd

from eneros_llm.domain import Change, InputError, Measurement
from eneros_llm.grid.model.network import Network
from eneros_llm.grid.timeseries.profiles import Profiles

_LEAD_IN = timedelta(weeks=6)
"""By default a replay starts this far in, so that the forecasts have a history."""


class Playback:
    """Gives the measurement that a grid's profiles hold for each time of a replay."""

    def __init__(self, network: Network, profiles: Profiles) -> None:
        self._network, self._profiles, self._times = network, profiles, profiles.times
        self._step = self._times[1] - self._times[0] if len(self._times) > 1 else timedelta(hours=1)
        self.end: datetime = (self._times[-1] + self._step).to_pydatetime()

    def start_time(self, asked: datetime | None, reached: datetime | None) -> datetime:
        """The time asked for, or else where the last replay stopped."""
        first = self._times[0]
        start = pd.Timestamp(asked or reached or first + min(_LEAD_IN, (self.end - first) / 2))
        if start.tz is None:
            start = start.tz_localize(first.tz, ambiguous=True, nonexistent="shift_forward")
        if not first <= start < self.end:
            raise InputError(
                "The profiles run from {first:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M}, and "
                "{start:%Y-%m-%d %H:%M} is outside them. Start between the two.",
                first=first,
                end=self.end,
                start=start,
            )
        time: datetime = start.tz_convert(first.tz).to_pydatetime()
        return time

    def after(self, time: datetime) -> datetime | None:
        """Returns the time at which the next step begins, if there is one."""
        step = self._times.searchsorted(time, side="right")
        return self._times[step].to_pydatetime() if step < len(self._times) else None

    def at(self, time: datetime) -> Measurement:
        step = self._times.searchsorted(time, side="right") - 1
        cells = [Change.of(ref, field, mw) for (ref, field), mw in self._profiles.at(step).items()]
        return Measurement(
            time=self._times[step].to_pydatetime(),
            hours=self._step / timedelta(hours=1),
            available=tuple(change for change in cells if change.element == "sgen"),
            setpoints=tuple(
                change
                for change in cells
                if change.element == "load"
                or (change.element != "sgen" and not self._network.cell(change.ref, "controllable"))
            ),
        )
