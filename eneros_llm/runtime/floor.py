"""What all of one supervisor's actors share."""

import asyncio
from contextvars import copy_context
from functools import partial

from eneros_llm.agents import AgentContext, Outcome
from eneros_llm.domain import Proposer, Run
from eneros_llm.messaging import Letter
from eneros_llm.orchestration import Desk, Host, Perform, Progress, callers_loop, in_step
from eneros_llm.pacing import Workers, on_worker
from eneros_llm.runtime.alarms import Alarms
from eneros_llm.runtime.road import Road
from eneros_llm.runtime.scheduler import Scheduler
from eneros_llm.runtime.timers import Timers


class Floor:
    def __init__(self, host: Host, desk: Desk, approve: bool, progress: Progress | None) -> None:
        self.host, self._road = host, Road(host, desk, approve, progress)
        self.loop, self.services = asyncio.get_running_loop(), host.services
        context = copy_context()
        context.run(callers_loop.set, self.loop)
        context.run(in_step.set, True)
        self.changed = asyncio.Event()
        """Set whenever the agents may have come to rest."""
        self.scheduler = Scheduler(context, self.changed.set)
        self.workers, self.timers = Workers(host.settings.agent.workers), Timers(host.clock)
        self.alarms = Alarms(host)
        self.restarting: set[object] = set()
        self.is_closing = False
        """No more timed steps."""
        self.is_closed = False
        """No more messages, and no more restarts."""

    async def carry_out(
        self, outcome: Outcome, proposer: Proposer, step: Perform, letter: Letter | None
    ) -> Run | None:
        """The road to the grid: a run of a compiled graph, which is seen through once begun."""

        async def again(ctx: AgentContext) -> Outcome:
            ctx._letter = letter
            return await step(ctx)

        if outcome.workflow:
            return await on_worker(partial(self._road.start, proposer, outcome), stoppable=False)
        propose = partial(self._road.propose, proposer, outcome, again)
        return await on_worker(propose, stoppable=False)
