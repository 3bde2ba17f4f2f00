"""The errors that users see, and helpers for wording them."""

import errno
import os
import site
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, get_args, get_origin

from eneros_llm.i18n import Text, as_clause, joined, listed, render, term

if TYPE_CHECKING:
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")
_OS_CAUSES: dict[object, str] = {
    errno.ENOENT: Text("No such file or directory"),
    errno.EACCES: Text("Permission denied"),
    errno.ENOSPC: Text("No space left on device"),
}
"""The system words its errors in English only, so the usual ones are worded here."""


class EnerosError(Exception):
    """The base of the errors that a user can mend. Its message names the cause and the mend.

    Args:
        *args: The message, or its template if values are given.
        **values: The values for the template's `{names}`.
    """

    def __init__(self, /, *args: object, **values: object) -> None:
        if args and isinstance(args[0], str):
            args = (Text(args[0], **values), *args[1:])
        super().__init__(*args)

    @property
    def message_zh(self) -> str:
        """The message in Chinese, or in English if it is not one of the framework's own."""
        return render(self, "zh")


class InputError(EnerosError):
    """A grid, setting, argument or workflow that cannot be used. Nothing was changed."""


class NotFoundError(InputError):
    """No tool, run or approval has that name or id."""


class ConflictError(InputError):
    """A command comes too early or too late for the state that its run or agent is in."""


class AuthorityError(InputError):
    """The caller's level of authority does not allow the command."""


class StateError(EnerosError):
    """The state folder cannot be read or written."""


class UnreachableError(StateError):
    """A service does not answer. It may come back, and the same thing can then be tried again."""


class LedgerLostError(UnreachableError):
    """The ledger cannot be reached, or this worker's lease on it has run out."""


class ModelError(EnerosError):
    """A language model or an embedder could not be loaded or reached, or misbehaved."""


class ToolError(EnerosError):
    """A tool's own code failed."""


class QuotaError(EnerosError):
    """A quota has no room. The message names it, and the audit has the refusal."""


class NoResponderError(EnerosError):
    """No agent takes a request on the bus, or all who took it gave no reply."""


class ReplyTimeoutError(EnerosError, TimeoutError):
    """A request was taken, and no reply came in time."""


def cause_of(error: BaseException) -> str:
    """Says why a user's code failed, with its own last line and not a library's."""
    if isinstance(error, EnerosError):
        return str(error)
    frames = [(Path(f.f_code.co_filename), n) for f, n in traceback.walk_tb(error.__traceback__)]
    own = [
        Text("{error} ({file}, line {line})", error=f"{error!r:.500}", file=path.name, line=line)
        for path, line in frames
        if not (path.name.startswith("<") or is_library_file(path))
    ]
    return own[-1] if own else f"{error!r:.500}"


def is_library_file(path: str | Path) -> bool:
    """Tells whether a file is Python's own, an installed package's or this framework's."""
    return f"{path}{os.sep}".startswith(_library_folders())


@cache
def _library_folders() -> tuple[str, ...]:
    ours, standard = Path(__file__).parents[1], Path(traceback.__file__).parent
    installed = (ours, standard, *site.getsitepackages(), site.getusersitepackages())
    return tuple(f"{each}{os.sep}" for each in installed)


def os_cause(error: BaseException) -> str:
    """Why the system refused, without the path that its own message repeats."""
    said = getattr(error, "strerror", None) or str(error)
    return _OS_CAUSES.get(getattr(error, "errno", None), said)


def suggest(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence that offers the closest choice, or else lists the choices."""
    options = sorted(choices)
    if close := get_close_matches(word.lower(), options, n=1):
        return Text("Did you mean {choice!r}?", choice=close[0])
    if not options:
        return Text("There are none.")
    return Text("Choose from: {choices}.", choices=listed(options, 12))


def validated(model: type[Model], data: Any, what: str, context: object = None) -> Model:
    """Returns `data` as a `model`, or raises an InputError that says what is wrong with `what`."""
    from pydantic import ValidationError

    try:
        return model.model_validate(data, context=context)
    except ValidationError as error:
        problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        hint = suggest(str(problem["loc"][-1]), _keys_beside(model, problem["loc"]))
        raise InputError("{what}: unknown key {key!r}. {hint}", what=what, key=where, hint=hint)
    why = as_clause(problem_text(problem))
    if problem["type"] not in ("missing", "value_error"):
        why = Text("{why}, not {given!r:.60}", why=why, given=problem["input"])
    raise InputError("{message}.", message=joined((what, where, why), ": "))


def problem_text(problem: Any) -> object:
    """Returns pydantic's error message in both languages. The rare ones stay in its English."""
    kind, about = problem["type"].removesuffix("_parsing"), problem.get("ctx", {})
    if kind == "value_error":
        return about.get("error", problem["msg"])
    n = next(iter(about.values()), None)
    if kind == "literal_error" and " or " in str(n):
        others, _, last = str(n).rpartition(" or ")  # pydantic gives the choices only so joined
        n = term("type", "{others} or {last}", others=listed(others.split(", "), 99), last=last)
    return {
        "missing": Text("Field required"),
        "extra_forbidden": Text("Extra inputs are not permitted"),
        "int": Text("Input should be a valid integer"),
        "float": Text("Input should be a valid number"),
        "finite_number": Text("Input should be a finite number"),
        "bool": Text("Input should be a valid boolean"),
        "string": Text("Input should be a valid string"),
        **dict.fromkeys(("tuple", "list"), Text("Input should be a list, in square brackets")),
        **dict.fromkeys(("dict", "model", "model_attributes"), Text("Input should be an object")),
        "too_short": Text("Its length should be at least {n}", n=about.get("min_length")),
        "too_long": Text("Its length should be at most {n}", n=about.get("max_length")),
        "string_too_short": Text("Its length should be at least {n}", n=n),
        "string_too_long": Text("Its length should be at most {n}", n=n),
        "literal_error": Text("Input should be {n}", n=n),
        "greater_than": Text("Input should be greater than {n}", n=n),
        "greater_than_equal": Text("Input should be greater than or equal to {n}", n=n),
        "less_than": Text("Input should be less than {n}", n=n),
        "less_than_equal": Text("Input should be less than or equal to {n}", n=n),
    }.get(kind.removesuffix("_type"), problem["msg"])


def _keys_beside(model: Any, location: tuple[int | str, ...]) -> Iterable[str]:
    for part in location[:-1]:
        if field := getattr(model, "model_fields", {}).get(part):
            model = field.annotation
        elif get_origin(model) is dict:
            model = get_args(model)[1]
    return getattr(model, "model_fields", ())
