"""The tool that relieves broken limits, and the words for what a remedy does."""

from collections import Counter
from collections.abc import Sequence

from pydantic import StrictBool

from eneros_llm.domain import Change, Proposal, Ref, Violation
from eneros_llm.i18n import listed
from eneros_llm.language.vocabulary import Told, power, zh, zh_listed
from eneros_llm.planning.assets.costs import cost_per_hour
from eneros_llm.planning.control.corrective import Remedy, plan_remedy, plan_shedding
from eneros_llm.planning.opf.controls import Controls
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.progress import progress
from eneros_llm.tools.reports import Plan, limit_zh, standing

_MOST_LISTED = 20
_MOVES = {
    "p_mw": ("active power", "有功"),
    "vm_pu": ("voltage", "电压设定"),
    "q_mvar": ("reactive power", "无功"),
    "tap_pos": ("tap", "分接头"),
    "step": ("shunt step", "电容电抗器档位"),
    "scaling": ("load", "负荷"),
}
_RULES_ZH = {"solvable": "潮流不收敛", "supply": "电源不足", "n-1": "潮流不收敛"}


class ReliefPlan(Plan, Told):
    cleared: bool
    """Whether the grid has a solution inside its limits afterwards."""
    changes: tuple[Change, ...]
    violations_before: int
    violations: tuple[Violation, ...]
    """The worst of those that remain."""
    cost_per_hour: float | None
    cost_before_per_hour: float | None
    curtailed_mw: float
    shed_mw: float
    shedding_needed_mw: float | None
    """If shedding was not allowed, and would clear what remains: how much it would take."""


def controls_of(ctx: ToolContext) -> Controls:
    """An agent's plan moves only what the agent may move."""
    return Controls(ctx.snapshot, ctx.settings.safety, getattr(ctx, "proposer", None))


@tool
def relieve_violations(ctx: ToolContext, allow_shedding: StrictBool = False) -> ReliefPlan:
    """Plan the least costly relief of overloads and voltage violations.

    It moves generation, voltage setpoints, reactive power, taps and shunts, then storage, and then
    curtails. It sheds load last, and only with `allow_shedding`.
    """
    return relief(ctx, allow_shedding=allow_shedding)


def relief(ctx: ToolContext, *, allow_shedding: bool, lifting: bool = False) -> ReliefPlan:
    levers = controls_of(ctx)
    with progress("Relieving", None) as advance:
        remedy = plan_remedy(levers, lifting=lifting, advance=advance)
        shedding = plan_shedding(levers, remedy, ctx.settings, advance)
    if shedding and allow_shedding:
        remedy, shedding = shedding, None
    said = [_done(remedy), _left(remedy, shedding)]
    shed = remedy.shed_mw
    return ReliefPlan(
        summary=" ".join(english for english, _ in said if english),
        summary_zh="".join(chinese for _, chinese in said),
        proposal=Proposal(changes=remedy.changes, allow_outage=bool(shed), reason="relieve limits"),
        failure=None if remedy.is_whole or remedy.changes else "no relief was found",
        cleared=remedy.is_whole,
        changes=remedy.changes,
        violations_before=len(standing(remedy.before)),
        violations=standing(remedy.after)[:_MOST_LISTED],
        cost_per_hour=cost_per_hour(remedy.after),
        cost_before_per_hour=cost_per_hour(remedy.before),
        curtailed_mw=max(remedy.curtailed_mw, 0),
        shed_mw=round(sum(shed.values()), 9),
        shedding_needed_mw=_total(shedding) if shedding and shedding.is_whole else None,
    )


def moves(remedy: Remedy) -> tuple[str, str]:
    """What it changes, in English and in Chinese."""
    changes, counts = remedy.changes, Counter(change.field for change in remedy.changes)
    english = listed(f"{count} {_MOVES[field][0]}" for field, count in counts.items())
    english = f"move {len(changes)} setpoints ({english})" if len(changes) > 3 else listed(changes)
    chinese = "调整" + "、".join(f"{count}处{_MOVES[field][1]}" for field, count in counts.items())
    if (curtailed_mw := remedy.curtailed_mw) > 0:
        english += f", curtailing {power(curtailed_mw)}"
        chinese += f"，限发 {power(curtailed_mw)}"
    elif curtailed_mw < 0:
        english += f", lifting {power(-curtailed_mw)} of curtailment"
        chinese += f"，解除限发 {power(-curtailed_mw)}"
    if shed := remedy.shed_mw:
        english += f", shedding {power(_total(remedy))} ({listed(shed, 4)}), which needs approval"
        chinese += f"，切负荷 {power(_total(remedy))}（{zh_listed(shed, 4)}），需要批准"
    return english, chinese


def limits_zh(violations: Sequence[Violation]) -> str:
    more = f"等{len(violations)}项" if len(violations) > 2 else ""
    return "；".join(map(_violation_zh, violations[:2])) + more


def _violation_zh(found: Violation) -> str:
    lost = f"{zh(found.outage)}停运后，" if found.outage else ""
    if found.element is None:
        figures = f"（负荷 {found.value:.3f} MW，容量 {found.limit:.3f} MW）" if found.value else ""
        return lost + _RULES_ZH.get(found.rule, found.message) + figures
    where = zh(Ref(found.element, found.index or 0))
    if found.value is None:
        return f"{where}越限"
    return lost + limit_zh(found)


def _done(remedy: Remedy) -> tuple[str, str]:
    if not remedy.changes:
        if remedy.is_whole:
            return (
                "No known limit is broken, so there is nothing to relieve.",
                "没有越限，无需处理。",
            )
        why = f", as {remedy.obstacle}" if remedy.obstacle else ""
        return f"No safe change of setpoints that helps was found{why}.", "未找到有效的安全调整。"
    english, chinese = moves(remedy)
    found = standing(remedy.before)
    verb, verb_zh = ("clear", "消除") if remedy.is_whole else ("ease", "缓解")
    english = f"To {verb} what is broken ({listed(found, 1)}): {english}."
    chinese = f"为{verb_zh}越限（{limits_zh(found)}）：{chinese}。"
    before, after = cost_per_hour(remedy.before), cost_per_hour(remedy.after)
    if before is not None and after is not None:
        english += f" The cost goes from {before:,.2f} to {after:,.2f} per hour."
        chinese += f"每小时成本由 {before:,.2f} 变为 {after:,.2f}。"
    return english, chinese


def _left(remedy: Remedy, shedding: Remedy | None) -> tuple[str, str]:
    if remedy.is_whole:
        return "", ""
    left = standing(remedy.after)
    english, chinese = f"Still broken: {listed(left, 3)}.", f"仍越限：{limits_zh(left)}。"
    if shedding:
        verb, verb_zh = ("clear", "消除") if shedding.is_whole else ("ease", "缓解")
        amount = power(_total(shedding))
        english += f" Shedding {amount} would {verb} it; ask with allow_shedding."
        chinese += f"切负荷 {amount} 可{verb_zh}越限，需指定 allow_shedding。"
    return english, chinese


def _total(remedy: Remedy) -> float:
    return round(sum(remedy.shed_mw.values()), 9)
