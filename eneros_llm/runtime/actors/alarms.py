"""Alarms go to the log, the bus and the audit."""

import logging
import threading
from collections import deque

from eneros_llm.domain import Alarm
from eneros_llm.i18n import Text, shortened
from eneros_llm.messaging import Envelope
from eneros_llm.orchestration import SiteServices

log = logging.getLogger(__name__)

KEPT_ALARMS = 1000
_MOST_CHARACTERS = 2000


class Alarms:
    """A supervisor's alarms. Any thread may raise one, and they are audited in batches."""

    def __init__(self, services: SiteServices) -> None:
        self._services = services
        self.latest: deque[Alarm] = deque(maxlen=KEPT_ALARMS)
        self._unaudited, self._auditing = deque[Alarm](), threading.Lock()
        self._unposted, self._posting = deque[Alarm](), threading.Lock()

    def sound(self, agent: str, text: str, about: Envelope | None = None) -> None:
        """Raises an alarm. One about an alarm is not published, lest agents set each other off."""
        text = shortened(text, _MOST_CHARACTERS)
        english, chinese = (each.encode(errors="replace").decode() for each in (text, text.zh))
        alarm = Alarm(agent=agent, text=Text.pair(english, chinese))
        log.warning(Text("Alarm on {agent}: {text}", agent=agent, text=alarm.text))
        self.latest.append(alarm)
        self._unaudited.append(alarm)
        if not (about and isinstance(about.message, Alarm)):
            self._unposted.append(alarm)
        # Posting can find a mailbox full, which sounds another: that one waits for this loop.
        while self._unposted and self._posting.acquire(blocking=False):
            try:
                while self._unposted:
                    alarm = self._unposted.popleft()
                    self._services.exchange.post(alarm, alarm.agent)
            finally:
                self._posting.release()

    def audit(self) -> None:
        with self._auditing:
            if batch := self._unaudited.copy():
                with self._services.ledger.transaction() as tx:
                    for alarm in batch:
                        tx.record("alarm", alarm.agent, None, text=alarm.text)
                for _ in batch:
                    self._unaudited.popleft()
