"""The tool that simulates a scenario, compares several, or sweeps one figure."""

from typing import Annotated

from pydantic import Field

from eneros_llm.concurrency import preemptible
from eneros_llm.domain import Change, InputError, Margins, Proposal, Proposer, Ref, Sentence
from eneros_llm.gate.judge import judge
from eneros_llm.grid import Snapshot, scaling_of, switching
from eneros_llm.grid.model.scaling import POWERS
from eneros_llm.i18n import Text, by_english, term
from eneros_llm.planning.scenarios import Scenario, describe_scenario, run_scenario
from eneros_llm.planning.scenarios.differences import Differences, differences
from eneros_llm.planning.scenarios.scenario import (
    Additions,
    CellChanges,
    Outages,
    Restore,
    Scalings,
)
from eneros_llm.planning.scenarios.variations import MAX_COMPARED, Sweep, combined, swept
from eneros_llm.rules.devices import OPERABLE
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.builtin.analysis.simulation_summary import (
    Variation,
    describe_simulation,
    describe_variations,
    watched_readings,
)
from eneros_llm.tools.builtin.inspection.elements import ElementState, element_state
from eneros_llm.tools.builtin.switching import commands
from eneros_llm.tools.figures import Figures, figures_of
from eneros_llm.tools.progress import progress
from eneros_llm.tools.reports import FlowReport, flow_report

Watched = Annotated[
    tuple[Ref, ...], Field(max_length=20, description="Elements to show afterwards")
]
Compared = Annotated[
    tuple[Scenario, ...],
    Field(max_length=MAX_COMPARED, description="Alternatives, each on top of the scenario"),
]

_MOST_JUDGED = 20
_ANYONE = Proposer(name="what-if", authority="supervisor")
_DECISIONS = by_english(
    term("what if", "accepted"), term("what if", "adjusted"), term("what if", "rejected")
)


class Simulation(FlowReport, Differences, Figures):
    """The grid in the scenario, and what differs from `now`."""

    scenario: Sentence
    now: Figures
    before: Margins
    after: Margins
    added: tuple[Ref, ...]
    """The ids that the new loads and generators have in the scenario."""
    tripped: tuple[Ref, ...]
    switching: tuple[Change, ...]
    """With `restore`, the operations that isolate and restore."""
    watched: tuple[ElementState, ...]
    watched_now: tuple[ElementState, ...]
    rows: tuple[Variation, ...] = ()
    """One for each alternative, or for each value of the sweep."""


@tool
def simulate(
    ctx: ToolContext,
    outages: Outages = (),
    changes: CellChanges = (),
    scale: Scalings = (),
    add: Additions = (),
    restore: Restore = False,
    watch: Watched = (),
    compare: Compared = (),
    sweep: Sweep | None = None,
) -> Simulation:
    """Simulate only: what if elements were out, cells changed, groups scaled or units added?

    It gives the power flow and what differs from now. Any of them can be mixed. With compare or
    sweep it also gives a row for each alternative, or for each value of one figure.
    """
    scenario = Scenario(outages=outages, changes=changes, scale=scale, add=add, restore=restore)
    if not (compare or sweep):
        return simulate_scenario(ctx, scenario, watch)
    if compare and sweep:
        raise InputError("Give `compare` or `sweep`, not both.")
    figure, cases = swept(scenario, sweep) if sweep else (None, combined(scenario, compare))
    common = simulate_scenario(ctx, scenario, watch, is_judged=False)
    rows = []
    with progress(Text("Scenarios"), len(cases)) as advance:
        for n, case in enumerate(preemptible(cases)):
            applied = run_scenario(ctx.snapshot, case, ctx.settings)
            found = differences(ctx.snapshot, applied.grid)
            rows += [
                Variation(
                    **dict(figures_of(applied.grid)),
                    scenario=describe_scenario(ctx.snapshot, case if sweep else compare[n]),
                    value=sweep.values[n] if sweep else None,
                    lost_mw=found.lost_mw,
                    new_violations=found.new_violations,
                    watched={ref: watched_readings(applied.grid, ref) for ref in watch},
                )
            ]
            advance(1)
    summary = describe_variations(ctx.snapshot, scenario, figure, rows)
    return common.model_copy(update={"summary": summary, "rows": tuple(rows)})


def simulate_scenario(
    ctx: ToolContext,
    scenario: Scenario,
    watch: Watched = (),
    *,
    supposed: Text | None = None,
    is_judged: bool = True,
) -> Simulation:
    """Simulates one scenario. `supposed` words it in place of `describe_scenario`."""
    now, applied = ctx.snapshot, run_scenario(ctx.snapshot, scenario, ctx.settings)
    then, found = applied.grid, differences(now, applied.grid)
    watched = _states(ctx, then, watch)
    supposed = supposed or describe_scenario(now, scenario)
    ending = _as_a_command(ctx, scenario) if is_judged else ""
    summary = describe_simulation(now, applied, found, scenario, supposed, watch, ending)
    return Simulation(
        **(dict(figures_of(then)) | dict(flow_report(then)) | dict(found) | {"summary": summary}),
        scenario=supposed,
        now=figures_of(now),
        before=now.margins,
        after=then.margins,
        added=applied.added,
        tripped=applied.tripped,
        switching=applied.switching,
        watched=watched,
        watched_now=_states(ctx, now, tuple(ref for ref in watch if ref not in applied.added)),
    )


def _states(ctx: ToolContext, grid: Snapshot, watch: Watched) -> tuple[ElementState, ...]:
    if not watch:
        return ()
    return tuple(element_state.function(ctx.at(grid), elements=list(watch)).elements)


def _as_a_command(ctx: ToolContext, scenario: Scenario) -> str:
    """Says what the gate would make of a scenario that is only switching and setpoints."""
    grid = ctx.snapshot
    changes = (*(switching(ref, False) for ref in scenario.outages), *scenario.changes)
    for change in changes:
        if change.field in POWERS and scaling_of(grid, change.ref) == 0:
            why = commands.why_no_power_flows(grid, change.ref)
            return Text("As a command it would be refused: {why}", why=why)
    if (
        not 0 < len(changes) <= _MOST_JUDGED
        or (scenario.scale or scenario.add or scenario.restore)
        or any(ref.element != "switch" for ref in scenario.outages)
        or any(change.field not in OPERABLE.get(change.element, ()) for change in changes)
    ):
        return ""
    verdict = judge(grid, Proposal(changes=changes), _ANYONE, ctx.settings.safety)
    decision = _DECISIONS[verdict.decision]
    if reasons := verdict.reasons:
        decision = Text("{decision} ({why})", decision=decision, why=reasons[0])
    return Text("As a command it would be {decision}.", decision=decision)
