"""The tool that moves open points to cut losses."""

from eneros_llm.domain import Proposal, Ref
from eneros_llm.language.vocabulary import Told
from eneros_llm.planning import interrupted_by, plan_reconfiguration
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.reports import Plan, describe_interruption, interruption_zh


class ReconfigurationPlan(Plan, Told):
    losses_before_mw: float | None
    losses_mw: float | None
    open_points: tuple[Ref, ...]
    """All the devices that are open at the plan's end."""
    interrupted: tuple[Ref, ...]
    """The consumers that are off between an opening and the closing that follows it."""
    interrupted_mw: float


@tool
def reconfigure(ctx: ToolContext) -> ReconfigurationPlan:
    """Plan the switching to the radial configuration with the least losses, in a safe order."""
    grid = ctx.snapshot
    order = plan_reconfiguration(grid, ctx.settings) if grid.flow.converged else None
    after, interrupted = grid.apply(order or ()), interrupted_by(grid, order or ())
    before_kw, after_kw = grid.flow.losses_mw * 1e3, after.flow.losses_mw * 1e3
    interrupted_mw, failure = round(sum(interrupted.values()), 9), None
    if order is None:
        failure = grid.flow.failure or "no safe way to open the grid's loops was found"
        english = f"There is no plan, as {failure}."
        chinese = (
            f"没有重构方案：{'未找到安全的解环方式' if grid.flow.converged else '潮流不收敛'}。"
        )
    elif order:
        english = (
            f"{len(order)} operations take the losses from {before_kw:.2f} to {after_kw:.2f} kW."
        )
        chinese = f"经{len(order)}步操作，网损由 {before_kw:.2f} kW 变为 {after_kw:.2f} kW。"
    else:
        english = f"No safe configuration with losses below today's {before_kw:.2f} kW was found."
        chinese = f"未找到网损低于当前 {before_kw:.2f} kW 的安全运行方式。"
    return ReconfigurationPlan(
        summary=english + describe_interruption(interrupted),
        summary_zh=chinese + interruption_zh(interrupted, interrupted_mw),
        proposal=Proposal(changes=order or (), reason="reconfigure for the least losses"),
        failure=failure,
        losses_before_mw=grid.flow.losses_mw if grid.flow.converged else None,
        losses_mw=after.flow.losses_mw if after.flow.converged else None,
        open_points=tuple(sorted(after.topology.open)),
        interrupted=tuple(interrupted),
        interrupted_mw=interrupted_mw,
    )
