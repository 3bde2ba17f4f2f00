"""Routes a team's tasks: to the member that is asked, and back to the one that waits."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from eneros_llm.agents import Specialist
from eneros_llm.domain import Delegation
from eneros_llm.orchestration.flows.tasks import Task
from eneros_llm.orchestration.graph.state import GraphState, StepState, public_reports

_REPORT_CHARACTERS = 4000
_TOLD = ("status", "summary", "reasons", "verdict", "reply", "structured_response")


@dataclass(frozen=True)
class Teamwork:
    """The steps of one team. A member that waits for a result cannot itself be asked."""

    lead: str
    tasks: Mapping[str, Task]
    """Each member's task, by its step's name."""

    def targets(self, step: str) -> list[str]:
        """Returns the members to whom the step can pass, to ask or to answer."""
        if step == self.lead:
            return [each for each in self.tasks if each != step]
        others = (each for each in self.tasks if each not in (step, self.lead))
        return [self.lead, *(o for o in others if self._can_ask(step, o) or self._can_ask(o, step))]

    def next_step(self, state: GraphState, step: str) -> str | None:
        """Returns the member that goes next, or None if the team's work is done."""
        if asked := _lane(state, step).get("delegation"):
            return self._step_of(asked["to"])
        return self._caller(state, step)

    def may_ask(self, state: GraphState, step: str, agent: str) -> bool:
        wanted = self._step_of(agent)
        return wanted in self.targets(step) and not _lane(state, str(wanted)).get("delegation")

    def step_info(self, state: GraphState, step: str) -> dict[str, Any]:
        """Returns the fields of the step's `StepInfo` that its team gives."""
        free = {
            task.proposer.name: Specialist(task.role, task.subscribes)
            for task in self.tasks.values()
            if self.may_ask(state, step, task.proposer.name)
        }
        info: dict[str, Any] = {"is_in_team": True, "teammates": free}
        if step == self.lead:
            info["specialists"] = free
        if caller := self._caller(state, step):
            info["task"] = Delegation(**(_lane(state, caller)["delegation"] or {}))
        if asked := _lane(state, step).get("delegation"):
            info["result"] = self._result(state, asked["to"])
        return info

    def _result(self, state: GraphState, agent: str) -> dict[str, Any]:
        report = public_reports(state)[str(self._step_of(agent))]
        result = {"agent": agent, **{key: report[key] for key in _TOLD if key in report}}
        rest = {k: v for k, v in report.items() if k not in _TOLD and not k.endswith("_zh")}
        if rest and "answer" not in rest:  # a rule's findings are in its report
            result["report"] = json.dumps(rest, ensure_ascii=False)[:_REPORT_CHARACTERS]
        return result

    def _caller(self, state: GraphState, step: str) -> str | None:
        name = self.tasks[step].proposer.name
        asking = ((each, _lane(state, each).get("delegation") or {}) for each in self.tasks)
        return next((each for each, asked in asking if asked.get("to") == name), None)

    def _step_of(self, agent: str) -> str | None:
        return next((s for s, task in self.tasks.items() if task.proposer.name == agent), None)

    def _can_ask(self, step: str, other: str) -> bool:
        heard = self.tasks[other].subscribes
        return any(issubclass(kind, heard) for kind in self.tasks[step].requests)


def _lane(state: GraphState, step: str) -> StepState:
    return state.get("lanes", {}).get(step, StepState())
