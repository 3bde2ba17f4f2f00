"""An agent's states, and whether and when it restarts after a crash."""

from datetime import UTC, datetime
from functools import reduce
from typing import Literal

from eneros_llm.config import Settings
from eneros_llm.domain import InputError
from eneros_llm.i18n import Text, by_english, term

State = Literal["created", "initialized", "running", "paused", "stopped", "failed"]
Order = Literal["start", "pause", "resume", "restart", "stop"]

LIFECYCLE_NAMES = by_english(
    term("agent", "created"),
    term("agent", "initialized"),
    term("agent", "running"),
    term("agent", "paused"),
    term("agent", "stopped"),
    term("agent", "failed"),
    term("agent", "start"),
    term("agent", "pause"),
    term("agent", "resume"),
    term("agent", "restart"),
    term("agent", "stop"),
)
"""The states and the orders, each with its Chinese."""
_NEXT: dict[State, tuple[State, ...]] = {
    "created": ("initialized", "failed", "stopped"),
    "initialized": ("running", "failed", "stopped"),
    "running": ("paused", "created", "failed", "stopped"),
    "paused": ("running", "created", "failed", "stopped"),
    "failed": ("created", "stopped"),
    "stopped": (),
}
_ALLOWED_IN: dict[Order, tuple[State, ...]] = {
    "start": ("created", "failed"),
    "pause": ("running",),
    "resume": ("paused",),
    "restart": ("running", "paused", "failed"),
    "stop": ("created", "initialized", "running", "paused", "failed"),
}
_FIRST_DELAY_SECS, _LONGEST_DELAY_SECS = 0.1, 60.0
_STRIKE_EXPIRY_SECS = 3600.0
_TRIES_PER_MESSAGE = 3


class Lifecycle:
    """An agent's state, and the count of crashes that decides whether it restarts."""

    def __init__(self, name: str, settings: Settings) -> None:
        self._name = name
        self._allowed = settings.agent.max_restarts if settings.agent.auto_restart else 0
        self.state: State = "created"
        self._last_error: str | None = None
        self.last_error_time: datetime | None = None
        self.restarts = 0
        self.strikes = 0
        """The restarts that count towards `max_restarts`."""
        self._crashed_at = 0.0

    @property
    def last_error(self) -> str | None:
        return self._last_error

    @last_error.setter
    def last_error(self, error: str | None) -> None:
        self._last_error, self.last_error_time = error, datetime.now(UTC)

    @property
    def tries_per_message(self) -> int:
        """The tries that a message gets, few enough that a bad one cannot use up the restarts."""
        return min(_TRIES_PER_MESSAGE, self._allowed or _TRIES_PER_MESSAGE)

    def refusal(self, order: Order) -> InputError | None:
        if self.state in _ALLOWED_IN[order]:
            return None
        allowed = (LIFECYCLE_NAMES[state] for state in _ALLOWED_IN[order])
        return InputError(
            "{name} is {state}, and can {order} only when it is {allowed}.",
            name=self._name,
            state=LIFECYCLE_NAMES[self.state],
            order=LIFECYCLE_NAMES[order],
            allowed=reduce(lambda a, b: Text("{a} or {b}", a=a, b=b), allowed),
        )

    def move(self, to: State) -> None:
        if to not in _NEXT[self.state]:
            old, new = LIFECYCLE_NAMES[self.state], LIFECYCLE_NAMES[to]
            raise InputError("{name} cannot go from {a} to {b}.", name=self._name, a=old, b=new)
        self.restarts += to == "created"
        self.state = to

    def crash(self, error: str, seconds: float) -> float | None:
        """Records a crash, and returns the site's seconds until the restart, or None for none."""
        self.last_error = error
        if self.state != "failed":
            self.move("failed")
        if seconds - self._crashed_at > _STRIKE_EXPIRY_SECS:
            self.strikes = 0
        self._crashed_at = seconds
        if self.strikes >= self._allowed:
            return None
        self.strikes += 1
        return min(_FIRST_DELAY_SECS * 2.0 ** min(self.strikes - 1, 20), _LONGEST_DELAY_SECS)
