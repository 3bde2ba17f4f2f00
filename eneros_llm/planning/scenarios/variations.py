"""The scenarios of a comparison or a sweep, each of which varies one scenario."""

from collections.abc import Sequence

from pydantic import Field

from eneros_llm.domain import InputError, Value, suggest, validated
from eneros_llm.i18n import Text
from eneros_llm.planning.scenarios.scenario import AMOUNTS, Scenario

MAX_COMPARED = 20
MAX_SWEPT = 100

_LISTS = ("outages", "changes", "scale", "add")
_FIGURES = {"changes": ("value",), "scale": AMOUNTS, "add": ("p_mw", "q_mvar")}


class Sweep(Value):
    """The values that one figure of the scenario takes in turn."""

    values: tuple[float, ...] = Field(min_length=1, max_length=MAX_SWEPT)
    figure: str | None = Field(
        None,
        description="Such as scale.0.factor or add.0.p_mw, if there are several",
    )


def combined(base: Scenario, others: Sequence[Scenario]) -> list[Scenario]:
    """Returns each of the others on top of what they all have in common."""
    return [
        validated(
            Scenario,
            {key: getattr(base, key) + getattr(other, key) for key in _LISTS}
            | {"restore": base.restore or other.restore},
            Text("Scenario {n}", n=n),
        )
        for n, other in enumerate(others, 1)
    ]


def swept(base: Scenario, sweep: Sweep) -> tuple[str, list[Scenario]]:
    """Returns the figure that is swept, and the scenario with each of its values."""
    entries = {key: getattr(base, key) for key in _FIGURES}
    figures = [
        f"{key}.{n}.{field}"
        for key, fields in _FIGURES.items()
        for n, entry in enumerate(entries[key])
        for field in fields
        if getattr(entry, field) is not None
    ]
    if not figures:
        raise InputError("A sweep needs a figure to vary. Give an entry of scale, add or changes.")
    if sweep.figure is None and sum(map(len, entries.values())) > 1:
        hint = suggest("", figures)
        raise InputError("Say which `figure` the sweep varies. {hint}", hint=hint)
    if (figure := sweep.figure or figures[0]) not in figures:
        hint = suggest(figure, figures)
        raise InputError("The scenario has no figure {name!r:.60}. {hint}", name=figure, hint=hint)
    key, place, field = figure.split(".")

    def with_value(value: float) -> Scenario:
        varied = [*entries[key]]
        varied[int(place)] = dict(varied[int(place)]) | {field: value}
        return validated(Scenario, dict(base) | {key: varied}, Text("The sweep"))

    return figure, [*map(with_value, sweep.values)]
