"""What a time zone makes of the times on a wall clock. Both are in seconds since 1970."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

HOUR = 3600


def offsets(clock: np.ndarray, zone: str, second: np.ndarray | bool = False) -> np.ndarray:
    """The seconds ahead of UTC at each time, or NaN where the clocks skipped it.

    Of a time that the clocks showed twice, it is the first showing, except where `second` is set.
    """
    wall = pd.to_datetime(clock, unit="s")
    instants = wall.tz_localize(zone, ~np.broadcast_to(second, len(wall)), nonexistent="NaT")
    return np.asarray((wall - instants.tz_convert(None)).total_seconds())


def clock_after(
    midnight: np.ndarray, seconds: np.ndarray, zone: str
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the clock time `seconds` after each midnight, and whether the clocks went back."""
    start = pd.to_datetime(midnight, unit="s").tz_localize(zone, True, "shift_forward")
    wall = (start + pd.to_timedelta(seconds, unit="s")).tz_localize(None)
    clock = np.asarray(wall.as_unit("s").asi8)
    return clock, clock < midnight + seconds


def goes_forward_somewhere(midnight: int) -> bool:
    """Whether the clocks of any zone go forward on that day."""
    start = datetime(1970, 1, 1) + timedelta(seconds=midnight - 1)
    end = start + timedelta(days=1)
    zones = map(ZoneInfo, available_timezones())
    return any(zone.utcoffset(end) > zone.utcoffset(start) for zone in zones)  # type: ignore[operator]
