"""The tool that turns prices into bids."""

from collections.abc import Collection, Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal

import numpy as np

from eneros_llm.domain import Ref, Value, Violation
from eneros_llm.grid import History, read_history
from eneros_llm.i18n import counted, listed
from eneros_llm.language.vocabulary import Sentence, Told, told, zh_listed
from eneros_llm.planning.forecasting.sources import in_data
from eneros_llm.planning.scheduling.bids import ROUNDS, Trade, flexible_units, plan_trade
from eneros_llm.planning.scheduling.model.problem import NoScheduleError
from eneros_llm.planning.scheduling.prices import Prices
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.histories import Column, require_no_file_options
from eneros_llm.tools.outlook import ahead, describe_histories
from eneros_llm.tools.progress import progress
from eneros_llm.tools.schedule_words import describe_assumptions, describe_limits, refusal

_OUTLOOK_HOURS = 24
_LEAST_MW = 1e-6
_NO_PRICES = (
    "There are no prices to bid on. Name a file as [data] prices in eneros.toml, or as prices.",
    "没有电价数据。请在 eneros.toml 的 [data] prices 或 prices 参数中指定文件。",
)
_NO_UNITS = (
    "There is nothing to bid with: that takes a store with a max_e_mwh, or a controllable "
    "generator with a cost and a max_p_mw. A store with a profile must be set controllable.",
    "没有可申报的机组：需要带 max_e_mwh 的储能，或带成本和 max_p_mw 的可控发电机。"
    "带出力曲线的储能须设为 controllable。",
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


class BidReport(Told):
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
    notes: tuple[str, ...] = ()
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
        return BidReport(**told([_NO_PRICES]))
    grid = ctx.snapshot
    history = history or in_data(ctx.settings.data, "price")
    prices = Prices.of(history, ctx.plant_time, ctx.settings.dispatch.bid_hours)
    if not (units := flexible_units(grid, held)):
        return BidReport(**told([_NO_UNITS]))
    outlook = ahead(ctx, _OUTLOOK_HOURS)
    try:
        with progress("Bids", ROUNDS) as advance:
            trade = plan_trade(grid, units, prices, outlook, ctx.settings, advance)
    except NoScheduleError as error:
        return BidReport(**told([refusal("schedule", "申报计划", error)]))
    bids, stores = tuple(_bids(trade)), tuple(_stores(trade))
    sentences = [*_figures(trade, bids), *_cutbacks(trade), *_caveats(trade, stores)]
    sentences += describe_assumptions(grid, trade.problem)
    sentences += describe_histories(outlook)
    if not outlook.from_history:
        sentences.append(
            (
                "With no history, each period is checked at the present load.",
                "没有历史数据，各时段均按当前负荷校核。",
            )
        )
    return BidReport(
        **told(sentences),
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


def _stores(trade: Trade) -> Iterator[StoreSchedule]:
    for row, store in trade.problem.stores.items():
        levels = np.append(store.stored_mwh, store.levels(trade.p_mw[row], trade.problem.hours))
        yield StoreSchedule(
            unit=trade.problem.units[row].ref,
            p_mw=trade.p_mw[row].tolist(),
            stored_mwh=(levels.round(6) + 0.0).tolist(),
        )


def _figures(trade: Trade, bids: tuple[Bid, ...]) -> Iterator[Sentence]:
    prices, profit = trade.prices, f"{trade.profit(trade.p_mw):,.2f}"
    sold, bought = (
        f"{np.fmax(sign * trade.p_mw, 0).sum(axis=0) * trade.open @ trade.problem.hours:,.3f} MWh"
        for sign in (1, -1)
    )
    start, hours = f"{prices.times[0]:%Y-%m-%d %H:%M}", f"{len(prices.times) * prices.step_hours:g}"
    units = dict.fromkeys(bid.unit for bid in bids)
    if not units:
        yield (
            f"No bid pays in the {hours} hours from {start}.",
            f"自 {start} 起{hours}小时内没有可获利的申报。",
        )
        return
    yield (
        f"For the {hours} hours from {start}, {counted(len(bids), '{count} bid', '{count} bids')} by {listed(units, 3)} "
        f"would sell {sold} and buy {bought}, for a profit of {profit}.",
        f"自 {start} 起{hours}小时，{zh_listed(units, 3)}共申报{len(bids)}笔：卖出 {sold}，"
        f"买入 {bought}，收益 {profit}。",
    )


def _cutbacks(trade: Trade) -> Iterator[Sentence]:
    if trade.bound:
        limits = {(v.element, v.index): v for each in trade.bound.values() for v in each}
        english, chinese = describe_limits(list(limits.values()))
        wished = f"{trade.profit(trade.wished_mw):,.2f}"
        yield (
            f"The network holds back {counted(len(trade.bound), '{count} period', '{count} periods')}: {english}. "
            f"With no limits the profit would be {wished}.",
            f"{len(trade.bound)}个时段受{chinese}约束，否则收益可达 {wished}。",
        )
    if trade.share < 1 - 1e-3:
        yield (
            f"Rescheduling did not settle, so all trade is scaled to {trade.share:.1%}.",
            f"重新排程未收敛，交易量按 {trade.share:.1%} 缩减以满足电网约束。",
        )


def _caveats(trade: Trade, stores: tuple[StoreSchedule, ...]) -> Iterator[Sentence]:
    if gaps := int((trade.prices.known == 0).sum()):
        yield (
            f"There is no price, and no bid, for {counted(gaps, '{count} period', '{count} periods')}.",
            f"{gaps}个时段没有电价，未申报。",
        )
    if unsolved := len(trade.unsolved):
        yield (
            f"There is no power flow solution, and no bid, for {counted(unsolved, '{count} period', '{count} periods')}.",
            f"{unsolved}个时段潮流不收敛，未申报。",
        )
    ends = zip(stores, trade.problem.stores.values(), strict=True)
    if off := [s.unit for s, own in ends if abs(s.stored_mwh[-1] - (own.end_mwh or 0)) > 1e-3]:
        yield (
            f"The starting charge cannot be regained in time by {listed(off, 3)}.",
            f"{zh_listed(off, 3)}来不及恢复到初始电量。",
        )
    if (count := trade.prices.series_periods) > len(trade.prices.times):
        yield (
            f"That is {len(trade.prices.times)} of the file's {count:,} periods.",
            f"以上为文件{count:,}个时段中的{len(trade.prices.times)}个。",
        )
