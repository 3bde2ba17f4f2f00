"""The plant as it was, worked out again from an earlier state and the audit since."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial, reduce

from eneros_llm.concurrency.lazy import lazy
from eneros_llm.domain import (
    AuditEntry,
    Change,
    Earth,
    Facts,
    Measurement,
    PlantState,
    Ref,
    Scenario,
    StateError,
    Tag,
)
from eneros_llm.grid.model.network import Network
from eneros_llm.grid.model.wiring import switching
from eneros_llm.grid.timeseries.playback import Playback
from eneros_llm.grid.timeseries.profiles import filed_profiles
from eneros_llm.plant.outage_undo import with_outage_undo
from eneros_llm.plant.simulated.elapsing import elapse, elapse_until
from eneros_llm.plant.simulated.observing import observe, with_estimate
from eneros_llm.plant.simulated.time_step import measure
from eneros_llm.plant.simulated.transitions import apply_fault, operate, repair
from eneros_llm.plant.status import apply_earths, hang_tags, lift_tags, next_revision, remove_earth


class PlantHistory:
    """Replays audit entries on a stored state."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def after(
        self,
        state: PlantState,
        entries: Iterable[AuditEntry],
        steps: Mapping[str, Measurement] | None = None,
    ) -> PlantState:
        """Returns the state after `entries`, which are those that made each revision since.

        `steps` are the ledger's copies of the time steps that came from the site's own files.
        """
        return reduce(partial(self._next, steps=steps or {}), entries, state)

    def _next(
        self, state: PlantState, entry: AuditEntry, steps: Mapping[str, Measurement]
    ) -> PlantState:
        network, detail = self._network, entry.detail
        if "hours" in detail:
            state, _ = elapse(network, state, detail["hours"])
        match entry.kind:
            case "exhausted":
                return next_revision(state)
            case "scenario":
                return apply_fault(network, state, Scenario(**detail["scenario"]))[0]
            case "executed":
                step = tuple(Change(**c) for c in detail["changes"])
                after, work_on = operate(network, state, step)[0], detail.get("work_on", ())
                return with_outage_undo(network, state.status, after, step, map(Ref.parse, work_on))
            case "stuck":
                return operate(network, state, (switching(Ref.parse(detail["device"]), True),))[0]
            case "tagged":
                return hang_tags(state, (Tag(**tag) for tag in detail["tags"]))
            case "untagged":
                return lift_tags(state, entry.release())
            case "earthed":
                return apply_earths(state, (Earth(**earth) for earth in detail["earths"]))
            case "unearthed":
                return remove_earth(state, entry.release())
            case "repaired":
                return repair(state, Ref.parse(detail["element"]))
            case "observed":
                return observe(network, state, Facts(**detail["facts"]), detail.get("for_work", {}))
            case "estimated" if estimate := steps.get(detail["step"]):
                doubted = tuple(map(Ref.parse, detail["contradicted"]))
                return with_estimate(network, state, estimate, doubted)
            case "estimated":  # it is past its retention
                return next_revision(state)
            case "measured":
                measurement = self._measurement(entry, steps)
                if "hours" not in detail:  # as in format 1, where only a replay's steps took time
                    state = elapse_until(network, state, measurement)
                return measure(network, state, measurement)
        raise AssertionError(f"A {entry.kind} entry has moved the plant, and cannot be replayed.")

    def _measurement(self, entry: AuditEntry, steps: Mapping[str, Measurement]) -> Measurement:
        if not (digest := entry.detail.get("step")):
            return self._playback.at(datetime.fromisoformat(entry.detail["at"]))
        if digest not in steps:
            raise StateError(
                "The grid's past cannot be told from audit entry {seq} on, as the ledger's copy of "
                "that time step is missing or damaged. Restore a backup.",
                seq=entry.seq,
            )
        return steps[digest]

    @lazy
    def _playback(self) -> Playback:
        return Playback(self._network, filed_profiles(self._network))
