"""The files that a site names under `[data]`. Each is kept once read, until it is edited."""

from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args
from weakref import WeakKeyDictionary

from eneros_llm.config import DataSettings, Settings
from eneros_llm.domain import Change, InputError
from eneros_llm.grid.model.network import Network
from eneros_llm.grid.timeseries.headings import Quantity
from eneros_llm.grid.timeseries.history import History, read_history
from eneros_llm.grid.timeseries.playback import Playback
from eneros_llm.grid.timeseries.profile_checks import SeriesKey, checked_table
from eneros_llm.grid.timeseries.profile_file import read_profile_table
from eneros_llm.grid.timeseries.profiles import Profiles, filed_profiles
from eneros_llm.grid.timeseries.site_profiles import SiteProfiles

SERIES_KEYS: tuple[SeriesKey, ...] = get_args(SeriesKey)

_profiles: WeakKeyDictionary[Network, tuple[object, SiteProfiles]] = WeakKeyDictionary()


def file_history(
    path: Path, quantity: Quantity, column: str | None = None, timezone: str | None = None
) -> History:
    return _read(path, quantity, _version(path), column=column, timezone=timezone)


def site_history(data: DataSettings, quantity: Quantity) -> History:
    """Reads the file that `[data]` names for the quantity."""
    path = getattr(data, key := "prices" if quantity == "price" else quantity)
    options = data.model_dump(include={"timezone", "day_first", "decimal"})
    try:
        return _read(path, quantity, _version(path), **options)
    except InputError as error:
        raise InputError(
            "{error} That file is [data] {key} in eneros.toml, where timezone, day_first and "
            "decimal can be set. `eneros history` takes the other options, and with --csv writes a "
            "copy that needs none.",
            error=error,
            key=key,
        ) from None


def site_profiles(data: DataSettings, network: Network) -> Profiles | SiteProfiles | None:
    """Returns `[data] profiles`, or else the grid's own, or else the series to share out.

    Raises:
        InputError: A file cannot be read, or does not fit the grid.
    """
    if not data.profiles and network.filed.get("profiles"):
        return filed_profiles(network)
    if not (data.profiles or any(getattr(data, key) for key in SERIES_KEYS)):
        return None
    paths = (getattr(data, key) for key in ("profiles", *SERIES_KEYS))
    version = (data, *(_version(path) for path in paths if path))
    if not (kept := _profiles.get(network)) or kept[0] != version:
        kept = _profiles[network] = version, _read_profiles(data, network)
    return kept[1]


def profile_changes(
    settings: Settings, network: Network, moment: datetime, *, interpolate: bool = False
) -> tuple[Change, ...] | None:
    """Returns the changes to the grid's file that give the site's profiles at a moment.

    Args:
        settings: The site's settings, whose `[data]` names the files.
        network: The site's network, whose own profiles count too.
        moment: With no time zone, it is on the profiles' own clock.
        interpolate: Whether values run straight from one step to the next, and are not held.

    Returns:
        The changes, with nothing curtailed. None with no profiles, or outside their span.

    Raises:
        InputError: A file cannot be read, or does not fit the grid.
    """
    playback = Playback.of(network, site_profiles(settings.data, network))
    return playback.changes_at(moment, interpolate=interpolate) if playback else None


def _read_profiles(data: DataSettings, network: Network) -> SiteProfiles:
    table = None
    if data.profiles:
        try:
            table = checked_table(network, read_profile_table(data.profiles, network, data))
        except InputError as error:
            raise InputError(
                "{error} That file is [data] profiles in eneros.toml.", error=error
            ) from None
    series = {key: site_history(data, key) for key in SERIES_KEYS if getattr(data, key)}
    return SiteProfiles(network, table, series)


def _version(path: Path) -> object:
    """Returns what changes when the file does. One that cannot be found is never the same."""
    try:
        status = path.expanduser().stat()
    except (OSError, ValueError, RuntimeError):
        return object()  # reading it says what is wrong
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(6)
def _read(path: Path, quantity: Quantity, version: object, **options: Any) -> History:
    return read_history(path, quantity, **options)
