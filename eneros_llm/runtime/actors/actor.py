"""One supervised agent: it takes orders between steps, and fails and restarts alone."""

import asyncio
import logging
from functools import partial
from time import monotonic

from eneros_llm.agents import Agent, subscriptions_of
from eneros_llm.concurrency import call_on_loop, current_turn
from eneros_llm.domain import Proposer, UnreachableError, cause_of
from eneros_llm.i18n import Text
from eneros_llm.ledger import LeaseTerm, current_term
from eneros_llm.messaging import Mailbox, wake
from eneros_llm.runtime.actors.lifecycle import LIFECYCLE_NAMES, Lifecycle, Order
from eneros_llm.runtime.actors.resources import ActorResources
from eneros_llm.runtime.actors.standing_alarms import Cause
from eneros_llm.runtime.actors.stepper import Stepper

log = logging.getLogger(__name__)

Done = asyncio.Future[None]


class Actor:
    """A supervised agent with its mailbox, its lifecycle and the orders that it has been given."""

    def __init__(
        self,
        agent: Agent,
        proposer: Proposer,
        resources: ActorResources,
        term: LeaseTerm | None = None,
    ) -> None:
        """With a lease's `term` the actor belongs to a cluster, and is on every worker's roster."""
        self.agent, self.proposer, self.resources, self._term = agent, proposer, resources, term
        self.name, self.priority = proposer.name, agent.priority
        self.life = Lifecycle(self.name, resources.services.settings)
        self._alarm = partial(resources.alarms.sound, self.name)
        self.box = Mailbox(
            self.name,
            subscriptions_of(agent),
            resources.services.exchange.queue_size,
            partial(call_on_loop, resources.loop, resources.scheduler.wake, self),
            self._alarm,
        )
        self.stepper = Stepper(agent, proposer, self.box, self.life, resources)
        self._orders = self.stepper.orders
        self._obeying: Order | None = None
        self._stays_paused = self._is_halted = self.has_left = False

    def enter(self) -> Done:
        self.resources.services.exchange.attach(self.box)
        if not self._term:
            self.resources.services.for_agents.roster.add(self.proposer)
        self.box.answers = True
        return self.order("start")

    def order(self, order: Order) -> Done:
        """Queues an order. Orders are obeyed in turn, once the step in hand has ended."""
        if not self._orders and (refusal := self.life.refusal(order)):
            raise refusal
        if order == "stop":
            self.box.close()
        self._orders.append((order, done := self.resources.loop.create_future()))
        self.resources.scheduler.wake(self)
        return done

    def dismiss(self) -> Done:
        """Orders it to stop, whatever its state."""
        if not self.has_left:
            return self.order("stop")
        wake(done := self.resources.loop.create_future())
        return done

    def has_work(self) -> bool:
        box, stepper = self.box, self.stepper
        has_cause = box.envelopes or stepper.envelope or stepper.tick_is_due
        box.awaits_turn = can_step = self.life.state == "running" if has_cause else False
        return can_step or bool(self._orders)

    async def work(self) -> None:
        stepper, orders = self.stepper, self._orders
        current_turn.set(turn := stepper.turn)
        turn.beat = stepper.began = monotonic()
        if self._term:
            current_term.set(self._term)
            if self._term.is_over and not orders:  # it is about to be dismissed
                await asyncio.sleep(0.01)
                return
        drains = orders and orders[0][0] == "stop" and self.has_work() and self.box.awaits_turn
        self.box.awaits_turn = False
        try:
            if drains or not orders:
                await stepper.run_steps()
            else:
                await self._obey()
                stepper.replace_turn()  # a hook may have left a task running
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            if turn is stepper.turn:
                log.info("%s raised", self.name, exc_info=True)
                if isinstance(error, UnreachableError):  # in a hook, which a restart calls again
                    self.life.strikes = min(self.life.strikes, 1) - 1
                self._fail(cause_of(error))

    def give_up(self, why: str, *, is_its_fault: bool = True) -> None:
        """Cancels the step or the hook in hand."""
        for step in self.stepper.turn.steps:
            step.cancel()
        self.stepper.replace_turn()
        if is_its_fault or self._obeying:
            self._fail(why)
        self.resources.scheduler.abandon(self)

    def halt(self) -> None:
        """Stops its steps. In a cluster, the message in hand is left for its next worker."""
        if self.has_left:
            return
        self._is_halted = True
        self.box.close()
        if self in self.resources.scheduler.busy:
            self.give_up(Text("the supervisor was interrupted"), is_its_fault=not self._term)
        if self.life.state == "running":
            self.life.move("paused")

    async def _obey(self) -> None:
        order, done = self._orders[0]
        if (refusal := self.life.refusal(order)) or self.has_left:
            del self._orders[0]
            # A start is refused only where an operator has got ahead of a timed restart.
            if not refusal or order == "start" or done.done():
                wake(done)
            else:
                done.set_exception(refusal)
            return
        self._obeying = order
        await getattr(self, f"_{order}")()
        self._finish_order()

    def _finish_order(self) -> None:
        self._obeying = None
        wake(self._orders.pop(0)[1])

    async def _start(self) -> None:
        life, is_first = self.life, self.life.state == "created" and not self.life.restarts
        self.resources.restarting.discard(self)
        if life.state != "created":
            life.move("created")
        if is_first and self.agent.interval:
            self._tick(self.resources.services.clock.seconds())
        self.box.answers = True
        await self.stepper.call_hook("on_init")
        life.move("initialized")
        life.move("running")
        self.resources.alarms.note_working(self.name)
        self.stepper.tick_is_due = bool(self.agent.interval) and not self.box.is_closed
        if self._stays_paused:
            life.move("paused")

    async def _pause(self) -> None:
        self._stays_paused = True
        await self.stepper.call_hook("on_pause")
        self.life.move("paused")

    async def _resume(self) -> None:
        self._stays_paused = False
        await self.stepper.call_hook("on_resume")
        self.life.move("running")

    async def _restart(self) -> None:
        self._stays_paused, self.life.strikes = False, 0
        if self.life.state != "failed":
            await self.stepper.call_hook("on_stop")
        await self._start()

    async def _stop(self) -> None:
        await self.stepper.call_hook("on_stop")
        self._leave()

    def _leave(self) -> None:
        resources = self.resources
        why = Text("its reader was {state} when it stopped", state=LIFECYCLE_NAMES[self.life.state])
        set_aside, self.has_left = self.box.set_aside, True
        self.stepper.drop_message(why, for_good=False)
        resources.services.exchange.detach(self.box, why)
        if not self._term:
            resources.services.for_agents.roster.remove(self.proposer)
        resources.restarting.discard(self)
        if unread := self.box.set_aside - set_aside:
            self._alarm(Text("it stopped with {count} messages unread", count=unread))
        if not (resources.is_closed and self.life.state == "failed"):
            self.life.move("stopped")

    def _fail(self, error: str) -> None:
        resources, life, order = self.resources, self.life, self._obeying
        if order == "stop":
            life.last_error = life.last_error if life.state == "failed" else error
            self._leave()
            self._finish_order()
            return
        if order:
            self._finish_order()
        else:
            self.stepper.blame_message(error)
        delay = life.crash(error, now := resources.services.clock.seconds())
        if delay is None or self.box.is_closed:
            self.box.answers = False
            self.stepper.decline_requests(Text("it has failed: {error}", error=error))
            if not self._is_halted:
                text = Text("it has failed, and is not restarted: {error}", error=error)
                self._alarm(text, cause=Cause())
        else:
            resources.restarting.add(self)
            resources.timers.at(now + delay, partial(self._restart_if_due, life.restarts))

    def _restart_if_due(self, restarts: int) -> None:
        if self in self.resources.restarting and restarts == self.life.restarts:
            self.order("start")

    def _tick(self, due: float) -> None:
        """Marks a timed step as due, and sets the next. Ticks that are missed count as one."""
        interval, resources = self.agent.interval, self.resources
        if interval and not (resources.is_closing or self.box.is_closed):
            self.stepper.tick_is_due = True
            resources.scheduler.wake(self)
            missed = max((resources.services.clock.seconds() - due) // interval, 0)
            following = due + (missed + 1) * interval
            resources.timers.at(following, partial(self._tick, following))


async def start_actors(actors: list[Actor], resources: ActorResources) -> list[Done]:
    """Starts the actors, and gives for each a future that ends with its `on_init`."""
    started = [actor.enter() for actor in actors]
    if relay := resources.services.exchange.relay:
        await resources.notify_bus(relay.host([actor.box for actor in actors]))
    return started
