"""The commands on long-term memory."""

from typing import Annotated

import typer

from eneros_llm.cli.commands import Call, Result, app, command
from eneros_llm.i18n import Text, term

group = typer.Typer(help="Add to, search and rebuild long-term memory.", no_args_is_help=True)
app.add_typer(group, name="memory")

Words = Annotated[list[str], typer.Argument(metavar="TEXT")]
_SHOWN_CHARACTERS = 400


def add(
    call: Call, text: Words, kind: Annotated[str, typer.Option(help="Such as procedure.")] = "case"
) -> Result:
    """Store a case or a procedure."""
    with call.open_persistent(Text("A case")) as site, call.screen.spinner(Text("Indexing")):
        case = site.memory.store(" ".join(text), kind=kind)
    call.screen.say(Text("Stored as case {id}.", id=case.id))
    return Result(case)


def search(
    call: Call,
    query: Words,
    limit: Annotated[int, typer.Option(help="How many to show.")] = 5,
    kind: Annotated[str | None, typer.Option(help="case, procedure or incident.")] = None,
) -> Result:
    """Find the nearest cases by meaning, in any language."""
    with call.open() as site, call.screen.spinner(Text("Searching")):
        hits = site.memory.search(" ".join(query), limit, **({"kind": kind} if kind else {}))
    rows = [
        (h.id, f"{h.score:.2f}", h.kind, " ".join(h.summary.split())[:_SHOWN_CHARACTERS])
        for h in hits
    ]
    if rows:
        call.screen.table(term("headings", "Id | Score | Kind | Text"), rows)
    else:
        call.screen.say(Text("Nothing was found."))
    return Result(hits)


def forget(call: Call, id: Annotated[int, typer.Argument(metavar="ID")]) -> Result:
    """Remove a case."""
    with call.open(existing=True) as site:
        site.memory.forget(id)
    call.screen.say(Text("Case {id} is forgotten.", id=id))
    return Result({"forgotten": id})


def reindex(call: Call) -> Result:
    """Build the index again, as is needed after a change of embedder."""
    with call.open() as site, call.screen.spinner(Text("Indexing")):
        count = site.memory.reindex()
    call.screen.say(Text("Indexed {count} cases.", count=count))
    return Result({"indexed": count})


for _function in (add, search, forget, reindex):
    command(_function, group)
