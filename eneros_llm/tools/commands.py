"""Planners for what an operator can command in words."""

from typing import Annotated, Literal

from pydantic import Field

from eneros_llm.domain import Change, InputError, Proposal, Ref, Tag, listed
from eneros_llm.grid import Snapshot, switching
from eneros_llm.planning import plan_isolation
from eneros_llm.tools.elements import Elements
from eneros_llm.tools.registry import Plan, ToolContext, tool

Action = Annotated[Literal["open", "close"], Field(description="open is off, and close is on")]
How = Annotated[Literal["to", "up", "down"], Field(description="Set to the amount, or move by it")]
Unit = Literal["MW", "Mvar", "pu", "kV", "%", "steps"]

_USUAL_FIELDS = {"trafo": "tap_pos", "trafo3w": "tap_pos", "shunt": "step", "ext_grid": "vm_pu"}
_FIELDS = {"MW": "p_mw", "Mvar": "q_mvar", "pu": "vm_pu", "kV": "vm_pu"}


@tool
def operate(ctx: ToolContext, elements: Elements, action: Action) -> Plan:
    """Command: open or close switches, or switch lines, transformers, units or loads off or on."""
    grid = ctx.snapshot
    changes = switchings(grid, elements, action)
    for load in sorted(grid.shed.keys() & set(elements)) if action == "close" else ():
        # One that was shed by its scaling is still switched in.
        if grid.value(load, "scaling") < (filed := grid.network.cell(load, "scaling")):
            changes.append(Change.of(load, "scaling", filed))
    return _plan(changes)


@tool
def transfer(ctx: ToolContext, open: Ref, close: Ref) -> Plan:
    """Command: move load by opening one switch and then closing another."""
    return _plan(transferring(ctx.snapshot, open, close))


@tool
def set_value(
    ctx: ToolContext, element: Ref, how: How, amount: float | None = None, unit: Unit | None = None
) -> Plan:
    """Command: change a unit's output or voltage, a load, or a transformer's tap."""
    return _plan([setting(ctx.snapshot, element, how, amount, unit)])


@tool
def hang_tag(ctx: ToolContext, element: Ref) -> Plan:
    """Command: tag an element, so that it is not operated or energised."""
    ctx.snapshot.network.require(element)
    tag = Tag(element=element, reason="do not operate")
    return Plan(summary=f"Tag {element}.", proposal=Proposal(tags=(tag,)))


@tool
def report_fault(ctx: ToolContext, element: Ref) -> Plan:
    """The operator says that a line, transformer or bus has faulted. Once confirmed, it trips."""
    ctx.snapshot.network.require(element)
    return Plan(summary=f"A fault on {element}.", proposal=Proposal(reported_fault=element))


COMMAND_TOOLS = (operate, transfer, set_value, hang_tag, report_fault)


def switchings(grid: Snapshot, elements: list[Ref], action: str) -> list[Change]:
    devices = [device for element in elements for device in _devices_of(grid, element)]
    return [switching(device, action == "close") for device in dict.fromkeys(devices)]


def transferring(grid: Snapshot, open: Ref, close: Ref) -> list[Change]:
    if open == close:
        raise InputError("A transfer needs two devices. Which is to open, and which to close?")
    return [*switchings(grid, [open], "open"), *switchings(grid, [close], "close")]


def setting(
    grid: Snapshot, element: Ref, how: str, amount: float | None, unit: str | None
) -> Change:
    field = _FIELDS.get(unit or "") or _USUAL_FIELDS.get(element.element, "p_mw")
    grid.network.require(element, field)
    notched = field in ("tap_pos", "step")
    if amount is None and (how == "to" or not notched):
        raise InputError(f"To what value should {element} go?")
    if (unit == "steps") != notched and unit:
        raise InputError(f"{element} is not set in {unit}. What should its {field} be?")
    # An operator speaks of the power that flows, which is the setpoint times its scaling.
    scaling = (grid.value(element, "scaling") or 1) if field in ("p_mw", "q_mvar") else 1
    now, amount = grid.value(element, field, 0), 1 if amount is None else amount
    if unit == "%":
        amount *= now / 100
    elif unit == "kV" and (bus := grid.network.bus_of.get(element)):
        amount /= grid.value(bus, "vn_kv")
    else:
        amount /= scaling
    value = {"to": amount, "up": now + abs(amount), "down": now - abs(amount)}[how]
    return Change.of(element, field, round(value, 9))


def _devices_of(grid: Snapshot, element: Ref) -> list[Ref]:
    """What switches an element: itself, its own switches, or those around its zone."""
    network = grid.network
    network.require(element)
    if element in network.wiring.kinds or element in network.bus_of:
        return [element]
    own = [link.device for link in network.wiring.at(element) if link.device]
    if element.element == "bus" or not own:
        own = list(plan_isolation(grid, [element]).points)
    if not own:
        raise InputError(f"No switch on this grid operates {element}. Which device do you mean?")
    return own


def _plan(changes: list[Change]) -> Plan:
    return Plan(summary=f"Proposed: {listed(changes)}.", proposal=Proposal(changes=tuple(changes)))
