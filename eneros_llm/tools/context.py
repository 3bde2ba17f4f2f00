"""All that a tool may see."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from eneros_llm.concurrency import Clock, lazy, on_worker, waited_aside
from eneros_llm.config import Settings
from eneros_llm.domain import AuditEntry, Changes, Pending, Proposal, Proposer, checked
from eneros_llm.gate.judge import check_names
from eneros_llm.grid import Snapshot, require_effect
from eneros_llm.memory import AgentMemory, Memory
from eneros_llm.messaging import StudyQueue
from eneros_llm.quotas import Meter
from eneros_llm.tools.reports import FlowReport, flow_report

if TYPE_CHECKING:
    from eneros_llm.tools.registry import Toolbox

AUDIT_ENTRIES = 2000
"""How far back a tool sees."""


@dataclass(frozen=True)
class ToolServices:
    """What all of a site's contexts draw on."""

    settings: Settings
    tools: "Toolbox"
    memory: Memory
    meter: Meter
    clock: Clock
    snapshot: Callable[[], Snapshot]
    audit: Callable[[], list[AuditEntry]]
    pending: Callable[[], list[Pending]]
    studies: StudyQueue | None


class ToolContext:
    """Nothing on it can change the grid."""

    def __init__(self, services: ToolServices) -> None:
        self._services = services

    @lazy
    def snapshot(self) -> Snapshot:
        """The grid as it was when this was first read."""
        return waited_aside(self._services.snapshot)

    @property
    def settings(self) -> Settings:
        return self._services.settings

    @property
    def now(self) -> datetime:
        """The site's time."""
        return self._services.clock.now()

    @property
    def plant_time(self) -> datetime:
        """Under replay, the moment that the loads are those of. Otherwise `now`."""
        return self.snapshot.status.time or self.now

    @property
    def tools(self) -> "Toolbox":
        return self._services.tools

    @lazy
    def memory(self) -> Memory | AgentMemory:
        return self._services.memory

    def audit(self) -> list[AuditEntry]:
        """The latest entries on what was asked and done, oldest first."""
        return waited_aside(self._services.audit)

    @checked
    def simulate(self, changes: Changes | Proposal) -> FlowReport:
        """What `load_flow` would say after the changes. No rule is applied.

        A power that a scaling of 0 would keep from flowing raises an InputError.
        """
        proposal = Proposal.of(changes)
        check_names(self.snapshot, proposal)
        require_effect(self.snapshot, proposal.changes)
        return flow_report(self.snapshot.apply(proposal.changes))

    @checked
    def call(self, name: str, /, **arguments: Any) -> Any:
        return self.tools[name](self, **arguments)

    @checked
    async def acall(self, name: str, /, **arguments: Any) -> Any:
        """`call` as a coroutine, so that several can be awaited together."""
        return await on_worker(partial(self.call, name, **arguments))

    def _at(self, snapshot: Snapshot) -> Self:
        twin = copy.copy(self)
        vars(twin)["snapshot"] = snapshot
        return twin

    def _count_call(self, by: Proposer | None = None) -> None:
        is_emergency = bool(by and by.authority == "emergency" and by.origin == "rule")
        self._services.meter.count_tool_call(by.name if by else None, is_emergency=is_emergency)
