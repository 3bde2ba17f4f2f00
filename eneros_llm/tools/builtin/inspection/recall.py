"""Tools that look back: at the audit, and into long-term memory."""

import json
import re
from itertools import groupby
from typing import Annotated

from pydantic import Field

import eneros_llm.tools.chinese as chinese
from eneros_llm.domain import PROTECTION, AuditEntry, Change, Hit, Proposal, Ref, Verdict
from eneros_llm.i18n import listed
from eneros_llm.language.vocabulary import Told, zh, zh_listed
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool

_MOST_LINES = 10
_HIT_CHARACTERS = 900
_WORD_CHARACTERS = 200
_RELEVANT = 0.25
_IN_CHINESE = {
    "approved": "批准了操作",
    "declined": "否决了操作",
    "stuck": "操作时{}拒动",
    "untagged": "摘除了{}的标牌",
    "repaired": "报告{}已修复",
}
_ENDINGS_ZH = {"completed": "已完成", "rejected": "被拒绝", "escalated": "已上报", "failed": "失败"}


class EventsReport(Told):
    entries: tuple[int, ...]
    """Their numbers in the audit."""


class Recalled(Told):
    hits: tuple[Hit, ...]


@tool
def recent_events(ctx: ToolContext, element: Ref | None = None) -> EventsReport:
    """Tell from the audit what happened lately and why: trips, commands, verdicts, approvals."""
    entries = [entry for entry in ctx.audit() if entry.kind != "measured"]
    if element:
        ctx.snapshot.network.require(element)
        runs = {entry.run or entry.seq for entry in entries if _tells_of(entry, element)}
        entries = [entry for entry in entries if (entry.run or entry.seq) in runs]
    by_step = groupby(entries, lambda e: (e.run, e.actor) if e.kind == "executed" else e.seq)
    if not (groups := [[*group] for _, group in by_step]):
        return EventsReport(
            summary="The audit has nothing on that.",
            summary_zh="审计记录中没有相关事件。",
            entries=(),
        )
    # Talk that changed nothing must not push out what did.
    earlier = [group for group in groups[:-_MOST_LINES] if group[0].kind == "executed"]
    shown = [*earlier[-_MOST_LINES:], *groups[-_MOST_LINES:]]
    english, in_chinese = (
        [f"{group[0].time[11:19]} {group[0].actor} {word(group)}" for group in shown]
        for word in (_in_english, _in_chinese)
    )
    if len(shown) < len(groups):
        english.append("Some earlier entries are left out. `eneros audit` has them.")
        in_chinese.append("部分较早的记录未列出，可用 `eneros audit` 查看。")
    return EventsReport(
        summary="\n".join(["From the audit (UTC):", *english]),
        summary_zh="\n".join(["审计记录（UTC）：", *in_chinese]),
        entries=tuple(entry.seq for group in shown for entry in group),
    )


@tool
def search_memory(
    ctx: ToolContext, query: str, count: Annotated[int, Field(ge=1, le=10)] = 3
) -> Recalled:
    """Find similar past cases and written procedures."""
    hits = [hit for hit in ctx.memory.search(query, count) if hit.score >= _RELEVANT]
    lines = [f"[{hit.kind} {hit.id}] {_opening_of(hit.summary)}" for hit in hits]
    return Recalled(
        summary="\n".join(["Nearest in memory:", *lines])
        if hits
        else "Memory holds nothing like that.",
        summary_zh="\n".join(["最相近的案例与规程：", *lines])
        if hits
        else "没有找到相近的案例或规程。",
        hits=tuple(hits),
    )


def _opening_of(text: str) -> str:
    flat = " ".join(text.split())
    return flat[:_HIT_CHARACTERS] + ("…" if len(flat) > _HIT_CHARACTERS else "")


def _tells_of(entry: AuditEntry, element: Ref) -> bool:
    as_change = f'"element": "{element.element}", "index": {element.index},'
    text = json.dumps(entry.detail)
    return as_change in text or bool(re.search(rf"\b{element}\b", text))


def _changes(group: list[AuditEntry]) -> list[Change]:
    return [change for entry in group for change in entry.shown_changes()]


def _last_word(ending: AuditEntry) -> list[str]:
    """What a run's last step found, or why it failed. A rejection's verdict has said why."""
    detail = ending.detail
    found = {"completed": detail.get("summaries", {}).values(), "rejected": ()}
    said = [*found.get(detail["status"], detail["reasons"])]
    return [text.split("\n")[0][:_WORD_CHARACTERS] for text in said[-1:]]


def _in_english(group: list[AuditEntry]) -> str:
    entry = group[0]
    if entry.kind == "executed":
        return (
            f"{'tripped' if entry.actor == PROTECTION else 'executed'}: {listed(_changes(group))}"
        )
    if entry.kind == "verdict":
        asked, verdict = Proposal(**entry.detail["asked"]), Verdict(**entry.detail["verdict"])
        purpose = f' ("{asked.reason:.120}")' if asked.reason else ""
        found = [verdict.decision] * (verdict.decision != "adjusted") + verdict.reasons[:2]
        return f"asked to {listed(verdict.shown(asked).actions())}{purpose}: {'; '.join(found)}"
    if entry.kind == "ended" and entry.detail.get("incident"):
        return "found: " + " ".join(text.split("\n")[0] for text in entry.detail["incident"])
    if entry.kind == "ended":
        return "; ".join([f"ended {entry.detail['status']}", *_last_word(entry)])
    return entry.kind if entry.kind in ("approved", "declined") else entry.describe()


def _in_chinese(group: list[AuditEntry]) -> str:
    entry, detail = group[0], group[0].detail
    if entry.kind == "executed":
        verb = "保护跳闸" if entry.actor == PROTECTION else "执行"
        return f"{verb}：{zh_listed(map(chinese.change, _changes(group)))}"
    if entry.kind == "verdict":
        asked, verdict = Proposal(**detail["asked"]), Verdict(**detail["verdict"])
        what = zh_listed(chinese.actions(verdict.shown(asked)))
        said = f"申请{what}：已{chinese.DECISIONS[verdict.decision]}"
        return "；".join([said, *chinese.reasons(verdict)[:2]])
    if entry.kind == "tagged":
        return f"挂牌：{zh_listed(Ref.parse(tag['element']) for tag in detail['tags'])}"
    if entry.kind == "ended" and detail.get("incident"):
        return f"故障处理结束：{detail['incident'][0]}"
    if entry.kind == "ended":
        return "；".join([f"流程{_ENDINGS_ZH[detail['status']]}", *_last_word(entry)])
    if entry.kind == "alarm":
        return f"告警：{detail['text']}"
    if entry.kind == "overruled":
        devices = zh_listed(map(Ref.parse, detail["devices"]))
        return f"裁定{devices}归 {detail['by']}，{detail['agent']} 让步"
    subject = detail.get("device") or detail.get("element")
    return _IN_CHINESE[entry.kind].format(zh(Ref.parse(subject)) if subject else "")
