"""Coordination's rule for agents that want the same device."""

import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from eneros_llm.domain import Overruled, Proposal, Proposer, Ref
from eneros_llm.grid import Network
from eneros_llm.i18n import Text, listed

ARBITER = "coordination"


@dataclass
class Claim:
    """What one step of one run has proposed."""

    proposer: Proposer
    proposal: Proposal
    run: str
    step: str
    after: frozenset[str]
    """The steps that its workflow puts before it. Their author meant it to follow them."""
    held_until: float | None
    """For a supervised agent, the site's second until which it also counts against other runs."""
    is_cleared: bool = False


class Claims:
    """The standing claims. The higher priority wins, and then the narrower jurisdiction."""

    def __init__(self, network: Network, now: Callable[[], float]) -> None:
        self._network, self._now, self._lock = network, now, threading.Lock()
        self._on: dict[Ref, dict[tuple[str, str], Claim]] = {}
        """By device, and then by agent and run. Between runs an agent has only its latest."""

    def stake(self, claim: Claim) -> None:
        key = claim.proposer.name, claim.run if claim.held_until is None else ""
        with self._lock:
            for change in claim.proposal.changes:
                self._on.setdefault(change.ref, {})[key] = claim

    def clear(self, claim: Claim) -> None:
        """Note that the gate has let the claim through."""
        claim.is_cleared = True

    def drop(self, run: str, step: str | None = None) -> None:
        """Drop a step's claim or, once a run has ended, all that do not outlast it."""
        now = self._now()

        def stays(claim: Claim) -> bool:
            if claim.run == run and step is not None:
                return claim.step != step
            return claim.run != run if claim.held_until is None else claim.held_until > now

        with self._lock:
            kept = ((d, {k: c for k, c in on.items() if stays(c)}) for d, on in self._on.items())
            self._on = {device: on for device, on in kept if on}

    def disputes(self, mine: Claim) -> list[tuple[Claim, Overruled]]:
        """Returns each claim that is at odds with this one, and which of the two gives way."""
        rivals = {
            id(other): other
            for other in self._on_same_devices(mine)
            if self._are_rivals(mine, other)
        }
        rulings = ((other, self._ruling(mine, other)) for other in rivals.values())
        return [(other, ruling) for other, ruling in rulings if ruling]

    def _on_same_devices(self, mine: Claim) -> Iterable[Claim]:
        with self._lock:
            return [c for w in mine.proposal.changes for c in self._on.get(w.ref, {}).values()]

    def _are_rivals(self, mine: Claim, other: Claim) -> bool:
        if other.proposer.name == mine.proposer.name:
            return False
        if other.run == mine.run:
            return other.step not in mine.after and mine.step not in other.after
        return mine.held_until is not None and (other.held_until or -math.inf) > self._now()

    def _ruling(self, one: Claim, other: Claim) -> Overruled | None:
        loser, winner = sorted((one.proposer, other.proposer), key=self._rank)
        devices = _contested(one.proposal, other.proposal)
        if not devices or self._rank(loser) == self._rank(winner):
            return None
        name, low, high = loser.name, loser.priority, winner.priority
        ground = Text(
            "whose priority of {high} is above {name}'s {low}", high=high, name=name, low=low
        )
        if high == low:
            ground = Text(
                "whose jurisdiction is narrower than {name}'s, at equal priority", name=name
            )
        won = listed(devices, 4)
        why = Text("{won} went to {winner}, {ground}", won=won, winner=winner.name, ground=ground)
        return Overruled(agent=loser.name, by=winner.name, devices=devices, why=why)

    def _rank(self, agent: Proposer) -> tuple[int, float]:
        areas = agent.jurisdiction
        reach = math.inf if areas is None else len(self._network.areas.covered(areas))
        return agent.priority, -reach


def _contested(one: Proposal, other: Proposal) -> tuple[Ref, ...]:
    """Returns the devices that both move, unless the two would leave them the same."""

    def wishes(proposal: Proposal) -> dict[Ref, dict[str, float]]:
        wanted: dict[Ref, dict[str, float]] = {}
        for change in proposal.changes:
            wanted.setdefault(change.ref, {})[change.field] = change.value
        return wanted

    mine, theirs = wishes(one), wishes(other)
    return tuple(ref for ref in mine if ref in theirs and mine[ref] != theirs[ref])
