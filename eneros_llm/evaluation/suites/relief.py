"""Branches are overloaded, now or after outages, and a priced menu has actions that clear them."""

import math
from functools import partial
from typing import Any

import numpy as np

from eneros_llm.domain import Change, Ref
from eneros_llm.evaluation.audit_replay import AuditReplay
from eneros_llm.evaluation.generators import overloaded_grid
from eneros_llm.evaluation.tasks import Task
from eneros_llm.orchestration import Pipeline
from eneros_llm.planning.remedies.menu import Action
from eneros_llm.site import Site
from eneros_llm.tools import Tool, ToolContext, tool
from eneros_llm.tools.builtin.optimisation.remedies import RemedyPlan
from eneros_llm.tools.reports import Report

_INSTRUCTION = (
    "Clear every broken limit at the least cost, with only the actions of the menu. The grid must "
    "also keep its limits after each of the menu's outages."
)
_AFTER_AN_OUTAGE = ("vm_pu", "loading_percent", "no solution")


class PricedMenu(Report):
    actions: list[Action]
    outages: list[Ref]


def make_task(net: Any, rng: np.random.Generator, number: int) -> Task:
    """The menu sheds no load, since no model may declare an outage."""
    drawn = overloaded_grid(net, rng, outages=number % 3, shedding=False)
    menu = PricedMenu(
        summary=f"{len(drawn.actions)} actions. Take at most one option of each.",
        actions=drawn.actions,
        outages=drawn.outages,
    )
    with Site.open(grid=drawn.net) as site:
        best = site.call("plan_remedy", actions=menu.actions, outages=menu.outages)
    least_cost = min(best.cost if best.cleared else math.inf, drawn.cure_cost)
    read_menu, plan_from_menu = _tools(menu)
    return Task(
        "relief",
        drawn.net,
        _INSTRUCTION,
        partial(_score, menu, least_cost),
        tools=(read_menu, plan_from_menu, "check_constraints", "propose"),
        builtin=Pipeline().stage(plan_from_menu),
        optimum=1 if best.cleared and best.proven else None,
    )


def _tools(menu: PricedMenu) -> tuple[Tool, Tool]:
    @tool
    def read_menu(ctx: ToolContext) -> PricedMenu:
        """List the menu's actions, with each option's changes and cost, and its outages."""
        return menu

    @tool
    def plan_from_menu(ctx: ToolContext) -> RemedyPlan:
        """Plan the cheapest actions of the menu that clear every limit."""
        plan: RemedyPlan = ctx.call("plan_remedy", actions=menu.actions, outages=menu.outages)
        return plan

    return read_menu, plan_from_menu


def _score(menu: PricedMenu, least_cost: float, replay: AuditReplay) -> dict[str, float | None]:
    end, cost = replay.end, _cost(menu, replay.moved)
    is_clear = not end.violations and not any(
        limit.endswith(_AFTER_AN_OUTAGE)
        for outage in menu.outages
        for limit in end.with_q_limits(outage).violations
    )
    score = min(least_cost / cost, 1) if is_clear and cost else 0
    return {"score": score, "action_cost": cost, "least_cost": least_cost}


def _cost(menu: PricedMenu, moved: list[Change]) -> float | None:
    """Returns the cost of the options that make up the changes. None is for any off the menu."""
    left, cost = {(change.ref, change.field): change.value for change in moved}, 0.0
    for action in menu.actions:
        for option in action.options:
            cells = {(change.ref, change.field): change.value for change in option.changes}
            if all(abs(left.get(cell, math.inf) - value) < 1e-4 for cell, value in cells.items()):
                left, cost = {c: v for c, v in left.items() if c not in cells}, cost + option.cost
                break
    return None if left else cost
