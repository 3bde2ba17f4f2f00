"""The agent that keeps the overview, and brings in the operator."""

from typing import Any

from eneros_llm.agents.base import Agent
from eneros_llm.agents.builtin.common import failed_steps
from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.domain import QueryReserveRequest, ReserveOffered
from eneros_llm.i18n import Text, listed
from eneros_llm.tools.reports import listed_with_and, violations_of

_REPLY_SECS = 20


class CoordinationAgent(Agent):
    """The agent that writes the shift handover, and escalates what the others cannot mend."""

    priority = 70
    authority = "supervisor"
    interval = 900.0
    role = Text(
        "Keeps the overview: what happened and why, the shift handover, what feeds what, and all "
        "that is nobody else's."
    )
    tools = (
        "recent_events",
        "start_workflow",
        "shift_report",
        "trace_supply",
        "query_topology",
    )

    async def step(self, ctx: AgentContext) -> Outcome:
        """Escalate if an earlier step has failed. Otherwise gather the reserve and hand over."""
        if failed := failed_steps(ctx):
            return _hand_to_operator(ctx, failed)
        reserve, gathered = await _gather_reserve(ctx)
        handover = await ctx.acall("shift_report")
        report = {"reserve": reserve, **handover.model_dump(include={"happened", "standing"})}
        # In a workflow, its branches say what is escalated.
        if not ctx.reports and (trouble := _persistent_problems(ctx, handover.standing)):
            return Outcome.escalate(Text("An operator is needed: {why}.", why=trouble), report)
        return Outcome(summary=gathered + "\n" + handover.summary, report=report)

    async def check_limits(self, ctx: AgentContext) -> Outcome:
        flow = await ctx.acall("load_flow")
        if not flow.converged:
            return Outcome.fail(flow.summary)
        if flow.violations:
            return Outcome.fail(Text("violations remain: {some}", some=listed(flow.violations, 3)))
        return Outcome(summary=Text("No limit is broken."))


def _hand_to_operator(ctx: AgentContext, failed: list[str]) -> Outcome:
    grid = ctx.snapshot
    why = Text("{steps} failed", steps=listed_with_and(failed))
    amiss = [_without_supply(grid.unserved_mw)] * bool(grid.unserved_mw)
    for other in (*amiss, *violations_of(grid)[:1]):
        why = Text("{one}, and {other}", one=why, other=other)
    report = {"failed": failed, "unserved_mw": grid.margins.unserved_mw}
    return Outcome.escalate(Text("An operator must take over: {why}.", why=why), report)


def _without_supply(mw: float) -> Text:
    return Text("{mw:.3f} MW is without supply", mw=mw)


async def _gather_reserve(ctx: AgentContext) -> tuple[dict[str, Any], str]:
    """Asks the agents that answer for units. A unit that two of them offer counts once."""
    replies = await ctx.bus.request_all(QueryReserveRequest(), ReserveOffered, timeout=_REPLY_SECS)
    if not replies:
        own = await ctx.acall("query_reserve")
        return {"asked": [], **own.model_dump(include={"up_mw", "down_mw"})}, own.summary
    up = {unit: mw for offer in replies.values() for unit, mw in offer.up_mw.items()}
    down = {unit: mw for offer in replies.values() for unit, mw in offer.down_mw.items()}
    up_mw, down_mw = sum(up.values()), sum(down.values())
    said = Text(
        "Reserve from {agents}: {up_mw:.3f} MW up and {down_mw:.3f} MW down.",
        agents=listed(replies),
        up_mw=up_mw,
        down_mw=down_mw,
    )
    if unlimited := sorted({ref for offer in replies.values() for ref in offer.unlimited}):
        said += " " + Text("Beside that, {units} has no stated limit.", units=listed(unlimited))
    if replies.missing:
        said += " " + Text("No answer from {agents}.", agents=listed(replies.missing))
    return {"asked": [*replies], "up_mw": up_mw, "down_mw": down_mw}, said


def _persistent_problems(ctx: AgentContext, now: Any) -> str:
    """Tells, once, what was wrong at the last look too, when the others have had their turn."""
    wrong = {f"{each.element}:{each.index}": str(each) for each in now.violations}
    if now.unserved_mw:
        wrong["supply"] = _without_supply(now.unserved_mw)
    looks = [item for item in ctx.memory.last_n(1) if isinstance(item, dict) and "wrong" in item]
    last = looks[0] if looks else {"wrong": [], "told": []}
    lasting = [key for key in wrong if key in last["wrong"]]
    if (look := {"wrong": [*wrong], "told": lasting}) != last:
        ctx.memory.push(look)
    return listed((wrong[key] for key in lasting if key not in last["told"]), 3)
