"""Splits a text into passages that an embedder reads whole."""

from collections.abc import Callable

from semantic_text_splitter import TextSplitter

_BLOCK_CHARACTERS = 4000


def split_text(text: str, size: Callable[[str], int], most: int) -> list[str]:
    """Returns the text in passages whose `size` is at most `most`, cut at sentence ends if it can.

    The splitter's time grows with the square of a sentence's length, so it is given the text block
    by block. Each block starts with the last passage of the one before, which may be unfinished.
    """
    splitter = TextSplitter.from_callback(size, most)
    passages, start, length = list[str](), 0, _BLOCK_CHARACTERS
    while start + length < len(text):
        found = splitter.chunk_indices(text[start : start + length])
        if len(found) < 2:  # the embedder reads more than a block
            length *= 2
            continue
        passages += [passage for _, passage in found[:-1]]
        start, length = start + found[-1][0], _BLOCK_CHARACTERS
    return passages + splitter.chunks(text[start:])
