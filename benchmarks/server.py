"""Fifty clients read and propose at once, against `eneros serve` in a process of its own."""

import asyncio
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandapower as pp
from measuring import Row, report, shown, timed

from eneros_llm import Site
from eneros_llm.server.tokens import TokenFile

GRID, CLIENTS, ROUNDS = "mv_oberrhein", 50, 10
STEP_MW = 1e-4
MOST_CALLS = 1.5
READS = (
    ("GET", "/api/grid/frame"),
    ("POST", "/api/tools/load_flow"),
    ("GET", "/api/audit?last=20"),
    ("GET", "/api/approvals"),
)
Change = dict[str, Any]


class Tally:
    def __init__(self) -> None:
        self.seconds = defaultdict[str, list[float]](list)
        self.errors: list[str] = []

    async def send(self, kind: str, client: httpx.AsyncClient, *asked: str, **more: Any) -> Any:
        began = time.perf_counter()
        try:
            return (await client.request(*asked, **more)).raise_for_status().json()
        except httpx.HTTPError as error:
            self.errors.append(repr(error))
        finally:
            self.seconds[kind].append(time.perf_counter() - began)


async def drop(url: str, headers: dict[str, str], body: str) -> None:
    """Sends a command and hangs up before its answer."""
    _, wire = await asyncio.open_connection("127.0.0.1", httpx.URL(url).port)
    headers = {"Host": "localhost", "Content-Length": str(len(body)), **headers}
    lines = ["POST /api/runs HTTP/1.1", *map(": ".join, headers.items()), "", body]
    wire.write("\r\n".join(lines).encode())
    await asyncio.sleep(0.05)
    wire.close()


async def work(url: str, token: str, changes: list[Change], tally: Tally) -> None:
    """Each command is sent twice under its key: in turn before and after it has been answered."""
    bearer = {"Authorization": f"Bearer {token}"}
    async with httpx.AsyncClient(
        base_url=url, headers=bearer, timeout=300, trust_env=False, verify=False
    ) as client:
        for number, change in enumerate(changes):
            for read in READS:
                await tally.send("Read", client, *read)
            key = {"Idempotency-Key": str(number)}
            body = json.dumps({"workflow": "act", "input": {"changes": [change]}})
            asked, sent = (client, "POST", "/api/runs"), {"content": body, "headers": key}
            if is_dropped := number % 2:
                await drop(url, bearer | key, body)
            run = await tally.send("Proposal", *asked, **sent)
            if run and run["status"] != "completed":
                tally.errors.append(f"{run['status']}: {run['reasons']}")
            if not is_dropped and run != await tally.send("Repeat", *asked, **sent):
                tally.errors.append("a repeat got another answer")


@contextmanager
def server(state: Path, *options: str) -> Iterator[str]:
    line = [sys.executable, "-m", "eneros_llm", "serve", "--port", "0"]
    line += options or ["--state", str(state)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, cwd=state) as process:
        try:
            yield process.stdout.readline().split()[-1].partition("#")[0]
        finally:
            process.terminate()


def runpp_seconds(net: pp.pandapowerNet) -> list[float]:
    """Times plain `runpp`, as the gate calls it."""
    return [timed(partial(pp.runpp, net, numba=False, lightsim2grid=False)) for _ in range(25)]


def crowd(clients: int, rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, Site.open(grid=GRID, state=folder) as site:
        # Each client raises a load of its own, so each command leaves a mark of its own.
        plans = {
            TokenFile(Path(folder)).add(f"client {index}", "operator", None): [
                {"element": "load", "index": index, "field": "p_mw", "value": p_mw + n * STEP_MW}
                for n in range(1, rounds + 1)
            ]
            for index, p_mw in site.export().load.p_mw[:clients].items()
        }
        tally, net = Tally(), site.export()

        async def together(url: str) -> None:
            await asyncio.gather(*(work(url, *plan, tally) for plan in plans.items()))

        with server(Path(folder)) as url:
            calls = runpp_seconds(net)
            took = timed(lambda: asyncio.run(together(url)))
            call = float(np.median(calls + runpp_seconds(net)))
        audit, is_whole = site.audit(), site.verify_audit().intact
    done = Counter(str(c) for e in audit if e.kind == "executed" for c in e.detail["changes"])
    asked = Counter(str(change) for plan in plans.values() for change in plan)
    runs = sum(entry.kind == "started" for entry in audit)
    twice, lost = max((done - asked).total(), runs - len(asked)), (asked - done).total()
    who = f"{clients} client{'s' * (clients > 1)}"
    for kind, seconds in tally.seconds.items():
        for percent in (50, 99):
            figure = shown(np.percentile(seconds, percent))
            yield Row(
                f"{who}: {kind.lower()}, p{percent} of {len(seconds)}", figure, "", "", "", None
            )
    yield Row(f"{who}: commands a second", f"{len(asked) / took:.1f}", "", "", "", None)
    cost, target = took / len(asked), f"{MOST_CALLS} calls at most" * (clients > 1)
    cells = shown(cost), f"runpp, {shown(call)}", f"{cost / call:.1f} calls", target
    yield Row(
        f"{who}: a command, with its reads", *cells, cost / call <= MOST_CALLS if target else None
    )
    print(*tally.errors[:5], sep="\n", end="\n" * bool(tally.errors))
    counts = {"errors": len(tally.errors) + (not is_whole), "executed twice": twice, "lost": lost}
    for what, count in counts.items():
        yield Row(f"{who}: {what}", str(count), "", "", "0", count == 0)


if __name__ == "__main__":
    report({"alone": lambda: crowd(1, 100), "crowd": lambda: crowd(CLIENTS, ROUNDS)})
