"""Tells by meaning whether a note says that a switch failed to move.

This is worked out as a note is stored, so that restoration need not wait for a model.
"""

import tomllib
from pathlib import Path

from eneros_llm.memory.embedder import Embedder, Vectors

_NEAR_ENOUGH = 0.35


def tell_of_trouble(embedder: Embedder, notes: Vectors) -> list[bool]:
    examples = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    trouble, no_trouble = (
        (notes @ embedder.embed_fixed(tuple(examples[kind])).T).max(axis=1)
        for kind in ("trouble", "no_trouble")
    )
    return list((trouble > no_trouble) & (trouble > _NEAR_ENOUGH))
