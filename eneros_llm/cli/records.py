"""The commands on the record: the audit, tags, earths, repairs and the grid itself."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from eneros_llm.cli.commands import FAILED, Call, Result, command
from eneros_llm.cli.runs import finish_run
from eneros_llm.i18n import Text, joined, listed, term

if TYPE_CHECKING:
    from eneros_llm.site import Site

Elements = Annotated[list[str], typer.Argument(metavar="ELEMENT...")]
CrewName = Annotated[
    str, typer.Option(metavar="NAME", show_default=False, help="The crew that holds it.")
]
_NO_REASON = Text("do not operate")


def _time_option(help: str) -> Any:
    formats = ["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M"]
    return typer.Option(formats=formats, metavar="TIME", help=help)


@command
def audit(
    call: Call,
    action: Annotated[Literal["verify"] | None, typer.Argument(help="Check the chain.")] = None,
    last: Annotated[int | None, typer.Option(min=1, help="Only the latest entries.")] = None,
    search: Annotated[
        str,
        typer.Option(metavar="WORDS", show_default=False, help="Only the runs that hold them all."),
    ] = "",
    element: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this element's history.")
    ] = None,
    since: Annotated[datetime | None, _time_option("Only from this time on, in UTC.")] = None,
    until: Annotated[datetime | None, _time_option("Only up to this time, in UTC.")] = None,
) -> Result:
    """Show who asked what, the verdict, who approved and what was done."""
    from eneros_llm.site.trail import attributions_of

    with call.open(existing=True) as site:
        if action:
            return _verify(call, site)
        entries = site.audit(last=last, search=search, element=element, since=since, until=until)
        behind = attributions_of(site.internals.services, entries)
    notes = {seq: each.describe() for seq, each in behind.items()}
    said = {e.seq: joined((e.describe(), notes.get(e.seq)), "\n") for e in entries}
    rows = [(e.seq, e.time[:19].replace("T", " "), e.shown_actor(), said[e.seq]) for e in entries]
    call.screen.table(term("headings", "# | Time (UTC) | Who | What"), rows)
    return Result([dict(e) | (vars(behind[e.seq]) if e.seq in behind else {}) for e in entries])


def _verify(call: Call, site: "Site") -> Result:
    check, say = site.verify_audit(), call.screen.say
    if check.intact:
        say(Text("The audit is intact: {n} entries, head {head}", n=check.entries, head=check.head))
    else:
        say(Text("The audit is broken: {problem}.", problem=check.problem), "bold red")
    return Result(check, 0 if check.intact else FAILED)


@command
def export(
    call: Call, file: Annotated[Path, typer.Argument(help="A .json or .xlsx file.")]
) -> Result:
    """Write the grid as it is now, as pandapower JSON or Excel."""
    from eneros_llm.grid import save_grid

    with call.open() as site:
        save_grid(site.export(), file)
        revision = site.snapshot().revision
    call.screen.say(Text("Wrote revision {revision} to {file}.", revision=revision, file=file))
    return Result({"file": str(file), "revision": revision})


@command
def tags(call: Call) -> Result:
    """List the tags and the earths."""
    with call.open() as site:
        return _show_tags(call, site)


@command
def tag(
    call: Call,
    element: str,
    reason: Annotated[str, typer.Argument(help="What the tag says.")] = _NO_REASON,
    crew: CrewName = "",
) -> Result:
    """Tag a device so that it does not move, or a line or bus so that it is not energised."""
    with call.open_persistent(Text("A tag")) as site:
        site.tag(element, _NO_REASON if reason == _NO_REASON else reason, crew=crew)
        return _show_tags(call, site)


@command
def untag(call: Call, elements: Elements, crew: CrewName = "") -> Result:
    """Lift one crew's tags from these elements."""
    with call.open(existing=True) as site:
        site.untag(*elements, crew=crew)
        return _show_tags(call, site)


@command
def earths(call: Call) -> Result:
    """List the earths."""
    with call.open() as site:
        return _show_earths(call, site)


@command
def earth(call: Call, elements: Elements, crew: CrewName = "") -> Result:
    """Earth lines, transformers, buses or units that are dead and isolated."""
    with call.open_persistent(Text("An earth")) as site:
        run = site.earth(*elements, crew=crew, approve=call.options.yes, progress=call.screen.event)
        result = finish_run(call, site, run)
        _show_earths(call, site)
        return result


@command
def unearth(call: Call, elements: Elements, crew: CrewName = "") -> Result:
    """Remove one crew's earths from these elements."""
    with call.open(existing=True) as site:
        site.unearth(*elements, crew=crew)
        return _show_earths(call, site)


@command
def fault(
    call: Call,
    element: Annotated[str, typer.Argument(help="A line, trafo or bus.")],
    stuck: Annotated[
        list[str] | None, typer.Option(metavar="ELEMENT", help="A switch that will not move.")
    ] = None,
) -> Result:
    """Let a fault befall the simulated plant, for `eneros up` to deal with."""
    with call.open_persistent(Text("A fault")) as site:
        tripped = site.fault(element, stuck=",".join(stuck).split(",") if stuck else ())
    told = Text("Tripped: {breakers}.", breakers=listed(tripped))
    call.screen.say(told if tripped else Text("It is dead, so nothing tripped."))
    return Result({"tripped": [*map(str, tripped)]})


@command
def repair(call: Call, elements: Elements) -> Result:
    """Report faults repaired or stuck switches freed. Nothing is switched."""
    with call.open(existing=True) as site:
        site.repair(*elements)
    call.screen.say(Text("Recorded. `eneros run recover` brings back what is out."))
    return Result({"repaired": elements})


def _show_tags(call: Call, site: "Site") -> Result:
    if hung := site.tags():
        rows = [(str(each.element), each.holder, each.by, each.reason) for each in hung]
        call.screen.table(term("headings", "Element | Crew | By | Reason"), rows)
    else:
        call.screen.say(Text("Nothing is tagged."))
    if site.earths():
        _show_earths(call, site)
    return Result(hung)


def _show_earths(call: Call, site: "Site") -> Result:
    if applied := site.earths():
        rows = [(str(each.element), each.holder, each.by) for each in applied]
        call.screen.table(term("headings", "Earth on | Crew | By"), rows)
    else:
        call.screen.say(Text("Nothing is earthed."))
    return Result(applied)


@command
def migrate(call: Call) -> Result:
    """Copy the state folder's record into the services that eneros.toml names."""
    import eneros_llm.site as sites

    check, say = sites.migrate(spec := call.spec()), call.screen.say
    n, head = check.entries, check.head
    say(Text("Copied {n} entries. The audit is intact, with head {head}", n=n, head=head))
    say(Text("The record in {folder} is as it was, and is no longer used.", folder=spec.folder))
    if spec.tenants and not call.options.tenant:
        names = listed(spec.tenants)
        say(Text("Each tenant is copied by itself, with --tenant: {names}.", names=names))
    return Result(check)
