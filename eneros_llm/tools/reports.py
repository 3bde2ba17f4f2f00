"""Results and wording that tools share."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from pydantic import field_validator

from eneros_llm.domain import Bilingual, Margins, Proposal, Ref, ScaledChange, Sentence, Violation
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Language, Text, as_sentence, counted, joined, listed, render, term
from eneros_llm.planning.assets.units import Unit, assumed_costs
from eneros_llm.planning.scenarios import Scenario, describe_scenario
from eneros_llm.planning.scheduling.model.problem import Problem
from eneros_llm.planning.scheduling.shortfalls import Shortfall
from eneros_llm.rules import count_customers

UNSOLVED_LOSSES = Text("The power flow has no solution, so losses are left out.")
_LIMIT_NAMES = {
    "capacity": Text("the units' capacity"),
    "minimum output": Text("the units' minimum output"),
    "ramps": Text("ramp rates"),
    "stored energy": Text("stored energy"),
    "minimum times": Text("minimum up and down times"),
    "sharing": Text("the way in which the slacks share load"),
}


class Report(Bilingual):
    """The base of the built-in tools' results. `summary` is what the operator reads."""

    summary: Sentence


class Plan(Report):
    """The result of a planning tool. In a workflow its proposal goes to the gate.

    Args:
        summary: What the plan does, for the operator. Give its Chinese as `summary_zh`.
        proposal: A proposal, or a list of changes.
        failure: Why the step counts as failed, even once the proposal has been carried out.
        scaled_changes: The changes whose value is not the power that flows. It fills itself in.
    """

    proposal: Proposal = Proposal()
    failure: Sentence | None = None
    scaled_changes: tuple[ScaledChange, ...] = ()

    @field_validator("proposal", mode="before")
    @classmethod
    def _from_changes(cls, given: Any) -> Any:
        return Proposal.of(given) if isinstance(given, list | tuple) else given


class FlowReport(Report, Margins):
    losses_mw: float | None
    served_mw: float | None
    most_loaded: Ref | None
    unrated_branches: int
    """Their loading is unknown, and is in no other figure here."""
    violations: tuple[Violation, ...]


def flow_report(grid: Snapshot) -> FlowReport:
    flow, limits = grid.flow, grid.network.limits
    margins, violations, unrated = grid.margins, grid.violations, len(limits.unrated)
    if flow.failure:
        summary = Text("No solution: {why}.", why=flow.failure)
    else:
        found = [
            Text("{margins}, losses {mw:.3f} MW", margins=margins, mw=flow.losses_mw),
            counted(len(violations), "{count} limit broken", "{count} limits broken"),
        ]
        if unrated:
            found += [counted(unrated, "{count} branch unrated", "{count} branches unrated")]
        summary = Text("{message}.", message=joined(found, ", "))
    return FlowReport(
        **vars(margins),
        summary=summary,
        losses_mw=flow.losses_mw if flow.converged else None,
        served_mw=round(grid.asked_mw - grid.unserved_mw, 9) if flow.converged else None,
        most_loaded=limits.most_loaded(flow.readings),
        unrated_branches=unrated,
        violations=tuple(violations),
    )


def violations_of(grid: Snapshot) -> tuple[Violation, ...]:
    """Returns the broken limits, or else a violation that says that there is no solution."""
    if failure := grid.flow.failure:
        return (Violation(rule="solvable", message=failure),)
    return tuple(grid.violations)


def format_mw(p_mw: float) -> str:
    return f"{p_mw + 0.0:,.{1 if abs(p_mw) >= 100 else 3}f} MW"


def format_power(p_mw: float) -> str:
    """Writes a power in MW, and in kW too where MW would hide the digits."""
    return f"{p_mw:.3f} MW" + (f" ({p_mw * 1000:.1f} kW)" if 0 < abs(p_mw) < 1 else "")


def format_figure(value: float, unit: str) -> str:
    """Writes MW, Mvar or pu, with a fourth decimal for a voltage and for a small figure."""
    if 0 < value < 5e-5:
        return f"< 0.0001 {unit}"
    return f"{value + 0.0:.{4 if unit == 'pu' or 0 < abs(value) < 0.1 else 3}f} {unit}"


def format_time(time: datetime) -> str:
    """Writes a time with its date and its zone. The console shows one in UTC on its own clock."""
    return f"{time:%Y-%m-%d %H:%M %Z}".strip()


def markdown_table(headings: Sequence[object], rows: Iterable[Sequence[object]]) -> Text:
    def written(language: Language) -> str:
        cells = [[render(cell, language).replace("|", "/") for cell in row] for row in every]
        cells.insert(1, ["---"] * len(headings))
        return "\n".join(f"| {' | '.join(row)} |" for row in cells)

    every = [headings, *rows]
    return Text.pair(written("en"), written("zh"))


def study_heading(study: Text, now: Snapshot, scenario: Scenario | None) -> Text:
    """Returns the sentence that says what was studied, and in which scenario."""
    if scenario and not scenario.is_empty:
        supposed = describe_scenario(now, scenario)
        study = Text("{study}, if {supposed}", study=study, supposed=supposed)
    return as_sentence(study)


def listed_or_none(items: Iterable[object], most: int) -> Text:
    return listed(items, most) or term("list", "none")


def listed_in_full(items: Iterable[object]) -> Text:
    """Lists the items and never cuts the list short, as a work order needs."""
    return listed(every := list(items), len(every))


def listed_with_and(items: Sequence[object]) -> Text:
    """Lists all the items, with "and" between them in English and as a list in Chinese."""
    return Text.pair(" and ".join(map(str, items)), listed_in_full(items).zh)


def describe_interruption(grid: Snapshot, interrupted: dict[Ref, float]) -> str:
    """Names the customers that transfers take off for a moment, if there are any."""
    if not interrupted:
        return ""
    return Text(
        "Transfers briefly interrupt {customers} with {mw:.3f} MW ({loads}).",
        customers=count_customers(grid.network.customers(interrupted)),
        mw=sum(interrupted.values()),
        loads=listed(interrupted),
    )


def describe_shortfalls(found: Sequence[Shortfall], islands: int, timed: bool) -> Iterator[Text]:
    """Yields a sentence on the worst shortfall of each kind."""
    for what in ("supply", "surplus", "up reserve", "down reserve"):
        if not (own := [each for each in found if each.what == what]):
            continue
        worst, hours = max(own, key=lambda each: each.mw), len({each.period for each in own})
        size = format_mw(worst.mw)
        miss = {
            "supply": Text("Generation is {size} short of the demand", size=size),
            "surplus": Text("Generation is {size} above the demand", size=size),
            "up reserve": Text("Upward reserve is {size} short", size=size),
            "down reserve": Text("Downward reserve is {size} short", size=size),
        }[what]
        if islands > 1:
            miss = Text("{miss} in the island of {slack}", miss=miss, slack=worst.island)
        if timed:
            miss = Text("{miss} in hour {hour}", miss=miss, hour=worst.period + 1)
        if timed and hours > 1:
            miss = Text("{miss} (the worst of {hours})", miss=miss, hours=hours)
        yield Text("{miss}, held by {limit}.", miss=miss, limit=_LIMIT_NAMES[worst.limited_by])


def describe_unpriced(units: Sequence[Unit]) -> Iterator[Text]:
    if unpriced := assumed_costs(units):
        yield Text(
            "Having no cost, moved only as the limits or the balance need, and left out of the "
            "total: {units}.",
            units=listed(unpriced, 3),
        )


def describe_assumptions(grid: Snapshot, problem: Problem) -> Iterator[Text]:
    units, stores = problem.units, problem.stores
    yield from describe_unpriced(units)
    curves = zip(units, problem.curves, strict=True)
    if rough := listed((unit.ref for unit, curve in curves if not curve.is_exact), 3):
        yield Text(
            "The cost of {units} is taken as the nearest convex curve below it.", units=rough
        )
    if blank := [units[n].ref for n in stores if grid.value(units[n].ref, "soc_percent") is None]:
        yield Text("Taken as empty, having no soc_percent: {stores}.", stores=listed(blank, 3))
