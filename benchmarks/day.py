"""A day of a SimBench grid with all seven agents and two faults, beside the grid left alone.

The audit is then replayed on plain pandapower, with SimBench's own reading of the profiles.
The part `speed` times the rural day beside the first release, which it takes from git.
"""

import asyncio
import math
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import simbench
from day_replay import DAYS, replayed
from measuring import Row, report, shown

from eneros_llm import Clock, Site

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from checkers.steps import findings

SCORES = {"violation_minutes": "minutes in violation", "not_served_mwh": "MWh not served"}
RELEASE, SPEED_UP = "6184d24", 4


def unsafe_steps(net: Any, audit: list[Any]) -> list[str]:
    """Takes `net` through the audit, and says what the agents' steps broke or made worse."""
    found = []
    # The checker counts loops only while the transformers stay closed, and a low-voltage fault
    # can trip one.
    radial = net.bus.vn_kv.min() > 1
    values = simbench.get_absolute_values(net, profiles_instead_of_study_cases=True)
    stamps, offered = list(net.pop("profiles")["load"].time), net.sgen.p_mw.copy()
    told = (entry for entry in audit if entry.kind in ("measured", "executed"))
    for kind, entries in groupby(told, key=lambda entry: entry.kind):
        if kind == "executed":
            steps = [{"agent": e.actor, "changes": e.detail["changes"]} for e in entries]
            found += findings(net, steps, radial=radial)
            for change in (change for step in steps for change in step["changes"]):
                net[change["element"]].at[change["index"], change["field"]] = change["value"]
            continue
        for entry in entries:
            row = stamps.index(f"{datetime.fromisoformat(entry.detail['at']):%d.%m.%Y %H:%M}")
            cap = net.sgen.p_mw.where(net.sgen.p_mw < offered - 1e-9)
            for (table, column), frame in values.items():
                net[table][column] = frame.iloc[row]
            offered = net.sgen.p_mw.copy()
            net.sgen.p_mw = offered.clip(upper=cap)
    return found


def day(code: str, start: str, faults: dict[str, int]) -> Iterator[Row]:
    with Site.open(grid=code, clock=Clock(speed=math.inf)) as site:
        net = site.export()
        result = asyncio.run(replayed(site, start, faults))
        audit, intact, final = site.audit(), site.verify_audit().intact, site.export()
    for field, name in SCORES.items():
        ours, alone = getattr(result.with_agents, field), getattr(result.left_alone, field)
        peer = f"left alone, {alone:.4g}"
        yield Row(f"{code}, {name}", f"{ours:.4g}", peer, "", "less", ours < alone)
    yield Row(f"{code}, MWh curtailed", f"{result.with_agents.curtailed_mwh:.4g}", "", "", "", None)
    found = unsafe_steps(net, audit)
    steps = sum(entry.kind == "executed" for entry in audit)
    yield Row(f"{code}, unsafe steps", f"{len(found)} of {steps}", "", "", "none", not found)
    same = (net.sgen.p_mw - final.sgen.p_mw).abs().max() < 1e-6
    same &= net.switch.closed.equals(final.switch.closed)
    state = "intact" if intact else "broken"
    yield Row(f"{code}, audit", state, "", "", "replays", bool(intact and same))
    print(*found, sep="\n", end="\n" * bool(found))


def seconds_in(root: Path, name: str) -> list[float]:
    """The wall and the processor time of a day, in a fresh process whose site is open."""
    line = [sys.executable, Path(__file__).with_name("day_replay.py"), name, root / "eneros_llm"]
    with tempfile.TemporaryDirectory() as empty:
        own = os.environ | {"PYTHONPATH": str(root)}
        done = subprocess.run(line, capture_output=True, text=True, cwd=empty, env=own, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return [*map(float, done.stdout.split())]


def speed(name: str) -> Iterator[Row]:
    root = Path(__file__).resolve().parents[1]
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "release.zip")
        line = ["git", "archive", "--output", archive, RELEASE, "eneros_llm"]
        if subprocess.run(line, cwd=root, check=False).returncode:
            sys.exit(f"The peer is the commit {RELEASE}. Run this in a clone with its history.")
        with zipfile.ZipFile(archive) as release:
            release.extractall(folder)
        (then, then_used), (now, used) = seconds_in(Path(folder), name), seconds_in(root, name)
    cells = shown(now), f"{RELEASE}, {shown(then)}", f"{then / now:.1f}x", f"{SPEED_UP}x at least"
    yield Row(f"{DAYS[name][0]}, the day's replay", *cells, then / now >= SPEED_UP)
    cells = shown(used), f"{RELEASE}, {shown(then_used)}", f"{then_used / used:.1f}x", ""
    yield Row("  its processor time", *cells, None)


if __name__ == "__main__":
    days = {name: partial(day, *script) for name, script in DAYS.items()}
    report(days | {"speed": partial(speed, "rural")})
