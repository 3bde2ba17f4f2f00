"""The built-in graphs."""

from eneros_llm.workflows.act import act
from eneros_llm.workflows.chat import Chat
from eneros_llm.workflows.fdir import fdir

__all__ = ["BUILT_IN_WORKFLOWS", "Chat"]

BUILT_IN_WORKFLOWS = (fdir, act)
