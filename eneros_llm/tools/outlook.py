"""The hours ahead and the hours behind, for the tools that plan over time."""

from datetime import timedelta

from eneros_llm.planning.outlook import Outlook
from eneros_llm.tools.context import ToolContext


def ahead(ctx: ToolContext, hours: float) -> Outlook:
    return Outlook.flat(ctx.snapshot, ctx.plant_time, hours)


def behind(ctx: ToolContext, hours: float) -> Outlook:
    return Outlook.flat(ctx.snapshot, ctx.plant_time - timedelta(hours=max(hours - 1, 0)), hours)
