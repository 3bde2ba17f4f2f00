"""Runs `fdir` on every line fault of a grid, each on a fresh copy, and sums what stays unserved.

python benchmarks/safety/fault_sweep.py [GRID...]
"""

import statistics
import sys
import time
from collections import Counter

from rich.progress import track

from eneros_llm import Site


def sweep(grid: str) -> str:
    with Site.open(grid=grid) as site:
        net = site.export()
    lost_mw = unserved_mw = 0.0
    endings: Counter[str] = Counter()
    seconds = []
    for line in track(net.line.index, description=grid, transient=True):
        with Site.open(grid=net) as site:
            start = time.perf_counter()
            run = site.run("fdir", {"fault": f"line:{line}"})
            seconds.append(time.perf_counter() - start)
            endings[run.status] += 1
            lost_mw += run.reports["detect"]["lost_mw"]
            unserved_mw += site.call("load_flow").unserved_mw
    return (
        f"{grid}: {len(seconds)} faults {dict(endings)}, {lost_mw:.1f} MW cut off, "
        f"{unserved_mw:.1f} MW left unserved, median {statistics.median(seconds):.2f} s, "
        f"slowest {max(seconds):.1f} s"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["mv_oberrhein"]:
        print(sweep(name))
