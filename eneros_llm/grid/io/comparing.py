"""Finds how a grid's file differs from the copy that a state folder keeps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.domain import Ref
from eneros_llm.grid.io.loading import from_text
from eneros_llm.grid.tables.findings import CORRECTED, REMARKS, remarks
from eneros_llm.grid.tables.integrity import require_sound
from eneros_llm.i18n import Text, term

_BASES = ("sn_mva", "f_hz")
_DRAWING = "geo"
_ROUNDING = 1e-9


def first_edit(stored: str, filed: str) -> str | None:
    """The first difference that could change a result, between two texts of `to_text`.

    Drawings, results and the order of rows do not count. Nor does a row that a reader has
    corrected or added in the file and that was stored without the correction.
    """
    if stored == filed:
        return None
    old, new = from_text(stored), from_text(filed)
    for net in (old, new):
        require_sound(net)
    return next(_edits(old, new), None)


def _edits(old: pp.pandapowerNet, new: pp.pandapowerNet) -> Iterator[str]:
    were, are = _tables(old), _tables(new)
    corrected = _corrected_rows(new) - _corrected_rows(old)
    for name in dict.fromkeys([*were, *are]):
        was, now = (tables.get(name, pd.DataFrame()) for tables in (were, are))
        added = (row for row in now.index.difference(was.index) if (name, row) not in corrected)
        yield from (Text("{row} is new", row=Ref(name, row)) for row in added)
        gone = was.index.difference(now.index)
        yield from (Text("{row} is gone", row=Ref(name, row)) for row in gone)
        rows = [row for row in now.index.intersection(was.index) if (name, row) not in corrected]
        columns = [c for c in dict.fromkeys([*was, *now]) if c != _DRAWING]
        was, now = (table.reindex(index=rows, columns=columns) for table in (was, now))
        for column in columns:
            for row in now.index[_differs(was[column], now[column])]:
                yield _describe(f"{name}:{row} {column}", was.at[row, column], now.at[row, column])
    yield from (_describe(name, old[name], new[name]) for name in _BASES if old[name] != new[name])


def _tables(net: pp.pandapowerNet) -> dict[str, pd.DataFrame]:
    profiles = {f"{kind} profile": table for kind, table in net.get("profiles", {}).items()}
    return {
        name: table if table.index.is_unique else table.reset_index(drop=True)
        for name, table in {**net, **profiles}.items()
        if isinstance(table, pd.DataFrame) and len(table)
        if name != REMARKS and not name.startswith(("_", "res_"))
    }


def _corrected_rows(net: pp.pandapowerNet) -> set[tuple[str, int | None]]:
    return {(each.table, each.row) for each in remarks(net) if each.check == CORRECTED}


def _differs(was: pd.Series, now: pd.Series) -> Any:
    if was.dtype.kind in "biuf" and now.dtype.kind in "biuf":
        old, new = (cells.to_numpy(float, na_value=np.nan) for cells in (was, now))
        return ~np.isclose(old, new, rtol=_ROUNDING, atol=0, equal_nan=True)
    return np.array([_text(a) != _text(b) for a, b in zip(was, now, strict=True)], bool)


def _text(cell: Any) -> str:
    """Returns a cell's text, which is the same whichever type a format gives its value."""
    if isinstance(cell, list | tuple):
        return f"[{', '.join(map(_text, cell))}]"
    if pd.isna(cell) is True:
        return ""
    return f"{cell + 0:.12g}" if isinstance(cell, int | float | np.number | np.bool_) else str(cell)


def _describe(what: str, was: Any, now: Any) -> str:
    old, new = (str(c) if isinstance(c, bool | np.bool_) else _text(c) for c in (was, now))
    old, new = (text or term("cell", "blank") for text in (old, new))
    return Text("{what} is {new:.60}, and was {old:.60}", what=what, new=new, old=old)
