"""The base of the tables that are queried. A column is computed when it is first read."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from eneros_llm.domain import InputError, Ref, suggest
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.grid.query.fields import FIELDS
from eneros_llm.grid.query.supply import Supply

Column = NDArray[Any]
"""Floats with NaN for a blank, flags, or texts or elements with None for a blank."""
Kept = TypeVar("Kept")

_KEPT: WeakKeyDictionary[object, dict[Hashable, Any]] = WeakKeyDictionary()


def kept(owner: object, key: Hashable, compute: Callable[[], Kept]) -> Kept:
    """Computes a value once for as long as its owner lives. It must not refer to the owner."""
    values = _KEPT.setdefault(owner, {})
    if key not in values:
        values[key] = compute()
    value: Kept = values[key]
    return value


def objects(values: Iterable[object]) -> Column:
    """Returns a column of texts or elements. NumPy would take a `Ref` for a row of two cells."""
    return np.fromiter(values, object)


def flags(values: Iterable[object]) -> Column:
    return np.fromiter(values, bool)


def is_blank(column: Column) -> Column:
    return flags(cell is None for cell in column) if column.dtype == object else np.isnan(column)


def supply_of(grid: Snapshot) -> Supply:
    """Returns the feeders and substations of a snapshot."""
    network, topology = grid.network, grid.topology
    normal = kept(network, "supply", lambda: Supply.of(network.normal))
    if topology is network.normal:
        return normal
    return kept(grid, "supply", lambda: Supply.of(topology, normal))


class Table:
    """One table of a snapshot. `table[field]` is a column, which must only be read.

    A subclass computes a named field in a method of that name.
    """

    def __init__(self, grid: Snapshot, kind: str) -> None:
        self.grid, self.kind = grid, kind

    def __len__(self) -> int:
        return len(self["element"])

    def __getitem__(self, field: str) -> Column:
        return kept(self.grid, (self.kind, field), lambda: self._compute(field))

    @property
    def fields(self) -> list[str]:
        """The named fields, and then pandapower's own columns of data and results."""
        return list(FIELDS[self.kind])

    def cell(self, field: str, row: int) -> Any:
        """Returns one cell as a plain value, or None if it is blank."""
        return self.cells(field, [row])[0]

    def cells(self, field: str, rows: list[int]) -> list[Any]:
        """Returns the cells of some rows as plain values, with None for a blank."""
        return [None if value != value else value for value in self[field][rows].tolist()]

    def row_of(self, element: Ref) -> int | None:
        """Returns an element's row, or None if the table does not hold it."""
        rows = kept(
            self.grid, (self.kind, 0), lambda: {r: n for n, r in enumerate(self["element"])}
        )
        return rows.get(element)

    def buses(self) -> list[tuple[Ref, ...]]:
        """Returns the buses that each row is connected to."""
        raise NotImplementedError

    def nodes(self) -> list[tuple[Ref, ...]]:
        """Returns each row's nodes in the wiring: itself, its bus, or both of its sides."""
        raise NotImplementedError

    def areas(self, field: str) -> list[tuple[Ref, ...]]:
        """Returns each row's `feeder` or `substation`. An open point has those of both sides."""
        of: Mapping[Ref, Ref] = getattr(supply_of(self.grid), field)

        def find() -> list[tuple[Ref, ...]]:
            return [
                tuple(of[n] for n in nodes if n in of) or tuple(of[b] for b in buses if b in of)
                for nodes, buses in zip(self.nodes(), self.buses(), strict=True)
            ]

        return kept(self.grid, (self.kind, field, 0), find)

    def _compute(self, field: str) -> Column:
        if field not in (known := self.fields):
            whole = [each for each in known if field and each.startswith(f"{field.lower()}_")]
            raise InputError(
                "The table {table} has no field {field!r:.60}. {hint}",
                table=self.kind,
                field=field,
                hint=suggest(whole[0] if whole else field, known),
            )
        method = getattr(self, field, None) if field in FIELDS[self.kind] else None
        column: Column = method() if method else self._other(field)
        column.flags.writeable = False
        return column

    def _other(self, field: str) -> Column:
        """Returns a column that has no method of its own."""
        raise NotImplementedError
