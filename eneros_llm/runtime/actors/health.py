"""How a supervised agent is doing."""

from datetime import datetime

from eneros_llm.domain import Bilingual, Sentence
from eneros_llm.runtime.actors.lifecycle import State


class Health(Bilingual):
    """Between steps, `received` is `handled` plus `set_aside` plus `waiting`."""

    name: str
    state: State
    priority: int
    busy: bool
    last_heartbeat: datetime
    last_error: Sentence | None
    last_error_time: datetime | None
    restarts: int
    preemptions: int
    steps: int
    summary: Sentence
    """The latest that it gave."""
    summary_time: datetime | None
    result: Sentence
    """What has come of its latest proposal or workflow, whoever took that onwards."""
    result_time: datetime | None
    received: int
    handled: int
    set_aside: int
    waiting: int
