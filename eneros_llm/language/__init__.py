"""Reads what operators write, in English or Chinese: the elements and figures that it names."""

from eneros_llm.language.figures import Figure
from eneros_llm.language.mentions import parse_text
from eneros_llm.language.parsed_text import ParsedText
from eneros_llm.language.vocabulary import language_of

__all__ = ["Figure", "ParsedText", "language_of", "parse_text"]
