"""The settings of `eneros.toml`."""

from eneros_llm.config.power import SafetySettings
from eneros_llm.config.settings import LlmSettings, Settings, read_settings

__all__ = ["LlmSettings", "SafetySettings", "Settings", "read_settings"]
