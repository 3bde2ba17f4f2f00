"""Results and wording that tools share."""

import re
from collections.abc import Collection

from eneros_llm.domain import Margins, Ref, Violation
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import counted, listed
from eneros_llm.language.vocabulary import zh, zh_listed


class FlowReport(Margins):
    summary: str
    losses_mw: float | None
    served_mw: float | None
    most_loaded: Ref | None
    unrated_branches: int
    """Their loading is unknown, and is in no other figure here."""
    violations: tuple[Violation, ...]


def flow_report(grid: Snapshot) -> FlowReport:
    flow, limits = grid.flow, grid.network.limits
    margins, violations = grid.margins, grid.violations
    if flow.failure:
        summary = f"No solution: {flow.failure}."
    else:
        broken, unrated = (
            counted(len(violations), "{count} limit", "{count} limits"),
            len(limits.unrated),
        )
        summary = f"{margins}, losses {flow.losses_mw:.3f} MW, {broken} broken"
        summary += (
            f", {counted(unrated, '{count} branch', '{count} branches')} unrated."
            if unrated
            else "."
        )
    return FlowReport(
        **vars(margins),
        summary=summary,
        losses_mw=flow.losses_mw if flow.converged else None,
        served_mw=round(grid.asked_mw - grid.unserved_mw, 9) if flow.converged else None,
        most_loaded=limits.most_loaded(flow.readings),
        unrated_branches=len(limits.unrated),
        violations=tuple(violations),
    )


def describe_interruption(interrupted: dict[Ref, float]) -> str:
    """A sentence to append, on the customers that transfers take off for a moment."""
    if not interrupted:
        return ""
    mw = sum(interrupted.values())
    return f" Transfers briefly interrupt {mw:.3f} MW that has supply now ({listed(interrupted)})."


def interruption_zh(consumers: Collection[Ref], mw: float) -> str:
    return f"转供过程中有 {mw:.3f} MW 负荷短时停电（{zh_listed(consumers)}）。" if consumers else ""


def limit_zh(found: Violation) -> str:
    """A reading beside its limit, in Chinese."""
    where = zh(Ref(str(found.element), found.index or 0))
    if output := re.search(r"output is \S+ (MW|Mvar)", found.message):
        kind, unit = "有功" if output[1] == "MW" else "无功", output[1]
        return f"{where}{kind}出力 {found.value:.2f} {unit}，限值 {found.limit:g} {unit}"
    if " angle is " in found.message:
        return f"{where}两端相角差 {found.value:.2f}°，限值 {found.limit:g}°"
    if found.rule == "devices":
        return f"{where}的数值为 {found.value:g}，限值 {found.limit:g}"
    if found.element == "bus":
        return f"{where}电压 {found.value:.4f} pu，限值 {found.limit:g} pu"
    return f"{where}负载率 {found.value:.1f} %，限值 {found.limit:g} %"
