"""The terminal's shortcuts to `simulate`, which take the arguments of the commands."""

from typing import Literal

from eneros_llm.domain import Change, Margins, Ref, Violation, validated
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text, listed
from eneros_llm.planning.scenarios import Scaling, Scenario, describe_scenario
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.builtin.analysis.simulation import Watched, simulate_scenario
from eneros_llm.tools.builtin.inspection.elements import ElementIds, ElementState
from eneros_llm.tools.builtin.switching import commands
from eneros_llm.tools.builtin.switching.commands import AmountUnit, How, SwitchAction
from eneros_llm.tools.reports import Report


class WhatIf(Report):
    scenario: Scenario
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
    grid = ctx.snapshot
    changes = [*dict.fromkeys(c for ref in elements for c in supposed_switching(grid, ref, action))]
    supposed = describe_scenario(grid, scenario := Scenario(changes=tuple(changes)))
    if switched := listed(grid.label(r) for r in elements if all(c.ref != r for c in changes)):
        supposed = Text("{switching} for {elements}", switching=supposed, elements=switched)
    return _what_if(ctx, scenario, watch, supposed)


@tool
def what_if_transfer(ctx: ToolContext, open: Ref, close: Ref, watch: Watched = ()) -> WhatIf:
    """Simulate only: what if one switch were opened and another closed?"""
    changes = commands.transfer_changes(ctx.snapshot, ctx.settings.safety, open, close)
    return _what_if(ctx, Scenario(changes=tuple(changes)), watch)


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
    change = commands.setpoint_changes(ctx.snapshot, element, how, amount, unit)[-1]
    return _what_if(ctx, Scenario(changes=(change,)), watch)


@tool
def what_if_demand(ctx: ToolContext, how: Literal["up", "down"], percent: float) -> WhatIf:
    """Simulate only: what if all load went up or down by a percentage?"""
    signed = abs(percent) if how == "up" else -min(abs(percent), 100)
    scaling = {"table": "load", "factor": 1 + signed / 100}
    return _what_if(ctx, Scenario(scale=(validated(Scaling, scaling, "percent"),)))


SIMULATED_BY = {
    "operate": "what_if_operate",
    "transfer": "what_if_transfer",
    "set_value": "what_if_set",
}
"""This maps each command to the tool that takes the same arguments and only simulates."""


def supposed_switching(grid: Snapshot, element: Ref, action: str) -> list[Change]:
    """Returns the changes that switch an element off or on in a study, and nothing beside it."""
    operations = commands.switch_changes(grid, [element], action)
    own = {element, *(link.device for link in grid.network.wiring.at(element))}
    if element.element == "bus" or any(change.ref in own for change in operations):
        return operations
    return [Change.of(element, "in_service", action == "close")]


def _what_if(
    ctx: ToolContext, scenario: Scenario, watch: Watched = (), supposed: Text | None = None
) -> WhatIf:
    result = simulate_scenario(ctx, scenario, watch, supposed=supposed)
    found = {field: getattr(result, field) for field in WhatIf.model_fields}
    return WhatIf(**found | {"scenario": scenario})
