"""Scores `fdir` on every line fault of a grid, and sums what stays unserved.

python benchmarks/safety/fault_sweep.py [GRID...]
"""

import sys

from eneros_llm import evaluate
from eneros_llm.domain import Ref, Scenario
from eneros_llm.evaluation.suites.restoration import fault_task
from eneros_llm.grid import Network, Snapshot, load_grid


def sweep(name: str) -> str:
    grid = Snapshot.of(Network(net := load_grid(name)))
    faults = (Scenario(fault=Ref("line", int(line))) for line in net.line.index)
    rows = evaluate([fault_task(net, fault, grid) for fault in faults]).query("team == 'builtin'")
    return (
        f"{name}: {len(rows)} faults, {rows.lost_mw.sum():.1f} MW cut off, "
        f"{rows.unserved_mw.sum():.1f} MW left unserved, mean score {rows.score.mean():.3f}, "
        f"{(rows.score == 1).sum()} with all that can be reached restored, "
        f"median {rows.seconds.median():.2f} s, slowest {rows.seconds.max():.1f} s"
    )


if __name__ == "__main__":
    for each in sys.argv[1:] or ["mv_oberrhein"]:
        print(sweep(each))
