"""A case's matrices with named columns, once they are known to make sense."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from eneros_llm.domain import InputError
from eneros_llm.grid.io.formats.matpower import columns
from eneros_llm.grid.tables.columns import LARGEST_ID, Floats
from eneros_llm.i18n import Text

_NEEDED = ("baseMVA", "bus", "gen", "branch")
_READ = {*_NEEDED, "gencost", "dcline"}
_DESCRIPTIVE = {"version", "areas", "f", "et", "success", "iterations"}
_EXTENSIONS = {"reserves", "if", "softlims"}
_MAY_BE_INFINITE = {"VMAX", "VMIN", "QMAX", "QMIN", "PMAX", "PMIN", "MBASE", "ANGMIN", "ANGMAX"}
_MAY_BE_INFINITE |= {"RATE_A", "RATE_B", "RATE_C", "QMINF", "QMAXF", "QMINT", "QMAXT"}
_MAY_BE_INFINITE |= set(columns.GEN[10:])
_LEAST_RATING_MVA = 1e-9


@dataclass(frozen=True)
class MatpowerCase:
    """A case's matrices, with rows numbered from 1 as in MATLAB. An infinite limit is NaN."""

    base_mva: float
    bus: pd.DataFrame
    gen: pd.DataFrame
    branch: pd.DataFrame
    dcline: pd.DataFrame
    gencost: Floats
    fields: dict[str, Any]

    @classmethod
    def from_variables(cls, variables: dict[str, Any]) -> "MatpowerCase":
        """The case that is one of the variables or, in the format's first version, all of them."""
        candidates = (*variables.values(), variables)
        structs = [each for each in candidates if isinstance(each, dict) and "bus" in each]
        if len(structs) != 1:
            raise InputError(
                "it holds {count} MATPOWER cases. Give one struct, with baseMVA, bus, gen and "
                "branch",
                count=len(structs),
            )
        fields = {"version": "1", **variables} if structs[0] is variables else structs[0]
        if missing := [name for name in _NEEDED if name not in fields]:
            raise InputError("it has no mpc.{missing}. Add it", missing=missing[0])
        base = _matrix(fields, "baseMVA")
        if base.size != 1 or not 0 < base.item() < np.inf:
            raise InputError("mpc.baseMVA is not one positive number. Set it, usually to 100")
        case = cls(
            base.item(),
            _table(fields, "bus", columns.BUS, 13),
            _table(fields, "gen", columns.GEN, 10),
            _table(fields, "branch", columns.BRANCH, 11),
            _table(fields, "dcline", columns.DCLINE, 17),
            _matrix(fields, "gencost"),
            fields,
        )
        case._check()
        return case

    def labels(self, field: str, count: int) -> list[str | None]:
        """The first text in each row of a cell array such as `bus_name`, if there is one."""
        cells = np.array(self.fields.get(field, ()), dtype=object, ndmin=1)
        if len(cells) != count or not cells.size:
            return [None] * count
        first = cells.reshape(count, -1)[:, 0]
        return [cell.strip() if isinstance(cell, str) else None for cell in first]

    @property
    def unread(self) -> list[str]:
        """Names the fields that are not read: MATPOWER's extensions, and others with numbers."""
        return [
            name
            for name, value in self.fields.items()
            if name not in _READ | _DESCRIPTIVE
            if name in _EXTENSIONS
            or (isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.size)
        ]

    def _check(self) -> None:
        bus, branch, ids = self.bus, self.branch, self.bus.BUS_I
        whole = (ids % 1 == 0) & ids.between(0, LARGEST_ID)
        _refuse("bus", ids, ~whole, Text("Give it a positive whole number"))
        _refuse("bus", ids, ids.duplicated(), Text("An earlier row has that number: renumber one"))
        mend = Text("Set it to 1, 2, 3 or 4")
        _refuse("bus", bus.BUS_TYPE, ~bus.BUS_TYPE.isin([1, 2, 3, 4]), mend)
        _refuse("bus", bus.BASE_KV, bus.BASE_KV < 0, Text("Give the voltage level, or 0"))
        for name, table in (("gen", self.gen), ("branch", branch), ("dcline", self.dcline)):
            for end in table.columns.intersection(["GEN_BUS", "F_BUS", "T_BUS"]):
                _refuse(name, table[end], ~table[end].isin(ids), Text("No such bus exists"))
        status = branch.BR_STATUS
        _refuse("branch", status, ~status.isin([0, 1]), Text("Set it to 1 or 0"))
        _refuse("branch", branch.TAP, branch.TAP < 0, Text("Give the turns ratio, or 0 for a line"))
        no_rating = (branch.RATE_A != 0) & (branch.RATE_A < _LEAST_RATING_MVA)
        _refuse("branch", branch.RATE_A, no_rating, Text("Give the rating, or 0 for none"))
        solid = (branch.BR_R == 0) & (branch.BR_X == 0) & (status == 1)
        _refuse("branch", branch.BR_X, solid, Text("Give it a small reactance, or merge its buses"))


def _matrix(fields: dict[str, Any], name: str) -> Floats:
    value = np.asarray(fields.get(name, ()))
    if value.dtype.kind not in "fiu" or value.ndim > 2:
        raise InputError("mpc.{name} is not a matrix of real numbers. Make it one", name=name)
    return np.atleast_2d(value).astype(float) if value.size else np.empty((0, 0))


def _table(fields: dict[str, Any], name: str, names: list[str], least: int) -> pd.DataFrame:
    matrix = _matrix(fields, name)
    if matrix.size and matrix.shape[1] < least:
        raise InputError(
            "mpc.{name} has {count} columns. Give at least {least}, up to {last}",
            name=name,
            count=matrix.shape[1],
            least=least,
            last=names[least - 1],
        )
    # In the first version, results follow the columns that both versions share.
    first = str(fields.get("version")) == "1"
    matrix = matrix[:, : least if first else len(names)]
    table = pd.DataFrame(matrix, range(1, len(matrix) + 1), names[: matrix.shape[1]])
    table = table.reindex(columns=names, fill_value=0.0)
    for column in names:
        if column not in _MAY_BE_INFINITE:
            _refuse(name, table[column], ~np.isfinite(table[column]), Text("Give a finite number"))
    return table.replace([np.inf, -np.inf], np.nan)


def _refuse(name: str, cells: pd.Series, bad: pd.Series, mend: str) -> None:
    if bad.any():
        row = bad.idxmax()
        cell = f"{cells.name} = {cells[row]:.10g}"
        raise InputError(
            "row {row} of mpc.{name} has {cell}. {mend}", row=row, name=name, cell=cell, mend=mend
        )
