"""Several supervisors on one served site. Each `Site` here has its own connections and lease."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from eneros_llm import EmergencyAgent, EnerosError, Outcome, Replay, Workflow
from eneros_llm.domain import LedgerLostError, Repaired

from actors import Does, Ping, Pong, proposing, until
from grids import change, operations, ring, ring_with_plant, sunny_ring

pytestmark = pytest.mark.cluster

SHORT_LEASE = "lease_secs = 2"


@pytest.fixture
def another(configure, opened):
    config = configure(ring_with_plant(), "ledger", "bus", cluster=SHORT_LEASE)
    return lambda: opened(config)


def names(supervisor):
    return sorted(agent.name for agent in supervisor if agent.state == "running")


def cut_off(site):
    """As a freeze does: the lease runs out, and the worker has no word of it."""
    site._services.leases._run("UPDATE workers SET expires = now() WHERE id = %s", term_of(site).id)


def term_of(site):
    return site._services.leases.term()


def executed(site):
    return [e.detail["changes"][0]["value"] for e in site.audit() if e.kind == "executed"]


def setting_output(ctx):
    return Outcome.propose([change("sgen:0", "p_mw", ctx.message.n)])


async def test_workers_share_a_team_and_each_message_is_read_once(another):
    one, other, teams = another(), another(), [[Does(name) for name in "abc"] for _ in "12"]
    async with one.supervise(teams[0]) as first:
        assert names(first) == [*"abc"]
        async with other.supervise(teams[1]) as second:
            for n in range(30):
                assert await one.bus.publish(Ping(n=n)) == (3, ())
                await asyncio.sleep(0.03)
            await until(lambda: (names(first), names(second)) == (["a", "b"], ["c"]))
        await one.bus.publish(Ping(n=30))
        await until(lambda: all(30 in agent.read for agent in teams[0]))
    assert [sorted(a.read + b.read) for a, b in zip(*teams, strict=True)] == [[*range(31)]] * 3


async def test_mail_waits_for_a_worker_that_is_away(another):
    site = another()
    async with site.supervise(Does("reader")):
        pass
    assert [await site.bus.publish(Ping(n=n)) for n in range(3)] == [(1, ())] * 3
    async with another().supervise(reader := Does("reader")):
        await until(lambda: len(reader.read) == 3)
    assert reader.read == [0, 1, 2]


async def test_with_no_bus_one_worker_has_all_and_another_stands_by(configure, opened):
    config = configure(ring(), "ledger", cluster=SHORT_LEASE)
    async with AsyncExitStack() as leading:
        first = await leading.enter_async_context(opened(config).supervise([Does("a"), Does("b")]))
        async with opened(config).supervise([Does("a"), Does("b")]) as second:
            await asyncio.sleep(1)
            assert (names(first), names(second)) == (["a", "b"], [])
            await leading.aclose()
            await until(lambda: names(second) == ["a", "b"])


async def test_a_step_that_outlives_its_lease_executes_nothing_and_its_message_comes_again(another):
    site, steps = another(), []

    def step(ctx):
        steps.append(ctx.message.n)
        if len(steps) == 1:
            cut_off(site)
            return Outcome.propose([change("sgen:0", "p_mw", 3)])
        return setting_output(ctx)

    async with site.supervise(Does("setter", step, authority="operator")) as supervisor:
        await site.bus.publish(Ping(n=1))
        await until(lambda: executed(site))
        await supervisor.idle()
    assert (steps, executed(site)) == ([1, 1], [1])
    assert any("lease ran out" in alarm.text for alarm in supervisor.alarms)


@pytest.mark.parametrize("cut_at", ["started", "verdict", "executed"])
async def test_a_run_that_is_cut_short_is_finished_and_its_command_executes_once(
    another, monkeypatch, cut_at
):
    site, cuts = another(), []
    ledger, put = site._services.ledger, site._services.checkpoints.put_writes

    def put_writes(*args, **options):
        with ledger.transaction(write=False) as tx:
            if not cuts and tx.entries(kinds=[cut_at]):
                cuts.append(cut_off(site))
        put(*args, **options)

    monkeypatch.setattr(site._services.checkpoints, "put_writes", put_writes)
    setter = Does("setter", setting_output, authority="operator")
    async with site.supervise(setter):
        await site.bus.publish(Ping(n=1))
        await site.bus.publish(Ping(n=2))
        await until(lambda: [e.kind for e in site.audit()].count("ended") == 2)
    assert (len(cuts), sorted(executed(site))) == (1, [1, 2])
    assert {e.detail["status"] for e in site.audit() if e.kind == "ended"} == {"completed"}


async def test_a_workers_run_is_still_taken_over_when_a_resume_of_it_is_cut_short_too(another):
    site, newcomer, cuts = another(), another(), ["the newcomer", "the worker"]

    def step(ctx):
        if cuts:
            raise LedgerLostError(cuts.pop())
        return Outcome.propose([change("sgen:0", "p_mw", 2)])

    flow = Workflow("set").step("set", Does("setter", step, authority="operator"))
    newcomer._runs.runner(flow)
    site._services.leases.peers(term_of(site), "a team")
    for attempt in (lambda: site.run(flow), newcomer.resume):
        with pytest.raises(LedgerLostError):
            await asyncio.to_thread(attempt)
    async with site.supervise([]):
        await until(lambda: executed(site) == [2])


async def test_a_run_that_cannot_be_taken_over_sounds_an_alarm_and_can_still_be_resumed(
    another, monkeypatch
):
    site, errors = another(), [RuntimeError("unforeseen"), LedgerLostError("cut short")]
    get_tuple = site._services.checkpoints.get_tuple

    def step(ctx):
        if len(errors) == 2:
            raise errors.pop()
        return Outcome()

    def failing(config):
        if len(errors) == 1:
            raise errors.pop()
        return get_tuple(config)

    monkeypatch.setattr(site._services.checkpoints, "get_tuple", failing)
    setter = Does("setter", proposing(change("sgen:0", "p_mw", 2)), authority="operator")
    async with site.supervise([]) as supervisor:
        with pytest.raises(LedgerLostError):
            await site.arun(Workflow("set").step("set", setter).step("look", step))
        await until(lambda: supervisor.alarms)
    assert "cannot go on: RuntimeError('unforeseen')" in supervisor.alarms[0].text
    assert ([run.status for run in site.resume()], executed(site)) == (["completed"], [2])


async def test_events_that_no_worker_heard_reach_the_next(another):
    site, heard = another(), []
    (watcher := Does("watcher", lambda ctx: heard.append(ctx.message))).subscribes = Repaired
    async with site.supervise([EmergencyAgent(), watcher]):
        pass
    site.fault("line:1")
    async with another().supervise([EmergencyAgent()]):
        await until(lambda: any(e.kind == "ended" for e in site.audit()))
    site.repair("line:1")
    for _ in range(2):
        async with another().supervise(watcher) as supervisor:
            await supervisor.idle()
    assert (site.call("load_flow").unserved_mw, len(heard)) == (0, 1)


async def test_the_higher_priority_keeps_a_device_from_an_agent_on_another_worker(another):
    one, other = another(), another()
    high, low = (
        Does(name, proposing(change("sgen:0", "p_mw", mw)), authority="operator", priority=mw)
        for name, mw in [("high", 2), ("low", 1)]
    )
    async with one.supervise(high) as first, other.supervise(low) as second:
        await other.bus.publish(Ping(), to="high")
        await until(lambda: first["high"].last_run)
        await one.bus.publish(Ping(), to="low")
        await until(lambda: second["low"].last_run)
        assert "went to high" in second["low"].last_run.reasons[0]
    assert executed(one) == [2]


async def test_one_worker_replays_and_another_goes_on_from_there(configure, opened):
    config = configure(sunny_ring(), "ledger", "bus", cluster=SHORT_LEASE)
    one, other = opened(config), opened(config)
    async with AsyncExitStack() as leading:
        await leading.enter_async_context(
            one.supervise([], replay=Replay(start="2016-06-01T09:00"))
        )
        with pytest.raises(EnerosError, match="Another worker is replaying"):
            await other.supervise([], replay=Replay(faults={"line:1": 5})).__aenter__()
        async with other.supervise([], replay=Replay()) as second:
            with pytest.raises(EnerosError, match="has the report"):
                second.report()
            await leading.aclose()
            await until(lambda: second._replay.is_on)
            assert second.report().start.hour == 9


async def test_with_the_ledger_away_nothing_is_executed_until_it_is_back(another, postgres):
    site, command = another(), [change("sgen:0", "p_mw", 2)]
    async with site.supervise(Does("setter", setting_output, authority="operator")) as supervisor:
        with postgres.away():
            await site.bus.publish(Ping(n=1))
            with pytest.raises(EnerosError, match=r"Cannot reach the ledger.*Nothing is executed"):
                await site.aact(command)
            await until(lambda: any("Cannot reach" in each.text for each in supervisor.alarms))
        await until(lambda: executed(site))
    assert operations(await site.aact(command)) == ["set sgen:0 p_mw to 2"]
    assert (executed(site), site.verify_audit().intact) == ([1, 2], True)


async def test_with_the_bus_away_faults_are_healed_and_it_is_picked_up_again(
    another, nats, monkeypatch
):
    monkeypatch.setattr("eneros_llm.messaging.nats.link.PATIENCE_SECS", 1)
    reader = Does("reader", lambda ctx: ctx.reply(Pong(n=7)))
    with nats.away():
        site, supervising = another(), AsyncExitStack()
        await supervising.enter_async_context(site.supervise([EmergencyAgent(), reader]))
        site.fault("line:1")
        await until(lambda: any(e.kind == "ended" for e in site.audit()))
        assert await site.bus.request(Ping(n=1), Pong) == Pong(n=7)
        with pytest.raises(EnerosError, match="Cannot reach the bus at nats://"):
            await site.bus.publish(Ping(n=2))
    async with supervising:
        await until(lambda: site._services.exchange.relay._link.is_up)
        await another().bus.publish(Ping(n=3))
        await until(lambda: reader.read == [1, 3])
    assert site.call("load_flow").unserved_mw == 0


def test_a_writer_that_freezes_holds_up_the_others_for_one_lease_and_commits_nothing(another):
    frozen, other = another(), another()

    def freeze_in_a_write():
        with frozen._services.ledger.transaction() as tx:
            tx.record("alarm", "frozen", None, text="")
            other.tag("switch:1", "crew")

    with pytest.raises(EnerosError, match="Cannot reach the ledger"):
        freeze_in_a_write()
    assert [e.kind for e in frozen.audit()] == ["opened", "tagged"]


def test_a_step_that_loses_the_ledger_is_taken_again_and_does_not_fail(another, postgres):
    site, tries = another(), []

    def look(ctx):
        tries.append(len(tries))
        if tries == [0]:
            with postgres.away():
                ctx.memory.shared.warnings()
        return Outcome()

    flow = Workflow("look").step("look", look)
    with pytest.raises(EnerosError, match="Cannot reach the ledger"):
        site.run(flow)
    assert ([run.status for run in site.resume()], tries) == (["completed"], [0, 1])
