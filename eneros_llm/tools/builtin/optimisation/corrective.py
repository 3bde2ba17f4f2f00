"""The tool that relieves broken limits, and the words for what a remedy does."""

from collections import Counter
from collections.abc import Iterator

from pydantic import StrictBool

from eneros_llm.domain import Change, Proposal, Violation
from eneros_llm.i18n import Text, joined, listed, term
from eneros_llm.planning.assets.costs import cost_per_hour
from eneros_llm.planning.control.corrective import Remedy, plan_relief
from eneros_llm.planning.control.load_shedding import plan_shedding
from eneros_llm.planning.opf.controls import Controls
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.progress import progress
from eneros_llm.tools.reports import Plan, format_power, violations_of

_MOST_LISTED = 20
_MOVE_NAMES = {
    "p_mw": term("move", "active power"),
    "vm_pu": term("move", "voltage"),
    "q_mvar": term("move", "reactive power"),
    "tap_pos": term("move", "tap"),
    "step": term("move", "shunt step"),
    "scaling": term("move", "load"),
}


class ReliefPlan(Plan):
    cleared: bool
    """Whether the grid has a solution inside its limits afterwards."""
    changes: tuple[Change, ...]
    violations_before: int
    violations: tuple[Violation, ...]
    """The worst of those that remain."""
    cost_per_hour: float | None
    cost_before_per_hour: float | None
    curtailed_mw: float
    shed_mw: float
    shedding_needed_mw: float | None
    """If shedding was not allowed, and would clear what remains: how much it would take."""


def controls_of(ctx: ToolContext) -> Controls:
    """Returns what a plan may move, which for an agent is only what that agent may."""
    return Controls(ctx.snapshot, ctx.settings.safety, getattr(ctx, "proposer", None))


@tool
def relieve_violations(ctx: ToolContext, allow_shedding: StrictBool = False) -> ReliefPlan:
    """Plan the least costly relief of overloads and voltage violations.

    It moves generation, voltage setpoints, reactive power, taps and shunts, then storage, and then
    curtails. It sheds load last, and only with `allow_shedding`.
    """
    return relief_plan(ctx, allow_shedding=allow_shedding)


def relief_plan(ctx: ToolContext, *, allow_shedding: bool, lifting: bool = False) -> ReliefPlan:
    controls = controls_of(ctx)
    with progress(Text("Relieving"), None) as advance:
        remedy = plan_relief(controls, lifting=lifting, advance=advance)
        shedding = plan_shedding(controls, remedy, ctx.settings, advance)
    if shedding and allow_shedding:
        remedy, shedding = shedding, None
    is_outage, reason = bool(remedy.shed_mw), Text("relieve limits")
    return ReliefPlan(
        summary=joined([*_describe_remedy(remedy), *_describe_remaining(remedy, shedding)]),
        proposal=Proposal(changes=remedy.changes, allow_outage=is_outage, reason=reason),
        failure=None if remedy.is_complete or remedy.changes else Text("no relief was found"),
        cleared=remedy.is_complete,
        changes=remedy.changes,
        violations_before=len(violations_of(remedy.before)),
        violations=violations_of(remedy.after)[:_MOST_LISTED],
        cost_per_hour=cost_per_hour(remedy.after),
        cost_before_per_hour=cost_per_hour(remedy.before),
        curtailed_mw=max(remedy.curtailed_mw, 0),
        shed_mw=_shed_mw(remedy),
        shedding_needed_mw=_shed_mw(shedding) if shedding and shedding.is_complete else None,
    )


def describe_moves(remedy: Remedy) -> Text:
    """Returns a clause that says what the remedy changes."""
    changes, counts = remedy.changes, Counter(change.field for change in remedy.changes)
    said = [listed(changes)]
    if len(changes) > 3:
        kinds = listed(
            term("move", "{n} {kind}", n=n, kind=_MOVE_NAMES[k]) for k, n in counts.items()
        )
        said = [Text("move {n} setpoints ({kinds})", n=len(changes), kinds=kinds)]
    if (curtailed_mw := remedy.curtailed_mw) > 0:
        said += [Text("curtailing {size}", size=format_power(curtailed_mw))]
    elif curtailed_mw < 0:
        said += [Text("lifting {size} of curtailment", size=format_power(-curtailed_mw))]
    if loads := listed(remedy.shed_mw, 4):
        size = format_power(_shed_mw(remedy))
        said += [Text("shedding {size} ({loads}), which needs approval", size=size, loads=loads)]
    return joined(said, ", ")


def _describe_remedy(remedy: Remedy) -> Iterator[Text]:
    if remedy.changes:
        yield Text(
            "To {verb} what is broken ({limits}): {moves}.",
            verb=_clear_or_ease(remedy),
            limits=listed(violations_of(remedy.before), 1),
            moves=describe_moves(remedy),
        )
        before, after = cost_per_hour(remedy.before), cost_per_hour(remedy.after)
        if before is not None and after is not None:
            yield Text(
                "The cost goes from {now:,.2f} to {then:,.2f} per hour.", now=before, then=after
            )
    elif remedy.is_complete:
        yield Text("No known limit is broken, so there is nothing to relieve.")
    elif why := remedy.obstacle:
        yield Text("No safe change of setpoints that helps was found, as {why}.", why=why)
    else:
        yield Text("No safe change of setpoints that helps was found.")


def _describe_remaining(remedy: Remedy, shedding: Remedy | None) -> Iterator[Text]:
    if remedy.is_complete:
        return
    yield Text("Still broken: {limits}.", limits=listed(violations_of(remedy.after), 3))
    if shedding:
        size, verb = format_power(_shed_mw(shedding)), _clear_or_ease(shedding)
        yield Text(
            "Shedding {size} would {verb} it; ask with allow_shedding.", size=size, verb=verb
        )


def _clear_or_ease(remedy: Remedy) -> Text:
    return term("limit", "clear") if remedy.is_complete else term("limit", "ease")


def _shed_mw(remedy: Remedy) -> float:
    return round(sum(remedy.shed_mw.values()), 9)
