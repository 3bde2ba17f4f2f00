import asyncio
import time
from typing import Any

import pytest

from eneros_llm import Dag, EnerosError, Message, NoResponderError, Outcome, Pipeline, Site

from actors import Does, Ping, Pong, is_accounted_for, until
from grids import ring


class LoudPing(Ping):
    pass


class Parcel(Message):
    contents: Any


def doubling(ctx):
    ctx.reply(Pong(n=2 * ctx.message.n))


@pytest.fixture(scope="module")
def site():
    with Site.open(grid=ring()) as site:
        yield site


async def test_a_message_reaches_subscribers_of_its_class_and_its_bases_in_order(site):
    senders, deaf = [], Does("deaf")
    deaf.subscribes = Pong

    async def relay(ctx):
        await ctx.bus.publish(LoudPing(n=ctx.message.n + 10))

    agents = [Does("relay", relay), Does("reader", lambda ctx: senders.append(ctx.sender)), deaf]
    with site.bus.subscribe(LoudPing) as heard:
        async with site.supervise(agents):
            assert await site.bus.publish(Ping(n=1)) == (2, ())
            await site.bus.publish(Ping(n=2), to="relay")
        assert [await anext(heard), await anext(heard)] == [LoudPing(n=11), LoudPing(n=12)]
    assert [agent.read for agent in agents] == [[1, 2], [1, 11, 12], []]
    assert senders == [None, "relay", "relay"]
    assert [message async for message in heard] == []


@pytest.mark.parametrize(
    ("message", "to", "error"),
    [
        ({"n": 1}, None, "instances of Message's subclasses"),
        (Ping, None, "instances of Message's subclasses"),
        (Parcel(contents="x" * 2**20), None, "1,048,591 bytes as JSON"),
        (Parcel(contents=object()), None, "not plain data"),
        (Pong(), "reader", "reader subscribes to Ping, and not to Pong"),
        (Ping(), ["reader", "raeder"], "Did you mean 'reader'"),
    ],
    ids=lambda value: f"{value!r:.20}",
)
async def test_a_bad_message_is_refused_where_it_is_sent(site, message, to, error):
    async with site.supervise([reader := Does("reader")]):
        with pytest.raises(EnerosError, match=error):
            await site.bus.publish(message, to=to)
    assert reader.read == []


async def test_a_request_gets_a_typed_reply_or_the_reason_for_none(site):
    hung = asyncio.Event()
    agents = [Does("twice", doubling), Does("mute"), Does("hung", lambda ctx: hung.wait())]
    with pytest.raises(NoResponderError, match="No supervised agent takes it"):
        await site.bus.request(Ping(), Pong)
    async with site.supervise(agents):
        assert await site.bus.request(Ping(n=4), Pong) == Pong(n=8)
        with pytest.raises(NoResponderError, match="mute: it did not reply"):
            await site.bus.request(Ping(), Pong, to="mute", timeout=60)
        with pytest.raises(NoResponderError, match="No supervised agent is called 'nobody'"):
            await site.bus.request(Ping(), Pong, to="nobody")
        with pytest.raises(TimeoutError, match=r"from hung within 0\.05 s") as late:
            await site.bus.request(Ping(), Pong, to="hung", timeout=0.05)
        assert isinstance(late.value, EnerosError)
        replies = await site.bus.request_all(Ping(n=1), Pong, timeout=0.5)
        assert replies == {"twice": Pong(n=2)}
        assert replies.missing == {"mute": "it did not reply", "hung": "no reply within 0.5 s"}
        agents[2].deed = None
        hung.set()
        await asyncio.sleep(0)


async def test_a_reply_of_the_wrong_type_is_refused_in_the_responder(open_site):
    site = open_site(ring(), "agent.max_restarts = 1")
    async with site.supervise([Does("a", lambda ctx: ctx.reply(Ping()))]):
        with pytest.raises(NoResponderError, match="asks for a Pong, and a replied with a Ping"):
            await site.bus.request(Ping(), Pong, timeout=60)


async def test_waiting_for_a_reply_is_not_a_missed_heartbeat(open_site):
    site = open_site(ring(), "agent.heartbeat_timeout_secs = 0.1")
    asker = Does("asker", lambda ctx: ctx.bus.request(Ping(), Pong, timeout=60))
    async with site.supervise([asker, Does("twice", doubling)]) as supervisor:
        await supervisor["twice"].pause()
        await site.bus.publish(Ping(), to="asker")
        await asyncio.sleep(0.4)
        await supervisor["twice"].resume()
    assert (supervisor["asker"].last_error, asker.read) == (None, [0])


async def test_a_burst_waits_for_a_quick_reader_and_not_for_a_stalled_one(open_site):
    site, stalled = open_site(ring(), "agent.message_queue_size = 4"), asyncio.Event()

    async def stall(ctx):
        await stalled.wait()

    quick, slow = Does("quick"), Does("slow", stall)
    async with site.supervise([quick, slow]) as supervisor:
        receipts = [await site.bus.publish(Ping(n=n)) for n in range(500)]
        await until(lambda: len(quick.read) == 500)
        assert supervisor["slow"].health().waiting == 5
        stalled.set()
    assert (quick.read, slow.read) == ([*range(500)], [*range(5)])
    assert receipts == [(2, ())] * 5 + [(1, ("slow",))] * 495
    assert [(each.message.n, each.to) for each in site.bus.undelivered] == [
        (n, "slow") for n in range(5, 500)
    ]
    assert all(map(is_accounted_for, supervisor.health().values()))
    (alarm,) = supervisor.alarms
    assert (alarm.agent, "full at 4 messages" in alarm.text) == ("slow", True)


async def test_a_loop_that_is_held_up_costs_a_quick_reader_nothing(open_site):
    site = open_site(ring(), "agent.message_queue_size = 2")
    hog, quick = Does("hog", lambda ctx: time.sleep(0.03), priority=90), Does("quick")
    async with site.supervise([hog, quick]):
        for n in range(8):
            await site.bus.publish(Ping(n=n))
    assert quick.read == [*range(8)]


async def test_a_graph_and_supervised_agents_share_the_bus(site):
    async def ask(ctx):
        await ctx.bus.publish(LoudPing(n=(await ctx.bus.request(Ping(n=3), Pong)).n))

    def tell(ctx):
        return Outcome(summary=f"{ctx.message!r} from {ctx.sender}")

    flow = Dag().node("ask", Does("asker", ask)).node("tell", Does("b", tell)).edge("ask", "tell")
    async with site.supervise([twice := Does("twice", doubling)]):
        runs = [await site.arun(flow), await asyncio.to_thread(site.run, flow)]
    assert [run.reports["tell"]["summary"] for run in runs] == ["LoudPing(n=6) from asker"] * 2
    assert twice.read == [3, 6, 3, 6]
    alone = await site.arun(Pipeline().stage(Does("b", tell)))
    assert alone.reports["b"]["summary"] == "None from None"
