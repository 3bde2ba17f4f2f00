"""`eneros eval`, which scores teams on a suite or on a file of tasks."""

from pathlib import Path
from typing import Annotated, Any

import typer

from eneros_llm.cli.commands import FAILED, Call, Result, command
from eneros_llm.cli.replays import read_duration
from eneros_llm.domain import InputError
from eneros_llm.i18n import Text, term

_HEADINGS = term(
    "headings",
    "Team | Score | 95 % | Failed | Rejected | Calls | Tokens | Cost | Seconds",
)
_FOLDER = Path("eneros-results")
_MOST_CAUSES = 5


def _many(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=f"{help} Repeat it for more.")


@command
def eval(
    call: Call,
    suite: Annotated[
        str,
        typer.Argument(
            help="restoration, relief, collapse, day, chat, hostile, or a file of tasks."
        ),
    ],
    team: Annotated[
        list[str] | None,
        _many(
            "--team", "NAME", "agent, planner_critic, chat, a workflow, an agent or FILE.py:NAME."
        ),
    ] = None,
    model: Annotated[list[str] | None, _many("--model", "NAME", "As [llm] model takes.")] = None,
    memory: Annotated[list[str] | None, _many("--memory", "MODE", "case, on or off.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same cases.")] = 0,
    limit: Annotated[int | None, typer.Option(help="How many cases. Default: 20.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Default: eneros-results/SUITE.")
    ] = None,
    price: Annotated[
        list[str] | None, _many("--price", "[MODEL=]IN,OUT", "For a million tokens.")
    ] = None,
    max_cost: Annotated[float | None, typer.Option(help="The cap on all the cases.")] = None,
    max_tokens: Annotated[int | None, typer.Option(help="The cap on all the cases.")] = None,
    max_calls: Annotated[int | None, typer.Option(help="The model calls of one case.")] = None,
    timeout: Annotated[
        str | None, typer.Option(metavar="TIME", help="The time of one case, as in 90s or 5m.")
    ] = None,
    workers: Annotated[int | None, typer.Option(help="Default: one for each core.")] = None,
) -> Result:
    """Score teams on reproducible tasks, beside the built-in agents and doing nothing."""
    from eneros_llm.evaluation.evaluating import Evaluation
    from eneros_llm.evaluation.spending import Spending
    from eneros_llm.evaluation.table import as_records, summarise

    budget = {"calls": max_calls, "seconds": None if timeout is None else read_duration(timeout)}
    rows, resumed, files = Evaluation(
        suite=suite,
        spec=call.spec(),
        spending=Spending(dict(map(_read_price, price or ())), max_cost, max_tokens),
        teams=[name.strip() for each in team or () for name in each.split(",") if name.strip()],
        models=model or (),
        memory=[mode.strip().lower() for each in memory or ["case"] for mode in each.split(",")],
        seed=seed,
        limit=limit,
        budget={key: value for key, value in budget.items() if value is not None},
        out=out or _FOLDER / Path(suite).stem.lower(),
        workers=workers,
    ).run(call.options.language)
    assert files
    teams, screen = as_records(summarise(rows)), call.screen
    screen.table(_HEADINGS, map(_cells, teams))
    for row in [*rows[rows.status != "scored"].drop_duplicates(["team", "status"]).itertuples()][
        :_MOST_CAUSES
    ]:
        screen.say(
            Text("{team}, {case}: {why}", team=row.team, case=row.case, why=row.why), "yellow"
        )
    if resumed:
        screen.say(Text("{n:,} of the rows are from an earlier run in this folder.", n=resumed))
    if unfinished := sum(each["unfinished"] for each in teams):
        said = Text(
            "{n:,} of the rows have no score. The same command tries them again.", n=unfinished
        )
        screen.say(said, "yellow")
    screen.say(
        Text("The report is {page}, and the rows are in {rows}.", page=files.page, rows=files.rows)
    )
    document = {
        "status": "failed" if unfinished else "completed",
        "rows": as_records(rows),
        "summary": teams,
        "resumed": resumed,
        "report": files.page,
        "csv": files.rows,
    }
    return Result(document, FAILED * bool(unfinished))


def _read_price(text: str) -> tuple[str, tuple[float, ...]]:
    model, _, pair = text.rpartition("=")
    try:
        return model.strip() or "*", tuple(map(float, pair.replace("/", ",").split(",")))
    except ValueError:
        raise InputError(
            "{text!r:.60} is not a price. Write it as 1.25,10 or as gpt-5=1.25,10.", text=text
        ) from None


def _cells(team: dict[str, Any]) -> tuple[object, ...]:
    is_scored = team["score"] is not None
    return (
        team["team"]
        if not team["unfinished"]
        else Text(
            "{team}, on {n} of {total} cases",
            team=team["team"],
            n=team["cases"],
            total=team["cases"] + team["unfinished"],
        ),
        f"{team['score']:.3f}" if is_scored else "",
        f"{team['low']:.2f}-{team['high']:.2f}" if is_scored else "",
        *(f"{team[name]:,}" for name in ("failed", "rejected", "calls")),
        f"{team['input_tokens'] + team['output_tokens']:,}",
        "" if team["cost"] is None else f"{team['cost']:,.4g}",
        f"{team['seconds']:,.1f}",
    )
