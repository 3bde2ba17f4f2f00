"""Rules on single devices: which fields can be set, and how far."""

import math
from collections.abc import Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Change, Ref, Violation
from eneros_llm.domain.actions import FIELD_NAMES
from eneros_llm.grid import Snapshot, scaling_of, tap_defect
from eneros_llm.i18n import Text, by_english, listed, term
from eneros_llm.rules.transition import Transition

Control = TypeVar("Control")

OPERABLE = {
    "switch": ("closed",),
    "line": ("in_service",),
    "impedance": ("in_service",),
    "trafo": ("tap_pos", "in_service"),
    "trafo3w": ("tap_pos", "in_service"),
    "gen": ("p_mw", "vm_pu", "in_service"),
    "sgen": ("p_mw", "q_mvar", "in_service"),
    "storage": ("p_mw", "q_mvar", "in_service"),
    "load": ("p_mw", "q_mvar", "scaling", "in_service"),
    "shunt": ("step", "in_service"),
    "ext_grid": ("vm_pu", "in_service"),
    "dcline": ("p_mw",),
}
_POWERS = ("p_mw", "q_mvar")
_IS_SLACK = Text("is the slack, whose output follows the rest of the grid")
_DISCRETE = ("tap_pos", "step")
_RANGE_NAMES = by_english(
    term("range", "tap"),
    term("range", "step"),
    term("range", "scaling"),
    term("range", "voltage"),
    term("range", "demand"),
    term("range", "output"),
    term("range", "available-power"),
    term("range", "ramp"),
    term("range", "stored-energy"),
)


class Bound(NamedTuple):
    """A range that a setpoint must lie in. `kind` is a key of `_RANGE_NAMES`."""

    low: float
    high: float
    kind: str


class MvaLimit(NamedTuple, Generic[Control]):
    """A unit's limit on apparent power, which its P and its Q share."""

    ref: Ref
    controls: tuple[Control | None, Control | None]
    """The variables by which a search moves P and Q, with None for one that stays."""
    fixed_mva: complex
    """The part of the output that the search does not move."""
    radius_mva: float


def range_limit(kind: str, limit: float) -> Text:
    return Text("its {kind} limit of {limit:g}", kind=_RANGE_NAMES[kind], limit=limit)


def _beyond(kind: str, value: float, limit: float) -> Text:
    side = term("limit", "above") if value > limit else term("limit", "below")
    return Text("{side} {limit}", side=side, limit=range_limit(kind, limit))


def check_operable(grid: Snapshot, change: Change) -> Iterator[Violation]:
    ref, field, fields = change.ref, change.field, OPERABLE.get(change.element, ())
    wiring = grid.network.wiring
    problem: str | None = None
    if field not in fields:
        others = listed(fields) or term("fields", "nothing")
        problem = Text("{field} cannot be set; what can is {others}", field=field, others=others)
    elif field == "in_service" and ref not in {*wiring.kinds, *grid.network.bus_of}:
        switches = listed(link.device for link in wiring.at(ref) if link.device)
        switches = switches or term("switches", "none")
        problem = Text("is operated by switches on this grid; it has {switches}", switches=switches)
    elif field == "p_mw" and ref in wiring.sources:
        problem = _IS_SLACK
    elif ref.element == "dcline" and not (
        grid.value(ref, "in_service") and all(map(grid.is_live, grid.nodes_of(ref)))
    ):
        problem = Text("is out of service or has a dead end, so it carries nothing")
    elif field in _DISCRETE and change.value != round(change.value):
        problem = Text(
            "{field} takes whole numbers, not {value:g}",
            field=FIELD_NAMES[field],
            value=change.value,
        )
    elif field == "tap_pos":
        problem = tap_defect(grid.network.filed, ref, change.value)
    elif change.is_switching and ref in grid.status.stuck:
        problem = Text("is stuck: it failed to move, and has not been repaired")
    elif change.is_switching and change.value and ref in grid.status.lost_units:
        problem = Text("has tripped on a fault, and has not been repaired")
    if problem:
        yield Violation.at("devices", ref, problem)


def within_range(move: Transition) -> Iterator[Violation]:
    for change in move.step:
        for low, high, kind in bounds(move, change):
            if not low - 1e-9 <= change.value <= high + 1e-9:
                factor = scaling_of(move.after, change.ref) if change.field in _POWERS else 1
                value, limit = change.value * factor, min(max(change.value, low), high) * factor
                name, beyond = FIELD_NAMES[change.field], _beyond(kind, value, limit)
                text = Text(
                    "{name} of {value:g} is {beyond}", name=name, value=value, beyond=beyond
                )
                yield Violation.at("devices", change.ref, text, value, limit)


def setpoints_take_effect(move: Transition) -> Iterator[Violation]:
    """Refuses a power that would not flow: times a `scaling` of 0, or on an acting slack."""
    for change in (change for change in move.step if change.field in _POWERS):
        ref, field = change.ref, change.field
        is_restored = ref.element == "load" and change.value == move.before.full_demand(ref, field)
        is_moved = change.value != move.before.value(ref, field, 0) and not is_restored
        if is_moved and move.after.value(ref, "scaling", 1) == 0:
            name = FIELD_NAMES[field]
            text = Text("has a scaling of 0, so no {name} that is set on it would flow", name=name)
            yield Violation.at("devices", ref, text)
        elif is_moved and field == "p_mw" and ref in move.after.topology.acting_slacks:
            yield Violation.at("devices", ref, _IS_SLACK)


def output_fits(move: Transition) -> Iterator[Violation]:
    """Checks the output of a unit that is switched in or rescaled, and its P and Q together."""
    after = move.after
    for ref in dict.fromkeys(c.ref for c in move.step if c.element in ("sgen", "storage", "load")):
        if not after.value(ref, "in_service"):
            continue
        if {c.field for c in move.step if c.ref == ref} & {"in_service", "scaling"}:
            yield from _delivers_within_range(move, ref)
        limit = apparent_limit(move, ref)
        if limit is not None and (mva := _apparent_mva(after, ref)) > limit + 1e-5:
            mva, limit = (each * abs(scaling_of(after, ref)) for each in (mva, limit))
            text = Text(
                "P and Q make {mva:g} MVA, above its apparent-power limit of {limit:g}",
                mva=mva,
                limit=limit,
            )
            yield Violation.at("devices", ref, text, mva, limit)


def apparent_limit(move: Transition, ref: Ref) -> float | None:
    """Returns the most MVA that the P and Q setpoints may make, for a unit with an `sn_mva`.

    A limit on P or Q alone that is higher widens it, as does the unit's present output.
    """
    grid = move.before
    if ref.element not in ("sgen", "storage"):
        return None
    size, scaling = grid.value(ref, "sn_mva"), abs(grid.value(ref, "scaling", 1))
    if not (size and scaling):
        return None
    stated = (abs(grid.value(ref, f"{side}_{f}", 0)) for side in ("min", "max") for f in _POWERS)
    size = max([size, *filter(math.isfinite, stated)])
    return float(max(size / scaling, _apparent_mva(grid, ref) * grid.value(ref, "in_service")))


def mva_limits(
    move: Transition, free: Mapping[tuple[Ref, str], Control]
) -> Iterator[MvaLimit[Control]]:
    """Yields the MVA limit, before `scaling`, of each unit whose P or Q a search moves."""
    for ref in dict.fromkeys(ref for ref, _ in free):
        if radius := apparent_limit(move, ref):
            fixed = (0 if (ref, f) in free else move.before.value(ref, f, 0) for f in _POWERS)
            p, q = (free.get((ref, field)) for field in _POWERS)
            yield MvaLimit(ref, (p, q), complex(*fixed), radius)


def _apparent_mva(grid: Snapshot, ref: Ref) -> float:
    return math.hypot(*(grid.value(ref, field, 0) for field in _POWERS))


def _delivers_within_range(move: Transition, ref: Ref) -> Iterator[Violation]:
    for field in _POWERS:
        was, now = (
            grid.value(ref, field, 0)
            * grid.value(ref, "scaling", 1)
            * grid.value(ref, "in_service")
            for grid in (move.before, move.after)
        )
        for low, high, kind in _power_ranges(move, ref, field, move.after.value(ref, "scaling", 1)):
            if not min(low, was) - 1e-9 <= now <= max(high, was) + 1e-9:
                limit = high if now > high else low
                name, beyond = FIELD_NAMES[field], _beyond(kind, now, limit)
                text = Text("{name} would be {now:g}, {beyond}", name=name, now=now, beyond=beyond)
                yield Violation.at("devices", ref, text, now, limit)


def bounds(move: Transition, change: Change) -> list[Bound]:
    """Returns the ranges that a setpoint must lie in, each widened to hold its present value."""
    if change.is_switching:
        return []
    now = move.before.value(change.ref, change.field, 0)
    ranges = _ranges(move, change.ref, change.field)
    return [Bound(min(low, now), max(high, now), kind) for low, high, kind in ranges]


def nearest_allowed(grid: Snapshot, safety: SafetySettings, change: Change) -> Change:
    """Returns the setpoint, moved to the nearest value that its device's own ranges allow."""
    value = change.value
    for low, high, _ in bounds(Transition(grid, grid, (), safety), change):
        value = min(max(value, low), high)
    return change.model_copy(update={"value": value})


def _ranges(move: Transition, ref: Ref, field: str) -> Iterator[Bound]:
    grid = move.before
    if field == "tap_pos":
        now = grid.value(ref, field)
        yield Bound(grid.value(ref, "tap_min", now), grid.value(ref, "tap_max", now), "tap")
    elif field == "step":
        yield Bound(0, grid.value(ref, "max_step", 1), "step")
    elif field == "scaling":
        yield Bound(0, math.inf, "scaling")
    elif field == "vm_pu":
        limits, row = grid.network.limits, grid.network.bus_row[grid.network.bus_of[ref]]
        yield Bound(limits.lower[row], limits.upper[row], "voltage")
    else:
        # Limits are on what the device really gives or takes, which is the setpoint times scaling.
        scaling = abs(grid.value(ref, "scaling", 1)) or 1
        for low, high, kind in _power_ranges(move, ref, field, scaling):
            yield Bound(low / scaling, high / scaling, kind)


def _power_ranges(move: Transition, ref: Ref, field: str, scaling: float) -> Iterator[Bound]:
    grid, minutes = move.before, move.safety.setpoint_minutes
    if ref.element == "load":
        # A load's own minimum is for optimal flow; it must not stand in the way of shedding.
        if field == "p_mw":
            filed = grid.network.cell(ref, field) or 0
            yield Bound(min(0, filed * scaling), grid.value(ref, "max_p_mw", math.inf), "demand")
        return
    size = grid.value(ref, "sn_mva") or math.inf
    if ref.element == "dcline":  # with no rating, it is known to carry only what is filed
        size = grid.value(ref, "max_p_mw", abs(grid.network.cell(ref, field) or 0))
    least = 0 if field == "p_mw" and ref.element not in ("storage", "dcline") else -size
    yield Bound(
        grid.value(ref, f"min_{field}", least), grid.value(ref, f"max_{field}", size), "output"
    )
    if field != "p_mw":
        return
    if ref in grid.offered:
        yield Bound(-math.inf, grid.available_mw(ref), "available-power")
    if (ramp := grid.value(ref, "max_ramp_mw_per_min")) is not None:
        # It must reach the setpoint in time from wherever earlier ones may have left it.
        outputs = [state.value(ref, field) * scaling for state in (move.start, grid)]
        outputs += [mw for r in grid.status.ramps if r.unit == ref for mw in (r.low_mw, r.high_mw)]
        yield Bound(max(outputs) - ramp * minutes, min(outputs) + ramp * minutes, "ramp")
    soc_percent, full = grid.value(ref, "soc_percent"), grid.value(ref, "max_e_mwh")
    if soc_percent is not None and full is not None:
        # pandapower counts charging as positive.
        stored, hours = full * soc_percent / 100, minutes / 60
        spare = max(stored - grid.value(ref, "min_e_mwh", 0), 0)
        yield Bound(-spare / hours, max(full - stored, 0) / hours, "stored-energy")
