"""Whole processes of the terminal, beside a script that imports pandapower and calls `runpp`."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from statistics import median

from measuring import Row, report, shown, timed

GRID, ROUNDS = "mv_oberrhein", 11
SCRIPT = f"import pandapower as pp, pandapower.networks as pn; pp.runpp(pn.{GRID}(), numba=False)"


def beside_the_script(most: float, *words: str) -> Iterator[Row]:
    lines = ["-m", "eneros_llm", *words, "--grid", GRID], ["-c", SCRIPT]
    with tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.run, cwd=folder, capture_output=True, check=True)
        rounds = [
            [timed(partial(run, [sys.executable, *line])) for line in lines]
            for _ in range(ROUNDS + 1)
        ]
    ours, peer = map(median, zip(*rounds[1:], strict=True))  # the first round fills the caches
    ratio, work = ours / peer, f"eneros {' '.join(words)}"
    said = f"A script with runpp, {shown(peer)}"
    yield Row(work, shown(ours), said, f"{ratio:.2f}x", f"{most:g}x at most", ratio <= most)


if __name__ == "__main__":
    report(
        {
            "tool": partial(beside_the_script, 1.2, "tool", "load_flow"),
            "ask": partial(beside_the_script, 3, "ask", "Which line is most loaded?"),
        }
    )
