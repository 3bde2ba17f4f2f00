"""A replay's events in their order, and the bookmark from which one that was cut short goes on."""

import heapq
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from eneros_llm.domain import Ref, Replay, Score, Value
from eneros_llm.grid import Playback

BOOKMARK = "replay"


class Reading(NamedTuple):
    seconds: float
    """Since the replay began."""
    time: datetime


class Incident(NamedTuple):
    seconds: float
    kind: Literal["fault", "repair"]
    element: Ref


Cue = Reading | Incident


class Bookmark(Value):
    """Stored just before each cue. The audit tells whether that cue was then played."""

    replay: Replay
    start: datetime
    revision: int
    """Of the plant at the start."""
    played: int
    entry: int
    """The audit's last."""
    totals: tuple[Score, Score]
    """With agents and left alone, up to the cue."""


def is_scripted(replay: Replay) -> bool:
    return bool(replay.start or replay.faults)


def cues(replay: Replay, playback: Playback | None, start: datetime) -> Iterator[Cue]:
    """The start's loads come first. Otherwise, at one moment: faults, repairs, and then loads."""
    incidents: list[Cue] = [
        Incident(at.total_seconds(), "fault", ref) for ref, at in replay.faults.items()
    ]
    if (repair := replay.repair_after) is not None:
        incidents += [
            Incident((at + repair).total_seconds(), "repair", ref)
            for ref, at in replay.faults.items()
        ]
    if playback:
        yield Reading(0, start)
    readings: Iterable[Cue] = _readings(playback, start) if playback else ()
    yield from heapq.merge(sorted(incidents, key=_seconds), readings, key=_seconds)


def _readings(playback: Playback, start: datetime) -> Iterator[Reading]:
    time = playback.after(start)
    while time:
        yield Reading((time.astimezone(UTC) - start.astimezone(UTC)).total_seconds(), time)
        time = playback.after(time)


def _seconds(cue: Cue) -> float:
    return cue.seconds
