"""How a `Text` passes through JSON: its Chinese stands beside it, as `summary_zh` by `summary`."""

from collections.abc import Mapping
from typing import Any

from eneros_llm.i18n.text import Text


def chinese_beside(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The `_zh` key for each field that is a `Text`, or a list with one in it."""
    found: dict[str, Any] = {}
    for key, value in fields.items():
        if isinstance(value, Text):
            found[f"{key}_zh"] = value.zh
        elif isinstance(value, list | tuple) and Text in map(type, value):
            found[f"{key}_zh"] = [item.zh if isinstance(item, Text) else item for item in value]
    return found


def with_chinese(data: Any) -> Any:
    """Dicts and lists, at any depth, with the Chinese added beside each `Text` in them."""
    if isinstance(data, dict):
        return {key: with_chinese(value) for key, value in data.items()} | chinese_beside(data)
    return [with_chinese(item) for item in data] if type(data) in (list, tuple) else data


def without_chinese(data: Any) -> Any:
    """Dicts and lists, at any depth, without the Chinese that stands beside their keys."""
    if isinstance(data, dict):
        twins = {f"{key}_zh" for key in data}
        return {key: without_chinese(value) for key, value in data.items() if key not in twins}
    return [without_chinese(item) for item in data] if isinstance(data, list) else data


def paired(english: Any, chinese: Any) -> Any:
    """A string, or a list or a dict of them, as `Text` wherever the Chinese is given."""
    if isinstance(english, str) and isinstance(chinese, str) and chinese:
        return Text.pair(english, chinese)
    if isinstance(english, dict) and isinstance(chinese, dict):
        return {key: paired(value, chinese.get(str(key))) for key, value in english.items()}
    are_lists = isinstance(english, list | tuple) and isinstance(chinese, list | tuple)
    if are_lists and len(english) == len(chinese):
        return [paired(*each) for each in zip(english, chinese, strict=True)]
    return english


def text_at(data: Mapping[str, Any], key: str, default: Any = "") -> Any:
    """`data[key]` with the Chinese that stands beside it. What has none stays in English."""
    return paired(data.get(key, default), data.get(f"{key}_zh"))
