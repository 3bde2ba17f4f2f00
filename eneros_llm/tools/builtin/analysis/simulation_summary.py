"""Words the result of a simulation for the operator."""

from collections.abc import Iterator, Sequence
from itertools import islice

from eneros_llm.domain import Bilingual, Ref, Sentence, Violation
from eneros_llm.grid import Snapshot
from eneros_llm.grid.query import FIELDS, table_of
from eneros_llm.i18n import Text, counted, joined, listed, term
from eneros_llm.planning.scenarios import Applied, Scenario, describe_scenario
from eneros_llm.planning.scenarios.differences import Differences, Mover, Pickup
from eneros_llm.planning.scenarios.wording import labelled
from eneros_llm.tools.figures import Figures, figures_of, in_mw
from eneros_llm.tools.reports import markdown_table

_LONGEST = 1100
"""A line that the operator can do without is left out of a summary that would be longer."""
_MOST_ROWS = 8
_MOST_WATCHED_COLUMNS = 2
_UNITS = {
    "loading_percent": ("%", 1),
    "vm_pu": ("pu", 4),
    "vm_kv": ("kV", 2),
    "p_mw": ("MW", 3),
    "q_mvar": ("Mvar", 3),
    "i_ka": ("kA", 3),
}
"""The readings that are shown of a watched element, each with its unit and decimals."""
_MOST_WATCHED_IN_FULL = 3
_LEADING = ("loading", "voltage")
_BLANK = "-"


class Variation(Bilingual, Figures):
    """The grid in one alternative, or at one value of a sweep."""

    scenario: Sentence
    value: float | None
    lost_mw: float
    new_violations: tuple[Violation, ...]
    watched: dict[Ref, dict[str, float]]
    """Each watched element's loading, or else its voltage or its power."""


def watched_readings(grid: Snapshot, element: Ref, most: int = 1) -> dict[str, float]:
    """Returns the first few that are known of an element's loading, voltage, power and current."""
    table = table_of(grid, element.element)
    if (row := table.row_of(element)) is None or grid.flow.failure:
        return {}
    fields = [field for field in _UNITS if field in FIELDS[element.element]]
    if element.element in ("gen", "sgen", "storage", "ext_grid", "load"):
        fields = ["p_mw", "q_mvar", "vm_pu"]
    known = ((f, value) for f in fields if (value := table.cell(f, row)) is not None)
    return dict(islice(known, most))


def describe_simulation(
    now: Snapshot,
    applied: Applied,
    found: Differences,
    scenario: Scenario,
    supposed: Text,
    watch: Sequence[Ref],
    ending: str,
) -> Text:
    then = applied.grid
    outcome = joined(_describe_outcome(now, then, found, scenario))
    lines = [Text("Simulated only. If {supposed}: {found}", supposed=supposed, found=outcome)]
    if then.flow.converged:
        most = len(_UNITS) if len(watch) <= _MOST_WATCHED_IN_FULL else 1
        lines += [_describe_watched(now, then, ref, most) for ref in watch]
    lines += [joined(_describe_restoration(now, applied, found, scenario))]
    head, table = joined(lines, "\n"), _figures_table(now, then)
    optional = [_describe_cleared(found), _describe_movers(then, found.movers)]
    while optional and sum(map(len, (head, table, ending, *optional))) > _LONGEST:
        optional.pop()
    return joined([head, table, joined([*optional, ending], "\n")], "\n\n")


def _describe_outcome(
    now: Snapshot, then: Snapshot, found: Differences, scenario: Scenario
) -> Iterator[Text]:
    if found.lost_mw:
        said = {"power": in_mw(found.lost_mw), "count": len(found.lost_loads)}
        if scenario.restore:
            yield Text("{power} stays without supply (loads: {count}).", **said)
        else:
            yield Text("{power} loses supply (loads: {count}), with no restoration.", **said)
    if failure := then.flow.failure:
        yield Text("{failure}, so there are no voltages or loadings.", failure=failure)
        return
    kept = {each.limit_key for each in (*found.new_violations, *found.worse_violations)}
    broken = then.violations
    if not broken:
        yield Text("No limit is broken.")
    elif then.margins.max_loading_percent and all(each.rule != "loading" for each in broken):
        yield Text("No branch is overloaded.")
    if found.new_violations:
        yield Text("Newly broken: {limits}.", limits=_worst(then, found.new_violations, 2))
    if found.worse_violations:
        yield Text("Worse than now: {limits}.", limits=_worst(then, found.worse_violations, 1))
    if still := [each for each in broken if each.limit_key not in kept]:
        yield Text("Still broken: {limits}.", limits=_worst(then, still, 1))
    yield from _describe_unrated(now)


def _describe_unrated(grid: Snapshot) -> Iterator[Text]:
    if unrated := len(grid.network.limits.unrated):
        yield counted(
            unrated,
            "{count} branch is unrated, so its loading is unknown.",
            "{count} branches are unrated, so their loading is unknown.",
        )


def _worst(grid: Snapshot, violations: Sequence[Violation], most: int) -> Text:
    """Lists the worst loading and the worst voltage first, and then the others, worst first."""
    firsts = [v for rule in _LEADING for v in [v for v in violations if v.rule == rule][:1]]
    ordered = [*firsts, *(each for each in violations if each not in firsts)]
    most = max(most, len(firsts))
    named = [
        labelled(grid, Ref(each.element or "", each.index or 0), each.message)
        for each in ordered[:most]
    ]
    return listed([*named, *ordered[most:]], most)


def _describe_cleared(found: Differences) -> str:
    cleared = dict.fromkeys(Ref(v.element or "", v.index or 0) for v in found.cleared_violations)
    return Text("Back within limits: {refs}.", refs=listed(cleared, 4)) if cleared else ""


def _describe_watched(now: Snapshot, then: Snapshot, ref: Ref, most: int) -> Text:
    state = term("element", "live") if then.is_live(ref) else term("element", "dead")
    if ref.element == "switch":
        state = term("element", "closed") if then.value(ref, "closed") else term("element", "open")
    elif not then.value(ref, "in_service"):
        state = term("element", "out of service")
    readings, before = watched_readings(then, ref, most), watched_readings(now, ref, most)
    said: list[str] = [state]
    for field, value in readings.items():
        figure = _figure(field, value)
        if field == "loading_percent":
            figure = term("reading", "loading {x:.1f} %", x=value)
        if field in before:
            figure = Text("{then} (now {now})", then=figure, now=_figure(field, before[field]))
        said += [figure]
    if ref in then.network.limits.unrated:
        said += [Text("unrated, so its loading is unknown")]
    states = term("element", "{ref} is {state}.", ref=then.label(ref), state=joined(said, ", "))
    return Text("Then {states}", states=states)


def _describe_restoration(
    now: Snapshot, applied: Applied, found: Differences, scenario: Scenario
) -> Iterator[Text]:
    then = applied.grid
    if refs := listed(applied.tripped, 4):
        cut = in_mw(sum(mw for load, mw in applied.cut_off.items() if load not in now.unserved))
        yield Text("Protection opens {refs}, and cuts off {power}.", refs=refs, power=cut)
    if applied.switching:
        yield Text("Switching: {changes}.", changes=listed(applied.switching, 6))
    elif scenario.restore:
        yield Text("Restoration finds no switching to make.")
    if found.picked_up:
        pickups = listed((_describe_pickup(then, each) for each in found.picked_up), 2)
        yield Text("Picked up: {pickups}.", pickups=pickups)
    if applied.limited_by and then.unserved:
        yield Text("No more can be restored: {why}.", why=applied.limited_by.message)


def _describe_pickup(grid: Snapshot, pickup: Pickup) -> Text:
    said = term("pickup", "{power} through {ref}", power=in_mw(pickup.p_mw), ref=pickup.through)
    if pickup.feeder:
        said = term(
            "pickup", "{load} by the feeder of {ref}", load=said, ref=grid.label(pickup.feeder)
        )
    if pickup.substation:
        said = term("pickup", "{load} from {ref}", load=said, ref=grid.label(pickup.substation))
    return said


def _describe_movers(grid: Snapshot, movers: Sequence[Mover]) -> str:
    loadings = [mover for mover in movers if mover.field == "loading_percent"]
    said = [
        term(
            "mover",
            "{ref} from {now} to {then}",
            ref=grid.label(mover.element),
            now=_figure(mover.field, mover.now),
            then=_figure(mover.field, mover.then),
        )
        for mover in (*loadings[:2], *movers[len(loadings) :][:1])
    ]
    return Text("Moving most: {movers}.", movers=listed(said)) if said else ""


def _figures_table(now: Snapshot, then: Snapshot) -> Text:
    figures = figures_of(then), figures_of(now)
    named: set[Ref] = set()

    def row(heading: Text, field: str, name: str, place: str = "") -> list[object]:
        cells: list[object] = [heading]
        for each in figures:
            cell: str = _figure(field, getattr(each, name))
            if ref := place and getattr(each, place):
                cell = joined([cell, ref if ref in named else then.label(ref)], ", ")
                named.add(ref)
            cells.append(cell)
        return cells

    rows = [
        row(Text("Lowest voltage"), "vm_pu", "min_vm_pu", "min_vm_bus"),
        row(Text("Highest voltage"), "vm_pu", "max_vm_pu", "max_vm_bus"),
    ]
    if any(each.most_loaded for each in figures):
        name, place = "max_loading_percent", "most_loaded"
        rows += [row(Text("Highest loading"), "loading_percent", name, place)]
    if any(each.most_loaded_line not in (None, each.most_loaded) for each in figures):
        name, place = "max_line_loading_percent", "most_loaded_line"
        rows += [row(Text("Highest line loading"), "loading_percent", name, place)]
    rows += [
        row(Text("Losses"), "p_mw", "losses_mw"),
        row(Text("Without supply"), "p_mw", "unserved_mw"),
        *_infeed_rows(then, figures),
        row(Text("Limits broken"), "", "broken_limits"),
    ]
    return markdown_table(["", term("column", "Then"), term("column", "Now")], rows)


def _infeed_rows(grid: Snapshot, figures: Sequence[Figures]) -> Iterator[list[object]]:
    """Yields the infeeds' total if there are several, and each of them if there are few."""
    sources = list(dict.fromkeys(source for each in figures for source in each.infeeds))
    if len(sources) != 1:
        yield [Text("Infeed in all"), *(_figure("p_mw", each.infeed_mw) for each in figures)]
    for source in sources if len(sources) <= 2 else ():
        heading = Text("Slack {ref}", ref=grid.label(source))
        if source.element == "ext_grid" and source not in grid.network.wiring.slack_units:
            heading = Text("Infeed {ref}", ref=grid.label(source))
        yield [heading, *(_figure("p_mw", each.infeeds.get(source)) for each in figures)]


def describe_variations(
    now: Snapshot, scenario: Scenario, figure: str | None, rows: Sequence[Variation]
) -> Text:
    """Words a sweep of `figure`, or with none a comparison, as a table with the present grid."""
    numbers, first = list(range(len(rows))), next((n for n, r in enumerate(rows) if _harm(r)), None)
    if figure:
        lines: list[str] = [
            Text(
                'Simulated only. {count} steps, from "{first}" to "{last}".',
                count=len(rows),
                first=rows[0].scenario,
                last=rows[-1].scenario,
            )
        ]
        keys = [f"{row.value:g}" for row in rows]
        if len(rows) > _MOST_ROWS:
            spread = {round(n * (len(rows) - 1) / (_MOST_ROWS - 3)) for n in range(_MOST_ROWS - 2)}
            numbers = sorted(spread | ({first, max(first - 1, 0)} if first is not None else set()))
    else:
        common = "" if scenario.is_empty else describe_scenario(now, scenario)
        lines = [
            Text("Simulated only. If {common}, and in turn:", common=common)
            if common
            else Text("Simulated only. If, in turn:")
        ]
        keys, numbers = [str(n + 1) for n in numbers], numbers[:_MOST_ROWS]
        lines += [f"{n + 1}. " + rows[n].scenario for n in numbers]
    watch = [(ref, next(iter(own), "")) for ref, own in _first_readings(now, rows).items()]
    watch = watch[:_MOST_WATCHED_COLUMNS]
    headings = [Text("Lowest voltage"), Text("Highest voltage"), Text("Highest loading")]
    headings += [Text("Losses"), Text("Without supply"), Text("Limits broken")]
    present = {ref: watched_readings(now, ref) for ref, _ in watch}
    corner = f"`{figure}`" if figure else ""
    table: list[list[object]] = [[corner, *headings, *(now.label(ref) for ref, _ in watch)]]
    table += [_variation_row(term("column", "Now"), figures_of(now), present, watch)]
    table += [_variation_row(keys[n], rows[n], rows[n].watched, watch) for n in numbers]
    closing = [Text("None cuts load off or breaks a limit that holds now.")]
    if first is not None:
        count, harm = sum(bool(_harm(row)) for row in rows), _harm(rows[first])
        closing = [
            Text(
                "In {count} of {all}, load is cut off, a further limit breaks or there is no "
                "solution. The first is {key}: {harm}.",
                count=count,
                all=len(rows),
                key=keys[first],
                harm=harm,
            )
        ]
    if len(numbers) < len(rows):
        closing += [Text("{shown} of {all} rows are shown.", shown=len(numbers), all=len(rows))]
    closing += _describe_unrated(now)
    return joined(
        [joined(lines, "\n"), markdown_table(table[0], table[1:]), joined(closing)], "\n\n"
    )


def _first_readings(now: Snapshot, rows: Sequence[Variation]) -> dict[Ref, dict[str, float]]:
    """Returns, for each watched element that exists now, its readings in the first row with any."""
    return {
        ref: next((row.watched[ref] for row in rows if row.watched[ref]), {})
        for ref in rows[0].watched
        if ref.index in now.network.filed[ref.element].index
    }


def _harm(row: Variation) -> str:
    if not row.converged:
        return Text("no power flow solution")
    if row.lost_mw:
        return Text("{power} without supply", power=in_mw(row.lost_mw))
    return row.new_violations[0].message if row.new_violations else ""


def _variation_row(
    key: str, row: Figures, watched: dict[Ref, dict[str, float]], watch: Sequence[tuple[Ref, str]]
) -> list[object]:
    return [
        key,
        _figure("vm_pu", row.min_vm_pu) if row.converged else term("column", "no solution"),
        _figure("vm_pu", row.max_vm_pu),
        joined([_figure("loading_percent", row.max_loading_percent), row.most_loaded], ", "),
        _figure("p_mw", row.losses_mw),
        _figure("p_mw", row.unserved_mw),
        _figure("", row.broken_limits),
        *(_figure(field, watched[ref].get(field)) for ref, field in watch),
    ]


def _figure(field: str, value: float | None) -> str:
    if value is None:
        return _BLANK
    unit, decimals = _UNITS.get(field, ("", 0))
    decimals += decimals == 3 and 0.00005 < abs(value) < 0.1
    return f"{round(value, decimals) + 0.0:.{decimals}f} {unit}".rstrip()
