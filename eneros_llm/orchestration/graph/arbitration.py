"""Applies coordination's rule on the way to the gate. It can only turn a proposal away."""

from contextlib import suppress
from dataclasses import dataclass

from eneros_llm.concurrency import current_turn
from eneros_llm.domain import Overruled, Proposal, Proposer, Verdict, Violation
from eneros_llm.gate.arbitration.claims import ARBITER, Claim
from eneros_llm.gate.judge import judge
from eneros_llm.i18n import joined
from eneros_llm.ledger import Permit, Place
from eneros_llm.orchestration.graph.state import StepState
from eneros_llm.orchestration.services import SiteServices


@dataclass(frozen=True)
class Arbitration:
    """Stakes one step's claims on devices, and settles their disputes with other agents'."""

    services: SiteServices
    proposer: Proposer
    step: str
    after: frozenset[str]

    def stake(self, run: str, proposal: Proposal) -> Claim:
        services, until = self.services, None
        if current_turn.get():
            until = services.clock.seconds() + services.settings.agent.hold_secs
        claim = Claim(self.proposer, proposal, run, self.step, self.after, until)
        services.claims.stake(claim)
        return claim

    def restore_claim(self, run: str, step: StepState) -> None:
        """Restores a step's claim from the run's state, as claims live only in a process."""
        with suppress(ValueError):  # whatever is malformed is rejected when it is projected
            if step.get("status") != "rejected":
                claim = self.stake(run, Proposal(**step.get("proposal", {})))
                claim.is_cleared = step.get("next") != "project"

    def project(
        self, place: Place, visit: int, proposal: Proposal, is_under_way: bool, request: str
    ) -> tuple[Verdict, Permit | None]:
        claim = self.stake(place.run, proposal)
        objections = [] if is_under_way else self._objections(claim)
        verdict, permit = self.services.gate.project(
            place, visit, proposal, self.proposer, objections, is_under_way, request
        )
        if verdict.decision == "rejected":
            self.withdraw(place.run)
        else:
            self._overrule_rivals(claim)
        return verdict, permit

    def withdraw(self, run: str) -> None:
        self.services.claims.drop(run, self.step)

    def _objections(self, claim: Claim) -> list[Violation]:
        """Returns why the claim must give way to others, if it must."""
        objections = []
        for other, ruling in self.services.claims.disputes(claim):
            if ruling.agent == self.proposer.name and (other.is_cleared or self._could_pass(other)):
                self._announce(ruling, claim.run)
                why, device = joined((ARBITER, ruling.why), ": "), ruling.devices[0]._asdict()
                objections.append(Violation(rule="authority", message=why, **device))
        return objections

    def _overrule_rivals(self, claim: Claim) -> None:
        """Clears a claim that the gate has passed, and drops and tells the rivals that it beats."""
        self.services.claims.clear(claim)
        for other, ruling in self.services.claims.disputes(claim):
            if ruling.by == self.proposer.name and other.is_cleared:
                self.services.claims.drop(other.run, other.step)
                self._announce(ruling, other.run)

    def _could_pass(self, other: Claim) -> bool:
        """Whether the gate would pass a rival's proposal. One that it rejects blocks nobody."""
        grid, safety = self.services.gateway.snapshot(), self.services.settings.safety
        return judge(grid, other.proposal, other.proposer, safety).decision != "rejected"

    def _announce(self, ruling: Overruled, run: str) -> None:
        with self.services.ledger.transaction() as tx:
            tx.record("overruled", ARBITER, run, **ruling.model_dump())
        self.services.exchange.post(ruling)
