"""The tool that gives fault levels."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from eneros_llm.domain import InputError, Ref
from eneros_llm.grid import Snapshot
from eneros_llm.grid.analysis.short_circuit import (
    FaultKind,
    FaultLevel,
    MissingData,
    Study,
    study_short_circuits,
)
from eneros_llm.grid.analysis.short_circuit.data import Case
from eneros_llm.i18n import Text, by_english, joined, listed, term
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.reports import Report, listed_with_and

_FAULTS = {"3ph": Text("three-phase"), "2ph": Text("two-phase"), "1ph": Text("single-phase earth")}
_CASE_NAMES = by_english(term("short circuit", "max"), term("short circuit", "min"))
_ARGUMENTS = {"s_sc_max_mva": "infeed_mva", "s_sc_min_mva": "infeed_min_mva"}


def _as_a_bus(given: Any) -> Any:
    return f"bus:{given}" if str(given).strip().isdecimal() else given


class ShortCircuitReport(Report):
    buses: tuple[FaultLevel, ...] = ()
    """The highest current first. Empty if none can be given, and then the summary says why."""
    dead: tuple[Ref, ...] = ()
    missing: tuple[MissingData, ...] = ()
    assumed: tuple[MissingData, ...] = ()


@tool
def short_circuit(
    ctx: ToolContext,
    bus: Annotated[Ref | None, BeforeValidator(_as_a_bus)] = None,
    fault: FaultKind = "3ph",
    infeed_mva: Annotated[float | None, Field(gt=0)] = None,
    infeed_min_mva: Annotated[float | None, Field(gt=0)] = None,
) -> ShortCircuitReport:
    """Give the highest and lowest short-circuit current at a bus, or at all, by IEC 60909.

    infeed_mva and infeed_min_mva are each infeed's short-circuit power, where the file has none.
    """
    grid = ctx.snapshot
    if infeed_mva and infeed_min_mva and infeed_min_mva > infeed_mva:
        raise InputError("infeed_min_mva is above infeed_mva, which is the highest. Swap them.")
    asked = [_bus_of(grid, bus)] if bus else [*grid.network.bus_row]
    live = [each for each in asked if grid.is_live(each)]
    dead = tuple(each for each in asked if not grid.is_live(each))
    stated: dict[Case, float | None] = {"max": infeed_mva, "min": infeed_min_mva}
    infeeds = {case: mva for case, mva in stated.items() if mva}
    study = study_short_circuits(grid, live, fault, infeeds) if live else Study()
    levels = sorted(study.levels, key=lambda level: -level.ikss_max_ka)
    said = [*_caveats(study, dead)]
    if levels:
        said = [*_findings(levels, fault), *said, *_assumptions(grid, study, infeeds)]
    return ShortCircuitReport(
        summary=joined(said),
        buses=tuple(levels),
        dead=dead,
        missing=study.missing,
        assumed=study.assumed,
    )


def _bus_of(grid: Snapshot, element: Ref) -> Ref:
    grid.network.require(element)
    if (bus := grid.network.bus_of.get(element, element)).element != "bus":
        raise InputError(
            "A short circuit is studied at a bus. Name one at an end of {ref}.", ref=element
        )
    return bus


def _findings(levels: list[FaultLevel], fault: FaultKind) -> Iterator[Text]:
    top, what = levels[0], Text("The highest {kind} fault current", kind=_FAULTS[fault])
    if len(levels) > 1:
        what = Text("{current} of {n} buses", current=what, n=len(levels))
    size = Text("{ka:.3f} kA at {bus}", ka=top.ikss_max_ka, bus=top.bus)
    if top.ip_ka:
        size = Text("{size}, with a peak of {ka:.3f} kA", size=size, ka=top.ip_ka)
    yield Text("{current} is {size} (IEC 60909).", current=what, size=size)
    if lows := [(level.ikss_min_ka, level.bus) for level in levels if level.ikss_min_ka]:
        ka, bus = min(lows)
        yield Text("The lowest is {ka:.3f} kA at {bus}.", ka=ka, bus=bus)


def _caveats(study: Study, dead: tuple[Ref, ...]) -> Iterator[Text]:
    if dead:
        yield Text("No infeed reaches {buses}.", buses=listed(dead, 3))
    if why := study.failure:
        yield Text("The study failed ({why}). Check the file's short-circuit data.", why=why)
    if not study.missing:
        return
    by_elements: dict[tuple[Ref, ...], list[str]] = {}
    for gap in study.missing:
        by_elements.setdefault(gap.elements, []).append(gap.column)
    gaps = (
        Text("{columns} for {elements}", columns=listed(columns), elements=listed(elements, 3))
        for elements, columns in by_elements.items()
    )
    if study.levels:
        yield Text("The lowest current needs {data}.", data=joined(gaps, "; "))
    else:
        yield Text("The study needs {data}.", data=joined(gaps, "; "))
    if arguments := [_ARGUMENTS[gap.column] for gap in study.missing if gap.column in _ARGUMENTS]:
        names = listed_with_and(arguments)
        yield Text("Give the infeed's short-circuit power as {names}, or in the file.", names=names)
    if len(arguments) < len(study.missing):
        yield Text("To add columns, save the grid with `eneros export grid.xlsx` and fill them in.")


def _assumptions(grid: Snapshot, study: Study, infeeds: dict[Case, float]) -> Iterator[Text]:
    if infeeds and len(grid.network.filed.ext_grid):
        given = (
            Text("{mva:g} MVA ({case})", mva=v, case=_CASE_NAMES[k]) for k, v in infeeds.items()
        )
        yield Text("Each infeed is taken as {powers}.", powers=listed(given))
    if gaps := study.assumed:
        taken = joined((f"{g.elements[0].element} {g.column} = {g.assumed}" for g in gaps), "; ")
        yield Text("Assumed where the file has none: {values}.", values=taken)
    if any(level.vn_kv < 1 for level in study.levels):
        yield Text("Low voltage is taken to vary by 10 %.")
    if study.left_out:
        yield Text("Any current from {elements} is left out.", elements=listed(study.left_out, 3))
