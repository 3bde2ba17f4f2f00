"""The rule that no customer is left without supply."""

from eneros_llm.domain import Ref, Violation, listed
from eneros_llm.grid import Snapshot


def lost_supply(start: Snapshot, end: Snapshot) -> dict[Ref, float]:
    """The MW that each consumer has at the start and not at the end, cut off or shed."""
    lost = {}
    for consumer, demand in start.demand_mw.items():
        if not start.is_live(consumer):
            continue
        if not end.is_live(consumer):
            # A customer who draws nothing just now is still cut off.
            if start.value(consumer, "in_service"):
                lost[consumer] = max(demand, 0)
        elif (shed := demand - end.demand_mw[consumer]) > 1e-9:
            lost[consumer] = shed
    return lost


def describe_outage(lost: dict[Ref, float]) -> str:
    return f"{sum(lost.values()):.3f} MW would be left without supply ({listed(lost, 5)})"


def undeclared_outage(lost: dict[Ref, float]) -> Violation:
    largest = max(lost, key=lambda consumer: lost[consumer])
    return Violation(
        rule="supply",
        message=f"{describe_outage(lost)}; if that is meant, declare it with allow_outage",
        **largest._asdict(),
        value=sum(lost.values()),
        limit=0,
    )
