"""Builds the client of a model that runs on a server, and decides which key it is sent."""

import os
from importlib import import_module
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel

from eneros_llm.config.models import PROVIDERS, ModelChoice
from eneros_llm.domain import ModelError, suggest
from eneros_llm.i18n import Text
from eneros_llm.reasoning.models.failures import first_line
from eneros_llm.reasoning.models.providers.connection import Connection


class _Provider(NamedTuple):
    class_name: str
    extra: str
    key_variables: tuple[str, ...]


_PROVIDERS = {
    "openai": _Provider("ChatOpenAI", "openai", ("OPENAI_API_KEY",)),
    "anthropic": _Provider("ChatAnthropic", "anthropic", ("ANTHROPIC_API_KEY",)),
    "ollama": _Provider("ChatOllama", "ollama", ()),
    "google_genai": _Provider(
        "ChatGoogleGenerativeAI", "gemini", ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    ),
    "deepseek": _Provider("ChatDeepSeek", "deepseek", ("DEEPSEEK_API_KEY",)),
}
"""Each has a module of its name here, and LangChain's class is in `langchain_` and that name."""


def remote_model(choice: ModelChoice, timeout_secs: float, retries: int) -> BaseChatModel:
    """Builds the client. A provider's key goes to it alone, and a `base_url` gets the one named.

    Raises:
        ModelError: The key or the provider's package is missing, or a setting is wrong.
    """
    provider, _, name = choice.model.partition(":")
    options = choice.sampling() | choice.options
    if choice.base_url and not (name and provider in PROVIDERS):
        provider, name = "openai", choice.model
        if "max_tokens" in options:  # the client renames it to what only some servers know
            limit = {"max_tokens": options.pop("max_tokens")}
            options["extra_body"] = limit | options.get("extra_body", {})
    known = _PROVIDERS.get(provider) if name else None
    key = _key(choice, known.key_variables if known else ())
    try:
        if not known:
            return _by_langchain(choice.model, options | ({"api_key": key} if key else {}))
        module = import_module(f"{__package__}.{provider}")
        check_options(choice, getattr(module, known.class_name))
        connection = Connection(choice.base_url, key, timeout_secs, retries)
        model: BaseChatModel = module.build(connection, options | {"model": name})
    except ImportError as error:
        mend = known and Text('In a checkout, run: pip install ".[{extra}]"', extra=known.extra)
        raise ModelError(
            "{model} needs its provider's package. {mend}", model=choice.model, mend=mend or error
        ) from None
    except ModelError:
        raise
    except Exception as error:  # each provider has its own
        if known:
            raise unusable_options(choice, error) from None
        raise ModelError(
            "Cannot set up the model {model}: {error}. Write it as provider:name, as a Hugging "
            "Face owner/name, or as a folder.",
            model=choice.model,
            error=first_line(error),
        ) from None
    return model


def adapted(model: BaseChatModel) -> BaseChatModel:
    """Returns a copy of a user's client that follows its provider's rules, if those are known."""
    provider = type(model).__module__.partition(".")[0].removeprefix("langchain_")
    known = _PROVIDERS.get(provider)
    if not known or type(model).__name__ != known.class_name:
        return model
    twin = model.model_copy()
    # The subclass adds only methods, and building it anew would lose the user's open clients.
    subclass = getattr(import_module(f"{__package__}.{provider}"), known.class_name)
    object.__setattr__(twin, "__class__", subclass)
    return twin


def check_options(choice: ModelChoice, kind: type[BaseChatModel]) -> None:
    """Raises a ModelError for an option that the class does not have, and might ignore."""
    names = {*kind.model_fields, *(f.alias for f in kind.model_fields.values() if f.alias)}
    for unknown in sorted(choice.options.keys() - names)[:1]:
        raise ModelError(
            "{model} has no option {option!r}. {hint}",
            model=choice.model,
            option=unknown,
            hint=suggest(unknown, names),
        )


def unusable_options(choice: ModelChoice, error: Exception) -> ModelError:
    """Returns the error for settings that a model's class has refused."""
    why = " ".join(line.strip() for line in str(error).split("\n")[:3]).partition(" [type=")[0]
    return ModelError(
        "Cannot set up the model {model}: {error}. Check its options.",
        model=choice.model,
        error=first_line(why),
    )


def _key(choice: ModelChoice, usual: tuple[str, ...]) -> str | None:
    variables = (choice.api_key_env,) if choice.api_key_env else () if choice.base_url else usual
    key = next(filter(None, map(os.environ.get, variables)), None)
    if variables and not key:
        raise ModelError(
            "{model} needs an API key. Set {variable} in the environment.",
            model=choice.model,
            variable=variables[0],
        )
    return key


def _by_langchain(name: str, options: dict[str, Any]) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    return adapted(init_chat_model(name, **options))
