"""The tool that decides which units run tomorrow."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Annotated

import numpy as np
from pydantic import Field

from eneros_llm.config import Settings
from eneros_llm.domain import Ref, Value
from eneros_llm.i18n import counted, listed
from eneros_llm.language.vocabulary import Sentence, Told, told, zh, zh_listed
from eneros_llm.planning.scheduling.commitment import Commitment, plan_commitment
from eneros_llm.planning.scheduling.conditions import Conditions
from eneros_llm.planning.scheduling.islands import demand_factor
from eneros_llm.planning.scheduling.model.problem import NoScheduleError
from eneros_llm.planning.scheduling.shortfalls import Shortfall
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.outlook import ahead, describe_histories
from eneros_llm.tools.schedule_words import describe_assumptions, describe_shortfalls, mw, refusal

_HOURS = 24
_MOST_HOURS = 168
_NAMED = 4

Demands = Annotated[
    list[Annotated[float, Field(ge=0, le=1e7)]], Field(min_length=1, max_length=_MOST_HOURS)
]


class UnitSchedule(Value):
    unit: Ref
    on: tuple[bool, ...]
    p_mw: tuple[float, ...]


class CommitmentReport(Told):
    """Each series has a value for every hour from `start`."""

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
    outlook = ahead(ctx, len(hours))
    conditions = Conditions.of(grid, outlook, hours)
    if demand_mw:
        factors = np.array([demand_factor(grid, each) for each in demand_mw])
        conditions = replace(conditions, load_factor=factors)
    try:
        plan = plan_commitment(grid, settings, conditions)
    except NoScheduleError as error:
        words = told([refusal("commitment", "机组组合", error)])
        return CommitmentReport(**words, start=ctx.plant_time)
    is_balanced = not any(each.is_imbalance for each in plan.shortfalls)
    sentences = [
        *describe_shortfalls(plan.shortfalls, len(plan.system.islands), timed=True),
        *_figures(plan, is_balanced),
        *_moves(plan),
        *describe_assumptions(grid, plan.problem),
    ]
    if not (demand_mw or outlook.from_history):
        sentences.append(
            (
                "With no history, the present demand stands for every hour.",
                "没有历史数据，各时段均按当前负荷计。",
            )
        )
    sentences += describe_histories(outlook)
    if not grid.flow.converged:
        sentences.append(
            ("The power flow has no solution, so losses are left out.", "潮流不收敛，未计网损。")
        )
    schedules = zip(
        plan.system.units, plan.schedule.on > 0, plan.schedule.p_mw.round(6), strict=True
    )
    return CommitmentReport(
        **told(sentences),
        start=ctx.plant_time,
        feasible=not plan.shortfalls,
        cost=plan.cost if is_balanced else None,
        start_cost=plan.start_cost,
        gap_percent=plan.gap_percent,
        timed_out=plan.schedule.timed_out,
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


def _figures(plan: Commitment, is_balanced: bool) -> Iterator[Sentence]:
    hours, peak = len(plan.demand_mw), mw(plan.demand_mw.max())
    yield (
        f"Over {counted(hours, '{count} hour', '{count} hours')}, demand peaks at {peak}.",
        f"{hours}小时内最高负荷 {peak}。",
    )
    if is_balanced:
        cost, starting = f"{plan.cost:,.2f}", f"{plan.start_cost:,.2f}"
        yield (
            f"The schedule costs {cost}, of which {starting} is starts and stops.",
            f"总成本 {cost}，其中启停成本 {starting}。",
        )
    if is_balanced and (gap := plan.gap_percent) is not None:
        yield f"That is within {gap:.3f} % of the least.", f"与最优解的差距不超过 {gap:.3f} %。"
    if plan.schedule.timed_out:
        yield "The search stopped at its time limit.", "求解因达到时限而停止。"


def _moves(plan: Commitment) -> Iterator[Sentence]:
    units = plan.system.units
    for sign, english, chinese in ((1, "Start", "开机"), (-1, "Stop", "停机")):
        if moves := [(units[n].ref, t + 1) for t, n in np.argwhere(sign == plan.starts.T).tolist()]:
            named = (f"{zh(ref)}（第{hour}小时）" for ref, hour in moves)
            yield (
                f"{english} {listed((f'{ref} in hour {hour}' for ref, hour in moves), _NAMED)}.",
                f"{chinese}：{zh_listed(named, _NAMED)}。",
            )
    if not plan.starts.any():
        yield "No unit starts or stops.", "没有机组启停。"
