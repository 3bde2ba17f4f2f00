"""The emergency agent's last steps in a recovery: the whole way back, and what is left undone."""

from dataclasses import replace
from typing import Any

import numpy as np

from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.domain import Change, Proposal, Ref, Value, in_order
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import counted, listed
from eneros_llm.planning.control.corrective import plan_remedy
from eneros_llm.planning.recovery.planner import plan_loading, plan_way_back
from eneros_llm.planning.recovery.unfinished import broken_beyond, equipment_left_out, load_left_off
from eneros_llm.planning.recovery.unit_starts import ready_units
from eneros_llm.rules import Band, baseline_band
from eneros_llm.tools.builtin.optimisation.corrective import controls_of, moves

_BEFORE = "_before"


class Before(Value):
    """What the last step needs of the baseline, which is forgotten once all is back."""

    tolerated: tuple[tuple[int, float], ...] = ()
    """The row and the mark of each limit that it had broken."""
    units: tuple[Ref, ...] = ()
    """Those that are to be started."""
    values: tuple[Change, ...] = ()
    """Its cells, if there are such units."""


def as_before(ctx: AgentContext) -> dict[str, Any]:
    """For the first step's report. With no baseline left, the grid's file stands for it."""
    grid, limits = ctx.snapshot, ctx.snapshot.network.limits
    then = grid.baseline or Snapshot.of(grid.network)
    lower, upper = baseline_band(replace(grid, baseline=then))
    marks = np.where(lower < limits.lower, lower, upper)
    rows = np.flatnonzero((lower < limits.lower) | (upper > limits.upper)).tolist()
    units = tuple(unit.ref for unit in ready_units(grid) if unit.kind != "slack")
    values = tuple(c for c in then.as_status().values if c.element != "load") if units else ()
    tolerated = tuple((row, marks[row]) for row in rows)
    return {_BEFORE: Before(tolerated=tolerated, units=units, values=values)}


def way_back(ctx: AgentContext, *, may_trade: bool) -> Outcome:
    plan = plan_way_back(ctx.snapshot, ctx.settings, ctx.proposer, may_trade=may_trade)
    report = {"limited_by": plan.obstacle and plan.obstacle.message}
    if not plan.changes:
        return Outcome(report=report)
    switching = sum(change.is_switching for change in plan.changes)
    setpoints = len(plan.changes) - switching
    summary = (
        f"Bring back what is out: {counted(switching, '{count} operation', '{count} operations')}"
    )
    summary += f" and {counted(setpoints, '{count} setpoint', '{count} setpoints')}."
    summary += " No way keeps every limit, so it is a trade-off." * plan.is_tradeoff
    proposal = Proposal(
        changes=plan.changes,
        allow_outage=plan.is_outage,
        allow_tradeoff=plan.is_tradeoff,
        reason="bring back what is out",
    )
    return Outcome(summary=summary, report=report, proposal=proposal)


def concluded(ctx: AgentContext) -> Outcome:
    first: Any = next((report[_BEFORE] for report in ctx.reports.values() if _BEFORE in report), {})
    before, filed = Before(**first), Snapshot.of(ctx.snapshot.network)
    band, why, then = (
        _tolerated_band(filed, before),
        _what_stopped_it(ctx),
        filed.apply(before.values),
    )
    remedy = plan_remedy(controls_of(ctx), band)
    loading = plan_loading(remedy.after, then, before.units, ctx.settings, ctx.proposer)
    grid = remedy.after.apply(loading)
    left = [
        *equipment_left_out(grid, why),
        *load_left_off(grid, filed, why),
        *broken_beyond(grid, band),
    ]
    lines = [f"To relieve what the fault left: {moves(remedy)[0]}."] if remedy.changes else []
    lines += [f"To load what was restarted: {listed(loading, 3)}."] * bool(loading)
    running = (unit for unit in before.units if grid.value(unit, "in_service"))
    if low := [unit for unit in running if grid.value(unit, "p_mw") < then.value(unit, "p_mw")]:
        lines += [f"Below the output before the trip, as more is not safe yet: {listed(low)}."]
    lines += [f"An operator is needed: {'; '.join(left)}."] * bool(left)
    # A step that failed has skipped those after it, which the operator must hear of in any case.
    has_failed = any(each["status"] in ("failed", "rejected") for each in ctx.reports.values())
    return Outcome(
        status="escalated" if left or has_failed else "success",
        summary="\n".join(lines),
        reason="; ".join(left),
        report={"left": left},
        proposal=Proposal(
            changes=in_order(filter(None, [remedy.changes, loading])),
            reason="relieve what the fault left",
        ),
    )


def _tolerated_band(grid: Snapshot, before: Before) -> Band:
    lower, upper = grid.network.limits.lower.copy(), grid.network.limits.upper.copy()
    for row, mark in before.tolerated:
        lower[row], upper[row] = min(lower[row], mark), max(upper[row], mark)
    return lower, upper


def _what_stopped_it(ctx: AgentContext) -> str | None:
    reports = [*ctx.reports.values()][::-1]
    refusals = (why for each in reports if each["status"] != "success" for why in each["reasons"])
    limits = (each.get("limited_by") for each in reports)
    return next(filter(None, [*refusals, *limits]), None)
