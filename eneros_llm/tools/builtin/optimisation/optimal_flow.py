"""The tools that optimise setpoints: for cost or losses, and to relieve broken limits."""

import numpy as np

from eneros_llm.domain import Change, Proposal, Violation
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import listed
from eneros_llm.language.vocabulary import Told
from eneros_llm.planning.assets.costs import cost_per_hour
from eneros_llm.planning.control.optimal_flow import Aim, Optimum, find_optimum
from eneros_llm.planning.opf.controls import Controls
from eneros_llm.rules import describe_outage, lost_supply
from eneros_llm.tools.builtin.optimisation.corrective import (
    controls_of,
    limits_zh,
)
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.progress import progress
from eneros_llm.tools.reports import Plan
from eneros_llm.tools.schedule_words import describe_unpriced

_MOST_LISTED = 20
_MENDS = {
    "n-1": " Raise [safety] emergency_rating, or list the outage under waived_outages.",
    "supply": " Start a unit, or shed load.",
    "error": "",
}
_RELIEVE = " relieve_violations gives the best partial relief."


class OptimalFlow(Plan, Told):
    converged: bool
    """Whether an optimum inside every limit was found. If not, there are no changes or figures."""
    objective: Aim
    changes: tuple[Change, ...] = ()
    cost_per_hour: float | None = None
    """From the AC power flow after the changes, in the money of the file's costs."""
    cost_before_per_hour: float | None = None
    losses_mw: float | None = None
    losses_before_mw: float | None = None
    prices: dict[int, float] = {}  # noqa: RUF012
    """By live bus, the cost of one more MWh there. Only for the least cost."""
    binding: tuple[Violation, ...] = ()
    """The branches that are at their rating."""
    violations: tuple[Violation, ...] = ()
    """Without an optimum, what stands in its way."""


@tool
def optimal_power_flow(
    ctx: ToolContext, objective: Aim = "cost", secure: bool = False, taps: bool | None = None
) -> OptimalFlow:
    """Plan the setpoints with the least cost or losses inside all AC limits, with nodal prices.

    `secure` holds the emergency limits after each outage too (N-1). `taps` says whether taps and
    shunts move; unsaid, they do for losses, or where the limits need them.
    """
    levers = controls_of(ctx)
    priced = any(unit.cost for unit in levers.units) or levers.demand
    aim: Aim = objective if priced else "losses"
    with progress("Optimising", None) as advance:
        found = find_optimum(levers, aim, secure=secure, notches=taps, advance=advance)
    result = optimal_flow(levers, aim, found)
    if aim == objective:
        return result
    english = "The grid has no costs (poly_cost or pwl_cost), so the aim is the least losses. "
    chinese = "电网没有成本数据（poly_cost 或 pwl_cost），改以网损最小为目标。"
    return result.model_copy(
        update={"summary": english + result.summary, "summary_zh": chinese + result.summary_zh}
    )


def optimal_flow(levers: Controls, aim: Aim, found: Optimum) -> OptimalFlow:
    grid, after = levers.grid, found.after
    if not after:
        return _no_optimum(aim, found.obstacles)
    cost, cost_before = cost_per_hour(after), cost_per_hour(grid)
    losses_before = grid.flow.losses_mw if grid.flow.converged else None
    prices, binding = found.prices if aim == "cost" else {}, _at_their_rating(after)
    count, losses_mw = len(found.changes), after.flow.losses_mw
    give = "1 setpoint gives" if count == 1 else f"{count} setpoints give"
    if aim == "cost":
        now, was = f"{cost:,.2f}", _was(cost_before, ",.2f")
        english = f"{give} the least cost, {now} per hour ({was[0]})"
        english += f", with losses of {losses_mw:.3f} MW."
        chinese = f"调整{count}个设定值后成本最低，每小时 {now}（{was[1]}），"
        chinese += f"网损 {losses_mw:.3f} MW。"
        if prices:
            low, high = _span(prices)
            english += f" Nodal prices are {low} to {high} per MWh."
            chinese += f"节点电价为每 MWh {low} 至 {high}。"
        for said, said_zh in describe_unpriced(levers.units):
            english, chinese = f"{english} {said}", chinese + said_zh
    else:
        now, was = f"{losses_mw:.4g} MW", _was(losses_before, ".4g", " MW")
        english = f"{give} the least losses, {now} ({was[0]})."
        chinese = f"调整{count}个设定值后网损最小，为 {now}（{was[1]}）。"
    if binding:
        english += f" At their rating: {listed((f'{v.element}:{v.index}' for v in binding), 4)}."
        chinese += f"{len(binding)}条支路达到限额。"
    if lost := lost_supply(grid, after):
        english += f" Controllable load is lowered, which needs approval: {describe_outage(lost)}."
        chinese += f"可控负荷减少 {sum(lost.values()):.3f} MW，需要批准。"
    return OptimalFlow(
        summary=english,
        summary_zh=chinese,
        proposal=Proposal(changes=found.changes, allow_outage=bool(lost), reason=f"least {aim}"),
        converged=True,
        objective=aim,
        changes=found.changes,
        cost_per_hour=cost,
        cost_before_per_hour=cost_before,
        losses_mw=losses_mw,
        losses_before_mw=losses_before,
        prices=prices,
        binding=binding,
    )


def _no_optimum(aim: Aim, obstacles: tuple[Violation, ...]) -> OptimalFlow:
    first = obstacles[0]
    nearest = "at the nearest point, " if first.element else ""
    failure = f"no optimum inside the limits was found: {nearest}{listed(obstacles, 3)}"
    return OptimalFlow(
        summary=f"N{failure[1:]}.{_MENDS.get(first.rule, _RELIEVE)}",
        summary_zh=f"未找到满足全部限值的最优解：{limits_zh(obstacles)}。",
        failure=failure,
        converged=False,
        objective=aim,
        violations=obstacles[:_MOST_LISTED],
    )


def _was(figure: float | None, form: str, unit: str = "") -> tuple[str, str]:
    if figure is None:
        return "today's setpoints have no solution", "当前设定值下潮流不收敛"
    return f"now {figure:{form}}{unit}", f"当前 {figure:{form}}{unit}"


def _span(prices: dict[int, float]) -> tuple[str, str]:
    return f"{min(prices.values()):.2f}", f"{max(prices.values()):.2f}"


def _at_their_rating(grid: Snapshot) -> tuple[Violation, ...]:
    limits, readings = grid.network.limits, grid.flow.readings
    rows = np.flatnonzero(limits.rated_loading & (readings > limits.upper - limits.tolerance))
    return tuple(limits.describe(row, readings[row], broken=False) for row in rows.tolist())
