"""A schedule's constraints, by name."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from eneros_llm.grid import Floats
from eneros_llm.planning.scheduling.model.problem import Miss, Reserve
from eneros_llm.planning.scheduling.model.variables import Variables, lagged

Constraints = Iterator[Any]


def constraints(x: Variables) -> Mapping[str, list[Any]]:
    rules = (
        output_in_range,
        ramps,
        minimum_times,
        symmetry_breaking,
        stored_energy,
        charge_or_discharge,
        final_charge,
        power_balance,
        reserve,
        committed_capacity,
        network_limits,
    )
    return {rule.__name__: list(rule(x)) for rule in rules}


def output_in_range(x: Variables) -> Constraints:
    for sign, limit in ((1, x.problem.high_mw), (-1, x.problem.low_mw)):
        if (stated := np.isfinite(limit)).any():
            yield sign * (x.p - cp.multiply(np.where(stated, limit, 0), x.on))[stated] <= 0


def ramps(x: Variables) -> Constraints:
    """Limits the ramps. A unit may always start to its minimum output, and stop from it."""
    ramp = x.of_units("ramp_mw_per_min") * 60 * x.problem.hours
    if rows := np.flatnonzero(np.isfinite(ramp[:, 0])).tolist():
        ramp, leap = ramp[rows], np.fmax(ramp, x.of_units("min_mw"))[rows]
        rise = (x.p - lagged(x.p, x.of_units("p_mw")))[rows]
        staying = (x.on - x.start)[rows]
        yield rise <= cp.multiply(ramp, staying) + cp.multiply(leap, x.start[rows])
        yield -rise <= cp.multiply(ramp, staying) + cp.multiply(leap, x.stop[rows])


def minimum_times(x: Variables) -> Constraints:
    if not x.commits:
        return
    yield (x.on - lagged(x.on, x.of_units("running")) - x.start + x.stop)[x.cycled] == 0
    begins = np.cumsum(x.problem.hours) - x.problem.hours
    since = begins - begins[:, None]
    for moves, state, running in ((x.start, x.on, True), (x.stop, 1 - x.on, False)):
        least = {
            n: c.min_up_hours if running else c.min_down_hours for n, c in x.problem.cycling.items()
        }
        for hours in set(least.values()):
            rows = [n for n in least if least[n] == hours]
            recent = (since == 0) | ((since > 0) & (since < hours))
            owed = [
                (x.problem.units[n].running == running)
                & (begins + x.problem.cycling[n].hours_in_state < hours)
                for n in rows
            ]
            yield moves[rows] @ recent.astype(float) + np.array(owed, float) <= state[rows]


def symmetry_breaking(x: Variables) -> Constraints:
    """Runs the first of interchangeable units first, which shortens the search."""
    if not (x.commits and (problem := x.problem).balance):
        return
    twins: dict[object, list[int]] = {}
    for n, cycling in problem.cycling.items():
        unit, shortest = problem.units[n], problem.hours.min()
        is_quick = unit.ramp_mw_per_min * 60 * shortest >= unit.max_mw
        if is_quick and max(cycling.min_up_hours, cycling.min_down_hours) <= shortest:
            place = problem.balance.weights[:, n].tobytes()
            likeness = (
                (unit.min_mw, unit.max_mw, unit.ramp_mw_per_min, unit.cost, unit.running),
                problem.assumed.get(unit.ref),
                cycling,
                place,
            )
            twins.setdefault(likeness, []).append(n)
    if pairs := [pair for alike in twins.values() for pair in pairwise(alike)]:
        first, second = map(list, zip(*pairs, strict=True))
        yield x.on[first] >= x.on[second]


def stored_energy(x: Variables) -> Constraints:
    if not x.stored:
        return
    empty, full, hold = x.of_stores("min_mwh"), x.of_stores("max_mwh"), x.problem.hold_hours
    yield x.p[x.stored] == x.discharge - x.charge
    yield x.level == x.level_before + x.gain
    yield x.level >= empty
    yield x.level <= full
    yield x.level_before - hold * x.discharge >= empty
    yield x.level_before + hold * x.charge <= full


def charge_or_discharge(x: Variables) -> Constraints:
    """Bars charging while discharging, which burns energy and so pays at negative prices."""
    if x.stored:
        most = x.of_stores("max_mwh") / x.problem.hold_hours
        inward, outward = -x.problem.low_mw[x.stored], x.problem.high_mw[x.stored]
        yield x.charge <= cp.multiply(np.clip(inward, 0, most), x.charging)
        yield x.discharge <= cp.multiply(np.clip(outward, 0, most), 1 - x.charging)


def final_charge(x: Variables) -> Constraints:
    if x.stored and (owed := np.isfinite(end := x.of_stores("end_mwh")[:, 0])).any():
        off = x.add_shortfall("high charge", end.shape) - x.add_shortfall("low charge", end.shape)
        yield (x.level[:, -1] - off)[owed] == end[owed]


def power_balance(x: Variables) -> Constraints:
    if balance := x.problem.balance:
        shape = balance.demand_mw.shape
        beyond = x.add_shortfall("supply", shape) - x.add_shortfall("surplus", shape)
        yield balance.demand_mw - beyond - sparse.csr_matrix(balance.weights) @ x.p == 0


def reserve(x: Variables) -> Constraints:
    problem = x.problem
    if problem.up and problem.up.required_mw.any():
        ceiling = np.fmax(x.of_units("max_mw"), problem.high_mw)
        yield from _reserve(x, problem.up, "up reserve", 1, ceiling)
    if problem.down and problem.down.required_mw.any():
        floor = np.fmin(x.of_units("min_mw"), problem.low_mw)
        yield from _reserve(x, problem.down, "down reserve", -1, floor)


def _reserve(x: Variables, need: Reserve, what: Miss, sign: int, limit: Floats) -> Constraints:
    held = cp.Variable(limit.shape)
    yield held <= cp.multiply(np.fmin(need.most_mw, need.required_mw.max())[:, None], x.on)
    if (stated := np.isfinite(limit)).any():
        room = sign * (cp.multiply(np.where(stated, limit, 0), x.on) - x.p)
        yield (held - room)[stated] <= 0
    if x.stored:
        spare = sign * (x.level_before - x.of_stores("min_mwh" if sign > 0 else "max_mwh"))
        lasting = cp.multiply(x.of_stores("efficiency") ** sign / need.hours, spare)
        yield (held + sign * x.p)[x.stored] <= lasting
    yield need.members @ held + x.add_shortfall(what, need.required_mw.shape) >= need.required_mw


def committed_capacity(x: Variables) -> Constraints:
    """Makes capacity cover demand and reserve. This is redundant, but HiGHS cuts well from it."""
    problem = x.problem
    if x.commits and problem.balance and problem.up and np.isfinite(problem.high_mw).all():
        ceiling = np.fmax(x.of_units("max_mw"), problem.high_mw)
        missed = sum(
            cp.sum(x.missed[what], axis=0) for what in ("supply", "up reserve") if what in x.missed
        )
        needed = problem.balance.demand_mw.sum(axis=0) + problem.up.required_mw.sum(axis=0)
        yield cp.sum(cp.multiply(ceiling, x.on), axis=0) + missed >= needed


def network_limits(x: Variables) -> Constraints:
    if cuts := x.problem.cuts:
        count = len(x.problem.units)
        columns = np.concatenate([cut.period * count + np.arange(count) for cut in cuts])
        weights = np.concatenate([cut.weights for cut in cuts])
        rows = sparse.csr_matrix(
            (weights, columns, count * np.arange(len(cuts) + 1)), (len(cuts), x.p.size)
        )
        yield rows @ cp.vec(x.p, order="F") <= [cut.most for cut in cuts]
