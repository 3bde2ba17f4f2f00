"""Pipelines, Dags and Workflows, and their compilation to LangGraph."""

from eneros_llm.orchestration.event_loop import (
    callers_loop,
    in_step,
    off_loop,
    refuse_inside_a_step,
)
from eneros_llm.orchestration.flows.base import FlowBase, FlowShape, Result
from eneros_llm.orchestration.flows.dag import Dag, Pipeline
from eneros_llm.orchestration.flows.tasks import as_outcome, performing, task_maker
from eneros_llm.orchestration.flows.workflow import Branch, Condition, Workflow
from eneros_llm.orchestration.graph.nesting import Graph
from eneros_llm.orchestration.runs.manager import RunManager, by_name
from eneros_llm.orchestration.runs.orchestrator import Orchestrator
from eneros_llm.orchestration.runs.progress import Progress, harmless
from eneros_llm.orchestration.services import SiteServices

__all__ = [
    "Branch",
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
    "Workflow",
    "as_outcome",
    "by_name",
    "callers_loop",
    "harmless",
    "in_step",
    "off_loop",
    "performing",
    "refuse_inside_a_step",
    "task_maker",
]
