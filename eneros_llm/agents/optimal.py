"""Judges the state of the grid."""

from eneros_llm.agents.base import Agent
from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.domain import listed
from eneros_llm.pacing import on_worker
from eneros_llm.planning import explain_outages
from eneros_llm.tools import flow_report


class OptimalAgent(Agent):
    priority = 60
    authority = "operator"
    role = "Knows the grid's state: flows, voltages, limits, what-if studies, setpoints and taps."
    tools = (
        "load_flow",
        "check_constraints",
        "element_state",
        "find_extreme",
        "loaded_above",
        "grid_totals",
        "what_if_operate",
        "what_if_transfer",
        "what_if_set",
        "what_if_demand",
        "set_value",
        "contingency_analysis",
        "reconfigure",
    )

    async def step(self, ctx: AgentContext) -> Outcome:
        """Solve the grid afresh, and say who is without supply and why."""
        grid = await on_worker(ctx.snapshot.solved_afresh)
        flow = flow_report(grid)
        limits = (report.get("limited_by") for report in ctx.reports.values())
        outages = explain_outages(grid, next(filter(None, limits), None))
        report = {**flow.model_dump(mode="json", exclude={"summary"}), "outages": outages}
        if not flow.converged:
            return Outcome.fail(flow.summary, report)
        lines = [flow.summary]
        lines += [f"{o.mw:.3f} MW is off ({listed(o.loads, 5)}): {o.why}." for o in outages]
        lines += [f"{violation}." for violation in flow.violations[:5]]
        left = [f"{flow.unserved_mw:.3f} MW is still without supply"] if outages else []
        left += [f"still broken: {listed(flow.violations, 3)}"] if flow.violations else []
        return Outcome(summary="\n".join(lines), report=report, reason="; ".join(left))
