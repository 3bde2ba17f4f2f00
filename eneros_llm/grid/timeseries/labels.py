"""Long tables, whose rows hold several series that a column of labels tells apart."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from eneros_llm.domain import InputError
from eneros_llm.grid.io.formats.cells import folded, is_blank, is_number
from eneros_llm.grid.timeseries.headings import CONDITIONS, names_a_place, names_an_id, role
from eneros_llm.grid.timeseries.table_finder import Table
from eneros_llm.i18n import Text, listed

_SAMPLE = 50
_CLASHING_SHARE = 0.1
"""More of the times than a clock change repeats, even in a file of one day."""


class Selection(NamedTuple):
    table: Table
    labels: list[str]
    """Those that its rows were picked by."""
    heading: str | None
    """What is left of the name, for a column of values."""


def label_columns(table: Table, timing: Collection[int]) -> list[int]:
    """The columns of words, and those of numbers that their headings call ids."""
    sample = table.rows[:: len(table.rows) // _SAMPLE + 1]
    found = []
    for n, heading in enumerate(table.headings):
        cells = [cell for row in sample if not is_blank(cell := row.cell(n))]
        if n in timing or not cells or role(heading) in (*CONDITIONS, "unit"):
            continue
        are_words = not any(map(is_number, cells))
        if are_words or (names_an_id(heading) and all(folded(c).isalnum() for c in cells)):
            found.append(n)
    return found


def select(table: Table, columns: list[int], named: str | None) -> Selection:
    """The rows that `named` picks. It is a heading, a label, or several of them with commas."""
    if named is None:
        return Selection(table, [], None)
    headings = {folded(heading) for heading in table.headings}
    if folded(named) in headings:
        return Selection(table, [], named)
    labels, others = [], []
    for part in [named] if _rows_of(table, columns, named) else named.split(","):
        if folded(part) not in headings and (picked := _rows_of(table, columns, part)):
            table = picked
            labels.append(part.strip())
        else:
            others.append(part)
    # A label may name the unit, as a heading would.
    table = table._replace(titles=[*table.titles, *labels])
    return Selection(table, labels, ",".join(others).strip() if others else None)


def _rows_of(table: Table, columns: list[int], label: str) -> Table | None:
    wanted = folded(label).rstrip(".")
    for n in columns:
        if same := {cell for cell in set(table.column(n)) if folded(cell).rstrip(".") == wanted}:
            return table._replace(rows=[row for row in table.rows if row.cell(n) in same])
    return None


def list_labels(table: Table, column: int) -> str:
    return listed(repr(str(cell))[:40] for cell in dict.fromkeys(table.column(column)) if cell)


def require_one_series(
    chosen: Selection, columns: list[int], clock: np.ndarray, values: pd.Series
) -> None:
    """Raise an InputError that lists the labels, if the rows hold more than one series."""
    if not columns:
        return
    table = chosen.table
    rows = pd.DataFrame({"clock": clock, "value": values.to_numpy()}).dropna()
    is_clashing = rows.drop_duplicates().clock.value_counts().gt(1).mean() > _CLASHING_SHARE
    for n in sorted(columns, key=lambda n: not names_a_place(table.headings[n])):
        labels = pd.Series(table.column(n), dtype=object).fillna("")[rows.index]
        if is_clashing:
            is_mixed = labels.groupby(rows.clock).nunique().max() > 1
        else:  # each place may be read just after the last
            in_turn = labels[rows.clock.sort_values(kind="stable").index]
            changes = (in_turn != in_turn.shift()).iloc[1:].mean()
            is_mixed = names_a_place(table.headings[n]) and rows.clock.is_unique and changes > 0.5
        if is_mixed:
            so_far = ", ".join([*chosen.labels, *filter(None, [chosen.heading])])
            by, ids = table.headings[n], list_labels(table, n)
            mend = Text("Set column to one of {names}", names=ids)
            if so_far:
                mend = Text(
                    "Add to column {so_far!r:.80}, behind a comma, one of {ids}",
                    so_far=so_far,
                    ids=ids,
                )
            raise InputError(
                "its rows hold several series, by {by!r:.40}. {mend}", by=by, mend=mend
            )
