"""Tools that only simulate."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

import eneros_llm.tools.chinese as chinese
from eneros_llm.domain import (
    Change,
    InputError,
    Margins,
    Proposal,
    Proposer,
    Ref,
    ScaledChange,
    Violation,
    without_cells,
)
from eneros_llm.gate.judge import judge
from eneros_llm.grid.model.scaling import POWERS
from eneros_llm.i18n import listed
from eneros_llm.language.vocabulary import Told, power, zh_listed
from eneros_llm.planning.assets.outlook import scaled_loads
from eneros_llm.tools.builtin.inspection.elements import Elements, ElementState, element_state
from eneros_llm.tools.builtin.switching.commands import (
    Action,
    How,
    Unit,
    setting,
    shown,
    switchings,
    transferring,
    why_no_power_flows,
)
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool

Watch = Annotated[tuple[Ref, ...], Field(max_length=20, description="Elements to show afterwards")]

_ANYONE = Proposer(name="what-if", authority="supervisor")


class WhatIf(Told):
    converged: bool
    before: Margins
    after: Margins
    losses_mw: float | None
    violations: tuple[Violation, ...]
    watched: tuple[ElementState, ...]


@tool
def what_if_operate(
    ctx: ToolContext, elements: Elements, action: Action, watch: Watch = ()
) -> WhatIf:
    """Simulate only: what if these were opened, lost or tripped, or were closed?"""
    grid, changes = ctx.snapshot, []
    for element in elements:
        operations = switchings(grid, [element], action)
        own = {element, *(link.device for link in grid.network.wiring.at(element))}
        if element.element != "bus" and not any(change.ref in own for change in operations):
            # It has no switch of its own, and the question is not about its whole zone.
            operations = [Change.of(element, "in_service", action == "close")]
        changes += [change for change in operations if change not in changes]
    return _studied(ctx, changes, watch, elements)


@tool
def what_if_transfer(ctx: ToolContext, open: Ref, close: Ref, watch: Watch = ()) -> WhatIf:
    """Simulate only: what if one switch were opened and another closed?"""
    return _studied(ctx, transferring(ctx.snapshot, open, close), watch)


@tool
def what_if_set(
    ctx: ToolContext,
    element: Ref,
    how: How,
    amount: float | None = None,
    unit: Unit | None = None,
    watch: Watch = (),
) -> WhatIf:
    """Simulate only: what if an output, a voltage, a load or a tap were changed?"""
    grid = ctx.snapshot
    *rescaling, change = changes = setting(grid, element, how, amount, unit)
    if change.field in POWERS and not (grid.value(element, "in_service") and grid.is_live(element)):
        state = "is dead" if grid.value(element, "in_service") else "is out of service"
        raise InputError(f"{element} {state}, so no setpoint makes power flow. Put it back first.")
    if not rescaling:
        return _studied(ctx, changes, watch)
    flowing = ScaledChange(**dict(change), power=change.value * rescaling[-1].value)
    result = _simulated(
        ctx, changes, f"we {flowing.without_cell()}", chinese.change(flowing), watch
    )
    why, why_zh = why_no_power_flows(grid, element)
    return _followed_by(
        result, f"As a command it would be refused: {why}", f"若作为指令，将被拒绝：{why_zh}"
    )


@tool
def what_if_demand(ctx: ToolContext, how: Literal["up", "down"], percent: float) -> WhatIf:
    """Simulate only: what if all load went up or down by a percentage?"""
    signed = abs(percent) if how == "up" else -min(abs(percent), 100)
    changes = scaled_loads(ctx.snapshot, 1 + signed / 100)
    return _simulated(
        ctx, changes, f"all load changes by {signed:+g} %", f"全部负荷变化 {signed:+g} %"
    )


SIMULATED_BY = {
    "operate": "what_if_operate",
    "transfer": "what_if_transfer",
    "set_value": "what_if_set",
}
"""Each command, and the tool that takes the same arguments and only simulates."""


def _studied(
    ctx: ToolContext, changes: list[Change], watch: Watch, about: Sequence[Ref] = ()
) -> WhatIf:
    """With what the gate would make of the same changes as a command."""
    worded = shown(ctx.snapshot, changes)
    english = f"we {listed(without_cells(worded))}"
    in_chinese = zh_listed(map(chinese.change, worded))
    if switched := [ref for ref in about if ref not in {change.ref for change in changes}]:
        english, in_chinese = (
            f"{english} for {listed(switched)}",
            f"{in_chinese}（{zh_listed(switched)}）",
        )
    result = _simulated(ctx, changes, english, in_chinese, watch)
    verdict = judge(ctx.snapshot, Proposal(changes=tuple(changes)), _ANYONE, ctx.settings.safety)
    why = "".join(f" ({reason})" for reason in verdict.reasons[:1])
    why_zh = "".join(f"（{reason}）" for reason in chinese.reasons(verdict)[:1])
    decided = chinese.DECISIONS[verdict.decision]
    return _followed_by(
        result,
        f"As a command it would be {verdict.decision}{why}.",
        f"若作为指令，将被{decided}{why_zh}。",
    )


def _followed_by(result: WhatIf, english: str, in_chinese: str) -> WhatIf:
    return result.model_copy(
        update={
            "summary": f"{result.summary}\n{english}",
            "summary_zh": f"{result.summary_zh}\n{in_chinese}",
        }
    )


def _simulated(
    ctx: ToolContext, changes: list[Change], english: str, in_chinese: str, watch: Watch = ()
) -> WhatIf:
    now, then = ctx.snapshot, ctx.snapshot.apply(changes)
    violations = then.violations
    en, cn = f"Simulated only. If {english}: ", f"仅为模拟，未执行。若{in_chinese}："
    if then.flow.converged:
        en += f"{then.margins}, losses {power(then.flow.losses_mw)}. "
        en += f"Limits broken: {listed(violations, 3)}." if violations else "No limit is broken."
        cn += f"{chinese.margins(then.margins)}，网损 {power(then.flow.losses_mw)}。"
        cn += (
            f"越限：{zh_listed(map(chinese.violation, violations), 3)}。"
            if violations
            else "无越限。"
        )
    else:
        en, cn = f"{en}{then.flow.failure}.", f"{cn}潮流不收敛。"
    watched = ()
    if watch:
        states = element_state.function(ctx.at(then), elements=list(watch))
        en, cn = f"{en}\nThen {states.summary}", f"{cn}\n届时{states.summary_zh}"
        watched = states.elements
    return WhatIf(
        watched=watched,
        summary=f"{en}\nNow: {now.margins}.",
        summary_zh=f"{cn}\n当前：{chinese.margins(now.margins)}。",
        converged=then.flow.converged,
        before=now.margins,
        after=then.margins,
        losses_mw=then.flow.losses_mw if then.flow.converged else None,
        violations=tuple(violations),
    )
