"""The agent that keeps the grid inside its limits, at the least cost."""

from functools import partial

from eneros_llm.agents.base import Agent
from eneros_llm.agents.builtin.common import ROUND_SECS, has_changed, retry_if_changed
from eneros_llm.agents.builtin.recovery import RELIEF_REASON, describe_relief
from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.concurrency import on_worker
from eneros_llm.domain import Change, InputError, Measured, Proposal
from eneros_llm.i18n import Text, joined, listed, text_at
from eneros_llm.planning.assets.costs import cost_per_hour
from eneros_llm.planning.control.corrective import band_before_fault, plan_lifting, plan_relief
from eneros_llm.planning.control.optimal_flow import find_optimum
from eneros_llm.planning.opf.controls import Controls
from eneros_llm.planning.recovery.unfinished import limit_notes, unserved_notes
from eneros_llm.planning.switching.unserved import explain_outages
from eneros_llm.rules import has_collapsed
from eneros_llm.tools import Plan, flow_report
from eneros_llm.tools.builtin.optimisation.corrective import (
    controls_of,
    describe_moves,
    relief_plan,
)
from eneros_llm.tools.builtin.optimisation.optimal_flow import OptimalFlow, optimal_flow
from eneros_llm.tools.builtin.optimisation.remedies import RemedyPlan
from eneros_llm.tools.reports import violations_of

_LEAST_SAVING = 1e-3
"""The setpoints move only if the optimum saves this share of the cost."""
_MOST_REPORTED = 10
_MENU_KEYS = ("actions", "outages", "max_moves")
_WITH_SHEDDING = {"follow_up": "operations allow_shedding=true"}
"""A report names this workflow and input, which can do more about the limits that remain."""


class OptimalAgent(Agent):
    """The agent that moves setpoints to relieve broken limits, and then to lower the cost."""

    priority = 60
    authority = "supervisor"
    interval = ROUND_SECS
    subscribes = (Measured,)
    role = Text(
        "Knows the grid's state: flows, voltages, limits, what-if studies, setpoints and taps."
    )
    tools = (
        "load_flow",
        "check_constraints",
        "query_grid",
        "calculate",
        "element_state",
        "find_elements",
        "list_elements",
        "find_extreme",
        "loaded_above",
        "grid_totals",
        "simulate",
        "what_if_operate",
        "what_if_transfer",
        "what_if_set",
        "what_if_demand",
        "set_value",
        "move_voltage",
        "contingency_analysis",
        "hosting_capacity",
        "explain",
        "reconfigure",
        "optimal_power_flow",
        "relieve_violations",
        "plan_remedy",
    )

    async def step(self, ctx: AgentContext) -> Outcome:
        """Relieve broken limits; with none, lift curtailment, or else move to the least cost.

        If the input has a menu of `actions`, it takes the cheapest remedy on that menu instead.
        """
        if ctx.step_info.is_timed and not has_changed(ctx):
            return Outcome()
        return retry_if_changed(ctx, await on_worker(partial(_optimise, ctx)))

    async def verify(self, ctx: AgentContext) -> Outcome:
        """Relieve what a fault has broken. Escalate what stays broken, and load that stays off."""
        return retry_if_changed(ctx, await on_worker(partial(_verify, ctx)))


def _optimise(ctx: AgentContext) -> Outcome:
    grid = ctx.snapshot
    if ctx.input.get("actions") is not None:
        asked = {key: ctx.input[key] for key in _MENU_KEYS if key in ctx.input}
        return _remedy_outcome(ctx, ctx.call("plan_remedy", **asked))
    if grid.violations or not grid.flow.converged:
        plan = relief_plan(
            ctx, allow_shedding=ctx.input.get("allow_shedding") is True, lifting=True
        )
        if cure := _cure_for_collapse(ctx, plan.changes):
            return _remedy_outcome(ctx, cure)
        figures = plan.model_dump(include={"curtailed_mw", "shed_mw", "shedding_needed_mw"})
        figures |= _WITH_SHEDDING if plan.shedding_needed_mw else {}
        is_plain = plan.cleared and not (plan.shed_mw or plan.curtailed_mw)
        if is_plain and (best := _cheaper_than(controls_of(ctx), plan.cost_per_hour)):
            limit = listed(violations_of(grid), 1)
            summary = Text(
                "To clear what is broken ({limit}): {how}", limit=limit, how=best.summary
            )
            return _outcome(ctx, summary, best.proposal, figures)
        if not plan.changes and (lifting := _lift_curtailment(controls_of(ctx))):
            return _outcome(ctx, plan.summary + " " + lifting.summary, lifting.proposal, figures)
        return _outcome(ctx, plan.summary, plan.proposal, figures)
    controls = controls_of(ctx)
    if lifting := _lift_curtailment(controls):
        return _outcome(ctx, lifting.summary, lifting.proposal)
    if (cost := cost_per_hour(grid)) is None:
        return _outcome(ctx, Text("No known limit is broken, and there are no costs to lower."))
    if not _can_redispatch(controls):
        summary = Text("No known limit is broken, and there is no generator to redispatch.")
        return _outcome(ctx, summary)
    best = _least_cost(controls)
    if best.cost_per_hour is None:
        return _outcome(ctx, Text("No known limit is broken.") + " " + best.summary)
    if cost - best.cost_per_hour <= _LEAST_SAVING * abs(cost):
        summary = Text(
            "No known limit is broken, and {cost:,.2f} per hour is within {gap:.1%} of the least.",
            cost=cost,
            gap=_LEAST_SAVING,
        )
        return _outcome(ctx, summary)
    return _outcome(ctx, best.summary, best.proposal)


def _cure_for_collapse(ctx: AgentContext, relief: tuple[Change, ...]) -> RemedyPlan | None:
    """Returns the moves that give a collapsed grid a solution, if the relief leaves it none."""
    grid = ctx.snapshot
    if not has_collapsed(grid) or grid.apply(relief).held.converged:
        return None
    try:
        cure: RemedyPlan = ctx.call("plan_remedy")
    except InputError:  # the grid offers no menu, and the relief has said why
        return None
    return cure if cure.solvable else None


def _remedy_outcome(ctx: AgentContext, plan: RemedyPlan) -> Outcome:
    figures = plan.model_dump(include={"cost", "proven", "cleared", "shed_mw"})
    return _outcome(ctx, plan.summary, plan.proposal, figures)


def _can_redispatch(controls: Controls) -> bool:
    has_firm_unit = any(each.kind == "firm" for each in controls.active)
    return bool(has_firm_unit or controls.voltages or controls.links)


def _least_cost(controls: Controls) -> OptimalFlow:
    found = find_optimum(controls, "cost", notches=False, generation_only=True)
    return optimal_flow(controls, "cost", found)


def _cheaper_than(controls: Controls, cost: float | None) -> OptimalFlow | None:
    """Returns the optimum, if it is worth taking in place of a relief that costs this much."""
    if cost is None or not _can_redispatch(controls):
        return None
    best = _least_cost(controls)
    if best.cost_per_hour is None or cost - best.cost_per_hour <= _LEAST_SAVING * abs(cost):
        return None
    return best


def _lift_curtailment(controls: Controls) -> Plan | None:
    """Returns the plan that lifts curtailment, if there is room to lift any."""
    if not (lifted := plan_lifting(controls)).changes:
        return None
    return Plan(
        summary=Text("Renewables need less holding back: {moves}.", moves=describe_moves(lifted)),
        proposal=Proposal(changes=lifted.changes, reason=Text("lift curtailment")),
    )


def _outcome(
    ctx: AgentContext,
    summary: str,
    proposal: Proposal | None = None,
    figures: dict[str, object] | None = None,
) -> Outcome:
    grid, changes = ctx.snapshot, proposal.changes if proposal else ()
    after = grid.apply(changes) if changes else grid
    left = violations_of(after)
    report = {
        "changes": len(changes),
        "violations": left[:_MOST_REPORTED],
        "cost_per_hour": cost_per_hour(after),
        **(figures or {}),
    }
    return Outcome(
        summary=summary,
        report=report,
        proposal=proposal if changes else None,
        reason=Text("still broken: {some}", some=listed(left, 3)) if left else "",
    )


def _verify(ctx: AgentContext) -> Outcome:
    remedy = plan_relief(controls_of(ctx), band := band_before_fault(ctx.snapshot))
    grid = remedy.after.solved_afresh()
    flow = flow_report(grid)
    limits = (text_at(report, "limited_by") for report in ctx.reports.values())
    outages = explain_outages(grid, limited_by := next(filter(None, limits), None))
    report = {**flow.model_dump(mode="json", exclude={"summary"}), "outages": outages}
    if not flow.converged:
        return Outcome.fail(flow.summary, report)
    lines = [describe_relief(remedy), flow.summary]
    lines += [
        Text("{mw:.3f} MW is off ({loads}): {why}.", mw=o.mw, loads=listed(o.loads, 5), why=o.why)
        for o in outages
    ]
    lines += [Text("{message}.", message=violation) for violation in flow.violations[:5]]
    if flow.violations:
        report |= _WITH_SHEDDING
        lines += [Text("For more relief, run operations with allow_shedding=true.")]
    is_short = bool(grid.status.lost_units) and not limited_by
    why = Text("the units that are left cannot carry it") if is_short else limited_by
    off = [*unserved_notes(grid, grid.baseline or grid, why)]
    is_amiss = bool(off or limit_notes(grid, band))
    unserved = Text("{mw:.3f} MW is still without supply", mw=grid.unserved_mw)
    left = off or [unserved] * bool(outages)
    left += limit_notes(grid, (grid.network.limits.lower, grid.network.limits.upper))
    return Outcome(
        status="escalated" if is_amiss else "success",
        summary=joined(lines, "\n"),
        report=report,
        reason=joined(left, "; "),
        proposal=Proposal(changes=remedy.changes, reason=RELIEF_REASON) if remedy.changes else None,
    )
