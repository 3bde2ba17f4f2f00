"""The tool that says why a voltage or a loading is what it is, and what would move it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from eneros_llm.domain import InputError, Ref
from eneros_llm.grid import Snapshot
from eneros_llm.grid.analysis.supply import VoltagePath, VoltageStep, supplied_by, voltage_path
from eneros_llm.grid.model.limits import QUANTITIES
from eneros_llm.grid.query import table_of
from eneros_llm.grid.tables.columns import GENERATION, SWITCHED, TERMINALS
from eneros_llm.i18n import Text, counted, joined, listed, term
from eneros_llm.planning.control.influences import Driver, Influence, Influences
from eneros_llm.planning.scenarios import Scenario, apply_scenario
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.progress import progress
from eneros_llm.tools.reports import Report, format_figure, markdown_table, study_heading

_SHOWN, _KEPT = 3, 10
_NEGLIGIBLE, _LEAST_SHARE = 0.1, 0.005
"""The least that a listed control can do: in tolerances, and as a share of the best one."""
_UNITS = {"vm_pu": "pu", "p_mw": "MW", "q_mvar": "Mvar"}
_DIRECTIONS = {1: term("explain", "raise"), -1: term("explain", "lower")}


class Explanation(Report):
    element: Ref | None = None
    """The bus, branch or unit whose `quantity` is explained."""
    quantity: str | None = None
    value: float | None = None
    """None if it is dead, unsolved or unrated. An unrated branch's effects are % of its flow."""
    source: Ref | None = None
    source_vm_pu: float | None = None
    path: tuple[VoltageStep, ...] = ()
    """Of a bus: every branch from `source` to it."""
    feeds_load_mw: float | None = None
    feeds_generation_mw: float | None = None
    """Of a branch that is the only way to what lies beyond it."""
    drivers: tuple[Driver, ...] = ()
    controls: tuple[Influence, ...] = ()
    """Those that can move it furthest first, and then loads."""


@tool
def explain(
    ctx: ToolContext,
    element: Ref | None = None,
    scenario: Scenario | None = None,
    direction: Literal["raise", "lower"] | None = None,
) -> Explanation:
    """Say why a bus's voltage or a branch's loading is what it is, and which controls move it most.

    Without `element` it takes the worst violation, or else the lowest voltage. Without `direction`
    it moves a loading down, and a voltage towards the middle of its band.
    """
    grid = apply_scenario(ctx.snapshot, scenario or Scenario(), ctx.settings)
    limits, readings = grid.network.limits, grid.flow.readings
    ref, quantity, study = _asked(grid, element) if element else _worst(grid)
    said = [study_heading(study, ctx.snapshot, scenario)]
    if failure := grid.flow.failure:
        return Explanation(summary=joined([*said, Text("No solution: {why}.", why=failure)]))
    if not (ref and grid.is_live(ref) and grid.value(ref, "in_service", True)):
        dead = Text("It has no supply, so there is nothing to explain.")
        return Explanation(summary=joined([*said, dead]), element=ref, quantity=quantity)
    row = limits.row_of.get((ref, quantity))
    value = math.nan if row is None else float(readings[row])
    is_unrated = quantity == "loading_percent" and ref in limits.unrated
    is_known = row is not None and not (is_unrated or math.isnan(value))
    said += [_describe_value(grid, row) if row is not None and is_known else _unrated(grid, ref)]
    found: dict[str, Any] = {
        "element": ref,
        "quantity": quantity,
        "value": value if is_known else None,
    }
    if quantity == "vm_pu":
        path = voltage_path(grid, ref)
        said += _describe_path(grid, path)
        found |= {"source": path.source, "source_vm_pu": path.source_vm_pu, "path": path.steps}
    elif is_radial := quantity == "loading_percent" and ref not in grid.topology.looped:
        load_mw, generation_mw = _supplied_mw(grid, beyond := supplied_by(grid, ref))
        said += _describe_supplied(grid, beyond, load_mw, generation_mw)
        found |= {"feeds_load_mw": load_mw, "feeds_generation_mw": generation_mw}
    if row is None or math.isnan(value) or (is_unrated and not value):
        unknown = Text("With no loading to measure, the controls cannot be ranked.")
        return Explanation(summary=joined([*said, unknown]), **found)

    sign = {"raise": 1, "lower": -1}.get(direction or "") or _towards_safety(grid, row)
    with progress(Text("Sensitivities"), None) as advance:
        influences = Influences(grid, row, advance, 100 / value if is_unrated else 1)
        controls, drivers = influences.of_controls(ctx.settings.safety, sign), influences.drivers
    least, unit = limits.tolerance[row] * _NEGLIGIBLE, QUANTITIES[quantity].unit
    if quantity == "loading_percent":
        drivers = [each for each in drivers if each.effect > least][:_KEPT]
        found["drivers"] = drivers
        said += [] if is_radial else [_describe_drivers(grid, drivers)]
    useful = max([least, *(each.reach * _LEAST_SHARE for each in controls)])
    able = [each for each in controls if each.reach > useful]
    loads = [each for each in able if each.element.element == "load"]
    others = [each for each in able if each.element.element != "load"]
    spent = [c for c in controls if c.room == 0 and c.field not in ("p_mw", "q_mvar")]
    spent = sorted((c for c in spent if abs(c.effect) > least), key=lambda c: -abs(c.effect))
    shown = [*others[: _SHOWN + 1], *loads[: 1 if others else _SHOWN]]
    said += [Text("Effects are in % of its present flow.")] if is_unrated else []
    parts = [joined(said), *_describe_controls(grid, shown, sign, unit)]
    parts += [joined(_notes(shown, spent, influences.is_partial))]
    kept = [*others[:_KEPT], *spent[:_SHOWN], *loads[:_SHOWN]]
    return Explanation(summary=joined(parts, "\n\n"), controls=kept, **found)


def _asked(grid: Snapshot, element: Ref) -> tuple[Ref, str, Text]:
    """Returns the bus or the branch that an element stands for, its quantity, and both in words."""
    grid.network.require(element)
    ref = grid.network.bus_of.get(element, element)
    if element.element == "switch":
        kind = SWITCHED[grid.value(element, "et")]
        ref = Ref(kind, int(grid.value(element, "bus" if kind == "bus" else "element")))
    if ref.element not in ("bus", *TERMINALS):
        raise InputError("{ref} has no voltage or loading. Name a bus at one end.", ref=element)
    quantity = "vm_pu" if ref.element == "bus" else "loading_percent"
    study = _reading_name(grid, ref, quantity)
    if ref != element:
        study = Text("{reading}, where {ref} is connected", reading=study, ref=grid.label(element))
    return ref, quantity, study


def _worst(grid: Snapshot) -> tuple[Ref | None, str, Text]:
    limits, readings = grid.network.limits, grid.flow.readings
    vm_pu = readings[limits.blocks["bus", "vm_pu"]]
    if broken := limits.worst_first(limits.excess(readings, limits.lower, limits.upper)):
        ref, quantity = limits.rows[broken[0]]
        reading = _reading_name(grid, ref, quantity)
        return ref, quantity, Text("the worst violation is {reading}", reading=reading)
    if np.isnan(vm_pu).all():
        return None, "vm_pu", Text("the state of the whole grid")
    ref = limits.rows[int(np.nanargmin(vm_pu))][0]
    study = Text("no limit is broken, so this is the lowest voltage, at {ref}", ref=grid.label(ref))
    return ref, "vm_pu", study


def _reading_name(grid: Snapshot, ref: Ref, quantity: str) -> Text:
    return Text("the {name} of {ref}", name=QUANTITIES[quantity].name, ref=grid.label(ref))


def _unrated(grid: Snapshot, branch: Ref) -> Text:
    said, table = Text("It has no rating, so its loading is unknown."), table_of(grid, "branch")
    if (row := table.row_of(branch)) is None:
        return said
    return joined([Text("It carries {mva}.", mva=format_figure(table["s_mva"][row], "MVA")), said])


def _describe_value(grid: Snapshot, row: int) -> Text:
    limits, value = grid.network.limits, grid.flow.readings[row]
    kind, low, high = QUANTITIES[limits.rows[row][1]], limits.lower[row], limits.upper[row]
    figure, unit = f"{value:.{kind.decimals}f} {kind.unit}", kind.unit
    said = {"value": figure, "limit": high if value - high >= low - value else low, "unit": unit}
    if max(value - high, low - value) > kind.tolerance:
        return Text("It is {value}, past its limit of {limit:g} {unit}.", **said)
    return Text("It is {value}, within its limit of {limit:g} {unit}.", **said)


def _towards_safety(grid: Snapshot, row: int) -> int:
    limits, value = grid.network.limits, grid.flow.readings[row]
    return 1 if value - limits.lower[row] < limits.upper[row] - value else -1


def _describe_path(grid: Snapshot, path: VoltagePath) -> Iterator[Text]:
    start = {"source": grid.label(path.source), "vm": path.source_vm_pu}
    if not path.steps:
        yield Text("{source} holds it at its setpoint.", **start)
        return
    if path.is_meshed:
        yield Text(
            "Power comes here by several ways. This is the shortest from the nearest held "
            "voltage, so it shows where the voltage changes, and not all of the cause."
        )
    yield Text("Its supply starts at {vm:.4f} pu at {source}.", **start)
    trafos = [step for step in path.steps if step.element.element.startswith("trafo")]
    for step in trafos[-_SHOWN:]:
        label = grid.label(step.element)
        if step.tap_pos is not None:
            label = Text("{ref} on tap {tap:g}", ref=label, tap=step.tap_pos)
        said = {"ref": label, "change": step.change_pu, "vm": step.vm_pu}
        yield Text("Across {ref} it changes by {change:+.4f} pu, to {vm:.4f} pu.", **said)
    if lines := [step for step in path.steps if step not in trafos]:
        change = sum(step.change_pu for step in lines)
        lines.sort(key=lambda step: -step.change_pu * change)
        most = (f"{step.change_pu:+.4f} pu" for step in lines)
        shares = [joined([grid.label(s.element), pu]) for s, pu in zip(lines, most, strict=True)]
        if len(lines) == 1:
            label = grid.label(lines[0].element)
            yield Text("Along {ref} it changes by {change:+.4f} pu.", ref=label, change=change)
        else:
            yield Text(
                "Along {count} branches it changes by {change:+.4f} pu, most on {shares}.",
                count=len(lines),
                change=change,
                shares=listed(shares[:_SHOWN]),
            )


def _supplied_mw(grid: Snapshot, beyond: Sequence[Ref]) -> tuple[float, float]:
    units = [r for r in beyond if r.element in GENERATION and grid.value(r, "in_service")]
    given = sum(grid.output(ref) * (-1 if ref.element == "storage" else 1) for ref in units)
    return sum(grid.demand_mw.get(ref, 0.0) for ref in beyond), given + 0.0


def _describe_supplied(
    grid: Snapshot, beyond: Sequence[Ref], load_mw: float, generation_mw: float
) -> Iterator[Text]:
    if not (load_mw or generation_mw):
        yield Text("No load or running unit lies beyond it, so it carries no customer's power.")
        return
    yield Text(
        "It is the only way to {load} of load and {generation} of generation.",
        load=format_figure(load_mw, "MW"),
        generation=format_figure(generation_mw, "MW"),
    )
    sizes = {ref: grid.demand_mw.get(ref, 0.0) for ref in beyond}
    if generation_mw > load_mw:
        yield Text("The surplus flows back through it.")
        units = (r for r in beyond if r.element in GENERATION and grid.value(r, "in_service"))
        sizes = {ref: _supplied_mw(grid, [ref])[1] for ref in units}
    largest = sorted(filter(sizes.get, sizes), key=lambda ref: -sizes[ref])[:_SHOWN]
    shares = (joined([grid.label(ref), format_figure(sizes[ref], "MW")]) for ref in largest)
    yield Text("The largest: {shares}.", shares=listed(shares))


def _describe_drivers(grid: Snapshot, drivers: Sequence[Driver]) -> Text:
    if not drivers:
        return Text("It has parallel paths, and no load or unit adds much to its flow.")
    shares = (
        Text(
            "{ref} at {mw} ({effect:+.1f} %)",
            ref=grid.label(each.element),
            mw=format_figure(each.p_mw, "MW"),
            effect=each.effect,
        )
        for each in drivers[:_SHOWN]
    )
    return Text(
        "It has parallel paths. By their sensitivities, with the slack balancing each, these add "
        "most to it: {shares}.",
        shares=listed(shares),
    )


def _describe_controls(
    grid: Snapshot, controls: Sequence[Influence], sign: int, unit: str
) -> Iterator[Text]:
    if not controls:
        yield Text("No setpoint, tap or load has room to {move} it.", move=_DIRECTIONS[sign])
        return
    rows = []
    for each in controls:
        label = listed([grid.label(each.element), *each.along], 2)
        room: str = Text("no stated limit")
        if own_unit := _UNITS.get(each.field):
            step = f"{each.step:+g} {own_unit}"
            room = room if each.room is None else format_figure(each.room, own_unit)
        else:
            ends = {"now": each.now, "to": each.now + each.step}
            is_tap = each.field == "tap_pos"
            step = (
                Text("tap {now:g} to {to:g}", **ends)
                if is_tap
                else Text("step {now:g} to {to:g}", **ends)
            )
            room = counted(round(each.room or 0), "{count} step", "{count} steps")
        decimals = max(4 if unit == "pu" else 1, 1 - math.floor(math.log10(abs(each.effect))))
        rows.append([label, step, f"{each.effect:+.{decimals}f} {unit}", room])
    heads = [Text("To {move} it", move=_DIRECTIONS[sign]), term("column", "Step")]
    yield markdown_table([*heads, term("column", "Effect per step"), term("column", "Room")], rows)


def _notes(
    shown: Sequence[Influence], spent: Sequence[Influence], is_partial: bool
) -> Iterator[Text]:
    if spent:
        yield Text("At the end of its range: {refs}.", refs=listed((c.element for c in spent), 2))
    if any(each.element.element == "load" for each in shown):
        yield Text("Lowering a load is a last resort.")
    if shown:
        yield Text("Other limits are not checked, and switching is not tried.")
    if is_partial:
        yield Text("Only the nearest controls and injections were tried.")
