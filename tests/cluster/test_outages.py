"""Services that freeze, crash or come back with less than they had."""

import asyncio
import shutil
from contextlib import ExitStack

import psycopg
import pytest

from eneros_llm import EnerosError, Outcome
from eneros_llm.agents.builtin.common import has_changed
from eneros_llm.domain import LedgerLostError
from eneros_llm.orchestration.runs.agent_runs import AgentRuns

from actors import Does, Ping, until
from grids import change, ring, ring_with_plant
from models import SMALL_EMBEDDER
from services import NatsServer, PostgresServer

pytestmark = pytest.mark.cluster

COMMAND = [change("sgen:0", "p_mw", 2)]


def setter(**options):
    return Does("setter", lambda _: Outcome.propose(COMMAND), authority="operator", **options)


def count(site, kind):
    return [entry.kind for entry in site.audit()].count(kind)


def link_of(site):
    return site._services.exchange.relay._link


async def test_a_message_whose_command_cannot_start_during_a_shutdown_is_kept(
    configure, opened, postgres
):
    site = opened(configure(ring_with_plant(), "ledger", "bus"))
    with ExitStack() as outage:
        async with site.supervise(setter()) as supervisor:
            await supervisor["setter"].pause()
            await site.bus.publish(Ping(n=1))
            outage.enter_context(postgres.away())
            await asyncio.gather(supervisor["setter"].resume(), supervisor["setter"].stop())
    assert count(site, "executed") == 0
    async with site.supervise(setter()):
        await until(lambda: count(site, "executed"))


@pytest.mark.parametrize("had_begun", [False, True])
@pytest.mark.parametrize("cause", ["message", "timer"])
async def test_with_no_bus_a_step_is_taken_again_and_starts_one_run(
    configure, opened, monkeypatch, cause, had_begun
):
    site, run, tries = opened(configure(ring_with_plant(), "ledger")), AgentRuns._run, []

    def fails_once(*args):
        tries.append(None)
        result = run(*args) if had_begun or len(tries) > 1 else None
        if len(tries) == 1:
            raise LedgerLostError("Cannot reach the ledger")
        return result

    def step(ctx):
        return Outcome.propose(COMMAND) if ctx.message or has_changed(ctx) else Outcome()

    monkeypatch.setattr(AgentRuns, "_run", fails_once)
    interval = 3600 if cause == "timer" else None
    agent = Does("setter", step, authority="operator", interval=interval)
    async with site.supervise(agent) as supervisor:
        if cause == "message":
            await site.bus.publish(Ping(n=1))
        await until(lambda: len(agent.read) == 2)
        await supervisor.idle()
    assert (count(site, "started"), count(site, "executed")) == (1, 1)


async def test_a_step_that_outlives_its_lease_sends_and_shares_nothing(configure, opened):
    site, refusals = opened(configure(ring(), "ledger", "bus")), []

    async def step(ctx):
        if not refusals:
            site._services.leases.term().ends = 0
            with pytest.raises(EnerosError, match="lease ran out") as refusal:
                await ctx.bus.publish(Ping(n=2))
            with pytest.raises(EnerosError, match="lease ran out"):
                ctx.shared.increment("orders")
            refusals.append(refusal)

    async with site.supervise(Does("sender", step)):
        await site.bus.publish(Ping(n=1))
        await until(lambda: refusals)
    assert site.shared.get("orders") is None


def test_a_frozen_ledger_is_an_error_and_is_picked_up_again(
    configure, opened, postgres, monkeypatch
):
    monkeypatch.setattr("eneros_llm.ledger.postgres.connection.BUSY_SECS", 0)
    monkeypatch.setattr("eneros_llm.ledger.postgres.connection._GRACE_SECS", 1)
    site = opened(configure(ring_with_plant(), "ledger", cluster="lease_secs = 2"))
    with postgres.frozen(), pytest.raises(EnerosError, match="Cannot reach the ledger"):
        site.act(COMMAND)
    assert site.act(COMMAND).status == "completed"
    assert count(site, "executed") == 1


def test_of_two_servers_the_one_that_takes_writes_is_used(configure, opened, postgres):
    with PostgresServer() as standby:
        with psycopg.connect(standby.url, autocommit=True) as db:
            db.execute("ALTER ROLE eneros SET default_transaction_read_only = on")
        both = postgres.url.replace("@", f"@127.0.0.1:{standby.port},")
        site = opened(configure(ring_with_plant(), cluster=f'ledger = "{both}"'))
        assert site.act(COMMAND).status == "completed"


@pytest.mark.real_models
def test_a_frozen_chroma_is_an_error_and_is_picked_up_again(configure, opened, chroma, monkeypatch):
    monkeypatch.setattr("eneros_llm.memory.chroma_server.TIMEOUT_SECS", 3)
    config = configure(ring(), "memory", toml=SMALL_EMBEDDER)
    connected, new = opened(config), opened(config)
    connected.memory.store("A swan flew into the line")
    with chroma.frozen():
        for site in (connected, new):
            with pytest.raises(EnerosError, match=r"Chroma server.*timed out"):
                site.memory.search("bird")
    assert len(connected.memory.search("bird")) == len(new.memory.search("bird")) == 1


async def test_an_agent_that_starts_while_the_bus_stalls_gets_its_mail(
    configure, opened, nats, monkeypatch
):
    site, reader = opened(configure(ring(), "bus")), Does("reader")
    async with site.supervise([]) as supervisor:
        # Once connected, so that pings keep their usual pace and do not end the connection.
        monkeypatch.setattr("eneros_llm.messaging.nats.link.PATIENCE_SECS", 0.5)
        with nats.frozen():
            await supervisor.add(reader)
        monkeypatch.undo()
        await site.bus.publish(Ping(n=1), to="reader")
        await until(lambda: reader.read == [1])


async def test_a_bus_that_dies_with_output_pending_is_picked_up_again(configure, opened, nats):
    site, reader = opened(configure(ring(), "bus")), Does("reader")
    link = link_of(site)

    async def flood():
        for _ in range(80):
            link.client._pending.append(b"PUB x 200000\r\n" + bytes(200_000) + b"\r\n")
            link.client._pending_data_size += 200_016
            await link.client._flush_pending()
            await asyncio.sleep(0)

    async with site.supervise(reader):
        with nats.frozen():
            link.submit(flood()).result()
            nats.stop()
        nats.start()
        assert site.shared.increment("restarts") == 1
        await site.bus.publish(Ping(n=1))
        await until(lambda: reader.read == [1])


def test_shared_state_is_made_good_when_the_bus_comes_back_empty(configure, opened):
    with NatsServer() as bus:
        one, other, new = (
            opened(configure(ring(), cluster=f'bus = "{bus.url}"', folder=name)) for name in "abc"
        )
        for _ in range(5):
            one.shared.increment("trips")
        assert other.shared.get("trips") == 5
        with bus.away():
            shutil.rmtree(bus.folder / "jetstream")
        assert (one.shared.increment("trips"), other.shared.increment("trips")) == (6, 7)
        assert one.shared.get("trips") == new.shared.get("trips") == 7
