"""`Text` is an English string that carries its Chinese, and the helpers here keep both."""

import gettext
import re
from collections.abc import Iterable
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Literal

Language = Literal["en", "zh"]


class _Catalogue(gettext.GNUTranslations):
    _catalog: dict[object, str]

    def in_context(self, context: str) -> dict[str, str]:
        """The Chinese of each term that has this context, by its English."""
        keys = (key.partition("\x04") for key in self._catalog if isinstance(key, str))
        return {key: self.pgettext(context, key) for own, _, key in keys if own == context and key}


CATALOGUE = gettext.translation("messages", Path(__file__).with_name("locale"), ["zh"], _Catalogue)
terminal_language: ContextVar[Language] = ContextVar("terminal_language", default="en")
"""That of the command in hand, for what is drawn outside `cli`, such as a progress bar."""
_CHINESE_SEPARATORS = {", ": "，", "; ": "；", ": ": "：", ". ": "。"}
_SURPLUS = re.compile("(?<=[。？！；：，]) (?! )|。(?=[；，])")
"""Chinese has no space after its punctuation, and no full stop before a lesser one."""


class Text(str):
    """A template from the catalogue with its values filled in: English, and Chinese as `zh`.

    Values that have a Chinese form, such as another `Text`, an error or a `Ref`, take it in `zh`.
    A template with no values is not formatted. An f-string or a method of `str` drops the Chinese.
    """

    __slots__ = ("zh",)
    zh: str

    def __new__(cls, template: str, /, **values: object) -> "Text":
        if isinstance(template, Text):
            return template
        # gettext keeps the catalogue's header under the empty string.
        return _filled(template, template and CATALOGUE.gettext(template), values)

    @staticmethod
    def pair(english: str, chinese: str) -> "Text":
        """A text whose two forms are both known already."""
        text = str.__new__(Text, english)
        text.zh = chinese
        return text

    def __str__(self) -> "Text":
        return self

    def __add__(self, other: str) -> "Text":
        return joined((self, other), "") if isinstance(other, str) else NotImplemented

    def __radd__(self, other: str) -> "Text":
        return joined((other, self), "") if isinstance(other, str) else NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return Text.pair, (str.__str__(self), self.zh)


def term(context: str, template: str, /, **values: object) -> Text:
    """A `Text` for English that is ambiguous alone, such as "open". `context` tells which."""
    return _filled(template, CATALOGUE.pgettext(context, template), values)


def counted(count: int, one: str, several: str, /, **values: object) -> Text:
    """A `Text` with a singular and a plural form, which may both hold `{count}`."""
    chinese = CATALOGUE.ngettext(one, several, count)
    return _filled(one if count == 1 else several, chinese, {"count": count, **values})


def by_english(*terms: Text) -> dict[str, Text]:
    """The terms by their English, to give a code such as a status its Chinese name."""
    return {each: each for each in terms}


def render(value: object, language: Language) -> str:
    """Anything as a string in that language, or in English if it has no Chinese."""
    return str.__str__(str(_chinese(value) if language == "zh" else value))


def joined(parts: Iterable[object], separator: str = " ") -> Text:
    """The parts that are not empty, joined in each language with its own punctuation."""
    kept = [part for part in parts if part is not None and part != ""]
    chinese = _CHINESE_SEPARATORS.get(separator, separator).join(render(p, "zh") for p in kept)
    return Text.pair(separator.join(map(str, kept)), _SURPLUS.sub("", chinese))


def listed(items: Iterable[object], most: int = 8) -> Text:
    """Items joined by commas, or by semicolons if they hold commas, cut short past `most`."""
    every = list(items)
    english, chinese = ([render(item, each) for item in every[:most]] for each in ("en", "zh"))
    shown = Text.pair(
        ("; " if any(", " in name for name in english) else ", ").join(english),
        ("；" if any("，" in name for name in chinese) else "、").join(chinese),
    )
    more = len(every) - most
    return Text("{items} and {more} more", items=shown, more=more) if more > 0 else shown


def shortened(value: object, most: int) -> Text:
    """The first `most` characters in each language."""
    return Text.pair(str(value)[:most], render(value, "zh")[:most])


def as_clause(value: object) -> Text:
    """The text without its final full stop, to stand inside another."""
    return Text.pair(str(value).rstrip("."), render(value, "zh").rstrip(".。"))


def capitalised(value: object) -> Text:
    """The text with a capital letter first."""
    english = str(value)
    return Text.pair(english[:1].upper() + english[1:], render(value, "zh"))


def as_sentence(value: object) -> Text:
    """The text with a capital letter, and a full stop unless it ends in a question."""
    clause = capitalised(as_clause(value))
    return clause if clause.endswith("?") else clause + Text.pair(".", "。")


def _filled(english: str, chinese: str, values: dict[str, object]) -> Text:
    if not values:
        return Text.pair(english, chinese)
    translated = {name: _chinese(value) for name, value in values.items()}
    return Text.pair(english.format_map(values), chinese.format_map(translated))


def _chinese(value: object) -> object:
    if isinstance(value, int | float):
        return value
    return getattr(value if hasattr(type(value), "zh") else str(value), "zh", value)
