"""The agent that finds faults, restores supply, sheds load, and brings the grid back to normal."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from eneros_llm.agents.base import Agent
from eneros_llm.agents.builtin.common import ROUND_SECS, has_changed, retry_if_changed
from eneros_llm.agents.builtin.recovery import baseline_report, conclude_recovery, propose_return
from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.concurrency import context_value, current_turn, no_heartbeat, on_worker
from eneros_llm.domain import Measured, Ref, Repaired, Tripped
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text, joined, listed
from eneros_llm.language import parse_text
from eneros_llm.planning.control.load_shedding import shed_mw, shortfall_mw
from eneros_llm.planning.recovery.unit_starts import plan_starts, ready_units
from eneros_llm.tools.builtin.switching.faults import cut_off_by_faults

_ALTERNATIVES = 2
_SELF_HEALING_WORKFLOWS = ("fdir", "chat")


class EmergencyAgent(Agent):
    """The agent that starts `fdir` on a trip and `recover` on a repair, and takes their steps."""

    priority = 100
    authority = "emergency"
    interval = ROUND_SECS
    subscribes = (Tripped, Repaired, Measured)
    role = Text(
        "Handles reported faults, isolation and restoration, shedding, fault levels, and all "
        "opening and closing."
    )
    tools = (
        "report_fault",
        "locate_fault",
        "isolate_fault",
        "restore_supply",
        "operate",
        "transfer",
        "return_to_normal",
        "shed_load",
        "pick_up_load",
        "short_circuit",
    )

    async def step(self, ctx: AgentContext) -> Outcome:
        """Start on a trip or a repair, and finish as the load allows. Else locate the faults."""
        if isinstance(trip := ctx.message, Tripped):
            if trip.workflow in _SELF_HEALING_WORKFLOWS:
                return Outcome()
            summary = Text("{breakers} tripped.", breakers=listed(trip.breakers))
            return Outcome.start("fdir", summary=summary)
        if isinstance(repair := ctx.message, Repaired):
            return Outcome.start("recover", summary=Text("{ref} is repaired.", ref=repair.element))
        if isinstance(ctx.message, Measured):
            return await self._retry(ctx)
        if ctx.step_info.is_timed:
            return (
                Outcome.start("recover") if _is_unfinished(ctx) and has_changed(ctx) else Outcome()
            )
        return Outcome.of(await ctx.acall("locate_fault"))

    async def _retry(self, ctx: AgentContext) -> Outcome:
        if _is_unfinished(ctx):
            return Outcome.start("recover")
        with _as_routine():
            grid = ctx.snapshot
        if _lacks_generation(grid) or cut_off_by_faults(grid):
            outcome = await self._restoration(ctx)
            return outcome if outcome.proposal and outcome.proposal.changes else Outcome()
        return Outcome()

    async def normalise(self, ctx: AgentContext) -> Outcome:
        plan, status = await ctx.acall("return_to_normal"), ctx.snapshot.status
        # While a fault, a tag or a stuck switch stands, its own end brings the next try.
        waits = status.trips or status.reported or ctx.snapshot.locked
        outcome = _record(ctx, Outcome.of(plan), unfinished=bool(plan.kept and not waits))
        return replace(
            outcome, report=outcome.report | await on_worker(lambda: baseline_report(ctx))
        )

    async def resupply(self, ctx: AgentContext) -> Outcome:
        """Restore, but shed nothing while a repaired unit waits to cover what is short."""
        if await on_worker(lambda: ready_units(ctx.snapshot) and _lacks_generation(ctx.snapshot)):
            return Outcome(summary=Text("A repaired unit comes first, before any load is shed."))
        return await self.restore(ctx)

    async def restart(self, ctx: AgentContext) -> Outcome:
        """Switch repaired units on again: at their old output if that is safe, else their least."""
        units = ready_units(ctx.snapshot)
        changes = await on_worker(lambda: plan_starts(ctx.snapshot, ctx.settings))
        started = [change.ref for change in changes if change.is_switching]
        left = [unit.ref for unit in units if unit.ref not in started]
        said = [Text("Switch on {units}.", units=listed(started))] * bool(started)
        said += [Text("{units} cannot be switched on safely yet.", units=listed(left))] * bool(left)
        return _record(ctx, Outcome.propose(changes, summary=joined(said)), unfinished=bool(left))

    async def make_room(self, ctx: AgentContext) -> Outcome:
        """Bring back what is still out, with the setpoints that make room for it."""
        return await on_worker(lambda: propose_return(ctx, may_trade=False))

    async def trade_off(self, ctx: AgentContext) -> Outcome:
        """Where nothing else has worked, ask a supervisor to let a limit be passed."""
        return await on_worker(lambda: propose_return(ctx, may_trade=True))

    async def conclude(self, ctx: AgentContext) -> Outcome:
        """Relieve the limits that are left broken, and escalate whatever is not back."""
        outcome = await on_worker(lambda: conclude_recovery(ctx))
        waits = ctx.snapshot.faulted or ctx.snapshot.locked
        is_shed = bool(shed_mw(ctx.snapshot))
        is_unfinished = outcome.status == "escalated" and (is_shed or not waits)
        return _record(ctx, outcome, unfinished=is_unfinished)

    async def pick_up(self, ctx: AgentContext) -> Outcome:
        plan = await ctx.acall("pick_up_load")
        return _record(ctx, Outcome.of(plan), unfinished=plan.still_shed_mw > 0)

    async def restore(self, ctx: AgentContext) -> Outcome:
        """Feed what a fault cut off or, after the loss of a unit, cover what is short."""
        return retry_if_changed(ctx, await self._restoration(ctx))

    async def _restoration(self, ctx: AgentContext) -> Outcome:
        if await on_worker(lambda: _lacks_generation(ctx.snapshot)):
            return Outcome.of(await ctx.acall("shed_load"))
        doubted = await on_worker(lambda: _suspect_switches(ctx))
        alternatives = _ALTERNATIVES if ctx.settings.llm.advise else 0
        plan = await ctx.acall(
            "restore_supply", tripped_only=True, avoid=[*doubted], alternatives=alternatives
        )
        outcome = Outcome.of(plan)
        if doubted and plan.proposal.changes:
            cases = listed((Text("{ref} (case {n})", ref=s, n=n) for s, n in doubted.items()), 4)
            note = Text("Avoided where possible, having failed to move before: {refs}.", refs=cases)
            outcome = replace(outcome, summary=outcome.summary + " " + note)
        if not (ctx.settings.llm.advise and plan.proposal.changes):
            return outcome
        # The model may trade operations against margins, but not customers or doubted switches.
        risky = doubted.keys() - {change.ref for change in plan.proposal.changes}
        equals = [
            other.proposal
            for other in plan.alternatives
            if other.restored_mw >= plan.restored_mw
            and risky.isdisjoint(c.ref for c in other.proposal.changes)
        ]
        proposal = await ctx.choose([plan.proposal, *equals], "Restore supply after a fault.")
        return replace(outcome, proposal=proposal)


@contextmanager
def _as_routine() -> Iterator[None]:
    """Reads as any other agent would. At this one's priority, each read pauses all the others."""
    with no_heartbeat(), context_value(current_turn, None):
        yield


def _record(ctx: AgentContext, outcome: Outcome, *, unfinished: bool) -> Outcome:
    """Notes whether work is left, in the report and in memory, which outlives the process."""
    ctx.memory.push(report := {"unfinished": unfinished})
    return replace(outcome, report=outcome.report | report)


def _is_unfinished(ctx: AgentContext) -> bool:
    """Tells whether the last recovery left work undone, going by the latest step that says."""
    if last := ctx.last_run:
        notes = [*last.reports.values()] if last.workflow == "recover" else []
        if notes and last.status in ("awaiting_approval", "instructed"):
            return True
    else:
        with _as_routine():
            notes = ctx.memory.last_n(1)
    said = [note["unfinished"] for note in notes if isinstance(note, dict) and "unfinished" in note]
    return bool(said and said[-1])


def _lacks_generation(grid: Snapshot) -> bool:
    """Tells whether a unit has tripped, and the infeeds cannot make up for it."""
    return bool(grid.status.tripped_units and (not grid.flow.converged or shortfall_mw(grid)))


def _suspect_switches(ctx: AgentContext) -> dict[Ref, int]:
    """Returns the switches that memory says have failed to move, each with its case."""
    network = ctx.snapshot.network
    doubted: dict[Ref, int] = {}
    for case in ctx.memory.shared.warnings():
        named = parse_text(str(case.metadata.get("stuck", case.summary)), network).elements
        doubted |= {ref: case.id for ref in named if ref in network.wiring.kinds}
    return doubted
