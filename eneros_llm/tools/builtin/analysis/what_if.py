"""Tools that only simulate."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from eneros_llm.domain import (
    Change,
    InputError,
    Margins,
    Proposal,
    Proposer,
    Ref,
    ScaledChange,
    Violation,
)
from eneros_llm.gate.judge import judge
from eneros_llm.grid.model.scaling import POWERS
from eneros_llm.i18n import Text, by_english, joined, listed, term
from eneros_llm.planning.assets.outlook import scaled_loads
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.builtin.inspection.elements import ElementIds, ElementState, element_state
from eneros_llm.tools.builtin.switching import commands
from eneros_llm.tools.builtin.switching.commands import AmountUnit, How, SwitchAction
from eneros_llm.tools.reports import Report, format_power

Watched = Annotated[
    tuple[Ref, ...], Field(max_length=20, description="Elements to show afterwards")
]

_ANYONE = Proposer(name="what-if", authority="supervisor")
_DECISIONS = by_english(
    term("what if", "accepted"), term("what if", "adjusted"), term("what if", "rejected")
)


class WhatIf(Report):
    converged: bool
    before: Margins
    after: Margins
    losses_mw: float | None
    violations: tuple[Violation, ...]
    watched: tuple[ElementState, ...]


@tool
def what_if_operate(
    ctx: ToolContext, elements: ElementIds, action: SwitchAction, watch: Watched = ()
) -> WhatIf:
    """Simulate only: what if these were opened, lost or tripped, or were closed?"""
    grid, changes = ctx.snapshot, []
    for element in elements:
        operations = commands.switch_changes(grid, [element], action)
        own = {element, *(link.device for link in grid.network.wiring.at(element))}
        if element.element != "bus" and not any(change.ref in own for change in operations):
            # It has no switch of its own, and the question is not about its whole zone.
            operations = [Change.of(element, "in_service", action == "close")]
        changes += [change for change in operations if change not in changes]
    return _simulate_command(ctx, changes, watch, elements)


@tool
def what_if_transfer(ctx: ToolContext, open: Ref, close: Ref, watch: Watched = ()) -> WhatIf:
    """Simulate only: what if one switch were opened and another closed?"""
    return _simulate_command(ctx, commands.transfer_changes(ctx.snapshot, open, close), watch)


@tool
def what_if_set(
    ctx: ToolContext,
    element: Ref,
    how: How,
    amount: float | None = None,
    unit: AmountUnit | None = None,
    watch: Watched = (),
) -> WhatIf:
    """Simulate only: what if an output, a voltage, a load or a tap were changed?"""
    grid = ctx.snapshot
    *rescaling, change = changes = commands.setpoint_changes(grid, element, how, amount, unit)
    is_in = grid.value(element, "in_service")
    if change.field in POWERS and not (is_in and grid.is_live(element)):
        raise InputError(
            "{ref} is {state}, so no setpoint makes power flow. Put it back first.",
            ref=element,
            state=term("element", "dead") if is_in else term("element", "out of service"),
        )
    if not rescaling:
        return _simulate_command(ctx, changes, watch)
    flowing = ScaledChange(**dict(change), power=change.value * rescaling[-1].value)
    supposed = Text("we {changes}", changes=flowing.describe_power())
    why = commands.why_no_power_flows(grid, element)
    refusal = Text("As a command it would be refused: {why}", why=why)
    return _simulate(ctx, changes, supposed, watch, refusal)


@tool
def what_if_demand(ctx: ToolContext, how: Literal["up", "down"], percent: float) -> WhatIf:
    """Simulate only: what if all load went up or down by a percentage?"""
    signed = abs(percent) if how == "up" else -min(abs(percent), 100)
    changes = scaled_loads(ctx.snapshot, 1 + signed / 100)
    return _simulate(ctx, changes, Text("all load changes by {percent:+g} %", percent=signed))


SIMULATED_BY = {
    "operate": "what_if_operate",
    "transfer": "what_if_transfer",
    "set_value": "what_if_set",
}
"""This maps each command to the tool that takes the same arguments and only simulates."""


def _simulate_command(
    ctx: ToolContext, changes: list[Change], watch: Watched, about: Sequence[Ref] = ()
) -> WhatIf:
    """Simulates the changes, and adds what the gate would make of them as a command."""
    supposed = Text("we {changes}", changes=commands.describe_changes(ctx.snapshot, changes))
    if switched := listed(ref for ref in about if ref not in {change.ref for change in changes}):
        supposed = Text("{switching} for {elements}", switching=supposed, elements=switched)
    verdict = judge(ctx.snapshot, Proposal(changes=tuple(changes)), _ANYONE, ctx.settings.safety)
    decision = _DECISIONS[verdict.decision]
    if reasons := verdict.reasons:
        decision = Text("{decision} ({why})", decision=decision, why=reasons[0])
    as_command = Text("As a command it would be {decision}.", decision=decision)
    return _simulate(ctx, changes, supposed, watch, as_command)


def _simulate(
    ctx: ToolContext, changes: list[Change], supposed: Text, watch: Watched = (), ending: str = ""
) -> WhatIf:
    now, then = ctx.snapshot, ctx.snapshot.apply(changes)
    violations = then.violations
    if then.flow.converged:
        losses, broken = format_power(then.flow.losses_mw), listed(violations, 3)
        figures = Text("{margins}, losses {losses}.", margins=then.margins, losses=losses)
        limits = Text("Limits broken: {limits}.", limits=broken)
        found = joined((figures, limits if broken else Text("No limit is broken.")))
    else:
        found = Text("{message}.", message=then.flow.failure)
    lines = [Text("Simulated only. If {supposed}: {found}", supposed=supposed, found=found)]
    watched = ()
    if watch:
        states = element_state.function(ctx.at(then), elements=list(watch))
        lines += [Text("Then {states}", states=states.summary)]
        watched = states.elements
    return WhatIf(
        watched=watched,
        summary=joined([*lines, Text("Now: {margins}.", margins=now.margins), ending], "\n"),
        converged=then.flow.converged,
        before=now.margins,
        after=then.margins,
        losses_mw=then.flow.losses_mw if then.flow.converged else None,
        violations=tuple(violations),
    )
