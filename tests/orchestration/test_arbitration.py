import math

import pytest

from eneros_llm import Clock, Dag, Overruled, Pipeline, Workflow

from actors import Does, Ping, proposing
from grids import change, ring_with_plant


def wants(name, mw, priority, **options):
    asks = proposing(change("sgen:0", "p_mw", mw))
    return Does(name, asks, authority="operator", priority=priority, **options)


def output(site):
    return site.snapshot().value("sgen:0", "p_mw")


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_parallel_steps_the_higher_priority_gets_the_device(open_site, order):
    site = open_site(ring_with_plant())
    run = site.run(Pipeline().stage(*[wants("low", 1, 20), wants("high", 2, 60)][::order]))
    assert (output(site), [step.agent for step in run.steps]) == (2, ["high"])
    assert run.reports["low"]["status"] == "rejected"
    assert "sgen:0 went to high, whose priority of 60 is above low's 20" in run.reasons[0]
    assert "Settled: sgen:0 went to high" in site.call("shift_report").summary


def test_a_longer_branch_does_not_get_round_a_higher_priority(open_site):
    site = open_site(ring_with_plant())
    flow = Dag().node("high", wants("high", 2, 60)).node("low", wants("low", 1, 20))
    for n in range(6):
        flow.node(f"wait{n}", lambda ctx: None, read_only=True)
    for n in range(6):
        flow.edge(f"wait{n}", f"wait{n + 1}" if n < 5 else "low")
    assert (site.run(flow).reports["low"]["status"], output(site)) == ("rejected", 2)


def test_at_equal_priority_the_narrower_jurisdiction_wins(open_site):
    site = open_site(ring_with_plant())
    local = wants("local", 1, 50, jurisdiction=["sgen:0"])
    run = site.run(Pipeline().stage(local, wants("central", 2, 50)))
    assert output(site) == 1
    assert "jurisdiction is narrower" in run.reasons[0]


def test_a_proposal_that_the_gate_rejects_holds_nobody_up(open_site):
    site = open_site(ring_with_plant())
    unauthorised = wants("high", 2, 60, jurisdiction=["storage:0"])
    site.run(Pipeline().stage(wants("low", 1, 20), unauthorised))
    assert output(site) == 1


def test_steps_in_a_row_and_agents_that_agree_are_in_no_dispute(open_site):
    site = open_site(ring_with_plant())
    in_a_row = Workflow().step("high", wants("high", 2, 60)).step("low", wants("low", 1, 20))
    assert (site.run(in_a_row).status, output(site)) == ("completed", 1)
    agreeing = Pipeline().stage(wants("high", 3, 60), wants("low", 3, 20))
    assert (site.run(agreeing).status, output(site)) == ("completed", 3)


async def test_a_supervised_agent_holds_its_device_for_a_while_and_the_loser_is_told(open_site):
    site = open_site(ring_with_plant(), clock=Clock(speed=math.inf))
    async with site.supervise([wants("low", 1, 20), wants("high", 2, 60)]) as supervisor:

        async def step(name):
            await site.bus.publish(Ping(), to=name)
            await supervisor.idle()
            return output(site)

        with site.bus.subscribe(Overruled) as heard:
            assert [await step("low"), await step("high"), await step("low")] == [1, 2, 2]
            told = [await anext(heard), await anext(heard)]
        assert {(each.agent, each.by) for each in told} == {("low", "high")}
        assert "went to high" in supervisor["low"].last_run.reasons[0]
        await supervisor.run_for(301)
        assert await step("low") == 1
