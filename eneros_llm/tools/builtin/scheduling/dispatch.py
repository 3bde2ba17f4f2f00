"""The tool that shares the demand among the units."""

import math
from collections.abc import Collection, Iterator
from functools import partial
from typing import Annotated

from pydantic import Field

from eneros_llm.config import Settings
from eneros_llm.domain import Proposal, Ref, Step, Value, Violation
from eneros_llm.gate.judge import MAX_VIOLATIONS
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text, as_sentence, joined, listed
from eneros_llm.planning.assets.costs import cost_per_hour
from eneros_llm.planning.scheduling.dispatch import Dispatch, plan_dispatch
from eneros_llm.planning.scheduling.gate_check import (
    Feasibility,
    GateCheck,
    check_with_gate,
    main_gain,
)
from eneros_llm.planning.scheduling.islands import with_demand
from eneros_llm.planning.scheduling.model.problem import NoScheduleError
from eneros_llm.planning.scheduling.shortfalls import Shortfall
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.outlook import describe_histories, forecast_hours
from eneros_llm.tools.reports import (
    UNSOLVED_LOSSES,
    Plan,
    describe_assumptions,
    describe_shortfalls,
    format_mw,
)

_MOST_NAMED = 4


class Output(Value):
    unit: Ref
    p_mw: float
    """Into the grid, so that a store which charges has less than 0."""
    now_mw: float


class DispatchPlan(Plan):
    """A dispatch whose figures ignore the network but for losses, and the nearest safe proposal."""

    feasible: bool = False
    """Whether the demand and the reserve are both met."""
    demand_mw: float | None = None
    losses_mw: float | None = None
    curtailed_mw: float | None = None
    cost_per_hour: float | None = None
    cost_before_per_hour: float | None = None
    proposal_cost_per_hour: float | None = None
    """That of the nearest safe point, also where it is no better and so is not proposed."""
    marginal_price: float | None = None
    """In the island with the most demand."""
    island_prices: dict[Ref, float] = Field(default_factory=dict)
    outputs: tuple[Output, ...] = ()
    shortfalls: tuple[Shortfall, ...] = ()
    limited_by: tuple[Violation, ...] = ()
    """What the dispatch itself would break."""


@tool
def economic_dispatch(
    ctx: ToolContext, demand_mw: Annotated[float, Field(ge=0, le=1e7)] | None = None
) -> DispatchPlan:
    """Plan the cheapest output of each unit for the present interval, and give the marginal price.

    With demand_mw it is a study of that demand, and proposes nothing.
    """
    return dispatch_plan(ctx, demand_mw)


def dispatch_plan(
    ctx: ToolContext, demand_mw: float | None = None, held: Collection[Ref] = ()
) -> DispatchPlan:
    is_study, grid = demand_mw is not None, ctx.snapshot
    grid = grid if demand_mw is None else with_demand(grid, demand_mw)
    outlook, held = (
        None if is_study else partial(forecast_hours, ctx),
        {*held, *_traded_stores(ctx)},
    )
    try:
        dispatch = plan_dispatch(grid, ctx.settings, outlook, held)
    except NoScheduleError as error:
        summary = Text("There is no dispatch, as {why}.", why=error)
        return DispatchPlan(summary=summary, failure=str(error))
    safe = check_with_gate(grid, () if is_study else dispatch.step, ctx.settings.safety)
    # The nearest safe point to the cheapest one may be dearer than the grid as it is.
    is_no_gain = bool(safe.broken and safe.step) and not _gains(grid, safe.step, ctx.settings)
    system, prices = dispatch.system, dispatch.prices.round(4).tolist()
    short = [each for each in dispatch.shortfalls if each.period == 0]
    is_balanced = not any(each.is_imbalance for each in short)
    has_costs = any(unit.cost for unit in system.units)
    by_island = {i.name: p for i, p in zip(system.islands, prices, strict=True) if math.isfinite(p)}
    outputs = [(unit, p_mw) for unit, p_mw in dispatch.outputs if unit.kind != "fixed"]
    shortfalls = list(describe_shortfalls(short, len(system.islands), timed=False))
    plan = DispatchPlan(
        summary="",
        proposal=Proposal(
            changes=() if is_no_gain else safe.step, reason=Text("economic dispatch")
        ),
        failure=None if is_balanced else shortfalls[0],
        feasible=not short,
        demand_mw=system.demand_mw.sum(),
        losses_mw=dispatch.losses_mw,
        curtailed_mw=sum(u.max_mw - p_mw for u, p_mw in outputs if u.kind == "renewable"),
        cost_per_hour=dispatch.cost_per_hour if has_costs and is_balanced else None,
        cost_before_per_hour=cost_per_hour(ctx.snapshot),
        proposal_cost_per_hour=cost_per_hour(grid.apply(safe.step)) if safe.step else None,
        marginal_price=by_island.get(system.islands[system.demand_mw.argmax()].name),
        island_prices=by_island,
        outputs=tuple(Output(unit=u.ref, p_mw=p_mw, now_mw=u.p_mw) for u, p_mw in outputs),
        shortfalls=tuple(short),
        limited_by=safe.broken[:MAX_VIOLATIONS],
    )
    sentences: list[str] = [*shortfalls, *_totals(plan, has_costs, is_study), _moves(dispatch)]
    sentences += _caveats(grid, dispatch, plan)
    return plan.model_copy(
        update={"summary": joined([*sentences, *_violations(plan, safe, is_no_gain)])}
    )


def _gains(grid: Snapshot, step: Step, settings: Settings) -> bool:
    now, then = (Feasibility.of(each, settings) for each in (grid, grid.apply(step)))
    return bool(main_gain(now, then, stores_move=any(c.element == "storage" for c in step)))


def _traded_stores(ctx: ToolContext) -> list[Ref]:
    """Returns the stores that follow the bids and not the dispatch: all, on a site with prices."""
    everything = ctx.snapshot.network.bus_of if ctx.settings.data.prices else ()
    return [ref for ref in everything if ref.element == "storage"]


def _totals(plan: DispatchPlan, has_costs: bool, is_study: bool) -> Iterator[Text]:
    said = [Text("Demand is {demand}", demand=format_mw(plan.demand_mw or 0))]
    if plan.losses_mw is not None:
        said += [Text("with {losses} of losses", losses=format_mw(plan.losses_mw))]
    yield as_sentence(joined(said, ", "))
    if not has_costs:
        yield Text("The units have no costs in poly_cost or pwl_cost, so only their limits count.")
    elif (cost := plan.cost_per_hour) is not None:
        said = [Text("The cheapest dispatch costs {cost:,.2f} an hour", cost=cost)]
        if (now := plan.cost_before_per_hour) is not None and not is_study:
            said += [Text("against {cost:,.2f} now", cost=now)]
        if (price := plan.marginal_price) is not None:
            said += [Text("at a marginal price of {price:,.2f} per MWh", price=price)]
        yield as_sentence(joined(said, ", "))


def _moves(dispatch: Dispatch) -> Text:
    if not dispatch.step:
        return Text("No unit need move.")
    moved = {change.ref for change in dispatch.step}
    moves = (
        Text("{unit} to {output}", unit=unit.ref, output=format_mw(p_mw))
        for unit, p_mw in sorted(dispatch.outputs, key=lambda each: -abs(each[1] - each[0].p_mw))
        if unit.ref in moved or unit.kind == "slack"
    )
    return Text("It takes {moves}.", moves=listed(moves, _MOST_NAMED))


def _caveats(grid: Snapshot, dispatch: Dispatch, plan: DispatchPlan) -> Iterator[str]:
    if (curtailed := plan.curtailed_mw or 0) > 5e-4:
        yield Text("{size} of renewables is curtailed.", size=format_mw(curtailed))
    if plan.losses_mw is None:
        yield UNSOLVED_LOSSES
    if later := [each.mw for each in dispatch.shortfalls if each.period and each.is_imbalance]:
        worst = format_mw(max(later))
        yield Text(
            "In the hours ahead, the forecast cannot be balanced by up to {size}.", size=worst
        )
    yield from describe_assumptions(grid, dispatch.problem)
    yield from describe_histories(dispatch.outlook) if dispatch.outlook else ()


def _violations(plan: DispatchPlan, safe: GateCheck, is_no_gain: bool) -> Iterator[Text]:
    if not safe.broken:
        return
    so = Text("so the plan is the nearest safe point")
    if is_no_gain:
        so = Text("and the nearest safe point is no better than the present one")
    elif not safe.step:
        so = Text("and no safe move toward it was found")
    elif (cost := plan.proposal_cost_per_hour) is not None:
        so = Text("{plan}, at {cost:,.2f} an hour", plan=so, cost=cost)
    yield Text("With it, {limits}, {result}.", limits=listed(safe.broken, 2), result=so)
