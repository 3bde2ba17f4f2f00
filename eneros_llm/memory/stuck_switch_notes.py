"""Tells by meaning whether a note says that a switch failed to move.

This is worked out as a note is stored, so that restoration need not wait for a model.
"""

from eneros_llm.memory.embedder import Embedder, Vectors

_TROUBLE = (
    "The switch is stuck and would not move.",
    "The switch failed to close when commanded.",
    "The breaker did not open; its mechanism is jammed.",
    "Remote control of the switch does not respond; a crew had to operate it by hand.",
    "The motor drive of the switch is faulty and unreliable.",
    "The switch has seized up with rust or ice.",
    "开关拒动，遥控失败，机构卡涩。",
)
_NO_TROUBLE = (
    "The switch operated normally when commanded.",
    "The switch was inspected and serviced, and works well.",
    "The switch was repaired and is in good order again.",
    "The switch was closed to restore supply.",
    "The switch was opened to isolate the faulted cable.",
    "The breaker tripped on a cable fault.",
    "The switch stands beside the road, and its cabinet was painted.",
    "开关动作正常，检查合格。",
)
_NEAR_ENOUGH = 0.35


def tell_of_trouble(embedder: Embedder, notes: Vectors) -> list[bool]:
    trouble = (notes @ embedder.embed_fixed(_TROUBLE).T).max(axis=1)
    no_trouble = (notes @ embedder.embed_fixed(_NO_TROUBLE).T).max(axis=1)
    return list((trouble > no_trouble) & (trouble > _NEAR_ENOUGH))
