"""Pipelines, Dags and Workflows, and their compilation to LangGraph."""

from eneros_llm.orchestration.dag import Dag, Pipeline
from eneros_llm.orchestration.desk import Desk, by_name
from eneros_llm.orchestration.host import Host
from eneros_llm.orchestration.layout import Flow, Layout, Result
from eneros_llm.orchestration.listeners import Progress, harmless
from eneros_llm.orchestration.loop import callers_loop, in_step, off_loop, refuse_inside_a_step
from eneros_llm.orchestration.nesting import Graph
from eneros_llm.orchestration.orchestrator import Orchestrator
from eneros_llm.orchestration.proposals import ProposalFlow
from eneros_llm.orchestration.runner import Runner
from eneros_llm.orchestration.tasks import Perform, as_outcome, performing, task_maker
from eneros_llm.orchestration.workflow import Branch, Condition, Workflow

__all__ = [
    "Branch",
    "Condition",
    "Dag",
    "Desk",
    "Flow",
    "Graph",
    "Host",
    "Layout",
    "Orchestrator",
    "Perform",
    "Pipeline",
    "Progress",
    "ProposalFlow",
    "Result",
    "Runner",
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
