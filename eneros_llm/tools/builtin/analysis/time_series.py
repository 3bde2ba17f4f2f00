"""The tool that solves the power flow at every step of the profiles."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd

from eneros_llm.domain import Ref, Value
from eneros_llm.grid import Snapshot
from eneros_llm.grid.analysis.step_totals import SIGNS, StepTotals
from eneros_llm.grid.analysis.time_steps import StepStudy
from eneros_llm.grid.model.kernel.arrays import Ints
from eneros_llm.grid.model.limits import QUANTITIES, Limits
from eneros_llm.i18n import Text, joined, listed
from eneros_llm.planning.scenarios import Scenario
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.builtin.analysis.time_series_inputs import StudyInputs
from eneros_llm.tools.progress import progress
from eneros_llm.tools.reports import Report, format_time, markdown_table, study_heading

_MOST_SHOWN = 5
_MOST_UNSOLVED = 1000


class Extreme(Value):
    """The furthest that a reading goes, and the start of the first step at which it does."""

    element: Ref | None
    value: float
    time: datetime


class BrokenLimit(Value):
    """One limit, with how long it is broken and its worst value."""

    element: Ref
    quantity: str
    limit: float
    hours: float
    worst: float
    time: datetime


class TimeSeriesFlow(Value):
    start: datetime
    end: datetime
    steps: int
    broken_hours: float
    """How long at least one limit is broken."""
    rows: tuple[BrokenLimit, ...]
    """The longest broken first."""
    unsolved_steps: int
    """The steps with no solution, which count in no other figure."""
    unsolved_times: tuple[datetime, ...]
    """The first thousand of them."""
    min_vm_pu: Extreme | None
    max_vm_pu: Extreme | None
    max_loading_percent: Extreme | None
    min_infeed_mw: Extreme | None
    max_infeed_mw: Extreme | None
    """Of all the `ext_grid`s together. Below zero, the grid exports."""
    served_mwh: float
    cut_off_mwh: float
    """The demand at dead buses."""
    generated_mwh: float
    stored_mwh: float
    """What the stores take, less what they give."""
    imported_mwh: float
    exported_mwh: float
    losses_mwh: float


class TimeSeriesReport(TimeSeriesFlow, Report):
    """The power flows over a span of time, with their summary."""


@tool
def time_series_flow(
    ctx: ToolContext,
    start: datetime | None = None,
    end: datetime | None = None,
    scenario: Scenario | None = None,
) -> TimeSeriesReport:
    """Solve the power flow at every step of the load and generation profiles, such as a year's.

    It gives each broken limit's hours and worst value, the extremes, the losses and the energy.
    `start` and `end`, such as 2016-06-01, choose a part of the profiles. Switches and taps stay.
    """
    inputs = StudyInputs(ctx, scenario or Scenario())
    grid, steps, limits = inputs.grid, inputs.steps(start, end), inputs.grid.network.limits
    study = StepStudy(grid, inputs.cells, inputs.values_at, steps)
    with progress(Text("Power flows over time"), len(steps)) as advance:
        batches = study.digests(partial(StepTotals.of, limits=limits, step_hours=inputs.hours))
        totals = next(batches)
        advance(totals.steps)
        for batch in batches:
            totals += batch
            advance(batch.steps)
    found = _results(totals, limits, inputs.edges, steps)
    span = Text(
        "power flows at {n:,} steps from {start} to {end}",
        n=found.steps,
        start=format_time(found.start),
        end=format_time(found.end),
    )
    notes = joined([*_caveats(limits, found), *inputs.notes])
    parts = [study_heading(span, ctx.snapshot, scenario), *_findings(grid, found), notes]
    return TimeSeriesReport(summary=joined(parts, "\n\n"), **dict(found))


def _results(
    totals: StepTotals, limits: Limits, edges: pd.DatetimeIndex, steps: Ints
) -> TimeSeriesFlow:
    values, mwh = totals.reach * SIGNS, totals.mwh

    def time(step: int) -> datetime:
        moment: datetime = edges[step].to_pydatetime()
        return moment

    def extreme(side: int, among: Ints) -> Extreme | None:
        if not np.isfinite(reach := totals.reach[side, among]).any():
            return None
        row = among[reach.round(9).argmax()]
        when = time(totals.reach_step[side, row])
        return Extreme(element=limits.rows[row][0], value=values[side, row], time=when)

    def infeed(side: int) -> Extreme | None:
        mw, rows = (totals.infeed_reach * SIGNS)[side, 0], limits.blocks["ext_grid", "p_mw"]
        if not np.isfinite(totals.reach[side, rows]).any():
            return None
        return Extreme(element=None, value=mw, time=time(totals.infeed_step[side, 0]))

    rows = [
        BrokenLimit(
            element=limits.rows[row][0],
            quantity=limits.rows[row][1],
            limit=(limits.lower, limits.upper)[side][row],
            hours=round(totals.hours[side, row], 9),
            worst=values[side, row],
            time=time(totals.reach_step[side, row]),
        )
        for side, row in np.argwhere(totals.hours).tolist()
    ]
    rows.sort(key=lambda r: (-r.hours, -abs(r.worst - r.limit) / QUANTITIES[r.quantity].tolerance))
    buses = np.arange(limits.blocks["bus", "vm_pu"].stop)
    return TimeSeriesFlow(
        start=time(steps[0]),
        end=time(steps[-1] + 1),
        steps=len(steps),
        broken_hours=round(totals.broken_hours, 9),
        rows=tuple(rows),
        unsolved_steps=len(totals.unsolved),
        unsolved_times=tuple(map(time, totals.unsolved[:_MOST_UNSOLVED])),
        min_vm_pu=extreme(0, buses),
        max_vm_pu=extreme(1, buses),
        max_loading_percent=extreme(1, np.flatnonzero(limits.rated_loading)),
        min_infeed_mw=infeed(0),
        max_infeed_mw=infeed(1),
        generated_mwh=mwh["gen"] + mwh["sgen"],
        stored_mwh=mwh["storage"],
        **{f"{n}_mwh": mwh[n] for n in ("served", "cut_off", "imported", "exported", "losses")},
    )


def _findings(grid: Snapshot, found: TimeSeriesFlow) -> Iterator[Text]:
    if found.unsolved_steps:
        yield Text(
            "Steps with no solution, which count in no figure: {n:,}, first at {times}.",
            n=found.unsolved_steps,
            times=listed(map(format_time, found.unsolved_times[:3]), 3),
        )
    if found.unsolved_steps == found.steps:
        return
    if found.rows:
        yield Text(
            "Broken limits: {n:,}, with at least one for {hours:,.8g} h. The longest broken are:",
            n=len(found.rows),
            hours=round(found.broken_hours, 2),
        )
        headings = [Text("Element"), Text("Limit"), Text("Hours"), Text("Worst"), Text("When")]
        yield markdown_table(headings, (_cells(grid, row) for row in found.rows[:_MOST_SHOWN]))
    else:
        yield Text("No known limit is broken at any solved step.")
    yield joined([*_extremes(grid, found), *_energy(found)])


def _cells(grid: Snapshot, row: BrokenLimit) -> list[object]:
    _, _, unit, _, decimals = QUANTITIES[row.quantity]
    figures = (
        f"{row.limit:g} {unit}",
        f"{round(row.hours, 2):,.8g}",
        f"{row.worst:.{decimals}f} {unit}",
    )
    return [grid.label(row.element), *figures, format_time(row.time)]


def _extremes(grid: Snapshot, found: TimeSeriesFlow) -> Iterator[Text]:
    def placed(extreme: Extreme) -> Text:
        element = extreme.element and grid.label(extreme.element)
        return Text("{element} at {time}", element=element, time=format_time(extreme.time))

    if (low := found.min_vm_pu) and (high := found.max_vm_pu):
        yield Text(
            "Voltages run from {low:.4f} pu, on {lowest}, to {high:.4f} pu, on {highest}.",
            low=low.value,
            lowest=placed(low),
            high=high.value,
            highest=placed(high),
        )
    if top := found.max_loading_percent:
        yield Text("The highest loading is {x:.1f} %, on {where}.", x=top.value, where=placed(top))
    if (low := found.min_infeed_mw) and (high := found.max_infeed_mw):
        yield Text(
            "The infeeds give from {low:,.3f} to {high:,.3f} MW.", low=low.value, high=high.value
        )


def _energy(found: TimeSeriesFlow) -> Iterator[Text]:
    yield Text(
        "{served:,.3f} MWh are served, {generated:,.3f} generated, {imported:,.3f} imported, "
        "{exported:,.3f} exported and {lost:,.3f} lost.",
        served=found.served_mwh,
        generated=found.generated_mwh,
        imported=found.imported_mwh,
        exported=found.exported_mwh,
        lost=found.losses_mwh,
    )
    if found.stored_mwh > 0:
        yield Text("Stores take {mwh:,.3f} MWh more than they give.", mwh=found.stored_mwh)
    elif found.stored_mwh < 0:
        yield Text("Stores give {mwh:,.3f} MWh more than they take.", mwh=-found.stored_mwh)
    if found.cut_off_mwh:
        yield Text("{mwh:,.3f} MWh of demand are cut off.", mwh=found.cut_off_mwh)


def _caveats(limits: Limits, found: TimeSeriesFlow) -> Iterator[Text]:
    yield Text("No switch or tap moves, and nothing is curtailed.")
    if any(row.element.element == "gen" and row.quantity == "q_mvar" for row in found.rows):
        yield Text("Generators' reactive limits were not held.")
    if unrated := len(limits.unrated):
        yield Text("{n} branches are unrated, so their loading is unknown.", n=unrated)
