"""Steps one agent: once for each message, and on its timer."""

import asyncio
import inspect
import secrets
from contextlib import suppress
from functools import partial
from time import monotonic

from eneros_llm.agents import Agent, AgentContext, Outcome, StepInfo
from eneros_llm.concurrency import Turn, call_on_loop, no_heartbeat, on_worker, run_brief
from eneros_llm.domain import (
    EnerosError,
    Proposal,
    Proposer,
    QuotaError,
    Run,
    UnreachableError,
)
from eneros_llm.i18n import Text
from eneros_llm.ledger.records import text_hash
from eneros_llm.messaging import Envelope, Mailbox
from eneros_llm.orchestration import as_async_step, as_outcome
from eneros_llm.orchestration.runs.seat_runs import supervised_submit
from eneros_llm.reasoning import RECORDER, ModelUse, is_users_code
from eneros_llm.runtime.actors.lifecycle import Lifecycle, Order
from eneros_llm.runtime.actors.resources import OUTAGE_PAUSE_SECS, ActorResources
from eneros_llm.runtime.actors.results import Results, WaitingRun, awaited_permit
from eneros_llm.runtime.actors.standing_alarms import Cause

_NO_REPLY = Text("it did not reply")


class AbandonedError(BaseException):
    """A step has ended after the supervisor gave up on it. Whatever it returned is void."""


class Stepper:
    """Calls an agent's steps and hooks, and follows up what they return."""

    def __init__(
        self,
        agent: Agent,
        proposer: Proposer,
        box: Mailbox,
        life: Lifecycle,
        resources: ActorResources,
    ) -> None:
        self._agent, self._proposer, self._resources = agent, proposer, resources
        self._box, self._life = box, life
        self._alarm = partial(resources.alarms.sound, box.name)
        is_async = inspect.iscoroutinefunction(agent.step)
        self._step = agent.step if is_async else as_async_step(agent.step)
        self.turn = Turn(proposer, agent.priority, resources.workers)
        self.began = 0.0
        """When the step or the hook in hand began."""
        self.orders: list[tuple[Order, asyncio.Future[None]]] = []
        self.tick_is_due = self._ticked_last = False
        self.envelope: Envelope | None = None
        """The message in hand. It stays through a crash, to be tried again."""
        self._deferred: dict[Envelope | None, str | None] = {}
        """Steps that an outage has put off, each with the key of the run that it may have begun."""
        self._crashes = self._poisoned = 0
        self.steps = self.handled = 0
        self.results = Results(box.name, life, resources.alarms)
        self._has_stumbled = False
        """Whether the step in hand has been refused, or has called for an operator."""
        self.last_run: Run | None = None
        self._use = ModelUse(box.name)

    async def run_steps(self) -> None:
        """Steps until its work is done, it has an order, or the scheduler wants the loop back."""
        box, turn, scheduler = self._box, self.turn, self._resources.scheduler
        services, unread = self._resources.services.for_agents, box.envelopes
        alarms = self._resources.alarms
        (use := self._use).start()
        supervised_submit.set(self._submit_for_seat)
        while True:
            envelope = self.envelope
            if envelope is None:
                if unread and (self._ticked_last or not self.tick_is_due):
                    envelope = self.envelope = box.take()
                else:
                    self.tick_is_due = False
                self._ticked_last = envelope is None
            if envelope is None:
                info = StepInfo(
                    None, self.last_run, is_timed=True, was_put_off=None in self._deferred
                )
            else:
                info = StepInfo(envelope, self.last_run)
            ctx, strays = AgentContext(services, self._proposer, info), RECORDER.stray_calls
            try:
                outcome = await self._step(ctx)
            except QuotaError as refusal:
                if turn is self.turn:
                    self._note_refusal(str(refusal), envelope)
                return
            except UnreachableError as outage:
                await self._retry_later(outage, envelope, turn)
                return
            finally:
                if strays != RECORDER.stray_calls and is_users_code(self._agent):
                    use.has_reasoned = True
                if used := use if use.is_used else None:
                    (use := ModelUse(box.name)).start()
                    self._use = use
                if ctx.uses_memory:
                    await _flush(ctx)
            if turn is not self.turn:
                raise AbandonedError
            if type(outcome) is not Outcome:
                outcome = as_outcome(outcome)
            # The message is done with before its proposal sets out, so no retry can repeat that.
            self.steps += 1
            if envelope:
                self.envelope, self._crashes = None, 0
                self.handled += 1
                if envelope.request and box.name in envelope.request.awaited:
                    envelope.request.decline(box.name, outcome.reason or _NO_REPLY)
            if self._poisoned:  # the fault was the message's, and not the agent's
                self._life.strikes, self._poisoned = max(self._life.strikes - self._poisoned, 0), 0
            key = self._deferred.pop(envelope, None) if self._deferred else None
            asks = outcome.proposal or outcome.workflow
            has_more = asks or outcome.summary or outcome.status != "success"
            self._has_stumbled = False
            if has_more and not await self._follow_up(outcome, envelope, key, used):
                return
            if box.name in alarms.troubled and not self._has_stumbled:
                alarms.note_working(box.name)
            if envelope and envelope.id:
                if turn is not self.turn:
                    return
                envelope.settle()
            turn.beat = self.began = now = monotonic()
            if not unread or self.orders or scheduler.should_yield(turn.priority, now):
                return

    async def call_hook(self, name: str) -> None:
        if not self.has_hook(name):
            return
        hook, turn = getattr(self._agent, name), self.turn
        ctx = AgentContext(self._resources.services.for_agents, self._proposer, StepInfo())
        try:
            is_async = inspect.iscoroutinefunction(hook)
            await (hook(ctx) if is_async else on_worker(lambda: hook(ctx)))
        finally:
            await _flush(ctx)
        if turn is not self.turn:
            raise AbandonedError

    def has_hook(self, name: str) -> bool:
        return getattr(getattr(self._agent, name), "__func__", None) is not getattr(Agent, name)

    def replace_turn(self) -> None:
        """Takes a new turn, so that what still runs can neither beat for it nor be believed."""
        old, self.turn = self.turn, Turn(self._proposer, self.turn.priority, self.turn.workers)
        self.turn.beat, self.turn.preemptions = old.beat, old.preemptions

    def blame_message(self, error: str) -> None:
        if not self.envelope:
            return
        self._crashes += 1
        # Straight after one bad message the next gets one try, so that a few cannot use up all.
        if self._poisoned or self._crashes >= self._life.tries_per_message:
            self._poisoned += self._crashes
            why = Text(
                "it crashed its reader on try {n}, its last: {error}", n=self._crashes, error=error
            )
            kind = type(self.envelope.message).__name__
            self._alarm(Text("a {kind} is set aside, as {why}", kind=kind, why=why), self.envelope)
            self.drop_message(why)

    def decline_requests(self, why: str) -> None:
        """Tells askers not to wait for it. The messages stay, for an operator's restart."""
        for envelope in [self.envelope, *self._box.envelopes.copy()]:
            if envelope and envelope.request:
                envelope.request.decline(self._box.name, why)

    def _note_refusal(self, refusal: str, envelope: Envelope | None) -> None:
        """Notes a quota's refusal, or a run that cannot start, as no crash: no restart helps."""
        self._note_trouble(refusal, envelope)
        self.drop_message(refusal)

    def _note_trouble(self, error: str, envelope: Envelope | None) -> None:
        """Raises an alarm, unless the same one still stands."""
        if self._life.last_error != error or self._box.name not in self._resources.alarms.troubled:
            self._alarm(error, envelope, Cause())
        self._life.last_error, self._has_stumbled = error, True

    async def _retry_later(
        self, outage: UnreachableError, envelope: Envelope | None, turn: Turn
    ) -> None:
        """Puts a step off while a service is away, which is no fault of the agent's."""
        if turn is not self.turn:
            raise AbandonedError
        self._note_trouble(str(outage), envelope)
        self.envelope = envelope
        self.tick_is_due |= envelope is None
        self._deferred.setdefault(envelope, None)
        if self._box.is_closed:
            self.tick_is_due = False
            self.drop_message(str(outage), for_good=False)
            if envelope and envelope.id:  # and no later one overtakes it
                self._resources.services.exchange.detach(self._box, str(outage))
            return
        with no_heartbeat():
            await asyncio.sleep(OUTAGE_PAUSE_SECS)

    def drop_message(self, why: str, *, for_good: bool = True) -> None:
        """Drops the message in hand. Unless `for_good`, a stored one stays for its next reader."""
        if envelope := self.envelope:
            self._deferred.pop(envelope, None)
            if for_good or not envelope.id:
                self._resources.services.exchange.set_aside(self._box, envelope, why)
        self.envelope, self._crashes = None, 0

    async def _follow_up(
        self, outcome: Outcome, envelope: Envelope | None, key: str | None, use: ModelUse | None
    ) -> bool:
        """Acts on an outcome. False means that the step is repeated, which its key makes safe."""
        resources, name = self._resources, self._box.name
        if outcome.summary:
            self.results.note_summary(outcome.summary)
        if outcome.workflow or (outcome.proposal and outcome.proposal.actions()):
            step, turn = as_async_step(self._agent.step), self.turn
            turn.in_run = True
            if envelope and envelope.id:
                key = f"letter {envelope.id} to {name}"
            elif resources.services.leases:
                key = key or f"step {secrets.token_hex(12)}"
            try:
                run = await resources.agent_runs.submit(
                    self._proposer, outcome, step, envelope, key, use
                )
            except EnerosError as refusal:
                if not (key and isinstance(refusal, UnreachableError)):
                    self._note_refusal(str(refusal), envelope)
                    return True
                self.handled -= bool(envelope)
                self._deferred[envelope] = key
                await self._retry_later(refusal, envelope, turn)
                return False
            finally:
                turn.in_run, turn.beat = False, monotonic()
            if run:
                self._report(run, envelope)
        elif outcome.status == "escalated":
            self._has_stumbled = True
            resources.alarms.escalate(name, outcome.reason, envelope, "escalation")
        elif outcome.status != "success":
            self._life.last_error = outcome.reason
        return True

    def _submit_for_seat(self, seat: Proposer, proposal: Proposal) -> Run | None:
        """Runs a seat's proposal from any thread. A stored message gives each proposal once."""
        envelope, key = self.envelope, None
        if envelope and envelope.id:
            digest = text_hash(repr((seat.name, proposal.changes)))[:16]
            key = f"letter {envelope.id} to {self._box.name} seat {digest}"
        with no_heartbeat():
            run = self._resources.agent_runs.submit_for_seat(seat, proposal, key)
        if run:
            call_on_loop(self._resources.loop, self._report, run, envelope)
        return run

    def _report(self, run: Run, envelope: Envelope | None) -> None:
        self.last_run, self.results.latest_run = run, run.id
        self._has_stumbled |= run.status in ("failed", "escalated")
        self.results.note_run(run, envelope)
        if permit := awaited_permit(run):
            self._resources.waiting_runs[run.id] = WaitingRun(self.results, permit, run.status)


async def _flush(ctx: AgentContext) -> None:
    if not ctx.memory.is_flushed:
        with suppress(UnreachableError):  # a window is not worth a step
            await run_brief(ctx.memory.flush)
