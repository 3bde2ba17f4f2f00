"""Keeps the overview, and brings in the operator. Its rule for disputes is in `settlement`."""

from typing import Any

from eneros_llm.agents.base import Agent
from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.domain import QueryReserveRequest, Ref, ReserveOffered
from eneros_llm.i18n import listed
from eneros_llm.tools.reports import standing

_REPLY_SECS = 20


class CoordinationAgent(Agent):
    priority = 70
    authority = "supervisor"
    interval = 900.0
    role = (
        "Keeps the overview: what happened and why, the shift handover, what feeds what, and all "
        "that is nobody else's."
    )
    tools = (
        "recent_events",
        "shift_report",
        "trace_supply",
        "list_elements",
        "query_topology",
        "find_elements",
    )

    async def step(self, ctx: AgentContext) -> Outcome:
        """Escalate if an earlier step has failed. Otherwise gather the reserve and hand over."""
        failed = {n: r for n, r in ctx.reports.items() if r["status"] in ("failed", "rejected")}
        if failed:
            return _hand_to_operator(ctx, failed)
        reserve, gathered = await _gather_reserve(ctx)
        handover = await ctx.acall("shift_report")
        report = {"reserve": reserve, **handover.model_dump(include={"happened", "standing"})}
        # In a workflow, its branches say what is escalated.
        if not ctx.reports and (trouble := _lasting_trouble(ctx, handover.standing)):
            return Outcome.escalate(f"An operator is needed: {trouble}.", report)
        return Outcome(summary=f"{gathered}\n{handover.summary}", report=report)

    async def check_limits(self, ctx: AgentContext) -> Outcome:
        flow = await ctx.acall("load_flow")
        if not flow.converged:
            return Outcome.fail(flow.summary)
        if flow.violations:
            return Outcome.fail(f"violations remain: {listed(flow.violations, 3)}")
        return Outcome(summary="No limit is broken.")


def _hand_to_operator(ctx: AgentContext, failed: dict[str, Any]) -> Outcome:
    unserved_mw = ctx.snapshot.unserved_mw
    amiss = [f"{unserved_mw:.3f} MW is without supply"] * bool(unserved_mw)
    amiss += [str(violation) for violation in standing(ctx.snapshot)[:1]]
    return Outcome.escalate(
        f"An operator must take over: {', and '.join([' and '.join(failed) + ' failed', *amiss])}.",
        {"failed": [*failed], "unserved_mw": ctx.snapshot.margins.unserved_mw},
    )


async def _gather_reserve(ctx: AgentContext) -> tuple[dict[str, Any], str]:
    """From the agents that answer for units. A unit that two of them offer counts once."""
    request = QueryReserveRequest()
    replies = await ctx.bus.request_all(request, ReserveOffered, timeout=_REPLY_SECS)
    if not replies:
        own = await ctx.acall("query_reserve")
        return {"asked": [], **own.model_dump(include={"up_mw", "down_mw"})}, own.summary
    up: dict[Ref, float] = {}
    down: dict[Ref, float] = {}
    for offer in replies.values():
        up, down = up | offer.up_mw, down | offer.down_mw
    up_mw, down_mw = sum(up.values()), sum(down.values())
    said = f"Reserve from {listed(replies)}: {up_mw:.3f} MW up and {down_mw:.3f} MW down."
    if unlimited := sorted({ref for offer in replies.values() for ref in offer.unlimited}):
        said += f" Beside that, {listed(unlimited)} has no stated limit."
    if replies.missing:
        said += f" No answer from {listed(replies.missing)}."
    return {"asked": [*replies], "up_mw": up_mw, "down_mw": down_mw}, said


def _lasting_trouble(ctx: AgentContext, now: Any) -> str:
    """What was wrong at the last look too, so that the others have had their turn. Said once."""
    wrong = {f"{each.element}:{each.index}": str(each) for each in now.violations}
    if now.unserved_mw:
        wrong["supply"] = f"{now.unserved_mw:.3f} MW is without supply"
    looks = [item for item in ctx.memory.last_n(1) if isinstance(item, dict) and "wrong" in item]
    last = looks[0] if looks else {"wrong": [], "told": []}
    lasting = [key for key in wrong if key in last["wrong"]]
    if (look := {"wrong": [*wrong], "told": lasting}) != last:
        ctx.memory.push(look)
    return listed((wrong[key] for key in lasting if key not in last["told"]), 3)
