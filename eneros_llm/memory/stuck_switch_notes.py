"""Tells by meaning whether a note says that a switch failed to move.

This is worked out as a note is stored, so that restoration need not wait for a model.
"""

import tomllib
from pathlib import Path

from eneros_llm.memory.embedder import Embedder, Role, Vectors

_NEAR_ENOUGH = 0.35


def mentions_stuck_switch(embedder: Embedder, passages: Vectors, role: Role) -> bool:
    """Tells whether any of a note's passages says that a switch failed to move.

    The examples are embedded in the `role` that the passages were, so that the two compare.
    """
    examples = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    trouble, no_trouble = (
        (passages @ embedder.embed_fixed(tuple(examples[kind]), role).T).max(axis=1)
        for kind in ("trouble", "no_trouble")
    )
    return any((trouble > no_trouble) & (trouble > _NEAR_ENOUGH))
