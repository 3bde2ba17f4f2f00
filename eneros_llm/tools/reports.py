"""Results and wording that tools share."""

import re
from collections.abc import Collection
from typing import Any

from pydantic import field_validator

from eneros_llm.domain import Bilingual, Margins, Proposal, Ref, ScaledChange, Sentence, Violation
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import counted, listed
from eneros_llm.language.vocabulary import zh, zh_listed


class Report(Bilingual):
    # The base of the built-in results. This is no docstring, since their schemas would inherit it.

    summary: Sentence


class Plan(Report):
    """The result of a planning tool. In a workflow its proposal goes to the gate.

    Args:
        summary: What the plan does, for the operator. Give its Chinese as `summary_zh`.
        proposal: A proposal, or a list of changes.
        failure: Why the step counts as failed, even once the proposal has been carried out.
        scaled_changes: The changes whose value is not the power that flows. It fills itself in.
    """

    proposal: Proposal = Proposal()
    failure: Sentence | None = None
    scaled_changes: tuple[ScaledChange, ...] = ()

    @field_validator("proposal", mode="before")
    @classmethod
    def _from_changes(cls, given: Any) -> Any:
        return Proposal.of(given) if isinstance(given, list | tuple) else given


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


def standing(grid: Snapshot) -> tuple[Violation, ...]:
    """The limits that are broken, or else a violation that says that there is no solution."""
    if failure := grid.flow.failure:
        return (Violation(rule="solvable", message=failure),)
    return tuple(grid.violations)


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
