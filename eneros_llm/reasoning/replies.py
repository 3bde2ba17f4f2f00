"""What the operator is told of a command. It is worded in code, never by a model."""

from collections.abc import Mapping, Sequence
from typing import Any

from eneros_llm.domain import (
    PROTECTION,
    ExecutedStep,
    Margins,
    Pending,
    Verdict,
    listed,
    with_powers,
    without_cells,
)
from eneros_llm.tools import Language, chinese, zh_listed

_MOST_CHANGES = 30


def read_back(pending: Pending, language: Language) -> str:
    """The element, the change and its predicted effect."""
    verdict, before, after = (
        pending.verdict,
        pending.verdict.margins[0],
        pending.verdict.margins[-1],
    )
    to_do = pending.asked.model_copy(update={"changes": verdict.shown_steps()})
    if language == "zh":
        lines = [f"请确认：{zh_listed(chinese.actions(to_do), _MOST_CHANGES)}。"]
        lines += [f"原指令不安全，已调整：{'；'.join(chinese.reasons(verdict)[:3])}。"] * bool(
            verdict.adjustments
        )
        lines += ["确认后保护将跳闸，随后自动隔离故障并恢复供电。"] * bool(to_do.reported_fault)
        lines += [f"当前：{chinese.margins(before)}。", f"预计：{chinese.margins(after)}。"]
        return "\n".join([*lines, "尚未执行，等待批准。"])
    actions = [*without_cells(to_do.changes), *to_do.actions()[len(to_do.changes) :]]
    lines = [f"To confirm: {listed(actions, _MOST_CHANGES)}."]
    lines += [f"As asked it is not safe, so it was {reason}." for reason in verdict.reasons]
    if to_do.reported_fault:
        lines.append(f"If so, {verdict.notes[0]}, and self-healing starts.")
    lines += [f"Now: {before}.", f"Predicted: {after}."]
    return "\n".join([*lines, "Nothing is done until you approve."])


def account(
    steps: Sequence[ExecutedStep],
    verdicts: Sequence[Verdict],
    reports: Mapping[str, Mapping[str, Any]],
    now: Margins,
    language: Language,
) -> str:
    """What became of a command or a reported fault."""
    zh = language == "zh"
    lines = []
    scaled = [each for verdict in verdicts for each in verdict.scaled_changes]
    for by_relay, english, in_chinese in ((True, "Tripped", "保护跳闸"), (False, "Done", "已执行")):
        own = (c for step in steps if (step.agent == PROTECTION) == by_relay for c in step.changes)
        if made := with_powers(own, scaled):
            words = (
                zh_listed(map(chinese.change, made), _MOST_CHANGES)
                if zh
                else listed(without_cells(made), _MOST_CHANGES)
            )
            lines.append(f"{in_chinese}：{words}。" if zh else f"{english}: {words}.")
    refused = [r for r in reports.values() if r["status"] == "rejected"]
    if refused and verdicts and verdicts[-1].decision == "rejected":
        last = verdicts[-1]
        english = f"Not done. The gate rejected it: {'; '.join(last.reasons[:3])}."
        lines.append(
            f"未执行，安全校核拒绝：{'；'.join(chinese.reasons(last)[:3])}。" if zh else english
        )
    elif refused:
        why = listed(refused[0]["reasons"], 3)
        lines.append(f"未执行，操作已取消（{why}）。" if zh else f"Not done: {why}.")
    elif not lines:
        # A permit with no steps was for a tag, or for a fault on dead plant.
        recorded = verdicts and verdicts[0].approval_reasons
        english = "Recorded." if recorded else "The grid is already as asked, so nothing was done."
        lines.append(
            ("已记录。" if recorded else "电网已处于该状态，无需操作。") if zh else english
        )
    if lost_mw := reports.get("detect", {}).get("lost_mw"):
        lines.append(
            f"故障造成 {lost_mw:.3f} MW 停电。" if zh else f"The fault cut off {lost_mw:.3f} MW."
        )
    if "escalate" in reports:
        lines.append("无法自动恢复，需要人工处理。" if zh else reports["escalate"]["summary"])
        lines.append(reports.get("manual", {}).get("summary", ""))
    if steps:
        lines.append(f"当前：{chinese.margins(now)}。" if zh else f"Now: {now}.")
    return "\n".join(filter(None, lines))


def credit(used: Sequence[tuple[str, str]], language: Language) -> str:
    """Names the agents and tools behind an answer."""
    by_agent: dict[str, list[str]] = {}
    for agent, tool in dict.fromkeys(used):
        by_agent.setdefault(agent, []).append(tool)
    names = "; ".join(f"{agent}: {', '.join(tools)}" for agent, tools in by_agent.items())
    return f"\n[{'所用工具' if language == 'zh' else 'Tools'} - {names}]" if names else ""
