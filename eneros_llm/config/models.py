"""The settings of language models, under `[llm]` and for single agents."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, model_validator

from eneros_llm.domain import Value, validated
from eneros_llm.i18n import Text

PROVIDERS = ("openai", "anthropic", "ollama", "google_genai", "deepseek")
"""The providers that a `base_url` can serve. Any other name goes to it as OpenAI's would."""

_SECRETS = {"api_key", "key", "token"}
_OF_THE_SERVER = {"base_url", "api_key_env", "options", "guided"}


class ModelSettings(Value):
    """Which model is meant, how it is called, and its budget in one run."""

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
    guided: bool | None = None
    """By default, only a model that runs in this process is guided."""
    timeout_secs: float = Field(default=180, gt=0)
    max_calls: int = Field(default=40, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _holds_no_key(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.keys() & _SECRETS:
            raise ValueError(Text("keys come only from the environment; name one with api_key_env"))
        return given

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
