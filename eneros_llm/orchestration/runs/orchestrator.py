"""The public face of a compiled flow."""

from collections.abc import Mapping
from typing import Any, Protocol

from eneros_llm.domain import Run, checked
from eneros_llm.orchestration.event_loop import off_loop
from eneros_llm.orchestration.flows.base import FlowBase
from eneros_llm.orchestration.runs.manager import RunManager
from eneros_llm.orchestration.runs.progress import Progress


class _Site(Protocol):
    """`Site` lies in a higher layer."""

    _runs: RunManager


class Orchestrator:
    """Compiles a Pipeline, Dag or Workflow for a site. `graph` is the LangGraph graph."""

    @checked
    def __init__(self, flow: str | FlowBase, site: _Site) -> None:
        self._runner = site._runs.runner(flow)
        self.graph = self._runner.graph

    @checked
    def run(
        self,
        input: Mapping[str, Any] | None = None,
        *,
        approve: bool = False,
        progress: Progress | None = None,
    ) -> Run:
        """Run until the end, or until an approval is needed and `approve` does not give it."""
        return self._runner.start({} if input is None else input, approve, progress)

    @checked
    async def arun(
        self,
        input: Mapping[str, Any] | None = None,
        *,
        approve: bool = False,
        progress: Progress | None = None,
    ) -> Run:
        return await off_loop(lambda: self.run(input, approve=approve, progress=progress))
