"""Pipelines, Dags and Workflows, and their compilation to LangGraph."""

from eneros_llm.orchestration.enclosing import in_step, refuse_inside_a_step
from eneros_llm.orchestration.flows.base import FlowBase, FlowShape, Result
from eneros_llm.orchestration.flows.dag import Dag, Pipeline
from eneros_llm.orchestration.flows.drafts import Commit
from eneros_llm.orchestration.flows.tasks import as_async_step, as_outcome, task_maker
from eneros_llm.orchestration.flows.team import Team
from eneros_llm.orchestration.flows.workflow import Branch, Condition, Workflow
from eneros_llm.orchestration.graph.nesting import Graph
from eneros_llm.orchestration.graph.results import run_record
from eneros_llm.orchestration.runs.manager import RunManager, flows_by_name
from eneros_llm.orchestration.runs.orchestrator import Orchestrator
from eneros_llm.orchestration.runs.progress import Progress, guarded_progress, observed
from eneros_llm.orchestration.services import SiteServices

__all__ = [
    "Branch",
    "Commit",
    "Condition",
    "Dag",
    "FlowBase",
    "FlowShape",
    "Graph",
    "Orchestrator",
    "Pipeline",
    "Progress",
    "Result",
    "RunManager",
    "SiteServices",
    "Team",
    "Workflow",
    "as_async_step",
    "as_outcome",
    "flows_by_name",
    "guarded_progress",
    "in_step",
    "observed",
    "refuse_inside_a_step",
    "run_record",
    "task_maker",
]
