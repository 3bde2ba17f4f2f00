"""The statements of a case file: data, constants, conversions of columns, and switched blocks."""

import operator
import re
from typing import Any

import numpy as np

from eneros_llm.grid.io.formats.matpower.columns import INDEX_FUNCTIONS
from eneros_llm.grid.io.formats.matpower.expressions import Expressions
from eneros_llm.grid.io.formats.matpower.scanner import NAME, TEXT
from eneros_llm.i18n import Text

_ENDS = ("end", "endif", "endfunction")
_BRANCHES = ("elseif", "else")
_OPENS = ("if", "for", "parfor", "while", "switch", "try")
_CLOSES = (*_ENDS, "endfor", "endwhile", "endswitch", "end_try_catch")
_SEPARATOR, _ASSIGNS, _NOT = (re.compile(p) for p in (r"[;,\n]", r"=(?!=)", r"[~!]"))
_OR, _AND = re.compile(r"\|\|?"), re.compile(r"&&?")
_WRAPPED_TEST = re.compile(r"\((?=[^()\n]{0,200}+\)[^\S\n]*+[\n,;%&|])")
_COMPARES = re.compile(r"[=~!<>]=|[<>]")
_COMPARISONS = {"==": operator.eq, "~=": operator.ne, "!=": operator.ne, "<": operator.lt}
_COMPARISONS |= {">": operator.gt, "<=": operator.le, ">=": operator.ge}
_TOGGLE = re.compile(r"""toggle_dcline *\( *(\w+) *, *['"](on|off)['"] *\)""")
_ANYTHING = re.compile(rf"(?<=[\w)\]}}'.])'|{TEXT.pattern}|\.?{NAME.pattern}|.", re.S | re.A)


class Script(Expressions):
    def read(self) -> dict[str, Any]:
        """The variables that the file returns, or all of them if it is not a function."""
        self._skip_separators()
        start, outputs = self.at, []
        if self.take(NAME) == "function":
            outputs = self._signature()
        else:
            self.at = start
        with np.errstate(all="ignore"):
            stop = self._block()
        if stop in _ENDS and outputs:
            self._skip_separators()
        if stop != "return" and (self.peek() or stop in _BRANCHES):
            self.refuse()
        return {k: v for k, v in self.variables.items() if k in outputs or not outputs}

    def _signature(self) -> list[str]:
        outputs = self._names() if self.take("[") else [self.expect(NAME)]
        self.expect(_ASSIGNS)
        # Tools name the function after the file, whatever characters that has.
        self.expect(re.compile(r"[^\n;,%(]++"))
        if self.take("("):
            self.expect(")")
        return outputs

    def _block(self) -> str:
        """Takes in statements up to the keyword that ends them, and returns that."""
        while self._skip_separators():
            if self.take("["):
                self._column_names()
            elif (word := self.expect(NAME)) in (*_ENDS, *_BRANCHES, "return"):
                return word
            elif word == "if":
                if self._conditional() == "return":
                    return "return"
            elif word == "define_constants":
                for constants in INDEX_FUNCTIONS.values():
                    self._define(list(constants), constants)
            else:
                self._assignment(word)
            if self.peek():
                self.expect(_SEPARATOR)
        return ""

    def _conditional(self) -> str:
        self.descend()
        word, taken = "if", False
        while word in ("if", *_BRANCHES):
            if not taken and (word == "else" or self._condition()):
                word, taken = self._block(), True
            else:
                word = self._skip_block()
        if not word:
            self.refuse(Text("ends the file inside an if"))
        self.ascend()
        return word

    def _condition(self) -> bool:
        holds = self._or_test()
        self.expect(_SEPARATOR)
        return holds

    def _or_test(self) -> bool:
        self.descend()
        holds = self._and_test()
        while self.take(_OR):
            holds |= self._and_test()
        self.ascend()
        return holds

    def _and_test(self) -> bool:
        holds = self._test()
        while self.take(_AND):
            holds &= self._test()
        return holds

    def _test(self) -> bool:
        negated = bool(self.take(_NOT))
        if self.take(_WRAPPED_TEST):
            holds = self._or_test()
            self.expect(")")
            return holds != negated
        value = self.scalar(self.expression())
        if not negated and (comparison := self.take(_COMPARES)):
            value = _COMPARISONS[comparison](value, self.scalar(self.expression()))
        return bool(value) != negated

    def _skip_block(self) -> str:
        blocks = brackets = 0
        while word := self.take(_ANYTHING):
            brackets += (word in ("(", "[", "{")) - (word in (")", "]", "}"))
            if brackets:
                continue
            if not blocks and word in (*_ENDS, *_BRANCHES):
                return word
            blocks += (word in _OPENS) - (word in _CLOSES)
        return ""

    def _column_names(self) -> None:
        names = self._names()
        self.expect(_ASSIGNS)
        constants = INDEX_FUNCTIONS.get(self.expect(NAME), {})
        if len(names) > len(constants):
            self.refuse()
        self._define(names, constants)

    def _define(self, names: list[str], constants: dict[str, int]) -> None:
        for name, number in zip(names, constants.values(), strict=False):
            self.variables[name] = np.array([[float(number)]])

    def _names(self) -> list[str]:
        names = []
        while not self.take("]"):
            names.append(self.take("~") or self.expect(NAME))
            self.take(",")
        return names

    def _assignment(self, name: str) -> None:
        holder = self.variables
        while self.take("."):
            holder, name = holder.setdefault(name, {}), self.expect(NAME)
            if not isinstance(holder, dict):
                self.refuse()
        if not self.take("("):
            self.expect(_ASSIGNS)
            if toggle := _TOGGLE.match(self.take(_TOGGLE)):
                if toggle[1] != name or not isinstance(holder.get(name), dict):
                    self.refuse()
                holder[name]["toggle_dcline"] = toggle[2]
                return
            value = self.expression()
            holder[name] = value.copy() if isinstance(value, np.ndarray) else value
            return
        if not isinstance(matrix := holder.get(name), np.ndarray):
            self.refuse()
        self.expect(":")
        self.expect(",")
        columns = self.subscript(matrix.shape[1])
        self.expect(")")
        self.expect(_ASSIGNS)
        self.spend(len(matrix) * len(columns))
        value = self.numeric(self.expression())
        if value.shape not in ((1, 1), (len(matrix), len(columns))):
            self.refuse(Text("sets columns from something of another size"))
        matrix[:, columns] = value

    def _skip_separators(self) -> bool:
        """Moves past the separators, and says whether anything follows them."""
        while self.take(_SEPARATOR):
            pass
        return bool(self.peek())
