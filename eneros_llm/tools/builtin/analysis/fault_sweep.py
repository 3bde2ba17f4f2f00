"""The tool that sweeps faults."""

from eneros_llm.domain import Ref, Value
from eneros_llm.i18n import listed
from eneros_llm.planning import FaultResult, list_faults
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.partition import FAULTS


class SweepReport(Value):
    summary: str
    lost_mw: float
    unserved_mw: float
    faults: tuple[FaultResult, ...]
    """Those that leave most without supply first, and of equals those that break a limit."""


@tool
def fault_sweep(ctx: ToolContext, elements: list[Ref] | None = None) -> SweepReport:
    """For a fault on each live line, or each listed element, plan isolation and restoration.

    It ranks the faults by the load that they would leave without supply.
    """
    results = FAULTS.run(ctx, [(fault,) for fault in list_faults(ctx.snapshot, elements or [])])
    results.sort(key=lambda each: (-each.unserved_mw, not each.violations, -each.lost_mw))
    lost_mw = round(sum(each.lost_mw for each in results), 9)
    unserved_mw = round(sum(each.unserved_mw for each in results), 9)
    summary = (
        f"Summed over {len(results)} faults, {lost_mw:.3f} MW is cut off, and {unserved_mw:.3f} MW "
        "is still without supply after restoration."
    )
    if worst := [f"{r.element} ({r.unserved_mw:.3f} MW)" for r in results if r.unserved_mw > 0]:
        summary += f" The worst are {listed(worst, 3)}."
    if breaking := [each.element for each in results if each.violations]:
        summary += f" Switching alone leaves limits broken after {listed(breaking, 3)}."
    return SweepReport(
        summary=summary, lost_mw=lost_mw, unserved_mw=unserved_mw, faults=tuple(results)
    )
