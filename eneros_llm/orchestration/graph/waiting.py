"""Keeps a conversation's waiting command while the operator asks about something else.

A message to a paused thread discards its interrupt. So the turn that waits is set aside in the
state, and once the message is answered the graph goes back to ask about the same permit.
"""

from typing import Any

from langgraph.types import Command, Overwrite

from eneros_llm.i18n import Text
from eneros_llm.ledger import Permit
from eneros_llm.orchestration.graph.state import GraphState
from eneros_llm.orchestration.services import SiteServices

_KEYS = ("run", "input", "lanes", "path")


def turn_to_keep(state: GraphState, services: SiteServices, thread: str) -> dict[str, Any] | None:
    """Returns the state of the thread's turn that waits for an approval, if one does."""
    given = dict(state)
    for turn in (given, state.get("waiting_turn") or {}):
        permit = _permit_of(turn, services)
        if permit and (permit.state, permit.place.thread) == ("waiting", thread):
            return {key: turn.get(key) for key in _KEYS}
    return None


def kept_permit(state: GraphState, services: SiteServices) -> Permit | None:
    """Returns the permit that was waiting when this turn began, as it is now."""
    return _permit_of(state.get("waiting_turn") or {}, services)


def withdraw(state: GraphState, services: SiteServices, *, is_replaced: bool) -> None:
    """Ends the run that was waiting when this turn began, unless it has been answered since."""
    if (permit := kept_permit(state, services)) and permit.state == "waiting":
        why = Text("a newer one replaces it") if is_replaced else Text("the operator withdrew it")
        services.gate.close_run(permit.place.run, "rejected", reasons=[why])
        services.forget_run(permit.place.run)


def go_back(
    state: GraphState, services: SiteServices, ending: dict[str, Any], thread: dict[str, Any]
) -> Command[Any] | None:
    """Returns the way back to the approval that was set aside, if its run is still open.

    Args:
        ending: The update that ends this turn.
        thread: The context that this turn leaves for the next.
    """
    if not (permit := kept_permit(state, services)):
        return None
    with services.ledger.transaction(write=False) as tx:
        if not (run := tx.run(permit.place.run)) or run.status:
            return None
    turn = state["waiting_turn"] or {}
    kept = {**turn, "lanes": Overwrite(turn["lanes"]), "path": Overwrite(turn["path"])}
    later = {"waiting_turn": None, "later_turn": {"run": state["run"], "thread": thread}}
    return Command(update=ending | kept | later, goto=f"{permit.place.node}_approve")


def _permit_of(turn: dict[str, Any], services: SiteServices) -> Permit | None:
    steps = (turn.get("lanes") or {}).values()
    if not (asked := [step.get("permit") for step in steps if step.get("next") == "approve"]):
        return None
    with services.ledger.transaction(write=False) as tx:
        return tx.permit(str(asked[0]))
