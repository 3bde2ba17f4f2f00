"""What a supervisor looks at all the time: its agents' heartbeats, and the ledger."""

import asyncio
import logging
from collections.abc import Callable
from time import monotonic
from typing import cast

from eneros_llm.concurrency import run_brief
from eneros_llm.domain import EnerosError
from eneros_llm.i18n import Text
from eneros_llm.runtime.actors.actor import Actor
from eneros_llm.runtime.actors.resources import ActorResources
from eneros_llm.runtime.plant_events import EventWatch
from eneros_llm.runtime.run_watch import RunWatch

log = logging.getLogger(__name__)

_ROUND_SECS = 0.1


async def watch_heartbeats(resources: ActorResources, each_round: Callable[[], None]) -> None:
    timeout = resources.services.settings.agent.heartbeat_timeout_secs
    pause = min(_ROUND_SECS, timeout / 4)
    while True:
        expected = monotonic() + pause
        await asyncio.sleep(pause)
        now = monotonic()
        resources.workers.admit_overdue()
        each_round()
        for actor in cast(list[Actor], [*resources.scheduler.busy]):
            turn = actor.stepper.turn
            # While the loop itself was held up, nobody on it could beat.
            turn.beat = min(turn.beat + max(now - expected - pause, 0), now)
            is_late = now - max(actor.stepper.began, resources.closed_at) > timeout
            if turn.is_heartbeat_due and now - turn.beat > timeout:
                actor.give_up(Text("no heartbeat for {secs:g} s", secs=timeout))
            elif is_late and (turn.steps or not turn.in_run):
                actor.give_up(Text("it was still busy {secs:g} s into the shutdown", secs=timeout))


async def watch_ledger(resources: ActorResources, events: EventWatch, runs: RunWatch) -> None:
    """Audits alarms, and polls for events and runs. Each may fail alone, as on a full disk."""
    tasks = {
        "see trips": events.poll,
        "follow runs": runs.poll,
        "audit alarms": resources.alarms.audit,
    }
    troubles: dict[str, str] = {}
    while True:
        await asyncio.sleep(_ROUND_SECS)
        for what, task in tasks.items():
            try:
                await run_brief(task)
                troubles.pop(what, None)
            except Exception as error:  # or one failure would end all three for good
                if troubles.get(what) != str(error):
                    is_bug = not isinstance(error, EnerosError)
                    log.error("The supervisor cannot %s for now. %s", what, error, exc_info=is_bug)
                troubles[what] = str(error)
