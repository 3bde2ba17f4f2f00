import asyncio
import sqlite3

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eneros_llm import EnerosError, Pipeline
from eneros_llm.ledger import Ledger
from eneros_llm.messaging import SharedState, shared
from eneros_llm.messaging.crdt import Replica

from actors import Does, Ping
from grids import ring

KEYS = ["a", "b/1", "馈线", "tally"]
WHO = st.integers(0, 2)
AMOUNTS = st.integers(-(10**6), 10**6).map(lambda thousandths: thousandths / 1000)
MOVES = st.one_of(
    st.tuples(st.just("insert"), WHO, st.sampled_from(KEYS[:3]), AMOUNTS | st.text() | st.none()),
    st.tuples(st.just("increment"), WHO, st.sampled_from(KEYS), AMOUNTS),
    st.tuples(st.just("merge"), WHO, st.none(), WHO),
)


@settings(max_examples=150)
@given(st.lists(MOVES, max_size=30), st.randoms(use_true_random=False))
def test_replicas_converge_in_any_order_of_merging_and_lose_no_increment(moves, dice):
    replicas, updates, tally = [Replica() for _ in range(3)], [], 0
    for move, who, key, value in moves:
        replica = replicas[who]
        if move == "merge":
            replica.merge(replicas[value].export())
        elif move == "insert":
            updates.append(replica.insert(key, value))
            assert replica.get(key, "missing") == value
        elif isinstance(replica.get(key, 0), int | float):
            updates.append(replica.increment(key, value))
            tally += value * (key == "tally")
    for replica in (replicas := [*replicas, Replica()]):
        for update in dice.sample(updates * 2, 2 * len(updates)):
            replica.merge(update)
    first, *others = ([replica.get(key, "missing") for key in KEYS] for replica in replicas)
    assert others == [first] * 3
    assert replicas[0].get("tally", 0) == pytest.approx(tally, abs=1e-9)


def test_concurrent_increments_add_up_and_an_insert_sets_only_what_it_has_seen():
    one, other = SharedState(Ledger(None)), SharedState(Ledger(None))
    assert (one.increment("mw", 3), other.increment("mw", 4)) == (3, 4)
    one.merge(other.export())
    assert (one.get("mw"), one.get("other", "none")) == (7, "none")
    one.insert("mw", 100)
    other.increment("mw", 0.5)
    one.merge(other.export())
    assert one.get("mw") == 100.5


def test_it_survives_a_restart_and_folding_and_is_one_for_all_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(shared, "_COMPACT_EVERY", 5)
    one, other = SharedState(Ledger(tmp_path)), SharedState(Ledger(tmp_path))
    one.insert("plan", {"open": ["switch:1"]})
    assert [each.increment("n") for each in (one, other, one) * 4] == [*range(1, 13)]
    reopened = SharedState(Ledger(tmp_path))
    assert (reopened.get("n"), reopened.get("plan")) == (12, {"open": ["switch:1"]})
    db = sqlite3.connect(tmp_path / "ledger.sqlite", isolation_level=None)
    assert db.execute("SELECT count(*) FROM updates").fetchone() == (4,)
    db.execute("UPDATE updates SET body = x'00'")
    with pytest.raises(EnerosError, match="shared state is damaged"):
        SharedState(Ledger(tmp_path)).get("n")


def test_no_history_is_kept_and_those_far_behind_still_converge(tmp_path):
    busy, asleep, apart = (SharedState(Ledger(place)) for place in (tmp_path, tmp_path, None))
    asleep.increment("n")
    apart.merge(early := asleep.export())
    apart.increment("n", 0.5)
    apart.insert("mode", "apart")
    sizes = []
    for n in range(100, 400):
        busy.insert("mode", f"busy {n}")
        busy.increment("n")
        sizes.append(len(busy.export()))
    assert sizes[-1] == sizes[100]
    db = sqlite3.connect(tmp_path / "ledger.sqlite")
    assert db.execute("SELECT count(*) FROM updates").fetchone() == (2,)
    for exported in (apart.export(), early):
        asleep.merge(exported)
    apart.merge(busy.export())
    for each in (busy, asleep, apart):
        assert (each.get("n"), each.get("mode")) == (301.5, "busy 399")


async def test_a_watch_sees_each_change_by_agents_graphs_and_other_processes(open_site, tmp_path):
    site = open_site(ring(), state=tmp_path)
    changes = site.shared.watch("n")

    def count(ctx):
        ctx.shared.increment("n")
        ctx.shared.insert("other", ctx.shared.get("n"))

    async with site.supervise([Does("a", count), Does("b", count)]):
        await site.bus.publish(Ping())
    await site.arun(Pipeline().stage(Does("c", count)))
    assert [await anext(changes) for _ in range(3)] == [1, 2, 3]
    following = asyncio.ensure_future(anext(changes))
    await asyncio.sleep(0.05)
    SharedState(Ledger(tmp_path)).insert("n", "elsewhere")
    assert await asyncio.wait_for(following, 30) == "elsewhere"


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("insert", ("", 1), "A key is a text"),
        ("get", (7,), "takes a text"),
        ("insert", ("k", object()), "not plain data"),
        ("insert", ("k", "x" * 70_000), "at most 65,536 bytes"),
        ("increment", ("n", float("nan")), "An increment is a number"),
        ("increment", ("word", 1), "cannot be incremented"),
        ("merge", (b"junk",), "not what a shared state exported"),
        ("merge", (b"{}",), "not what a shared state exported"),
        ("merge", (b'{"format":1,"inserts":{"k":[1,"AAAA"]}}',), "not what a shared state"),
        ("merge", (b'{"format":2,"more":1}',), "has format 2"),
        ("merge", ("text",), "takes bytes"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(method, arguments, message):
    (state := SharedState(Ledger(None))).insert("word", "kept")
    with pytest.raises(EnerosError, match=message):
        getattr(state, method)(*arguments)
    assert [state.get(key) for key in ("word", "k", "n")] == ["kept", None, None]
