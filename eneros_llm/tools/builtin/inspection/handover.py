"""The handover from one shift to the next, written from the audit."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import Field

import eneros_llm.tools.chinese as chinese
from eneros_llm.domain import PROTECTION, AuditEntry, Change, Ref, Value, Violation
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import counted, listed
from eneros_llm.language.vocabulary import Told, zh, zh_listed
from eneros_llm.tools.context import AUDIT_ENTRIES, ToolContext
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.reports import standing

_MOST_LISTED = 20


class Happened(Value):
    tripped: tuple[Ref, ...]
    repaired: tuple[Ref, ...]
    operations: dict[str, int]
    """Executed steps, by agent."""
    adjusted: int
    rejected: int
    overruled: tuple[str, ...]
    alarms: tuple[str, ...]


class Standing(Value):
    """What the next shift inherits."""

    unserved_mw: float | None
    """Cut off or shed."""
    violations: tuple[Violation, ...]
    faulted: tuple[Ref, ...]
    stuck: tuple[Ref, ...]
    tagged: tuple[Ref, ...]
    off_normal: tuple[Ref, ...]
    """Devices that are not in the file's position."""
    approvals: tuple[str, ...]


class ShiftReport(Told):
    happened: Happened
    standing: Standing


@tool
def shift_report(ctx: ToolContext, hours: Annotated[float, Field(gt=0, le=168)] = 8) -> ShiftReport:
    """Write the shift handover: what happened in the last hours, and what is still open."""
    entries = ctx.audit()
    shift = _since(entries, hours, ctx.snapshot.status.time)
    happened = _happened(shift)
    left = _standing(ctx.snapshot, tuple(each.id for each in ctx.pending()))
    lines = [*_told(happened), *_open(left)]
    if len(shift) == len(entries) >= AUDIT_ENTRIES:
        lines.append((f"Only the last {len(shift)} entries are counted.", "仅统计了最近的记录。"))
    return ShiftReport(
        summary="\n".join([f"Handover of the last {hours:g} h.", *(en for en, _ in lines)]),
        summary_zh="\n".join([f"最近 {hours:g} 小时的交接班报告。", *(cn for _, cn in lines)]),
        happened=happened,
        standing=left,
    )


def _since(entries: list[AuditEntry], hours: float, replayed: datetime | None) -> list[AuditEntry]:
    """The audit keeps real time. Under replay, the measurements in it tell the plant's."""
    start = (replayed or datetime.now(UTC)) - timedelta(hours=hours)
    for place in reversed(range(len(entries))):
        entry = entries[place]
        time = entry.detail.get("at") if replayed else entry.time
        if time and datetime.fromisoformat(time) < start:
            later = entries[place + 1 :]
            first = next((n for n, e in enumerate(later) if e.kind == "measured"), 0)
            return later[first if replayed else 0 :]
    return entries


def _happened(shift: list[AuditEntry]) -> Happened:
    def of(kind: str) -> list[AuditEntry]:
        return [entry for entry in shift if entry.kind == kind]

    def latest(texts: list[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(reversed(texts)))[:_MOST_LISTED]

    trips = [entry for entry in of("executed") if entry.actor == PROTECTION]
    decisions = Counter(entry.detail["verdict"]["decision"] for entry in of("verdict"))
    return Happened(
        tripped=tuple(Change(**change).ref for e in trips for change in e.detail["changes"]),
        repaired=tuple(entry.detail["element"] for entry in of("repaired")),
        operations=Counter(entry.actor for entry in of("executed") if entry.actor != PROTECTION),
        adjusted=decisions["adjusted"],
        rejected=decisions["rejected"],
        overruled=latest([entry.detail["why"] for entry in of("overruled")]),
        alarms=latest([f"{entry.actor}: {entry.detail['text']:.200}" for entry in of("alarm")]),
    )


def _standing(grid: Snapshot, approvals: tuple[str, ...]) -> Standing:
    return Standing(
        unserved_mw=grid.margins.unserved_mw,
        violations=standing(grid)[:_MOST_LISTED],
        faulted=tuple(sorted(grid.faulted | grid.status.lost_units)),
        stuck=tuple(sorted(grid.status.stuck)),
        tagged=tuple(dict.fromkeys(tag.element for tag in grid.status.tags)),
        off_normal=tuple(sorted(grid.topology.open ^ grid.network.normal.open)),
        approvals=approvals,
    )


def _named(english: str, in_chinese: str, elements: tuple[Ref, ...]) -> list[tuple[str, str]]:
    line = f"{english}: {listed(elements)}.", f"{in_chinese}：{zh_listed(map(zh, elements))}。"
    return [line] * bool(elements)


def _told(shift: Happened) -> list[tuple[str, str]]:
    lines = [
        *_named("Tripped", "跳闸", shift.tripped),
        *_named("Repaired", "已修复", shift.repaired),
    ]
    if by_agent := [f"{agent} {count}" for agent, count in shift.operations.items()]:
        lines += [(f"Operations: {listed(by_agent)}.", f"操作次数：{zh_listed(by_agent)}。")]
    if shift.adjusted or shift.rejected:
        adjusted = counted(shift.adjusted, "{count} proposal", "{count} proposals")
        english = f"The gate adjusted {adjusted} and rejected {shift.rejected}."
        lines += [(english, f"安全校核调整{shift.adjusted}项，拒绝{shift.rejected}项。")]
    lines += [(f"Settled: {why}.", f"冲突裁定：{why}。") for why in shift.overruled[:3]]
    lines += [(f"Alarm on {text}", f"告警：{text}") for text in shift.alarms[:3]]
    return lines or [("Nothing tripped or was operated.", "无跳闸，无操作。")]


def _open(now: Standing) -> list[tuple[str, str]]:
    lines = [
        *_named("Waiting for repair", "待修复", now.faulted),
        *_named("Stuck", "拒动", now.stuck),
        *_named("Tagged", "已挂牌", now.tagged),
        *_named("Off normal", "非正常位置", now.off_normal),
    ]
    if mw := now.unserved_mw:
        lines += [(f"{mw:.3f} MW is without supply.", f"失电负荷 {mw:.3f} MW。")]
    if broken := now.violations:
        in_chinese = zh_listed(map(chinese.violation, broken), 3)
        lines += [(f"Broken: {listed(broken, 3)}.", f"越限：{in_chinese}。")]
    if ids := now.approvals:
        lines += [(f"Waiting for approval: {listed(ids)}.", f"待批准：{zh_listed(ids)}。")]
    return lines or [("Nothing is left open.", "没有遗留问题。")]
