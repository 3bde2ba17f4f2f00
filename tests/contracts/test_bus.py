"""What agents rely on of the bus and of shared state, in one process and through NATS."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from eneros_llm import Alarm, EnerosError, Message, NoResponderError, Outcome
from eneros_llm.domain import Ref
from eneros_llm.i18n import Text

from actors import Does, Ping, Pong, until
from grids import ring
from services import EMBEDDED_AND_SERVED


class LoudPing(Ping):
    pass


class Reading(Message):
    at: datetime
    mw: dict[Ref, float]


@pytest.fixture(params=EMBEDDED_AND_SERVED)
def sites(request, configure, opened):
    """One for the agents and one to send from. On NATS they have nothing else in common."""
    services, toml = ["bus"] * (request.param == "served"), "[agent]\nmessage_queue_size = 8"
    hosting = opened(configure(ring(), *services, toml=toml))
    if not services:
        return hosting, hosting
    return hosting, opened(configure(ring(), *services, toml=toml, folder="far"))


async def test_a_message_reaches_subscribers_of_its_class_and_its_bases_in_order(sites):
    (site, far), senders, deaf = sites, [], Does("deaf")
    deaf.subscribes = Pong

    async def relay(ctx):
        await ctx.bus.publish(LoudPing(n=ctx.message.n + 10))

    reader = Does("读者 *.>", lambda ctx: senders.append((type(ctx.message), ctx.sender)))
    with far.bus.subscribe(LoudPing) as heard:
        async with site.supervise([Does("relay", relay), reader, deaf]):
            await far.bus.publish(Ping(n=1), to="relay")
            await far.bus.publish(Ping(n=2), to=["relay"])
            assert [await anext(heard), await anext(heard)] == [LoudPing(n=11), LoudPing(n=12)]
            await until(lambda: len(reader.read) == 2)
            assert await far.bus.publish(Ping(n=3)) == (2, ())
            await until(lambda: len(reader.read) == 4)
    assert (reader.read[:2], sorted(reader.read[2:]), deaf.read) == ([11, 12], [3, 13], [])
    assert {*senders} == {(LoudPing, "relay"), (Ping, None)}


async def test_an_agent_of_the_same_process_has_a_message_once_it_is_published(sites):
    async with sites[0].supervise(reader := Does("reader")) as supervisor:
        for n in range(20):
            await sites[0].bus.publish(Ping(n=n))
            await supervisor.idle()
            assert reader.read[-1] == n


async def test_fields_keep_their_types(sites):
    (site, far), got = sites, []
    (reader := Does("reader", lambda ctx: got.append(ctx.message))).subscribes = Reading
    sent = Reading(at=datetime(2024, 1, 2, tzinfo=UTC), mw={Ref("gen", 1): 0.1})
    async with site.supervise(reader):
        await far.bus.publish(sent, to="reader")
        await until(lambda: got)
    assert got == [sent]


async def test_a_key_keeps_a_message_from_coming_twice(sites):
    site, far = sites
    async with site.supervise(reader := Does("reader")):
        for n, key in [(1, "a"), (2, "a"), (3, "b\n"), (4, None), (4, None)]:
            assert await far.bus.publish(Ping(n=n), to="reader", key=key) == (1, ())
        await until(lambda: len(reader.read) == 4)
    assert reader.read == [1, 3, 4, 4]


async def test_a_full_mailbox_says_so_and_takes_the_message_once_it_has_room(sites):
    site, far = sites
    async with site.supervise(reader := Does("reader")) as supervisor:
        await supervisor["reader"].pause()
        receipts = [await far.bus.publish(Ping(n=n), to="reader", key=str(n)) for n in range(9)]
        assert receipts == [(1, ())] * 8 + [(0, ("reader",))]
        assert [(each.message.n, each.to) for each in far.bus.undelivered] == [(8, "reader")]
        await supervisor["reader"].resume()
        await until(lambda: len(reader.read) == 8)
        while (await far.bus.publish(Ping(n=8), to="reader", key="8")).set_aside:
            await asyncio.sleep(0.01)
        await until(lambda: len(reader.read) == 9)
    assert reader.read == [*range(9)]


async def test_a_message_that_crashes_its_reader_is_set_aside_and_the_next_is_read(sites):
    site, far = sites
    async with site.supervise(reader := Does("reader", lambda ctx: 1 / ctx.message.n and None)):
        for n in (0, 1):
            await far.bus.publish(Ping(n=n), to="reader")
        await until(lambda: reader.read)
    async with site.supervise(again := Does("reader")):
        await far.bus.publish(Ping(n=2), to="reader")
        await until(lambda: again.read)
    assert ([each.message.n for each in site.bus.undelivered], again.read) == ([0], [2])


async def test_requests_get_replies_or_the_cause_of_none(sites):
    site, far = sites

    async def slow(ctx):
        await asyncio.sleep(1.5)

    agents = [
        Does("double", lambda ctx: ctx.reply(Pong(n=2 * ctx.message.n))),
        Does("mute", lambda ctx: Outcome(reason="not my feeder")),
        Does("slow", slow),
    ]
    async with site.supervise(agents):
        assert await far.bus.request(Ping(n=2), Pong, to="double") == Pong(n=4)
        replies = await far.bus.request_all(Ping(n=3), Pong, timeout=1)
        assert replies == {"double": Pong(n=6)}
        assert replies.missing == {"mute": "not my feeder", "slow": "no reply within 1 s"}
        with pytest.raises(TimeoutError):
            await far.bus.request(Ping(), Pong, to="slow", timeout=0.05)
        with pytest.raises(NoResponderError, match="No supervised agent takes it"):
            await far.bus.request(Pong(), Ping)
    with pytest.raises(NoResponderError):
        await far.bus.request(Ping(), Pong, to="double")


async def test_alarms_and_causes_keep_their_chinese(sites):
    (site, far), got = sites, []
    why = Text.pair("not my feeder", "不是我的馈线")
    (reader := Does("reader", lambda ctx: got.append(ctx.message))).subscribes = Alarm
    async with site.supervise([reader, Does("mute", lambda ctx: Outcome(reason=why))]):
        await far.bus.publish(Alarm(agent="mute", text=why), to="reader")
        replies = await far.bus.request_all(Ping(), Pong)
        await until(lambda: got)
    assert (got[0].text, got[0].text_zh) == (why, why.zh)
    assert (replies.missing["mute"], replies.missing["mute"].zh) == (why, why.zh)


@pytest.mark.parametrize(
    ("message", "options", "error"),
    [
        ({"n": 1}, {}, "instances of Message's subclasses"),
        (Pong(), {"to": "reader"}, "reader subscribes to Ping, and not to Pong"),
        (Ping(), {"to": ["reader", "raeder"]}, "Did you mean 'reader'"),
        (Ping(), {"key": 7}, "A key is a text"),
    ],
)
async def test_a_bad_message_is_refused_whole(sites, message, options, error):
    site, far = sites
    async with site.supervise(reader := Does("reader")):
        with pytest.raises(EnerosError, match=error):
            await far.bus.publish(message, **options)
    assert reader.read == []


async def test_shared_state_counts_every_increment_and_tells_its_watchers(sites, monkeypatch):
    monkeypatch.setattr("eneros_llm.messaging.shared._COMPACT_EVERY", 7)
    site, far = sites
    with ThreadPoolExecutor() as pool:
        [*pool.map(lambda each: [each.shared.increment("n") for _ in range(20)], sites)]
    watch = site.shared.watch("mode")
    far.shared.insert("mode", {"storm": True})
    assert (await anext(watch), site.shared.get("n"), far.shared.get("n")) == (
        {"storm": True},
        40,
        40,
    )
