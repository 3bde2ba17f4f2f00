"""Times the bus and the supervisor beside bare asyncio and autogen-core.

python benchmarks/runtime.py [bus] [crowd] [emergency]
"""

import asyncio
import gc
import random
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np
from measuring import Row, in_a_fresh_process, peak_bytes, report, shown

from eneros_llm import Agent, AgentContext, Message, Outcome, Site, Tripped
from eneros_llm.agents import EmergencyAgent
from eneros_llm.concurrency import as_emergency
from eneros_llm.grid import switching

ROUNDS = 9
COUNTS = {"publish": 30_000, "request": 5_000}
TRIPS = 200
AUTOGEN = Path(sys.prefix) / "autogen" / "bin" / "python"


class Ping(Message):
    n: int


class Pong(Message):
    n: int


class Reader(Agent):
    subscribes = (Ping,)
    read = 0

    async def step(self, ctx: AgentContext) -> Outcome:
        self.read += 1
        return Outcome()


class Responder(Reader):
    async def step(self, ctx: AgentContext) -> Outcome:
        self.read += 1
        ctx.reply(Pong(n=ctx.message.n))
        return Outcome()


async def our_rate(site: Site, work: str, count: int) -> float:
    agent = Reader() if work == "publish" else Responder()
    async with site.supervise([agent]) as supervisor:
        start = time.perf_counter()
        for n in range(count):
            if work == "publish":
                await site.bus.publish(Ping(n=n))
            else:
                await site.bus.request(Ping(n=n), Pong)
        await supervisor.idle()
        seconds = time.perf_counter() - start
    assert agent.read == count
    return count / seconds


async def bare_rate(work: str, count: int) -> float:
    """The same messages through one bounded queue, with no checks and no time-outs."""
    queue, loop = asyncio.Queue(1024), asyncio.get_running_loop()

    async def handle(ping: Ping, reply: asyncio.Future[Pong] | None) -> None:
        if reply:
            reply.set_result(Pong(n=ping.n))

    async def read() -> None:
        for _ in range(count):
            await handle(*await queue.get())

    reader, start = asyncio.create_task(read()), time.perf_counter()
    for n in range(count):
        reply = loop.create_future() if work == "request" else None
        await queue.put((Ping(n=n), reply))
        if reply:
            await reply
    await reader
    return count / (time.perf_counter() - start)


def autogen_rate(work: str, count: int) -> float:
    if not AUTOGEN.exists():
        sys.exit("autogen-core needs an environment of its own. `make bench` sets it up.")
    command = [AUTOGEN, Path(__file__).with_name("autogen_peer.py"), work, str(count)]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


async def delays(send: Callable[[], Awaitable[object]], arrivals: list[float]) -> list[float]:
    sent = []
    for _ in range(2000):
        sent.append(time.perf_counter())
        await send()
        await asyncio.sleep(0.001)
    return np.subtract(arrivals, sent).tolist()


async def delivery_p99(site: Site) -> tuple[float, float]:
    ours, bare, queue = [], [], asyncio.Queue()

    class Timer(Reader):
        async def step(self, ctx: AgentContext) -> None:
            ours.append(time.perf_counter())

    async def read() -> None:
        while await queue.get():
            bare.append(time.perf_counter())

    async with site.supervise([Timer()]):
        our_delays = await delays(lambda: site.bus.publish(Ping(n=0)), ours)
    reader = asyncio.create_task(read())
    bare_delays = await delays(lambda: queue.put(Ping(n=0)), bare)
    reader.cancel()
    return np.percentile(our_delays, 99), np.percentile(bare_delays, 99)


def bus() -> Iterator[Row]:
    with Site.open(grid="case9") as site:
        for work, name in (("publish", "publish and subscribe"), ("request", "request and reply")):
            count = COUNTS[work]
            rounds = [
                (
                    asyncio.run(our_rate(site, work, count)),
                    asyncio.run(bare_rate(work, count)),
                    autogen_rate(work, count // 10),
                )
                for _ in range(ROUNDS)
            ]
            ours, *peers = np.max(rounds, axis=0).tolist()
            names = ("bare asyncio", "autogen-core")
            for peer, rate, least in zip(names, peers, (1 / 3, 3), strict=True):
                cells = f"{ours:,.0f}/s", f"{peer} {rate:,.0f}/s", f"{ours / rate:.2f}x"
                yield Row(name, *cells, f"{least:.2f}x at least", ours / rate >= least)
        ours, bare = map(float, asyncio.run(delivery_p99(site)))
    cells = shown(ours), f"bare asyncio {shown(bare)}", f"{ours / bare:.1f}x"
    yield Row("delivery when unloaded, p99", *cells, "under 1 ms", ours < 1e-3)


def crowd_cost(count: int, bare: bool) -> tuple[float, float]:
    """The seconds and the added MB to start that many agents and step each once."""
    ended = []

    async def supervised(site: Site) -> None:
        agents = [Reader(f"agent-{n}") for n in range(count)]
        async with site.supervise(agents) as supervisor:
            await site.bus.publish(Ping(n=0))
            await supervisor.idle()
            ended.append(time.perf_counter())
        assert all(agent.read == 1 for agent in agents)

    async def queued(_: Site) -> None:
        queues = [asyncio.Queue(1024) for _ in range(count)]
        tasks = [asyncio.create_task(queue.get()) for queue in queues]
        await asyncio.sleep(0)
        for queue in queues:
            queue.put_nowait(Ping(n=0))
        await asyncio.wait(tasks)
        ended.append(time.perf_counter())

    with Site.open(grid="case9") as site:
        gc.collect()
        before, start = peak_bytes(), time.perf_counter()
        asyncio.run((queued if bare else supervised)(site))
        return ended[0] - start, (peak_bytes() - before) / 1e6


def crowd() -> Iterator[Row]:
    (few_secs, _), (secs, mb), (bare_secs, bare_mb) = (
        min(in_a_fresh_process(crowd_cost, *case) for _ in range(3))
        for case in ((1000, False), (10_000, False), (10_000, True))
    )
    cells = f"{mb:.0f} MB", f"bare asyncio {bare_mb:.0f} MB", f"{mb / bare_mb:.1f}x"
    yield Row("10,000 agents started and stepped", *cells, "200 MB at most", mb <= 200)
    cells = shown(secs), f"bare asyncio {shown(bare_secs)}", f"{secs / bare_secs:.1f}x"
    yield Row("  their time", *cells, "", None)
    cells = shown(secs), f"1,000 agents {shown(few_secs)}", f"{secs / few_secs:.1f}x"
    yield Row("  its growth", *cells, "linear: under 15x", secs / few_secs < 15)


class Student(Agent):
    priority, interval = 20, 0.001

    async def step(self, ctx: AgentContext) -> None:
        ctx.call("contingency_analysis", order=2)


async def time_trips(site: Site, found: list[tuple[float, float]]) -> None:
    """To the emergency agent's step: from the audited trip, and from the call that makes it."""
    woken, dice = asyncio.Queue(), random.Random(0)

    class Timed(EmergencyAgent):
        async def step(self, ctx: AgentContext) -> None:
            if isinstance(ctx.message, Tripped):  # repairs wake it too
                woken.put_nowait(time.time())

    grid, students = site.snapshot(), [Student(f"student-{n}") for n in range(6)]
    lines = [f"line:{n}" for n in grid.table("line").index if grid.is_live(f"line:{n}")]
    async with site.supervise([Timed(), *students]) as supervisor:
        for _ in range(TRIPS):
            await asyncio.sleep(dice.uniform(0.2, 0.3))
            while not all(supervisor[student.name].health().busy for student in students):
                await asyncio.sleep(0.001)  # one is between two studies
            line, start = dice.choice(lines), time.time()
            breakers = await asyncio.to_thread(site.fault, line)
            stepped, (trip,) = await woken.get(), site.audit(last=1)
            assert trip.actor == "protection"
            assert stepped > start
            found.append((stepped - datetime.fromisoformat(trip.time).timestamp(), stepped - start))
            await reset(site, line, breakers)
        raise asyncio.CancelledError  # so as not to wait for the studies


async def reset(site: Site, line: str, breakers: list) -> None:
    with as_emergency():  # only to keep the benchmark short
        site.repair(line)
        run = await site.aact([switching(breaker, True) for breaker in breakers])
    assert run.status == "completed", run.reasons


def emergency() -> Iterator[Row]:
    with Site.open(grid="mv_oberrhein") as site, suppress(asyncio.CancelledError):
        asyncio.run(time_trips(site, found := []))
    (median, whole_median), (p99, whole_p99) = np.percentile(found, [50, 99], axis=0).tolist()
    work = "trip to emergency step, workers all busy, p99"
    yield Row(work, shown(p99), f"(median {shown(median)})", "", "50 ms at most", p99 <= 0.05)
    work = "  with the simulation of the fault before it"
    yield Row(work, shown(whole_p99), f"(median {shown(whole_median)})", "", "", None)


if __name__ == "__main__":
    report({"bus": bus, "crowd": crowd, "emergency": emergency})
