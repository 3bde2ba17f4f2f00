"""The tool that optimises setpoints for cost or losses."""

import numpy as np

from eneros_llm.domain import Change, Proposal, Ref, Violation
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text, as_sentence, counted, joined, listed
from eneros_llm.planning.assets.costs import cost_per_hour
from eneros_llm.planning.control.optimal_flow import Aim, Optimum, find_optimum
from eneros_llm.planning.opf.controls import Controls
from eneros_llm.rules import describe_outage, lost_supply
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.builtin.optimisation.corrective import controls_of
from eneros_llm.tools.progress import progress
from eneros_llm.tools.reports import Plan, describe_unpriced

_MOST_LISTED = 20
_HINTS = {
    "n-1": Text("Raise [safety] emergency_rating, or list the outage under waived_outages."),
    "supply": Text("Start a unit, or shed load."),
    "error": "",
}
_RELIEF_HINT = Text("relieve_violations gives the best partial relief.")
_SOLVER_FAILED = Text("The solver failed, which does not show that the limits cannot be met.")


class OptimalFlow(Plan):
    converged: bool
    """Whether an optimum inside every limit was found. If not, there are no changes or figures."""
    solver_failed: bool = False
    """Whether the lack of an optimum is the solver's failure, and no evidence against the grid."""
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
    controls = controls_of(ctx)
    priced = any(unit.cost for unit in controls.units) or controls.demand
    aim: Aim = objective if priced else "losses"
    with progress(Text("Optimising"), None) as advance:
        found = find_optimum(controls, aim, secure=secure, notches=taps, advance=advance)
    result = optimal_flow(controls, aim, found)
    if aim == objective:
        return result
    note = Text("The grid has no costs (poly_cost or pwl_cost), so the aim is the least losses.")
    return result.model_copy(update={"summary": joined((note, result.summary))})


def optimal_flow(controls: Controls, aim: Aim, found: Optimum) -> OptimalFlow:
    grid, after = controls.grid, found.after
    if not after:
        return _no_optimum(aim, found)
    cost, cost_before = cost_per_hour(after), cost_per_hour(grid)
    losses_before = grid.flow.losses_mw if grid.flow.converged else None
    prices, binding = found.prices if aim == "cost" else {}, _at_their_rating(after)
    count, losses_mw = len(found.changes), after.flow.losses_mw
    give = counted(count, "{count} setpoint gives", "{count} setpoints give")
    if aim == "cost":
        reason = Text("least cost")
        said = [
            Text(
                "{give} the least cost, {cost:,.2f} per hour ({now}), with losses of {mw:.3f} MW.",
                give=give,
                cost=cost,
                now=_at_present(cost_before, "{:,.2f}"),
                mw=losses_mw,
            )
        ]
        if prices:
            low, high = min(prices.values()), max(prices.values())
            said += [Text("Nodal prices are {low:.2f} to {high:.2f} per MWh.", low=low, high=high)]
        said += describe_unpriced(controls.units)
    else:
        reason, now = Text("least losses"), _at_present(losses_before, "{:.4g} MW")
        said = [
            Text("{give} the least losses, {mw:.4g} MW ({now}).", give=give, mw=losses_mw, now=now)
        ]
    if full := listed((Ref(str(limit.element), limit.index or 0) for limit in binding), 4):
        said += [Text("At their rating: {branches}.", branches=full)]
    if lost := lost_supply(grid, after):
        what = describe_outage(lost)
        said += [Text("Controllable load is lowered, which needs approval: {what}.", what=what)]
    return OptimalFlow(
        summary=joined(said),
        proposal=Proposal(changes=found.changes, allow_outage=bool(lost), reason=reason),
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


def _no_optimum(aim: Aim, found: Optimum) -> OptimalFlow:
    obstacles = found.obstacles
    first, why = obstacles[0], listed(obstacles, 3)
    advice = [_HINTS.get(first.rule, _RELIEF_HINT)]
    if found.solver_failed:
        advice.insert(0, _SOLVER_FAILED)
    if first.element and found.solver_failed:
        why = Text("at the best setpoints found, {failure}", failure=why)
    elif first.element:
        why = Text("at the nearest point, {limits}", limits=why)
    failure = Text("no optimum inside the limits was found: {why}", why=why)
    return OptimalFlow(
        summary=joined((as_sentence(failure), *advice)),
        failure=failure,
        converged=False,
        solver_failed=found.solver_failed,
        objective=aim,
        violations=obstacles[:_MOST_LISTED],
    )


def _at_present(figure: float | None, form: str) -> Text:
    if figure is None:
        return Text("today's setpoints have no solution")
    return Text("now {figure}", figure=form.format(figure))


def _at_their_rating(grid: Snapshot) -> tuple[Violation, ...]:
    limits, readings = grid.network.limits, grid.flow.readings
    rows = np.flatnonzero(limits.rated_loading & (readings > limits.upper - limits.tolerance))
    return tuple(limits.describe(row, readings[row], broken=False) for row in rows.tolist())
