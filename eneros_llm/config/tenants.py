"""A tenant's settings: the site's own, with `[tenants.NAME]` laid over them."""

import re
from typing import Any

from eneros_llm.config.settings import Settings
from eneros_llm.domain import InputError, suggest, validated

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


def for_tenant(settings: Settings, name: str) -> Settings:
    """Returns the settings of one tenant, which say nothing of any other."""
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise InputError(
            "{name!r:.80} cannot name a tenant, as it also names a folder. Use up to 64 of a-z, "
            "0-9, _ and -.",
            name=name,
        )
    if settings.tenants and name not in settings.tenants:
        raise InputError(
            "No tenant is called {name!r}. {hint}", name=name, hint=suggest(name, settings.tenants)
        )
    own = settings.tenants.get(name, {})
    if "tenants" in own or (isinstance(own.get("site"), dict) and "state" in own["site"]):
        raise InputError(
            "[tenants.{name}] can set neither tenants nor site.state. Each tenant has a folder of "
            "its own, inside the site's.",
            name=name,
        )
    for key in own.keys() - Settings.model_fields.keys():
        for section, value in settings:
            if key in getattr(type(value), "model_fields", ()):
                raise InputError(
                    "[tenants.{name}]: write {key} as {section}.{key}.",
                    name=name,
                    key=key,
                    section=section,
                )
    shared = settings.model_dump(mode="json", exclude={"tenants"}, exclude_unset=True)
    found = validated(Settings, _merge(shared, own), f"[tenants.{name}]")
    rules = tuple(dict.fromkeys((*settings.site.rules, *found.site.rules)))  # it can drop none
    return found.model_copy(update={"site": found.site.model_copy(update={"rules": rules})})


def _merge(shared: Any, own: Any) -> Any:
    if isinstance(shared, dict) and isinstance(own, dict):
        return shared | {key: _merge(shared.get(key), value) for key, value in own.items()}
    return own
