"""The agent that bids with the stores and the flexible units, and keeps the stores to the bids."""

from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from eneros_llm.agents.base import Agent
from eneros_llm.agents.builtin.common import beyond_jurisdiction
from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.concurrency import on_worker
from eneros_llm.domain import InputError, Measured, Value
from eneros_llm.i18n import Text, joined, listed
from eneros_llm.planning.assets.units import Unit
from eneros_llm.planning.scheduling.bids import flexible_units
from eneros_llm.planning.scheduling.model.fleet import store_of
from eneros_llm.planning.scheduling.prices import in_timezone_of
from eneros_llm.tools.builtin.scheduling.trading import BidReport, bid_report
from eneros_llm.tools.reports import format_mw

_DRIFT = 0.05
"""A store that is off its schedule by this share of its capacity is planned again."""
_REPORTED_BIDS = 24
_SAME_MW = 1e-6


class _Schedule(Value):
    """One store's schedule, as it is kept between steps."""

    made_at: float
    edges: tuple[float, ...]
    """The start, and each period's end. All are seconds since 1970, by the plant's time."""
    p_mw: tuple[float, ...]
    stored_mwh: tuple[float, ...]

    def output_at(self, now: float) -> float | None:
        period = int(np.searchsorted(self.edges, now, "right")) - 1
        return self.p_mw[period] if 0 <= period < len(self.p_mw) else None


class TradingAgent(Agent):
    """The agent that plans the market bids, and has the stores follow them under replay."""

    priority = 40
    authority = "operator"
    interval = 24 * 3600.0
    subscribes = (Measured,)
    role = Text("Trades energy: prices, when storage charges and discharges, and the market bids.")
    tools = ("plan_bids",)

    async def step(self, ctx: AgentContext) -> Outcome:
        """Report the bids. Under replay, also propose what the stores bid for this period."""
        if ctx.message and not ctx.settings.data.prices:
            return Outcome()
        try:
            return await on_worker(partial(_trade, ctx))
        except InputError as error:
            return Outcome(summary=Text("There are no bids. {why}", why=error), reason=str(error))


def _trade(ctx: AgentContext) -> Outcome:
    grid, held, now = ctx.snapshot, beyond_jurisdiction(ctx), ctx.snapshot.status.time
    stores = [unit for unit in flexible_units(grid, held) if unit.kind == "storage"] if now else []
    summaries, report = [], {}
    if not ctx.message or any(_is_off_schedule(ctx, unit) for unit in stores):
        bids = bid_report(ctx, held=held)
        summaries, report = [bids.summary], _bid_summary(bids)
        if now:
            _save_schedules(ctx, bids, now)
    outputs = {unit: _output_due(ctx, unit) for unit in stores}
    moves = {u: p for u, p in outputs.items() if p is not None and abs(p - u.p_mw) > _SAME_MW}
    if not moves:
        return Outcome(summary=joined(summaries), report=report)
    changes = [unit.setting(p_mw) for unit, p_mw in moves.items()]
    if (verdict := ctx.validate_or_project(changes)).decision == "rejected":
        why = listed(verdict.reasons, 2)
        summaries.append(Text("The gate would not let the stores follow: {why}.", why=why))
        return Outcome(summary=joined(summaries), report=report)
    doing = listed(map(_describe_output, moves, moves.values()), 3)
    summaries.append(Text("As bid, {outputs}.", outputs=doing))
    return Outcome.propose(changes, summary=joined(summaries), report=report)


def _save_schedules(ctx: AgentContext, bids: BidReport, now: datetime) -> None:
    if not (bids.start and bids.period_hours):
        return
    start = now.timestamp() + (bids.start - in_timezone_of(bids.start, now)).total_seconds()
    edges = start + 3600 * bids.period_hours * np.arange(bids.periods + 1)
    if edges[0] <= now.timestamp() < edges[1]:
        edges[0] = now.timestamp()
    for store in bids.stores:
        booked = _Schedule(
            made_at=now.timestamp(),
            edges=edges.tolist(),
            p_mw=store.p_mw,
            stored_mwh=store.stored_mwh,
        )
        ctx.shared.insert(f"{ctx.proposer.name}.{store.unit}", booked.model_dump(mode="json"))


def _saved_schedule(ctx: AgentContext, unit: Unit) -> _Schedule | None:
    kept = ctx.shared.get(f"{ctx.proposer.name}.{unit.ref}")
    return _Schedule(**kept) if kept else None


def _is_off_schedule(ctx: AgentContext, unit: Unit) -> bool:
    """Tells whether the store has no schedule, or one that has run out or its charge has left."""
    booked, store = _saved_schedule(ctx, unit), store_of(ctx.snapshot, unit)
    now = ctx.plant_time.timestamp()
    if not (booked and store) or booked.made_at < booked.edges[-1] <= now:
        return True
    drift_mwh = abs(store.stored_mwh - float(np.interp(now, booked.edges, booked.stored_mwh)))
    return booked.output_at(now) is not None and drift_mwh > _DRIFT * store.max_mwh


def _output_due(ctx: AgentContext, unit: Unit) -> float | None:
    """Returns the store's scheduled output: 0 outside its schedule, and None if it has none."""
    booked = _saved_schedule(ctx, unit) if ctx.settings.data.prices else None
    return booked.output_at(ctx.plant_time.timestamp()) or 0.0 if booked else None


def _describe_output(unit: Unit, p_mw: float) -> str:
    if abs(p_mw) < _SAME_MW:
        return Text("{ref} rests", ref=unit.ref)
    if p_mw > 0:
        return Text("{ref} gives {power}", ref=unit.ref, power=format_mw(p_mw))
    return Text("{ref} takes {power}", ref=unit.ref, power=format_mw(-p_mw))


def _bid_summary(bids: BidReport) -> dict[str, Any]:
    first = [bid.model_dump(mode="json") for bid in bids.bids[:_REPORTED_BIDS]]
    figures = bids.model_dump(mode="json", include={"start", "profit", "unconstrained_profit"})
    return figures | {"bid_count": len(bids.bids), "bids": first}
