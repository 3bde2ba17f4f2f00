"""The tool that plans an outage for maintenance."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field

import eneros_llm.tools.chinese as chinese
from eneros_llm.config import Settings
from eneros_llm.domain import Change, InputError, Proposal, Ref, Tag, Violation
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import listed
from eneros_llm.language.vocabulary import Told, zh, zh_listed
from eneros_llm.planning import interrupted_by, plan_isolation
from eneros_llm.planning.maintenance.health import AssetHealth
from eneros_llm.planning.maintenance.outage_switching import BRANCHES, WITHDRAWABLE
from eneros_llm.planning.maintenance.outage_windows import Window, find_window
from eneros_llm.tools.builtin.maintenance.health import ranked_assets
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.outlook import ahead, describe_histories
from eneros_llm.tools.progress import progress

_LATEST_START_HOURS = 24
_PRESENT = " There is no load history, so present values are used.", "没有负荷历史，按当前值校核。"


class OutagePlan(Told):
    element: Ref | None = None
    start: datetime | None = None
    """None if no window is safe."""
    end: datetime | None = None
    starts_now: bool = False
    from_forecast: bool = False
    binding: str | None = None
    """Why no window is safe, or why the load that stays off cannot be transferred."""
    take_out: Proposal = Proposal()
    put_back: Proposal = Proposal()
    without_supply: tuple[Ref, ...] = ()
    unserved_mwh: float = 0
    interrupted: tuple[Ref, ...] = ()
    """The consumers that are off for a moment as their load is transferred."""
    work_order: tuple[str, ...] = ()


@tool
def plan_outage(
    ctx: ToolContext, element: Ref | None = None, hours: Annotated[float, Field(gt=0, le=144)] = 4
) -> OutagePlan:
    """Find when an asset can be out for maintenance, and write the switching and work orders.

    With no element, it is the asset in the worst health. Nothing is proposed.
    """
    grid = ctx.snapshot
    if not (asset := element or next_to_maintain(grid, ranked_assets(ctx)[0])):
        english = "No asset stands out for maintenance. Name one, as in line:5."
        return OutagePlan(summary=english, summary_zh="没有需要优先检修的设备，请指定设备。")
    grid.network.require(asset)
    if asset.element not in WITHDRAWABLE:
        raise InputError(
            f"An outage is planned for a line, a transformer, a bus or a unit, not for {asset}. "
            "Name the plant that it belongs to."
        )
    return outage_plan(ctx, ctx.settings, asset, hours)


def next_to_maintain(grid: Snapshot, ranked: Iterable[AssetHealth]) -> Ref | None:
    """The first that is live, and of a kind that an outage is planned for."""
    assets = (asset.element for asset in ranked)
    return next((ref for ref in assets if ref.element in WITHDRAWABLE and grid.is_live(ref)), None)


def outage_plan(ctx: ToolContext, settings: Settings, asset: Ref, hours: float) -> OutagePlan:
    grid, outlook = ctx.snapshot, ahead(ctx, _LATEST_START_HOURS + hours)
    with progress("Outage windows", len(outlook.times)) as advance:
        window = find_window(grid, settings, asset, hours, outlook, advance)
    note, note_zh = ("", "") if outlook.from_history else _PRESENT
    for english, in_chinese in describe_histories(outlook):
        note, note_zh = f"{note} {english}", note_zh + in_chinese
    if isinstance(window, Violation):
        when = f"in the next {_LATEST_START_HOURS} h" if outlook.from_history else "now"
        why_zh = chinese.violation(window)
        return OutagePlan(
            summary=f"{grid.label(asset)} cannot be taken out safely {when}: {window}.{note}",
            summary_zh=f"{zh(asset, grid)}没有安全的停运窗口：{why_zh}。{note_zh}",
            element=asset,
            from_forecast=outlook.from_history,
            binding=window.message,
        )
    end = (start := outlook.times[window.start]) + timedelta(hours=hours)
    interrupted = [r for r in interrupted_by(grid, window.take_out) if r not in window.lost]
    said = [*_sentences(grid, asset, window, start, hours, interrupted), (note, note_zh)]
    tag = Tag(element=asset, reason=f"planned outage until {_clock(end)}")
    return OutagePlan(
        summary="".join(english for english, _ in said),
        summary_zh="".join(in_chinese for _, in_chinese in said),
        element=asset,
        start=start,
        end=end,
        starts_now=window.start == 0,
        from_forecast=outlook.from_history,
        binding=window.limited_by.message if window.limited_by else None,
        take_out=Proposal(
            changes=window.take_out,
            tags=(tag,),
            allow_outage=bool(window.lost),
            reason=f"take {asset} out for maintenance",
        ),
        put_back=Proposal(changes=window.put_back, reason=f"put {asset} back in service"),
        without_supply=window.lost,
        unserved_mwh=window.lost_mwh,
        interrupted=tuple(interrupted),
        work_order=tuple(_work_order(grid, asset, window, start, end)),
    )


def _sentences(
    grid: Snapshot, asset: Ref, window: Window, start: datetime, hours: float, moved: list[Ref]
) -> Iterator[tuple[str, str]]:
    when, when_zh = (_clock(start),) * 2 if window.start else ("now", "现在")
    out, back, lost, mwh = len(window.take_out), len(window.put_back), window.lost, window.lost_mwh
    yield (
        f"{grid.label(asset)} can be out for {hours:g} h from {when}. "
        f"Operations: {out} to take it out, {back} to put it back.",
        f"{zh(asset, grid)}可从{when_zh}起停运{hours:g}小时，停运操作{out}步，恢复操作{back}步。",
    )
    if moved:
        english = f" Transfers briefly interrupt {listed(moved, 3)}."
        yield english, f"转供时{zh_listed(moved, 3)}短时停电。"
    if not lost:
        yield " Nobody is left without supply.", "没有用户停电。"
        return
    yield (
        f" It is a declared outage: {listed(lost, 3)} would miss {mwh:.3f} MWh.",
        f"需申报停电：{zh_listed(lost, 3)}少供电量 {mwh:.3f} MWh。",
    )
    if limit := window.limited_by:
        yield f" With more transferred, {limit}.", f"若再多转供，{chinese.violation(limit)}。"


def _work_order(
    grid: Snapshot, asset: Ref, window: Window, start: datetime, end: datetime
) -> Iterator[str]:
    def in_turn(changes: tuple[Change, ...]) -> str:
        return ", ".join(map(str, changes))

    if window.lost:
        yield f"Give notice of the outage to {listed(window.lost, 20)}."
    if window.take_out:
        yield f"At {_clock(start)}, in this order: {in_turn(window.take_out)}."
    points = plan_isolation(grid, [asset]).points if asset.element in (*BRANCHES, "bus") else ()
    locked = ", ".join(map(grid.label, points or [asset]))
    yield f"Confirm that these are open, and lock them: {locked}."
    yield f"Tag {asset}, prove it dead and earth it. Local generation can feed back into it."
    yield f"Do the work on {grid.label(asset)}, and end it by {_clock(end)}."
    yield f"Remove the earths and locks, and lift the tag: eneros untag {asset}"
    if window.put_back:
        yield f"Put it back, in this order: {in_turn(window.put_back)}."


def _clock(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M %Z}".strip()
