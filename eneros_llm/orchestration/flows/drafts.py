"""`Commit`, the step that sends an earlier step's draft to the gate."""

from eneros_llm.agents import Agent, AgentContext, Outcome, proposer_of
from eneros_llm.domain import InputError, Proposal, checked
from eneros_llm.i18n import Text
from eneros_llm.orchestration.flows.tasks import StepKind, StepOptions, Task, TaskMaker


class Commit(StepKind):
    """A step that proposes the draft of an earlier one, on the drafter's authority.

    Args:
        step: The name of a step that has `draft=True`.
    """

    name = "commit"

    @checked
    def __init__(self, step: str) -> None:
        self.step = step

    def as_step(self, name: str, options: StepOptions) -> TaskMaker:
        if options:
            raise InputError(
                "The step {name!r} commits a draft as it is, so it takes no `{key}`.",
                name=name,
                key=min(options),
            )
        nobody = proposer_of(Agent(name))
        return lambda _: Task(nobody, self._propose, gated=True, commits=self.step)

    async def _propose(self, ctx: AgentContext) -> Outcome:
        report = ctx.reports.get(self.step, {})
        if not report.get("draft") or report.get("is_past"):
            said = Text("{step} has drafted nothing to commit.", step=self.step)
            return Outcome(summary=said, report={"is_empty": True})
        return Outcome(proposal=Proposal(**report["draft"]))
