"""Keeps generation cheap and in balance, and knows the reserve."""

from functools import partial
from typing import Any

from eneros_llm.agents.base import Agent
from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.agents.remit import beyond_jurisdiction
from eneros_llm.domain import (
    InputError,
    LoadForecastUpdated,
    QueryReserveRequest,
    ReserveOffered,
    Step,
    listed,
)
from eneros_llm.grid import Snapshot
from eneros_llm.pacing import on_worker
from eneros_llm.planning.scheduling.fleet import running_units
from eneros_llm.planning.scheduling.vetting import Standing, gain
from eneros_llm.planning.units import Unit
from eneros_llm.tools.dispatch import dispatch_plan, traded_stores

_GAINS = {
    "solution": "gives the power flow a solution",
    "slack": "eases the slack, which is outside its range",
    "reserve": "adds to the reserve",
    "storage": "keeps the stores to their schedule",
    "cost": "is cheaper",
    "curtailment": "lifts curtailment",
}
_REPORTED = {
    "feasible",
    "demand_mw",
    "curtailed_mw",
    "cost_per_hour",
    "cost_now_per_hour",
    "proposal_cost_per_hour",
    "marginal_price",
}
_COMMITMENT = {"feasible", "cost", "gap_percent", "starts", "stops"}
_DAY_SECS = 24 * 3600
_STORE_MOVES = 0.01
"""Of its power."""


class DispatchAgent(Agent):
    priority = 50
    authority = "operator"
    interval = 300.0
    subscribes = (LoadForecastUpdated, QueryReserveRequest)
    role = "Schedules generation: the cheapest dispatch, its marginal price, reserve, unit starts."
    tools = ("economic_dispatch", "unit_commitment", "query_reserve")

    async def step(self, ctx: AgentContext) -> Outcome:
        """Answer a request for reserve, or else dispatch. Once a day, report the commitment."""
        try:
            if isinstance(ctx.message, QueryReserveRequest):
                return await _offer_reserve(ctx)
            return await on_worker(partial(_dispatch_unless_unchanged, ctx))
        except InputError as error:
            return Outcome(summary=f"There is no dispatch. {error}", reason=str(error))


async def _offer_reserve(ctx: AgentContext) -> Outcome:
    report = await ctx.acall("query_reserve", within_minutes=ctx.message.within_minutes)
    others = beyond_jurisdiction(ctx)
    own = [each for each in report.units if each.unit not in others]
    offer = ReserveOffered(
        up_mw={each.unit: each.up_mw for each in own if each.up_mw},
        down_mw={each.unit: each.down_mw for each in own if each.down_mw},
        unlimited=tuple(ref for ref in report.unlimited if ref not in others),
    )
    ctx.reply(offer)
    up, down = sum(offer.up_mw.values()), sum(offer.down_mw.values())
    unlimited = f", and no stated limit on {listed(offer.unlimited, 3)}" * bool(offer.unlimited)
    return Outcome(summary=f"Offered {up:.3f} MW up and {down:.3f} MW down{unlimited}.")


def _dispatch_unless_unchanged(ctx: AgentContext) -> Outcome:
    """A timed step that finds the grid and the hour as the last one left them repeats its word."""
    moment = [ctx.snapshot.revision, f"{ctx.plant_time:%Y-%m-%d %H}"]
    last = next(iter(ctx.memory.last_n(1)), None)
    if ctx.message is None and isinstance(last, dict) and last.get("at") == moment:
        return Outcome(**last["outcome"])
    units = running_units(ctx.snapshot)
    said, proposal = _dispatch(ctx, units)
    if not proposal:
        ctx.memory.push({"at": moment, "outcome": said})
    if _commitment_is_due(ctx, units):
        commitment = ctx.call("unit_commitment")
        ctx.shared.insert(_committed(ctx), ctx.plant_time.timestamp())
        report = said["report"] | {"commitment": commitment.model_dump(include=_COMMITMENT)}
        said = said | {
            "summary": f"{said['summary']}\nDay ahead: {commitment.summary}",
            "report": report,
        }
    if not proposal:
        return Outcome(**said)
    return Outcome(**said, proposal={"changes": proposal, "reason": said["summary"].split("\n")[0]})


def _dispatch(ctx: AgentContext, units: list[Unit]) -> tuple[dict[str, Any], Step]:
    """What to say, as an outcome's fields, and what to propose."""
    grid, held = ctx.snapshot, {*beyond_jurisdiction(ctx), *traded_stores(ctx)}
    now = Standing.of(grid, ctx.settings)
    if now and now.leaves_nothing_to_gain:
        summary = (
            "The units have no costs in poly_cost or pwl_cost, so there is no cheaper dispatch. "
            "The slack is in range, the reserve is met and nothing is curtailed."
        )
        return {"summary": summary, "report": {"proposed": False}}, ()
    plan, why = dispatch_plan(ctx, held=held), ""
    step: Step = ()
    if changes := plan.proposal.changes:
        # The plan is at a safe point already, so the dry run is kept for one that is worth it.
        then = Standing.of(grid.apply(changes), ctx.settings)
        better = gain(now, then, stores_move=_stores_move(grid, units, changes))
        why = "Nothing is proposed, as the grid would be no better for it."
        if better and (verdict := ctx.validate_or_project(changes)).decision == "accepted":
            step, why = changes, f"It is proposed, as it {_GAINS[better]}."
        elif better:
            why = (
                f"Nothing is proposed, as the gate would not pass it: {listed(verdict.reasons, 2)}."
            )
    return {
        "summary": f"{plan.summary} {why or 'Nothing is proposed.'}",
        "report": plan.model_dump(mode="json", include=_REPORTED) | {"proposed": bool(step)},
        "reason": plan.failure or "",
    }, step


def _stores_move(grid: Snapshot, units: list[Unit], changes: Step) -> bool:
    settings = {change.ref: change.value for change in changes}
    return any(unit.cost for unit in units) and any(
        abs(p_mw - unit.p_mw)
        > _STORE_MOVES * min(unit.max_mw - unit.min_mw, grid.value(unit.ref, "max_e_mwh"))
        for unit in units
        if unit.kind == "storage" and unit.ref in settings
        for p_mw in [settings[unit.ref] * unit.per_setpoint]
    )


def _commitment_is_due(ctx: AgentContext, units: list[Unit]) -> bool:
    if not any(unit.kind == "firm" and unit.cost for unit in units):
        return False
    last, now = ctx.shared.get(_committed(ctx)), ctx.plant_time.timestamp()
    return last is None or not 0 <= now - last < _DAY_SECS


def _committed(ctx: AgentContext) -> str:
    return f"{ctx.proposer.name}.committed_at"
