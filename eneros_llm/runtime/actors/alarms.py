"""Alarms go to the log, the bus and the audit."""

import logging
import threading
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from eneros_llm.domain import Alarm, Ref
from eneros_llm.i18n import Text, shortened
from eneros_llm.ledger import Transaction
from eneros_llm.messaging import Envelope
from eneros_llm.orchestration import SiteServices
from eneros_llm.runtime.actors.standing_alarms import SUPPLY, Cause, StandingAlarms, StoredSnapshot

log = logging.getLogger(__name__)

KEPT_ALARMS = 1000
_MOST_CHARACTERS = 2000


class _Raised(NamedTuple):
    alarm: Alarm
    cause: Cause | None
    is_escalation: bool


class _Working(NamedTuple):
    agent: str


class Alarms:
    """A supervisor's alarms. Any thread may raise one, and they are audited in batches."""

    def __init__(self, services: SiteServices) -> None:
        self._services = services
        self.latest: deque[Alarm] = deque(maxlen=KEPT_ALARMS)
        self._unaudited, self._auditing = deque[_Raised | _Working](), threading.Lock()
        self._read_to, self._grid = 0, StoredSnapshot(services.gateway.network)
        self.troubled: set[str] = set()
        """The agents with an alarm that may stand until they work again."""
        self._unposted, self._posting = deque[Alarm](), threading.Lock()

    def sound(
        self, agent: str, text: str, about: Envelope | None = None, cause: Cause | None = None
    ) -> None:
        """Raises an alarm, which stands while its cause lasts. With none, it tells of an event."""
        self._raise(agent, text, about, cause, is_escalation=False)

    def escalate(self, agent: str, text: str, about: Envelope | None, topic: str) -> None:
        """Raises an alarm that stands while what is wrong with the grid does, if anything is."""
        self._raise(agent, text, about, Cause(topic=topic), is_escalation=True)

    def note_working(self, agent: str) -> None:
        """Ends the alarms that stand until the agent works again."""
        self.troubled.discard(agent)
        self._unaudited.append(_Working(agent))

    def stands_for_supply(self, loads: Iterable[Ref]) -> bool:
        """Tells whether an alarm already says that self-healing has left all these loads off."""
        self.audit()
        with self._services.ledger.transaction(write=False) as tx:
            causes = StandingAlarms(tx, self._grid).causes
        return {*loads} <= {load for each in causes if each.topic == SUPPLY for load in each.loads}

    def _raise(
        self,
        agent: str,
        text: str,
        about: Envelope | None,
        cause: Cause | None,
        *,
        is_escalation: bool,
    ) -> None:
        """Raises an alarm. One about an alarm is not published, lest agents set each other off."""
        text = shortened(text, _MOST_CHARACTERS)
        english, chinese = (each.encode(errors="replace").decode() for each in (text, text.zh))
        alarm = Alarm(agent=agent, text=Text.pair(english, chinese))
        log.warning(Text("Alarm on {agent}: {text}", agent=agent, text=alarm.text))
        self.latest.append(alarm)
        self._unaudited.append(_Raised(alarm, cause, is_escalation))
        if cause and cause.is_the_agents:
            self.troubled.add(agent)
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
        """Stores the new alarms, and strikes those whose cause has ended off the standing list."""
        with self._auditing:
            ledger, batch = self._services.ledger, self._unaudited.copy()
            with ledger.transaction(write=False) as tx:
                end = tx.entries(last=1)[0].seq
                if end == self._read_to and not batch:
                    return
                # Whatever takes a power flow is done here, and not while other writers wait.
                news = [self._with_its_cause(tx, each) for each in batch]
                standing = StandingAlarms(tx, self._grid)
            for each in (each for each in news if isinstance(each, _Working)):
                standing.end_those_of(each.agent)
            if standing.has_changed or any(isinstance(each, _Raised) for each in news):
                with ledger.transaction() as tx:
                    self._store(tx, news)
            for _ in batch:
                self._unaudited.popleft()
            self._read_to = end

    def _with_its_cause(self, tx: Transaction, news: _Raised | _Working) -> _Raised | _Working:
        if isinstance(news, _Raised) and news.cause and news.is_escalation:
            return news._replace(cause=news.cause.on_grid(self._grid.read(tx), news.alarm.text))
        return news

    def _store(self, tx: Transaction, news: list[_Raised | _Working]) -> None:
        standing = StandingAlarms(tx, self._grid)
        for each in news:
            if isinstance(each, _Working):
                standing.end_those_of(each.agent)
            elif each.cause:
                cause = each.cause.model_dump(mode="json", exclude_defaults=True)
                tx.record("alarm", each.alarm.agent, None, text=each.alarm.text, cause=cause)
                standing.add(tx.entries(last=1))
            else:
                tx.record("alarm", each.alarm.agent, None, text=each.alarm.text)
        standing.save()
