"""Scores teams on reproducible tasks."""

from eneros_llm.evaluation.audit_replay import AuditReplay
from eneros_llm.evaluation.evaluating import evaluate
from eneros_llm.evaluation.table import summarise
from eneros_llm.evaluation.tasks import Task

__all__ = ["AuditReplay", "Task", "evaluate", "summarise"]
