"""Where a site's history comes from: its `[data]` files, or else its grid's profiles."""

from collections.abc import Sequence
from typing import NamedTuple

from eneros_llm.planning.forecasting import Kind, Series
from eneros_llm.planning.forecasting.sources import in_data, in_profiles, known_at
from eneros_llm.tools.context import ToolContext

RENEWABLES: tuple[Kind, ...] = ("solar", "wind", "other")


class Histories(NamedTuple):
    series: list[Series]
    from_profiles: bool = False
    unread: str = ""


def histories(ctx: ToolContext, kinds: Sequence[Kind]) -> Histories:
    """Under replay, they end at the plant's time."""
    data, grid = ctx.settings.data, ctx.snapshot
    found = {k: in_data(data, k) for k in kinds if k != "other" and getattr(data, k)}
    profiled = {} if found else in_profiles(grid.network)
    chosen = found.items() or [(k, profiled[k].history) for k in kinds if k in profiled]
    series = [Series(kind, known_at(history, grid.status.time)) for kind, history in chosen]
    return Histories(series, from_profiles=bool(series and not found))
