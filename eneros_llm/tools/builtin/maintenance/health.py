"""The tool that ranks assets for maintenance."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from eneros_llm.domain import AuditEntry, Case, Change, Ref
from eneros_llm.grid import Network
from eneros_llm.i18n import counted
from eneros_llm.language.mentions import read
from eneros_llm.language.vocabulary import Told, zh
from eneros_llm.memory import AgentMemory
from eneros_llm.planning.assets.outlook import Outlook
from eneros_llm.planning.maintenance.health import AssetHealth, rank_assets
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.outlook import behind, describe_histories

_HOURS_BEHIND = 7 * 24
_CASES_READ, _CHARACTERS_READ = 200, 400
_FAULTED = re.compile(r"fault in the zone of ((?:\w+:\d+(?:, )?)+)")


class HealthReport(Told):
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
    said = [(f"Over the last {hours:g} h, worst first:", f"按最近{hours:g}小时评估，由差到好：")]
    if not hours:
        english = "There is no load history, so present values are used. Worst first:"
        said = [(english, "没有负荷历史，按当前值评估，由差到好：")]
    if not assets:
        english = "No asset has a loading, an operation or an incident to rank it by."
        said = [(english, "没有可用于排序的负载率、操作或故障记录。")]
    for rank, asset in enumerate(assets, 1):
        why, why_zh = zip(*_reasons(asset), strict=True)
        english = f"{rank}. {grid.label(asset.element)}: {', '.join(why)}."
        said += [(english, f"{rank}. {zh(asset.element, grid)}：{'，'.join(why_zh)}。")]
    said += describe_histories(past)
    if not grid.flow.converged:
        said += [("The power flow has no solution now.", "当前潮流不收敛。")]
    if unrated:
        branches = counted(unrated, "{count} branch", "{count} branches")
        english = f"Loading and ageing are unknown for {branches} with no rating."
        said += [(english, f"{unrated}条支路没有额定值，负载率和老化情况未知。")]
    return HealthReport(
        summary="\n".join(english for english, _ in said),
        summary_zh="\n".join(in_chinese for _, in_chinese in said),
        assets=tuple(assets),
        history_hours=hours,
        unrated_branches=unrated,
    )


def ranked_assets(ctx: ToolContext) -> tuple[list[AssetHealth], Outlook]:
    """All of them, and the history that they were judged on."""
    grid, past, entries = ctx.snapshot, behind(ctx, _HOURS_BEHIND), ctx.audit()
    memory = ctx.memory.shared if isinstance(ctx.memory, AgentMemory) else ctx.memory
    recalled = Counter(r for case in memory.latest(_CASES_READ) for r in _named(case, grid.network))
    # A fault outside any run leaves no case, but its repair is in the audit.
    repaired = Counter(Ref.parse(e.detail["element"]) for e in entries if e.kind == "repaired")
    assets = rank_assets(grid, past, Counter(_operated(entries)), recalled | repaired)
    return assets, past


def _operated(entries: list[AuditEntry]) -> Iterator[Ref]:
    executed = (entry for entry in entries if entry.kind == "executed")
    for change in (Change(**each) for entry in executed for each in entry.detail["changes"]):
        if change.element != "load" and (
            change.is_switching or change.field in ("tap_pos", "step")
        ):
            yield change.ref


def _named(case: Case, network: Network) -> set[Ref]:
    """A run's case names all that was switched too, so only what failed is taken from it."""
    if case.kind == "procedure":
        return set()
    text = case.summary[:_CHARACTERS_READ]
    if case.source and case.source.startswith("run:"):
        text = ", ".join([*_FAULTED.findall(case.summary), str(case.metadata.get("stuck", ""))])
    known = {*network.bus_row, *network.bus_of, *network.wiring.kinds}
    return {r for r in read(text, network).elements if r in known or network.wiring.at(r)}


def _reasons(asset: AssetHealth) -> list[tuple[str, str]]:
    """The weightiest first."""
    peak, mean = asset.peak_loading_percent or 0, asset.mean_loading_percent or 0
    hot_c, rate = asset.hot_spot_c or 0, asset.ageing_rate or 0
    loading = f"loaded to {peak:.0f} %", f"最高负载率 {peak:.0f} %"
    if round(mean) != round(peak):
        loading = f"{loading[0]} (mean {mean:.0f} %)", f"{loading[1]}（平均 {mean:.0f} %）"
    worded = {
        "loading": loading,
        "ageing": (
            f"hot spot {hot_c:.0f} °C, ageing at {rate:.2g} of the normal rate",
            f"热点温度 {hot_c:.0f} °C，相对老化率 {rate:.2g}",
        ),
        "operations": (
            counted(asset.operations, "{count} operation", "{count} operations"),
            f"操作{asset.operations}次",
        ),
        "incidents": (
            counted(asset.incidents, "{count} incident", "{count} incidents"),
            f"故障记录{asset.incidents}起",
        ),
    }
    return [worded[why] for why in sorted(asset.points, key=lambda why: -asset.points[why])]
