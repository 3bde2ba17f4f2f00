"""Sentences for people, in English and Chinese. The Chinese is in one gettext catalogue."""

from eneros_llm.i18n.stored import chinese_beside, paired, text_at, with_chinese, without_chinese
from eneros_llm.i18n.text import (
    CATALOGUE,
    Language,
    Text,
    as_clause,
    as_sentence,
    by_english,
    capitalised,
    counted,
    joined,
    listed,
    render,
    shortened,
    term,
    terminal_language,
)

__all__ = [
    "CATALOGUE",
    "Language",
    "Text",
    "as_clause",
    "as_sentence",
    "by_english",
    "capitalised",
    "chinese_beside",
    "counted",
    "joined",
    "listed",
    "paired",
    "render",
    "shortened",
    "term",
    "terminal_language",
    "text_at",
    "with_chinese",
    "without_chinese",
]
