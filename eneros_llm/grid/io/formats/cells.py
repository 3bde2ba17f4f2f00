"""Numbers, flags and headings as people type them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from eneros_llm.domain import InputError
from eneros_llm.grid.tables.columns import Floats
from eneros_llm.i18n import Text, joined

_YES = {"true", "yes", "y", "t", "on", "1", "1.0", "wahr", "ja", "vrai", "oui", "是", "真"}
_NO = {"false", "no", "n", "f", "off", "0", "0.0", "falsch", "nein", "faux", "non", "否", "假"}
_BLANKS = {"nan", "na", "n/a", "n.a.", "n/e", "#n/a", "<na>", "null", "none", "-", "--", "—", "–"}
_SPELLINGS = {
    mark: re.compile(
        rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})++|\d++)(?:[{mark}]\d*+)?|[{mark}]\d++)"
        r"(?:e[-+]?\d{1,3})?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_BARE = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_AS_A_NUMBER = Text("Store it as a number, and not as text")
_TYPOGRAPHY = str.maketrans("−’", "-'")


class CellError(InputError):
    """A cell that cannot be read. The caller knows the row that its position stands for."""

    def __init__(self, position: int, cell: Any, mend: str, /, **values: object) -> None:
        mend = Text(mend, **values)
        super().__init__(Text("holds {cell!r:.60}. {mend}", cell=str(cell), mend=mend))
        self.position = position

    def located(self, row: Text, column: str) -> InputError:
        """The error for the user, with the cell's row and column."""
        return InputError("{row}, {column} {fault}", row=row, column=column, fault=self)


def folded(cell: Any) -> str:
    """A cell's text in lower case, with full-width forms and odd spaces made plain."""
    text = "" if cell is None else str(cell)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    return text.strip().lower()


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and folded(cell) in _BLANKS)


def read_flag(cell: Any) -> bool | None:
    """A cell as a yes or a no, or None if it is neither."""
    word = folded(cell).removeprefix("=").removesuffix("()")
    return word in _YES if word in _YES or word in _NO else None


def is_number(cell: Any) -> bool:
    return bool(_values_by_mark(cell)) if isinstance(cell, str) else type(cell) in (int, float)


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """The mark of those numbers that can be read only one way, if they agree on it."""
    readings = (_values_by_mark(cell) for cell in cells if isinstance(cell, str))
    marks = {mark for each in readings if len(each) == 1 for mark in each}
    return marks.pop() if len(marks) == 1 else None


def read_numbers(
    cells: Sequence[Any], usual: str | None, elsewhere: str | None = None, mend: str = _AS_A_NUMBER
) -> Floats:
    """A column as floats, with NaN where there is nothing.

    `1.234` and `1,234` can be read two ways. The column's other numbers decide, or else the mark
    found `elsewhere` in the file. Failing both, only the format's `usual` mark is believed.
    """
    values, doubtful = np.full(len(cells), np.nan), []
    proofs: dict[str, int] = {}
    for position, cell in enumerate(cells):
        if type(cell) in (int, float) and abs(cell) < 1e300:
            values[position] = cell
        elif isinstance(cell, str) and (readings := _values_by_mark(cell)):
            values[position] = next(iter(readings.values()))
            if len(readings) == 1:
                proofs.setdefault(next(iter(readings)), position)
            elif readings["."] != readings[","]:
                doubtful.append(position)
        elif not is_blank(cell):
            raise CellError(position, cell, "Give a plain number, with its unit in the heading")
    if len(proofs) > 1 and doubtful:
        position = max(proofs.values())
        raise CellError(position, cells[position], "Use one decimal mark in the whole column")
    mark = next(iter(proofs), elsewhere)
    for position in doubtful:
        if not (believed := mark or usual) or not (mark or believed in cells[position]):
            why = Text("It is ambiguous whether that mark is a decimal or parts the thousands")
            raise CellError(position, cells[position], joined((why, mend), ". "))
        values[position] = _values_by_mark(cells[position])[believed]
    return values


def _values_by_mark(cell: str) -> dict[str, float]:
    """Returns the text's value under each decimal mark that fits it."""
    text = folded(cell)
    if text.endswith("-") or (text.startswith("(") and text.endswith(")")):  # as in accounts
        text = "-" + (text[:-1] if text.endswith("-") else text[1:-1])
    fits = (mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(text))
    readings = {mark: float(text.translate(_BARE[mark])) for mark in fits}
    return readings if all(map(math.isfinite, readings.values())) else {}
