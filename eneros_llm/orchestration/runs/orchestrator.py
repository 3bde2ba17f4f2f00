"""`Orchestrator` compiles a flow for a site, and runs it."""

from collections.abc import Mapping
from typing import Any, Protocol

from eneros_llm.concurrency import run_in_thread
from eneros_llm.domain import Run, checked
from eneros_llm.orchestration.flows.base import FlowBase
from eneros_llm.orchestration.runs.manager import RunManager
from eneros_llm.orchestration.runs.progress import Progress


class _Site(Protocol):
    """What an orchestrator needs of `Site`, which lies in a higher layer."""

    internals: Any


class Orchestrator:
    """Compiles a Pipeline, Dag or Workflow for a site. `graph` is the LangGraph graph.

    Args:
        flow: The flow, or the name of one of the site's workflows.
        site: The site that it runs on.

    Raises:
        InputError: The flow is empty or unknown, or names a tool that the site lacks.
    """

    @checked
    def __init__(self, flow: str | FlowBase, site: _Site) -> None:
        runs: RunManager = site.internals.runs
        self._runner = runs.runner(flow)
        self.graph = self._runner.graph

    @checked
    def run(
        self,
        input: Mapping[str, Any] | None = None,
        *,
        approve: bool = False,
        progress: Progress | None = None,
    ) -> Run:
        """Run until the end, or until an approval is needed and `approve` does not give it.

        Args:
            input: What `ctx.input` holds, and the scenario for the plant, such as `fault`.
            approve: Whether to answer each approval with yes.
            progress: Is called with each message of the run.

        Raises:
            InputError: The input does not fit the flow or the grid.
        """
        return self._runner.start({} if input is None else input, approve, progress)

    @checked
    async def arun(
        self,
        input: Mapping[str, Any] | None = None,
        *,
        approve: bool = False,
        progress: Progress | None = None,
    ) -> Run:
        """`run` as a coroutine, whose agents step on the caller's loop."""
        return await run_in_thread(lambda: self.run(input, approve=approve, progress=progress))
