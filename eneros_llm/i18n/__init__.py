"""Sentences for people, in English and Chinese. The Chinese is in one gettext catalogue."""

from eneros_llm.i18n.stored import chinese_beside, paired, text_at, with_chinese
from eneros_llm.i18n.text import (
    Language,
    Text,
    as_clause,
    as_sentence,
    by_english,
    counted,
    joined,
    listed,
    render,
    term,
)

__all__ = [
    "Language",
    "Text",
    "as_clause",
    "as_sentence",
    "by_english",
    "chinese_beside",
    "counted",
    "joined",
    "listed",
    "paired",
    "render",
    "term",
    "text_at",
    "with_chinese",
]
