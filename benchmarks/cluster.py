"""Failover, the served bus beside raw nats-py, and a study on one worker and on two.

python benchmarks/cluster.py [failover] [bus] [study]

It starts PostgreSQL and NATS on loopback, as `make test-cluster` does.
"""

import asyncio
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import nats
from measuring import Row, in_a_fresh_process, report, shown, timed
from nats.aio.msg import Msg
from nats.js.api import RetentionPolicy

from eneros_llm import Agent, AgentContext, Message, Site

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from crew import Worker, holders
from services import NatsServer, PostgresServer

ROUNDS, MESSAGES, KILLS = 7, 3000, 5
LEASE_SECS = 15
STUDIED = "case9241pegase"
IDLE = """
import asyncio, sys
from eneros_llm import Site

async def main():
    async with Site.open(sys.argv[1]).supervise([]):
        print("It is up.")
        await asyncio.Event().wait()

asyncio.run(main())
"""


class Ping(Message):
    n: int


class Reader(Agent):
    subscribes = (Ping,)
    read = 0

    async def step(self, ctx: AgentContext) -> None:
        self.read += 1


@contextmanager
def served(grid: str) -> Iterator[tuple[Path, str]]:
    """A configuration that names both services, and the bus's URL."""
    with PostgresServer() as ledger, NatsServer() as bus, tempfile.TemporaryDirectory() as home:
        (config := Path(home, "eneros.toml")).write_text(
            f'[site]\ngrid = "{grid}"\n[cluster]\nledger = "{ledger.url}"\nbus = "{bus.url}"\n'
            f"lease_secs = {LEASE_SECS}"
        )
        yield config, bus.url


def wait_until(holds: Callable[[], object]) -> None:
    ends = time.monotonic() + 300
    while not holds():
        if time.monotonic() > ends:
            sys.exit("The workers did not get there in five minutes.")
        time.sleep(0.02)


def failover() -> Iterator[Row]:
    """A line faults just as the emergency agent's worker ends. How long until all is restored?"""
    with served("case33bw") as (config, _), Site.open(config) as site, ExitStack() as running:
        workers = [Worker(config, config.with_name(f"{n}.log")) for n in range(2)]
        for worker in workers:
            running.callback(worker.kill)
        normal, chance = site.snapshot().topology.open, random.Random(0)

        def outage(end: Callable[[Worker], object] | None) -> float:
            wait_until(lambda: len({*holders(site).values()}) == len(workers))
            time.sleep(chance.uniform(3, 6))  # to any point between two renewals
            (holder,) = (w for w in workers if w.process.pid == holders(site)["agent:emergency"])
            began = time.perf_counter()
            if end:
                end(holder)
            site.fault("line:5")
            wait_until(lambda: not site.snapshot().unserved)
            seconds = time.perf_counter() - began
            if end:
                holder.process.wait()
                holder.start()
            site.repair("line:5")
            wait_until(lambda: site.snapshot().topology.open == normal)
            return seconds

        usual = f"no worker lost, {shown(median(outage(None) for _ in range(3)))}"
        for how, end in [("killed", Worker.kill), ("stopped", lambda w: w.process.terminate())]:
            seconds = [outage(end) for _ in range(KILLS)]
            for what, pick in [("median", median), ("longest", max)]:
                work = f"Fault to supply, its worker {how}, {what}"
                yield Row(work, shown(pick(seconds)), usual, "", "", None)


async def our_rate(site: Site) -> float:
    async with site.supervise([reader := Reader()]):
        start = time.perf_counter()
        for n in range(MESSAGES):
            await site.bus.publish(Ping(n=n))
        while reader.read < MESSAGES:
            await asyncio.sleep(0.001)
        return MESSAGES / (time.perf_counter() - start)


async def raw_rate(url: str) -> float:
    """The same messages: each is stored on disk, read by a durable consumer and acknowledged."""
    read = 0

    async def on_message(msg: Msg) -> None:
        nonlocal read
        read += bool(Ping.model_validate_json(msg.data))

    async with await nats.connect(url) as client:
        js = client.jetstream()
        await js.add_stream(name="raw", subjects=["raw"], retention=RetentionPolicy.WORK_QUEUE)
        await js.subscribe("raw", durable="raw", cb=on_message)
        start = time.perf_counter()
        for n in range(MESSAGES):
            await js.publish("raw", Ping(n=n).model_dump_json().encode())
        while read < MESSAGES:
            await asyncio.sleep(0.001)
        seconds = time.perf_counter() - start
        await js.delete_stream("raw")
    return MESSAGES / seconds


def bus() -> Iterator[Row]:
    with served("case9") as (config, url), Site.open(config) as site:
        rounds = [(asyncio.run(our_rate(site)), asyncio.run(raw_rate(url))) for _ in range(ROUNDS)]
    ours, raw = map(max, zip(*rounds, strict=True))
    peer, ratio = f"raw nats-py, {raw:,.0f}/s", ours / raw
    yield Row("Served publish", f"{ours:,.0f}/s", peer, f"{ratio:.2f}x", "0.5x", ratio >= 0.5)


def study_seconds(config: Path, core: int) -> float:
    os.sched_setaffinity(0, {core})
    with Site.open(config) as site:
        return timed(lambda: site.call("contingency_analysis"))


def study() -> Iterator[Row]:
    """The process that asks is the first worker. The second supervises no agents."""
    first, second, *_ = cores = os.sched_getaffinity(0)
    with served(STUDIED) as (config, _):
        one = in_a_fresh_process(study_seconds, config, first)
        os.sched_setaffinity(0, {second})
        with ExitStack() as running:
            running.callback((worker := Worker(config, config.with_name("log"), ["-c", IDLE])).kill)
            os.sched_setaffinity(0, cores)
            wait_until(lambda: "is up" in worker.log.read_text())
            two = in_a_fresh_process(study_seconds, config, first)
    peer, ratio = f"one worker, {shown(one)}", one / two
    yield Row(
        f"N-1, {STUDIED}, two workers", shown(two), peer, f"{ratio:.2f}x", "1.7x", ratio >= 1.7
    )


if __name__ == "__main__":
    report({"failover": failover, "bus": bus, "study": study})
