"""The tool that finds how much more load or generation the grid can take."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from eneros_llm.domain import Bilingual, InputError, Ref, Sentence
from eneros_llm.grid import Floats, Snapshot, scaling_of
from eneros_llm.grid.analysis.capacity import Capacity, CapacitySearch, Cause
from eneros_llm.grid.model.limits import QUANTITIES
from eneros_llm.grid.query import table_of
from eneros_llm.i18n import Text, counted, joined, listed, term
from eneros_llm.planning.scenarios import (
    Group,
    Scaling,
    Scenario,
    apply_scenario,
    describe_group,
    scaling_changes,
)
from eneros_llm.planning.scenarios.scaling import members_of
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.progress import progress
from eneros_llm.tools.reports import Report, format_figure, markdown_table, study_heading

_SHOWN = 3
_KINDS = {"load": term("capacity", "load"), "generation": term("capacity", "generation")}
_REACTIVE = {"absorbing": Text("absorbing Mvar"), "injecting": Text("injecting Mvar")}
_WITHOUT_A_LIMIT = {
    "collapse": Text("the voltage collapses before any limit is reached"),
    "none": Text("no limit binds"),
    "dead": Text("it has no supply"),
}


def _as_buses(given: Any) -> Any:
    if given is None:
        return None
    if isinstance(given, str):
        given = given.split(",")
    each = given if isinstance(given, list | tuple) and not isinstance(given, Ref) else [given]
    return [f"bus:{one}" if str(one).strip().isdecimal() else one for one in each]


class Headroom(Bilingual):
    p_mw: float | None
    """The most that can be added. None if no limit binds."""
    binding: Sentence
    cause: Cause
    element: Ref | None
    """The element whose limit binds, with the `quantity` and the `limit` itself."""
    quantity: str | None
    limit: float | None


class BusCapacity(Headroom):
    bus: Ref


class Growth(Headroom):
    now_mw: float
    factor: float | None
    """None if no limit binds, or if the group's power is 0 now."""
    percent: float | None


class CapacityReport(Report):
    rows: tuple[BusCapacity, ...] = ()
    """In the order asked for. Empty with `scale`, or if the grid has no solution."""
    growth: Growth | None = None


@tool
def hosting_capacity(
    ctx: ToolContext,
    buses: Annotated[list[Ref] | None, BeforeValidator(_as_buses), Field(min_length=1)] = None,
    kind: Literal["load", "generation"] = "load",
    scenario: Scenario | None = None,
    scale: Group | None = None,
    power_factor: Annotated[float, Field(ge=0.1, le=1)] = 1,
    reactive: Literal["absorbing", "injecting"] = "absorbing",
    unit_limits: bool = True,
) -> CapacityReport:
    """Find the most load or generation that each bus can take, and the limit that binds.

    Without `buses` it does every bus. With `scale`, such as {"table": "load"}, it finds how far
    that group can grow instead. With `unit_limits` false, the MW and Mvar limits of generators
    and infeeds do not count.
    """
    if scale and (buses or power_factor != 1):
        raise InputError(
            "A scaled group keeps its own buses and power factors. Leave out `buses` and "
            "`power_factor`, and narrow the group with `where`."
        )
    grid = apply_scenario(ctx.snapshot, scenario or Scenario(), ctx.settings).with_warm_start()
    asked = [*dict.fromkeys(_bus_of(grid, each) for each in buses or grid.network.bus_row)]
    if scale:
        heading = Text("growth of {group}", group=describe_group(ctx.snapshot, scale))
    else:
        heading = _heading(grid, asked, kind, power_factor, reactive)
    if not unit_limits:
        heading = Text("{study}, without the units' output limits", study=heading)
    heading = study_heading(heading, ctx.snapshot, scenario)
    if failure := grid.flow.failure:
        return CapacityReport(summary=joined([heading, Text("No solution: {why}.", why=failure)]))
    search = CapacitySearch(grid, unit_limits=unit_limits)
    if scale:
        growth = _growth(grid, search, scale, ctx.snapshot)
        notes = [*_against_installed(ctx.snapshot, scale, growth), *_notes(grid, search, [growth])]
        return CapacityReport(
            summary=joined([heading, _describe_growth(growth), *notes]), growth=growth
        )
    mvar = math.tan(math.acos(power_factor)) * (-1 if reactive == "absorbing" else 1)
    mva_per_mw, rows = complex(-1 if kind == "load" else 1, mvar), []
    with progress(Text("Hosting capacity"), len(asked)) as advance:
        for bus, found in zip(asked, search.at_buses(asked, mva_per_mw), strict=True):
            rows.append(BusCapacity(bus=bus, **_headroom(grid, found)))
            advance(1)
    notes = _notes(grid, search, rows)
    if len(rows) == 1:
        summary = joined([heading, _describe_bus(rows[0]), *notes])
    else:
        summary = joined([joined([heading, *_ranking(grid, rows)], "\n\n"), joined(notes)], "\n\n")
    return CapacityReport(summary=summary, rows=tuple(rows))


def _bus_of(grid: Snapshot, element: Ref) -> Ref:
    grid.network.require(element)
    if (bus := grid.network.bus_of.get(element, element)).element != "bus":
        raise InputError(
            "Hosting capacity is found at a bus. Name one at an end of {ref}.", ref=element
        )
    return bus


def _growth(grid: Snapshot, search: CapacitySearch, group: Group, now: Snapshot) -> Growth:
    """Grows the members that match on the present grid, as a scenario's `scale` does."""
    live = [ref for ref in members_of(now, group) if grid.is_live(ref)]

    def total_mw(state: Snapshot) -> float:
        return abs(float(sum(state.value(r, "p_mw", 0) * scaling_of(state, r) for r in live)))

    def grown(mw: float) -> Snapshot:
        amount: dict[str, Any] = {"factor": 1 + mw / now_mw} if now_mw else {"add_mw": mw}
        scaling = Scaling.model_construct(**vars(group), **amount)
        return grid.apply(scaling_changes(grid, scaling, now))

    def read(mw: float) -> Floats | None:
        return flow.readings if (flow := grown(mw).flow).converged else None

    now_mw = total_mw(grid)
    found = search.along(read) if live else Capacity(0.0, "dead")
    if found.p_mw:  # what was shared out to dead members does not flow
        found = found._replace(p_mw=total_mw(grown(found.p_mw)) - now_mw)
    share = found.p_mw / now_mw if now_mw and found.p_mw is not None else None
    factor, percent = (None, None) if share is None else (1 + share, 100 * share)
    return Growth(now_mw=now_mw, factor=factor, percent=percent, **_headroom(grid, found))


def _headroom(grid: Snapshot, found: Capacity) -> dict[str, Any]:
    element, quantity, binding = None, None, _WITHOUT_A_LIMIT.get(found.cause)
    if found.row is not None:
        element, quantity = grid.network.limits.rows[found.row]
        label, kind = grid.label(element), QUANTITIES[quantity]
        if grid.topology.is_slack(element):
            label = Text("the slack {ref}", ref=label)
        said = {"ref": label, "name": kind.name, "limit": found.limit, "unit": kind.unit}
        binding = Text("{ref} {name} reaches {limit:g} {unit}", **said)
        if found.cause == "broken":
            binding = Text("{ref} {name} is already past {limit:g} {unit} and worsens", **said)
    known = {"p_mw": found.p_mw, "cause": found.cause, "limit": found.limit}
    return {**known, "binding": binding, "element": element, "quantity": quantity}


def _heading(
    grid: Snapshot, buses: Sequence[Ref], kind: str, power_factor: float, reactive: str
) -> Text:
    place = grid.label(buses[0])
    if len(buses) > 1:
        place = Text("each of {count} buses, one at a time", count=len(buses))
    factor = Text("unity power factor")
    if power_factor < 1:
        factor = Text("power factor {pf:g}, {way}", pf=power_factor, way=_REACTIVE[reactive])
    return Text(
        "hosting capacity for new {kind} ({factor}) at {place}",
        kind=_KINDS[kind],
        factor=factor,
        place=place,
    )


def _describe_bus(found: Headroom) -> Text:
    if found.p_mw is None:
        return Text("No limit in the grid's model binds, however much is added.")
    if found.cause == "dead":
        return Text("It has no supply, so it can take nothing.")
    mw = format_figure(found.p_mw, "MW")
    if found.cause == "broken":
        return Text("It can take only {mw}: {binding}.", mw=mw, binding=found.binding)
    return Text("It can take {mw} more, and then {binding}.", mw=mw, binding=found.binding)


def _describe_growth(found: Growth) -> Text:
    if found.p_mw is None or found.cause == "dead":
        return _describe_bus(found)
    said = {"mw": format_figure(found.p_mw, "MW"), "binding": found.binding}
    if found.cause == "broken":
        return Text("It can grow by only {mw}: {binding}.", **said)
    if found.factor is None:
        return Text("Its power is 0 MW now. It can rise to {mw}, and then {binding}.", **said)
    return Text(
        "It can grow by {percent:.1f} % (a factor of {factor:.3f}, or {mw} more than its {now}), "
        "and then {binding}.",
        percent=found.percent,
        factor=found.factor,
        now=format_figure(found.now_mw, "MW"),
        **said,
    )


def _against_installed(now: Snapshot, group: Group, found: Growth) -> Iterator[Text]:
    """Yields how the grown power of units compares with their size, which does not limit it."""
    if group.table == "load" or not found.p_mw:
        return
    table, members = table_of(now, group.table), set(members_of(now, group))
    sizes = zip(table["element"], table["installed_mw"], strict=True)
    if installed_mw := sum(mw for ref, mw in sizes if ref in members and mw > 0):
        yield Text(
            "It is then at {percent:.1f} % of its installed {mw}.",
            percent=100 * (found.now_mw + found.p_mw) / installed_mw,
            mw=format_figure(installed_mw, "MW"),
        )


def _ranking(grid: Snapshot, rows: Sequence[BusCapacity]) -> Iterator[Text]:
    """Yields the best and the worst few, and then the buses that have no figure."""
    ranked = [row for row in rows if row.cause not in ("none", "dead")]
    ranked.sort(key=lambda row: -(row.p_mw or 0))
    if is_cut := len(ranked) > 2 * _SHOWN + 2:
        ranked = [*ranked[:_SHOWN], *ranked[-_SHOWN:]]
    if ranked:
        yield markdown_table(
            [term("column", "Bus"), term("column", "Capacity"), term("column", "Binding limit")],
            [[grid.label(r.bus), format_figure(r.p_mw or 0, "MW"), r.binding] for r in ranked],
        )
    said = [Text("These are the best {n} and the worst {n}.", n=_SHOWN)] if is_cut else []
    if free := listed((row.bus for row in rows if row.cause == "none"), 3):
        said += [Text("No limit in the grid's model binds at {buses}.", buses=free)]
    if dead := listed((row.bus for row in rows if row.cause == "dead"), 3):
        said += [Text("Without supply, and so with no capacity: {buses}.", buses=dead)]
    if is_cut and (count := Counter(row.cause for row in rows)["collapse"]):
        said += [Text("Voltage collapse binds at {count} of the buses.", count=count)]
    yield joined(said)


def _notes(grid: Snapshot, search: CapacitySearch, found: Sequence[Headroom]) -> list[Text]:
    said = []
    if broken := len(search.broken_rows):
        said += [
            counted(
                broken,
                "{count} limit is broken already, and binds only where the addition worsens it.",
                "{count} limits are broken already, and bind only where the addition worsens them.",
            )
        ]
    if any(each.quantity in ("p_mw", "q_mvar") for each in found):
        said += [Text("No unit is redispatched. `unit_limits=false` leaves their limits out.")]
    if unrated := len(grid.network.limits.unrated):
        said += [
            counted(
                unrated,
                "{count} branch has no rating, so the real capacity may be lower.",
                "{count} branches have no rating, so the real capacity may be lower.",
            )
        ]
    return said
