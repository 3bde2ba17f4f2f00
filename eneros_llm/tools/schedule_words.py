"""Sentences that the dispatch and trading tools share, each in English and in Chinese."""

from collections.abc import Iterator, Sequence

from eneros_llm.domain import Ref, Violation
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import listed
from eneros_llm.language.vocabulary import Sentence, zh, zh_listed
from eneros_llm.planning.assets.units import Unit, assumed_costs
from eneros_llm.planning.scheduling.model.problem import NoScheduleError, Problem
from eneros_llm.planning.scheduling.shortfalls import Shortfall

_MISSES = {
    "supply": ("Generation is {} short of the demand", "发电出力比需求少 {}"),
    "surplus": ("Generation is {} above the demand", "发电出力比需求多 {}"),
    "up reserve": ("Upward reserve is {} short", "上调备用缺 {}"),
    "down reserve": ("Downward reserve is {} short", "下调备用缺 {}"),
}
_LIMITS = {
    "capacity": ("the units' capacity", "机组容量"),
    "minimum output": ("the units' minimum output", "机组最小出力"),
    "ramps": ("ramp rates", "爬坡速率"),
    "stored energy": ("stored energy", "储能电量"),
    "minimum times": ("minimum up and down times", "最小开停机时间"),
    "sharing": ("the way in which the slacks share load", "各平衡机的出力分配"),
}


def mw(p_mw: float) -> str:
    return f"{p_mw + 0.0:,.{1 if abs(p_mw) >= 100 else 3}f} MW"


def refusal(what: str, what_zh: str, error: NoScheduleError) -> Sentence:
    return f"There is no {what}, as {error}.", f"无法给出{what_zh}：{error}。"


def describe_shortfalls(
    found: Sequence[Shortfall], islands: int, timed: bool
) -> Iterator[Sentence]:
    """The worst of each kind."""
    for what, (english, chinese) in _MISSES.items():
        if not (own := [each for each in found if each.what == what]):
            continue
        worst, hours = max(own, key=lambda each: each.mw), len({each.period for each in own})
        english, chinese = english.format(mw(worst.mw)), chinese.format(mw(worst.mw))
        if islands > 1:
            english, chinese = (
                f"{english} in the island of {worst.island}",
                f"{zh(worst.island)}所在电气岛{chinese}",
            )
        if timed:
            english += f" in hour {worst.period + 1}" + f" (the worst of {hours})" * (hours > 1)
            chinese = (
                f"第{worst.period + 1}小时" + f"（{hours}个时段中最严重）" * (hours > 1) + chinese
            )
        limit, limit_zh = _LIMITS[worst.limited_by]
        yield f"{english}, held by {limit}.", f"{chinese}，受限于{limit_zh}。"


def describe_limits(limits: Sequence[Violation]) -> Sentence:
    """A clause, to go in a sentence."""
    places = dict.fromkeys(Ref(v.element, v.index or 0) for v in limits if v.element)
    return listed(limits, 2), f"{zh_listed(places, 3)}的限值" if places else "潮流收敛性"


def describe_unpriced(units: Sequence[Unit]) -> Iterator[Sentence]:
    if unpriced := assumed_costs(units):
        yield (
            "Having no cost, moved only as the limits or the balance need, and left out of the "
            f"total: {listed(unpriced, 3)}.",
            f"{zh_listed(unpriced, 3)}没有成本数据，仅在限值或功率平衡需要时调整，且不计入成本。",
        )


def describe_assumptions(grid: Snapshot, problem: Problem) -> Iterator[Sentence]:
    units, stores = problem.units, problem.stores
    yield from describe_unpriced(units)
    if rough := [
        u.ref for u, curve in zip(units, problem.curves, strict=True) if not curve.is_exact
    ]:
        yield (
            f"The cost of {listed(rough, 3)} is taken as the nearest convex curve below it.",
            f"{zh_listed(rough, 3)}的成本曲线按其凸包近似。",
        )
    if blank := [units[n].ref for n in stores if grid.value(units[n].ref, "soc_percent") is None]:
        yield (
            f"Taken as empty, having no soc_percent: {listed(blank, 3)}.",
            f"{zh_listed(blank, 3)}没有荷电状态，按空电量计。",
        )
