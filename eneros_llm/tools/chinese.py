"""The gate's and the planners' findings in Chinese, worded from their fields."""

from functools import singledispatch

from pydantic import BaseModel

from eneros_llm.domain import (
    Adjustment,
    Change,
    Margins,
    Proposal,
    Ref,
    ScaledChange,
    Verdict,
    Violation,
)
from eneros_llm.language.vocabulary import power, zh, zh_listed
from eneros_llm.tools.builtin.inspection.grid_state import ConstraintReport, TopologyReport
from eneros_llm.tools.builtin.switching.faults import FaultReport, IsolationPlan, RestorationPlan
from eneros_llm.tools.reports import FlowReport, limit_zh

DECISIONS = {"accepted": "接受", "adjusted": "调整", "rejected": "拒绝"}
_FIELDS = {
    "p_mw": "有功设为 {:g} MW",
    "q_mvar": "无功设为 {:g} Mvar",
    "vm_pu": "电压设为 {:g} pu",
    "tap_pos": "分接头调至 {:g} 档",
    "step": "调至 {:g} 档",
}
_RULES = {"devices": "超出设备允许范围", "topology": "违反接线与闭锁规则", "authority": "超出权限"}


def change(asked: Change) -> str:
    if asked.field == "closed":
        return f"{'合上' if asked.value else '断开'}{zh(asked.ref)}"
    if asked.field == "in_service":
        return f"{'投入' if asked.value else '退出'}{zh(asked.ref)}"
    field, value = asked.field, asked.value
    if isinstance(asked, ScaledChange):
        field, value = "p_mw" if field == "scaling" else field, asked.power
    return f"将{zh(asked.ref)}的" + _FIELDS.get(field, f"{field} 设为 {{:g}}").format(value)


def actions(proposal: Proposal) -> list[str]:
    report = [f"登记{zh(proposal.reported_fault)}故障"] if proposal.reported_fault else []
    return [
        *map(change, proposal.changes),
        *(f"给{zh(t.element)}挂牌" for t in proposal.tags),
        *report,
    ]


def margins(grid: Margins) -> str:
    if not grid.converged:
        known = f"，失电负荷至少 {grid.unserved_mw:.3f} MW" if grid.unserved_mw else ""
        return f"潮流无解{known}"
    parts = [f"失电负荷 {grid.unserved_mw:.3f} MW"]
    if grid.min_vm_pu is not None:
        parts.append(f"电压 {grid.min_vm_pu:.3f}–{grid.max_vm_pu:.3f} pu")
    if grid.max_loading_percent is not None:
        parts.append(f"最高负载率 {grid.max_loading_percent:.1f} %")
    return "，".join(parts)


def violation(found: Violation) -> str:
    where = zh(Ref(found.element, found.index)) if found.element and found.index is not None else ""
    if found.rule == "solvable":
        return "潮流不收敛"
    if found.value is None or found.limit is None:
        return f"{where}{_RULES.get(found.rule, '未通过校核')}：{found.message}"
    if found.rule == "supply":
        return f"将有 {found.value:.3f} MW 负荷失电；如确需停电，请用 allow_outage 申报"
    if where and found.rule in ("voltage", "loading", "angle", "devices"):
        return limit_zh(found)
    return f"{where}的数值为 {found.value:g}，限值 {found.limit:g}"


def reasons(verdict: Verdict) -> list[str]:
    moved = [_adjustment(verdict, each) for each in verdict.adjustments]
    return [*moved, *map(violation, verdict.violations or verdict.binding)]


def _adjustment(verdict: Verdict, moved: Adjustment) -> str:
    asked, granted, unit = verdict.powers_of(moved) or (moved.asked, moved.granted, "")
    return f"{zh(Ref(moved.element, moved.index))}由 {asked:g} 调整为 {granted:g} {unit}".strip()


@singledispatch
def summary(result: BaseModel) -> str:
    """A result's `summary_zh`. One that has none is passed on as it is."""
    return getattr(result, "summary_zh", "") or f"工具结果：{english(result)}"


def english(result: BaseModel) -> str:
    return str(getattr(result, "summary", "") or result.model_dump_json())


def _broken(violations: tuple[Violation, ...]) -> str:
    listing = zh_listed(map(violation, violations), 3)
    return f"有{len(violations)}处越限：{listing}。" if violations else "没有越限。"


@summary.register
def _(result: FlowReport) -> str:
    if result.losses_mw is None:
        return "潮流不收敛。"
    unrated = f"{result.unrated_branches}条支路没有额定值。" if result.unrated_branches else ""
    solved = f"潮流收敛：{margins(result)}，网损 {power(result.losses_mw)}。"
    return solved + _broken(result.violations) + unrated


@summary.register
def _(result: ConstraintReport) -> str:
    unrated = f"{len(result.unrated)}条支路没有额定值，无法校核。" if result.unrated else ""
    dead = f"失电负荷 {result.unserved_mw:.3f} MW。" if result.unserved_mw else ""
    return _broken(result.violations) + unrated + dead


@summary.register
def _(result: TopologyReport) -> str:
    if one := result.element:
        supply = "带电" if one.live else "已失电"
        return f"{zh(one.id)}{supply}，所在区段的边界是{zh_listed(one.zone_switches)}。"
    feeders, opened, dead = map(len, (result.feeders, result.open_devices, result.dead_buses))
    return f"{feeders}条馈线，{opened}个断开点，{dead}条母线失电。"


@summary.register
def _(result: FaultReport) -> str:
    found = [
        (f"{zh_listed(fault.tripped)}跳闸，" if fault.tripped else "")
        + f"故障位于{zh_listed(fault.zone)}所在区段。"
        for fault in result.faults
    ]
    found += [f"{zh_listed(result.lost_units)}跳闸，待修复。"] * bool(result.lost_units)
    return "".join(found or ["目前没有未修复的故障。"]) + f"停电负荷 {result.lost_mw:.3f} MW。"


@summary.register
def _(result: IsolationPlan) -> str:
    return f"隔离方案：{zh_listed(actions(result.proposal)) or '无需操作'}。"


@summary.register
def _(result: RestorationPlan) -> str:
    return f"可恢复 {result.restored_mw:.3f} MW，仍有 {result.unserved_mw:.3f} MW 失电。"
