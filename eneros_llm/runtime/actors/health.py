"""How a supervised agent is doing."""

from datetime import datetime

from eneros_llm.domain import Value
from eneros_llm.runtime.actors.lifecycle import State


class Health(Value):
    """Between steps, `received` is `handled` plus `set_aside` plus `waiting`."""

    name: str
    state: State
    priority: int
    busy: bool
    last_heartbeat: datetime
    last_error: str | None
    restarts: int
    preemptions: int
    steps: int
    summary: str
    """The latest that it gave."""
    received: int
    handled: int
    set_aside: int
    waiting: int
