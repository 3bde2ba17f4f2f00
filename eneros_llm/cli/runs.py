"""The commands that start, approve, decline and resume runs, and show their schedules."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from eneros_llm.cli.commands import Call, Result, command, read_pair, read_pairs
from eneros_llm.cli.tables import CsvFile, require_writable, write_order
from eneros_llm.cli.transcripts import TranscriptFile, write_transcript
from eneros_llm.domain import InputError
from eneros_llm.i18n import Text, render

if TYPE_CHECKING:
    from eneros_llm.domain import Run
    from eneros_llm.site import Site

EXIT_CODES = {
    "completed": 0,
    "failed": 1,
    "rejected": 3,
    "escalated": 3,
    "awaiting_approval": 4,
    "instructed": 4,
}
_GOING_ON = Text("Going on")

AllowOutage = Annotated[
    bool, typer.Option("--allow-outage", help="Load may be left without supply.")
]
AllowTradeOff = Annotated[
    bool, typer.Option("--allow-tradeoff", help="A limit may be broken to end a greater harm.")
]
ReportFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write a report, as one .html file.")
]
ApprovalId = Annotated[str, typer.Argument(metavar="ID", help="As the run printed it.")]


def _elements(help: str) -> Any:
    return typer.Option(metavar="ELEMENT", help=f"{help} Repeat it, or use commas.")


@command
def run(
    call: Call,
    workflow: Annotated[str, typer.Argument(help="fdir, recover, operations, or your own.")],
    inputs: Annotated[list[str] | None, typer.Argument(metavar="KEY=VALUE")] = None,
    fault: Annotated[
        list[str] | None, typer.Option(metavar="ELEMENT", help="Fault an element first.")
    ] = None,
    stuck: Annotated[list[str] | None, _elements("A switch that will not move.")] = None,
    missing_indicator: Annotated[
        list[str] | None, _elements("An indicator that is silent.")
    ] = None,
    wrong_indicator: Annotated[list[str] | None, _elements("One that reads wrongly.")] = None,
    csv: CsvFile = None,
    report: ReportFile = None,
    transcript: TranscriptFile = None,
) -> Result:
    """Run a workflow, such as: eneros run fdir --fault line:161"""
    given = read_pairs(inputs)
    _require_writable(csv, report, transcript)
    lists = {
        "stuck": stuck,
        "missing_indicators": missing_indicator,
        "wrong_indicators": wrong_indicator,
    }
    given |= {key: ",".join(words).split(",") for key, words in lists.items() if words}
    if fault:
        given["fault"], *others = fault
        if others:
            raise InputError("A run takes one --fault. Run again on the same --state for the next.")
    with call.open() as site:
        screen = call.screen
        with screen.following(Text("Running {workflow}", workflow=workflow)) as progress:
            started = site.run(
                workflow, given, approve=call.options.yes, progress=progress, tokens=screen.is_live
            )
        return finish_run(call, site, started, csv, report, transcript)


@command
def act(
    call: Call,
    changes: Annotated[list[str], typer.Argument(metavar="ELEMENT FIELD=VALUE...")],
    allow_outage: AllowOutage = False,
    allow_tradeoff: AllowTradeOff = False,
    csv: CsvFile = None,
) -> Result:
    """Propose changes, such as: eneros act gen:1 p_mw=120 switch:14 closed=false"""
    asked = _read_changes(changes)
    require_writable(csv)
    with call.open() as site:
        with call.screen.spinner(Text("Checking")):
            started = site.act(
                asked,
                allow_outage=allow_outage,
                allow_tradeoff=allow_tradeoff,
                approve=call.options.yes,
                progress=call.screen.event,
            )
        return finish_run(call, site, started, csv)


@command
def approve(
    call: Call,
    id: ApprovalId,
    csv: CsvFile = None,
    report: ReportFile = None,
    transcript: TranscriptFile = None,
) -> Result:
    """Approve a permit, and go on with its run."""
    _require_writable(csv, report, transcript)
    with call.open(existing=True) as site:
        resumed = answer_permit(call, site, id, yes=True, approve=call.options.yes)
        return finish_run(call, site, resumed, csv, report, transcript)


@command
def decline(
    call: Call,
    id: ApprovalId,
    csv: CsvFile = None,
    report: ReportFile = None,
    transcript: TranscriptFile = None,
) -> Result:
    """Decline a permit."""
    _require_writable(csv, report, transcript)
    with call.open(existing=True) as site:
        ended = answer_permit(call, site, id, yes=False)
        return finish_run(call, site, ended, csv, report, transcript)


@command
def resume(call: Call) -> Result:
    """Finish interrupted runs, and show the approvals that are waiting."""
    results = []
    if call.spec().has_state:
        with call.open() as site:
            with call.screen.following(_GOING_ON) as progress:
                runs = site.resume(
                    approve=call.options.yes, progress=progress, tokens=call.screen.is_live
                )
            results = [finish_run(call, site, each) for each in runs]
    if not results:
        call.screen.say(Text("There is nothing to resume."))
    exit_code = max((result.exit_code for result in results), default=0)
    return Result({"runs": [result.document for result in results]}, exit_code)


@command
def schedule(
    call: Call,
    id: Annotated[str | None, typer.Argument(metavar="RUN", help="Default: the latest.")] = None,
    csv: CsvFile = None,
    report: ReportFile = None,
) -> Result:
    """Show a run's switching schedule, with the places and the expected readings."""
    from eneros_llm.site import write_schedule

    require_writable(csv)
    require_writable(report, ".html", ".htm")
    with call.open(existing=True) as site:
        run = site.internals.runs.result(id or site.internals.latest_run())
        if not (schedules := site.schedules(run)):
            raise InputError(
                "The run {id} of {workflow} switched nothing and wrote no schedule. Name another "
                "run: `eneros audit --json` has their ids.",
                id=run.id,
                workflow=run.workflow,
            )
        for each in schedules:
            call.screen.schedule(each)
        if csv:
            write_schedule(schedules, csv, call.options.language)
        _write_report(call, site, run, report)
    return Result(schedules)


def _require_writable(csv: Path | None, report: Path | None, transcript: Path | None) -> None:
    require_writable(csv)
    require_writable(report, ".html", ".htm")
    require_writable(transcript, ".json")


def _read_changes(words: list[str]) -> list[dict[str, Any]]:
    from eneros_llm.domain import Ref

    groups: list[tuple[Ref, list[str]]] = []
    for word in words:
        if "=" in word and groups:
            groups[-1][1].append(word)
        elif groups and not groups[-1][1]:
            break
        else:
            groups.append((Ref.parse(word), []))
    for element, pairs in groups:
        if not pairs:
            raise InputError(
                "Say what to set on {element}, with = and no spaces: gen:1 p_mw=120.",
                element=element,
            )
    return [
        {**element._asdict(), "field": field.lower(), "value": value}
        for element, pairs in groups
        for field, value in map(read_pair, pairs)
    ]


def answer_permit(call: Call, site: "Site", id: str, *, yes: bool, approve: bool = False) -> "Run":
    """Approves or declines a permit, and shows its run as it goes on."""
    with call.screen.following(_GOING_ON) as progress:
        if yes:
            return site.approve(id, approve=approve, progress=progress, tokens=call.screen.is_live)
        return site.decline(id, progress=progress)


def finish_run(
    call: Call,
    site: "Site",
    run: "Run",
    csv: CsvFile = None,
    report: ReportFile = None,
    transcript: TranscriptFile = None,
) -> Result:
    screen, question = call.screen, render(Text("Approve?"), call.options.language)
    at_a_terminal = not call.options.json and sys.stdin.isatty() and sys.stdout.isatty()
    while run.pending and at_a_terminal:
        screen.show_approval(run)
        run = answer_permit(call, site, run.pending.id, yes=typer.confirm(question))
    if run.pending:
        screen.show_approval(run)
    screen.show_outcome(run)
    if run.pending and call.spec().folder:
        words = shlex.join([run.pending.id, *call.site_flags()])
        screen.say(f"  eneros approve {words}\n  eneros decline {words}")
    elif run.pending:
        screen.say(
            "  " + Text("A scratch copy is not kept. Run again with --yes, or with --state FOLDER.")
        )
    screen.show_usage(run)
    write_order(csv, run, site.snapshot())
    write_transcript(transcript, run)
    _write_report(call, site, run, report)
    return Result(run, EXIT_CODES[run.status])


def _write_report(call: Call, site: "Site", run: "Run", report: Path | None) -> None:
    if report:
        from eneros_llm.diagram.report import write_report

        with call.screen.spinner(Text("Writing the report")):
            write_report(report, site, run, call.options.language)
        call.screen.say(Text("The report is in {report}.", report=report))
