"""What the benchmarks share: timing, and a table of results beside their peers and targets."""

import logging
import resource
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple

_LINE = "{:<46}{:>11}  {:<30}{:>11}  {:<19}{}".format


class Row(NamedTuple):
    work: str
    ours: str
    peer: str
    ratio: str
    target: str
    met: bool | None
    """None for a row that is shown only for comparison."""


def shown(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def timed(work: Callable[[], object], calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def in_a_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("forkserver"), initializer=hush) as fresh:
        return fresh.submit(function, *arguments).result()


def report(parts: Mapping[str, Callable[[], Iterable[Row]]]) -> None:
    """Runs the parts named on the command line, or all. Exits with 1 if a target is missed."""
    names, missed = sys.argv[1:] or [*parts], False
    if unknown := [name for name in names if name not in parts]:
        sys.exit(f"No part is called {unknown[0]}. Choose from: {', '.join(parts)}.")
    hush()
    print(_LINE("Work", "Ours", "Peer", "Ratio", "Target", ""))
    for name in names:
        for *cells, met in parts[name]():
            print(_LINE(*cells, {True: "met", False: "MISSED", None: ""}[met]), flush=True)
            missed |= met is False
    sys.exit(int(missed))


def hush() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
