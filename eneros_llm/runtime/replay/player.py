"""Plays a replay on the plant and on a copy that is left alone, and keeps the score of both."""

import logging
import math
from contextlib import suppress
from datetime import datetime
from functools import partial

from eneros_llm.config import DataSettings
from eneros_llm.domain import InputError, Measurement, Replay, ReplayReport, Scenario, Score
from eneros_llm.grid import Playback, Profiles, SiteProfiles, site_history, site_profiles
from eneros_llm.grid.timeseries.profiles import NO_PROFILES
from eneros_llm.i18n import Text
from eneros_llm.orchestration import Progress, SiteServices, refuse_inside_a_step
from eneros_llm.planning.assets.scoring import accrued, hourly_score
from eneros_llm.planning.scheduling.prices import PriceSeries
from eneros_llm.runtime.replay.script import (
    BOOKMARK,
    Bookmark,
    Cue,
    Incident,
    TimeStep,
    cues,
    is_scripted,
)

log = logging.getLogger(__name__)

REPLAY_ACTOR = "replay"

_NOTHING_TO_FOLLOW = Text(
    "There were no profiles to follow, so the loads and the weather stood still. Name a file as "
    "[data] profiles or load in eneros.toml."
)
_OWN_PROFILES = Text(
    "The grid's own profiles were followed. [data] load, solar and wind served only the forecasts."
)


class ReplayPlayer:
    """Plays a script and keeps its score. Its methods block, and take one caller at a time."""

    def __init__(
        self,
        services: SiteServices,
        replay: Replay,
        progress: Progress | None,
        *,
        takes_over: bool = False,
    ) -> None:
        refuse_inside_a_step()
        if not isinstance(replay, Replay):
            raise InputError("`replay` takes a Replay(...), not {replay!r:.60}.", replay=replay)
        services.simulator.require_simulated()
        self._services, self._replay, self._tell = services, replay, progress or (lambda _: None)
        for element in replay.faults:
            services.simulator.check_scenario(Scenario(fault=element))
        network, data = services.gateway.network, services.settings.data
        profiles = site_profiles(data if data.replay else DataSettings(), network)
        self._playback = Playback.of(network, profiles)
        if replay.start and not self._playback:
            raise InputError(NO_PROFILES)
        self._notes = [*profiles.notes] if isinstance(profiles, SiteProfiles) else []
        if not self._playback:
            self._notes.append(_NOTHING_TO_FOLLOW)
        elif isinstance(profiles, Profiles) and (data.load or data.solar or data.wind):
            self._notes.append(_OWN_PROFILES)
        self._source = self._playback.source if self._playback else None
        self._require_same_source()
        self._start = self._playback and self._start_time(self._playback, takes_over)
        self._prices = (
            site_history(services.settings.data, "price") if services.settings.data.prices else None
        )
        self._price: float | None = None
        self._reprice_at, self._revision = math.inf, -1
        self._totals = self._rates = (Score(), Score())
        self.resumed_at_secs = 0.0
        """How far the same script had come when it was cut short."""

    def begin(self) -> None:
        """Sets the site's time to the replay's, and the loads to that time's."""
        clock, simulator = self._services.clock, self._services.simulator
        self._zero = self._scored_to = clock.seconds()
        if mark := self._bookmark():
            self._resume_from(mark)
        else:
            self._release_units()
            self._began = self._start or clock.at(self._zero)
            self._baseline = simulator.baseline()
            self._first_revision, self._played = self._baseline.revision, 0
            self._cues = cues(self._replay, self._playback, self._began)
            self._cue = next(self._cues, None)
        if self._playback:
            clock.set_replayed(self._began, self._zero)
        if self._prices:
            self._reprice(self._scored_to)
        if self._playback and not self._played:
            self.advance()
        self.keep_score()

    def finish(self) -> None:
        """Drops the bookmark, so that the same script begins anew."""
        with self._services.ledger.transaction() as tx:
            tx.bookmarks.drop(BOOKMARK)

    @property
    def next_due(self) -> float:
        """When the next cue or price is due, in the clock's seconds."""
        return min(self._zero + self._cue.seconds if self._cue else math.inf, self._reprice_at)

    def advance(self) -> None:
        """Plays the next event on both plants, if it is due."""
        if (due := self.next_due) > self._services.clock.seconds():
            return
        self.keep_score(due)
        if self._cue and due < self._reprice_at:
            if is_scripted(self._replay):
                self._put_bookmark()
            self._play_on_plant(event := self._event(self._cue))
            self._play_on_copy(event)
        else:
            self._reprice(due)
        self._revision = -1
        self.keep_score(due)

    def keep_score(self, now: float | None = None) -> None:
        """Adds the time since the last call to the scores at the old rates, and reads new ones."""
        now = min(self._services.clock.seconds(), self.next_due) if now is None else now
        hours, self._scored_to = max(now - self._scored_to, 0) / 3600, max(now, self._scored_to)
        ours, theirs = map(partial(accrued, hours=hours), self._totals, self._rates)
        self._totals = ours, theirs
        if (grid := self._services.gateway.snapshot()).revision != self._revision:
            alone = self._rates[1]
            if self._revision < 0:
                alone = hourly_score(self._baseline.snapshot(), self._price)
            self._revision, self._rates = grid.revision, (hourly_score(grid, self._price), alone)

    def report(self) -> ReplayReport:
        (ours, theirs), at = self._totals, self._services.clock.at
        start, end, notes = at(self._zero), at(self._scored_to), [*self._notes]
        if self._playback and end.timestamp() > self._playback.end.timestamp() + 1:
            said = Text(
                "The profiles ended at {end:%Y-%m-%d %H:%M}. Their last values were held for the "
                "other {hours:.3g} h, which count in the scores.",
                end=self._playback.end,
                hours=(end.timestamp() - self._playback.end.timestamp()) / 3600,
            )
            notes.append(said)
        return ReplayReport(start=start, end=end, with_agents=ours, left_alone=theirs, notes=notes)

    def _start_time(self, playback: Playback, takes_over: bool) -> datetime:
        """Chooses the start. Files that were played to their end, or are new, begin anew."""
        with self._services.ledger.transaction(write=False) as tx:
            last = tx.entries(last=1, kinds=["measured"])
        reached = self._services.gateway.snapshot().status.time
        is_other = bool(last) and last[0].detail.get("source") != self._source
        if reached and not self._replay.start and (is_other or (self._source and not takes_over)):
            if not playback.goes_on_from(reached):
                reached = None
            elif is_other:
                said = Text("The profiles have changed since the last replay, which this follows.")
                self._notes.append(said)
        return playback.start_time(self._replay.start, reached)

    def _require_same_source(self) -> None:
        mark = self._stored_bookmark()
        if mark and mark.replay == self._replay and mark.source != self._source:
            raise InputError(
                "This replay was cut short, and its profiles have changed since. Put the files "
                "under [data] back as they were, or drop the rest with `eneros up --for 0`."
            )

    def _release_units(self) -> None:
        """Gives units back to the agents, if the files that they followed are no longer named."""
        status = self._services.gateway.snapshot().status
        if status.time and status.profiled and not self._playback:
            step = Measurement(time=status.time, hours=0, setpoints=(), available=(), source="none")
            self._services.simulator.measure(step, REPLAY_ACTOR)

    def _event(self, cue: Cue) -> Measurement | Incident:
        if not isinstance(cue, TimeStep):
            return cue
        assert self._playback
        return self._playback.at(cue.time)

    def _play_on_plant(self, cue: Measurement | Incident) -> None:
        simulator = self._services.simulator
        if isinstance(cue, Measurement):
            simulator.measure(cue, REPLAY_ACTOR)
        elif cue.kind == "fault":
            simulator.apply_fault(Scenario(fault=cue.element), None, REPLAY_ACTOR, self._tell)
        else:
            with suppress(InputError):  # an operator has reported the repair already
                simulator.finish_work(cue.element, REPLAY_ACTOR)

    def _play_on_copy(self, cue: Measurement | Incident) -> None:
        """Plays the cue on the copy that is left alone, and moves on to the next."""
        if isinstance(cue, Measurement):
            self._baseline.measure(cue)
        elif cue.kind == "fault":
            self._baseline.fault(cue.element)
        else:
            self._baseline.repair(cue.element)
        self._played, self._cue = self._played + 1, next(self._cues, None)

    def _reprice(self, seconds: float) -> None:
        assert self._prices
        prices = PriceSeries.of(self._prices, self._services.clock.at(seconds), hours=0)
        self._price = float(prices.per_mwh[0]) if prices.covers_now else None
        hours = prices.hours_ahead[0] + prices.step_hours * prices.covers_now
        # A millisecond late, so that rounding cannot leave it in the period before.
        self._reprice_at = seconds + 3600 * hours + 1e-3 if hours > 0 else math.inf

    def _put_bookmark(self) -> None:
        with self._services.ledger.transaction() as tx:
            mark = Bookmark(
                replay=self._replay,
                start=self._began,
                revision=self._first_revision,
                played=self._played,
                entry=tx.entries(last=1)[0].seq,
                totals=self._totals,
                source=self._source,
            )
            tx.bookmarks.put(BOOKMARK, mark.model_dump_json())

    def _stored_bookmark(self) -> Bookmark | None:
        with self._services.ledger.transaction(write=False) as tx:
            text = tx.bookmarks.get(BOOKMARK)
        return Bookmark.model_validate_json(text) if text else None

    def _bookmark(self) -> Bookmark | None:
        """Returns this script's bookmark, if it has one. That of another script is dropped."""
        if not (mark := self._stored_bookmark()) or mark.replay == self._replay:
            return mark
        log.warning(
            Text("Another replay was cut short here. Its later faults and repairs are dropped.")
        )
        self.finish()
        return None

    def _resume_from(self, mark: Bookmark) -> None:
        """Resumes from a bookmark. The copy is stored nowhere, so it replays the earlier cues."""
        with self._services.ledger.transaction(write=False) as tx:
            was_played = bool(tx.entries(last=1, actor=REPLAY_ACTOR, after=mark.entry))
        self._began = self._playback.start_time(mark.start, None) if self._playback else mark.start
        self._baseline, self._totals = self._services.simulator.recall(mark.revision), mark.totals
        self._first_revision, self._played = mark.revision, 0
        self._cues = cues(self._replay, self._playback, self._began)
        self._cue = next(self._cues, None)
        while self._cue and self._played <= mark.played:
            self.resumed_at_secs = self._cue.seconds
            if self._played == mark.played and not was_played:
                break
            self._play_on_copy(self._event(self._cue))
        self._zero -= self.resumed_at_secs
