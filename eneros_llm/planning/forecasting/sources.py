"""The series in a file, and those in a grid's own profiles. Both are kept once read."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import pandas as pd

from eneros_llm.config import DataSettings
from eneros_llm.domain import InputError, Ref
from eneros_llm.grid import History, Network, Profiles, read_history
from eneros_llm.grid.timeseries.headings import Quantity, role
from eneros_llm.planning.forecasting.prediction import Series
from eneros_llm.planning.forecasting.timeline import SeriesKind

_NAMES: dict[SeriesKind, str] = {
    # SimBench's low-voltage grids, which stand as one unit in the grid above, have only panels.
    "solar": r"\b(pv|solar|lv_)",
    "wind": r"\b(wp|wind)",
}
_NIGHT_SHARE, _NIGHT_LEVEL = 0.15, 0.01


class Profiled(NamedTuple):
    history: History
    sizes_mw: dict[Ref, float]
    """The elements that it sums."""


_profiled: WeakKeyDictionary[Network, dict[SeriesKind, Profiled]] = WeakKeyDictionary()


def profile_histories(network: Network) -> dict[SeriesKind, Profiled]:
    """Gives the history of the loads and of each kind of renewable, if the grid has profiles."""
    if network not in _profiled:
        groups: dict[SeriesKind, dict[Ref, float]] = {}
        for ref in network.bus_of if network.filed.get("profiles") else ():
            if (kind := _kind(network, ref)) and network.cell(ref, "in_service"):
                size_mw = (network.cell(ref, "p_mw") or 0) * network.cell(ref, "scaling")
                groups.setdefault(kind, {})[ref] = size_mw
        found: dict[SeriesKind, Profiled] = {}
        if groups:
            profiles = Profiles(network.filed)
            for kind, sizes in groups.items():
                scaling = pd.Series({ref.index: network.cell(ref, "scaling") for ref in sizes})
                table = "load" if kind == "load" else "sgen"
                found[kind] = Profiled(profiles.history(table, scaling), sizes)
        _profiled[network] = found
    return _profiled[network]


def _kind(network: Network, ref: Ref) -> SeriesKind | None:
    if ref.element == "load":
        return "load" if network.cell(ref, "profile") else None
    if ref.element != "sgen" or not network.follows_a_profile(ref):
        return None
    name = str(network.cell(ref, "profile")).lower()
    return next((kind for kind, pattern in _NAMES.items() if re.search(pattern, name)), "other")


@lru_cache(8)
def known_at(history: History, time: datetime | None) -> History:
    """Cuts a history off at a time. It is cached, so that its forecast is reused too."""
    return history.until(time) if time else history


def file_history(
    path: Path, quantity: Quantity, column: str | None = None, timezone: str | None = None
) -> History:
    try:
        status = (path := path.expanduser()).stat()
    except (OSError, ValueError, RuntimeError):
        # Reading it says what is wrong.
        return read_history(path, quantity, column=column, timezone=timezone)
    version = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return _read(path, quantity, column, timezone, version)


@lru_cache(6)
def _read(
    path: Path, quantity: Quantity, column: str | None, timezone: str | None, version: object
) -> History:
    return read_history(path, quantity, column=column, timezone=timezone)


def site_history(data: DataSettings, quantity: Quantity) -> History:
    """Reads the file that `[data]` names for the quantity."""
    key = "prices" if quantity == "price" else quantity
    try:
        return file_history(getattr(data, key), quantity)
    except InputError as error:
        raise InputError(
            "{error} That file is [data] {key} in eneros.toml, where it can be given no options: "
            "`eneros history` takes them, and with --csv writes a copy that needs none.",
            error=error,
            key=key,
        ) from None


def renewables_in_file(
    path: Path, column: str | None = None, timezone: str | None = None
) -> list[Series]:
    """Reads a file's solar, wind or both. An unnamed series is solar if it has nights."""
    try:
        solar = file_history(path, "solar", column, timezone)
    except InputError as of_solar:
        try:
            return [Series("wind", file_history(path, "wind", column, timezone))]
        except InputError as of_wind:
            if str(of_solar) == str(of_wind):
                raise of_solar from None
            raise InputError("{solar} As wind: {wind}", solar=of_solar, wind=of_wind) from None
    if (named := role(solar.headings["value"])) == "solar":
        with suppress(InputError):
            wind = file_history(path, "wind", column, timezone)
            if role(wind.headings["value"]) == "wind":
                return [Series("solar", solar), Series("wind", wind)]
        return [Series("solar", solar)]
    return [Series("solar" if named != "wind" and _has_nights(solar) else "wind", solar)]


def _has_nights(history: History) -> bool:
    values = history.past.value
    highest = values.groupby(history.past.clock.dt.hour).quantile(0.98)
    return bool((highest <= _NIGHT_LEVEL * values.max()).mean() >= _NIGHT_SHARE)
