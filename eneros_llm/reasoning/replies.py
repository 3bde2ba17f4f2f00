"""What the operator is told of a command. It is worded in code, never by a model."""

from collections.abc import Mapping, Sequence
from typing import Any

from eneros_llm.domain import (
    PROTECTION,
    ExecutedStep,
    Margins,
    Pending,
    Proposal,
    Tag,
    Verdict,
    with_powers,
    without_cells,
)
from eneros_llm.i18n import listed
from eneros_llm.language import Language, zh_listed
from eneros_llm.reasoning.attempts import in_words
from eneros_llm.reasoning.notes import Notes
from eneros_llm.reasoning.request.prompts import held_back
from eneros_llm.rules import describe_live_tag
from eneros_llm.tools import chinese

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
        lines += _cautions(verdict, language)
        lines += [f"当前：{chinese.margins(before)}。", f"预计：{chinese.margins(after)}。"]
        return "\n".join([*lines, "尚未执行，等待批准。"])
    actions = [*without_cells(to_do.changes), *to_do.actions()[len(to_do.changes) :]]
    lines = [f"To confirm: {listed(actions, _MOST_CHANGES)}."]
    lines += [f"As asked it is not safe, so it was {reason}." for reason in verdict.reasons]
    if to_do.reported_fault:
        lines.append(f"If so, {verdict.notes[0]}, and self-healing starts.")
    lines += _cautions(verdict, language)
    lines += [f"Now: {before}.", f"Predicted: {after}."]
    return "\n".join([*lines, "Nothing is done until you approve."])


def _cautions(verdict: Verdict, language: Language) -> list[str]:
    """What the figures before and after do not show."""
    said = [
        (
            f"Mind that {describe_live_tag(ref)}.",
            f"注意：{zh_listed([ref])}仍带电，须先隔离。",
        )
        for ref in verdict.live_tags
    ]
    if off := verdict.interrupted_mw:
        mw = sum(off.values())
        said += [
            (
                f"{mw:.3f} MW is off between the steps ({listed(off, 5)}).",
                f"操作过程中有 {mw:.3f} MW 负荷短时停电（{zh_listed(off, 5)}）。",
            )
        ]
    if verdict.lapsed:
        said += [(f"This is asked again: {verdict.lapsed}.", f"原批准已失效：{verdict.lapsed}。")]
    return [each[language == "zh"] for each in said]


def account(
    steps: Sequence[ExecutedStep],
    verdicts: Sequence[Verdict],
    reports: Mapping[str, Mapping[str, Any]],
    now: Margins,
    language: Language,
    notes: Notes,
    tags: Sequence[Tag],
) -> str:
    """What became of a command or a reported fault. `tags` are those that it hung."""
    zh = language == "zh"
    lines = []
    scaled = [each for verdict in verdicts for each in verdict.scaled_changes]
    for by_relay, english, in_chinese in ((True, "Tripped", "保护跳闸"), (False, "Done", "已执行")):
        own = (c for step in steps if (step.agent == PROTECTION) == by_relay for c in step.changes)
        made, hung = with_powers(own, scaled), Proposal(tags=() if by_relay else tuple(tags))
        if made or hung.tags:
            words = (
                zh_listed([*map(chinese.change, made), *chinese.actions(hung)], _MOST_CHANGES)
                if zh
                else listed([*without_cells(made), *hung.actions()], _MOST_CHANGES)
            )
            lines.append(f"{in_chinese}：{words}。" if zh else f"{english}: {words}.")
    refused = [r for r in reports.values() if r["status"] == "rejected"]
    # Where the request had other parts, the refusal must say which part it is of.
    last_sent = dict.fromkeys(each.call for each in notes.last_sent)
    others = {each.call for each in notes.attempts if each.needs} - last_sent.keys()
    if refused and (others or notes.unanswered):
        why = listed(refused[-1]["reasons"], 3)
        if zh and verdicts and verdicts[-1].decision == "rejected":
            why = "；".join(chinese.reasons(verdicts[-1])[:3])
        lines.append(_not_done([*last_sent], why, language))
    elif refused and verdicts and verdicts[-1].decision == "rejected":
        last = verdicts[-1]
        english = f"Not done. The gate rejected it: {'; '.join(last.reasons[:3])}."
        lines.append(
            f"未执行，安全校核拒绝：{'；'.join(chinese.reasons(last)[:3])}。" if zh else english
        )
    elif refused:
        why = listed(refused[0]["reasons"], 3)
        lines.append(f"未执行，操作已取消（{why}）。" if zh else f"Not done: {why}.")
    elif not lines:
        # A permit with no steps was for a fault on dead plant.
        recorded = verdicts and verdicts[0].approval_reasons
        english = "Recorded." if recorded else "The grid is already as asked, so nothing was done."
        lines.append(
            ("已记录。" if recorded else "电网已处于该状态，无需操作。") if zh else english
        )
    lines += left_over(notes, language)
    if lost_mw := reports.get("detect", {}).get("lost_mw"):
        lines.append(
            f"故障造成 {lost_mw:.3f} MW 停电。" if zh else f"The fault cut off {lost_mw:.3f} MW."
        )
    if "escalate" in reports:
        lines.append("无法自动恢复，需要人工处理。" if zh else reports["escalate"]["summary"])
        lines.append(reports.get("manual", {}).get("summary", ""))
    elif (verified := reports.get("verify", {})).get("status") == "escalated":
        left = "; ".join(verified["reasons"])
        lines.append("未能完全恢复，需要人工处理。" if zh else f"An operator is needed: {left}.")
    if steps:
        lines.append(f"当前：{chinese.margins(now)}。" if zh else f"Now: {now}.")
    return "\n".join(filter(None, lines))


def left_over(notes: Notes, language: Language, *, is_waiting: bool = False) -> list[str]:
    """Each call that has not been carried out, and why, but for those of the latest proposal."""
    told = {each.call for each in notes.last_sent}
    whys = {each.call: each.why_not for each in notes.undone if each.call not in told}
    rest = [call for call in map(in_words, notes.unanswered) if call not in told]
    lines = []
    if rest and is_waiting and not notes.proposed[-1].reported_fault:
        calls = "; ".join(rest)
        lines.append(f"随后另行确认：{calls}。" if language == "zh" else f"Still to come: {calls}.")
    else:
        whys = dict.fromkeys(rest, held_back(language)) | whys
    # A question that is the answer itself needs no second telling.
    asked = "" if notes.proposed else notes.answer or ""
    for why in dict.fromkeys(why for why in whys.values() if why not in asked):
        lines.append(_not_done([call for call in whys if whys[call] == why], why, language))
    return lines


def _not_done(calls: Sequence[str], why: str, language: Language) -> str:
    what, why = "; ".join(calls), why.rstrip(".。")
    return f"未执行：{what}。原因：{why}。" if language == "zh" else f"Not done: {what}: {why}."


def credit(used: Sequence[tuple[str, str]], language: Language) -> str:
    """Names the agents and tools behind an answer."""
    by_agent: dict[str, list[str]] = {}
    for agent, tool in dict.fromkeys(used):
        by_agent.setdefault(agent, []).append(tool)
    names = "; ".join(f"{agent}: {', '.join(tools)}" for agent, tools in by_agent.items())
    return f"\n[{'所用工具' if language == 'zh' else 'Tools'} - {names}]" if names else ""
