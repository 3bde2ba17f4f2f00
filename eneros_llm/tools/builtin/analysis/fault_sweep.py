"""The tool that sweeps faults."""

from eneros_llm.domain import Ref
from eneros_llm.i18n import Text, joined, listed
from eneros_llm.planning.restoration.fault_sweep import FaultResult, list_faults
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.partition import FAULTS
from eneros_llm.tools.reports import Report


class SweepReport(Report):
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
    said = [
        Text(
            "Summed over {n} faults, {lost:.3f} MW is cut off, and {left:.3f} MW is still without "
            "supply after restoration.",
            n=len(results),
            lost=lost_mw,
            left=unserved_mw,
        )
    ]
    dead = (each for each in results if each.unserved_mw > 0)
    if worst := [Text("{ref} ({mw:.3f} MW)", ref=r.element, mw=r.unserved_mw) for r in dead]:
        said += [Text("The worst are {faults}.", faults=listed(worst, 3))]
    if breaking := listed((each.element for each in results if each.violations), 3):
        said += [Text("Switching alone leaves limits broken after {faults}.", faults=breaking)]
    return SweepReport(
        summary=joined(said), lost_mw=lost_mw, unserved_mw=unserved_mw, faults=tuple(results)
    )
