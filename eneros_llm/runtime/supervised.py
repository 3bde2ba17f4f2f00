"""A supervised agent, as its operator sees it."""

from datetime import UTC, datetime, timedelta
from time import monotonic

from eneros_llm.concurrency import current_turn, no_heartbeat
from eneros_llm.domain import InputError, Run
from eneros_llm.runtime.actors.actor import Actor
from eneros_llm.runtime.actors.health import Health
from eneros_llm.runtime.actors.lifecycle import LIFECYCLE_NAMES, Order, State


class Supervised:
    """A supervised agent. Orders wait for its step in hand, and its state may forbid one."""

    def __init__(self, actor: Actor) -> None:
        self._actor, self.name, self.agent = actor, actor.name, actor.agent

    @property
    def state(self) -> State:
        return self._actor.life.state

    @property
    def last_error(self) -> str | None:
        return self._actor.life.last_error

    @property
    def last_run(self) -> Run | None:
        """The run of its latest proposal or workflow."""
        return self._actor.stepper.last_run

    def health(self) -> Health:
        actor, now = self._actor, monotonic()
        life, box, stepper, results = actor.life, actor.box, actor.stepper, actor.stepper.results
        busy = actor in actor.resources.scheduler.busy
        is_alive = life.state in ("running", "paused") and not (
            busy and stepper.turn.is_heartbeat_due
        )
        silent_secs = 0 if is_alive else now - stepper.turn.beat
        return Health(
            name=self.name,
            state=life.state,
            priority=actor.priority,
            busy=busy,
            last_heartbeat=datetime.now(UTC) - timedelta(seconds=silent_secs),
            last_error=life.last_error,
            last_error_time=life.last_error_time,
            restarts=life.restarts,
            preemptions=stepper.turn.preemptions,
            steps=stepper.steps,
            summary=results.summary,
            summary_time=results.summary_time,
            result=results.result,
            result_time=results.result_time,
            received=box.received,
            handled=stepper.handled,
            set_aside=box.set_aside,
            waiting=len(box.envelopes) + bool(stepper.envelope),
        )

    async def pause(self) -> None:
        """Stop stepping until `resume`. Its mailbox goes on filling."""
        await self._order("pause")

    async def resume(self) -> None:
        await self._order("resume")

    async def restart(self) -> None:
        """Start it anew, with its memory and its mailbox, and all of `max_restarts` again."""
        await self._order("restart")

    async def stop(self) -> None:
        """Stop it for good. If it is running, it first reads what is in its mailbox."""
        await self._order("stop")

    async def _order(self, order: Order) -> None:
        actor = self._actor
        if actor.resources.is_closed:
            raise InputError(
                "{name} cannot {order}, as its supervisor has shut down.",
                name=self.name,
                order=LIFECYCLE_NAMES[order],
            )
        done = actor.order(order)
        turn = current_turn.get()
        if not (turn and turn.proposer is actor.proposer):  # its own step would wait for itself
            with no_heartbeat():
                await done
