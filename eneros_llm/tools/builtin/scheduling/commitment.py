"""The tool that decides which units run tomorrow."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Annotated

import numpy as np
from pydantic import Field

from eneros_llm.config import Settings
from eneros_llm.domain import Ref, Value
from eneros_llm.i18n import Text, counted, joined, listed
from eneros_llm.planning.scheduling.commitment import Commitment, plan_commitment
from eneros_llm.planning.scheduling.conditions import Conditions
from eneros_llm.planning.scheduling.islands import demand_factor
from eneros_llm.planning.scheduling.model.problem import NoScheduleError
from eneros_llm.planning.scheduling.shortfalls import Shortfall
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.outlook import describe_histories, forecast_hours
from eneros_llm.tools.reports import (
    UNSOLVED_LOSSES,
    Report,
    describe_assumptions,
    describe_shortfalls,
    format_mw,
)

_HOURS = 24
_MOST_HOURS = 168
_MOST_NAMED = 4

Demands = Annotated[
    list[Annotated[float, Field(ge=0, le=1e7)]], Field(min_length=1, max_length=_MOST_HOURS)
]


class UnitSchedule(Value):
    unit: Ref
    on: tuple[bool, ...]
    p_mw: tuple[float, ...]


class CommitmentReport(Report):
    """A schedule of units, in which each series has a value for every hour from `start`."""

    start: datetime
    feasible: bool = False
    """Whether the demand and the reserve are met in every hour."""
    cost: float | None = None
    """In all, with starts and stops."""
    start_cost: float | None = None
    gap_percent: float | None = None
    """How much cheaper the best schedule can at most be."""
    timed_out: bool = False
    starts: int = 0
    stops: int = 0
    demand_mw: tuple[float, ...] = ()
    losses_mw: tuple[float, ...] = ()
    units: tuple[UnitSchedule, ...] = ()
    shortfalls: tuple[Shortfall, ...] = ()


@tool
def unit_commitment(ctx: ToolContext, demand_mw: Demands | None = None) -> CommitmentReport:
    """Decide which units run in each of the next 24 hours, with start-up costs and minimum times.

    demand_mw lists each hour's demand, in place of the forecast. Nothing is switched.
    """
    return commitment_report(ctx, ctx.settings, demand_mw)


def commitment_report(
    ctx: ToolContext, settings: Settings, demand_mw: list[float] | None = None
) -> CommitmentReport:
    grid, hours = ctx.snapshot, np.ones(len(demand_mw) if demand_mw else _HOURS)
    outlook = forecast_hours(ctx, len(hours))
    conditions = Conditions.of(grid, outlook, hours)
    if demand_mw:
        factors = np.array([demand_factor(grid, each) for each in demand_mw])
        conditions = replace(conditions, load_factor=factors)
    try:
        plan = plan_commitment(grid, settings, conditions)
    except NoScheduleError as error:
        summary = Text("There is no commitment, as {why}.", why=error)
        return CommitmentReport(summary=summary, start=ctx.plant_time)
    is_balanced = not any(each.is_imbalance for each in plan.shortfalls)
    sentences: list[str] = [
        *describe_shortfalls(plan.shortfalls, len(plan.system.islands), timed=True),
        *_totals(plan, is_balanced),
        *_moves(plan),
        *describe_assumptions(grid, plan.problem),
    ]
    if not (demand_mw or outlook.from_history):
        sentences += [Text("With no history, the present demand stands for every hour.")]
    sentences += describe_histories(outlook)
    if not grid.flow.converged:
        sentences += [UNSOLVED_LOSSES]
    schedule = plan.schedule
    schedules = zip(plan.system.units, schedule.on > 0, schedule.p_mw.round(6), strict=True)
    return CommitmentReport(
        summary=joined(sentences),
        start=ctx.plant_time,
        feasible=not plan.shortfalls,
        cost=plan.cost if is_balanced else None,
        start_cost=plan.start_cost,
        gap_percent=plan.gap_percent,
        timed_out=schedule.timed_out,
        starts=int((plan.starts > 0).sum()),
        stops=int((plan.starts < 0).sum()),
        demand_mw=plan.demand_mw.round(6).tolist(),
        losses_mw=plan.losses_mw.round(6).tolist(),
        units=tuple(
            UnitSchedule(unit=unit.ref, on=on.tolist(), p_mw=p_mw.tolist())
            for unit, on, p_mw in schedules
            if unit.kind != "fixed"
        ),
        shortfalls=tuple(plan.shortfalls),
    )


def _totals(plan: Commitment, is_balanced: bool) -> Iterator[Text]:
    hours = counted(len(plan.demand_mw), "{count} hour", "{count} hours")
    yield Text(
        "Over {hours}, demand peaks at {peak}.", hours=hours, peak=format_mw(plan.demand_mw.max())
    )
    if is_balanced:
        yield Text(
            "The schedule costs {cost:,.2f}, of which {starts:,.2f} is starts and stops.",
            cost=plan.cost,
            starts=plan.start_cost,
        )
    if is_balanced and (gap := plan.gap_percent) is not None:
        yield Text("That is within {gap:.3f} % of the least.", gap=gap)
    if plan.schedule.timed_out:
        yield Text("The search stopped at its time limit.")


def _moves(plan: Commitment) -> Iterator[Text]:
    def named(sign: int) -> Text:
        units, found = plan.system.units, np.argwhere(sign == plan.starts.T).tolist()
        moves = (Text("{unit} in hour {hour}", unit=units[n].ref, hour=t + 1) for t, n in found)
        return listed(moves, _MOST_NAMED)

    if starts := named(1):
        yield Text("Start {units}.", units=starts)
    if stops := named(-1):
        yield Text("Stop {units}.", units=stops)
    if not plan.starts.any():
        yield Text("No unit starts or stops.")
