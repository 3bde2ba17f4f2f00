"""The arithmetic that case files use, on numbers and on whole columns."""

import re
from array import array
from collections.abc import Callable
from typing import Any

import numpy as np

from eneros_llm.grid.io.files import MAX_NESTING
from eneros_llm.grid.io.formats.matpower.scanner import NAME, TEXT, Scanner
from eneros_llm.grid.tables.columns import Floats
from eneros_llm.i18n import Text

_CELLS_PER_CHARACTER = 10
"""How much a file may compute for its size, so that time and memory stay linear."""

_NUMBER = re.compile(r"(?:\d++(?:\.(?![*/^]|\.\.)\d*+)?|\.\d++)(?:[eEdD][-+]?\d++)?(?![\w])", re.A)
_PLAIN_ROW = re.compile(r"(?:[-+.\deEInf]++[ \t]*+,?[ \t]*+)++(?=[;\n%\]])", re.ASCII)
_SIGN, _SCALE, _POWER = (re.compile(p) for p in (r"[-+]", r"\.?[*/]", r"\.?\^"))
_SIGNED_ELEMENT = re.compile(r"(?:[^\S\n]++|\.\.\.[^\n]*+\n)++[-+](?!\s|\.\.\.)")
_CONSTANTS = {"Inf": np.inf, "inf": np.inf, "NaN": np.nan, "nan": np.nan, "pi": np.pi}
_CONSTANTS |= {"true": 1.0, "false": 0.0}
_FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    **{name: getattr(np, name) for name in ("abs", "sqrt", "exp", "log", "sin", "cos", "tan")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan")},
}
_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}


class Expressions(Scanner):
    """Evaluates expressions: numbers to 2-D arrays, cell arrays to lists, structs to dicts."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.variables: dict[str, Any] = {}
        self._cells_left = _CELLS_PER_CHARACTER * len(text)
        self._depth = 0

    def expression(self, listed: bool = False) -> Any:
        """Evaluates an expression. If `listed` in brackets, `1 -2` is two numbers, `1 - 2` one."""
        self.descend()
        value = self._product()
        while not (listed and _SIGNED_ELEMENT.match(self.text, self.at)):
            if not (sign := self.take(_SIGN)):
                break
            value = self._combined(value, sign, self._product())
        self.ascend()
        return value

    def descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            self.refuse(Text("is nested more than {most} deep", most=MAX_NESTING))

    def ascend(self) -> None:
        self._depth -= 1

    def numeric(self, value: Any) -> Floats:
        if not isinstance(value, np.ndarray):
            self.refuse(Text("computes with something that is not a number"))
        self.spend(value.size)
        return value

    def scalar(self, value: Any) -> float:
        if self.numeric(value).size != 1:
            self.refuse(Text("has a matrix where one number belongs"))
        return float(value.item())

    def spend(self, cells: int) -> None:
        self._cells_left -= cells
        if self._cells_left < 0:
            self.refuse(Text("computes far more than a conversion of units would"))

    def subscript(self, size: int) -> Any:
        """Zero-based positions along one side of a matrix."""
        if self.take(":"):
            self.spend(size)
            return np.arange(size)
        chosen = self.numeric(self.expression()).ravel()
        last = [self.scalar(self.expression())] if self.take(":") else []
        if not all(1 <= n <= size and n == int(n) for n in (*chosen, *last)):
            self.refuse(Text("names a row or a column that the matrix does not have"))
        if last:
            chosen = np.arange(self.scalar(chosen), last[0] + 1)
        return chosen.astype(int) - 1

    def _product(self) -> Any:
        value = self._signed(self._power)
        while operator := self.take(_SCALE):
            value = self._combined(value, operator, self._signed(self._power))
        return value

    def _power(self) -> Any:
        value = self._atom()
        while operator := self.take(_POWER):
            value = self._combined(value, operator, self._signed(self._atom))
        return value

    def _signed(self, operand: Callable[[], Any]) -> Any:
        negative = False
        while sign := self.take(_SIGN):
            negative ^= sign == "-"
        return -self.numeric(operand()) if negative else operand()

    def _combined(self, left: Any, operator: str, right: Any) -> Floats:
        a, b = self.numeric(left), self.numeric(right)
        algebra = {"*": min(a.size, b.size), "/": b.size, "^": max(a.size, b.size)}
        if algebra.get(operator, 1) != 1 or (len(a) != len(b) and 1 not in (a.size, b.size)):
            self.refuse(Text("needs matrix algebra"))
        if a.shape[1] != b.shape[1] and 1 not in (a.shape[1], b.shape[1]):
            self.refuse(Text("combines matrices of different widths"))
        return np.asarray(_OPERATIONS[operator[-1]](a, b))

    def _atom(self) -> Any:
        value: Any
        if number := self.take(_NUMBER):
            return np.array([[float(number.lower().replace("d", "e"))]])
        if text := self.take(TEXT):
            return text[1:-1].replace(text[0] * 2, text[0])
        if self.take("("):
            value = self.expression()
            self.expect(")")
        elif self.take("["):
            value = self._matrix()
        elif self.take("{"):
            value = self._rows("}")
        else:
            value = self._named()
        if self.is_at("'"):
            self.at += 1
            transposed = isinstance(value, list)
            return [*zip(*value, strict=True)] if transposed else self.numeric(value).T
        return value

    def _named(self) -> Any:
        self.skip_space()
        name = self.expect(NAME)
        if name not in self.variables:
            if name in _CONSTANTS:
                return np.array([[_CONSTANTS[name]]])
            if name not in _FUNCTIONS or not self.take("("):
                self.refuse(
                    Text(
                        "uses {name:.40}, which is not defined here or is not arithmetic", name=name
                    )
                )
            value = _FUNCTIONS[name](self.numeric(self.expression()))
            self.expect(")")
            return value
        found = self.variables[name]
        while isinstance(found, dict):
            self.expect(".")
            if (name := self.expect(NAME)) not in found:
                self.refuse(Text("uses the field {name:.40} before it is set", name=name))
            found = found[name]
        if not (self.is_at("(") and isinstance(found, np.ndarray)):
            return self.numeric(found)
        self.at += 1
        rows = self.subscript(found.shape[0])
        self.expect(",")
        columns = self.subscript(found.shape[1])
        self.expect(")")
        self.spend(len(rows) * len(columns))
        return found[np.ix_(rows, columns)]

    def _matrix(self) -> Floats:
        rows = self._rows("]")
        return np.array(rows, dtype=float) if rows else np.empty((0, 0))

    def _rows(self, closer: str) -> list[Any]:
        rows: list[Any] = []
        while (next_up := self.peek()) != closer:
            if next_up in (";", "\n"):
                self.at += 1
                continue
            if not next_up:
                self.refuse(Text("ends the file before the closing {closer}", closer=closer))
            row = (closer == "]" and self._plain_row()) or self._row(closer)
            if rows and len(row) != len(rows[0]):
                m, n = len(row), len(rows[0])
                self.refuse(Text("has {m} values, and the rows above it have {n}", m=m, n=n))
            rows.append(row)
        self.at += 1
        return rows

    def _plain_row(self) -> Any:
        """Reads a row of bare numbers without the grammar, as nearly every row is one."""
        if match := _PLAIN_ROW.match(self.text, self.at):
            try:
                row = array("d", map(float, match[0].replace(",", " ").split()))
            except ValueError:
                return None
            self.at = match.end()
            return row
        return None

    def _row(self, closer: str) -> list[Any]:
        row, parted = [], True
        while self.peek() not in (";", "\n", closer, ""):
            if not parted:
                self.refuse(Text("has something that is not a number"))
            value = self.expression(listed=True)
            row.append(value if closer == "}" else self.scalar(value))
            parted = bool(self.take(",")) or self.skip_space()
        return row
