"""Runs this worker's share of a team, each agent under a lease.

Workers do not confer. Each works out its share from the ledger, takes what is free up to that, and
gives back what it has too much of.
"""

import asyncio
import hashlib
import logging
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from eneros_llm.concurrency import run_brief
from eneros_llm.domain import EnerosError, StateError
from eneros_llm.i18n import Text
from eneros_llm.ledger import LeaseTerm
from eneros_llm.runtime.actors.actor import Actor, start_actors
from eneros_llm.runtime.actors.resources import ActorResources
from eneros_llm.runtime.cluster.adoption import Adoptions
from eneros_llm.runtime.placement import Member
from eneros_llm.runtime.plant_events import EventWatch
from eneros_llm.runtime.replay.driver import ReplayDriver

if TYPE_CHECKING:
    from eneros_llm.ledger.postgres import Leases

log = logging.getLogger(__name__)

_AGENT, _REPLAY = "agent:", "replay"
_LONGEST_ROUND_SECS = 0.5


@dataclass
class _Orders:
    term: LeaseTerm
    start: dict[str, int | None]
    """The agents to start, each with the audit entry up to which it has heard of events."""
    give_back: list[str]
    replays: bool
    orphans: list[str]


class Assignment:
    """This worker's share of a team, which it works out again in each round."""

    def __init__(
        self,
        leases: "Leases",
        resources: ActorResources,
        events: EventWatch,
        replay: ReplayDriver | None,
        actors: dict[str, Actor],
    ) -> None:
        """It keeps `actors` to those that are on this worker."""
        self._leases, self._resources, self._events = leases, resources, events
        self._adoptions, self._replay, self._actors = Adoptions(resources), replay, actors
        self.team: dict[str, Member] = {}
        self._term: LeaseTerm | None = None
        self._leaving: dict[str, asyncio.Future[None]] = {}
        self._marked: dict[str, int] = {}
        self._one_round = asyncio.Lock()

    async def add(self, team: list[Member]) -> None:
        for _, proposer in team:
            self._resources.services.for_agents.roster.add(proposer)
        self.team = self.team | {proposer.name: (agent, proposer) for agent, proposer in team}
        await asyncio.gather(*await self._rebalance())

    async def keep_balanced(self) -> None:
        trouble = None
        while not self._resources.is_closing:
            await asyncio.sleep(min(self._leases.secs / 10, _LONGEST_ROUND_SECS))
            try:
                await self._rebalance()
                trouble = None
            except EnerosError as error:
                if trouble != (trouble := str(error)):
                    log.error("This worker cannot take or give back agents. %s", error)

    def check_term(self) -> None:
        """Stops the agents if the lease has run out. Their mail is kept for the next worker."""
        if self._term and self._term.is_over:
            self._term = None
            if self._actors:
                text = Text("this worker's lease ran out, so its agents stop")
                self._resources.alarms.sound("cluster", text)
            for actor in self._actors.values():
                actor.halt()
                self._dismiss(actor)
            if self._replay:
                self._replay.end(self._resources)

    async def retire(self, timeout: float) -> None:
        """Gives back its leases once its agents have stopped, so others may have them at once."""

        def give_all_back(term: LeaseTerm) -> None:
            self._save_progress(term, self._events.heard())
            self._leases.peers(term, None)
            self._leases.release(term, [_REPLAY, *(_AGENT + name for name in self.team)])

        await self._adoptions.finished(timeout)
        for _, proposer in self.team.values():
            self._resources.services.for_agents.roster.remove(proposer)
        async with self._one_round:
            if self._term:
                with suppress(StateError):  # then the lease runs out by itself
                    await run_brief(partial(give_all_back, self._term))

    async def _rebalance(self) -> list[asyncio.Future[None]]:
        async with self._one_round:
            self.check_term()
            heard = self._events.heard()
            for name in (gone := [name for name, left in self._leaving.items() if left.done()]):
                del self._leaving[name]
                self._events.forget(self._actors.pop(name).box)
            orders = await run_brief(
                partial(self._plan, {*self._actors}, {*self._leaving}, gone, heard)
            )
            if self._resources.is_closing:
                return []
            if self._term and self._term is not orders.term:
                self._term.ends = 0
                self.check_term()
            self._term = orders.term
            for name in orders.give_back:
                self._dismiss(self._actors[name])
            self._adoptions.adopt(orders.orphans)
            if (replay := self._replay) and not replay.is_on:
                if orders.replays:
                    await replay.begin(orders.term)
                    replay.start_pacing(self._resources)
                else:
                    replay.leave_to_another()
            return await self._start(orders)

    def _plan(
        self, here: set[str], leaving: set[str], gone: list[str], heard: dict[str, int]
    ) -> _Orders:
        leases, term = self._leases, self._leases.term()
        self._save_progress(term, heard)
        if gone:
            leases.release(term, [_AGENT + name for name in gone])
        # The most urgent are the first to be taken and the last to be given back.
        team = sorted(self.team, key=lambda name: -self.team[name][1].priority)
        share, held = self._share(term, team), leases.held(term)
        ours = [name for name in team if _AGENT + name in held and name not in leaving]
        wanted = [_AGENT + name for name in ours if name not in here]
        if (room := share - len(ours)) > 0:
            wanted += leases.free([_AGENT + name for name in team if name not in here])[:room]
        wanted += [_REPLAY] * bool(self._replay and _REPLAY not in held)
        taken = leases.take(term, wanted) if wanted else {}
        return _Orders(
            term,
            {name.removeprefix(_AGENT): seq for name, seq in taken.items() if name != _REPLAY},
            [name for name in ours[share:] if name in here and self._may_move(name)],
            _REPLAY in held or _REPLAY in taken,
            leases.orphans(),
        )

    def _share(self, term: LeaseTerm, team: list[str]) -> int:
        own = hashlib.sha256(repr(sorted(team)).encode()).hexdigest()
        workers = self._leases.peers(term, own)
        if not self._resources.services.exchange.relay:  # agents that were apart could not talk
            return len(team) if workers and workers[0][0] == term.id else 0
        alike = [worker for worker, its_team in workers if its_team == own]
        if term.id not in alike:
            return 0
        each, spare = divmod(len(team), len(alike))
        return each + (alike.index(term.id) < spare)

    def _may_move(self, name: str) -> bool:
        """Only a running agent may move, as a paused, stopped or failed one would run again."""
        return self._actors[name].life.state == "running"

    def _save_progress(self, term: LeaseTerm, heard: dict[str, int]) -> None:
        if news := {name: seq for name, seq in heard.items() if self._marked.get(name) != seq}:
            self._leases.save_progress(term, {_AGENT + name: seq for name, seq in news.items()})
            self._marked |= news

    async def _start(self, orders: _Orders) -> list[asyncio.Future[None]]:
        if not orders.start:
            return []
        resources = self._resources
        actors = [Actor(*self.team[name], resources, orders.term) for name in orders.start]
        await run_brief(partial(self._events.follow, {a.box: orders.start[a.name] for a in actors}))
        self._actors |= {actor.name: actor for actor in actors}
        return await start_actors(actors, resources)

    def _dismiss(self, actor: Actor) -> None:
        if actor.name not in self._leaving:
            self._leaving[actor.name] = actor.dismiss()
