"""Loads the tools, rules, workflows and agents that `eneros.toml` lists."""

import hashlib
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from eneros_llm.concurrency import context_value
from eneros_llm.domain import InputError
from eneros_llm.i18n import Text, as_clause, joined
from eneros_llm.rules.site_rule import SiteRule, rules_made

_FILE_MODULE = "_eneros_site_"


def load_all(entries: Iterable[str], folder: Path, kind: type, wanted: str) -> list[Any]:
    """Returns every `kind` at the top level of each Python file or importable module."""
    found: list[Any] = []
    for entry in entries:
        own = [
            value for value in vars(load_module(entry, folder)).values() if isinstance(value, kind)
        ]
        if not (named := [value for value in own if vars(value).get("name")]):
            raise InputError(
                "{entry} defines no {wanted}. Add one, or take it out of eneros.toml.",
                entry=entry,
                wanted=wanted,
            )
        found += named
    return found


def load_rules(entries: Sequence[str], folder: Path) -> list[SiteRule]:
    """Loads like `load_all`, but a rule that it would skip is an error, as nobody would obey it."""
    with context_value(rules_made, made := list[SiteRule]()):
        found = load_all(entries, folder, SiteRule, Text("function with @rule"))
    for each in made:
        module = str(each.function.__module__)
        if each not in found and (module in entries or module.startswith(_FILE_MODULE)):
            raise InputError(
                "The rule {name} would not be enforced. Give it a name of its own at the top level "
                "of its file, with @rule above any other decorator.",
                name=each.name,
            )
    return found


def load_module(entry: str, folder: Path) -> ModuleType:
    """Runs a Python file, or imports a module. An error in it is raised as an InputError."""
    path = (folder / entry).resolve()
    try:
        if path.suffix != ".py":
            return importlib.import_module(entry)
        # A name of its own, so that a site's `tools` and `graphs` never become import names.
        name = f"{_FILE_MODULE}{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec
        assert spec.loader
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except Exception as error:  # the user's own code
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        if frames:
            entry = Text("{file}, line {line}", file=entry, line=frames[-1].lineno)
        cause = joined((type(error).__name__, as_clause(error)), ": ")
        mend = _import_advice(error, path.parent, folder)
        raise InputError(
            "Cannot load {entry}: {cause}. {mend}", entry=entry, cause=cause, mend=mend
        ) from error
    return module


def _import_advice(error: Exception, *folders: Path) -> str:
    missing = str(error.name) if isinstance(error, ModuleNotFoundError) else ""
    if missing and any((at / f"{missing}{end}").exists() for at in folders for end in ("", ".py")):
        return Text(
            "A site's files are not on Python's path. Call a tool by its name, as in "
            'ctx.call("NAME"), or add the folder to PYTHONPATH.'
        )
    return Text("Mend it, or take it out of eneros.toml.")
