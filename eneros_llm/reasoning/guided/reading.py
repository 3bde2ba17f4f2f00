"""A reading: the one line in which a small model says what a request wants.

It is one or more parts, each a kind of utterance and its statements, as in
`what-if: outage(line:4); show(line:9, loading)`. It is parsed into typed calls, and never run.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from eneros_llm.domain import Ref
from eneros_llm.language import Figure

QUERIES = ("show", "count", "max", "min", "sum", "mean")
ASKING = (*QUERIES, "supply", "why", "capacity", "growth")
"""The verbs that ask. The others act, or in a what-if suppose."""

_STATEMENT = re.compile(r"(?:([a-z-]+): )?([\w-]+)\(([^()]*)\)")
_ELEMENT = re.compile(r"(except )?([a-z_3]+:\d+)")
_CONDITION = re.compile(r"(\w+) ([<>]=?|=) (.+)")


class Reading(NamedTuple):
    text: str
    probability: float = 1
    has_a_precedent: bool = False
    """Whether it is the reading of one of the two examples that are most like the request."""


@dataclass
class Statement:
    """One verb of a reading, with its arguments sorted by what they are."""

    kind: str
    verb: str
    subject: str = ""
    """The first argument if it is a word, such as a table."""
    words: list[str] = field(default_factory=list)
    """The fields and states, in the order written."""
    elements: list[Ref] = field(default_factory=list)
    excepted: list[Ref] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    conditions: list[tuple[str, str, Figure]] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)


def statements_of(reading: str) -> list[Statement]:
    """Parses a reading that fits the grammar. One of a single word, such as `cancel`, has none."""
    statements: list[Statement] = []
    for kind, verb, arguments in _STATEMENT.findall(reading):
        statements.append(statement := Statement(kind or statements[-1].kind, verb))
        for n, argument in enumerate(filter(None, arguments.split(", "))):
            if match := _ELEMENT.fullmatch(argument):
                refs = statement.excepted if match[1] else statement.elements
                refs += {Ref.parse(match[2])} - {*refs}
            elif match := _CONDITION.fullmatch(argument):
                statement.conditions.append((match[1], match[2], _figure(match[3])))
            elif "=" in argument:
                statement.options.update([argument.split("=", 1)])
            elif re.match(r"-?\d", argument):
                statement.figures.append(_figure(argument))
            elif n:
                statement.words.append(argument)
            else:
                statement.subject = argument
    return statements


def _figure(written: str) -> Figure:
    value, _, unit = written.partition(" ")
    return Figure(float(value), unit or None)
