"""Plays seeded sequences on a dozen grids, and has an independent checker follow each.

python benchmarks/safety/sequences.py [--proposals 20000] [--seed 0] [GRID...]
"""

import argparse
import logging
import sys
import warnings
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from rich.progress import track
from threadpoolctl import threadpool_limits

sys.path.append(str(Path(__file__).parents[2] / "tests" / "support"))

from checkers.player import GRIDS, play

PROPOSALS_IN_A_SEQUENCE = 70


def played(sequence: tuple[str, int]) -> tuple[list[str], Counter[str]]:
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    with threadpool_limits(1):
        return play(GRIDS[sequence[0]](), sequence[1], PROPOSALS_IN_A_SEQUENCE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grids", nargs="*", default=[*GRIDS], metavar="GRID")
    parser.add_argument("--proposals", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    seeds = -(-options.proposals // (PROPOSALS_IN_A_SEQUENCE * len(options.grids)))
    sequences = [(grid, options.seed + n) for n in range(seeds) for grid in options.grids]
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    with ProcessPoolExecutor(options.processes) as pool:
        results = track(pool.map(played, sequences), "Playing", len(sequences), transient=True)
        for (grid, seed), (findings, counts) in zip(sequences, results, strict=True):
            for name in (grid, "all"):
                totals[name].update(counts, findings=len(findings))
            for finding in findings[:3]:
                print(f"{grid}, seed {seed}: {finding}", flush=True)
    for name in (*options.grids, "all"):
        print(f"{name}: {', '.join(f'{n} {what}' for what, n in sorted(totals[name].items()))}")
    return bool(totals["all"]["findings"])


if __name__ == "__main__":
    sys.exit(main())
