"""An evaluation's cases are shared with the workers that `eneros up` runs."""

import asyncio
import threading

import pytest

from eneros_llm import evaluate
from eneros_llm.evaluation.pool import Pool
from eneros_llm.evaluation.sharing import serve_cases
from eneros_llm.site import find_site

from grids import ring

pytestmark = pytest.mark.cluster


async def test_another_worker_takes_cases_and_the_table_is_the_same(configure, opened, monkeypatch):
    config, run, pools, helped = configure(ring(), "ledger", "bus"), Pool.run, [], threading.Event()

    def counted(pool, job):
        """Holds the asker back until the other worker has finished a case."""
        if pool.size == 2:
            assert helped.wait(90)
        record = run(pool, job)
        pools.append(pool.size)
        helped.set()
        return record

    monkeypatch.setattr(Pool, "run", counted)
    serving = asyncio.create_task(serve_cases(opened(config), find_site(config, None, None)))
    shared = await asyncio.to_thread(evaluate, "restoration", config=config, limit=4, workers=2)
    serving.cancel()
    assert (1 in pools, pools.count(2) < len(shared)) == (True, True)
    alone = evaluate("restoration", grid=ring(), limit=4, workers=1)
    assert shared.drop(columns="seconds").equals(alone.drop(columns="seconds"))
