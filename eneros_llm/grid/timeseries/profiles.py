"""The profiles that a grid carries, in SimBench's layout, as setpoints over real time."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.domain import InputError, Ref
from eneros_llm.grid.model.network import Network
from eneros_llm.grid.tables.columns import Floats, numbers
from eneros_llm.grid.timeseries.history import History
from eneros_llm.i18n import Text

NO_PROFILES = Text(
    "The grid has no profiles. Name a file as [data] profiles in eneros.toml, or use a SimBench "
    "grid, such as 1-MV-rural--0-sw."
)

_ZONE = "Europe/Berlin"
_SOURCES = {
    ("load", "p_mw"): (("load",), "_pload"),
    ("load", "q_mvar"): (("load",), "_qload"),
    ("sgen", "p_mw"): (("renewables", "powerplants"), ""),
    ("gen", "p_mw"): (("powerplants", "renewables"), ""),
    ("storage", "p_mw"): (("storage",), ""),
}


class Profiles:
    """A grid's profiles. An element's setpoint is its filed value times the profile it names."""

    def __init__(self, net: pp.pandapowerNet) -> None:
        tables = net.get("profiles") or {}
        timed = [table for table in tables.values() if "time" in table and len(table)]
        if not timed:
            raise InputError(NO_PROFILES)
        self.times = _instants(timed[0].time)
        self._cells: dict[tuple[str, str], tuple[pd.Series, Floats, Any]] = {}
        for (name, column), (sources, suffix) in _SOURCES.items():
            if "profile" not in net[name] or not len(named := net[name].dropna(subset="profile")):
                continue
            shapes = {c: tables[s][c] for s in reversed(sources) if s in tables for c in tables[s]}
            which, wanted = pd.factorize(named.profile.astype(str) + suffix)
            for shape in wanted:
                if len(shapes.get(shape, ())) != len(self.times):
                    raise InputError(
                        "The grid lacks the {name} profile {shape!r:.60}. Add it.",
                        name=name,
                        shape=shape,
                    )
            factors = np.column_stack([shapes[shape].to_numpy(float) for shape in wanted])
            filed = pd.Series(numbers(named, column), named.index)
            self._cells[name, column] = filed, factors, which

    def at(self, step: int) -> dict[tuple[Ref, str], float]:
        """The setpoints at `times[step]`."""
        return {
            (Ref(name, index), column): value
            for (name, column), (filed, factors, which) in self._cells.items()
            for index, value in zip(
                filed.index, (filed.to_numpy() * factors[step, which]).tolist(), strict=True
            )
        }

    def over(self, steps: np.ndarray) -> Floats:
        """The values that `at` gives, in its order, with a row for each of the steps."""
        cells = self._cells.values()
        return np.hstack([filed.to_numpy() * by[steps][:, which] for filed, by, which in cells])

    def history(self, table: str, weights: pd.Series) -> History:
        """The summed `p_mw` of the elements in `weights`, each times its weight."""
        filed, factors, which = self._cells[table, "p_mw"]
        sizes = filed * weights.reindex(filed.index, fill_value=0)
        values = factors @ np.bincount(which, sizes, factors.shape[1])
        times = self.times.rename("time")
        rows = pd.DataFrame({"value": values, "clock": times.tz_localize(None)}, times)
        if len(steps := times.diff()[1:].unique()) != 1 or steps[0] <= pd.Timedelta(0):
            raise InputError("The grid's profiles are not evenly timed. Give a row for each step.")
        return History(rows, rows.iloc[:0], steps[0], "MW", {}, ())


_filed: WeakKeyDictionary[Network, Profiles] = WeakKeyDictionary()


def filed_profiles(network: Network) -> Profiles:
    """Returns the profiles that a network carries. They are read only once."""
    if network not in _filed:
        _filed[network] = Profiles(network.filed)
    return _filed[network]


def _instants(stamps: pd.Series) -> pd.DatetimeIndex:
    """Reads SimBench's German clock times, with an hour twice in autumn and one less in spring."""
    try:
        clock = pd.DatetimeIndex(pd.to_datetime(stamps, format="%d.%m.%Y %H:%M"))
        return clock.tz_localize(_ZONE, ambiguous=~clock.duplicated())
    except Exception:  # pandas has no one type for a time that does not exist
        raise InputError(
            "The grid's profiles are not timed as SimBench's. Write them as 31.01.2016 23:45."
        ) from None
