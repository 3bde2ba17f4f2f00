"""The built-in graphs."""

from eneros_llm.workflows.act import act
from eneros_llm.workflows.fdir import fdir

__all__ = ["BUILT_IN_WORKFLOWS"]

BUILT_IN_WORKFLOWS = (fdir, act)
