"""The schedule for a crew that is called to a fault."""

from collections.abc import Iterator, Sequence

from eneros_llm.config import RestorationSettings
from eneros_llm.domain import CREW_AT_WORK, Ref, SwitchingSchedule, Tag
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text, listed, term
from eneros_llm.planning.switching.isolation import plan_isolation
from eneros_llm.planning.work_orders.work_area import work_area
from eneros_llm.planning.work_orders.writer import ScheduleWriter
from eneros_llm.rules import count_customers

_MOST_IN_A_STEP = 6


def fault_tags(grid: Snapshot) -> list[Tag]:
    """Returns a tag for each faulted zone."""
    return [Tag(element=element, reason=CREW_AT_WORK) for element in _one_per_zone(grid)]


def fault_schedule(
    grid: Snapshot, options: RestorationSettings, tags: Sequence[Tag]
) -> SwitchingSchedule:
    """Isolates each tagged zone at its own devices, which the crew first frees if need be."""
    writer, zones = ScheduleWriter(grid, options), [tag.element for tag in tags]
    freed, stuck = grid.with_status(stuck=frozenset(), tags=()), sorted(grid.status.stuck)
    openings = dict.fromkeys(c for zone in zones for c in plan_isolation(freed, [zone]).changes)
    mend = Text("Repair its drive, which did not move, and report that")
    # The devices further out keep the crew safe until those of the zones are open.
    own = {point for zone in zones for point in plan_isolation(freed, [zone]).points}
    outer = sorted(grid.topology.open.intersection(plan_isolation(grid, zones).points) - own)
    writer.lock(outer)
    for change in openings:
        if change.ref in stuck:
            writer.add("work", mend, change.ref)
        for holder in dict.fromkeys(t.holder for t in grid.status.tags if t.element == change.ref):
            writer.add("untag", Text("Have {crew} lift its tag", crew=holder), change.ref)
        writer.operate([change], by_hand=stuck)
    area = work_area(writer.grid, zones)
    writer.operate(area.stops)
    writer.make_safe(area)
    writer.unlock(outer)
    for tag in tags:
        writer.tag(tag)
    writer.issue_permit()
    suspects = [grid.label(node) for node in sorted(grid.faulted) if node.element != "switch"]
    first, *further = _in_short_lists(suspects) or [""]
    writer.add(
        "work", Text("Find and repair the fault, and report that. Look in {refs}", refs=first)
    )
    for refs in further:
        writer.add("work", Text("If it is not found yet, look in {refs}", refs=refs))
    for refs in _in_short_lists(sorted({*stuck} - {change.ref for change in openings})):
        said = Text(
            "Repair the drives of these, which did not move, and report that: {refs}", refs=refs
        )
        writer.add("work", said)
    writer.hand_back(area, tags)
    writer.operate(area.starts)
    off = writer.grid.unserved
    back = Text(
        "{customers} back on, with {mw:.3f} MW",
        customers=count_customers(grid.network.customers(off)),
        mw=sum(off.values()),
    )
    writer.add("restore", Text("Return the grid to normal"), expected=back if off else "")
    return writer.schedule(term("schedule", "Work order"))


def _in_short_lists(names: Sequence[object]) -> list[str]:
    starts = range(0, len(names), _MOST_IN_A_STEP)
    return [listed(names[at : at + _MOST_IN_A_STEP], _MOST_IN_A_STEP) for at in starts]


def _one_per_zone(grid: Snapshot) -> Iterator[Ref]:
    left = {node for node in grid.faulted if node.element != "switch"}
    while left:
        yield (element := max(left))
        left -= grid.network.wiring.zone([element])
