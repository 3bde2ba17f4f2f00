"""Which of a request's figures an argument can take. Its name says what it is measured in."""

from eneros_llm.language import ParsedText
from eneros_llm.language.figures import Figure
from eneros_llm.tools import Tool

_UNITS = {
    "minutes": ("hours", 60),
    "hours": ("hours", 1),
    "days": ("hours", 1 / 24),
    "mw": ("MW", 1),
    "mva": ("MVA", 1),
}
"""The last word of an argument's name gives the unit that it takes, and how many of it make one."""


def figures_for(tool: Tool, argument: str, reading: ParsedText) -> dict[float, Figure]:
    """Returns the values that fit the argument, with their figures: "2 days" is 48 hours."""
    unit, scale = _UNITS.get(argument.rpartition("_")[2], (None, 1))
    figures = reading.figures
    if own := {round(f.value * scale, 6): f for f in figures if unit and f.unit == unit}:
        return own
    # A number with no unit may be a time of day, so it fills only what cannot be left out.
    may_be_bare = tool.arguments.model_fields[argument].is_required() or not tool.is_built_in
    if unit:
        return {f.value: f for f in figures if may_be_bare and not f.unit}
    return {f.value: f for f in figures if f.unit != "hours" or not tool.is_built_in}
