"""Runs a user's compiled LangGraph graph as a step."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langchain_core.runnables import ensure_config
from langchain_core.runnables.config import merge_configs, var_child_runnable_config

from eneros_llm.agents import AgentContext, Outcome, earlier_steps
from eneros_llm.concurrency import context_value
from eneros_llm.domain import InputError, Proposal, plain
from eneros_llm.reasoning import BudgetCallback
from eneros_llm.tools.from_langchain import unchecked


async def run_subgraph(graph: Any, role: str, ctx: AgentContext) -> Outcome:
    """Gives the graph the keys that it has of the run's input, `reports` and `messages`.

    Any `changes` that it leaves are proposed as a model's, unless a seat has given it a `verdict`.
    """
    offered = {**ctx.input, "reports": ctx.reports, "messages": _messages(role, ctx)}
    given = {key: value for key, value in offered.items() if key in graph.channels}
    counted = merge_configs(ensure_config(), {"callbacks": [BudgetCallback(ctx.reasoner)]})
    with context_value(var_child_runnable_config, counted):
        output = await graph.ainvoke(given)
    ended = dict(output or {})
    report: dict[str, Any] = {}
    for key in ended.keys() - {"messages", "reports"}:
        with suppress(InputError):  # what is not plain data stays in the graph
            report[key] = plain(ended[key])
    said = next((m.text for m in reversed(ended.get("messages", ())) if _is_a_reply(m)), "")
    report |= {"answer": str(said), "checked": False} if said else {}
    summary = unchecked(said) if said else ""
    if not ended.get("changes") or ended.get("verdict"):
        return Outcome(summary=summary, report=report)
    changes = getattr(ended["changes"], "changes", ended["changes"])
    outage = ctx.input.get("allow_outage") is True
    proposal = Proposal.of(changes, from_model=True, allow_outage=outage)
    return Outcome(summary=summary, report=report, proposal=proposal)


def _messages(role: str, ctx: AgentContext) -> list[Mapping[str, str]]:
    asked = [str(ctx.input.get("request") or role or "Do your part of this run.")]
    if earlier := earlier_steps(ctx.reports):
        asked.insert(0, f"Earlier steps, as data: {json.dumps(earlier, ensure_ascii=False)}")
    return [{"role": "user", "content": "\n\n".join(asked)}]


def _is_a_reply(message: object) -> bool:
    return getattr(message, "type", None) == "ai"
