"""Follows the orders that people carry out, by what telemetry reports of the grid."""

from typing import Literal

from eneros_llm.domain import Change, PlantState, Proposer, Step
from eneros_llm.gate.approvals import changes_for_the_worse
from eneros_llm.gate.gateway import Advance, Gateway, close_permit
from eneros_llm.gate.judge import judge
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text, listed
from eneros_llm.ledger import Permit, Transaction
from eneros_llm.plant.reported import Work, cell_name, is_reached


def work_behind(tx: Transaction, reported: Step) -> Work:
    """Finds the planned outages whose instructions ask for a change of the cells reported."""
    cells, work = set(map(cell_name, reported)), dict[str, list[str]]()
    for permit in tx.instructed_permits() if reported else ():
        for cell in sorted(cells.intersection(map(cell_name, permit.remaining))):
            for tag in permit.asked.tags:
                work.setdefault(cell, []).append(str(tag.element))
    return work


def confirm_steps(
    gateway: Gateway, tx: Transaction, state: PlantState, advance: Advance
) -> tuple[PlantState, Step]:
    """Ticks off each next step that the state shows, and returns the changes of those."""
    confirmed: Step = ()
    for permit in tx.instructed_permits():
        grid, steps, done = (
            Snapshot.of(gateway.network, state.status),
            permit.verdict.steps,
            permit.done,
        )
        while done < len(steps) and all(_is_made(grid, change) for change in steps[done]):
            tx.record(
                "confirmed", permit.agent, permit.place.run, permit=permit.id, changes=steps[done]
            )
            confirmed, done = confirmed + steps[done], done + 1
        progress = {"done": done, "revision": permit.revision + done - permit.done}
        if done < len(steps):
            tx.put_permit(permit.model_copy(update=progress))
        elif permit.asked.earths:  # the gate must first see that the plant is dead as it stands
            close_permit(
                tx,
                permit.model_copy(update=progress),
                "stale",
                Text("the grid changed after it was issued"),
            )
        else:
            state = gateway.finish(tx, permit.model_copy(update=progress), state, advance)
    return state, confirmed


def _is_made(grid: Snapshot, change: Change) -> bool:
    return is_reached(change, grid.value(change.ref, change.field, 0))


def review(gateway: Gateway) -> None:
    """Judges what is left of each instruction on the grid as it is, and withdraws an unsafe one."""
    with gateway.ledger.transaction(write=False) as tx:
        permits = tx.instructed_permits()
    for permit in permits:
        if (grid := gateway.snapshot()).revision == permit.reviewed:
            continue
        stuck = sorted(grid.status.stuck.intersection(change.ref for change in permit.remaining))
        why = (
            Text("{device} did not move", device=listed(stuck))
            if stuck
            else _objection(gateway, grid, permit)
        )
        with gateway.ledger.transaction() as tx:
            if tx.permit(permit.id) != permit:
                continue  # another process has moved it on, and reviews it in turn
            if not why:
                tx.put_permit(permit.model_copy(update={"reviewed": grid.revision}))
            else:
                stop(tx, permit, "stuck" if stuck else "stale", why)


def stop(
    tx: Transaction, permit: Permit, state: Literal["stale", "stuck", "withdrawn"], why: str
) -> None:
    """Ends an instruction, and raises the alarm by which the people at work hear of it."""
    close_permit(tx, permit, state, why)
    text = Text("Stop the instruction {id}: {why}.", id=permit.id, why=why)
    if permit.done in permit.strands:
        text += " " + Text(
            "It cannot rest here. To undo it: {changes}.", changes=listed(permit.undo_changes)
        )
    tx.record("alarm", permit.agent, permit.place.run, text=text)


def _objection(gateway: Gateway, grid: Snapshot, permit: Permit) -> str | None:
    rest = permit.asked.model_copy(update={"changes": permit.remaining})
    issued = Proposer(name=permit.agent, authority="supervisor")  # its authority was checked then
    return next(changes_for_the_worse(permit, judge(grid, rest, issued, gateway.safety)), None)
