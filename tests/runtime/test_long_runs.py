"""What a process keeps does not grow with its work. benchmarks/month.py looks at a whole month."""

import gc
from collections import Counter

from actors import Does, Ping, proposing
from grids import change, ring_with_plant


def census():
    gc.unfreeze()
    gc.collect()
    kinds = Counter(map(type, gc.get_objects()))
    ours = ("eneros_llm", "langgraph", "pandas")
    return Counter({k: n for k, n in kinds.items() if str(k.__module__).startswith(ours)})


async def test_proposals_and_commands_leave_nothing_behind(open_site, monkeypatch):
    monkeypatch.setattr("eneros_llm.grid.model.network._MOST_FLOWS", 2)
    site, counts = open_site(ring_with_plant()), []

    def step(ctx):
        ctx.shared.insert("latest", ctx.message.n)
        return proposing(change("sgen:0", "p_mw", 1 + ctx.message.n / 100))(ctx)

    async with site.supervise(Does("setter", step, authority="operator")) as supervisor:
        for n in range(12):
            await site.bus.publish(Ping(n=n))
            await supervisor.idle()
            await site.aact([change("sgen:0", "q_mvar", (n + 1) / 100)])
            if n in (3, 11):
                counts.append(census())
    assert sum(entry.kind == "executed" for entry in site.audit()) == 24
    assert {kind: more for kind, more in (counts[1] - counts[0]).items() if more >= 8} == {}
