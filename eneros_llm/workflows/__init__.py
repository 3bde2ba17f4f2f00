"""The built-in graphs."""

from eneros_llm.config import Settings
from eneros_llm.orchestration import FlowBase
from eneros_llm.workflows.act import act
from eneros_llm.workflows.chat import Chat, TeamChat
from eneros_llm.workflows.fdir import fdir
from eneros_llm.workflows.operations import operations
from eneros_llm.workflows.recover import recover

__all__ = ["Chat", "TeamChat", "built_in_workflows"]


def built_in_workflows(settings: Settings) -> list[FlowBase]:
    return [fdir(), recover(), operations(settings), act()]
