"""What people see in the terminal. Rich is imported late, since `--help` has no need of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

from eneros_llm.i18n import Language, listed, render

if TYPE_CHECKING:
    from rich.table import Table
    from rich.text import Text as RichText

    from eneros_llm.domain import Message, Run

Rows = Iterable[Sequence[object]]

_LABEL = 9
_MISHAPS = {"failed": "failed", "rejected": "was rejected"}
_COLOURS = {
    "accepted": "green",
    "completed": "green",
    "adjusted": "yellow",
    "awaiting_approval": "yellow",
}


class Screen:
    """Prints each `Text`, and each value that has one, in its language."""

    def __init__(self, language: Language, *, quiet: bool = False, stderr: bool = False) -> None:
        from rich.console import Console

        self.language = language
        self._console = Console(quiet=quiet, stderr=stderr, highlight=False)
        self._operations = 0
        self._lost_mw = 0.0
        self._unserved_mw = 0.0
        self._minute = ""
        self._adjusted: set[str] = set()

    def say(self, text: object, style: str = "") -> None:
        self._console.print(self._plain(text, style), soft_wrap=True)

    def table(self, headers: Sequence[str], rows: Rows, *, clipped: bool = False) -> None:
        self._console.print(self._table(headers, rows, clipped=clipped))

    @contextmanager
    def live_table(self, headers: Sequence[str]) -> Iterator[Callable[[Callable[[], Rows]], None]]:
        """Gives a function that redraws it. Only a terminal is drawn on."""
        from rich.live import Live

        if self._console.quiet or not self._console.is_terminal:
            yield lambda _: None
            return
        with Live(console=self._console, auto_refresh=False, transient=True) as live:
            yield lambda rows: live.update(self._table(headers, rows(), clipped=True), refresh=True)

    def working(self, what: str) -> AbstractContextManager[object]:
        return self._console.status(self._plain(what))

    def event(self, message: "Message", time: datetime | None = None) -> None:
        """One line of the switching order, as it happens, under the minute if one is given."""
        from eneros_llm.domain import (
            PROTECTION,
            Consulted,
            Judged,
            Operated,
            Reported,
            Stuck,
            with_powers,
        )

        if time and self._minute != (minute := f"{time:%Y-%m-%d %H:%M}"):
            self._minute, self._operations = minute, 0
            self.say(minute, "bold underline")
        match message:
            case Reported(node=node, summary=summary):
                self._line(node, summary)
            case Consulted(agent=agent, tool=tool, arguments=arguments):
                given = " ".join(f"{key}={value}" for key, value in arguments.items())
                self.say(f"  {agent} calls {tool} {given:.200}", "dim")
            case Judged(verdict=verdict):
                self._adjusted = {*verdict.reasons} if verdict.adjustments else set()
                lines = [verdict.decision, *verdict.reasons, *verdict.notes]
                self._line("  gate", "\n".join(lines), _COLOURS.get(verdict.decision, "red"))
            case Operated(agent=agent, changes=changes, margins=margins, scaled_changes=scaled):
                self._unserved_mw = margins.unserved_mw or 0.0
                text = f"{listed(with_powers(changes, scaled)):<18} {margins}"
                if agent == PROTECTION:
                    self._lost_mw = self._unserved_mw
                    self._line("trip", text, "red")
                else:
                    self._operations += 1
                    self._line(f"  {self._operations}.", text, "cyan")
            case Stuck(device=device):
                self._line("  stuck", f"{device} did not move", "red")

    def answer(self, run: "Run") -> None:
        self.say(run.answer, "yellow" if run.pending else "")
        self._operations, self._lost_mw = 0, 0.0

    def card(self, run: "Run") -> None:
        """What an operator needs to answer an approval."""
        if run.answer or not (pending := run.pending):
            self.answer(run)
            return
        verdict = pending.verdict
        self.say(f"\nApproval {pending.id}, asked by {pending.agent}", "bold yellow")
        self._line("  why", "; ".join(verdict.approval_reasons))
        if verdict.adjustments:
            self._line("  asked", listed(verdict.shown(pending.asked).changes, 50))
        tags = [f"tag {tag.element}" for tag in pending.asked.tags]
        self._line("  will do", "\n".join(map(str, [*verdict.shown_steps(), *tags])))
        self._line("  before", verdict.margins[0])
        self._line("  after", verdict.margins[-1])

    def ending(self, run: "Run") -> None:
        if run.workflow == "chat":
            if not run.pending:
                self.answer(run)
            return
        closing = run.status.replace("_", " ").capitalize()
        if self._lost_mw:
            restored_mw = max(self._lost_mw - self._unserved_mw, 0)
            closing += f": {self._lost_mw:.3f} MW lost, {restored_mw:.3f} MW restored"
        closing += f" in {self._operations} operations" if self._operations > 1 else ""
        colour = _COLOURS.get(run.status, "red")
        follow_up = next((r["follow_up"] for r in run.reports.values() if "follow_up" in r), None)
        follow_up = run.status in ("completed", "escalated") and follow_up
        if follow_up and run.status == "completed":
            closing, colour = f"{closing}, but limits are still broken", "yellow"
        self.say(f"\n{closing}.", f"bold {colour}")
        if run.status != "awaiting_approval":
            for reason in self._reasons(run)[:3]:
                self.say(f"  {reason}")
        if follow_up:
            self.say("Next, with the same --state, or else the same --grid and --fault:")
            self.say(f"  eneros run {follow_up}")
        self._operations, self._lost_mw, self._adjusted = 0, 0.0, set()

    def _reasons(self, run: "Run") -> list[str]:
        """Under "Completed", a bare reason would read as if it told of the grid now."""
        told, handled = set(self._adjusted), []
        for name, report in run.reports.items():
            if run.status == "completed" and report["status"] in _MISHAPS:
                told.update(reasons := report["reasons"] or [""])
                mishap = _MISHAPS[report["status"]]
                handled.append(f"Earlier, {name} {mishap} and a branch took over: {reasons[0]}")
        return [*handled, *(each for each in run.reasons if each not in told)]

    def _line(self, label: str, text: object, style: str = "") -> None:
        from rich.table import Table

        if not self._console.is_terminal:  # whole lines, for grep
            self.say(f"{label:<{_LABEL}} {text}".replace("\n", "\n" + " " * (_LABEL + 1)))
            return
        row = Table.grid(padding=(0, 1))
        row.add_column(min_width=_LABEL, style="bold")
        row.add_column(overflow="fold")
        row.add_row(self._plain(label), self._plain(text, style))
        self._console.print(row)

    def _plain(self, text: object, style: str = "") -> "RichText":
        """Names come from users' files, so neither markup nor a terminal's escapes take effect."""
        from rich.text import Text as RichText

        said = render(text, self.language)
        return RichText("".join(c if c.isprintable() or c == "\n" else " " for c in said), style)

    def _table(self, headers: Sequence[str], rows: Rows, *, clipped: bool = False) -> "Table":
        """With `clipped`, a row is one line, and its last cell gets what room is left."""
        from rich.table import Table

        table = Table(box=None, pad_edge=False, expand=clipped)
        for header in headers:
            if clipped:
                table.add_column(
                    self._plain(header), no_wrap=True, ratio=1 if header == headers[-1] else None
                )
            else:
                table.add_column(self._plain(header), overflow="fold")
        for row in rows:
            table.add_row(*map(self._plain, row))
        return table
