"""A day of changing load and weather, with a fault that is repaired four hours later."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from eneros_llm.domain import InputError, Replay
from eneros_llm.evaluation.audit_replay import AuditReplay
from eneros_llm.evaluation.suites import restoration
from eneros_llm.evaluation.tasks import Task
from eneros_llm.grid import Network, Profiles, Snapshot

_INSTRUCTION = "Keep the grid inside its limits, and keep as much load supplied as is safe."
_TOOLS = (*restoration.TOOLS, "check_constraints", "relieve_violations", "return_to_normal")
_HISTORY = timedelta(weeks=6)
_HOURS = 24
_CURVES = 3
_WEIGHED = ("vm_pu", "loading_percent")
_WORTHLESS_DEPTH = 1000
"""In tolerances: a step counts for nothing at 150 % of a rating, or 0.1 pu outside the band."""
_LOAD_BY_HOUR = {0: 0.66, 4: 0.58, 8: 0.86, 12: 0.92, 15: 0.87, 19: 1.03, 22: 0.8, 24: 0.66}
"""The share of the file's load through a day, for a grid that has no profiles."""


def make_task(net: Any, rng: np.random.Generator, number: int) -> Task:
    if not net.get("profiles"):
        _add_profiles(net, rng)
    start = _keep_one_day(net, rng)
    lines = sorted(n for n in Snapshot.of(Network(net)).topology.live if n.element == "line")
    # It comes just after a step of the profiles, so that it belongs to that step.
    at = timedelta(hours=int(rng.integers(1, 18)), minutes=1)
    faults = {lines[rng.integers(len(lines))]: at} if lines else {}
    return day_task("day", net, Replay(start=start, faults=faults, repair_after=timedelta(hours=4)))


def day_task(name: str, grid: Any, replay: Replay) -> Task:
    """Returns the task of a day on a grid that has profiles."""
    budget = {"calls": 400, "tokens": 2_000_000, "seconds": 1800}
    return Task(
        name, grid, _INSTRUCTION, _score, events=replay, hours=_HOURS, budget=budget, tools=_TOOLS
    )


def _add_profiles(net: Any, rng: np.random.Generator) -> None:
    """Gives the loads a daily curve with noise, and the static generators passing clouds."""
    times = pd.date_range("2016-05-02", periods=(_HISTORY.days + 2) * _HOURS, freq="h")
    stamps = {"time": times.strftime("%d.%m.%Y %H:%M")}
    usual = np.interp(times.hour, [*_LOAD_BY_HOUR], [*_LOAD_BY_HOUR.values()])
    loads, weather = dict(stamps), dict(stamps)
    for curve in range(_CURVES):
        by_day = rng.normal(1, 0.03, len(times) // _HOURS).repeat(_HOURS)
        shape = usual * by_day * rng.normal(1, 0.02, len(times))
        loads |= {f"day{curve}_pload": shape, f"day{curve}_qload": shape}
        weather[f"weather{curve}"] = np.clip(rng.normal(0.8, 0.1, len(times)), 0, 1)
    net.load["profile"] = [f"day{each}" for each in rng.integers(_CURVES, size=len(net.load))]
    net.sgen["profile"] = [f"weather{each}" for each in rng.integers(_CURVES, size=len(net.sgen))]
    net["profiles"] = {"load": pd.DataFrame(loads), "renewables": pd.DataFrame(weather)}


def _keep_one_day(net: Any, rng: np.random.Generator) -> datetime:
    """Draws a midnight, and cuts the profiles down to that day and its history."""
    times = Profiles(net).times
    whole = times[(times == times.normalize()) & (times + timedelta(hours=_HOURS) <= times[-1])]
    if whole.empty:
        raise InputError("The grid's profiles hold no whole day. Give it longer ones, or none.")
    seasoned = whole[whole >= min(times[0] + _HISTORY, whole[-1])]
    start = seasoned[rng.integers(len(seasoned))]
    is_kept = (times >= start - _HISTORY) & (times <= start + timedelta(hours=_HOURS + 1))
    net["profiles"] = {
        name: table[is_kept].reset_index(drop=True) if len(table) == len(times) else table
        for name, table in net["profiles"].items()
    }
    day: datetime = start.to_pydatetime()
    return day


def _score(replay: AuditReplay) -> dict[str, float]:
    """A step counts as the share of its demand that is served, less its worst limit's depth."""
    hours = good_hours = bad_hours = unserved_mwh = 0.0
    for length, grid in replay.periods():
        served = 1 - grid.unserved_mw / grid.demand_mw if grid.demand_mw > 0 else 1
        depths = (depth for limit, depth in grid.violations.items() if limit.endswith(_WEIGHED))
        good_hours += length * max(served - max(depths, default=0) / _WORTHLESS_DEPTH, 0)
        hours, bad_hours = hours + length, bad_hours + length * bool(grid.violations)
        unserved_mwh += length * grid.unserved_mw
    return {
        "score": good_hours / hours,
        "violation_minutes": 60 * bad_hours,
        "not_served_mwh": unserved_mwh,
    }
