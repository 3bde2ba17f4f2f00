"""The commands on users' files: checking a grid, looking at a history, starting a site."""

import math
import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from eneros_llm.cli.commands import BAD_INPUT, Call, Result, command
from eneros_llm.cli.tables import CsvFile, require_writable, write_rows
from eneros_llm.domain import InputError
from eneros_llm.i18n import Text, by_english, joined, listed, term

_SHOWN_OF_A_KIND = 5
_STYLES = {"error": "red", "warning": "yellow", "note": ""}
_SEVERITIES = by_english(
    term("severity", "error"), term("severity", "warning"), term("severity", "note")
)


@command
def check(
    call: Call,
    file: Annotated[str | None, typer.Argument(help="A grid. Default: the site's.")] = None,
    csv: CsvFile = None,
) -> Result:
    """List what is wrong or doubtful in a grid, and how to mend it."""
    from eneros_llm.grid import Finding, check_grid

    require_writable(csv)
    if grid := file or call.spec().grid:
        findings = check_grid(grid)
    else:
        with call.open() as site:
            findings = check_grid(site.snapshot().network)
    kinds, seen = Counter((f.severity, f.check) for f in findings), Counter[tuple[str, str]]()
    for finding in findings:
        seen[kind := (finding.severity, finding.check)] += 1
        if seen[kind] <= _SHOWN_OF_A_KIND:
            label = Text.pair(", ".join(kind), _SEVERITIES[finding.severity].zh)
            call.screen.say(joined((label, finding), ": "), _STYLES[finding.severity])
        if seen[kind] == _SHOWN_OF_A_KIND < kinds[kind]:
            more = Text("and {count} more; see --json or --csv", count=kinds[kind] - seen[kind])
            call.screen.say("  " + more, "dim")
    counts = {f"{s}s": sum(f.severity == s for f in findings) for s in _STYLES}
    call.screen.say(
        Text("Errors: {errors}, warnings: {warnings}, notes: {notes}", **counts), "bold"
    )
    write_rows(csv, [dict(finding) for finding in findings], Finding.model_fields)
    return Result({**counts, "findings": findings}, BAD_INPUT if counts["errors"] else 0)


@command
def history(
    call: Call,
    file: Annotated[Path, typer.Argument(help="A .csv or .xlsx file.")],
    quantity: Annotated[
        Literal["load", "solar", "wind", "price"], typer.Option(help="What the series is.")
    ] = "load",
    column: Annotated[
        str | None, typer.Option(help="Its heading, or its rows' label, such as a zone.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="Its name, if several could be.")] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="For dates like 01/02/2024.")
    ] = None,
    timezone: Annotated[str | None, typer.Option(help="Such as Europe/Berlin.")] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="For numbers like 1,234.")
    ] = None,
    csv: CsvFile = None,
) -> Result:
    """Show how a time series of load, solar, wind or prices is read."""
    from eneros_llm.grid import read_history

    require_writable(csv)
    if csv and csv.resolve() == file.expanduser().resolve():
        raise InputError(
            "{csv} is the history itself, and would lose columns. Name another file.", csv=csv
        )
    read = read_history(
        file,
        quantity,
        column=column,
        sheet=sheet,
        day_first=day_first,
        timezone=timezone,
        decimal=decimal,
    )
    past = read.past.drop(columns="clock")
    facts = {
        "start": past.index[0].isoformat(),
        "end": past.index[-1].isoformat(),
        "step_minutes": read.step.total_seconds() / 60,
        "steps": len(past),
        "gaps": int(past.value.isna().sum()),
        "steps_ahead": len(read.ahead),
        "unit": read.unit,
    }
    columns = {
        name: {"heading": read.headings[name], **cells.agg(["min", "mean", "max"]).to_dict()}
        for name, cells in past.items()
    }
    call.screen.fields(facts.items())
    rows = (
        (name, each["heading"], *(f"{each[key]:.6g}" for key in ("min", "mean", "max")))
        for name, each in columns.items()
    )
    call.screen.table(term("headings", "Column | Heading | Lowest | Mean | Highest"), rows)
    for note in read.notes:
        call.screen.say(note, "yellow")
    if csv:
        values = (
            {"time": time.isoformat(), **{k: v for k, v in row.items() if not math.isnan(v)}}
            for part in (read.past, read.ahead)
            for time, row in part[past.columns].to_dict("index").items()
        )
        write_rows(csv, list(values), ["time", *past])
    return Result({**facts, "columns": columns, "notes": read.notes})


@command
def init(call: Call, folder: Annotated[Path, typer.Argument(metavar="DIR")]) -> Result:
    """Start a site for a grid, such as: eneros init north --grid north.xlsx"""
    from eneros_llm.site import create_site

    if not call.options.grid:
        raise InputError("Name the site's grid, as in: eneros init north --grid mv_oberrhein.")
    files = create_site(folder, call.options.grid)
    call.screen.say(
        Text("Wrote {files} in {folder}. Next:", files=listed(files, 20), folder=folder)
    )
    for line in (f"cd {shlex.quote(str(folder))}", "eneros check", "eneros tool load_flow"):
        call.screen.say(f"  {line}")
    needs = Text("Studio; needs: {command}", command='pip install "langgraph-cli[inmem]"')
    call.screen.say("  LANGGRAPH_CLI_NO_ANALYTICS=1 langgraph dev    # " + needs)
    return Result({"folder": str(folder), "files": files})
