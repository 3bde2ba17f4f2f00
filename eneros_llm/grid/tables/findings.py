"""What is wrong or doubtful in a grid's file, and how to mend it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.domain import Bilingual, Ref, Sentence, validated
from eneros_llm.i18n import Text

Severity = Literal["error", "warning", "note"]

REMARKS = "reader_remarks"
"""The table in which a reader's own findings travel with the grid."""
CORRECTED = "corrections"
"""The check under which a reader notes a row that it has changed from what pandapower gave it."""


class Finding(Bilingual):
    """Something wrong or doubtful in a row or, with no `row`, in a whole table.

    An error stops the grid from opening.
    """

    severity: Severity
    check: str
    table: Sentence
    row: int | None
    problem: Sentence
    mend: Sentence

    def __str__(self) -> str:
        where = self.table if self.row is None else Ref(self.table, self.row)
        return Text("{where} {problem}. {mend}.", where=where, problem=self.problem, mend=self.mend)


def finding(severity: Severity, check: str, where: Ref | str, problem: str, mend: str) -> Finding:
    """A finding at an element, or in the table that `where` names."""
    table, row = where if isinstance(where, Ref) else (where, None)
    return Finding(severity=severity, check=check, table=table, row=row, problem=problem, mend=mend)


def cell_text(column: object, value: object) -> Text:
    """Says what a row has in a column, where None is a blank."""
    if value is None:
        return Text("has no {column}", column=column)
    return Text("has {column} = {value}", column=column, value=value)


def flagged(
    severity: Severity, check: str, name: str, cells: pd.Series, bad: Any, mend: str
) -> Iterator[Finding]:
    """A finding for each bad cell of one column."""
    bad = np.asarray(bad, dtype=bool)
    for row, cell in cells[bad].items() if bad.any() else ():
        blank = pd.api.types.is_scalar(cell) and pd.isna(cell)
        shown = f"{cell:.10g}" if isinstance(cell, float) else f"{cell!s:.40}"
        problem = cell_text(cells.name, None if blank else shown)
        yield finding(severity, check, Ref(name, row), problem, mend)


def remark(
    net: pp.pandapowerNet,
    check: str,
    table: str,
    problem: str,
    mend: str,
    rows: Iterable[int | None] = (None,),
    severity: Severity = "warning",
) -> None:
    """Records in the grid something that a reader left out or had to assume."""
    cells = finding(severity, check, table, problem, mend).model_dump(mode="json")
    if new := [cells | {"row": row} for row in rows]:
        old = net[REMARKS].to_dict("records") if REMARKS in net else []
        net[REMARKS] = pd.DataFrame([*old, *new], dtype=object)


def note_correction(net: pp.pandapowerNet, table: str, rows: Iterable[int], reading: str) -> None:
    """Records in the grid that a reader has changed these rows from what pandapower gave it."""
    remark(net, CORRECTED, table, reading, Text("Nothing needs to be done"), rows, "note")


def remarks(net: pp.pandapowerNet) -> list[Finding]:
    rows = net[REMARKS].to_dict("records") if REMARKS in net else []
    given = ({key: None if pd.isna([v]).all() else v for key, v in row.items()} for row in rows)
    what = Text("The grid's table {name}", name=REMARKS)
    return [validated(Finding, row, what) for row in given]


def error_text(error: Exception) -> Text:
    """A library's error as a message shows it: its type, and the start of its text."""
    return Text("{kind}: {error!s:.200}", kind=type(error).__name__, error=error)


def summarise(findings: Iterable[Finding]) -> list[str]:
    """A line for each check: its first finding, and how many more it has."""
    by_check = defaultdict(list)
    for each in findings:
        by_check[each.check].append(each)
    return [
        Text("{first} ({count} more like it)", first=first, count=len(rest)) if rest else str(first)
        for first, *rest in by_check.values()
    ]
