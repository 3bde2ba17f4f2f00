"""The tool that chooses from a priced menu of actions, and the words for its choice."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from eneros_llm.domain import Change, Proposal, Ref, Value, Violation
from eneros_llm.i18n import Text, counted, joined, listed
from eneros_llm.planning.remedies.menu import Action
from eneros_llm.planning.remedies.planner import MenuRemedy, find_remedy
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.builtin.optimisation.corrective import controls_of
from eneros_llm.tools.progress import progress
from eneros_llm.tools.reports import Plan, format_power

_MOST_LISTED = 20


class Taken(Value):
    """An action that a remedy takes, and which of its options, counted from 0."""

    name: str
    option: int
    cost: float


class RemedyPlan(Plan):
    cleared: bool
    """Whether the grid has a solution inside its limits afterwards, and after each outage."""
    solvable: bool
    """Whether it has a solution afterwards with reactive limits held."""
    proven: bool
    """Whether every set that could be better was solved, and is worse or fails the gate."""
    cost: float
    taken: tuple[Taken, ...]
    changes: tuple[Change, ...]
    violations_before: int
    violations_after: int
    violations: tuple[Violation, ...]
    """The first of those that remain."""
    shed_mw: float
    sets_solved: int


@tool
def plan_remedy(
    ctx: ToolContext,
    actions: list[Action] | None = None,
    outages: list[Ref] | None = None,
    max_moves: Annotated[int, Field(ge=0, le=10_000)] | None = None,
    effort: Annotated[float, Field(gt=0, le=100)] = 1,
) -> RemedyPlan:
    """Plan the cheapest discrete actions that clear the violations, now and after the outages.

    It takes at most one option of each action, and at most max_moves actions. With no actions it
    uses the grid's own setpoints, taps and shunts, and sheds nothing. On a grid with no solution
    it finds voltage, shunt and tap moves that give it one. More effort searches longer.
    """
    lost = [(element,) for element in outages or ()]
    with progress(Text("Searching for a remedy"), None) as advance:
        found = find_remedy(
            controls_of(ctx), actions, lost, max_moves=max_moves, effort=effort, advance=advance
        )
    return remedy_plan(found)


def remedy_plan(found: MenuRemedy) -> RemedyPlan:
    changes, is_outage = found.changes, bool(found.shed_mw)
    return RemedyPlan(
        summary=joined([*_describe_choice(found), *_caveats(found)]),
        proposal=Proposal(changes=changes, allow_outage=is_outage, reason=Text("relieve limits")),
        failure=Text("no relief was found") if found.violations and not changes else None,
        cleared=not found.violations,
        solvable=found.after.held.converged,
        proven=found.is_proven,
        cost=found.cost,
        taken=tuple(Taken(name=e.action, option=e.option, cost=e.cost) for e in found.taken),
        changes=changes,
        violations_before=len(found.before),
        violations_after=len(found.violations),
        violations=found.violations[:_MOST_LISTED],
        shed_mw=round(sum(found.shed_mw.values()), 9),
        sets_solved=found.sets_solved,
    )


def _describe_choice(found: MenuRemedy) -> Iterator[Text]:
    if not found.before:
        yield Text("No known limit is broken, so there is nothing to relieve.")
        return
    if found.changes:
        yield _describe_moves(found)
    elif found.is_proven:
        yield Text("No set of actions on the menu is both safe and of help.")
    else:
        yield Text("No safe set of actions that helps was found.")
    if found.violations:
        yield Text("Still broken: {limits}.", limits=listed(found.violations, 3))
    if not found.is_proven:
        yield counted(
            found.sets_solved,
            "It is the best of the {count} set that was solved, and is not proven the best.",
            "It is the best of the {count} sets that were solved, and is not proven the best.",
        )
    elif found.changes and found.violations:
        yield Text("It is proven that no safe set on the menu leaves less broken.")
    elif found.changes:
        yield Text("It is proven the cheapest safe set on the menu.")


def _describe_moves(found: MenuRemedy) -> Text:
    said = {"moves": listed(found.changes, 10), "cost": f"{found.cost:,.6g}"}
    first = found.before[0]
    if first.rule == "solvable" and found.after.held.converged:
        return Text("To give the grid a solution, at a cost of {cost}: {moves}.", **said)
    if found.violations:
        return Text(
            "To ease what is broken ({limit}), at a cost of {cost}: {moves}.", limit=first, **said
        )
    return Text(
        "To clear what is broken ({limit}), at a cost of {cost}: {moves}.", limit=first, **said
    )


def _caveats(found: MenuRemedy) -> Iterator[Text]:
    if found.shed_mw:
        size, loads = format_power(sum(found.shed_mw.values())), listed(found.shed_mw, 4)
        yield Text("It sheds {size} ({loads}), which needs approval.", size=size, loads=loads)
    if found.cut_off_mw:
        outages = listed((listed(lost) for lost in found.cut_off_mw), 3)
        yield Text("The loss of {outages} still cuts load off.", outages=outages)
    if found.refusal:
        yield Text("A better set is ruled out: {why}.", why=found.refusal)
    if found.left_out:
        yield Text(
            "Options that the gate would refuse were left out: {why}.",
            why=listed(dict.fromkeys(found.left_out), 2),
        )
