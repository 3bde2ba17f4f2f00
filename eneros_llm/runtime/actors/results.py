"""What an agent last said, and what came of the runs that it started."""

from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from eneros_llm.domain import STATUS_NAMES, Run, RunStatus
from eneros_llm.i18n import Text, counted, joined, listed
from eneros_llm.messaging import Envelope
from eneros_llm.runtime.actors.alarms import Alarms
from eneros_llm.runtime.actors.lifecycle import Lifecycle
from eneros_llm.runtime.actors.standing_alarms import Cause


class Results:
    """Keeps an agent's latest summary and result, and raises the alarms that its runs call for."""

    def __init__(self, agent: str, life: Lifecycle, alarms: Alarms) -> None:
        self._life = life
        self._alarm, self._escalate = partial(alarms.sound, agent), partial(alarms.escalate, agent)
        self.summary = self.result = ""
        self.summary_time: datetime | None = None
        self.result_time: datetime | None = None
        self.latest_run: str | None = None

    def note_summary(self, summary: str) -> None:
        self.summary, self.summary_time = summary, datetime.now(UTC)

    def note_run(self, run: Run, about: Envelope | None = None) -> None:
        """Takes a run that has stopped. An earlier run's end does not replace a later one's."""
        text = _in_words(run)
        if is_latest := self.latest_run in (None, run.id):
            self.result, self.result_time = text, datetime.now(UTC)
        if permit := awaited_permit(run):
            self._alarm(text, about, Cause.of_permit(permit))
        elif run.status != "completed":
            if is_latest:
                self._life.last_error = text
            if run.status != "rejected":
                self._escalate(text, about, f"run of {run.workflow}")


class WaitingRun(NamedTuple):
    """An agent's run that others take onwards, as it was last seen."""

    results: Results
    permit: str
    status: RunStatus


def awaited_permit(run: Run) -> str | None:
    """Returns the id of the approval or the instruction that a run waits for."""
    awaited = run.pending or run.instruction
    return awaited.id if awaited else None


def _in_words(run: Run) -> str:
    if run.pending:
        verdict = run.pending.verdict
        what = listed(verdict.shown(run.pending.asked).actions(), 3)
        text = Text("{what} waits for approval {id}", what=what, id=run.pending.id)
        return joined((text, verdict.tradeoff), ": ")
    if run.instruction:
        return str(run.instruction)
    if run.status != "completed":
        how, why = STATUS_NAMES[run.status], joined(run.reasons[:3], "; ")
        return Text("its {workflow} ended {how}: {why}", workflow=run.workflow, how=how, why=why)
    if not run.steps:
        return Text("its {workflow} completed, and changed nothing", workflow=run.workflow)
    made = counted(len(run.steps), "{count} operation", "{count} operations")
    text = Text("its {workflow} completed in {operations}", workflow=run.workflow, operations=made)
    left = [each.margins[-1] for each in run.verdicts if each.steps and each.margins]
    return joined((text, *left[-1:]), ": ")
