"""Which of a request's figures an argument can take. Its name says what it is measured in."""

import re

from eneros_llm.language import ParsedText
from eneros_llm.language.vocabulary import HOURS_IN, SPAN
from eneros_llm.tools import Tool

_PER_HOUR = {"minutes": 60, "hours": 1, "days": 1 / 24}
_SPAN = re.compile(
    r"(?:(?P<half>\bhalf (?:an? )?|半个?)|(?P<count>\d*\.\d+|\d+)[ -]?个?"
    rf"|\b(?:an?|the|next|this) |[下本])(?P<span>{SPAN})(?![a-z])"
)
_MVA = re.compile(r"(\d*\.\d+|\d+)\s*(?:mva|兆伏安)")


def figures_for(tool: Tool, argument: str, reading: ParsedText) -> list[float]:
    """Returns the figures that fit the argument, in its unit: "2 days" is 48 h, and is no MW."""
    unit, spans = argument.rpartition("_")[2], list(_SPAN.finditer(words := reading.words))
    others = ParsedText(_SPAN.sub(" ", words), ()).figures
    if unit in _PER_HOUR and spans:
        return [round(_hours(span) * _PER_HOUR[unit], 9) for span in spans]
    if unit == "mva" and (written := _MVA.findall(words.replace(",", ""))):
        return [float(mva) for mva in written]
    # A number with no unit may be a time of day, so it fills only what cannot be left out.
    may_be_bare = tool.arguments.model_fields[argument].is_required() or not tool.is_built_in
    if unit in (*_PER_HOUR, "mw", "mva"):
        units = ("MW",) * (unit == "mw") + (None,) * may_be_bare
        return [figure.value for figure in others if figure.unit in units]
    return [figure.value for figure in (reading.figures if may_be_bare else others)]


def _hours(span: re.Match[str]) -> float:
    return float(span["count"] or (0.5 if span["half"] else 1)) * HOURS_IN[span["span"]]
