"""A day of a SimBench grid with all seven agents and two faults, beside the grid left alone.

The audit is then replayed on plain pandapower, with SimBench's own reading of the profiles.
"""

import asyncio
import math
import sys
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import simbench
from measuring import Row, report

from eneros_llm import Clock, Replay, Site

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from checkers.steps import findings

HOUR = 3600
SCORES = {"violation_minutes": "minutes in violation", "not_served_mwh": "MWh not served"}
DAYS = {
    "rural": ("1-MV-rural--2-sw", "2016-05-28", {"line:12": 6, "line:60": 8}),
    "semiurban": ("1-MV-semiurb--2-sw", "2016-07-25", {"line:20": 9, "line:70": 11}),
    "village": ("1-LV-rural1--2-sw", "2016-05-28", {"line:3": 7, "line:9": 13}),
}


async def replayed(site: Site, start: str, faults: dict[str, int]) -> Any:
    script = Replay(
        start=datetime.fromisoformat(start),
        faults={line: hours * HOUR for line, hours in faults.items()},
        repair_after=4 * HOUR,
    )
    async with site.supervise(replay=script) as supervisor:
        await supervisor.run_for(24 * HOUR)
        assert sum(agent.health().steps > 0 for agent in supervisor) == 7
    return supervisor.report()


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


if __name__ == "__main__":
    report({name: partial(day, *script) for name, script in DAYS.items()})
