"""Three `eneros up` processes work on, while they and their services are killed and frozen."""

import asyncio
import copy
import os
import random
import re
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import count

import pandapower as pp
import pytest

from eneros_llm import EnerosError

from actors import until
from checkers.steps import findings
from crew import Order, Worker, holders, setpoint_of
from grids import ring
from services import NatsServer, PostgresServer

pytestmark = pytest.mark.cluster

SEEDS = range(int(os.environ.get("CHAOS_SEEDS", "1")))
LEASE_SECS, STORES, PATIENCE_SECS = 4, range(3), 180
AGENTS = """
import llm_crew
from crew import Cycle, Setter

a, b, c, cycle = Setter(0), Setter(1, "team"), Setter(2, "seated"), Cycle()
team = llm_crew.team("team", "setter-of-the-team", autonomous=True)
seated = llm_crew.seated("seated", "setter-in-a-seat", autonomous=True)
"""
TOML = """
agents = ["team.py"]
workflows = ["team.py"]
[agent]
hold_secs = 0
recalled_cases = 0
[agents.dispatch]
interval = 2.0
"""


def grid():
    """A unit that is cheaper than the infeed, and three batteries that only the setters move."""
    net = ring()
    pp.create_poly_cost(net, 0, "ext_grid", 50)
    pp.create_sgen(net, 5, 0, min_p_mw=0, max_p_mw=1, controllable=True)
    pp.create_poly_cost(net, 0, "sgen", 10)
    for _ in STORES:
        pp.create_storage(net, 0, 0, max_e_mwh=0, min_p_mw=0, max_p_mw=0)
    return net


async def patiently(attempt):
    for _ in range(PATIENCE_SECS):
        with suppress(EnerosError):
            return await asyncio.to_thread(attempt)
        await asyncio.sleep(1)
    return attempt()


async def once(holds):
    """As `until`, for what must be asked of a ledger that may be away."""
    for _ in range(4 * PATIENCE_SECS):
        if await patiently(holds):
            return
        await asyncio.sleep(0.25)
    pytest.fail("it never came to that")


class Traffic:
    def __init__(self, site, chance):
        self.site, self.chance, self.goes_on = site, chance, True
        self.acknowledged, self.healed = [], 0

    async def orders(self):
        for n in count(1):
            if not self.goes_on:
                return
            with suppress(EnerosError):
                receipt = await self.site.bus.publish(Order(n=n), to=f"setter-{n % 3}")
                self.acknowledged += [n] * receipt.accepted
            await asyncio.sleep(0.8)

    async def faults(self):
        """Each is healed, repaired and put back to normal. The unit is then set back."""
        site, normal = self.site, grid().switch.closed
        while self.goes_on:
            line = f"line:{self.chance.choice([1, 2, 4])}"
            await patiently(lambda line=line: site.snapshot().status.trips or site.fault(line))
            await once(lambda: not site.snapshot().unserved)
            await patiently(lambda line=line: site.snapshot().status.trips and site.repair(line))
            await once(lambda: site.export().switch.closed.equals(normal))
            self.healed += 1
            dearer = [{"element": "sgen", "index": 0, "field": "p_mw", "value": 0.1}]
            await patiently(lambda dearer=dearer: site.act(dearer))


async def havoc(site, workers, postgres, nats, chance):
    async def busy_worker():
        """One that is in the middle of a run."""
        by_id, found = {each.process.pid: each for each in workers}, []

        def find():
            found[:] = [by_id[p] for n, p in holders(site).items() if "run:" in n and p in by_id]
            return found

        await once(find)
        return chance.choice(found)

    async def kill():
        (worker := await busy_worker()).kill()
        worker.start()

    async def freeze():
        (worker := await busy_worker()).freeze()
        await asyncio.sleep(LEASE_SECS * 2)
        worker.thaw()

    async def restart(server, secs):
        await asyncio.to_thread(server.stop)
        await asyncio.sleep(secs)
        await asyncio.to_thread(server.start)

    blows = [kill, kill, freeze, freeze, lambda: restart(nats, 2)]
    blows += [lambda: restart(postgres, 0), lambda: restart(postgres, LEASE_SECS)]
    for blow in chance.sample(blows, len(blows)):
        await blow()
        await asyncio.sleep(chance.uniform(2, 5))


@pytest.mark.parametrize("seed", SEEDS)
async def test_no_acknowledged_message_is_lost_and_no_command_executes_twice(
    seed, configure, opened, tmp_path
):
    with PostgresServer() as postgres, NatsServer() as nats, ExitStack() as running:
        (tmp_path / "team.py").write_text(AGENTS)
        urls = f'ledger = "{postgres.url}"\nbus = "{nats.url}"\nlease_secs = {LEASE_SECS}'
        site = running.enter_context(opened(config := configure(grid(), toml=TOML, cluster=urls)))
        workers = [Worker(config, tmp_path / f"worker-{n}.log") for n in range(3)]
        for worker in workers:
            running.callback(worker.kill)
        await once(lambda: len({*holders(site).values()}) == 3)

        traffic = Traffic(site, random.Random(seed))
        streams = asyncio.gather(traffic.orders(), traffic.faults())
        await havoc(site, workers, postgres, nats, random.Random(seed))
        await until(lambda: traffic.healed >= 2 or streams.done(), PATIENCE_SECS)
        traffic.goes_on = False
        await streams

        def commands():
            done = (e for e in site.audit() if e.kind == "executed" and "setter" in e.actor)
            return Counter(e.detail["changes"][0]["value"] for e in done)

        def all_are_at_work():
            for worker in workers:
                worker.start_again_if_it_never_came_up()
            hosts = {pid for name, pid in holders(site).items() if name.startswith("agent:")}
            return hosts == {worker.process.pid for worker in workers}

        await once(lambda: commands().keys() >= {*map(setpoint_of, traffic.acknowledged)})
        await once(all_are_at_work)
        assert [await asyncio.to_thread(worker.stop) for worker in workers] == [0, 0, 0]
        audit, final = site.audit(), site.export()
        assert (len(traffic.acknowledged) > 20, {*commands().values()}) == (True, {1})
        assert site.verify_audit().intact

    runs = {kind: {e.run for e in audit if e.kind == kind} for kind in ("started", "ended")}
    operators = {e.run for e in audit if e.detail.get("workflow") == "act"}
    assert runs["started"] - operators <= runs["ended"]
    steps = [
        {"agent": e.actor, "changes": e.detail["changes"]} for e in audit if e.kind == "executed"
    ]
    assert {"protection", "emergency"} < (actors := {step["agent"] for step in steps})
    assert {"setter-0", "setter-of-the-team", "setter-in-a-seat"} < actors
    assert actors & {"dispatch", "optimal"}
    replayed = copy.deepcopy(grid())
    for change in (change for step in steps for change in step["changes"]):
        replayed[change["element"]].at[change["index"], change["field"]] = change["value"]
    for table, column in [("switch", "closed"), ("sgen", "p_mw"), ("storage", "q_mvar")]:
        assert replayed[table][column].tolist() == final[table][column].tolist()
    assert findings(grid(), [s for s in steps if "setter" not in s["agent"]], radial=True) == []
    for worker in workers:
        trouble = re.search(r"(?s)(Traceback|cannot go on).{,8000}", worker.log.read_text())
        assert not trouble, trouble[0]
