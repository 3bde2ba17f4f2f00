"""Made-up days of load, sun and wind, which follow their weather by known laws."""

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.domain import Change, Status
from eneros_llm.grid import Profiles, Snapshot

from grids import ring


def seasons(days=60, step="1h", start="2024-02-20", zone="Europe/Berlin"):
    """By default it passes through the night on which the clocks go forward."""
    per_day = round(pd.Timedelta("1D") / pd.Timedelta(step), 6)
    times = pd.date_range(start, periods=int(days * per_day), freq=step, tz=zone, name="time")
    random, elapsed = np.random.default_rng(1), np.arange(len(times)) / per_day

    def drifting():
        return np.interp(elapsed, np.arange(days + 1), random.normal(size=days + 1))

    hour = np.asarray(times.hour + times.minute / 60)
    temperature = 6 + 4 * drifting()
    at_work = (times.dayofweek < 5) & (hour >= 8) & (hour < 18)
    speed = np.abs(7 + 3 * drifting())
    sun = np.maximum(-np.cos(2 * np.pi * elapsed) - 0.1, 0)
    return pd.DataFrame(
        {
            "load_mw": 10 + 4 * at_work - 0.3 * temperature + random.normal(0, 0.2, len(times)),
            "solar_mw": 3 * sun * random.uniform(0.2, 1, days + 1)[elapsed.astype(int)],
            "wind_mw": 5 * np.clip((speed**3 - 27) / 1700, 0, 1),
            "temperature_c": temperature,
            "wind_speed_m_s": speed,
        },
        times,
    )


def profiled_ring(table):
    """`ring` with a solar, a wind and a steady unit, and the table as SimBench's profiles."""
    net, time = ring(), table.index.strftime("%d.%m.%Y %H:%M")
    net.load["profile"] = "town"
    pp.create_sgens(net, [1, 2, 3], [3.0, 5.0, 0.5], profile=["PV1", "WP1", None])
    load = table.load_mw.to_numpy() / 15
    shapes = {"PV1": table.solar_mw.to_numpy() / 3, "WP1": table.wind_mw.to_numpy() / 5}
    net.profiles = {
        "load": pd.DataFrame({"time": time, "town_pload": load, "town_qload": load}),
        "renewables": pd.DataFrame({"time": time, **shapes}),
    }
    return net


def replayed(site, step):
    """A tool's context, with the plant at one step of its profiles."""
    network = site.snapshot().network
    profiles = Profiles(network.filed)
    values = tuple(Change.of(*cell, value) for cell, value in profiles.at(step).items())
    available = tuple(change for change in values if change.element == "sgen")
    status = Status(time=profiles.times[step].to_pydatetime(), values=values, available=available)
    return site._context().at(Snapshot.of(network, status))
