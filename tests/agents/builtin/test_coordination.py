import math

import pytest

from eneros_llm import Clock, CoordinationAgent, DispatchAgent

from grids import ring, stock


async def test_reserve_is_gathered_from_each_dispatcher_and_no_unit_counts_twice(open_site):
    site = open_site(stock("case9"), clock=Clock(speed=math.inf))
    team = [DispatchAgent("north", interval=None), DispatchAgent("south", interval=None)]
    async with site.supervise([*team, CoordinationAgent()]) as supervisor:
        await supervisor.run_for(1000)
        said = supervisor["coordination"].health().summary
    assert said.startswith(f"Reserve from north, south: {site.call('query_reserve').up_mw:.3f} MW")


@pytest.mark.parametrize(("backup_mw", "alarms"), [(10, 0), (2.5, 1)])
async def test_trouble_that_lasts_raises_one_alarm(open_site, backup_mw, alarms):
    site = open_site(ring(backup_mw), clock=Clock(speed=math.inf))
    async with site.supervise([CoordinationAgent()]) as supervisor:
        await supervisor.run_for(5 * 900)
    raised = [entry for entry in site.audit() if entry.kind == "alarm"]
    assert ["line:3 loading" in str(entry.detail) for entry in raised] == [True] * alarms
