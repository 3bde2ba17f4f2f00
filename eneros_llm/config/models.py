"""The settings of language models, under `[llm]` and for single agents."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, field_validator, model_validator

from eneros_llm.domain import Value, validated
from eneros_llm.i18n import Text

PROVIDERS = ("openai", "anthropic", "ollama", "google_genai", "deepseek")
"""The providers that a `base_url` can serve. Any other name goes to it as OpenAI's would."""

_SECRET = re.compile(r"(\w+_)?(api_key|auth_token)|key|token|credentials")
_ADDRESS = re.compile(r"base_url|client_options|\w*api_(base|url)")
_SAMPLING = ("temperature", "seed", "max_tokens")
_OF_THE_SERVER = {"base_url", "api_key_env", "options", "guided"}


class ModelChoice(Value):
    """Which model is meant, and how it is called."""

    model: str = Field(default="HuggingFaceTB/SmolLM3-3B", min_length=1)
    precision: Literal["int8", "float32"] = "int8"
    """The precision of a model that runs on this process's CPU."""
    base_url: str | None = Field(default=None, pattern=r"^https?://")
    api_key_env: str | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    seed: int | None = None
    max_tokens: int | None = Field(default=None, ge=1)
    """The most tokens in one reply."""
    options: dict[str, Any] = Field(default_factory=dict)
    """More arguments for the provider's LangChain class."""

    @model_validator(mode="before")
    @classmethod
    def _holds_no_key(cls, given: Any) -> Any:
        if isinstance(given, dict):
            _refuse_keys(given)
        return given

    @field_validator("options")
    @classmethod
    def _leave_the_server_alone(cls, options: dict[str, Any]) -> dict[str, Any]:
        _refuse_keys(options)
        if any(map(_ADDRESS.fullmatch, options)):  # it would be sent the provider's own key
            raise ValueError(Text("a server's address goes in base_url, beside options"))
        return options

    def sampling(self) -> dict[str, Any]:
        """Returns those of `temperature`, `seed` and `max_tokens` that are set."""
        return {key: value for key in _SAMPLING if (value := getattr(self, key)) is not None}


class ModelSettings(ModelChoice):
    """A model, those that take its place when it fails, and its budget in one run."""

    fallbacks: tuple[ModelChoice, ...] = ()
    """The models that are tried in turn when a call fails. A name stands for `{model = name}`."""
    guided: bool | None = None
    """By default, only a model that runs in this process is guided."""
    timeout_secs: float = Field(default=180, gt=0)
    max_calls: int = Field(default=40, ge=1)

    @field_validator("fallbacks", mode="before")
    @classmethod
    def _each_names_a_model(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple):
            return given
        if any(isinstance(each, dict) and "model" not in each for each in given):
            raise ValueError(Text("each fallback needs a model"))
        return [{"model": each} if isinstance(each, str) else each for each in given]

    def fallback_choices(self) -> list[ModelChoice]:
        """Returns the fallbacks. They share this model's sampling, and nothing of its server."""
        return [
            each.model_copy(update=self.sampling() | each.sampling()) for each in self.fallbacks
        ]

    def budget_only(self) -> "ModelSettings":
        """Returns the settings that still hold for an agent which brings a model as an object."""
        return ModelSettings(timeout_secs=self.timeout_secs, max_calls=self.max_calls)

    def given(self) -> dict[str, Any]:
        """Returns those of the model's settings that were set, and not left to their defaults."""
        keys = self.model_fields_set & ModelSettings.model_fields.keys()
        return {key: getattr(self, key) for key in sorted(keys)}

    def overridden(self, own: Mapping[str, Any], owner: str) -> "ModelSettings":
        """Returns these settings under an agent's own. Another server gets no key of this one's."""
        kept = self.given()
        is_elsewhere = own.get("base_url", self.base_url) != self.base_url
        if is_elsewhere or self._provider(own.get("model", self.model)) != self._provider(
            self.model
        ):
            kept = {key: value for key, value in kept.items() if key not in _OF_THE_SERVER}
        return validated(ModelSettings, kept | dict(own), owner)

    def _provider(self, model: str) -> str | None:
        provider, colon, _ = model.partition(":")
        return provider if colon and (provider in PROVIDERS or not self.base_url) else None


class LlmSettings(ModelSettings):
    """The settings under `[llm]`."""

    advise: bool = False


def _refuse_keys(given: Mapping[Any, Any]) -> None:
    if any(_SECRET.fullmatch(str(key)) for key in given):
        raise ValueError(Text("keys come only from the environment; name one with api_key_env"))
