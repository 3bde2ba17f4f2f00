"""The tool that studies outages."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from eneros_llm.domain import Ref
from eneros_llm.domain.elements import KIND_NAMES
from eneros_llm.grid import Contingency, Snapshot, with_outage
from eneros_llm.grid.model.power_flow import Flow
from eneros_llm.i18n import Text, joined, listed, term
from eneros_llm.planning.contingencies import OutageResult, list_contingencies
from eneros_llm.planning.remedies.planner import find_remedy
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.builtin.optimisation.corrective import controls_of
from eneros_llm.tools.builtin.optimisation.remedies import RemedyPlan, remedy_plan
from eneros_llm.tools.partition import OUTAGES, OUTAGES_WITHOUT_Q_LIMITS
from eneros_llm.tools.progress import progress
from eneros_llm.tools.reports import Report, listed_with_and

_MOST_NAMED = 3
_MOST_REMEDIES = 50
_REMEDY_EFFORT = 0.3

OutageTable = Literal[
    "line", "trafo", "trafo3w", "impedance", "gen", "sgen", "storage", "shunt", "ext_grid",
    "branch", "transformer", "unit",
]  # fmt: skip


class ContingencyReport(Report):
    secure: bool
    """Every outage has a solution, cuts no load off and breaks no known limit any further."""
    diverged: tuple[str, ...]
    outages: tuple[OutageResult, ...]
    """The most severe first."""
    remedies: dict[str, RemedyPlan] = Field(default_factory=dict)
    """If they were asked for, by the outage's name, the plan that would make it secure."""


@tool
def contingency_analysis(
    ctx: ToolContext,
    outages: list[Ref] | None = None,
    order: Literal[1, 2] = 1,
    enforce_q_limits: bool = True,
    tables: tuple[OutageTable, ...] = (),
    remedies: bool = False,
) -> ContingencyReport:
    """Solve the AC power flow after each outage (N-1), and rank the outages by severity.

    It takes every live line, transformer and generator, or the elements listed in outages and
    those of the tables, such as ["line"]. With order 2 it also takes each pair of them (N-2).
    Generators are held at their reactive limits, unless enforce_q_limits is false. With remedies it
    also plans, for each outage that breaks a limit or has no solution, the moves that guard it.
    """
    grid = ctx.snapshot
    study, intact = (
        (OUTAGES, grid.held) if enforce_q_limits else (OUTAGES_WITHOUT_Q_LIMITS, grid.flow)
    )
    results = study.run(ctx, list_contingencies(grid, outages or [], order, tables))
    results.sort(key=lambda result: result.rank)
    kinds = listed((KIND_NAMES.get(table) or f"`{table}`" for table in tables), 12)
    scope = Text("Outages of each {kinds}.", kinds=kinds) if tables else ""
    said = [
        scope,
        *_findings(grid, results, enforce_q_limits),
        *_caveats(grid, intact, enforce_q_limits),
    ]
    insecure = [result for result in results if remedies and (result.worst or not result.converged)]
    plans = _remedies(ctx, insecure[:_MOST_REMEDIES])
    return ContingencyReport(
        summary=joined([*said, *_describe_remedies(plans, len(insecure))]),
        secure=intact.converged and all(r.converged and not r.is_harmful for r in results),
        diverged=tuple(result.name for result in results if not result.converged),
        outages=tuple(results),
        remedies=plans,
    )


def _remedies(ctx: ToolContext, insecure: list[OutageResult]) -> dict[str, RemedyPlan]:
    if not insecure:
        return {}
    controls, plans = controls_of(ctx), {}
    with progress(Text("Searching for a remedy"), len(insecure)) as advance:
        for result in insecure:
            found = find_remedy(controls, outages=[result.lost], effort=_REMEDY_EFFORT)
            plans[result.name] = remedy_plan(found)
            advance(1)
    return plans


def _describe_remedies(plans: dict[str, RemedyPlan], insecure: int) -> Iterator[Text]:
    if not plans:
        return
    yield Text(
        "Of {n} remedies, each for one outage, {cleared} clear every limit and {eased} ease them.",
        n=len(plans),
        cleared=sum(plan.cleared for plan in plans.values()),
        eased=sum(bool(plan.changes) and not plan.cleared for plan in plans.values()),
    )
    for name, plan in [each for each in plans.items() if each[1].changes][:_MOST_NAMED]:
        moves = listed(plan.changes, 4)
        yield Text("Against the loss of {outage}: {moves}.", outage=name, moves=moves)
    if more := insecure - len(plans):
        yield Text("No remedy was planned for the {n} least severe. List those to get one.", n=more)


def _findings(grid: Snapshot, results: list[OutageResult], q_limits: bool) -> Iterator[Text]:
    diverged = [result.name for result in results if not result.converged]
    yield Text(
        "Of {n} outages, {breaking} break a limit, {cutting} cut load off and {diverged} have no "
        "solution.",
        n=len(results),
        breaking=sum(bool(result.broken_limits) for result in results),
        cutting=sum(result.lost_mw > 0 for result in results),
        diverged=len(diverged),
    )
    if diverged:
        yield Text("There is no solution without {outages}.", outages=listed(diverged, 5))
    yield from map(
        _describe_harm, [r for r in results if r.converged and r.is_harmful][:_MOST_NAMED]
    )
    loaded = [result for result in results if result.max_loading_percent is not None]
    top = max(loaded, key=lambda result: result.max_loading_percent or 0, default=None)
    if top and top.most_loaded:
        yield Text(
            "The highest loading is {percent:.1f} % on {branch}, without {outage}.",
            percent=top.max_loading_percent,
            branch=grid.label(top.most_loaded),
            outage=listed_with_and([*map(grid.label, top.lost)]),
        )
        if q_limits:
            percent = top.max_loading_percent or 0
            yield from _describe_unheld(grid, top.lost, top.most_loaded, percent)
    supplied = [result for result in results if result.min_vm_pu is not None]
    if low := min(supplied, key=lambda result: result.min_vm_pu or 0, default=None):
        yield Text(
            "The lowest voltage is {vm_pu:.4f} pu, without {outage}.",
            vm_pu=low.min_vm_pu,
            outage=listed_with_and([*map(grid.label, low.lost)]),
        )


def _describe_unheld(grid: Snapshot, lost: Contingency, branch: Ref, held: float) -> Iterator[Text]:
    """Gives the loading that `simulate` shows for the same outage, where that is another."""
    limits = grid.network.limits
    row = limits.row_of[branch, "loading_percent"]
    percent = with_outage(grid, lost).flow.readings[row]
    if abs(percent - held) > limits.tolerance[row]:
        yield Text("If generators may pass their reactive limits, it is {x:.1f} %.", x=percent)


def _caveats(grid: Snapshot, intact: Flow, q_limits: bool) -> Iterator[Text]:
    """Describes the grid with no outage, and what was not checked."""
    limits = grid.network.limits
    if not q_limits:
        yield Text("Generators' reactive limits were not held.")
    if grid.flow.failure:
        yield Text("Even with no outage, {failure}.", failure=grid.flow.failure)
    elif intact.failure:
        yield Text(
            "Even with no outage, there is no solution within the generators' reactive limits."
        )
    elif broken := len(limits.outside(intact.readings, limits.lower, limits.upper)):
        yield Text("{n} limits are broken with no outage, and count only if worsened.", n=broken)
    if unrated := len(limits.unrated):
        yield Text("{n} branches are unrated, so their loading is unknown.", n=unrated)


def _describe_harm(result: OutageResult) -> Text:
    harm: object = result.worst
    if result.lost_mw > 0:
        cut = term("outage", "{mw:.3f} MW is cut off", mw=result.lost_mw)
        harm = term("clauses", "{a} and {b}", a=cut, b=harm) if harm else cut
    return Text("Without {outage}, {harm}.", outage=result.name, harm=harm)
