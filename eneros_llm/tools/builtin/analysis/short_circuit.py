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
from eneros_llm.i18n import listed
from eneros_llm.language.vocabulary import Sentence, Told, zh, zh_listed
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool

_FAULTS = {
    "3ph": ("three-phase", "三相"),
    "2ph": ("two-phase", "两相"),
    "1ph": ("single-phase earth", "单相接地"),
}
_ARGUMENTS = {"s_sc_max_mva": "infeed_mva", "s_sc_min_mva": "infeed_min_mva"}


def _as_a_bus(given: Any) -> Any:
    return f"bus:{given}" if str(given).strip().isdecimal() else given


class ShortCircuitReport(Told):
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
    said = [*_found(levels, fault), *_lacking(study, dead), *_assumed(grid, study, infeeds)]
    return ShortCircuitReport(
        summary=" ".join(english for english, _ in said),
        summary_zh="".join(chinese for _, chinese in said),
        buses=tuple(levels),
        dead=dead,
        missing=study.missing,
        assumed=study.assumed,
    )


def _bus_of(grid: Snapshot, element: Ref) -> Ref:
    grid.network.require(element)
    if (bus := grid.network.bus_of.get(element, element)).element != "bus":
        raise InputError(f"A short circuit is studied at a bus. Name one at an end of {element}.")
    return bus


def _found(levels: list[FaultLevel], fault: FaultKind) -> Iterator[Sentence]:
    if not levels:
        return
    top, (kind, kind_zh) = levels[0], _FAULTS[fault]
    figures = f"{top.ikss_max_ka:.3f} kA"
    peak = f"{top.ip_ka:.3f} kA" if top.ip_ka else ""
    among = len(levels) > 1
    yield (
        f"The highest {kind} fault current{f' of {len(levels)} buses' * among} is {figures} at "
        f"{top.bus}{f', with a peak of {peak}' * bool(peak)} (IEC 60909).",
        f"按 IEC 60909，{f'{len(levels)}条母线中' * among}最大{kind_zh}短路电流为 {figures}"
        f"（{zh(top.bus)}）{f'，峰值 {peak}' * bool(peak)}。",
    )
    if lows := [(level.ikss_min_ka, level.bus) for level in levels if level.ikss_min_ka]:
        ka, bus = min(lows)
        yield f"The lowest is {ka:.3f} kA at {bus}.", f"最小短路电流为 {ka:.3f} kA（{zh(bus)}）。"


def _lacking(study: Study, dead: tuple[Ref, ...]) -> Iterator[Sentence]:
    if dead:
        yield f"No infeed reaches {listed(dead, 3)}.", f"{zh_listed(dead, 3)}不带电，未计算。"
    if study.failure:
        yield (
            f"The study failed ({study.failure}). Check the file's short-circuit data.",
            f"短路计算失败（{study.failure}），请检查文件中的短路参数。",
        )
    if not study.missing:
        return
    by_elements: dict[tuple[Ref, ...], list[str]] = {}
    for gap in study.missing:
        by_elements.setdefault(gap.elements, []).append(gap.column)
    english = "; ".join(f"{listed(c)} for {listed(e, 3)}" for e, c in by_elements.items())
    chinese = "；".join(f"{zh_listed(e, 3)}的 {zh_listed(c)}" for e, c in by_elements.items())
    what, what_zh = ("lowest current", "最小短路电流") if study.levels else ("study", "短路计算")
    yield f"The {what} needs {english}.", f"{what_zh}缺少{chinese}。"
    if arguments := [_ARGUMENTS[gap.column] for gap in study.missing if gap.column in _ARGUMENTS]:
        yield (
            f"Give the infeed's short-circuit power as {' and '.join(arguments)}, or in the file.",
            f"请用参数 {zh_listed(arguments)} 或在文件中给出外部电网的短路容量。",
        )
    if len(arguments) < len(study.missing):
        yield (
            "To add columns, save the grid with `eneros export grid.xlsx` and fill them in.",
            "可用 `eneros export grid.xlsx` 导出电网后补填各列。",
        )


def _assumed(grid: Snapshot, study: Study, infeeds: dict[Case, float]) -> Iterator[Sentence]:
    if not study.levels:
        return
    if infeeds and len(grid.network.filed.ext_grid):
        given = ", ".join(f"{mva:g} MVA ({case})" for case, mva in infeeds.items())
        yield f"Each infeed is taken as {given}.", f"各外部电网的短路容量取 {given}。"
    if study.assumed:
        gaps = study.assumed
        taken = "; ".join(f"{g.elements[0].element} {g.column} = {g.assumed}" for g in gaps)
        yield f"Assumed where the file has none: {taken}.", f"文件未给出而假定的参数：{taken}。"
    if any(level.vn_kv < 1 for level in study.levels):
        yield "Low voltage is taken to vary by 10 %.", "低压电网的电压偏差按 10 % 计。"
    if study.left_out:
        yield (
            f"Any current from {listed(study.left_out, 3)} is left out.",
            f"未计入{zh_listed(study.left_out, 3)}提供的电流。",
        )
