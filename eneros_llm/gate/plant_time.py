"""How much of the site's time has passed since the plant's state was stored."""

from eneros_llm.concurrency import Clock
from eneros_llm.domain import PlantState, SiteTime


class PlantTime:
    """Times the plant by this process's clock, which may be faster than another's or a replay's."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._opened = clock, clock.reading()
        self._stored: SiteTime | None = None

    def since(self, state: PlantState) -> tuple[float, SiteTime]:
        """Returns the hours that have passed since the state was stored, and the time now.

        They count from the state's own stamp or, if that is later, from this process's last. A
        stamp that this clock has not reached says nothing, so they then count from the opening.
        """
        now = self._clock.reading()

        def passed(*stamps: SiteTime | None) -> list[float]:
            alike = (each for each in stamps if each and each.is_replayed == now.is_replayed)
            secs = (now.at.timestamp() - each.at.timestamp() for each in alike)
            return [each / 3600 for each in secs if each >= 0]

        hours = passed(state.status.clock, self._stored) or passed(self._opened)
        return min(hours, default=0.0), now

    def stamped(self, state: PlantState, now: SiteTime) -> PlantState:
        self._stored = now
        return state.model_copy(update={"status": state.status.model_copy(update={"clock": now})})
