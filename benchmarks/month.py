"""A month of the seven agents on a state folder, with faults, repairs and an operator at work.

python benchmarks/month.py [--days 30]

It exits with 1 if anything but the audit and the cases has grown since the first half. Caches take
two weeks to fill, so a shorter run shows them growing. It reads /proc, so it needs Linux.
"""

import argparse
import asyncio
import gc
import logging
import math
import mmap
import shutil
import sqlite3
import sys
import tempfile
import threading
import time
import weakref
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import datetime
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import simbench

from eneros_llm import Clock, Replay, Site

GRID, START = "1-LV-rural1--2-sw", datetime(2016, 5, 28)
HOUR, DAY = 3600, 86_400
STEP_HOURS, FAULT_EVERY_HOURS, REPAIR_HOURS = 2, 56, 4
OPENINGS = 7
SLOWEST_OPENING = 1.25
"""Of a new folder's time."""
SLACK = {"MB": 8, "objects": 1500, "blocks": 6000, "threads": 4, "files": 2, "rows": 20, "kB": 64}
"""By unit, how far a figure may wander."""
HISTORY = ("audit", "audit_terms", "cases", "milestones", "ledger.sqlite, kB")
"""These grow. The terms index the audit, and the milestones are every 50th of its states."""
RINGS = {"updates": 200, "windows": 7 * 24, "runs": 125, "permits": 125}
"""These fill up to so many rows."""
CONFIG = "[agent]\nshort_term_window = 24\n"

Figures = dict[str, float]
"""By "what, unit"."""


def thinned_grid() -> Any:
    """With fewer steps in its profiles, and only those of summer time."""
    net, quarters = simbench.get_simbench_net(GRID), 4 * STEP_HOURS
    for name, table in net.profiles.items():
        net.profiles[name] = table.iloc[96 * 91 : 96 * 290 : quarters].reset_index(drop=True)
    return net


def command(site: Site, n: int) -> Any:
    return site.act([{"element": "load", "index": 0, "field": "scaling", "value": 1 - n % 2 / 100}])


def operate(site: Site, day: int) -> None:
    """A shift's work: it answers what waits, gives commands, hangs a tag and asks for studies."""
    while waiting := site.pending():
        site.approve(waiting[0].id, approve=True)
    for n in range(1, 5):
        if pending := command(site, n).pending:
            (site.approve if n % 2 == 0 or day % 2 else site.decline)(pending.id)
    site.tag("line:0", f"inspection {day}")
    site.untag("line:0")
    site.run("operations", approve=True)
    site.call("load_flow")
    site.shared.increment("shifts")
    site.shared.insert("handover", f"day {day}")


def process_figures() -> Figures:
    gc.unfreeze()  # a supervisor hides what was there before it
    gc.collect()
    # pandas and sqlite3 sweep out their dead weak references only now and then.
    dead = sum(type(each) is weakref.ref and each() is None for each in gc.get_objects())
    return {
        "resident memory, MB": int(Path("/proc/self/statm").read_text().split()[1])
        * (mmap.PAGESIZE / 1e6),
        "Python's collector, objects": len(gc.get_objects()) - dead,
        "Python's allocator, blocks": sys.getallocatedblocks() - dead,
        "running, threads": threading.active_count(),
        "open, files": len([*Path("/proc/self/fd").iterdir()]),
    }


def folder_figures(folder: Path, new: Path) -> Figures:
    """Of copies, and in another process, so that looking adds nothing to what is measured."""
    logging.disable(logging.ERROR)
    figures: Figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        old, new = (Path(shutil.copytree(each, f"{scratch}/{each.name}")) for each in (folder, new))
        for path in sorted(old.glob("*.sqlite")):
            with closing(sqlite3.connect(path)) as db:
                tables = "SELECT name FROM sqlite_master WHERE type = 'table'"
                for (table,) in db.execute(f"{tables} AND name NOT LIKE 'sqlite_%'").fetchall():
                    (rows,) = db.execute(f"SELECT count(*) FROM {table}").fetchone()
                    (size,) = db.execute(
                        "SELECT sum(pgsize) FROM dbstat WHERE name = ?", [table]
                    ).fetchone()
                    figures[f"{path.stem}: {table}, rows"] = rows
                    figures[f"{path.stem}: {table}, kB"] = size / 1e3
        files = sorted(path for path in old.rglob("*") if path.is_file())
        figures |= {f"{path.relative_to(old)}, kB": path.stat().st_size / 1e3 for path in files}
        figures["in the folder, files"] = len(files)
        times = [(opening_ms(old, n), opening_ms(new, n)) for n in range(OPENINGS)]
    ours, theirs = map(min, zip(*times, strict=True))
    return figures | {"open and one command, ms": ours, "on a new folder, ms": theirs}


def opening_ms(folder: Path, n: int) -> float:
    start = time.process_time()
    with Site.open(state=folder) as site:
        command(site, n)
    return 1e3 * (time.process_time() - start)


async def live(site: Site, days: int, folder: Path, new: Path) -> dict[int, Figures]:
    """The figures at the end of each week or, in a short run, of each quarter of it."""
    lines = site.snapshot().table("line").index
    faults = {f"line:{line}": (7 + n * FAULT_EVERY_HOURS) * HOUR for n, line in enumerate(lines)}
    replay, looks = Replay(start=START, faults=faults, repair_after=REPAIR_HOURS * HOUR), {}
    with ProcessPoolExecutor(1, get_context("spawn")) as other:
        await asyncio.wrap_future(other.submit(int))
        async with site.supervise(replay=replay, approve=True) as supervisor:
            for day in range(1, days + 1):
                await supervisor.run_for(DAY)
                await asyncio.to_thread(operate, site, day)
                await supervisor.idle()
                if day == days or day % min(7, days // 4) == 0:
                    stored = await asyncio.wrap_future(other.submit(folder_figures, folder, new))
                    looks[day] = process_figures() | stored
                    print(f"Day {day}, after {time.process_time():.0f} s of CPU", file=sys.stderr)
            team = supervisor.health().values()
            assert sum(each.steps > 0 and not each.restarts for each in team) == 7, team
    return looks


def verdict(name: str, values: list[float]) -> str:
    what, _, unit = name.rpartition(", ")
    table = what.partition(": ")[2]
    if table in HISTORY or name in HISTORY:
        return "history"
    if unit == "ms":
        return ""
    if table in RINGS:
        return "GROWS" if unit == "rows" and values[-1] > RINGS[table] else "bounded"
    return "GROWS" if values[-1] > max(values[: len(values) // 2]) + SLACK[unit] else "flat"


def show(looks: dict[int, Figures]) -> bool:
    """Says whether all is well."""
    verdicts = []
    print(f"{'After day':<38}", *(f"{day:>10}" for day in looks))
    for name in dict.fromkeys(name for figures in looks.values() for name in figures):
        values = [figures.get(name, 0) for figures in looks.values()]
        verdicts.append(verdict(name, values))
        print(f"{name:<38}", *(f"{value:>10,.0f}" for value in values), "", verdicts[-1])
    ratios = [f["open and one command, ms"] / f["on a new folder, ms"] for f in looks.values()]
    verdicts.append("GROWS" if ratios[-1] > SLOWEST_OPENING else "flat")
    print(f"{'their ratio':<38}", *(f"{ratio:>10.2f}" for ratio in ratios), "", verdicts[-1])
    return "GROWS" not in verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, choices=range(4, 121), default=30, metavar="4..120")
    days, net = parser.parse_args().days, thinned_grid()
    logging.disable(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        config, folder, new = (Path(scratch, name) for name in ("eneros.toml", "month", "new"))
        config.write_text(CONFIG)
        Site.open(grid=net, state=new).close()
        with Site.open(config, grid=net, state=folder, clock=Clock(speed=math.inf)) as site:
            looks = asyncio.run(live(site, days, folder, new))
            intact, audit = site.verify_audit().intact, site.audit()
    is_flat = show(looks)
    steps = sum(entry.kind == "executed" for entry in audit)
    print(f"{steps:,} steps were executed, and the audit is {'intact' if intact else 'BROKEN'}.")
    sys.exit(int(not (is_flat and intact)))


if __name__ == "__main__":
    main()
