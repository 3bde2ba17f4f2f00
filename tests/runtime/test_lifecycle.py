import asyncio
import math
import threading
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from eneros_llm import Agent, Alarm, Clock, EnerosError, Outcome, Site, ToolContext, tool

from actors import Does, Ping, is_accounted_for, until
from grids import ring

MIDNIGHT = datetime(2026, 1, 1, tzinfo=UTC)


def crash(ctx):
    raise RuntimeError("sensor unplugged")


class Hooked(Does):
    def __init__(self, name, deed=None):
        super().__init__(name, deed)
        self.hooks = []

    async def on_init(self, ctx):
        self.hooks.append("init")

    async def on_pause(self, ctx):
        self.hooks.append("pause")

    def on_resume(self, ctx):
        self.hooks.append("resume")

    async def on_stop(self, ctx):
        self.hooks.append("stop")


@pytest.fixture(scope="module")
def jumping(tmp_path_factory):
    (config := tmp_path_factory.mktemp("site") / "eneros.toml").write_text("agent.max_restarts = 2")
    with Site.open(config, grid=ring(), clock=Clock(speed=math.inf)) as site:
        yield site


class Reference:
    """The lifecycle as the manual gives it, for an agent whose timed step can be made to crash."""

    ALLOWED_IN = (
        ("pause", ["running"], "paused"),
        ("resume", ["paused"], "running"),
        ("restart", ["running", "paused", "failed"], "running"),
        ("stop", ["running", "paused", "failed"], "stopped"),
    )

    def __init__(self):
        self.state, self.hooks, self.restarts_left, self.will_restart = (
            "running",
            ["init"],
            2,
            False,
        )

    def order(self, order):
        states, following = next(rule[1:] for rule in self.ALLOWED_IN if rule[0] == order)
        if self.state not in states:
            return False
        if order == "restart":
            self.hooks += ["stop"] * (self.state != "failed") + ["init"]
            self.restarts_left = 2
        else:
            self.hooks.append(order)
        self.state, self.will_restart = following, False
        return True

    def crash(self):
        self.state, self.will_restart = "failed", self.restarts_left > 0
        self.restarts_left -= self.will_restart

    def wait(self):
        if self.will_restart:
            self.state, self.will_restart = "running", False
            self.hooks.append("init")


@settings(max_examples=150)
@given(st.lists(st.sampled_from(["pause", "resume", "restart", "stop", "crash", "crash", "wait"])))
def test_any_sequence_of_orders_and_crashes_follows_the_lifecycle(jumping, events):
    fuses = []

    async def play():
        agent, expected = Hooked("a", lambda ctx: fuses and fuses.pop()(ctx)), Reference()
        async with jumping.supervise([agent]) as supervisor:
            handle = supervisor["a"]
            for event in events:
                if event == "wait":
                    await supervisor.run_for(1)
                    expected.wait()
                elif event == "crash":
                    if expected.state == "running":
                        fuses.append(crash)
                        await jumping.bus.publish(Ping())
                        expected.crash()
                elif expected.order(event):
                    await getattr(handle, event)()
                else:
                    with pytest.raises(
                        EnerosError, match=f"a is {expected.state}, and can {event}"
                    ):
                        await getattr(handle, event)()
                await supervisor.idle()
                assert (handle.state, agent.hooks) == (expected.state, expected.hooks)
                assert is_accounted_for(handle.health())
        assert handle.state == ("failed" if expected.state == "failed" else "stopped")

    asyncio.run(play())


async def test_a_simulated_day_steps_each_agent_on_its_interval(open_site):
    site, times = open_site(ring(), clock=Clock(MIDNIGHT, math.inf)), []
    hourly = Does("hourly", lambda ctx: times.append(ctx.now), interval=3600)
    async with site.supervise([hourly, Does("often", interval=300), Does("never")]) as supervisor:
        await supervisor.run_for(timedelta(days=1))
    assert times == [MIDNIGHT + timedelta(hours=hour) for hour in range(25)]
    assert [health.steps for health in supervisor.health().values()] == [25, 289, 0]


async def test_a_fast_clock_drives_timers_too(open_site):
    site = open_site(ring(), clock=Clock(speed=36_000))
    async with site.supervise([agent := Does("hourly", interval=3600)]):
        await until(lambda: len(agent.read) >= 3)
    assert site.clock.now() - site.clock.start >= timedelta(hours=2)


async def test_restarts_back_off_and_then_the_agent_stays_failed_with_an_alarm(open_site):
    site, crashes = open_site(ring(), clock=Clock(speed=math.inf)), []

    def note_and_crash(ctx):
        crashes.append(site.clock.seconds())
        ctx.memory.push(len(ctx.memory.last_n(10)))
        crash(ctx)

    agents = [Does("broken", note_and_crash, interval=600), Does("sound", interval=600)]
    with site.bus.subscribe(Alarm) as alarms:
        async with site.supervise(agents) as supervisor:
            await supervisor.run_for(1800)
            health = supervisor["broken"].health()
            assert (health.state, health.restarts) == ("failed", 5)
            assert "sensor unplugged" in health.last_error
            assert (supervisor["sound"].state, len(agents[1].read)) == ("running", 4)
            assert [b - a for a, b in pairwise(crashes)] == pytest.approx([0.1, 0.2, 0.4, 0.8, 1.6])

            agents[0].deed = lambda ctx: Outcome(summary=str(ctx.memory.last_n(10)))
            await supervisor["broken"].restart()
            await supervisor.idle()
            assert supervisor["broken"].health().summary == "[0, 1, 2, 3, 4, 5]"
        assert "is not restarted" in (await anext(alarms)).text
    assert [e.actor for e in site.audit() if e.kind == "alarm"] == ["broken"]
    assert site.verify_audit().intact


async def test_without_auto_restart_the_mailbox_waits_for_an_operator(open_site):
    site = open_site(ring(), "agent.auto_restart = false")
    async with site.supervise([agent := Does("a", crash)]) as supervisor:
        for n in range(3):
            await site.bus.publish(Ping(n=n))
        await supervisor.idle()
        assert (supervisor["a"].state, supervisor["a"].health().waiting) == ("failed", 3)
        agent.deed = None
        await supervisor["a"].restart()
    assert agent.read == [0, 1, 2]


async def test_a_message_that_keeps_crashing_its_reader_is_set_aside(open_site):
    site = open_site(ring(), clock=Clock(speed=math.inf))
    agent = Does("a", lambda ctx: ctx.message.n % 4 and crash(ctx))
    async with site.supervise([agent]) as supervisor:
        for n in range(9):
            await site.bus.publish(Ping(n=n))
        await supervisor.run_for(60)
        assert (supervisor["a"].state, agent.read) == ("running", [0, 4, 8])
    assert [each.message.n for each in site.bus.undelivered] == [1, 2, 3, 5, 6, 7]
    assert "crashed its reader on try 3" in supervisor.alarms[0].text


class Nothing(BaseModel):
    pass


@pytest.mark.parametrize("how", ["awaiting", "in a tool", "deaf to cancellation"])
async def test_a_hang_fails_that_agent_alone_and_what_it_returns_late_is_void(open_site, how):
    site = open_site(ring(), "[agent]\nheartbeat_timeout_secs = 0.2\nauto_restart = false")
    let_go, ended = threading.Event(), []

    @tool
    def stall(ctx: ToolContext) -> Nothing:
        """Never gives way."""
        let_go.wait(30)
        return Nothing()

    async def hang(ctx):
        try:
            ctx.call("stall") if how == "in a tool" else await asyncio.sleep(30)
        except asyncio.CancelledError:
            ended.append(True)
            if how != "deaf to cancellation":
                raise
        return Outcome.escalate("too late")

    async def beat(ctx):
        while not ended:
            ctx.heartbeat()
            await asyncio.sleep(0.01)

    site.tools.add(stall)
    async with site.supervise([Does("hung", hang), Does("slow", beat)]) as supervisor:
        await site.bus.publish(Ping())
        await supervisor.idle()
        let_go.set()
        hung, slow = supervisor.health().values()
    assert (hung.state, hung.last_error, hung.handled) == ("failed", "no heartbeat for 0.2 s", 0)
    assert (slow.state, slow.handled) == ("running", 1)
    assert slow.last_heartbeat - hung.last_heartbeat >= timedelta(seconds=0.2)
    assert "too late" not in [alarm.text for alarm in supervisor.alarms]


async def test_a_task_that_a_hook_left_running_does_not_beat_for_a_hung_step(open_site):
    site = open_site(ring(), "[agent]\nheartbeat_timeout_secs = 0.2\nauto_restart = false")
    agent, tasks = Does("a", lambda ctx: asyncio.sleep(300)), []

    async def beat(ctx):
        while True:
            ctx.heartbeat()
            await asyncio.sleep(0.01)

    async def on_init(ctx):
        tasks.append(asyncio.create_task(beat(ctx)))

    agent.on_init = on_init
    async with site.supervise([agent]):
        with pytest.raises(EnerosError, match="a: it has failed: no heartbeat"):
            await site.bus.request(Ping(), Ping, timeout=20)
    tasks[0].cancel()


async def test_agents_on_call_do_not_set_each_other_off_however_many_are_full(open_site):
    site = open_site(ring(), "agent.message_queue_size = 1")
    on_call = [Does(f"{n}", lambda ctx: Outcome.escalate("seen")) for n in range(400)]
    for agent in on_call:
        agent.subscribes = (Alarm,)
    async with site.supervise([*on_call, Does("a", lambda ctx: Outcome.escalate("help"))]) as team:
        for _ in range(2):
            await site.bus.publish(Ping())
        await asyncio.wait_for(team.idle(), 60)
    assert {health.state for health in team.health().values()} == {"stopped"}
    assert all(1 <= len(agent.read) <= 2 for agent in on_call)


async def test_one_supervisor_runs_on_a_state_folder(open_site, tmp_path):
    site, other = open_site(ring(), state=tmp_path), open_site(state=tmp_path)
    async with site.supervise([]):
        with pytest.raises(EnerosError, match="one supervisor at a time"):
            await other.supervise([]).__aenter__()


async def test_an_agent_whose_pause_hook_crashes_comes_back_paused(open_site):
    (agent := Does("a")).on_pause = crash
    async with open_site(ring()).supervise([agent]) as supervisor:
        await supervisor["a"].pause()
        assert supervisor["a"].state == "failed"
        await supervisor.idle()
        assert supervisor["a"].state == "paused"


async def test_shutdown_drains_and_accounts_for_what_it_cannot(open_site):
    site = open_site(ring(), "agent.heartbeat_timeout_secs = 0.3")
    slow, paused = Does("slow", lambda ctx: asyncio.sleep(0.02)), Does("paused")

    async def bounce(ctx):
        await ctx.bus.publish(Ping(), to="a" if ctx.proposer.name == "b" else "b")

    echoes = [Does("a", bounce), Does("b", bounce)]
    async with site.supervise([slow, paused, *echoes]) as supervisor:
        await supervisor["paused"].pause()
        for n in range(30):
            await site.bus.publish(Ping(n=n))
    assert slow.read == [*range(30)]
    assert supervisor["paused"].health().set_aside == 30
    for health in supervisor.health().values():
        assert (health.state, health.waiting, is_accounted_for(health)) == ("stopped", 0, True)
    assert "stopped with 30 messages unread" in site.audit()[-1].describe()


async def test_an_interrupted_supervisor_stops_at_once_and_the_site_can_be_supervised_again(
    open_site,
):
    site, agent = open_site(ring()), Hooked("a", lambda ctx: asyncio.sleep(300))
    supervisor = site.supervise([agent])

    async def serve():
        async with supervisor:
            await site.bus.publish(Ping())
            await asyncio.sleep(300)

    serving = asyncio.create_task(serve())
    await until(lambda: len(supervisor) and supervisor["a"].health().waiting)
    serving.cancel()
    await asyncio.wait([serving])
    assert (agent.hooks, supervisor["a"].health().set_aside) == (["init", "stop"], 1)
    async with site.supervise([Does("a")]) as second:
        assert second["a"].state == "running"


class Deaf(Agent):
    subscribes = (dict,)


@pytest.mark.parametrize(
    ("agents", "message"),
    [
        ([Does("a"), Does("a")], "Two agents are called 'a'"),
        ([Agent], r"Pass Agent\(\) instead"),
        (["a"], "not a list with 'a'"),
        ([Deaf()], "`subscribes` of deaf takes subclasses of Message"),
        ([Does("a", interval=0)], "interval"),
        ([type("Proud", (Agent,), {"priority": "high"})()], "priority"),
        ([Does("a", position="bus:99")], "The agent 'a': The grid has no bus:99"),
        ([Does("a", jurisdiction=["the north"])], "names no part of the grid"),
    ],
)
async def test_a_bad_agent_is_refused_and_none_starts(jumping, agents, message):
    with pytest.raises(EnerosError, match=message):
        await jumping.supervise([first := Hooked("first"), *agents]).__aenter__()
    assert first.hooks == []


async def test_agents_come_and_go_while_it_runs(jumping):
    async with jumping.supervise([Does("a")]) as supervisor:
        with pytest.raises(EnerosError, match="one supervisor at a time"):
            await jumping.supervise([]).__aenter__()
        with pytest.raises(EnerosError, match="Two agents are called 'a'"):
            await supervisor.add(Does("a"))
        await supervisor["a"].stop()
        await supervisor.add(quitter := Does("a", lambda ctx: supervisor["a"].stop()))
        await jumping.bus.publish(Ping(n=1))
        await supervisor.idle()
        assert (quitter.read, supervisor["a"].state) == ([1], "stopped")
    with pytest.raises(EnerosError, match="has shut down"):
        await supervisor["a"].restart()
