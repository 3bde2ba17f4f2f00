"""What is wrong or doubtful in a grid's file, and how to mend it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.domain import Value, validated
from eneros_llm.i18n import Text

Severity = Literal["error", "warning", "note"]

REMARKS = "reader_remarks"
"""The table in which a reader's own findings travel with the grid."""
CORRECTED = "corrections"
"""The check under which a reader notes a row that it has changed from what pandapower gave it."""


class Finding(Value):
    """An error stops the grid from opening. `row` is None for what concerns a whole table."""

    severity: Severity
    check: str
    table: str
    row: int | None
    problem: str
    mend: str

    def __str__(self) -> str:
        where = self.table if self.row is None else f"{self.table}:{self.row}"
        return f"{where} {self.problem}. {self.mend}."


def flagged(
    severity: Severity, check: str, name: str, cells: pd.Series, bad: Any, mend: str
) -> Iterator[Finding]:
    """A finding for each bad cell of one column."""
    bad = np.asarray(bad, dtype=bool)
    for row, cell in cells[bad].items() if bad.any() else ():
        blank = pd.api.types.is_scalar(cell) and pd.isna(cell)
        shown = f"{cell:.10g}" if isinstance(cell, float) else f"{cell!s:.40}"
        yield Finding(
            severity=severity,
            check=check,
            table=name,
            row=row,
            problem=f"has no {cells.name}" if blank else f"has {cells.name} = {shown}",
            mend=mend,
        )


def remark(
    net: pp.pandapowerNet,
    check: str,
    table: str,
    problem: str,
    mend: str,
    rows: Iterable[int | None] = (None,),
    severity: Severity = "warning",
) -> None:
    """Keep, with the grid, something that a reader left out or had to assume."""
    new = [(severity, check, table, row, problem, mend) for row in rows]
    if new:
        old = net[REMARKS].to_numpy().tolist() if REMARKS in net else []
        net[REMARKS] = pd.DataFrame([*old, *new], columns=list(Finding.model_fields), dtype=object)


def note_correction(net: pp.pandapowerNet, table: str, rows: Iterable[int], reading: str) -> None:
    """Keep, with the grid, that a reader has changed these rows from what pandapower gave it."""
    remark(net, CORRECTED, table, reading, "Nothing needs to be done", rows, "note")


def remarks(net: pp.pandapowerNet) -> list[Finding]:
    rows = net[REMARKS].to_dict("records") if REMARKS in net else []
    given = ({key: None if pd.isna([v]).all() else v for key, v in row.items()} for row in rows)
    return [validated(Finding, row, f"The grid's table {REMARKS}") for row in given]


def described(error: Exception) -> Text:
    """A library's error as a message shows it: its type, and the start of its text."""
    return Text("{kind}: {error!s:.200}", kind=type(error).__name__, error=error)


def in_short(findings: Iterable[Finding]) -> list[str]:
    """A line for each check: its first finding, and how many more it has."""
    by_check = defaultdict(list)
    for finding in findings:
        by_check[finding.check].append(finding)
    return [
        f"{first} ({len(rest)} more like it)" if rest else str(first)
        for first, *rest in by_check.values()
    ]
