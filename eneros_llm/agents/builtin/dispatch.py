"""The agent that keeps generation cheap and in balance, and knows the reserve."""

from dataclasses import replace
from functools import partial

from eneros_llm.agents.base import Agent
from eneros_llm.agents.builtin.common import beyond_jurisdiction
from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.concurrency import on_worker
from eneros_llm.domain import (
    InputError,
    LoadForecastUpdated,
    Proposal,
    QueryReserveRequest,
    ReserveOffered,
    Step,
)
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text, as_sentence, listed, term, text_at, with_chinese
from eneros_llm.planning.assets.units import Unit
from eneros_llm.planning.scheduling.gate_check import Feasibility, main_gain
from eneros_llm.planning.scheduling.model.fleet import running_units
from eneros_llm.tools.builtin.scheduling.commitment import CommitmentReport, commitment_report
from eneros_llm.tools.builtin.scheduling.dispatch import dispatch_plan

_GAINS = {
    "solution": term("gain", "gives the power flow a solution"),
    "slack": term("gain", "eases the slack, which is outside its range"),
    "reserve": term("gain", "adds to the reserve"),
    "storage": term("gain", "keeps the stores to their schedule"),
    "cost": term("gain", "is cheaper"),
    "curtailment": term("gain", "lifts curtailment"),
}
_REPORTED_FIELDS = {
    "feasible",
    "demand_mw",
    "curtailed_mw",
    "cost_per_hour",
    "cost_before_per_hour",
    "proposal_cost_per_hour",
    "marginal_price",
}
_CACHED_FIELDS = ("summary", "report", "reason")
_COMMITMENT_FIELDS = {"feasible", "cost", "gap_percent", "starts", "stops"}
_NOTHING_TO_GAIN = Text(
    "The units have no costs in poly_cost or pwl_cost, so there is no cheaper dispatch. "
    "The slack is in range, the reserve is met and nothing is curtailed."
)
_ROUGH_GAP_PERCENT = 1
_ROUGH_SECS = 10
_DAY_SECS = 24 * 3600
_LEAST_MOVE_SHARE = 0.01
"""A store counts as moved if its output changes by this share of its power."""


class DispatchAgent(Agent):
    """The agent that proposes the cheapest safe dispatch, and offers its units' reserve."""

    priority = 50
    authority = "operator"
    interval = 300.0
    subscribes = (LoadForecastUpdated, QueryReserveRequest)
    role = Text(
        "Schedules generation: the cheapest dispatch, its marginal price, reserve, unit starts."
    )
    tools = ("economic_dispatch", "unit_commitment", "query_reserve")

    async def step(self, ctx: AgentContext) -> Outcome:
        """Answer a request for reserve, or else dispatch. Once a day, report the commitment."""
        try:
            if isinstance(ctx.message, QueryReserveRequest):
                return await _offer_reserve(ctx)
            return await on_worker(partial(_cycle, ctx))
        except InputError as error:
            summary = Text("There is no dispatch. {why}", why=error)
            return Outcome(summary=summary, reason=str(error))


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
    said = Text("Offered {up:.3f} MW up and {down:.3f} MW down", up=up, down=down)
    if units := listed(offer.unlimited, 3):
        said = Text("{offer}, and no stated limit on {units}", offer=said, units=units)
    return Outcome(summary=as_sentence(said))


def _cycle(ctx: AgentContext) -> Outcome:
    """Dispatches, or repeats the last report if a timed step finds the same grid and hour."""
    situation = [ctx.snapshot.revision, f"{ctx.plant_time:%Y-%m-%d %H}"]
    last = next(iter(ctx.memory.last_n(1)), None)
    if ctx.message is None and isinstance(last, dict) and last.get("at") == situation:
        return Outcome(**{key: text_at(last, key) for key in _CACHED_FIELDS})
    units = running_units(ctx.snapshot)
    outcome = _dispatch(ctx, units)
    if not outcome.proposal:
        said = {key: getattr(outcome, key) for key in _CACHED_FIELDS}
        ctx.memory.push(with_chinese({"at": situation, **said}))
    if not (commitment := _day_ahead(ctx, units)):
        return outcome
    return replace(
        outcome,
        summary=outcome.summary + "\n" + Text("Day ahead: {plan}", plan=commitment.summary),
        report=outcome.report | {"commitment": commitment.model_dump(include=_COMMITMENT_FIELDS)},
    )


def _dispatch(ctx: AgentContext, units: list[Unit]) -> Outcome:
    grid, now = ctx.snapshot, Feasibility.of(ctx.snapshot, ctx.settings)
    if now and now.leaves_nothing_to_gain:
        return Outcome(summary=_NOTHING_TO_GAIN, report={"proposed": False})
    plan = dispatch_plan(ctx, held=beyond_jurisdiction(ctx))
    proposal, why = None, Text("Nothing is proposed.")
    if changes := plan.proposal.changes:
        # The plan is at the gate's nearest safe point, so the dry run is kept for one worth making.
        then = Feasibility.of(grid.apply(changes), ctx.settings)
        if not (better := main_gain(now, then, stores_move=_moves_a_store(grid, units, changes))):
            why = Text("Nothing is proposed, as the grid would be no better for it.")
        elif (verdict := ctx.validate_or_project(changes)).decision != "accepted":
            reasons = listed(verdict.reasons, 2)
            why = Text("Nothing is proposed, as the gate objects: {reasons}.", reasons=reasons)
        else:
            why = Text("It is proposed, as it {gain}.", gain=_GAINS[better])
            reason = Text("The dispatch {gain}.", gain=_GAINS[better])
            proposal = Proposal(changes=changes, reason=reason)
    return Outcome(
        summary=plan.summary + " " + why,
        report=plan.model_dump(mode="json", include=_REPORTED_FIELDS)
        | {"proposed": bool(proposal)},
        proposal=proposal,
        reason=plan.failure or "",
    )


def _moves_a_store(grid: Snapshot, units: list[Unit], changes: Step) -> bool:
    stores = {unit.ref: unit for unit in units if unit.kind == "storage"}
    return any(unit.cost for unit in units) and any(
        abs(change.value * unit.per_setpoint - unit.p_mw)
        > _LEAST_MOVE_SHARE * min(unit.max_mw - unit.min_mw, grid.value(unit.ref, "max_e_mwh"))
        for change in changes
        if (unit := stores.get(change.ref))
    )


def _day_ahead(ctx: AgentContext, units: list[Unit]) -> CommitmentReport | None:
    """Commits the units once a day. The search is rougher than the tool's, as the cycle waits."""
    if not any(unit.kind == "firm" and unit.cost for unit in units):
        return None
    key, now = f"{ctx.proposer.name}.committed_at", ctx.plant_time.timestamp()
    if (last := ctx.shared.get(key)) is not None and 0 <= now - last < _DAY_SECS:
        return None
    ctx.shared.insert(key, now)
    own = ctx.settings.dispatch
    rough = {
        "gap_percent": max(own.gap_percent, _ROUGH_GAP_PERCENT),
        "time_limit_secs": min(own.time_limit_secs, _ROUGH_SECS),
    }
    settings = ctx.settings.model_copy(update={"dispatch": own.model_copy(update=rough)})
    return commitment_report(ctx, settings)
