"""The tool that plans an outage for maintenance."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field

from eneros_llm.config import Settings
from eneros_llm.domain import (
    Crew,
    InputError,
    Proposal,
    Ref,
    Sentence,
    SwitchingSchedule,
    Tag,
    Violation,
)
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text, joined, listed, term
from eneros_llm.planning.assets.outlook import Outlook
from eneros_llm.planning.maintenance.health import AssetHealth
from eneros_llm.planning.maintenance.outage_switching import WITHDRAWABLE
from eneros_llm.planning.maintenance.outage_windows import Window, find_window
from eneros_llm.planning.switching.operating_order import interrupted_by
from eneros_llm.planning.work_orders.work_area import WorkArea, work_area
from eneros_llm.planning.work_orders.writer import ScheduleWriter
from eneros_llm.rules import count_customers
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.builtin.maintenance.health import ranked_assets
from eneros_llm.tools.outlook import describe_histories, forecast_hours
from eneros_llm.tools.progress import progress
from eneros_llm.tools.reports import Report, format_time, listed_in_full

_LATEST_START_HOURS = 24
_NOW = term("time", "now")


class OutagePlan(Report):
    element: Ref | None = None
    start: datetime | None = None
    """None if no window is safe."""
    end: datetime | None = None
    starts_now: bool = False
    from_forecast: bool = False
    binding: Sentence | None = None
    """Why no window is safe, or why the load that stays off cannot be transferred."""
    take_out: Proposal = Proposal()
    earths: tuple[Ref, ...] = ()
    """What the crew earths once it is out, for `site.earth`."""
    put_back: Proposal = Proposal()
    not_undone: tuple[Ref, ...] = ()
    """The elements whose setpoints `put_back` leaves changed, as it is not safe to undo them."""
    without_supply: tuple[Ref, ...] = ()
    unserved_mwh: float = 0
    interrupted: tuple[Ref, ...] = ()
    """The consumers that are off for a moment as their load is transferred."""
    customers_interrupted: int = 0
    customers_off: int = 0
    schedule: SwitchingSchedule | None = None
    work_order: tuple[Sentence, ...] = ()
    """The schedule, with one line for each step."""


@tool
def plan_outage(
    ctx: ToolContext,
    element: Ref | None = None,
    hours: Annotated[float, Field(gt=0, le=144)] = 4,
    crew: Crew = "",
) -> OutagePlan:
    """Find when an asset can be out for maintenance, and write the crew's switching schedule.

    With no element, it is the asset in the worst health. Nothing is proposed.
    """
    grid = ctx.snapshot
    if not (asset := element or next_to_maintain(grid, ranked_assets(ctx)[0])):
        return OutagePlan(
            summary=Text("No asset stands out for maintenance. Name one, as in line:5.")
        )
    grid.network.require(asset)
    if asset.element not in WITHDRAWABLE:
        raise InputError(
            "An outage is planned for a line, a transformer, a bus or a unit, not for {ref}. Name "
            "the plant that it belongs to.",
            ref=asset,
        )
    outlook = outage_outlook(ctx, hours)
    return _with_schedule(
        ctx, outlook, outage_plan(grid, ctx.settings, asset, hours, outlook, crew)
    )


def next_to_maintain(grid: Snapshot, ranked: Iterable[AssetHealth]) -> Ref | None:
    """Returns the first ranked asset that is live, and of a kind that an outage is planned for."""
    assets = (asset.element for asset in ranked)
    return next((ref for ref in assets if ref.element in WITHDRAWABLE and grid.is_live(ref)), None)


def outage_outlook(ctx: ToolContext, hours: float) -> Outlook:
    return forecast_hours(ctx, _LATEST_START_HOURS + hours)


def outage_plan(
    grid: Snapshot, settings: Settings, asset: Ref, hours: float, outlook: Outlook, crew: str = ""
) -> OutagePlan:
    """Finds the window and its orders, without the schedule."""
    with progress(Text("Outage windows"), len(outlook.times)) as advance:
        window = find_window(grid, settings, asset, hours, outlook, advance)
    notes = [*describe_histories(outlook)]
    if not outlook.from_history:
        notes.insert(0, Text("There is no load history, so present values are used."))
    if isinstance(window, Violation):
        when = Text("in the next {hours} h", hours=_LATEST_START_HOURS)
        refusal = Text(
            "{ref} cannot be taken out safely {when}: {why}.",
            ref=grid.label(asset),
            when=when if outlook.from_history else _NOW,
            why=window,
        )
        return OutagePlan(
            summary=joined([refusal, *notes]),
            element=asset,
            from_forecast=outlook.from_history,
            binding=window.message,
        )
    end = (start := outlook.times[window.start]) + timedelta(hours=hours)
    interrupted = [r for r in interrupted_by(grid, window.take_out) if r not in window.lost]
    until = Text("planned outage until {end}", end=format_time(end))
    area = work_area(grid.apply(window.take_out), [asset])
    return OutagePlan(
        summary=joined(
            [*_describe_plan(grid, asset, window, area, start, hours, interrupted), *notes]
        ),
        element=asset,
        start=start,
        end=end,
        starts_now=window.start == 0,
        from_forecast=outlook.from_history,
        binding=window.limited_by.message if window.limited_by else None,
        take_out=Proposal(
            changes=(*window.take_out, *area.stops),
            tags=(Tag(element=asset, reason=until, crew=crew),),
            allow_outage=bool(window.lost),
            reason=Text("take {ref} out for maintenance", ref=asset),
        ),
        earths=area.earthed,
        put_back=Proposal(
            changes=(*area.starts, *window.put_back),
            reason=Text("put {ref} back in service", ref=asset),
        ),
        not_undone=window.not_undone,
        without_supply=window.lost,
        unserved_mwh=window.lost_mwh,
        interrupted=tuple(interrupted),
        customers_interrupted=grid.network.customers(interrupted),
        customers_off=grid.network.customers(window.lost),
    )


def _with_schedule(ctx: ToolContext, outlook: Outlook, plan: OutagePlan) -> OutagePlan:
    """Writes the plan's schedule. Its readings are those expected at each end of the window."""
    if not (plan.element and plan.start and plan.end):
        return plan
    grid = first = last = ctx.snapshot
    if outlook.from_history:
        first = grid if plan.starts_now else outlook.grid_at(grid, outlook.times.index(plan.start))
        last = outlook.grid_at(grid, sum(time < plan.end for time in outlook.times) - 1)
    writer, (tag,) = ScheduleWriter(first, ctx.settings.restoration), plan.take_out.tags
    if plan.without_supply:
        writer.add(
            "notice",
            Text("Give notice of the outage to {loads}", loads=_named(grid, plan.without_supply)),
        )
    if plan.interrupted:
        writer.add(
            "notice",
            Text(
                "Give notice of a short interruption to {loads}",
                loads=_named(grid, plan.interrupted),
            ),
        )
    writer.operate(plan.take_out.changes)
    area = work_area(writer.grid, [plan.element])
    writer.make_safe(area, tag.crew)
    if not area.earths:
        writer.add(
            "earth", Text("Have the upstream grid's operator isolate and earth it"), plan.element
        )
    writer.tag(tag)
    writer.issue_permit(tag.crew)
    writer.add(
        "work", Text("Do the work, and end it by {end}", end=format_time(plan.end)), plan.element
    )
    writer.hand_back(area, [tag], tag.crew)
    writer.grid = last.apply(plan.take_out.changes)
    writer.operate(plan.put_back.changes)
    times = {"start": format_time(plan.start), "end": format_time(plan.end)}
    schedule = writer.schedule(
        Text("Outage of {ref}, {start} to {end}", ref=grid.label(plan.element), **times)
    )
    return plan.model_copy(update={"schedule": schedule, "work_order": schedule.lines()})


def _named(grid: Snapshot, consumers: Iterable[Ref]) -> Text:
    return listed_in_full(map(grid.label, consumers))


def _describe_plan(
    grid: Snapshot,
    asset: Ref,
    window: Window,
    area: WorkArea,
    start: datetime,
    hours: float,
    moved: list[Ref],
) -> Iterator[Text]:
    yield Text(
        "{ref} can be out for {hours:g} h from {start}. Operations: {out} to take it out, {back} "
        "to put it back.",
        ref=grid.label(asset),
        hours=hours,
        start=format_time(start) if window.start else _NOW,
        out=len(window.take_out) + len(area.stops),
        back=len(window.put_back) + len(area.starts),
    )
    if stay := listed(window.not_undone, 5):
        yield Text(
            "The setpoints of {elements} stay changed afterwards, as it is not safe to undo them.",
            elements=stay,
        )
    if moved:
        customers = count_customers(grid.network.customers(moved))
        yield Text(
            "Transfers briefly interrupt {loads} ({customers}).",
            loads=listed(moved, 3),
            customers=customers,
        )
    if not (lost := listed(window.lost, 3)):
        yield Text("Nobody is left without supply.")
        return
    yield Text(
        "It is a declared outage: {loads} would miss {mwh:.3f} MWh ({customers}).",
        loads=lost,
        mwh=window.lost_mwh,
        customers=count_customers(grid.network.customers(window.lost)),
    )
    if window.limited_by:
        yield Text("With more transferred, {limit}.", limit=window.limited_by)
