"""Finishes the runs that a worker began and could not see through."""

import asyncio
import logging
from contextvars import Context
from functools import partial

from eneros_llm.domain import STATUS_NAMES, StateError, cause_of
from eneros_llm.i18n import Text, joined
from eneros_llm.ledger import ThreadBusyError
from eneros_llm.runtime.actors.resources import ActorResources
from eneros_llm.runtime.actors.standing_alarms import Cause

log = logging.getLogger(__name__)

_AT_ONCE = 4


class Adoptions:
    def __init__(self, resources: ActorResources) -> None:
        self._adopt = resources.agent_runs.adopt
        self._alarm = partial(resources.alarms.sound, "cluster")
        self._in_hand: dict[str, asyncio.Task[None]] = {}

    def adopt(self, threads: list[str]) -> None:
        for thread in threads:
            if thread not in self._in_hand and len(self._in_hand) < _AT_ONCE:
                self._in_hand[thread] = asyncio.create_task(self._finish(thread), context=Context())

    async def finished(self, timeout: float) -> None:
        if self._in_hand:
            await asyncio.wait([*self._in_hand.values()], timeout=timeout)

    async def _finish(self, thread: str) -> None:
        try:
            run = await asyncio.to_thread(self._adopt, thread)
        except (ThreadBusyError, StateError):
            await asyncio.sleep(1)  # another has it, or it is there to be taken again
        except Exception as error:
            log.info("The run on %s raised", thread, exc_info=True)
            self._alarm(Text("a run that was cut short cannot go on: {why}", why=cause_of(error)))
        else:
            if run and run.pending:
                permit = run.pending.id
                text = Text("{what} waits for approval {id}", what=run.workflow, id=permit)
                self._alarm(text, cause=Cause.of_permit(permit))
            elif run and run.status in ("failed", "escalated"):
                how, why = STATUS_NAMES[run.status], joined(run.reasons[:3], "; ")
                self._alarm(Text("{what} ended {how}: {why}", what=run.workflow, how=how, why=why))
        finally:
            del self._in_hand[thread]
