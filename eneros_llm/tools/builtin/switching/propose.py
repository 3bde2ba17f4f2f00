"""The tool by which a model proposes changes of its own making."""

from eneros_llm.domain import Change, Proposal
from eneros_llm.gate.judge import check_names
from eneros_llm.i18n import Text, listed
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.reports import Plan


@tool
def propose(ctx: ToolContext, changes: list[Change], reason: str = "") -> Plan:
    """Propose changes to the safety gate, in order. Each sets one field of one element."""
    check_names(ctx.snapshot, proposal := Proposal.of(changes, reason=reason))
    return Plan(summary=Text("Proposed: {what}.", what=listed(changes)), proposal=proposal)
