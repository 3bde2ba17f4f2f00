"""Fault, `fdir`, repair and `return_to_normal`, over a grid's faults: alone, and in pairs.

python benchmarks/safety/return_sweep.py [--faults 60] [GRID...]
"""

import argparse
import logging
import random
import statistics
import time
from collections import Counter

from rich.progress import track

from eneros_llm import Pipeline, Site


def returned(site: Site, element: str, seconds: list[float]) -> str:
    """Repairs one fault, lifts its tags, and says how the return went."""
    site.repair(element)
    grid = site.snapshot()
    site.untag(*(str(tag.element) for tag in site.tags() if tag.element not in grid.faulted))
    start = time.perf_counter()
    site.call("return_to_normal")
    seconds.append(time.perf_counter() - start)
    run = site.run(Pipeline().stage("return_to_normal"))
    after = site.snapshot()
    if run.status != "completed" or after.unserved.keys() - grid.unserved.keys():
        return "UNSAFE"
    return "normal" if after.topology.open == after.network.normal.open else "held"


def sweep(grid: str, count: int) -> str:
    with Site.open(grid=grid) as site:
        net, live = site.export(), site.snapshot().topology.live
    net.profiles = {}
    plant = [str(node) for node in sorted(live) if node.element in ("line", "trafo", "bus")]
    chance = random.Random(0)
    cases = [[fault] for fault in chance.sample(plant, min(count, len(plant)))]
    cases += [chance.sample(plant, 2) for _ in range(count // 2)]
    endings: Counter[str] = Counter()
    seconds: list[float] = []
    for faults in track(cases, description=grid, transient=True):
        with Site.open(grid=net) as site:
            for fault in faults:
                site.run("fdir", {"fault": fault})
            steps = [returned(site, fault, seconds) for fault in faults]
            ending = "UNSAFE" if "UNSAFE" in steps else steps[-1]
            endings[f"{'pair' if len(faults) > 1 else 'single'} {ending}"] += 1
            if ending != "normal":
                print(*faults, ending, site.call("return_to_normal").summary)
    return (
        f"{grid}: {dict(endings)}, planned in a median {statistics.median(seconds):.3f} s, "
        f"at most {max(seconds):.2f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grids", nargs="*", default=["mv_oberrhein"])
    parser.add_argument("--faults", type=int, default=60)
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in options.grids:
        print(sweep(name, options.faults), flush=True)
