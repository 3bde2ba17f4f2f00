"""One step of a proposal, with all that a rule needs to judge it."""

from dataclasses import dataclass

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Step
from eneros_llm.grid import Snapshot, lazy


@dataclass(frozen=True)
class Transition:
    start: Snapshot
    """The grid before the proposal's first step."""
    before: Snapshot
    step: Step
    safety: SafetySettings

    @lazy
    def after(self) -> Snapshot:
        return self.before.apply(self.step)
