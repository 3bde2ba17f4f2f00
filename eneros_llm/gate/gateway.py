"""The only writer to the plant. It believes the ledger, and nothing that a caller tells it."""

import threading
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from eneros_llm.concurrency import EMERGENCY_PRIORITY, Clock, right_of_way, uninterrupted
from eneros_llm.domain import (
    CREW_AT_WORK,
    PROTECTION,
    EntryKind,
    InputError,
    Measurement,
    Message,
    Operated,
    PlantState,
    Proposal,
    Ref,
    Scenario,
    Stuck,
    Tag,
    Verdict,
    Violation,
    scaled_among,
)
from eneros_llm.gate.plant_time import PlantTime
from eneros_llm.grid import Network, Snapshot
from eneros_llm.i18n import Text, listed
from eneros_llm.ledger import Ledger, Permit, Place, Transaction
from eneros_llm.plant import simulated as plant

Listener = Callable[[Message], None]
Advance = Callable[..., PlantState]
"""Takes what `Transaction.advance` does, and returns the state as it was stored."""

_PLANT = "plant"

UNDER_WAY = EMERGENCY_PRIORITY - 1
"""The least priority of an order that is half done."""


class Gateway:
    def __init__(self, network: Network, ledger: Ledger, clock: Clock) -> None:
        self.network, self.ledger, self._time = network, ledger, PlantTime(clock)
        self._latest: tuple[PlantState, Snapshot] | None = None
        self._retelling, self._recalled = plant.PlantHistory(network), PlantState()
        # Keeps this process's permits from cutting into each other. Safety does not rest on it.
        self._executing = threading.Lock()
        self.on_event: list[Callable[[], None]] = []
        """Called once a trip, a repair or a measurement in this process is on the record."""

    def snapshot(self, *, with_hidden_faults: bool = False) -> Snapshot:
        """The grid now. Only the gate is told of faults that the indicators failed to show."""
        with self.ledger.transaction(write=False) as tx:
            if not self._latest or self._latest[1].revision != tx.revision():
                state = tx.plant()
                self._latest = state, Snapshot.of(self.network, state.status)
            state, grid = self._latest
        if state.status.ramps or self.network.stores:
            later, stopped = plant.elapse(self.network, state, self._time.since(state)[0])
            if stopped:
                with self.ledger.transaction() as tx:
                    self._open(tx)
                return self.snapshot(with_hidden_faults=with_hidden_faults)
            if later.status != state.status:
                grid = grid.apply(set(later.status.values) - set(state.status.values))
                grid = grid.noting(values=later.status.values, ramps=later.status.ramps)
        if with_hidden_faults:
            return replace(grid, faulted=grid.faulted | {fault.element for fault in state.faults})
        return grid

    def _open(self, tx: Transaction) -> tuple[PlantState, Advance]:
        """The plant as it is by the site's clock, and the way to store its next revision."""
        state = tx.plant()
        hours, now = self._time.since(state)
        state, stopped = plant.elapse(self.network, state, hours)
        is_timed = bool(self.network.stores or state.status.ramps)

        def advance(
            following: PlantState, kind: EntryKind, actor: str, run: str | None, **detail: object
        ) -> PlantState:
            nonlocal hours
            if is_timed or following.status.ramps:
                following = self._time.stamped(following, now)
                detail["hours"], hours = hours, 0.0
            tx.advance(following, kind, actor, run, **detail)
            return following

        if stopped:
            state = advance(
                plant.advanced(state), "exhausted", _PLANT, None, stores=[*map(str, stopped)]
            )
        return state, advance

    def execute(self, permit_id: str, place: Place, tell: Listener) -> Permit | None:
        """Carry a permit out as far as it goes, and return it as its own receipt.

        A permit that has run returns the same receipt again. None means that there is no such
        permit for this place.
        """
        with uninterrupted(), self._executing:
            while True:
                with self.ledger.transaction() as tx:
                    permit = tx.permit(permit_id)
                    if not permit or permit.place != place or permit.state == "waiting":
                        why = Text("no cleared permit of this step has that id")
                        tx.record("refused", place.node, place.run, permit=permit_id, why=why)
                        return None
                    if permit.state == "executed":
                        tx.precedence.give_up(place.run)
                    if permit.state != "cleared":
                        return permit
                    message = self._take_step(tx, permit)
                self._announce(message, tell)

    def _announce(self, message: Message | None, tell: Listener) -> None:
        if isinstance(message, Operated) and message.agent == PROTECTION:
            self._call_listeners()
        if message:
            tell(message)

    def _call_listeners(self) -> None:
        for listener in [*self.on_event]:
            listener()

    def _take_step(self, tx: Transaction, permit: Permit) -> Message | None:
        """Claim the next step, move the grid and write the audit, all in the one transaction."""
        (state, advance), run, steps = self._open(tx), permit.place.run, permit.verdict.steps
        if state.status.revision != permit.revision:
            close_permit(tx, permit, "stale", Text("the grid changed after it was issued"))
            return None
        if not permit.done and datetime.now(UTC) > permit.expires:
            close_permit(tx, permit, "stale", Text("it expired"))
            return None
        if not permit.done and tx.precedence.is_against(run, permit.priority):
            close_permit(tx, permit, "stale", Text("another order had precedence"))
            return None
        if fault := permit.asked.reported_fault:
            tx.put_permit(permit.model_copy(update={"state": "executed"}))
            return self._suffer(tx, Scenario(fault=fault), run, "operator")
        if permit.done == len(steps):
            if tags := [tag.model_copy(update={"by": permit.agent}) for tag in permit.asked.tags]:
                state = plant.hang_tags(state, tags)
                advance(state, "tagged", permit.agent, run, permit=permit.id, tags=tags)
            tx.put_permit(permit.model_copy(update={"state": "executed"}))
            return None
        step, done = steps[permit.done], permit.done + 1
        state, stuck = plant.operate(self.network, state, step)
        if stuck:
            advance(state, "stuck", permit.agent, run, permit=permit.id, device=str(stuck))
            close_permit(tx, permit, "stuck", Text("{device} did not move", device=stuck))
            return Stuck(device=stuck)
        cleared = permit.cleared if done == len(steps) else ()
        state = plant.marked(state, permit.marks.get(done, ()), cleared)
        scaled = scaled_among(step, permit.verdict.scaled_changes)
        made = {"changes": step} | ({"scaled_changes": scaled} if scaled else {})
        advance(state, "executed", permit.agent, run, permit=permit.id, **made)
        progress: dict[str, object] = {"done": done, "revision": state.status.revision}
        if done == len(steps) and not permit.asked.tags:
            progress["state"] = "executed"
        tx.put_permit(permit.model_copy(update=progress))
        if done < len(steps):
            tx.precedence.take(run, max(permit.priority, UNDER_WAY))
        return Operated(agent=permit.agent, margins=permit.verdict.margins[done], **made)

    # The world's events: audited and not projected. Agents and tools never hold a Gateway.

    def check_scenario(self, scenario: Scenario) -> None:
        plant.check_scenario(self.network, scenario)

    def suffer(self, scenario: Scenario, run: str | None, by: str, tell: Listener) -> None:
        """Let a scenario befall the plant, once for each run however often it is replayed."""
        with right_of_way():
            self.check_scenario(scenario)
            with self.ledger.transaction() as tx:
                if run and tx.entries(run, kinds=["scenario"]):
                    return
                message = self._suffer(tx, scenario, run, by)
            self._announce(message, tell)

    def foresee(self, report: Proposal) -> Verdict:
        """What a reported fault would trip. Whoever reports it, it always needs an operator."""
        scenario = Scenario(fault=report.reported_fault)
        try:
            self.check_scenario(scenario)
            if report.changes or report.tags:
                raise InputError("A fault is reported by itself, with no changes beside it.")
        except InputError as error:
            return Verdict(
                decision="rejected", violations=(Violation(rule="error", message=str(error)),)
            )
        with self.ledger.transaction(write=False) as tx:
            before = tx.plant()
        after, trip = plant.suffer(self.network, before, scenario)
        return Verdict(
            decision="accepted",
            margins=tuple(
                Snapshot.of(self.network, each.status).margins for each in (before, after)
            ),
            approval_reasons=(Text("a reported fault is confirmed before anything trips"),),
            notes=(Text("protection would {trip}", trip=listed(trip) or Text("trip nothing")),),
        )

    def _suffer(
        self, tx: Transaction, scenario: Scenario, run: str | None, by: str
    ) -> Operated | None:
        state, advance = self._open(tx)
        state, trip = plant.suffer(self.network, state, scenario)
        advance(state, "scenario", by, run, scenario=scenario)
        if not trip:
            return None
        tx.record("executed", PROTECTION, run, changes=trip)
        return Operated(
            agent=PROTECTION, changes=trip, margins=Snapshot.of(self.network, state.status).margins
        )

    def repair(self, elements: list[Ref], by: str) -> None:
        self._clear(elements, plant.repair, "repaired", by)
        self._call_listeners()

    def finish_work(self, element: Ref, by: str) -> None:
        """A repair, after which the crew lifts its own tags from the zones that are now sound."""
        with self.ledger.transaction() as tx:
            state, advance = self._open(tx)
            state = advance(
                plant.repair(state, element), "repaired", by, None, element=str(element)
            )
            tags, faulted = state.status.tags, Snapshot.of(self.network, state.status).faulted
            others = {tag.element for tag in tags if tag.reason != CREW_AT_WORK}
            for done in sorted({tag.element for tag in tags} - others - faulted):
                state = advance(
                    plant.lift_tags(state, done), "untagged", by, None, element=str(done)
                )
        self._call_listeners()

    def measure(self, measurement: Measurement, by: str) -> None:
        """The audit has only its time: the loads follow from that and the profiles."""
        with self.ledger.transaction() as tx:
            state, advance = self._open(tx)
            state = plant.measure(self.network, state, measurement)
            advance(state, "measured", by, None, at=measurement.time)
        self._call_listeners()

    def untended(self) -> plant.BaselinePlant:
        """A copy of the plant as it is now, which is stored nowhere."""
        with self.ledger.transaction(write=False) as tx:
            return plant.BaselinePlant(self.network, tx.plant())

    def recall(self, revision: int) -> plant.BaselinePlant:
        """A copy of the plant as it was at a revision."""
        with self.ledger.transaction(write=False) as tx:
            known = tx.milestone(revision)
            if known.status.revision <= (recalled := self._recalled).status.revision <= revision:
                known = recalled
            entries = tx.entries_between(known.status.revision + 1, revision)
        self._recalled = state = self._retelling.after(known, entries)
        return plant.BaselinePlant(self.network, state)

    def untag(self, elements: list[Ref], by: str) -> None:
        self._clear(elements, plant.lift_tags, "untagged", by)

    def _clear(
        self,
        elements: list[Ref],
        clear: Callable[[PlantState, Ref], PlantState],
        kind: EntryKind,
        by: str,
    ) -> None:
        with self.ledger.transaction() as tx:
            state, advance = self._open(tx)
            for element in elements:
                self.network.require(element)
                state = advance(clear(state, element), kind, by, None, element=str(element))

    def tag(self, tag: Tag) -> None:
        self.network.require(tag.element)
        with self.ledger.transaction() as tx:
            state, advance = self._open(tx)
            advance(plant.hang_tags(state, [tag]), "tagged", tag.by, None, tags=[tag])


def close_permit(
    tx: Transaction, permit: Permit, state: Literal["stale", "stuck", "withdrawn"], why: str
) -> None:
    tx.put_permit(permit.model_copy(update={"state": state, "note": why}))
    tx.record("lapsed", permit.agent, permit.place.run, permit=permit.id, why=why)
