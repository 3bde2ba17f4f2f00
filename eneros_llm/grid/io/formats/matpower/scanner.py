"""A position in MATLAB text, which moves past what it recognises."""

import re
from typing import NoReturn

from eneros_llm.domain import InputError
from eneros_llm.i18n import Text

NAME = re.compile(r"[A-Za-z]\w*+", re.ASCII)
TEXT = re.compile(r"""'(?:[^'\n]|'')*+'|"(?:[^"\n]|"")*+["]""")

_SPACE = re.compile(r"(?:[^\S\n]++|\.\.\.[^\n]*+\n?|[%#][^\n]*+)*+")
_COMMENT_BRACE = re.compile(r"^[^\S\n]*+[%#]([{}])[^\S\n]*+$", re.MULTILINE)


class Scanner:
    def __init__(self, text: str) -> None:
        self.text, self.at = _without_block_comments(text), 0

    def skip_space(self) -> bool:
        """Pass spaces, comments and continuations, and say whether there were any."""
        start, space = self.at, _SPACE.match(self.text, self.at)
        self.at = space.end() if space else start
        return self.at > start

    def peek(self) -> str:
        """The next character that counts, or an empty text at the end."""
        self.skip_space()
        return self.text[self.at : self.at + 1]

    def is_at(self, word: str) -> bool:
        return self.text.startswith(word, self.at)

    def take(self, wanted: str | re.Pattern[str]) -> str:
        """Consumes and returns what comes next if it is `wanted`, or else returns an empty text."""
        start = self.at
        self.skip_space()
        if isinstance(wanted, str):
            found = wanted if self.is_at(wanted) else ""
        else:
            found = match[0] if (match := wanted.match(self.text, self.at)) else ""
        self.at = self.at + len(found) if found else start
        return found

    def expect(self, wanted: str | re.Pattern[str]) -> str:
        return self.take(wanted) or self.refuse()

    def refuse(self, why: Text | None = None) -> NoReturn:
        why = why or Text("is neither case data nor a conversion of whole columns")
        at = min(self.at, len(self.text.rstrip()))
        number, start = self.text.count("\n", 0, at) + 1, self.text.rfind("\n", 0, at) + 1
        line = " ".join(self.text[start : start + 200].partition("\n")[0].split())
        raise InputError(
            "line {number} ({line:.60}) {why}. The file is read and never run: mend that line, or "
            "load the case in MATPOWER and write it out with savecase",
            number=number,
            line=line,
            why=why,
        )


def _without_block_comments(text: str) -> str:
    """Blanks the block comments, so that the other lines keep their numbers."""
    kept, depth, start = [], 0, 0
    for brace in _COMMENT_BRACE.finditer(text):
        if brace[1] == "{":
            if not depth:
                kept.append(text[start : brace.start()])
                start = brace.start()
            depth += 1
        elif depth and not (depth := depth - 1):
            kept.append("\n" * text.count("\n", start, brace.end()))
            start = brace.end()
    return "".join([*kept, "" if depth else text[start:]])
