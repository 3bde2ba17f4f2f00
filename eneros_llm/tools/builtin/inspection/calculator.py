"""The tool that does arithmetic, so that a derived figure has a source."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from eneros_llm.domain import InputError
from eneros_llm.i18n import Text
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.reports import Report

LONGEST_EXPRESSION = 500

_OPERATORS: dict[type[ast.AST], Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., float]] = {
    "abs": abs,
    "min": min,
    "max": max,
    "round": lambda value, decimals=0: round(value, int(decimals)),
    **{
        name: getattr(math, name)
        for name in "sqrt hypot exp log log10 sin cos tan asin acos atan degrees radians".split()  # noqa: SIM905
    },
}
_SIGNS = str.maketrans({"×": "*", "÷": "/", "−": "-", "^": "**", "（": "(", "）": ")"})


class Calculation(Report):
    value: float


@tool
def calculate(
    ctx: ToolContext,
    expression: Annotated[
        str, Field(max_length=LONGEST_EXPRESSION, description="Such as 4.955 * 24, with no units")
    ],
) -> Calculation:
    """Do arithmetic: + - * / ^, brackets, pi, sqrt, abs, min, max, round, log and trigonometry."""
    written = " ".join(expression.split())
    try:
        value = _value_of(ast.parse(written.translate(_SIGNS), mode="eval").body)
    except ZeroDivisionError:
        raise InputError("{written!r:.60} divides by zero.", written=written) from None
    except (OverflowError, ValueError):
        raise InputError(
            "{written!r:.60} has no value that is a real number below 1e308.", written=written
        ) from None
    except (SyntaxError, TypeError, RecursionError, MemoryError):
        raise InputError(
            "{written!r:.60} is not arithmetic. Write numbers with no units or separators, "
            "`+ - * / ^`, brackets, `pi` and these functions: `{functions}`.",
            written=written,
            functions=" ".join(_FUNCTIONS),
        ) from None
    summary = Text("{written} is {value:.10g}.", written=written, value=value)
    return Calculation(summary=summary, value=value)


def _value_of(node: ast.expr) -> float:
    """Evaluates in floats alone, so that no step can take long or grow large."""
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            value = float(number)
        case ast.Name(id="pi"):
            value = math.pi
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_value_of(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_value_of(left), _value_of(right))
        case ast.Call(ast.Name(id=name), arguments, []) if name in _FUNCTIONS:
            value = _FUNCTIONS[name](*map(_value_of, arguments))
        case _:
            raise SyntaxError
    if not math.isfinite(value):
        raise OverflowError
    return value + 0.0
