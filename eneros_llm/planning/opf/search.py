"""From a goal to setpoints: whole notches, the outages that matter, and the gate's own rules."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from eneros_llm.domain import Change, Ref, Step, Violation
from eneros_llm.grid import (
    Floats,
    OutageResults,
    Snapshot,
    require_few_enough,
    solve_outages,
    with_outage,
)
from eneros_llm.grid.analysis.approximation import model_error
from eneros_llm.grid.model.kernel import UnmodelledError
from eneros_llm.i18n import Text
from eneros_llm.planning.opf.control import NOTCHED, Control
from eneros_llm.planning.opf.controls import Controls
from eneros_llm.planning.opf.goal import BREACH_COST, GATE_COST, UNMET_COST, Goal, Prices
from eneros_llm.planning.opf.problem import Relaxed, StateLimits, solve
from eneros_llm.planning.opf.state import Edge
from eneros_llm.rules import (
    Band,
    Transition,
    after_loss_of,
    allowed_band,
    check_step,
    confirm_step,
    emergency_band,
    outage_bands,
)
from eneros_llm.rules.limits import held_view, within_limits_when_held
from eneros_llm.rules.marks import widened_band
from eneros_llm.rules.security import guarded_outages

MAX_BUSES = 15_000
"""The most buses in a search, counting the grid once more for each outage that binds."""
_ROUNDS = 12
_CORRECTIONS = 3
"""How often the aim is corrected for the error of a stand-in."""
_OUTAGES_PER_ROUND = 5
_WHOLE = 0.01
_MOST_ROUNDINGS = 8
_LEEWAY = 0.2
"""The room, in tolerances, that an interior point needs even between limits that meet."""


@dataclass(frozen=True)
class SearchResult:
    move: Transition
    relaxed: Relaxed
    insecure: tuple[Violation, ...]
    """The worst violation after each outage that breaks a limit."""

    def objections(self) -> list[Violation]:
        """Lists what the gate would refuse in these setpoints."""
        return (check_step(self.move) or confirm_step(self.move)) if self.move.step else []


def search_obstacle(controls: Controls) -> Violation | None:
    """Says why no search can start on this grid, if none can."""
    if (buses := len(controls.grid.network.bus_row)) > MAX_BUSES:
        text = Text(
            "the grid has {buses:,} buses, and the search takes {most:,}; reduce part of it",
            buses=buses,
            most=MAX_BUSES,
        )
        return Violation(rule="error", message=text)
    try:
        if not controls.equations.live.any():
            return Violation(rule="supply", message=Text("no bus has supply; switch an infeed in"))
    except UnmodelledError as error:
        text = Text("the grid's equations cannot be set up: {error}", error=error)
        return Violation(rule="error", message=text)
    return None


def search(goal: Goal) -> SearchResult | None:
    """Returns the best point found, which may still break limits, or None if there is none."""
    grid, answer, guarded = goal.grid, None, dict[Ref | None, tuple[Band, Band]]()
    still = Transition(grid, grid, (), goal.safety)
    allowed = goal.target if goal.afresh else allowed_band(still, going_back=goal.going_back)
    guarded[None] = goal.target, allowed
    latest, reactive = grid, dict[Ref | None, list[Edge]]()
    for turn in range(_ROUNDS):
        errors = {
            lost: model_error(with_outage(latest, (lost,)) if lost else latest) for lost in guarded
        }
        edges: StateLimits = {
            lost: _edges(goal, lost, *guarded[lost], errors[lost]) + reactive.get(lost, [])
            for lost in guarded
        }
        if not (relaxed := _solve_discrete(replace(goal, near=latest), edges)):
            break
        move = replace(still, step=changes_to(grid, relaxed.amounts))
        latest = move.after
        answer = SearchResult(move, relaxed, _outage_violations(goal, move))
        still_insecure = (v.outage for v in answer.insecure if v.outage and v.outage in guarded)
        after: dict[Ref | None, Snapshot]
        after = {
            lost: with_outage(latest, (lost,)) for lost in still_insecure if lost not in reactive
        }
        spent = {lost: _reactive_edges(s) for lost, s in after.items() if s.held is not s.flow}
        if None not in reactive and within_limits_when_held(move):
            # Inside their reactive limits, units act alike whether or not those are held.
            band = widened_band(still, held_view(grid), going_back=goal.going_back)
            spent[None] = _band_edges(goal, band, errors[None])
        reactive.update(spent.items())
        room = min(_OUTAGES_PER_ROUND, MAX_BUSES // len(grid.network.bus_row) - len(guarded))
        new = [v.outage for v in answer.insecure if v.outage and v.outage not in guarded][:room]
        for lost, band in zip(new, _bands_after(goal, move, new), strict=True):
            guarded[lost] = band, band
        tolerance = grid.network.limits.tolerance
        aimed_true = (np.abs(model_error(latest) - errors[None]) < _LEEWAY * tolerance).all()
        if not (new or spent) and (aimed_true or turn >= len(guarded) + _CORRECTIONS):
            break
    return answer


def search_across(goal: Goal, switching: Step, band: Band) -> SearchResult | None:
    """Searches for one set of setpoints that must also keep to `band` after some switching."""
    grid, tolerance = goal.grid, goal.grid.network.limits.tolerance
    # A broken limit has mostly been eased as far as it goes, so only its tolerance gives room.
    limits, (low, high) = grid.network.limits, goal.target
    give = (1 - 2 * _LEEWAY) * tolerance
    is_low, is_high = low < limits.lower - tolerance, high > limits.upper + tolerance
    today = low - give * is_low, high + give * is_high
    edges: StateLimits = {
        None: _edges(goal, None, today, today, model_error(grid)),
        switching: _band_edges(goal, band, model_error(grid.apply(switching))),
    }
    if not (relaxed := _solve_discrete(goal, edges)):
        return None
    move = Transition(grid, grid, changes_to(grid, relaxed.amounts), goal.safety)
    return SearchResult(move, relaxed, ())


def _solve_discrete(goal: Goal, edges: StateLimits) -> Relaxed | None:
    """Solves with notches as continuous, and then again at the whole positions around that."""
    relaxed = _solve_links(goal, goal.grid, goal.controls, edges)
    notched = [control for control in goal.controls if control.kind in NOTCHED]
    if not relaxed or all(abs(relaxed.amounts[v] - v.now) < 1e-6 for v in notched):
        return relaxed
    rest = {c: price for c, price in goal.controls.items() if c.kind not in NOTCHED}
    moves = [relaxed.amounts[control] - control.now for control in notched]
    found = []
    for rounding in _roundings(moves):
        notches = {
            v: round(v.now + move) if move else v.now
            for v, move in zip(notched, rounding, strict=True)
        }
        if whole := _solve_links(
            goal, goal.grid.apply(changes_to(goal.grid, notches)), rest, edges
        ):
            cost = whole.cost + sum(goal.controls[control](at) for control, at in notches.items())
            found.append(replace(whole, amounts=notches | whole.amounts, cost=cost))
    return min(found, key=lambda each: each.cost, default=None)


def _solve_links(
    goal: Goal, grid: Snapshot, controls: Prices, edges: StateLimits
) -> Relaxed | None:
    """Solves, and tries the other direction of each DC line whose power comes down to zero."""
    best, chosen = solve(goal, grid, controls, edges), {control: control for control in controls}
    links = {control: control.turned for control in controls if control.turned}
    while link := next((v for v in links if not (best and best.amounts[v])), None):
        tried = chosen | {link: links.pop(link)}
        if found := solve(goal, grid, {tried[v]: price for v, price in controls.items()}, edges):
            found = replace(found, amounts={v: found.amounts[tried[v]] for v in controls})
            # At zero, the line draws its standing loss as it does when it runs backward.
            if not best or link.high > 0 or (found.cost < best.cost and found.amounts[link]):
                best, chosen = found, tried
    return best


def _roundings(moves: list[float]) -> Iterable[tuple[float, ...]]:
    """Gives every rounding if there are few, and else all to nearest, all out and all in."""
    ways = [
        [math.copysign(math.floor(abs(move) + bias), move) for bias in (0.5, 1 - _WHOLE, _WHOLE)]
        for move in moves
    ]
    if math.prod(len(set(own)) for own in ways) <= _MOST_ROUNDINGS:
        return product(*map(dict.fromkeys, ways))
    return dict.fromkeys(zip(*ways, strict=True))


def changes_to(grid: Snapshot, amounts: dict[Control, float]) -> tuple[Change, ...]:
    changes = (c for each, at in amounts.items() if at != each.now for c in each.changes(at))
    return tuple(c for c in changes if c.value != grid.value(c.ref, c.field))


def _edges(goal: Goal, lost: Ref | None, target: Band, allowed: Band, error: Floats) -> list[Edge]:
    """Builds limits that draw each reading to its target, and hold it to what the gate allows."""
    tolerance, edges = goal.grid.network.limits.tolerance, []
    now = np.nan if goal.afresh or lost else goal.grid.flow.readings
    margin = np.minimum(goal.margin * tolerance, (target[1] - target[0]) / 2 - _LEEWAY * tolerance)
    weight = np.full(len(tolerance), BREACH_COST * goal.urgency)
    weight[list(goal.lasting)] = UNMET_COST
    for sign, wanted, most in zip((-1, 1), target, allowed, strict=True):
        wanted, most, here = sign * wanted, sign * most, sign * now
        broken = here > wanted + tolerance
        # What is within its limit today is not moved for the sake of the margin.
        inside = np.fmax(wanted - margin, np.where(broken, -np.inf, here + _LEEWAY * tolerance))
        held = np.where(broken | (most < inside), most + _LEEWAY * tolerance, inside)
        held = np.minimum(np.fmax(held, here), most + (1 - _LEEWAY / 2) * tolerance)
        if lost and not goal.secure:
            held = most + _LEEWAY * tolerance
        edges.append(
            Edge(sign, sign * held - error, np.full(len(tolerance), GATE_COST * goal.urgency))
        )
        edges.append(Edge(sign, sign * np.where(broken, inside, np.inf) - error, weight))
    return edges


def _band_edges(goal: Goal, band: Band, error: Floats) -> list[Edge]:
    tolerance, sides = goal.grid.network.limits.tolerance, zip((-1, 1), band, strict=True)
    weight = np.full(len(tolerance), GATE_COST * goal.urgency if goal.is_urgent else BREACH_COST)
    return [Edge(sign, edge + sign * _LEEWAY * tolerance - error, weight) for sign, edge in sides]


def _reactive_edges(after: Snapshot) -> list[Edge]:
    """Builds the generators' reactive limits, for an outage that is insecure with them held.

    The search takes each generator to hold its voltage, which is true only inside these limits.
    """
    limits = after.network.limits
    rows = [
        row
        for row, (unit, column) in enumerate(limits.rows)
        if column == "q_mvar" and not after.topology.is_slack(unit)
    ]
    edges, weight = [], np.full(len(limits.rows), BREACH_COST)
    for sign, own in ((-1, limits.lower), (1, limits.upper)):
        limit = np.full(len(own), sign * np.inf)
        limit[rows] = own[rows]
        edges.append(Edge(sign, limit, weight))
    return edges


def _bands_after(goal: Goal, move: Transition, outages: list[Ref]) -> list[Band]:
    if goal.secure or not outages:
        return [emergency_band(goal.grid, goal.safety)] * len(outages)
    return list(zip(*outage_bands(move, [(lost,) for lost in outages]), strict=True))


def _outage_violations(goal: Goal, move: Transition) -> tuple[Violation, ...]:
    """Finds the worst broken limit after each guarded outage, and lists the worst first."""
    if not ((goal.secure or goal.safety.n_minus_1) and move.after.flow.converged):
        return ()
    limits, emergency = goal.grid.network.limits, emergency_band(goal.grid, goal.safety)
    outages = [(lost,) for lost in guarded_outages(move.after, goal.safety)]
    require_few_enough(move.after, len(outages))

    def breaches(after: OutageResults) -> list[tuple[float, Violation]]:
        beyond = (limits.excess(after.readings, *emergency) > 1).any(axis=1)
        suspects, found = np.flatnonzero(beyond | ~after.converged), []
        names = [after.contingencies[row][0] for row in suspects.tolist()]
        for row, lost, band in zip(suspects, names, _bands_after(goal, move, names), strict=True):
            excess = limits.excess(after.readings[row], *band)
            if not after.converged[row] and np.isfinite(band[1]).any():
                diverges = Violation(rule="n-1", message=Text("the power flow does not converge"))
                found.append((np.inf, after_loss_of(lost, diverges)))
            for worst in limits.worst_first(excess)[:1]:
                violation = limits.describe(worst, after.readings[row, worst], band=emergency)
                found.append((excess[worst], after_loss_of(lost, violation)))
        return found

    ranked = [each for batch in solve_outages(move.after, outages, breaches) for each in batch]
    return tuple(violation for _, violation in sorted(ranked, key=lambda each: -each[0]))
