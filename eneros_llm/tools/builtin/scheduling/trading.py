"""The tool that turns prices into bids."""

from collections.abc import Collection, Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal

import numpy as np

from eneros_llm.domain import Ref, Sentence, Value, Violation
from eneros_llm.grid import History, read_history, site_history
from eneros_llm.i18n import Text, counted, joined, listed
from eneros_llm.planning.scheduling.bids import ROUNDS, Trade, flexible_units, plan_trade
from eneros_llm.planning.scheduling.model.problem import NoScheduleError
from eneros_llm.planning.scheduling.prices import PriceSeries
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.histories import Column, require_no_file_options
from eneros_llm.tools.outlook import describe_histories, forecast_hours
from eneros_llm.tools.progress import progress
from eneros_llm.tools.reports import Report, describe_assumptions, format_time

_OUTLOOK_HOURS = 24
_LEAST_MW = 1e-6
_NO_PRICES = Text(
    "There are no prices to bid on. Name a file as [data] prices in eneros.toml, or as prices."
)
_NO_UNITS = Text(
    "There is nothing to bid with: that takes a store with a max_e_mwh, or a controllable "
    "generator with a cost and a max_p_mw. A store with a profile must be set controllable."
)


class Bid(Value):
    time: datetime
    unit: Ref
    side: Literal["buy", "sell"]
    mw: float
    price: float
    """The series' price per MWh for that period."""


class Cutback(Value):
    time: datetime
    limits: tuple[Violation, ...]


class StoreSchedule(Value):
    unit: Ref
    p_mw: tuple[float, ...]
    """Into the grid, in each period."""
    stored_mwh: tuple[float, ...]
    """Now, and at the end of each period."""


class BidReport(Report):
    start: datetime | None = None
    periods: int = 0
    period_hours: float | None = None
    profit: float | None = None
    """Sales less purchases and running costs."""
    unconstrained_profit: float | None = None
    """What it would be if the network had no limits."""
    bids: tuple[Bid, ...] = ()
    stores: tuple[StoreSchedule, ...] = ()
    cutbacks: tuple[Cutback, ...] = ()
    notes: tuple[Sentence, ...] = ()
    """What was assumed in reading the prices."""


@tool
def plan_bids(
    ctx: ToolContext,
    prices: str | Path | None = None,
    column: Column = None,
    timezone: str | None = None,
) -> BidReport:
    """Schedule storage and flexible units against prices, as bids that the grid can deliver.

    prices is the path of a CSV file or a workbook. By default it is the site's own.
    """
    if not prices:
        require_no_file_options("prices", column, timezone)
        return bid_report(ctx)
    return bid_report(ctx, read_history(prices, "price", column=column, timezone=timezone))


def bid_report(
    ctx: ToolContext, history: History | None = None, held: Collection[Ref] = ()
) -> BidReport:
    if not (history or ctx.settings.data.prices):
        return BidReport(summary=_NO_PRICES)
    grid = ctx.snapshot
    history = history or site_history(ctx.settings.data, "price")
    prices = PriceSeries.of(history, ctx.plant_time, ctx.settings.dispatch.bid_hours)
    if not (units := flexible_units(grid, held)):
        return BidReport(summary=_NO_UNITS)
    outlook = forecast_hours(ctx, _OUTLOOK_HOURS)
    try:
        with progress(Text("Bids"), ROUNDS) as advance:
            trade = plan_trade(grid, units, prices, outlook, ctx.settings, advance)
    except NoScheduleError as error:
        return BidReport(summary=Text("There is no schedule, as {why}.", why=error))
    bids, stores = tuple(_bids(trade)), tuple(_store_schedules(trade))
    sentences: list[str] = [*_totals(trade, bids), *_cutbacks(trade), *_caveats(trade, stores)]
    sentences += describe_assumptions(grid, trade.problem)
    sentences += describe_histories(outlook)
    if not outlook.from_history:
        sentences += [Text("With no history, each period is checked at the present load.")]
    return BidReport(
        summary=joined(sentences),
        start=prices.times[0],
        periods=len(prices.times),
        period_hours=prices.step_hours,
        profit=trade.profit(trade.p_mw),
        unconstrained_profit=trade.profit(trade.wished_mw),
        bids=bids,
        stores=stores,
        notes=history.notes,
        cutbacks=tuple(
            Cutback(time=prices.times[period], limits=tuple(limits))
            for period, limits in trade.bound.items()
        ),
    )


def _bids(trade: Trade) -> Iterator[Bid]:
    for period, row in np.argwhere((np.abs(trade.p_mw) * trade.open).T > _LEAST_MW).tolist():
        p_mw = trade.p_mw.item(row, period)
        yield Bid(
            time=trade.prices.times[period],
            unit=trade.problem.units[row].ref,
            side="sell" if p_mw > 0 else "buy",
            mw=abs(p_mw),
            price=trade.prices.per_mwh[period],
        )


def _store_schedules(trade: Trade) -> Iterator[StoreSchedule]:
    for row, store in trade.problem.stores.items():
        levels = np.append(store.stored_mwh, store.levels(trade.p_mw[row], trade.problem.hours))
        yield StoreSchedule(
            unit=trade.problem.units[row].ref,
            p_mw=trade.p_mw[row].tolist(),
            stored_mwh=(levels.round(6) + 0.0).tolist(),
        )


def _totals(trade: Trade, bids: tuple[Bid, ...]) -> Iterator[Text]:
    prices = trade.prices
    start, hours = format_time(prices.times[0]), len(prices.times) * prices.step_hours
    if not bids:
        yield Text("No bid pays in the {hours:g} hours from {start}.", hours=hours, start=start)
        return
    sold, bought = (
        np.fmax(sign * trade.p_mw, 0).sum(axis=0) * trade.open @ trade.problem.hours
        for sign in (1, -1)
    )
    yield Text(
        "For the {hours:g} hours from {start}, {bids} by {units} would sell {sold:,.3f} MWh and "
        "buy {bought:,.3f} MWh, for a profit of {profit:,.2f}.",
        hours=hours,
        start=start,
        bids=counted(len(bids), "{count} bid", "{count} bids"),
        units=listed(dict.fromkeys(bid.unit for bid in bids), 3),
        sold=sold,
        bought=bought,
        profit=trade.profit(trade.p_mw),
    )


def _cutbacks(trade: Trade) -> Iterator[Text]:
    if trade.bound:
        limits = {(v.element, v.index): v for each in trade.bound.values() for v in each}
        yield Text(
            "The network holds back {periods}: {limits}. With no limits the profit would be "
            "{profit:,.2f}.",
            periods=_periods(len(trade.bound)),
            limits=listed(limits.values(), 2),
            profit=trade.profit(trade.wished_mw),
        )
    if (share := trade.share) < 1 - 1e-3:
        yield Text(
            "Rescheduling did not settle, so all trade is scaled to {share:.1%}.", share=share
        )


def _caveats(trade: Trade, stores: tuple[StoreSchedule, ...]) -> Iterator[Text]:
    if gaps := int((trade.prices.known == 0).sum()):
        yield Text("There is no price, and no bid, for {periods}.", periods=_periods(gaps))
    if trade.unsolved:
        unsolved = _periods(len(trade.unsolved))
        yield Text("There is no power flow solution, and no bid, for {periods}.", periods=unsolved)
    ends = zip(stores, trade.problem.stores.values(), strict=True)
    off = (s.unit for s, own in ends if abs(s.stored_mwh[-1] - (own.end_mwh or 0)) > 1e-3)
    if late := listed(off, 3):
        yield Text("The starting charge cannot be regained in time by {stores}.", stores=late)
    if (total := trade.prices.series_periods) > (n := len(trade.prices.times)):
        yield Text("That is {n} of the file's {total:,} periods.", n=n, total=total)


def _periods(count: int) -> Text:
    return counted(count, "{count} period", "{count} periods")
