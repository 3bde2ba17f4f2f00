"""A supervisor that is started again, or whose disk fills, ends as an undisturbed one does."""

import asyncio
import math
import shutil
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import count

import pandapower as pp
import pytest

from eneros_llm import Clock, EmergencyAgent, Replay
from eneros_llm.domain import LedgerLostError, Scenario
from eneros_llm.ledger import Ledger
from eneros_llm.runtime.replay.player import ReplayPlayer

from actors import Does, Ping, proposing, until
from grids import change, ring, ring_with_plant, sunny_ring

HOUR = 3600
SCRIPT = Replay(start=datetime(2016, 6, 1, 4), faults={"line:1": 1800}, repair_after=HOUR)
LENGTH = timedelta(hours=2)


@pytest.fixture
def standing(open_site):
    return lambda net=None, state=None: open_site(net, state=state, clock=Clock(speed=math.inf))


async def played(site, **options):
    await asyncio.to_thread(site.resume, approve=True)
    supervisor = site.supervise(EmergencyAgent(), approve=True, replay=SCRIPT, **options)
    async with supervisor:
        so_far = supervisor.report()
        await supervisor.run_for(LENGTH - (so_far.end - so_far.start))
    kinds = ("measured", "scenario", "executed", "repaired")
    story = [(e.kind, e.actor, e.detail.get("changes")) for e in site.audit() if e.kind in kinds]
    return story, site.snapshot().status, supervisor.report(), site.verify_audit().intact


async def test_a_replay_that_is_killed_goes_on_to_the_same_end(standing, tmp_path, monkeypatch):
    site, copies = standing(sunny_ring(), tmp_path / "site"), []

    def as_a_kill_leaves_it(*_):
        with site._services.checkpoints.lock, site._services.ledger.transaction(write=False):
            copies.append(shutil.copytree(tmp_path / "site", tmp_path / str(len(copies))))

    with monkeypatch.context() as patch:
        for name in ("_play_on_plant", "_play_on_copy"):
            step = getattr(ReplayPlayer, name)
            patch.setattr(
                ReplayPlayer, name, lambda *a, step=step: (as_a_kill_leaves_it(), step(*a))
            )
        undisturbed = await played(site, progress=as_a_kill_leaves_it)
    assert [kind for kind, *_ in undisturbed[0]].count("executed") >= 7
    for folder in copies[2::7]:
        assert await played(standing(state=folder)) == undisturbed, folder


async def test_a_script_begins_anew_once_it_has_ended_and_another_replaces_it(standing, caplog):
    site = standing(sunny_ring())

    async def hours_in(script, *, is_cut_short):
        async with site.supervise([], replay=script) as supervisor:
            so_far = supervisor.report()
            await supervisor.run_for(HOUR)
            with suppress(TimeoutError):
                async with asyncio.timeout(0 if is_cut_short else None):
                    await supervisor.run_for(0)
        return (so_far.end - so_far.start) / timedelta(hours=1)

    script = Replay(start=SCRIPT.start)
    cuts = [True, False, True]
    assert [await hours_in(script, is_cut_short=cut) for cut in cuts] == [0, 1, 0]
    assert await hours_in(Replay(), is_cut_short=False) == 0
    assert "Another replay was cut short" in caplog.text
    assert await hours_in(script, is_cut_short=False) == 0


async def test_a_trip_during_the_last_fdir_and_a_repair_with_nobody_up_are_heard(standing):
    site, numbers = standing(ring()), count()

    def second_fault(message):
        if getattr(message, "node", None) == "verify" and not next(numbers):
            site._services.simulator.apply_fault(
                Scenario(fault="line:5"), None, "operator", lambda _: None
            )

    await site.arun("fdir", {"fault": "line:2"}, approve=True, progress=second_fault)
    assert len(site.snapshot().unserved) > 2
    for repairs, unserved in [([], 2), (["line:2", "line:5"], 0), ([], 0)]:
        await asyncio.to_thread(site.repair, *repairs)
        async with site.supervise(EmergencyAgent(), approve=True):
            pass
        assert len(site.snapshot().unserved) == unserved
    started = [e.detail["workflow"] for e in site.audit() if e.kind == "started"]
    assert started == ["fdir", "fdir", "recover"]


async def test_a_recovery_that_was_left_unfinished_is_taken_up(standing):
    net = ring()
    net.ext_grid["max_p_mw"] = 5.0
    pp.create_sgens(net, [2, 2], [2.0, 0.0], controllable=False)
    site = standing(net)
    await site.arun("fdir", {"fault": "sgen:0"}, approve=True)
    assert (await site.arun("recover", approve=True)).reports["pick_up"]["unfinished"]
    await site.aact([change("sgen:1", "p_mw", 2)], approve=True)
    async with site.supervise(EmergencyAgent(), approve=True):
        pass
    assert site.snapshot().flow.table("load").p_mw.sum() == pytest.approx(6)


@pytest.mark.parametrize("writes_that_fit", range(4))
async def test_a_run_that_a_full_disk_stops_goes_on_once_there_is_room(
    open_site, monkeypatch, caplog, writes_that_fit
):
    site, transaction, writes = open_site(ring_with_plant()), Ledger.transaction, count()

    def filling(ledger, *, write=True):
        if write and next(writes) >= writes_that_fit:
            raise LedgerLostError("The disk is full.")
        return transaction(ledger, write=write)

    monkeypatch.setattr("eneros_llm.runtime.actors.resources.OUTAGE_PAUSE_SECS", 0.01)
    agent = Does("setter", proposing(change("sgen:0", "p_mw", 1)), authority="operator")
    async with site.supervise(agent) as supervisor:
        with monkeypatch.context() as patch:
            patch.setattr(Ledger, "transaction", filling)
            await site.bus.publish(Ping())
            await until(lambda: supervisor.alarms)
        await supervisor.idle()
    kinds = [entry.kind for entry in site.audit()]
    assert [kinds.count(kind) for kind in ("started", "executed", "ended", "alarm")] == [1] * 4
    assert (len(agent.read), supervisor["setter"].last_run.status) == (1, "completed")
    assert not any(record.exc_info for record in caplog.records)
