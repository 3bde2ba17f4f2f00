"""The commands on the record: the audit, tags, repairs and the grid itself."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from eneros_llm.cli.commands import FAILED, Call, Result, command
from eneros_llm.i18n import Text, listed

if TYPE_CHECKING:
    from eneros_llm.site import Site

Elements = Annotated[list[str], typer.Argument(metavar="ELEMENT...")]


@command
def audit(
    call: Call,
    action: Annotated[Literal["verify"] | None, typer.Argument(help="Check the chain.")] = None,
    last: Annotated[int | None, typer.Option(min=1, help="Only the latest entries.")] = None,
) -> Result:
    """Show who asked what, the verdict, who approved and what was done."""
    with call.open(existing=True) as site:
        if action:
            check = site.verify_audit()
            if check.intact:
                call.screen.say(f"The audit is intact: {check.entries} entries, head {check.head}")
            else:
                call.screen.say(f"The audit is broken: {check.problem}.", "bold red")
            return Result(check, 0 if check.intact else FAILED)
        entries = site.audit(last=last)
    call.screen.table(
        ["#", "Time (UTC)", "Who", "What"],
        [(e.seq, e.time[:19].replace("T", " "), e.actor, e.describe()) for e in entries],
    )
    return Result(entries)


@command
def export(
    call: Call, file: Annotated[Path, typer.Argument(help="A .json or .xlsx file.")]
) -> Result:
    """Write the grid as it is now, as pandapower JSON or Excel."""
    from eneros_llm.grid import save_grid

    with call.open() as site:
        save_grid(site.export(), file)
        revision = site.snapshot().revision
    call.screen.say(f"Wrote revision {revision} to {file}.")
    return Result({"file": str(file), "revision": revision})


@command
def tags(call: Call) -> Result:
    """List the tags."""
    with call.open() as site:
        return _tags(call, site)


@command
def tag(
    call: Call,
    element: str,
    reason: Annotated[str, typer.Argument(help="What the tag says.")] = "do not operate",
) -> Result:
    """Tag a device so that it does not move, or a line or bus so that it is not energised."""
    with call.open_lasting(Text("A tag")) as site:
        site.tag(element, reason)
        return _tags(call, site)


@command
def untag(call: Call, elements: Elements) -> Result:
    """Lift the tags on these elements."""
    with call.open(existing=True) as site:
        site.untag(*elements)
        return _tags(call, site)


@command
def fault(
    call: Call,
    element: Annotated[str, typer.Argument(help="A line, trafo or bus.")],
    stuck: Annotated[
        list[str] | None, typer.Option(metavar="ELEMENT", help="A switch that will not move.")
    ] = None,
) -> Result:
    """Let a fault befall the simulated plant, for `eneros up` to deal with."""
    with call.open_lasting(Text("A fault")) as site:
        tripped = [
            *map(str, site.fault(element, stuck=",".join(stuck).split(",") if stuck else ()))
        ]
    call.screen.say(
        f"Tripped: {listed(tripped)}." if tripped else "It is dead, so nothing tripped."
    )
    return Result({"tripped": tripped})


@command
def repair(call: Call, elements: Elements) -> Result:
    """Report faults repaired or stuck switches freed. Nothing is switched."""
    with call.open(existing=True) as site:
        site.repair(*elements)
    call.screen.say("Recorded. `eneros run recover` brings back what is out.")
    return Result({"repaired": elements})


def _tags(call: Call, site: "Site") -> Result:
    if hung := site.tags():
        call.screen.table(["Element", "By", "Reason"], [(t.element, t.by, t.reason) for t in hung])
    else:
        call.screen.say("Nothing is tagged.")
    return Result(hung)


@command
def migrate(call: Call) -> Result:
    """Copy the state folder's record into the services that eneros.toml names."""
    import eneros_llm.site as sites

    check = sites.migrate(choice := call.choice())
    call.screen.say(f"Copied {check.entries} entries. The audit is intact, with head {check.head}")
    call.screen.say(f"The record in {choice.folder} is as it was, and is no longer used.")
    if others := [*choice.tenants] * (not call.options.tenant):
        call.screen.say(f"Each tenant is copied by itself, with --tenant: {listed(others)}.")
    return Result(check)
