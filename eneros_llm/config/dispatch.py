"""The settings of dispatch and trading."""

from eneros_llm.domain import Value


class DispatchSettings(Value):
    pass
