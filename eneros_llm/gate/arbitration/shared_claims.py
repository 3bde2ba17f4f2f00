"""Coordination's claims in a cluster, where the agents that want one device may be far apart."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator

from eneros_llm.concurrency import Clock
from eneros_llm.domain import Change, Proposal, Proposer
from eneros_llm.gate.arbitration.claims import Claim, Claims
from eneros_llm.grid import Network
from eneros_llm.ledger import Ledger


class SharedClaims(Claims):
    """Claims that workers share: a supervised agent's is stored once the gate has passed it."""

    def __init__(self, network: Network, clock: Clock, ledger: Ledger) -> None:
        super().__init__(network, clock.seconds)
        self._ledger, self._speed = ledger, clock.speed

    def clear(self, claim: Claim) -> None:
        super().clear(claim)
        if claim.held_until is None:
            return
        agent, on = claim.proposer.model_dump(mode="json"), defaultdict(list)
        for change in claim.proposal.changes:
            on[str(change.ref)].append(change.model_dump(mode="json"))
        until = time.time() + (claim.held_until - self._now()) / self._speed
        with self._ledger.transaction() as tx:
            kept = {device: (agent, changes) for device, changes in on.items()}
            tx.holds.put(claim.proposer.name, claim.run, claim.step, until, kept)

    def drop(self, run: str, step: str | None = None) -> None:
        super().drop(run, step)
        if step is not None:
            with self._ledger.transaction() as tx:
                tx.holds.drop(run, step)

    def _on_same_devices(self, mine: Claim) -> Iterator[Claim]:
        yield from (
            c for c in super()._on_same_devices(mine) if c.run == mine.run or not c.is_cleared
        )
        if mine.held_until is None:
            return
        with self._ledger.transaction(write=False) as tx:
            holds = tx.holds.unexpired({str(change.ref) for change in mine.proposal.changes})
        agents, wanted = {}, defaultdict[tuple[str, str], list[Change]](list)
        for run, step, (agent, changes) in holds:
            agents[run, step] = agent
            wanted[run, step] += [Change(**change) for change in changes]
        for (run, step), agent in agents.items():
            if run != mine.run:
                proposal = Proposal(changes=tuple(wanted[run, step]))
                yield Claim(Proposer(**agent), proposal, run, step, frozenset(), math.inf, True)
