"""What a site lends to the graphs that run on it."""

from dataclasses import dataclass

from eneros_llm.config import Settings
from eneros_llm.domain import ExecutedStep, Verdict
from eneros_llm.gate.gateway import Gateway
from eneros_llm.gate.permits import Gate
from eneros_llm.ledger import Checkpoints, Ledger
from eneros_llm.tools import Toolbox


@dataclass(frozen=True)
class Host:
    settings: Settings
    ledger: Ledger
    checkpoints: Checkpoints
    gateway: Gateway
    gate: Gate
    tools: Toolbox
    user: str
    """Whom the audit names for what is done through this process."""

    def history(self, run: str) -> tuple[list[ExecutedStep], list[Verdict]]:
        """What the ledger says that a run did, and the verdicts that it got."""
        with self.ledger.transaction(write=False) as tx:
            entries = tx.entries(run)
        return (
            [
                ExecutedStep(agent=e.actor, changes=e.detail["changes"])
                for e in entries
                if e.kind == "executed"
            ],
            [Verdict(**e.detail["verdict"]) for e in entries if e.kind == "verdict"],
        )
