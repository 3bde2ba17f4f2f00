"""All that a tool may see."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, Self

from eneros_llm.concurrency import Clock, lazy, on_worker, run_brief_sync
from eneros_llm.config import Settings
from eneros_llm.domain import AuditEntry, Changes, Pending, Proposal, Proposer, checked
from eneros_llm.gate.judge import check_names
from eneros_llm.grid import Snapshot, require_effect
from eneros_llm.memory import AgentMemory, Memory
from eneros_llm.messaging import StudyQueue
from eneros_llm.quotas import Meter
from eneros_llm.tools.registry import Toolbox
from eneros_llm.tools.reports import FlowReport, flow_report

AUDIT_ENTRIES = 2000
"""A tool sees this many of the latest audit entries."""


@dataclass(frozen=True)
class ToolServices:
    """The parts of a site that all of its contexts draw on."""

    settings: Settings
    tools: Toolbox
    memory: Memory
    meter: Meter
    clock: Clock
    snapshot: Callable[[], Snapshot]
    audit: Callable[[], list[AuditEntry]]
    pending: Callable[[], list[Pending]]
    studies: StudyQueue | None
    workflows: Callable[[], tuple[str, ...]]


class ToolContext:
    """What a tool is given: the grid, the settings and other tools. It cannot change the grid."""

    def __init__(self, services: ToolServices) -> None:
        self._services = services

    @lazy
    def snapshot(self) -> Snapshot:
        """The grid as it was when this was first read."""
        return run_brief_sync(self._services.snapshot)

    @property
    def settings(self) -> Settings:
        return self._services.settings

    @property
    def now(self) -> datetime:
        """The site's time."""
        return self._services.clock.now()

    @property
    def plant_time(self) -> datetime:
        """Under replay, the time whose loads the grid has. Otherwise `now`."""
        return self.snapshot.status.time or self.now

    @property
    def tools(self) -> Toolbox:
        return self._services.tools

    @lazy
    def memory(self) -> Memory | AgentMemory:
        return self._services.memory

    def audit(self) -> list[AuditEntry]:
        """The latest audit entries on what was asked and done, oldest first."""
        return run_brief_sync(self._services.audit)

    def pending(self) -> list[Pending]:
        """The proposals that wait for approval."""
        return self._services.pending()

    @property
    def workflows(self) -> tuple[str, ...]:
        """The names of the site's workflows that need no input, which chat can start."""
        return self._services.workflows()

    @property
    def studies(self) -> StudyQueue | None:
        """The queue on which a cluster's workers share large studies."""
        return self._services.studies

    @checked
    def simulate(self, changes: Changes | Proposal) -> FlowReport:
        """Return what `load_flow` would say after some changes or a proposal. No rule is applied.

        Raises:
            InputError: A change names what the grid lacks, or a power whose scaling is 0.
        """
        proposal = Proposal.of(changes)
        check_names(self.snapshot, proposal)
        require_effect(self.snapshot, proposal.changes)
        return flow_report(self.snapshot.apply(proposal.changes))

    @checked
    def call(self, name: str, /, **arguments: Any) -> Any:
        """Call the tool of that name on the same snapshot, and give its result.

        Raises:
            InputError: No tool has that name, or the arguments do not fit it.
            ToolError: The tool's own code failed.
        """
        return self.tools[name](self, **arguments)

    @checked
    async def acall(self, name: str, /, **arguments: Any) -> Any:
        """Do as `call` does, in a coroutine, so that several calls can be awaited together."""
        return await on_worker(partial(self.call, name, **arguments))

    def at(self, snapshot: Snapshot) -> Self:
        """Return the same context with another snapshot, such as a simulated one."""
        twin = copy.copy(self)
        vars(twin)["snapshot"] = snapshot
        return twin

    def count_call(self, by: Proposer | None = None) -> None:
        """Count a tool call against the quotas."""
        is_emergency = bool(by and by.authority == "emergency" and by.origin == "rule")
        self._services.meter.count_tool_call(by.name if by else None, is_emergency=is_emergency)
