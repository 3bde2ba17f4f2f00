"""`Task`: what a team is given to do, and how that is scored."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import Field

from eneros_llm.domain import InputError, Replay, Scenario, Value, checked, validated
from eneros_llm.evaluation.audit_replay import AuditReplay
from eneros_llm.grid import GridSource
from eneros_llm.i18n import Text
from eneros_llm.reasoning import check_length
from eneros_llm.tools import Tool

Scorer = Callable[[AuditReplay], Any]

MAX_HOURS = 24 * 366
_DEFAULT_TOOLS = ("check_constraints", "query_grid", "simulate", "relieve_violations", "propose")


class Budget(Value):
    """What a team may use in one case. A team that passes it has failed the case."""

    calls: int = Field(default=40, ge=0)
    tokens: int = Field(default=200_000, ge=0)
    seconds: float = Field(default=300, gt=0, le=1e6)
    """The real time, without that in which a model loads."""

    def under(self, given: Mapping[str, Any]) -> "Budget":
        """Returns this budget with the given limits in the place of its own."""
        return validated(Budget, self.model_dump() | dict(given), "`budget`")


class Task:
    """One case for `evaluate`: a grid, events, an instruction, a budget and a scorer.

    Args:
        name: The case's name in the table.
        grid: A network's name, a path or a pandapowerNet. Each team gets a scratch copy.
        instruction: What the team is asked, in words.
        scorer: A function of an `AuditReplay`. It returns a score from 0 to 1, or a dict with
            `score` and other figures, which become columns.
        events: What befalls the plant first, such as `{"fault": "line:3"}`, or a `Replay`.
        hours: How long a `Replay` runs.
        budget: The most `calls`, `tokens` and `seconds`.
        tools: The tools of the ready-made LLM teams. One that is not a name is added to the site.
        cases: Texts that are in the site's memory from the start.
        builtin: The team that plays as `builtin`. By default it is the site's agents in a
            `Replay`, `fdir` after a fault, and else `OptimalAgent`.
        optimum: The best score that any team can get, if it is known.

    Raises:
        InputError: An argument is of the wrong type, or is out of its range.
    """

    @checked
    def __init__(
        self,
        name: str,
        grid: GridSource,
        instruction: str,
        scorer: Callable[..., Any],
        *,
        events: Mapping[str, Any] | Replay | None = None,
        hours: float = 24,
        budget: Mapping[str, float] | None = None,
        tools: Sequence[str | Tool] = _DEFAULT_TOOLS,
        cases: Sequence[str] = (),
        builtin: Any = None,
        optimum: float | None = None,
    ) -> None:
        if not (name.strip() and 0 < hours <= MAX_HOURS and 0 <= (optimum or 0) <= 1):
            raise InputError(
                "A task needs a name, `hours` above 0 and up to a year, and an `optimum` from 0 "
                "to 1."
            )
        self.name, self.grid, self.instruction = name, grid, check_length(instruction)
        self.scorer: Scorer = scorer
        self.events = (
            events
            if isinstance(events, Replay)
            else validated(Scenario, events or {}, Text("The events of {name}", name=name))
        )
        self.hours, self.budget = hours, Budget().under(budget or {})
        self.tools, self.cases, self.builtin, self.optimum = tools, cases, builtin, optimum


def score(task: Task, replay: AuditReplay) -> dict[str, float | None]:
    """Returns the score and the other figures that a task's scorer gives."""
    given = task.scorer(replay)
    named = given if isinstance(given, Mapping) else {"score": given}
    figures = {str(key): math.nan if v is None else float(v) for key, v in named.items()}
    if not 0 <= figures.get("score", math.nan) <= 1:
        raise ValueError(Text("{given!r:.60} is not a score from 0 to 1", given=given))
    return {key: round(v, 6) if math.isfinite(v) else None for key, v in figures.items()}
