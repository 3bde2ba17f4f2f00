"""Long calls, large results and cancelled calls, with the SDK's own client."""

import asyncio
import json
import threading
import time
from contextlib import asynccontextmanager
from itertools import pairwise

import jsonschema
import pytest
from mcp import ClientSession
from mcp.shared.memory import create_client_server_memory_streams
from pydantic import BaseModel

from eneros_llm import Run, ToolContext, rule, tool
from eneros_llm.concurrency import preemption_point
from eneros_llm.domain import InputError
from eneros_llm.server.mcp import McpService
from eneros_llm.tools.progress import progress

from clients.endless import endless_tool
from grids import change, opening, operations, ring, stock

MOST_BYTES = 16_000


class Done(BaseModel):
    summary: str = "done"


class Awkward(BaseModel):
    summary: str
    by_name: dict[str, float]
    rows: list[dict[str, list[int]]]


@asynccontextmanager
async def connected(site):
    server = McpService(site, None).server
    async with create_client_server_memory_streams() as (ours, theirs):
        serving = asyncio.create_task(server.run(*theirs, server.create_initialization_options()))
        try:
            async with ClientSession(*ours, read_timeout_seconds=60) as session:
                await session.initialize()
                yield session
        finally:
            serving.cancel()
            await asyncio.wait([serving])


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():
            await asyncio.sleep(0.01)


async def answer(session, name, **arguments):
    result = await session.call_tool(name, arguments)
    assert sum(len(each.text.encode()) for each in result.content) <= MOST_BYTES + 4000
    assert len(result.content[0].text.encode()) <= MOST_BYTES
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def whole_part(session, id, path):
    """Reads a part as its notes say, going into any item that is cut in its turn."""
    found, offset = None, 0
    while offset is not None:
        page = await answer(session, "get_rest", id=id, path=path, offset=offset)
        value = page["value"]
        if "_cut" in page and isinstance(value, list):
            value = [await whole_part(session, id, f"{path}/{offset}")]
        elif "_cut" in page:
            value = {key: await whole_part(session, id, f"{path}/{key}") for key in value}
        found = value if found is None else found | value if type(value) is dict else found + value
        offset = page["next_offset"]
    return found


async def test_a_long_call_reports_the_tools_progress_and_beats_without_it(open_site):
    heard = []

    async def hear(*news):
        heard.append(news)

    def wait_for(count):
        ends = time.monotonic() + 8
        while len(heard) < count and time.monotonic() < ends:
            time.sleep(0.01)

    @tool
    def slow(ctx: ToolContext) -> Done:
        """Work in silence, and then in two stages."""
        wait_for(2)
        for stage in ("Outages", "Checks"):
            with progress(stage, 10) as advance:
                advance(4)
                wait_for(len(heard) + 1)
                advance(6)
        return Done()

    (site := open_site(ring())).tools.add(slow)
    async with connected(site) as session:
        assert not (await session.call_tool("slow", progress_callback=hear)).is_error
    assert [total for _, total, _ in heard[:2]] == [None, None]
    assert {(4, 10, "Outages: 4 of 10"), (14, 20, "Checks: 4 of 10")} <= {*heard}
    assert all(earlier[0] < later[0] for earlier, later in pairwise(heard))


async def test_a_large_grids_result_is_cut_keeps_its_schema_and_can_be_read_whole(open_site):
    site = open_site(stock("case1354pegase"))
    async with connected(site) as session:
        for name, arguments in [
            ("query_grid", {"table": "line", "limit": 500}),
            ("check_constraints", {}),
            ("contingency_analysis", {}),
        ]:
            shown = await answer(session, name, **arguments)
            note = shown.pop("_cut", None)
            schema = site.tools[name].result.model_json_schema(mode="serialization")
            jsonschema.validate(shown, schema)
            if name == "query_grid":
                rows = site.call(name, **arguments).model_dump(mode="json")["rows"]
                assert shown["rows"] == rows[: len(shown["rows"])] != []
                assert {"path": "/rows", "shown": len(shown["rows"]), "total": 500} in note["parts"]
                assert "get_rest" in note["how"]
                assert await whole_part(session, note["id"], "/rows") == rows


async def test_a_large_proposal_keeps_the_ids_that_follow_it_up(open_site):
    site = open_site(stock("mv_oberrhein"))
    changes = [change(f"sgen:{n}", "in_service", False) for n in site.export().sgen.index]
    async with connected(site) as session:
        shown = await answer(session, "propose", changes=changes)
        assert shown.pop("_cut")["parts"]
        assert Run(**shown).pending.id
        assert (await answer(session, "get_run", id=shown["id"]))["status"] == "awaiting_approval"


async def test_results_of_any_shape_and_errors_are_bounded(open_site):
    whole = Awkward(
        summary="变电站" * 9000,
        by_name={f"bus/{n}": n / 7 for n in range(3000)},
        rows=[{"long": [*range(9000)]}, {"short": [1]}],
    )

    @tool
    def awkward(ctx: ToolContext, fail: bool = False) -> Awkward:
        """Return much."""
        if fail:
            raise InputError("Not {this}.", this="this " * 50_000)
        return whole

    (site := open_site(ring())).tools.add(awkward)
    async with connected(site) as session:
        shown = await answer(session, "awkward")
        id = (note := shown.pop("_cut"))["id"]
        assert Awkward(**shown).summary
        assert {"/summary", "/by_name"} <= {part["path"] for part in note["parts"]}
        assert await whole_part(session, id, "") == whole.model_dump()
        one = await answer(session, "get_rest", id=id, path="/by_name/bus~17")
        assert one["value"] == 1
        for name, arguments, words in [
            ("awkward", {"fail": True}, "characters are left out"),
            ("get_rest", {"id": "gone"}, "Call its tool again"),
            ("get_rest", {"id": id, "path": "/rows/7"}, "has no part"),
            ("get_rest", {"id": id, "offset": -1}, "offset"),
        ]:
            error = await session.call_tool(name, arguments)
            text = error.content[0].text
            assert (error.is_error, words in text, len(text) < 4000) == (True, True, True)


@pytest.mark.parametrize("can_stop", [True, False])
async def test_cancelled_calls_lock_nobody_out(open_site, can_stop):
    with endless_tool(site := open_site(ring()), can_stop=can_stop) as endless:
        async with connected(site) as session:
            calls = [asyncio.create_task(session.call_tool("endless")) for _ in range(6)]
            await until(lambda: len(endless.running) == 4)
            assert not (await session.call_tool("load_flow", read_timeout_seconds=10)).is_error
            assert len(endless.running) == 4
            for call in reversed(calls):
                call.cancel()
            assert not (await session.call_tool("load_flow", read_timeout_seconds=10)).is_error
            await until(lambda: not endless.running or not can_stop)


def test_a_cancelled_proposal_frees_its_seat_and_is_seen_through(open_site):
    site, judging, go_on = open_site(ring()), [], threading.Event()

    @rule
    def slow(before, after):
        """Hold the gate up."""
        judging.append(None)
        go_on.wait(30)
        preemption_point()
        yield from ()

    @tool
    def held(ctx: ToolContext) -> Done:
        """Hold a seat."""
        go_on.wait(30)
        return Done()

    async def converse():
        async with connected(site) as session:
            others = [asyncio.create_task(session.call_tool("held")) for _ in range(3)]
            call = asyncio.create_task(session.call_tool("propose", {"changes": [opening(12)]}))
            try:
                await until(lambda: judging)
                call.cancel()
                assert not (await session.call_tool("load_flow", read_timeout_seconds=10)).is_error
            finally:
                threading.Timer(0.5, go_on.set).start()  # after the client has gone
                for each in others:
                    each.cancel()

    site.rules.add(slow)
    site.tools.add(held)
    asyncio.run(converse())
    (pending,) = site.pending()
    assert operations(site.approve(pending.id)) == ["open switch:12"]
