"""Planners that shed load, pick it up again, and return to the normal configuration."""

from collections import defaultdict
from typing import Annotated

from pydantic import Field

import eneros_llm.tools.chinese as chinese
from eneros_llm.domain import Proposal, Ref, Violation
from eneros_llm.grid import Snapshot, operated
from eneros_llm.i18n import counted, listed
from eneros_llm.language.vocabulary import Told, zh_listed
from eneros_llm.planning import interrupted_by
from eneros_llm.planning.control.load_shedding import (
    Rebalanced,
    plan_pickup,
    plan_shedding,
    shed_mw,
    sheddable_mw,
    shortfall_mw,
)
from eneros_llm.planning.control.return_to_normal import Hold, plan_return
from eneros_llm.rules import lost_supply
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.reports import Plan, describe_interruption, interruption_zh

_HOLDS: dict[Hold, tuple[str, str]] = {
    "stuck": ("stuck", "拒动"),
    "tagged": ("tagged", "已挂牌"),
    "fault": ("isolating a fault that is not repaired", "用于隔离尚未修复的故障"),
    "tagged_zone": ("isolating a tagged zone", "用于隔离挂牌区段"),
    "supply": ("feeding customers who have no other supply", "所带用户没有其他电源"),
    "no_order": ("no safe order was found", "未找到安全的操作顺序"),
}
_WORTH_PICKING_UP_MW, _WORTH_PICKING_UP_SHARE = 0.05, 0.01


class ReturnPlan(Plan, Told):
    kept: dict[Ref, str]
    """The devices that stay out of their normal position, and why."""
    interrupted: tuple[Ref, ...]
    interrupted_mw: float
    unserved_mw: float


class SheddingPlan(Plan, Told):
    short_mw: float | None
    """What the infeeds give beyond their limits now. None if the power flow has no solution."""
    shed_mw: float = 0
    loads: tuple[Ref, ...] = ()
    raised_mw: float = 0
    """By the other units together."""


class PickupPlan(Plan, Told):
    picked_up_mw: float = 0
    loads: tuple[Ref, ...] = ()
    still_shed_mw: float = 0


@tool
def return_to_normal(ctx: ToolContext) -> ReturnPlan:
    """Plan the switching back to the normal configuration after a repair, as far as is safe."""
    grid = ctx.snapshot
    plan = plan_return(grid, ctx.settings, getattr(ctx, "proposer", None))
    interrupted, count = (
        interrupted_by(grid, plan.changes),
        sum(c.is_switching for c in plan.changes),
    )
    interrupted_mw = round(sum(interrupted.values()), 9)
    operations, ending = (
        counted(count, "{count} operation", "{count} operations"),
        "s" * (count == 1),
    )
    if not plan.kept:
        english = f"{operations} bring{ending} back the normal configuration."
        said = (english, f"经{count}步操作恢复正常运行方式。")
        said = said if count else ("The configuration is normal.", "当前已是正常运行方式。")
    elif count:
        said = (
            f"{operations} take{ending} it part of the way to normal.",
            f"经{count}步操作部分恢复。",
        )
    else:
        said = "Nothing can go back to normal yet.", "目前无法恢复正常运行方式。"
    if moved := len(plan.changes) - count:
        room = (
            f" To make room, {counted(moved, '{count} setpoint', '{count} setpoints')} must move.",
            f"为此需调整{moved}个设定值。",
        )
        said = said[0] + room[0], said[1] + room[1]
    groups = defaultdict(list)
    for device, why in plan.kept.items():
        groups[_worded(why)].append(device)
    kept = [*groups.items()][:4]
    return ReturnPlan(
        summary=said[0]
        + describe_interruption(interrupted)
        + "".join(f" Left: {listed(devices, 4)} ({why})." for (why, _), devices in kept),
        summary_zh=said[1]
        + interruption_zh(interrupted, interrupted_mw)
        + "".join(f"{zh_listed(devices, 4)}保持不动：{why}。" for (_, why), devices in kept),
        proposal=Proposal(changes=plan.changes, reason="return to the normal configuration"),
        kept={device: _worded(why)[0] for device, why in plan.kept.items()},
        interrupted=tuple(interrupted),
        interrupted_mw=interrupted_mw,
        unserved_mw=grid.apply(plan.changes).unserved_mw,
    )


@tool
def shed_load(ctx: ToolContext, mw: Annotated[float, Field(gt=0)] | None = None) -> SheddingPlan:
    """Plan to shed load, the least important first: mw of it, or what generation is short by."""
    grid = ctx.snapshot
    short_mw = round(shortfall_mw(grid), 6) if grid.flow.converged else None

    def failed(why: str, why_zh: str) -> SheddingPlan:
        english, in_chinese = f"There is no plan: {why}.", f"没有切负荷方案：{why_zh}。"
        return SheddingPlan(summary=english, summary_zh=in_chinese, failure=why, short_mw=short_mw)

    if mw is None and short_mw == 0:
        return SheddingPlan(
            summary="Generation covers the demand, so no load needs shedding.",
            summary_zh="发电能够满足负荷，无需切负荷。",
            short_mw=0,
        )
    if mw and mw > (most_mw := sum(sheddable_mw(grid).values())) + 1e-9:
        return failed(f"only {most_mw:.3f} MW can be shed", f"最多只能切除 {most_mw:.3f} MW")
    plan = plan_shedding(grid, ctx.settings, mw)
    if plan.refused:
        why, why_zh = _worded(plan.refused)
        return failed(f"in the best that was found, {why}", why_zh)
    after = grid.apply(plan.changes)
    lost, raised_mw = lost_supply(grid, after), _raised_mw(grid, plan)
    total_mw, left_mw = round(sum(lost.values()), 9), 0 if mw else shortfall_mw(after)
    said = []
    if short_mw is None:
        said += [("The power flow has no solution.", "潮流不收敛。")]
    elif short_mw:
        said += [(f"Generation is {short_mw:.3f} MW short.", f"发电缺额 {short_mw:.3f} MW。")]
    if abs(raised_mw) >= 5e-4:
        said += [
            (f"Move other units by {raised_mw:+.3f} MW.", f"其他机组调整 {raised_mw:+.3f} MW。")
        ]
    if lost:
        english = f"Shed {total_mw:.3f} MW, the least important first ({listed(lost, 5)})."
        said += [(english, f"按重要性由低到高切除 {total_mw:.3f} MW（{zh_listed(lost, 5)}）。")]
    elif not left_mw:
        said += [("No load needs shedding.", "无需切负荷。")]
    failure = f"{left_mw:.3f} MW stays short, as no safe way to cover it was found"
    said += [(f"{failure}.", f"仍有 {left_mw:.3f} MW 缺额无法安全消除。")] * bool(left_mw)
    return SheddingPlan(
        summary=" ".join(english for english, _ in said),
        summary_zh="".join(in_chinese for _, in_chinese in said),
        proposal=Proposal(
            changes=plan.changes,
            allow_outage=bool(lost),
            reason="shed load" if lost else "cover a loss of generation",
        ),
        failure=failure if left_mw else None,
        short_mw=short_mw,
        shed_mw=total_mw,
        loads=tuple(lost),
        raised_mw=raised_mw,
    )


@tool
def pick_up_load(ctx: ToolContext) -> PickupPlan:
    """Plan to bring shed load back, the most important first, as far as is safe."""
    grid = ctx.snapshot
    total_mw = round(sum((shed := shed_mw(grid)).values()), 9)
    if not shed:
        return PickupPlan(
            summary="No load is shed.", summary_zh="没有被切除的负荷。", still_shed_mw=0
        )
    plan = plan_pickup(grid, ctx.settings) if grid.flow.converged else Rebalanced()
    left_mw = round(sum(shed_mw(operated(grid, plan.changes)).values()), 9)
    picked_mw = round(total_mw - left_mw, 9)
    worth_mw = min(_WORTH_PICKING_UP_MW, _WORTH_PICKING_UP_SHARE * total_mw)
    if not plan.changes or picked_mw < worth_mw:
        return PickupPlan(
            summary=f"The grid has no room yet for the {total_mw:.3f} MW that is shed.",
            summary_zh=f"电网暂无裕度恢复已切除的 {total_mw:.3f} MW 负荷。",
            still_shed_mw=total_mw,
        )
    loads = tuple(dict.fromkeys(c.ref for c in plan.changes if c.element == "load"))
    return PickupPlan(
        summary=f"Pick up {picked_mw:.3f} of the {total_mw:.3f} MW shed ({listed(loads, 5)}).",
        summary_zh=f"已切 {total_mw:.3f} MW，可恢复 {picked_mw:.3f} MW（{zh_listed(loads, 5)}）。",
        proposal=Proposal(changes=plan.changes, reason="pick up shed load"),
        picked_up_mw=picked_mw,
        loads=loads,
        still_shed_mw=left_mw,
    )


def _worded(why: Hold | Violation) -> tuple[str, str]:
    return (why.message, chinese.violation(why)) if isinstance(why, Violation) else _HOLDS[why]


def _raised_mw(grid: Snapshot, plan: Rebalanced) -> float:
    moves = (
        (c.value - grid.value(c.ref, "p_mw", 0))
        * grid.value(c.ref, "scaling", 1)
        * (-1 if c.element == "storage" else 1)
        for c in plan.changes
        if c.field == "p_mw"
    )
    return round(float(sum(moves)), 6)
