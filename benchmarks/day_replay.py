"""The days that `day.py` replays. As a script it times one, on the eneros_llm that it finds."""

import asyncio
import math
import sys
import time
from datetime import datetime
from pathlib import Path
from typing import Any

import eneros_llm
from eneros_llm import Clock, Replay, Site

HOUR = 3600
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


if __name__ == "__main__":
    day, package = sys.argv[1:]
    assert Path(eneros_llm.__file__).parent.samefile(package), eneros_llm.__file__
    code, start, faults = DAYS[day]
    with Site.open(grid=code, clock=Clock(speed=math.inf)) as site:
        began, used = time.perf_counter(), time.process_time()
        asyncio.run(replayed(site, start, faults))
        print(time.perf_counter() - began, time.process_time() - used)
