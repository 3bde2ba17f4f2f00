"""The emergency agent's last steps in a recovery: the whole way back, and what is left undone."""

from dataclasses import replace
from typing import Any

import numpy as np

from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.domain import Proposal, counted
from eneros_llm.grid import Snapshot
from eneros_llm.planning.remedies import plan_remedy
from eneros_llm.planning.unfinished import broken_beyond, equipment_left_out, load_left_off
from eneros_llm.planning.way_back import plan_way_back
from eneros_llm.rules import Band, baseline_band
from eneros_llm.tools.remedies import levers_of, moves

_TOLERATED = "_tolerated"


def tolerated(ctx: AgentContext) -> dict[str, Any]:
    """For a report: the row and the band of each limit that was broken before the faults.

    With no baseline left, they are those that the file starts with.
    """
    grid, limits = ctx.snapshot, ctx.snapshot.network.limits
    then = grid.baseline or Snapshot.of(grid.network)
    lower, upper = baseline_band(replace(grid, baseline=then))
    return {
        _TOLERATED: [
            (row, lower[row] if lower[row] < limits.lower[row] else upper[row])
            for row in np.flatnonzero((lower < limits.lower) | (upper > limits.upper))
        ]
    }


def way_back(ctx: AgentContext, *, may_trade: bool) -> Outcome:
    plan = plan_way_back(ctx.snapshot, ctx.settings, ctx.proposer, may_trade=may_trade)
    report = {"limited_by": plan.obstacle and plan.obstacle.message}
    if not plan.changes:
        return Outcome(report=report)
    switching = sum(change.is_switching for change in plan.changes)
    setpoints = len(plan.changes) - switching
    summary = f"Bring back what is out: {counted(switching, 'operation')}"
    summary += f" and {counted(setpoints, 'setpoint')}."
    summary += " No way keeps every limit, so it is a trade-off." * plan.is_tradeoff
    proposal = Proposal(
        changes=plan.changes,
        allow_outage=plan.is_outage,
        allow_tradeoff=plan.is_tradeoff,
        reason="bring back what is out",
    )
    return Outcome(summary=summary, report=report, proposal=proposal)


def concluded(ctx: AgentContext) -> Outcome:
    band, why = _tolerated_band(ctx), _what_stopped_it(ctx)
    remedy = plan_remedy(levers_of(ctx), band)
    grid = remedy.after
    left = [
        *equipment_left_out(grid, why),
        *load_left_off(grid, Snapshot.of(grid.network), why),
        *broken_beyond(grid, band),
    ]
    lines = [f"To relieve what the fault left: {moves(remedy)[0]}."] if remedy.changes else []
    lines += [f"An operator is needed: {'; '.join(left)}."] * bool(left)
    # A step that failed has skipped those after it, which the operator must hear of in any case.
    has_failed = any(each["status"] in ("failed", "rejected") for each in ctx.reports.values())
    return Outcome(
        status="escalated" if left or has_failed else "success",
        summary="\n".join(lines),
        reason="; ".join(left),
        report={"left": left},
        proposal=Proposal(changes=remedy.changes, reason="relieve what the fault left"),
    )


def _tolerated_band(ctx: AgentContext) -> Band:
    limits = ctx.snapshot.network.limits
    lower, upper = limits.lower.copy(), limits.upper.copy()
    for report in ctx.reports.values():
        for row, value in report.get(_TOLERATED, ()):
            lower[row], upper[row] = min(lower[row], value), max(upper[row], value)
    return lower, upper


def _what_stopped_it(ctx: AgentContext) -> str | None:
    reports = [*ctx.reports.values()][::-1]
    refusals = (why for each in reports if each["status"] != "success" for why in each["reasons"])
    limits = (each.get("limited_by") for each in reports)
    return next(filter(None, [*refusals, *limits]), None)
