"""Checks the arguments of a public call against its annotations."""

import inspect
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, wraps
from types import NoneType, SimpleNamespace, UnionType
from typing import Any, Literal, TypeVar, Union, Unpack, cast, get_args, get_origin, get_type_hints

from eneros_llm.domain.errors import InputError
from eneros_llm.i18n import Text, listed, term

Function = TypeVar("Function", bound=Callable[..., Any])

_LISTS = (Iterable, Collection, Sequence)
_WORDS: dict[Any, str] = {
    bool: term("type", "True or False"),
    int: term("type", "a whole number"),
    float: term("type", "a number"),
    str: term("type", "a text"),
    bytes: term("type", "bytes"),
    NoneType: "None",
    os.PathLike: term("type", "a path"),
    Mapping: term("type", "a dict"),
    Callable: term("type", "a function"),
}

_IN_THE_MANUAL = {
    "FlowBase": Text("a Workflow, Pipeline, Dag or Team"),
    "Tool": Text("a function with @tool"),
    "Invocable": Text("a LangChain tool or graph"),
    "Any": Text("of any type"),
}


def checked(function: Function) -> Function:
    """Makes a function refuse an argument of the wrong type, with an InputError that names it.

    Nothing is converted, so "no" is never a flag. A NumPy scalar counts as its plain value.
    """
    signature = cache(lambda: _Signature(function))

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*signature().check(args, kwargs), **kwargs)

    @wraps(function)
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await function(*signature().check(args, kwargs), **kwargs)

    return cast(Function, call_async if inspect.iscoroutinefunction(function) else call)


class _Parameter:
    def __init__(self, name: str, annotation: Any, function: str) -> None:
        self._name, self._function, self._kinds = name, function, _alternatives(annotation)
        self.passed: set[type] = set()
        """The classes whose every instance fits, which spares later calls the check."""

    def check(self, value: Any) -> Any:
        for kind in self._kinds:
            if _fits(value, kind):
                if not get_origin(kind):
                    self.passed.add(type(value))
                return value
        if getattr(value, "shape", None) == () and type(value.item()) is not type(value):
            return self.check(value.item())
        raise InputError(
            "The argument `{name}` of `{function}` takes {wanted}, not {given}.",
            name=self._name,
            function=self._function,
            wanted=_describe_types(self._kinds),
            given=self._describe_wrong(value),
        )

    def _describe_wrong(self, value: Any) -> str:
        items = [item for kind in self._kinds for item in _wrong_items(value, kind) or ()]
        wrong = items[0] if items else value
        told = f"{wrong!r:.60}"
        if isinstance(wrong, type) and not any(get_origin(kind) is type for kind in self._kinds):
            told = Text("a class. Pass {name}() instead", name=wrong.__name__)
        return Text("a list with {item}", item=told) if items else told


class _Signature:
    """A function's parameters, read at its first call, when the annotations' names exist."""

    def __init__(self, function: Callable[..., Any]) -> None:
        own = {key: hint for key, hint in function.__annotations__.items() if key != "return"}
        hints = get_type_hints(SimpleNamespace(__annotations__=own), function.__globals__)
        called = function.__qualname__.removesuffix(".__init__").rpartition(".")[2]
        self._placed: list[_Parameter] = []
        self._named: dict[str, _Parameter] = {}
        self._rest: _Parameter | None = None
        for name, declared in inspect.signature(function).parameters.items():
            hint = hints.get(name, Any)
            if get_origin(hint) is Unpack:
                options = get_type_hints(get_args(hint)[0])
                self._named |= {key: _Parameter(key, options[key], called) for key in options}
            parameter = _Parameter(name, hint, called)
            if declared.kind is declared.VAR_POSITIONAL:
                self._rest = parameter
            if declared.kind in (declared.POSITIONAL_ONLY, declared.POSITIONAL_OR_KEYWORD):
                self._placed.append(parameter)
            if declared.kind in (declared.POSITIONAL_OR_KEYWORD, declared.KEYWORD_ONLY):
                self._named[name] = parameter

    def check(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """Returns the positional arguments to pass on, and mends the keywords in place."""
        placed = self._placed
        for at, value in enumerate(args):
            parameter = placed[at] if at < len(placed) else self._rest
            if parameter and type(value) not in parameter.passed:
                args = (*args[:at], parameter.check(value), *args[at + 1 :])
        for key, value in kwargs.items():
            if (parameter := self._named.get(key)) and type(value) not in parameter.passed:
                kwargs[key] = parameter.check(value)
        return args


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def _fits(value: Any, kind: Any) -> bool:
    from typeguard import TypeCheckError, check_type

    if isinstance(value, bool) and kind in (int, float):
        return False
    if (misfits := _wrong_items(value, kind)) is not None:
        return not misfits
    try:
        check_type(value, kind)
    except TypeCheckError:
        return False
    return True


def _wrong_items(value: Any, kind: Any) -> list[Any] | None:
    """Returns a list's wrong items, or None for anything else, which reading may use up."""
    if get_origin(kind) not in _LISTS or type(value) not in (list, tuple, set):
        return None
    kinds = _alternatives(get_args(kind)[0])
    return [item for item in value if not any(_fits(item, each) for each in kinds)]


def _describe_types(kinds: Iterable[Any]) -> str:
    *others, last = dict.fromkeys(map(_describe_type, kinds))
    if not others:
        return last
    return term("type", "{others} or {last}", others=listed(others, 99), last=last)


def _describe_type(kind: Any) -> str:
    origin, inner = get_origin(kind) or kind, get_args(kind)
    if origin is Literal:
        return ", ".join(map(repr, inner))
    if origin is type:
        return Text("a subclass of {base}", base=getattr(inner[0], "__bound__", inner[0]).__name__)
    if origin in _LISTS:
        return Text("a list (each {item})", item=_describe_types(_alternatives(inner[0])))
    if origin is Callable and inner[0] is not ...:
        return Text("a function of {arguments}", arguments=_describe_types(inner[0]))
    if name := _IN_THE_MANUAL.get(origin.__name__):
        return name
    name = origin.__name__.lstrip("_")
    return _WORDS.get(origin) or Text.pair(f"{'an' if name[0] in 'AEIOU' else 'a'} {name}", name)
