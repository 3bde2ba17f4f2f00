"""`@rule` makes a site's own rule of a function. Whatever goes wrong in it refuses the step."""

import hashlib
import inspect
import secrets
from collections.abc import Callable, Generator, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from eneros_llm.domain import InputError, Violation, cause_of
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text, as_clause

_MOST_VIOLATIONS = 100

rules_made: ContextVar[list["SiteRule"]] = ContextVar("rules_made")
"""While a site's files load, each rule that `rule` makes, so that none can be overlooked."""


@dataclass(frozen=True)
class SiteRule:
    """A function of the grid before and after a step, which yields what it objects to."""

    name: str
    function: Callable[..., Any]
    digest: str
    """It is equal in two processes only if both took the function from the same text."""

    def __call__(self, before: Snapshot, after: Snapshot) -> Iterator[str]:
        found = self.function(before, after)
        if isinstance(found, Generator):
            found = yield from found  # or what a `return` among its yields says would be lost
        if found is not None:
            yield from found if isinstance(found, list | tuple) else [found]

    def violations(self, before: Snapshot, after: Snapshot) -> list[Violation]:
        name = self.name
        try:
            found = list(islice(self(before, after), _MOST_VIOLATIONS))
            for given in found:
                if not (isinstance(given, str) and given):
                    raise InputError(
                        "it gave {given!r:.60}, and must yield a sentence for each violation",
                        given=given,
                    )
        except (Exception, SystemExit) as error:
            why = Text("the rule {name} failed: {cause}", name=name, cause=cause_of(error))
            return [Violation(rule="error", message=why, site_rule=name)]
        said = (Text("{why} (rule {name})", why=as_clause(why), name=name) for why in found)
        return [Violation(rule="site", message=why, site_rule=name) for why in said]


def rule(function: Callable[[Snapshot, Snapshot], Any]) -> SiteRule:
    """Make a rule of a function, for `site.rules.add` or a file under `[site] rules`.

    Args:
        function: Takes the snapshots before and after one step, and yields a sentence for each
            violation. Planners call it too, so it depends on those two alone.

    Raises:
        InputError: If it is async, takes other arguments, or hides a rule of the same name.
    """
    if isinstance(function, SiteRule):
        return function
    if not inspect.isfunction(function):
        raise InputError("A rule is a function under @rule, not {given!r:.60}.", given=function)
    name, file = function.__name__, Path(inspect.unwrap(function).__code__.co_filename)
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise InputError("The rule {name} is async. Write it with a plain def.", name=name)
    try:
        inspect.signature(function, follow_wrapped=False).bind(None, None)
    except TypeError:
        raise InputError("The rule {name} must take (before, after).", name=name) from None
    if function.__closure__ or function.__qualname__ != name or not file.is_file():
        made = SiteRule(name, function, secrets.token_hex(8))  # no file says all that it does
    else:
        made = SiteRule(name, function, hashlib.sha256(file.read_bytes()).hexdigest()[:16])
    earlier: Any = function.__globals__.get(name)
    is_of_this_file = isinstance(earlier, SiteRule) and earlier.digest == made.digest
    if is_of_this_file and earlier.function.__code__ != function.__code__:
        raise InputError("Two rules are called {name}. Rename one.", name=name)
    rules_made.get([]).append(made)
    return made
