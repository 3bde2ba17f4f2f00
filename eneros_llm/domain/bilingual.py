"""The base of values that hold sentences for people, and keep their Chinese through JSON."""

from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, get_args

from pydantic import (
    SerializationInfo,
    ValidationInfo,
    WrapValidator,
    model_serializer,
    model_validator,
)

from eneros_llm.domain.arguments import checked
from eneros_llm.domain.elements import Value
from eneros_llm.i18n import Text, chinese_beside, render, text_at

_KEEPS_TEXT = WrapValidator(lambda given, as_str: given if type(given) is Text else as_str(given))
Sentence = Annotated[str, _KEEPS_TEXT]
"""The type of a field that keeps a `Text`, where pydantic's `str` would drop the Chinese."""
ENGLISH_ONLY = {"language": "en"}
"""The `context` that leaves the `_zh` fields out of a dump, or out of what is validated.

A caller's input is read with it, so that no operator is shown another reason than the English one.
"""
_SHAPE = ("type", "items", "anyOf", "additionalProperties")


@checked
def translated(english: str, chinese: str) -> str:
    """A sentence of your own in both languages, for a rule, a summary or an error.

    Args:
        english: What it reads as in Python, and to those who use English.
        chinese: What is shown in its place to those who use Chinese.
    """
    return Text.pair(english, chinese)


class Bilingual(Value):
    # Beside each `Sentence` field, such as `summary`, stands `summary_zh`: as an attribute, in
    # dumps and as an argument. This is no docstring, since subclasses' schemas would inherit it.

    @model_validator(mode="before")
    @classmethod
    def _with_chinese(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, dict) or (twins := _twins(cls)).keys().isdisjoint(given):
            return given
        own = {k: v for k, v in given.items() if k not in twins or k in cls.model_fields}
        source = own if info.context == ENGLISH_ONLY else given
        return own | {name: text_at(source, name) for name in twins.values() if name in given}

    @model_serializer(mode="wrap")
    def _in_both_languages(self, dump: Any, info: SerializationInfo):  # type: ignore[no-untyped-def]  # noqa: ANN202
        # With a return annotation, pydantic would put that in place of the model's schema.
        data = dump(self)
        if info.context == ENGLISH_ONLY:
            return data
        shown = {name: vars(self)[name] for name in _twins(type(self)).values() if name in data}
        return data | {key: zh for key, zh in _chinese_of(shown).items() if not data.get(key)}

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: Any) -> Any:
        schema = handler(core)
        if handler.mode == "serialization":
            fields = handler.resolve_ref_schema(schema)["properties"]
            for twin, name in _twins(cls).items():
                kind = {k: v for k, v in fields[name].items() if k in _SHAPE}
                fields.setdefault(twin, kind | {"description": f"`{name}` in Chinese."})
        return schema

    if not TYPE_CHECKING:

        def __getattr__(self, key: str) -> Any:
            if name := _twins(type(self)).get(key):
                return _chinese_of({name: vars(self)[name]}).get(key, getattr(self, name))
            return super().__getattr__(key)


def _chinese_of(fields: dict[str, Any]) -> dict[str, Any]:
    return chinese_beside(fields) | {
        f"{name}_zh": {str(key): render(text, "zh") for key, text in value.items()}
        for name, value in fields.items()
        if isinstance(value, dict)
    }


@cache
def _twins(model: type[Bilingual]) -> dict[str, str]:
    fields = model.model_fields.items()
    return {f"{name}_zh": name for name, f in fields if _holds_text(f.rebuild_annotation())}


def _holds_text(annotation: Any) -> bool:
    return annotation is _KEEPS_TEXT or any(map(_holds_text, get_args(annotation)))
