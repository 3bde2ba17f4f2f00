"""The entries of an evaluation: each team, with each model and each mode of memory."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from langchain_core.runnables import Runnable

from eneros_llm.config import Settings
from eneros_llm.config.models import LlmSettings
from eneros_llm.domain import InputError, ModelError
from eneros_llm.evaluation.jobs import MemoryMode
from eneros_llm.evaluation.pickling import digest, pickled
from eneros_llm.evaluation.teams import BASELINES, require_team
from eneros_llm.i18n import Text
from eneros_llm.reasoning import ModelSource
from eneros_llm.site.extensions import load_module

Model = Runnable[Any, Any] | str


@dataclass(frozen=True)
class Entry:
    """One line of the summary."""

    label: str
    name: str | None
    """The team's name, if another worker of the site would know the same team by it."""
    team: bytes
    digest: str
    settings: Settings
    memory: MemoryMode


def entries_of(
    teams: object, models: list[Model], modes: list[str], settings: Settings, home: Path
) -> list[Entry]:
    """Returns the user's teams under each model and mode, and then the baselines.

    Raises:
        InputError: A team, a model or a mode cannot be used, or two teams have one name.
    """
    if unknown := {*modes} - {*get_args(MemoryMode)}:
        raise InputError("`memory` is case, on or off, not {given!r:.40}.", given=min(unknown))
    named = {name: team for name, team in _named(teams) if name not in BASELINES}
    chosen = [_Choice(each, settings, home) for each in models] or [_Choice(None, settings, home)]
    found = [
        choice.entry(name, team, mode, len(chosen) > 1, len({*modes}) > 1)
        for name, team in named.items()
        for choice in chosen
        for mode in dict.fromkeys(modes)
    ]
    # With no team of the user's, the models are compared as the built-in team's.
    for choice in chosen[: 1 if named else None]:
        found.append(
            choice.entry("builtin", "builtin", "case", not named and len(chosen) > 1, False)
        )
    found.append(_Choice(None, settings, home).entry("nothing", "nothing", "case", False, False))
    if len({each.label for each in found}) < len(found):
        raise InputError("Two of the models have the same name. Leave one out.")
    return found


class _Choice:
    """The site's settings with one of the models to compare."""

    def __init__(self, model: Model | None, settings: Settings, home: Path) -> None:
        self._is_the_sites, self._model = model is None, None if isinstance(model, str) else model
        if isinstance(model, str):
            llm = LlmSettings(**settings.llm.overridden({"model": model}, "`model`").given())
            llm = llm.model_copy(update={"advise": settings.llm.advise})
            settings = settings.model_copy(update={"llm": llm})
        source = ModelSource(settings.llm, home, self._model)
        if model is not None:
            try:
                source.build()
            except ModelError as error:  # a missing key or package shows before any case
                raise InputError("{error}", error=error.args[0]) from None
        self._settings, self._name = settings, source.name

    def entry(self, name: str, team: object, mode: Any, by_model: bool, by_mode: bool) -> Entry:
        notes = [*[self._name] * by_model, *[f"memory {mode}"] * by_mode]
        data = pickled((team, self._model), Text("The team {name}", name=name))
        return Entry(
            label=f"{name} ({', '.join(notes)})" if notes else name,
            name=team if isinstance(team, str) and self._is_the_sites and mode == "case" else None,
            team=data,
            digest=digest(team, self._model, mode),
            settings=self._settings,
            memory=mode,
        )


def _named(teams: Any) -> list[tuple[str, object]]:
    is_many = isinstance(teams, Iterable) and not isinstance(teams, str | Runnable)
    given = (
        [*teams.items()]
        if isinstance(teams, Mapping)
        else [(_name_of(each), each) for each in (teams if is_many else [teams])]
    )
    found = [(str(name), _loaded(team)) for name, team in given]
    for name, team in found:
        require_team(name, team)
        if any(
            other != team
            for each, other in [*found, *zip(BASELINES, BASELINES, strict=True)]
            if each == name
        ):
            raise InputError(
                "Two teams are called {name!r}. Name each, as in teams={{'mine': team}}.", name=name
            )
    return found


def _name_of(team: object) -> str:
    if isinstance(team, str):
        file, name = _file_and_name(team)
        return name or Path(file).stem
    return str(getattr(team, "name", None) or getattr(team, "__name__", None) or "team")


def _file_and_name(text: str) -> tuple[str, str]:
    """Splits `FILE.py:NAME`, of which either part may be missing."""
    if ".py:" in text:
        file, _, name = text.rpartition(":")
        return file, name
    return (text, "") if text.endswith(".py") else ("", text)


def _loaded(team: object) -> object:
    """Returns what `FILE.py:NAME` stands for. With no name, it is the file's `team`."""
    file, name = _file_and_name(team) if isinstance(team, str) else ("", "")
    if not file:
        return team
    own, name = vars(load_module(file, Path.cwd())), name or "team"
    if name not in own:
        raise InputError(
            "{file} defines no {name!r:.60}. Name the team, as in {file}:my_team.",
            file=file,
            name=name,
        )
    return own[name]
