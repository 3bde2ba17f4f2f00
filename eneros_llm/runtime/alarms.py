"""Alarms go to the log, the bus and the audit."""

import logging
from collections import deque

from eneros_llm.domain import Alarm
from eneros_llm.orchestration import Host

log = logging.getLogger(__name__)

KEPT_ALARMS = 1000
_MOST_CHARACTERS = 2000


class Alarms:
    """Any thread may raise one. They are audited in batches, as thousands can come at once."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self.latest: deque[Alarm] = deque(maxlen=KEPT_ALARMS)
        self._unaudited: deque[Alarm] = deque()

    def sound(self, agent: str, text: str) -> None:
        alarm = Alarm(agent=agent, text=text[:_MOST_CHARACTERS].encode(errors="replace").decode())
        log.warning("Alarm on %s: %s", agent, alarm.text)
        self.latest.append(alarm)
        self._unaudited.append(alarm)
        self._host.services.exchange.post(alarm)

    def audit(self) -> None:
        if self._unaudited:
            with self._host.ledger.transaction() as tx:
                while self._unaudited:
                    alarm = self._unaudited.popleft()
                    tx.record("alarm", alarm.agent, None, text=alarm.text)
