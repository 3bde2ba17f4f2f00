"""Which alarms stand, and what supervised agents' runs come to."""

import asyncio

import pytest

from eneros_llm import EmergencyAgent, Outcome
from eneros_llm.runtime.actors.standing_alarms import StandingAlarms, StoredSnapshot

from actors import Does, Ping, until
from clients.serving import wait_until
from grids import opening, ring

ALWAYS = '[safety]\napproval = "always"'


def standing(site):
    services = site.internals.services
    with services.ledger.transaction(write=False) as tx:
        found = StandingAlarms(tx, StoredSnapshot(services.gateway.network))
    return [entry.detail["text"] for entry in found.entries]


def raised(site):
    return [entry.detail["text"] for entry in site.audit() if entry.kind == "alarm"]


def is_alarmed_of_its_permit(site):
    permits = [each.id for each in site.pending()]
    return permits and [text.split()[-1] for text in standing(site)] == permits


async def test_each_permit_of_a_run_has_an_alarm_until_it_is_answered(open_site):
    site = open_site(ring(), ALWAYS)
    async with site.supervise([EmergencyAgent()]) as supervisor:
        site.fault("line:1")
        for _ in ("isolate", "restore"):
            await until(lambda: is_alarmed_of_its_permit(site))
            await asyncio.to_thread(site.approve, site.pending()[0].id)
        assert standing(site) == []
        await until(lambda: "completed" in supervisor["emergency"].health().result)
        health = supervisor["emergency"].health()
    assert health.result.startswith("its fdir completed in 4 operations: 0.000 MW unserved")
    assert health.summary_time < health.result_time
    assert len(raised(site)) == 2


async def test_a_new_supervisor_follows_the_runs_that_wait(open_site):
    site = open_site(ring(), ALWAYS)
    async with site.supervise([EmergencyAgent()]):
        site.fault("line:1")
        await until(site.pending)
    async with site.supervise([Does("emergency")]):
        await asyncio.to_thread(site.approve, site.pending()[0].id)
        await until(lambda: is_alarmed_of_its_permit(site))
    assert len(raised(site)) == 2


@pytest.mark.parametrize("by_an_agent", [True, False])
async def test_load_that_is_left_off_has_one_alarm_which_stays_ended(open_site, by_an_agent):
    site = open_site(ring())
    async with site.supervise([EmergencyAgent() if by_an_agent else Does("idle")]) as supervisor:
        site.fault("line:1", stuck=["switch:3"])
        await (supervisor.idle() if by_an_agent else site.arun("fdir"))
        await until(lambda: standing(site))
        await site.arun("fdir")
    assert standing(site) == ["self-healing has left 1.000 MW without supply: load:1"]
    assert len(raised(site)) == 1
    async with site.supervise([]):
        site.repair("line:1", "switch:3")
        await site.arun("recover")
        assert standing(site) == []
    site.fault("line:1")
    assert standing(site) == []


async def test_a_declined_restoration_leaves_an_alarm_for_the_load(open_site):
    site = open_site(ring(), ALWAYS)
    async with site.supervise([EmergencyAgent()]) as supervisor:
        site.fault("line:1")
        for _ in ("isolate", "tag"):
            await until(lambda: is_alarmed_of_its_permit(site))
            await asyncio.to_thread(site.decline, site.pending()[0].id)
        await until(lambda: "3.000 MW is without supply" in "".join(standing(site)))
        await until(lambda: "its fdir ended" in supervisor["emergency"].health().result)
    assert not any("waits" in text for text in standing(site))


async def test_an_agents_own_trouble_stands_until_it_works_again(open_site):
    site, deeds = open_site(ring(), "[agent]\nauto_restart = false"), []
    async with site.supervise([Does("watcher", lambda ctx: deeds.pop()())]) as supervisor:
        for deed, stands in [
            (lambda: Outcome.escalate("the oil is hot"), "the oil is hot"),
            (lambda: Outcome.escalate("the oil is hotter"), "the oil is hotter"),
            (Outcome, ""),
        ]:
            deeds.append(deed)
            await site.bus.publish(Ping())
            await until(lambda stands=stands: not deeds and "".join(standing(site)) == stands)
        await site.bus.publish(Ping())
        await until(lambda: "is not restarted" in "".join(standing(site)))
        deeds.append(Outcome)
        await supervisor["watcher"].restart()
        await until(lambda: not standing(site))


async def test_an_escalation_stands_while_the_limit_that_it_names_is_broken(open_site):
    site, said = open_site(ring(backup_mw=2.5)), [Outcome(), Outcome.escalate("see line:3")]
    async with site.supervise([Does("watcher", lambda ctx: said.pop())]):
        for _ in range(2):
            await site.bus.publish(Ping())
    assert (said, standing(site)) == ([], ["see line:3"])
    site.act([opening(10)], allow_outage=True, approve=True)
    assert standing(site) == []


def test_alarms_that_were_stored_with_no_cause_show_and_a_flood_hides_none(serve, open_site):
    site = open_site(ring())
    permit = site.act([opening(4)], allow_outage=True).pending.id
    with site.internals.services.ledger.transaction() as tx:
        tx.record("alarm", "north", None, text=f"open switch:4 waits for approval {permit}")
        for _ in range(120):
            tx.record("alarm", "north", None, text="a Ping is set aside")
    owner = serve(site).owner
    team = owner.get("/api/agents").json()
    assert (len(team["alarms"]), team["standing"]) == (101, [team["alarms"][0]["seq"]])
    site.decline(permit)
    wait_until(lambda: not owner.get("/api/agents").json()["standing"])
    assert owner.get("/api/agents").json()["ended"] == []
