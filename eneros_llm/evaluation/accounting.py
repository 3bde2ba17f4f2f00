"""Follows one case from its worker's events: its use, its time, and whose fault a failure is."""

import time
from collections import defaultdict
from typing import Any

from eneros_llm.evaluation.jobs import Acted, Called, Calling, Event, Loading, Started
from eneros_llm.evaluation.records import CaseStatus, ModelUsage, Record
from eneros_llm.evaluation.spending import Spending
from eneros_llm.i18n import Text

_SET_UP_SECS = 1800
"""How long a worker may take over a grid, a model's download or a score."""


class CaseAccount:
    """It is kept outside the worker, so that it outlasts one that is killed."""

    def __init__(self, spending: Spending) -> None:
        self.started: Started | None = None
        self.has_acted = False
        self._spending, self._usage = spending, defaultdict[str, ModelUsage](ModelUsage)
        self._transcript: list[dict[str, Any]] = []
        self._awaited: dict[str, tuple[Calling, float]] = {}
        self._calls = self._loading = 0
        self._seconds, self._since = 0.0, time.monotonic()
        self._stopped: tuple[CaseStatus, str] | None = None
        self._outage: str | None = None

    def seconds_left(self) -> float:
        if not (self.started and self._is_timed):
            return _SET_UP_SECS
        return self.started.budget.seconds - self._seconds

    def note(self, event: Event) -> str | None:
        """Takes in an event. For a call that may not be made, it returns why."""
        self._tick()
        match event:
            case Started():
                self.started = event
            case Loading():
                self._loading += -1 if event.is_over else 1
                self._outage = event.failure or self._outage
            case Calling():
                self._stopped = self._stopped or self._refusal(event.model)
                if self._stopped:
                    return self._stopped[1]
                self._calls += 1
                self._awaited[event.call] = event, time.monotonic()
                self._transcript += event.prompt
            case Called():
                self._note_reply(event)
            case Acted():
                self.has_acted = True
        return None

    def record(self, result: Record) -> Record:
        """Completes a worker's record, and overrules it if the case was not the team's to lose."""
        self._tick()
        assert self.started
        hanging = next(
            filter(None, (self._hanging(*each) for each in self._awaited.values())), None
        )
        outage = result.gave_up and (self._outage or hanging)
        status, why = (
            self._stopped
            or (("outage", outage) if outage else None)
            or self._overspent(calls=self._calls)
            or (result.status, result.why)
        )
        unscored = {"failed": {"score": 0.0}, "outage": {}, "skipped": {}}
        return result.model_copy(
            update={
                "status": status,
                "why": why,
                "instruction": self.started.instruction,
                "optimum": self.started.optimum,
                "figures": unscored.get(status, result.figures),
                "usage": dict(self._usage),
                "seconds": round(self._seconds, 3),
                "transcript": self._transcript,
            }
        )

    @property
    def _is_timed(self) -> bool:
        return bool(self.started) and not (self._loading or self.has_acted)

    def _tick(self) -> None:
        now = time.monotonic()
        self._seconds += (now - self._since) * self._is_timed
        self._since = now

    def _refusal(self, model: str) -> tuple[CaseStatus, str] | None:
        why = self._spending.refusal(model)
        return self._overspent(calls=self._calls + 1) or (("skipped", why) if why else None)

    def _overspent(self, calls: int) -> tuple[CaseStatus, str] | None:
        assert self.started
        budget = self.started.budget
        if calls > budget.calls:
            return "failed", Text("it needed more than its {n:,} calls", n=budget.calls)
        if sum(u.input_tokens + u.output_tokens for u in self._usage.values()) > budget.tokens:
            return "failed", Text("it used more than its {n:,} tokens", n=budget.tokens)
        return None

    def _note_reply(self, event: Called) -> None:
        if not (awaited := self._awaited.pop(event.call, None)):
            return
        if event.used.calls:
            used = self._usage[awaited[0].model]
            for name, amount in event.used:
                setattr(used, name, getattr(used, name) + amount)
            self._spending.add({awaited[0].model: event.used})
            self._transcript += event.reply
        self._calls -= bool(event.outage)
        # A retry or a fallback that gets a reply has made up for an earlier outage.
        self._outage = self._hanging(*awaited) if event.is_cancelled else event.outage

    def _hanging(self, call: Calling, since: float) -> str | None:
        """Takes a server for down if one reply was awaited for half of the case's time."""
        waited = time.monotonic() - since
        if call.is_local or waited < self._seconds / 2:
            return None
        return Text("{model} gave no reply in {secs:.0f} s", model=call.model, secs=waited)
