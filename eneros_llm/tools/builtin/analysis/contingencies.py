"""The tool that studies outages."""

from collections.abc import Iterator
from typing import Literal

from eneros_llm.domain import Ref
from eneros_llm.grid import Snapshot
from eneros_llm.grid.model.power_flow import Flow
from eneros_llm.i18n import listed
from eneros_llm.language.vocabulary import Told, zh, zh_listed
from eneros_llm.planning import OutageResult, list_contingencies
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.partition import OUTAGES, OUTAGES_WITHOUT_Q_LIMITS
from eneros_llm.tools.reports import limit_zh

_NAMED = 3


class ContingencyReport(Told):
    secure: bool
    """Every outage has a solution, cuts no load off and breaks no known limit any further."""
    diverged: tuple[str, ...]
    outages: tuple[OutageResult, ...]
    """The most severe first."""


@tool
def contingency_analysis(
    ctx: ToolContext,
    outages: list[Ref] | None = None,
    order: Literal[1, 2] = 1,
    enforce_q_limits: bool = True,
) -> ContingencyReport:
    """Solve the AC power flow after each outage (N-1), and rank the outages by severity.

    It takes every live line, transformer and generator, or the elements listed in outages.
    With order 2 it also takes each pair of them (N-2). Generators are held at their reactive
    limits, unless enforce_q_limits is false.
    """
    grid = ctx.snapshot
    study, intact = (
        (OUTAGES, grid.held) if enforce_q_limits else (OUTAGES_WITHOUT_Q_LIMITS, grid.flow)
    )
    results = study.run(ctx, list_contingencies(grid, outages or [], order))
    results.sort(key=lambda result: result.rank)
    sentences = [*_sentences(results), *_caveats(grid, intact, enforce_q_limits)]
    english, chinese = zip(*sentences, strict=True)
    return ContingencyReport(
        summary=" ".join(english),
        summary_zh="".join(chinese),
        secure=intact.converged and all(r.converged and not r.is_harmful for r in results),
        diverged=tuple(result.name for result in results if not result.converged),
        outages=tuple(results),
    )


def _sentences(results: list[OutageResult]) -> Iterator[tuple[str, str]]:
    """The summary, a sentence at a time in English and in Chinese."""
    diverged = [result for result in results if not result.converged]
    breaking = sum(bool(result.broken_limits) for result in results)
    cutting = sum(result.lost_mw > 0 for result in results)
    yield (
        f"Of {len(results)} outages, {breaking} break a limit, {cutting} cut load off "
        f"and {len(diverged)} have no solution.",
        f"共校核{len(results)}个预想故障：{breaking}个导致越限，{cutting}个导致负荷失电，"
        f"{len(diverged)}个潮流不收敛。",
    )
    if diverged:
        yield (
            f"There is no solution without {listed((result.name for result in diverged), 5)}.",
            f"退出后不收敛的是{zh_listed(map(_name_zh, diverged), 5)}。",
        )
    yield from map(_harm, [r for r in results if r.converged and r.is_harmful][:_NAMED])
    loaded = [result for result in results if result.max_loading_percent is not None]
    if top := max(loaded, key=lambda result: result.max_loading_percent or 0, default=None):
        yield (
            f"The highest loading is {top.max_loading_percent:.1f} %, without {top.name}.",
            f"最高负载率 {top.max_loading_percent:.1f} %，出现在{_name_zh(top)}退出后。",
        )


def _caveats(grid: Snapshot, intact: Flow, q_limits: bool) -> Iterator[tuple[str, str]]:
    """What the summary says of the grid with no outage, and of what was not checked."""
    limits = grid.network.limits
    if not q_limits:
        yield "Generators' reactive limits were not held.", "未计及发电机无功限值。"
    if grid.flow.failure:
        yield f"Even with no outage, {grid.flow.failure}.", "即使没有故障，潮流也不收敛。"
    elif intact.failure:
        yield (
            "Even with no outage, there is no solution within the generators' reactive limits.",
            "即使没有故障，计及发电机无功限值后潮流也不收敛。",
        )
    elif broken := len(limits.outside(intact.readings, limits.lower, limits.upper)):
        yield (
            f"{broken} limits are broken with no outage, and count only if worsened.",
            f"无故障时已有{broken}处越限，仅在加重时计入。",
        )
    if unrated := len(limits.unrated):
        yield (
            f"{unrated} branches are unrated, so their loading is unknown.",
            f"{unrated}条支路没有额定值，无法校核。",
        )


def _harm(result: OutageResult) -> tuple[str, str]:
    english, chinese = [], []
    if result.lost_mw > 0:
        english.append(f"{result.lost_mw:.3f} MW is cut off")
        chinese.append(f"失电负荷 {result.lost_mw:.3f} MW")
    if result.worst:
        english.append(result.worst.message)
        chinese.append(limit_zh(result.worst))
    return (
        f"Without {result.name}, {' and '.join(english)}.",
        f"{_name_zh(result)}退出后，{'，'.join(chinese)}。",
    )


def _name_zh(result: OutageResult) -> str:
    return "与".join(map(zh, result.lost))
