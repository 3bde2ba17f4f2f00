"""Rolling day-ahead forecasts through the public tools, beside the naive ones.

python benchmarks/forecast.py [HISTORY] [--skip-days 120] [--every 1]

With a file of load, it measures `forecast_load`. With none, `forecast_renewable` on SimBench's
profiles. Each forecast is made from a file that ends at the midnight before its day.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import Row, report
from rich.progress import track

from eneros_llm import Site
from eneros_llm.grid import read_history
from eneros_llm.planning.forecasting.sources import profile_histories

SIMBENCH = "1-MV-rural--0-sw"
DAY = pd.Timedelta(days=1)
COVERED_PERCENT = (85, 95)


def rolled(tool: str, past: pd.DataFrame, foreseen: list[str], **arguments: str) -> pd.DataFrame:
    """Each forecast point beside the `actual` value. Of its own day, a file has only `foreseen`."""
    day = past.clock.dt.normalize()
    rows, made = past.drop(columns="clock"), []
    if rows.index.tz:  # each row keeps the offset that its clock had
        minutes = (past.clock - rows.index.tz_convert(None)) // pd.Timedelta(minutes=1)
        offsets = [f"{'-+'[m >= 0]}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in minutes]
        rows.index = pd.Index(past.clock.dt.strftime("%Y-%m-%dT%H:%M:%S") + offsets, name="time")
    days = day.unique()[options.skip_days :: options.every]
    with Site.open(grid="case9") as site, tempfile.TemporaryDirectory() as folder:
        for today in track(days, description=tool, transient=True):
            known, coming = (day < today).to_numpy(), (day == today).to_numpy()
            file = Path(folder, f"{today:%F}.csv")
            pd.concat([rows[known], rows.loc[coming, foreseen]]).to_csv(file)
            points = site.call(tool, history=file, horizon_hours=24, **arguments).points
            file.unlink()
            made += [point.model_dump() for point in points[: coming.sum()]]
    points = pd.DataFrame(made)
    points.index = pd.to_datetime(points.pop("time"), utc=bool(past.index.tz))
    return points.assign(actual=past.value.reindex(points.index))


def beside_naive(
    work: str, points: pd.DataFrame, past: pd.DataFrame, days_back: int, most: float
) -> Iterator[Row]:
    """A week's lag goes with MAPE. A day's goes with MAE, as renewables are often at zero."""
    naive = past.value.reindex(points.index - days_back * DAY).to_numpy()
    points = points.assign(naive=naive).dropna()
    name, scale = ("MAPE", points.actual.abs()) if days_back == 7 else ("MAE", past.value.max())
    errors = points[["value", "naive"]].sub(points.actual, axis=0).abs()
    ours, theirs = 100 * errors.div(scale, axis=0).mean()
    peer = f"{'last week' if days_back == 7 else 'yesterday'}, {theirs:.2f} %"
    ratio = ours / theirs
    yield Row(f"{work}, {name}", f"{ours:.2f} %", peer, f"{ratio:.2f}x", f"{most}x", ratio <= most)
    open_ = points[(points.high > 0) | (points.actual > 0)]
    covered = 100 * np.mean(open_.actual.between(open_.low, open_.high))
    low, high = COVERED_PERCENT
    met = bool(low <= covered <= high) if days_back == 7 else None
    yield Row(f"{work}, inside the interval", f"{covered:.1f} %", "", "", f"{low} to {high} %", met)


def load() -> Iterator[Row]:
    past = read_history(options.history).past
    calendar = [name for name in ("holiday",) if name in past]
    if "temperature_c" in past:
        points = rolled("forecast_load", past, [*calendar, "temperature_c"])
        yield from beside_naive("Load given temperature", points, past, 7, 0.65)
    points = rolled("forecast_load", past[["value", "clock"]], [])
    yield from beside_naive("Load alone", points, past, 7, 0.9)


def renewables() -> Iterator[Row]:
    with Site.open(grid=SIMBENCH) as site:
        profiled = profile_histories(site.snapshot().network)
    for kind in ("solar", "wind"):
        past = profiled[kind].history.past
        points = rolled("forecast_renewable", past, [], kind=kind)
        yield from beside_naive(kind.capitalize(), points, past, 1, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", nargs="?", type=Path)
    parser.add_argument("--skip-days", type=int, default=120, help="that are only learnt from")
    parser.add_argument("--every", type=int, default=1, help="forecast one day in so many")
    options = parser.parse_args()
    del sys.argv[1:]  # which `report` would take for the names of parts
    report({"load": load} if options.history else {"renewables": renewables})
