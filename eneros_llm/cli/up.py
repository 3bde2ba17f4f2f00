"""`eneros up`: the site's agents under supervision, with a table of their health."""

import logging
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from typing import TYPE_CHECKING, Annotated, Any

import typer

from eneros_llm.cli.commands import FAILED, Call, Result, long_running_command
from eneros_llm.cli.replays import read_duration, read_replay, require_within, show_report
from eneros_llm.cli.screen import Rows
from eneros_llm.domain import ConflictError, InputError, suggest
from eneros_llm.i18n import Language, Text, joined, listed, render, term

if TYPE_CHECKING:
    import asyncio

    from eneros_llm.domain import Message, Replay
    from eneros_llm.runtime import Supervisor
    from eneros_llm.site import Site

_HEADERS = term(
    "headings", "Agent | State | Priority | Steps | Waiting | Restarts | Heartbeat | Latest"
)
_MOST_ROWS = 20
_REFRESH_SECS = 0.5
_FOR_EVER_SECS = 1e18


@long_running_command
def up(
    call: Call,
    duration: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="Site time, as in 90s, 5m or 1d.")
    ] = None,
    speed: Annotated[float, typer.Option(help="Site seconds for each real one, or inf.")] = 1,
    start: Annotated[
        str | None, typer.Option(metavar="DATE", help="Where in the profiles, as in 2016-06-15.")
    ] = None,
    fault: Annotated[
        list[str] | None,
        typer.Option(metavar="ELEMENT@TIME", help="A fault, as in line:12@6h. Repeat it for more."),
    ] = None,
    repair_after: Annotated[
        str | None, typer.Option(metavar="TIME", help="How long each repair takes.")
    ] = None,
) -> Result:
    """Run the site's agents under supervision, replaying the site's profiles if it has any."""
    import asyncio  # here, as it would be a tenth of the time of --help

    from eneros_llm.concurrency import Clock

    replay = read_replay(start, fault or [], repair_after)
    seconds, clock = None if duration is None else read_duration(duration), Clock(speed=speed)
    if clock.jumps and seconds is None:
        raise InputError("At --speed inf, say how long to run, as in --for 1d.")
    require_within(replay, seconds)
    with _on_signals(signal.default_int_handler), call.open(clock=clock) as site:
        site.resume(approve=call.options.yes, progress=call.screen.event)
        with _alarms_on_screen(call):
            supervisor = asyncio.run(_supervise(call, site, seconds, replay))
        pending = site.pending()
    health = supervisor.health()
    call.screen.table(_HEADERS, _rows(supervisor, call.options.language), clipped=True)
    report = None
    with suppress(ConflictError):  # another worker has it
        show_report(call.screen, report := supervisor.report())
    if pending:
        ids = listed(each.id for each in pending)
        call.screen.say(Text("Waiting for approval: {ids}.", ids=ids), "yellow")
    failed = any(each.state == "failed" for each in health.values())
    document = {"agents": [*health.values()], "alarms": supervisor.alarms, "pending": pending}
    document |= {"report": report}
    return Result({"status": "failed" if failed else "completed", **document}, FAILED * failed)


async def _supervise(
    call: Call, site: "Site", seconds: float | None, replay: "Replay"
) -> "Supervisor":
    import asyncio

    def show_event(message: "Message") -> None:
        call.screen.event(message, site.clock.now())

    supervisor = site.supervise(approve=call.options.yes, progress=show_event, replay=replay)
    with _stop_signal() as stop:
        async with supervisor:
            _warn_of_unused_sections(call, site, supervisor)
            _announce(call, supervisor, is_endless=seconds is None)
            passed = supervisor.resumed_after
            left = _FOR_EVER_SECS if seconds is None else max(seconds - passed.total_seconds(), 0)
            ends: list[asyncio.Task[object]] = [asyncio.create_task(stop.wait())]
            ends.append(asyncio.create_task(supervisor.run_for(left)))
            helping = _help_evaluations(call, site)
            with call.screen.live_table(_HEADERS) as show:
                while not any(end.done() for end in ends):
                    show(lambda: _rows(supervisor, call.options.language))
                    await asyncio.wait(ends, timeout=_REFRESH_SECS, return_when="FIRST_COMPLETED")
            for end in (*ends, *helping):
                if not end.cancel():
                    end.result()
            if stop.is_set():
                call.screen.say(Text("Finishing the work in hand. Ctrl-C again cuts that short."))
    return supervisor


def _help_evaluations(call: Call, site: "Site") -> "list[asyncio.Task[None]]":
    """On a cluster, starts to take the cases that `eneros eval` offers."""
    if not site.internals.services.exchange.relay:
        return []
    import asyncio

    from eneros_llm.evaluation.sharing import serve_cases

    return [asyncio.create_task(serve_cases(site, call.spec()))]


def _announce(call: Call, supervisor: "Supervisor", *, is_endless: bool) -> None:
    say, n = call.screen.say, len(supervisor)
    if passed := supervisor.resumed_after:
        say(Text("This replay was cut short {passed} in, and goes on from there.", passed=passed))
    if is_endless and call.spec().settings.cluster.ledger:
        say(Text("{n} agents are up on this worker, for now. Ctrl-C stops them.", n=n))
    elif is_endless:
        say(Text("{n} agents are up. Ctrl-C stops them.", n=n))


def _warn_of_unused_sections(call: Call, site: "Site", supervisor: "Supervisor") -> None:
    """Warns of `[agents.NAME]` with no such agent, as a typo would leave one without limits."""
    names = {*(agent.name for agent in site.agents), *supervisor.team}
    for name in sorted(call.spec().settings.agents.keys() - names):
        idle = Text("[agents.{name}] names no agent that is up.", name=name)
        call.screen.say(joined((idle, suggest(name, names))), "yellow")


@contextmanager
def _stop_signal() -> Iterator["asyncio.Event"]:
    """Yields an event that the first signal sets. A second interrupts the drained shutdown."""
    import asyncio

    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    task, signals = asyncio.current_task(), count()
    assert task

    def ask_to_stop(*_: object) -> None:
        loop.call_soon_threadsafe(task.cancel if next(signals) else stop.set)

    try:
        with _on_signals(ask_to_stop):
            yield stop
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


@contextmanager
def _on_signals(handler: Callable[..., Any]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    kinds = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    earlier = {kind: signal.signal(kind, handler) for kind in kinds}
    try:
        yield
    finally:
        for kind, its_handler in earlier.items():
            signal.signal(kind, its_handler)


@contextmanager
def _alarms_on_screen(call: Call) -> Iterator[None]:
    """Shows alarms on the screen, as the log's own handler would tear the live table."""

    def show(record: logging.LogRecord) -> bool:
        call.screen.say(record.getMessage(), "yellow")
        return call.options.json

    (log := logging.getLogger("eneros_llm.runtime.actors.alarms")).addFilter(show)
    try:
        yield
    finally:
        log.removeFilter(show)


def _rows(supervisor: "Supervisor", language: Language) -> Rows:
    """Returns a row for each agent: those in trouble first, and then by priority."""
    from eneros_llm.runtime.actors.lifecycle import LIFECYCLE_NAMES

    agents = sorted(
        supervisor, key=lambda a: (a.state != "failed", not a.last_error, -a.agent.priority)
    )
    for health in (agent.health() for agent in agents[:_MOST_ROWS]):
        silent_secs = (datetime.now(UTC) - health.last_heartbeat).total_seconds()
        latest = health.summary
        if health.result_time and health.result_time >= (health.summary_time or health.result_time):
            latest = health.result
        latest = (health.last_error if health.state == "failed" else None) or latest
        yield (
            health.name,
            Text("busy")
            if health.busy and health.state == "running"
            else LIFECYCLE_NAMES[health.state],
            health.priority,
            health.steps,
            health.waiting,
            health.restarts,
            Text("{secs:.0f} s ago", secs=silent_secs),
            render(latest or health.last_error or "", language).partition("\n")[0][:120],
        )
    for state, number in Counter(agent.state for agent in agents[_MOST_ROWS:]).items():
        yield Text("{number:,} more", number=number), LIFECYCLE_NAMES[state]
