"""A request, with the little of the conversation that it may lean on."""

import re
import unicodedata
from typing import Any, TypedDict

from pydantic import BaseModel

from eneros_llm.domain import InputError, Ref
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Language, Text, listed
from eneros_llm.language import ParsedText, language_of, parse_text
from eneros_llm.language.glossary import subjects
from eneros_llm.language.vocabulary import GOING_ON, REASON

MAX_REQUEST_CHARACTERS = 2000


class ToolCall(TypedDict):
    name: str
    args: dict[str, Any]


class Thread(BaseModel):
    """The context that one turn of a conversation leaves for the next."""

    language: Language = "en"
    focus: list[Ref] = []
    """What "it" would mean."""
    last_call: dict[str, Any] | None = None
    last_request: str = ""
    reading: str = ""
    """How the guide read the last request."""
    unclear: str | None = None
    """The request, if it got a question in return."""
    addressee: str | None = None
    """The agent that the request was addressed to."""


class OperatorRequest:
    """An operator's words as read against the grid and the turn before, with their language."""

    def __init__(
        self,
        text: str,
        grid: Snapshot,
        thread: Thread | None = None,
        phrasings: dict[str, Any] | None = None,
    ) -> None:
        self.thread = thread = thread or Thread()
        self.text, self.grid = text, grid
        self.reading: ParsedText = parse_text(text, grid.network)
        if thread.unclear and _is_wordless(self.reading):
            # The answer to our question, as in "open the tie", "Which one?", "switch 14".
            asked = parse_text(thread.unclear, grid.network)
            kept = asked.without(
                lambda m: m.ambiguous or bool(self.reading.mentions and self._unknown(m.elements))
            )
            self.text = f"{kept} {text}"
            self.reading = parse_text(self.text, grid.network)
        keeps_language = _is_wordless(self.reading) and language_of(text) == "en"
        self.language: Language = thread.language if keeps_language else language_of(self.text)
        self.phrasings = phrasings or {}
        self.confirmed: ToolCall | None = self.phrasings.get(phrasing_key(self.reading))

    @property
    def elements(self) -> list[Ref]:
        """The elements named or, if it says "it" or "that switch", those last spoken of."""
        if self.reading.elements or not self.reading.refers_back:
            return self.reading.elements
        kinds = self.reading.kinds_without_id
        return [ref for ref in self.thread.focus if not kinds or ref.element in kinds]

    @property
    def bare_ids(self) -> list[Ref]:
        """The numbers that stand alone, as in "and 13?", as ids of the kind last spoken of."""
        if self.reading.elements or not self.thread.focus:
            return []
        whole = (f.value for f in self.reading.figures if not f.unit and f.value.is_integer())
        return [Ref(self.thread.focus[0].element, int(value)) for value in whole]

    @property
    def leans_back(self) -> bool:
        """Whether it may go on from the reading before, as "and line 13?" and "do it" do."""
        said = self.reading
        is_a_fragment = not said.mentions and said.terms.isdisjoint(subjects())
        goes_on = said.refers_back or is_a_fragment or re.search(GOING_ON, said.text)
        return bool(self.thread.reading and goes_on)

    @property
    def reason(self) -> str:
        """The operator's own words for why, as in "tag line 5 for tree cutting"."""
        written = unicodedata.normalize("NFKC", self.text).strip(" .!。")
        if found := re.search(REASON, written, re.IGNORECASE):
            return found[found.lastindex or 0].strip()
        clauses = self.reading.clauses
        remarks = [c for c in clauses if not (c.mentions or c.figures or c.refers_back)]
        words = (c.text.strip() for c in remarks if any("filler" not in p.terms for p in c.phrases))
        return next(words, "") if len(clauses) > 1 else ""

    def question(self) -> Text | None:
        """The question to ask first, if a name is ambiguous or an id unknown."""
        for mention in self.reading.mentions:
            words, meant = self.reading.text[mention.start : mention.end], mention.elements
            if mention.ambiguous and not meant:
                return Text('"{words}" matches nothing. Which do you mean?', words=words)
            if mention.ambiguous:
                refs = listed(map(self.grid.label, meant))
                return Text('"{words}" matches {refs}. Which do you mean?', words=words, refs=refs)
            for error in self._unknown(meant):
                return Text("{error} Which do you mean?", error=error)
        return None

    def _unknown(self, elements: tuple[Ref, ...]) -> list[InputError]:
        errors = []
        for ref in elements:
            try:
                self.grid.network.require(ref)
            except InputError as error:
                errors.append(error)
        return errors


def check_length(text: object) -> str:
    if not (isinstance(text, str) and text.strip()):
        raise InputError("The request is empty. Ask in words, such as: Which line is most loaded?")
    if len(text) > MAX_REQUEST_CHARACTERS:
        raise InputError(
            "The request is longer than {n} characters. Shorten it.", n=MAX_REQUEST_CHARACTERS
        )
    return text.strip()


def phrasing_key(reading: ParsedText) -> str:
    return reading.masked.strip(" .!?。")


def _is_wordless(reading: ParsedText) -> bool:
    """Tells whether the text is only elements or only one figure, as an answer may be."""
    return reading.is_only_mentions or (
        len(reading.figures) == 1 and len(reading.masked.split()) <= 2 and reading.masked[0] == "5"
    )
