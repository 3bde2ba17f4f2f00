"""The tool that ranks assets for maintenance."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from eneros_llm.domain import AuditEntry, Case, Change, Ref
from eneros_llm.grid import Network
from eneros_llm.i18n import Text, counted, joined
from eneros_llm.language.mentions import parse_text
from eneros_llm.memory import AgentMemory
from eneros_llm.planning.assets.outlook import Outlook
from eneros_llm.planning.maintenance.health import AssetHealth, rank_assets
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.outlook import describe_histories, past_hours
from eneros_llm.tools.reports import Report

_HISTORY_HOURS = 7 * 24
_CASES_READ, _CHARACTERS_READ = 200, 400
_ZONE_AS_STORED = re.compile(r"fault in the zone of ((?:\w+:\d+(?:, )?)+)")
"""This reads a stored format: cases written by 0.1.0 have their zone only in these words."""


class HealthReport(Report):
    assets: tuple[AssetHealth, ...]
    """Worst first."""
    history_hours: float
    """0 where present values stand in for the history."""
    unrated_branches: int


@tool
def assess_health(ctx: ToolContext, count: Annotated[int, Field(ge=1, le=100)] = 5) -> HealthReport:
    """Rank the assets that most need maintenance: by loading, ageing, operations and incidents."""
    assets, past = ranked_assets(ctx)
    hours = len(past.times) * past.step_hours * past.from_history
    grid, assets = ctx.snapshot, assets[:count]
    unrated = len(grid.network.limits.unrated)
    said: list[str] = [Text("Over the last {hours:g} h, worst first:", hours=hours)]
    if not hours:
        said = [Text("There is no load history, so present values are used. Worst first:")]
    if not assets:
        said = [Text("No asset has a loading, an operation or an incident to rank it by.")]
    for n, asset in enumerate(assets, 1):
        label = grid.label(asset.element)
        said += [Text("{n}. {ref}: {why}.", n=n, ref=label, why=_reasons(asset))]
    said += describe_histories(past)
    if not grid.flow.converged:
        said += [Text("The power flow has no solution now.")]
    if unrated:
        branches = counted(unrated, "{count} branch", "{count} branches")
        said += [
            Text("Loading and ageing are unknown for {branches} with no rating.", branches=branches)
        ]
    return HealthReport(
        summary=joined(said, "\n"),
        assets=tuple(assets),
        history_hours=hours,
        unrated_branches=unrated,
    )


def ranked_assets(ctx: ToolContext) -> tuple[list[AssetHealth], Outlook]:
    """Returns all the assets, worst first, and the history that they were judged on."""
    grid, past, entries = ctx.snapshot, past_hours(ctx, _HISTORY_HOURS), ctx.audit()
    memory = ctx.memory.shared if isinstance(ctx.memory, AgentMemory) else ctx.memory
    recalled = Counter(
        r for case in memory.latest(_CASES_READ) for r in _assets_in(case, grid.network)
    )
    # A fault outside any run leaves no case, but its repair is in the audit.
    repaired = Counter(Ref.parse(e.detail["element"]) for e in entries if e.kind == "repaired")
    return rank_assets(grid, past, Counter(_operated_devices(entries)), recalled | repaired), past


def _operated_devices(entries: list[AuditEntry]) -> Iterator[Ref]:
    executed = (entry for entry in entries if entry.kind == "executed")
    for change in (Change(**each) for entry in executed for each in entry.detail["changes"]):
        wears = change.is_switching or change.field in ("tap_pos", "step")
        if wears and change.element != "load":
            yield change.ref


def _assets_in(case: Case, network: Network) -> set[Ref]:
    """Returns the assets that a case names. In a run's case, what was only switched is left out."""
    if case.kind == "procedure":
        return set()
    text = case.summary[:_CHARACTERS_READ]
    if case.source and case.source.startswith("run:"):
        faulted = case.metadata.get("faulted", " ".join(_ZONE_AS_STORED.findall(case.summary)))
        text = f"{faulted} {case.metadata.get('stuck', '')}"
    known = {*network.bus_row, *network.bus_of, *network.wiring.kinds}
    return {r for r in parse_text(text, network).elements if r in known or network.wiring.at(r)}


def _reasons(asset: AssetHealth) -> Text:
    """Says why the asset ranks where it does, with the weightiest reason first."""
    peak, mean = asset.peak_loading_percent or 0, asset.mean_loading_percent or 0
    hot_c, rate = asset.hot_spot_c or 0, asset.ageing_rate or 0
    loading = Text("loaded to {peak:.0f} %", peak=peak)
    if round(mean) != round(peak):
        loading = Text("{loading} (mean {mean:.0f} %)", loading=loading, mean=mean)
    worded = {
        "loading": loading,
        "ageing": Text(
            "hot spot {c:.0f} °C, ageing at {rate:.2g} of the normal rate", c=hot_c, rate=rate
        ),
        "operations": counted(asset.operations, "{count} operation", "{count} operations"),
        "incidents": counted(asset.incidents, "{count} incident", "{count} incidents"),
    }
    by_weight = sorted(asset.points, key=lambda why: -asset.points[why])
    return joined((worded[why] for why in by_weight), ", ")
