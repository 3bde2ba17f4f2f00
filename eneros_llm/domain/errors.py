"""The errors that users see, and helpers for wording them."""

import site
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, get_args, get_origin

if TYPE_CHECKING:
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")


class EnerosError(Exception):
    """Something that the user can mend. The message names the cause and the mend."""


class InputError(EnerosError):
    """A grid, setting, argument or workflow that cannot be used. Nothing was changed."""


class NotFoundError(InputError):
    """No tool, run or approval has that name or id."""


class ConflictError(InputError):
    """It comes too early or too late."""


class AuthorityError(InputError):
    """A visitor's level does not allow it."""


class StateError(EnerosError):
    """The state folder cannot be read or written."""


class UnreachableError(StateError):
    """A service does not answer. It may come back, and the same thing can then be tried again."""


class LedgerLostError(UnreachableError):
    """The ledger cannot be reached, or no longer takes this worker's word."""


class ModelError(EnerosError):
    """A language model or an embedder could not be had, or did not behave."""


class ToolError(EnerosError):
    """A tool's own code failed."""


class QuotaError(EnerosError):
    """A quota has no room. The message names it, and the audit has the refusal."""


class NoResponderError(EnerosError):
    """Nobody takes a request, or all who took it ended their steps without a reply."""


class ReplyTimeoutError(EnerosError, TimeoutError):
    """A request was taken, and no reply came in time."""


def cause_of(error: BaseException) -> str:
    """Why a user's code failed, with its own last line and not a library's."""
    if isinstance(error, EnerosError):
        return str(error)
    ours, standard = Path(__file__).parents[1], Path(traceback.__file__).parent
    installed = [ours, standard, *map(Path, site.getsitepackages())]
    frames = [(Path(f.f_code.co_filename), n) for f, n in traceback.walk_tb(error.__traceback__)]
    own = [
        f" ({path.name}, line {line})"
        for path, line in frames
        if path.is_absolute() and not any(map(path.is_relative_to, installed))
    ]
    return f"{error!r:.500}{''.join(own[-1:])}"


def listed(items: Iterable[object], most: int = 8) -> str:
    """Items joined by commas, or by semicolons if they hold commas, cut short past `most`."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    joint = "; " if any(", " in name for name in names[:most]) else ", "
    return joint.join(names[:most]) + rest


def counted(count: int, one: str, several: str = "") -> str:
    """A count with its noun: `1 bid`, `2 bids`."""
    return f"{count} {one if count == 1 else several or one + 's'}"


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, or else lists the choices."""
    options = sorted(choices)
    if close := get_close_matches(word.lower(), options, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {listed(options, 12)}." if options else "There are none."


def validated(model: type[Model], data: Any, what: str) -> Model:
    """`data` as a `model`, or an InputError that says what is wrong with `what`."""
    from pydantic import ValidationError

    try:
        return model.model_validate(data)
    except ValidationError as error:
        problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        hint = suggest(str(problem["loc"][-1]), _keys_beside(model, problem["loc"]))
        raise InputError(f"{what}: unknown key {where!r}. {hint}")
    message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "tuple_type":
        message = "Input should be a list, in square brackets"
    if problem["type"] not in ("missing", "value_error"):
        message += f", not {problem['input']!r:.60}"
    raise InputError(f"{what}: {where + ': ' if where else ''}{message}.")


def _keys_beside(model: Any, location: tuple[int | str, ...]) -> Iterable[str]:
    for part in location[:-1]:
        if field := getattr(model, "model_fields", {}).get(part):
            model = field.annotation
        elif get_origin(model) is dict:
            model = get_args(model)[1]
    return getattr(model, "model_fields", ())
