"""Where a site's history comes from: its `[data]` files, or else its grid's profiles."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator

from eneros_llm.domain import InputError
from eneros_llm.planning.forecasting.prediction import Series
from eneros_llm.planning.forecasting.sources import known_at, profile_histories, site_history
from eneros_llm.planning.forecasting.timeline import SeriesKind
from eneros_llm.tools.context import ToolContext

RENEWABLES: tuple[SeriesKind, ...] = ("solar", "wind", "other")

Column = Annotated[
    str | None, BeforeValidator(lambda given: str(given) if type(given) is int else given)
]
"""A heading or a label in a file, which may be a zone's number."""


class Histories(NamedTuple):
    series: list[Series]
    from_profiles: bool = False
    unread: str = ""


def require_no_file_options(argument: str, column: str | None, timezone: str | None) -> None:
    if column:
        raise InputError("A column needs a file. Name the file in {key}.", key=argument)
    if timezone:
        raise InputError("A timezone needs a file. Name the file in {key}.", key=argument)


def site_histories(ctx: ToolContext, kinds: Sequence[SeriesKind]) -> Histories:
    """Returns the site's histories of these kinds. Under replay, they end at the plant's time."""
    data, grid = ctx.settings.data, ctx.snapshot
    found = {k: site_history(data, k) for k in kinds if k != "other" and getattr(data, k)}
    profiled = {} if found else profile_histories(grid.network)
    chosen = found.items() or [(k, profiled[k].history) for k in kinds if k in profiled]
    series = [Series(kind, known_at(history, grid.status.time)) for kind, history in chosen]
    return Histories(series, from_profiles=bool(series and not found))
