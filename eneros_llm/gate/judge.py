"""The verdict on a proposal, as a pure function of a snapshot."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

from eneros_llm.config import SafetySettings
from eneros_llm.domain import (
    Adjustment,
    Proposal,
    Proposer,
    Ref,
    Step,
    Verdict,
    Violation,
    listed,
    with_powers,
)
from eneros_llm.grid import Snapshot, scaled_changes
from eneros_llm.planning import Projection, project
from eneros_llm.rules import (
    Transition,
    authorised,
    check_step,
    confirm_step,
    describe_outage,
    lost_supply,
    operable,
    undeclared_outage,
)

log = logging.getLogger(__name__)

MAX_VIOLATIONS = 20
_NO_MOVE = 1e-3
_OBSERVES = "an agent only observes until its authority is set, in its class or in eneros.toml"


def check_names(grid: Snapshot, proposal: Proposal) -> None:
    """Raise an InputError if the proposal is malformed, as opposed to unsafe."""
    for step in proposal.steps():
        for change in step:
            grid.network.require(change.ref, change.field)
    for tag in proposal.tags:
        grid.network.require(tag.element)


def judge(
    grid: Snapshot, proposal: Proposal, proposer: Proposer, safety: SafetySettings
) -> Verdict:
    try:
        check_names(grid, proposal)
        verdict = _judge(grid, proposal, proposer, safety)
        granted = scaled_changes(grid, (change for step in verdict.steps for change in step))
        scaled = dict.fromkeys((*scaled_changes(grid, proposal.changes), *granted))
        return verdict.model_copy(update={"scaled_changes": tuple(scaled)})
    except Exception as error:  # when in doubt, reject
        log.debug("Rejected on an error", exc_info=True)
        return rejection([Violation(rule="error", message=str(error) or repr(error))])


def rejection(violations: list[Violation], notes: Iterable[str] = ()) -> Verdict:
    if (more := len(violations) - MAX_VIOLATIONS) > 0:
        notes = [*notes, f"{more} lesser violations are not listed"]
    return Verdict(
        decision="rejected", violations=tuple(violations[:MAX_VIOLATIONS]), notes=tuple(notes)
    )


def _judge(
    grid: Snapshot, proposal: Proposal, proposer: Proposer, safety: SafetySettings
) -> Verdict:
    illegal = list(authorised(grid, proposal, proposer))
    illegal += [violation for change in proposal.changes for violation in operable(grid, change)]
    if illegal:
        is_by_default = (proposer.origin, proposer.authority) == ("rule", "observer")
        return rejection(illegal, [_OBSERVES] * is_by_default)

    state, margins = grid, [grid.margins]
    steps: list[Step] = []
    adjustments: list[Adjustment] = []
    binding: list[Violation] = []
    for number, step in enumerate(proposal.steps(), 1):
        if all(state.value(change.ref, change.field) == change.value for change in step):
            continue
        move = Transition(grid, state, step, safety)
        if violations := check_step(move):
            projection = project(move)
            if not projection or _stands_still(state, projection):
                shown = with_powers(step, scaled_changes(state, step))
                where = [f"step {number} ({listed(shown, 3)}) is not safe"]
                held = list(projection.binding) if projection else []
                return rejection(
                    [*violations, *held], where + ["no safe point was found"] * bool(projection)
                )
            adjustments += _adjustments(step, projection.step)
            binding += projection.binding
            move = replace(move, step=projection.step)
        if violations := confirm_step(move):
            return rejection(violations, [f"pandapower does not confirm step {number}"])
        steps.append(move.step)
        state = move.after
        margins.append(state.margins)

    lost = lost_supply(grid, state)
    if lost and not proposal.allow_outage:
        return rejection([undeclared_outage(lost)])
    acts = bool(steps or proposal.tags)
    reasons = _approval_reasons(proposer, safety, lost, bool(adjustments)) if acts else ()
    return Verdict(
        decision="adjusted" if adjustments else "accepted",
        steps=tuple(steps),
        margins=tuple(margins),
        adjustments=tuple(adjustments),
        binding=tuple(binding),
        approval_reasons=tuple(reasons),
        notes=tuple(_notes(grid, state, lost) if acts else ["the grid is already as asked"]),
    )


def _stands_still(grid: Snapshot, projection: Projection) -> bool:
    """Whether the nearest safe point is where the grid already is."""
    return all(
        abs(change.value - grid.value(change.ref, change.field, 0))
        < _NO_MOVE * (0.1 if change.field == "vm_pu" else 1)
        for change in projection.step
    )


def _adjustments(asked: Step, granted: Step) -> Iterator[Adjustment]:
    for old, new in zip(asked, granted, strict=True):
        if old != new:
            yield Adjustment(
                **old.ref._asdict(), field=old.field, asked=old.value, granted=new.value
            )


def _approval_reasons(
    proposer: Proposer, safety: SafetySettings, lost: dict[Ref, float], adjusted: bool
) -> Iterator[str]:
    if lost:
        yield describe_outage(lost)
    if adjusted and proposer.origin == "operator":
        yield "the command was adjusted"
    if proposer.origin == "model":
        yield "a language model proposed it"
    if safety.approval == "always":
        yield "this site has every permit approved"


def _notes(start: Snapshot, grid: Snapshot, lost: dict[Ref, float]) -> Iterator[str]:
    if cut := [load for load in lost if grid.value(load, "p_mw", 0) < start.value(load, "p_mw", 0)]:
        yield f"{listed(cut, 5)}: a lower p_mw is a new demand, not unserved load; shed by scaling"
    if unrated := grid.network.limits.unrated:
        yield f"{len(unrated)} branches are unrated, so their loading is unknown"
    if remaining := grid.violations:
        yield f"limits that were already broken, and are no worse: {listed(remaining, 2)}"
