"""Follows what other callers and processes make of runs, and finds load that is left off."""

import threading
from collections.abc import Callable, Collection

from eneros_llm.concurrency import call_on_loop
from eneros_llm.domain import AuditEntry, ConflictError, RunStatus
from eneros_llm.i18n import Text, listed
from eneros_llm.ledger import Transaction
from eneros_llm.orchestration.graph.results import from_the_ledger, run_record
from eneros_llm.runtime.actors.actor import Actor
from eneros_llm.runtime.actors.resources import ActorResources
from eneros_llm.runtime.actors.results import WaitingRun, awaited_permit
from eneros_llm.runtime.actors.standing_alarms import SUPPLY, Cause
from eneros_llm.tools.builtin.switching.faults import cut_off_by_faults

_MOST_NAMED = 6


class RunWatch:
    """Tells agents' results how their waiting runs go on, and checks each self-healing's end."""

    def __init__(
        self,
        resources: ActorResources,
        actors: dict[str, Actor],
        team: Callable[[], Collection[str]],
    ) -> None:
        self._resources, self._services = resources, resources.services
        self._actors, self._team, self._lock = actors, team, threading.Lock()
        self._read_to, self._seen = 0, set[str]()

    def begin(self) -> None:
        """Starts from the audit's end."""
        with self._services.ledger.transaction(write=False) as tx:
            self._read_to = tx.entries(last=1)[0].seq

    def follow_earlier_runs(self) -> None:
        """Follows the runs that these agents left waiting under an earlier supervisor."""
        with self._services.ledger.transaction(write=False) as tx:
            for permit in (*tx.waiting_permits(), *tx.instructed_permits()):
                starter, run = tx.starter(permit.place.run), permit.place.run
                is_earlier = not tx.entries(run, last=1, after=self._read_to)
                if starter and starter.name in self._actors and is_earlier:
                    results = self._actors[starter.name].stepper.results
                    status: RunStatus = "awaiting_approval" if permit.is_open else "instructed"
                    waiting = WaitingRun(results, permit.id, status)
                    self._resources.waiting_runs.setdefault(run, waiting)

    def poll(self) -> None:
        with self._lock:
            if not self._read_to:
                return
            with self._services.ledger.transaction(write=False) as tx:
                since, end = self._read_to, tx.entries(last=1)[0].seq
                ended = tx.entries(kinds=["ended"], after=since, until=end) if end > since else []
                healings = [entry for entry in ended if _is_last_healing(tx, entry)]
            waiting = {*self._resources.waiting_runs.copy()}
            looked_at = waiting if end > since else waiting - self._seen
            self._seen = (waiting - looked_at) | {run for run in looked_at if self._follow(run)}
            for entry in healings:
                self._check_supply(entry)
            self._read_to = end

    def _follow(self, run_id: str) -> bool:
        """Passes on a run's next stop. It returns False while the run is between two."""
        waiting = self._resources.waiting_runs
        results, known, status = waiting[run_id]
        with self._services.ledger.transaction(write=False) as tx:
            permit = tx.permit(known)
        if permit and permit.state == ("instructed" if status == "instructed" else "waiting"):
            return True
        try:
            run = from_the_ledger(self._services, run_record(self._services, run_id))
        except ConflictError:
            return False
        following = awaited_permit(run)
        call_on_loop(self._resources.loop, results.note_run, run)
        if following:
            waiting[run_id] = WaitingRun(results, following, run.status)
        else:
            del waiting[run_id]
        return True

    def _check_supply(self, ended: AuditEntry) -> None:
        services, team = self._services, self._team()
        with services.ledger.transaction(write=False) as tx:
            starter = tx.starter(str(ended.run))
        agent = starter.name if starter and starter.name in team else None
        if services.leases and (agent or min(team, default=None)) not in self._actors:
            return  # one worker of a cluster raises it
        if agent and ended.detail["status"] == "escalated":
            return  # the agent's own alarm stands for the load
        grid = services.simulator.recall(ended.revision).snapshot()
        shed = grid.shed if grid.status.lost_units else {}
        left = {load: mw for load, mw in (shed | cut_off_by_faults(grid)).items() if mw}
        if left and not self._resources.alarms.stands_for_supply(left):
            text = Text(
                "self-healing has left {mw:.3f} MW without supply: {loads}",
                mw=sum(left.values()),
                loads=listed(sorted(left), _MOST_NAMED),
            )
            cause = Cause(topic=SUPPLY, loads=sorted(left))
            self._resources.alarms.sound(agent or ended.actor, text, cause=cause)


def _is_last_healing(tx: Transaction, ended: AuditEntry) -> bool:
    """Tells whether a run has dealt with a fault, and no other that does so is still to end."""
    is_healing = ended.actor == "fdir" or (
        ended.actor == "chat" and bool(tx.entries(ended.run, kinds=["scenario"]))
    )
    return is_healing and not any(run.workflow == "fdir" for run in tx.unfinished_runs())
