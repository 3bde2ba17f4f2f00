"""A model's words at a terminal, from when they are written until the checked answer comes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from eneros_llm.i18n import Language, Text, render

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text as RichText

    from eneros_llm.domain import Message

_LINES = 8
_KEPT_CHARACTERS = 2000
_MARGIN = "  | "


def printable(text: str) -> str:
    """Returns the text with a space for each character that could control a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


class UncheckedWords:
    """What each agent's model has written since that agent last called a tool or reported."""

    def __init__(self) -> None:
        self._by_agent: dict[str, str] = {}

    def note(self, message: "Message") -> None:
        from eneros_llm.domain import Consulted, Reported, Token

        match message:
            case Token(agent=agent, text=text):
                words = (self._by_agent.get(agent, "") + printable(text)).lstrip()
                # It is cut seldom, since each cut moves the ends of the lines.
                is_long = len(words) > 2 * _KEPT_CHARACTERS
                self._by_agent[agent] = words[-_KEPT_CHARACTERS:] if is_long else words
            case Consulted(agent=agent) | Reported(node=agent):
                self._by_agent.pop(agent, None)

    def lines(self, console: "Console", language: Language) -> Iterator["RichText"]:
        """Yields each agent's last lines under a label that says what they are.

        They fit the window, since a line that has scrolled out of it cannot be erased.
        """
        from rich.text import Text as RichText

        room = max(console.height - 2, 0)
        agents = [*self._by_agent.items()][: room // 2]
        for agent, words in agents:
            label = Text("From {agent}, not yet checked:", agent=agent)
            said = printable(render(label, language))
            yield RichText(f"  {said}", "yellow", no_wrap=True, overflow="ellipsis")
            wrapped = RichText(words).wrap(console, max(console.width - len(_MARGIN), 2))
            for line in wrapped[-min(room // len(agents) - 1, _LINES) :]:
                yield RichText(_MARGIN + line.plain, "dim", no_wrap=True, overflow="crop")
