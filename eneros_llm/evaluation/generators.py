"""Seeded troubles for any grid, each with a known cure. Only plain pandapower solves them."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandapower as pp
import pandapower.topology
import pandas as pd

from eneros_llm.concurrency.quiet import quietly
from eneros_llm.domain import InputError

Setting = dict[str, Any]
"""A change as tools take it: `element`, `index`, `field` and `value`."""

_DRAWS = 30
_BAND_PU = 0.95, 1.05
_BRANCHES = ("line", "trafo", "trafo3w")
_MARGIN = 0.02
_MOST_OVERLOADS = 3
_BISECTIONS = 8
_LEAST_GAP = 0.005
"""The share of the load by which a cure must move the point of collapse."""


@dataclass(frozen=True)
class Overload:
    """A grid that breaks ratings, now or after `outages`, and a menu that can clear them all."""

    net: pp.pandapowerNet
    actions: list[dict[str, Any]]
    """The menu, as `plan_remedy` takes it."""
    outages: list[str]
    cure: list[Setting]
    """The changes of one set that clears every limit. A cheaper one may exist."""
    cure_cost: float


@dataclass(frozen=True)
class Collapse:
    """A grid that has no solution with reactive limits held, and moves that give it one."""

    net: pp.pandapowerNet
    cure: list[Setting]


class _Knob(NamedTuple):
    """A setpoint, with its range and the size and the price of one step."""

    element: str
    row: int
    field: str
    bus: int
    now: float
    low: float
    high: float
    step: float
    price: float

    def moved(self, steps: float) -> Setting:
        value = min(max(self.now + steps * self.step, self.low), self.high)
        value = round(value) if self.field in ("tap_pos", "step") else round(float(value), 9)
        return {"element": self.element, "index": self.row, "field": self.field, "value": value}

    def room(self, direction: int) -> int:
        """The whole steps that it can move one way."""
        return int(((self.high - self.now) if direction > 0 else (self.now - self.low)) / self.step)


def solved(
    net: pp.pandapowerNet, changes: Iterable[Setting] = (), *, q_limits: bool = True
) -> pp.pandapowerNet | None:
    """Returns a solved copy of the grid with the changes, or None if it has no solution."""
    twin = with_changes(net, changes)
    options = {"enforce_q_lims": q_limits, "max_iteration": 30, "lightsim2grid": False}
    return twin if _converges(twin, **options) else None


def with_changes(net: pp.pandapowerNet, changes: Iterable[Setting]) -> pp.pandapowerNet:
    """Returns a copy of the grid with the changes."""
    twin = copy.deepcopy(net)
    for change in changes:
        twin[change["element"]].at[change["index"], change["field"]] = change["value"]
    return twin


def losing(net: pp.pandapowerNet, outage: str) -> Setting:
    """Returns the change that takes out a line such as `line:3`, or one of its circuits."""
    index = int(outage.removeprefix("line:"))
    circuits = int(net.line.parallel.at[index])
    field, value = ("parallel", circuits - 1) if circuits > 1 else ("in_service", False)
    return {"element": "line", "index": index, "field": field, "value": value}


def overloaded_grid(
    net: pp.pandapowerNet,
    rng: np.random.Generator,
    *,
    actions: int = 9,
    steps: int = 5,
    outages: int = 3,
    shedding: bool = True,
) -> Overload:
    """Draws a menu and a set on it, and rates a copy of the grid so that the set is a cure.

    Up to three branches that the set relieves are rated below their present flow. Every other
    limit is widened until the grid keeps it, with the set and without.

    Args:
        net: Any grid that has a solution. It is not changed.
        rng: The source of every choice.
        actions: The most actions on the menu.
        steps: The most options of one action.
        outages: The most lines to list as outages. A line whose loss cuts a bus off is none.
        shedding: Whether the menu may offer to shed load.

    Raises:
        InputError: The grid has no solution, or nothing on it relieves a branch.
    """
    net = _plain_copy(net)
    kinds = [[*_power_knobs(net)], [*_voltage_knobs(net)], [*_shedding_knobs(net)] * shedding]
    knobs = [knob for kind in kinds for knob in kind if knob.room(1) or knob.room(-1)]
    shares = zip(kinds, (0.6, 0.25, 0.15), strict=True)
    odds = {knob: share / len(kind) for kind, share in shares for knob in kind}
    for _ in range(_DRAWS if knobs else 0):
        menu = [_action(knob, rng, steps) for knob in _sample(knobs, odds, actions, rng)]
        taken = [rng.choice(action["options"]) for action in menu if rng.random() < 0.6]
        cure = [change for option in taken for change in option["changes"]]
        lost = _meshed_lines(net, rng, outages)
        if rated := _rated_for(net, cure, lost, rng):
            return Overload(rated, menu, lost, cure, round(sum(o["cost"] for o in taken), 2))
    raise InputError("No setpoint of this grid was found to relieve a branch. Use another grid.")


def curable_collapse(
    net: pp.pandapowerNet, rng: np.random.Generator, *, moves: int = 10
) -> Collapse:
    """Raises the load of a copy of the grid until it collapses, but not so far that a cure does.

    The load grows unevenly, and generation follows it as far as it can. The cure sets generator
    voltages, shunts and taps, which are drawn mostly from near the weakest bus.

    Args:
        net: Any grid that has a solution. It is not changed.
        rng: The source of every choice.
        moves: The most moves in the cure.

    Raises:
        InputError: The grid has no solution, or no voltage, shunt or tap that delays a collapse.
    """
    net = _plain_copy(net)
    knobs = [*_voltage_knobs(net)]
    for _ in range(_DRAWS if knobs and len(net.load) else 0):
        growth = rng.random(len(net.load)) ** rng.uniform(1, 4)
        if not (nose := _nose(net, growth, [], 0)):
            continue
        hops = pandapower.topology.calc_distance_to_bus(net, nose.weakest_bus, weight=None)
        odds = {knob: (1 + hops.get(knob.bus, np.inf)) ** -2.0 + 1e-9 for knob in knobs}
        chosen = _sample(knobs, odds, moves, rng)
        ways = [_supporting(net, knob) * int(rng.integers(1, 5)) for knob in chosen]
        start = with_changes(net, (k.moved(-way) for k, way in zip(chosen, ways, strict=True)))
        cure = [knob.moved(way / 2) for knob, way in zip(chosen, ways, strict=True)]
        cure = [c for c in cure if start[c["element"]].at[c["index"], c["field"]] != c["value"]]
        bare, cured = (_nose(start, growth, each, nose.level) for each in ([], cure))
        if bare and cured and cured.level > bare.level + _LEAST_GAP:
            level = bare.level + (cured.level - bare.level) * rng.uniform(0.3, 0.95)
            loaded = _loaded(start, growth, level)
            if not solved(loaded) and solved(loaded, cure):
                return Collapse(loaded, cure)
    raise InputError(
        "No voltage, shunt or tap of this grid was found to delay a collapse. Use another grid."
    )


def _converges(net: pp.pandapowerNet, **options: Any) -> bool:
    try:
        with quietly():
            pp.runpp(net, init="dc", numba=False, **options)
    except (pp.LoadflowNotConverged, ArithmeticError, np.linalg.LinAlgError):
        return False
    return True


def _plain_copy(net: pp.pandapowerNet) -> pp.pandapowerNet:
    """Returns a copy without the options and limits that plain `runpp` would read otherwise."""
    twin = copy.deepcopy(net)
    twin.user_pf_options = {}
    for name in ("line", "trafo"):
        unread = ["rating_mva", "min_angle_degree", "max_angle_degree"]
        twin[name] = twin[name].drop(columns=unread, errors="ignore")
    if not solved(twin):
        raise InputError("The grid has no solution with reactive limits held. Use another grid.")
    return twin


def _column(table: pd.DataFrame, name: str, default: Any) -> pd.Series:
    given = pd.to_numeric(table[name]) if name in table else pd.Series(np.nan, table.index)
    return given.astype(float).fillna(default)


def _running(net: pp.pandapowerNet, name: str) -> pd.DataFrame:
    table, dead = net[name], pandapower.topology.unsupplied_buses(net)
    bus = table.hv_bus if name == "trafo" else table.bus
    return table[table.in_service & ~bus.isin(dead) & bus.map(net.bus.in_service)]


def _band(net: pp.pandapowerNet) -> tuple[pd.Series, pd.Series]:
    """Returns each bus's voltage limits. pandapower writes 0 and 2 pu for a bus that has none."""
    low, high = (_column(net.bus, f"{side}_vm_pu", np.nan) for side in ("min", "max"))
    return low.where(low > 0, _BAND_PU[0]), high.where(high < 2, _BAND_PU[1])


def _power_knobs(net: pp.pandapowerNet) -> Iterator[_Knob]:
    for name in ("gen", "sgen"):
        table = _running(net, name)
        table = table[(_column(table, "slack", 0) == 0) & (table.scaling > 0)]
        low = _column(table, "min_p_mw", 0) / table.scaling
        high = (_column(table, "max_p_mw", np.nan) / table.scaling).fillna(table.p_mw)
        for row in table.index[(low <= table.p_mw) & (table.p_mw <= high) & (low < high)]:
            now, block = table.p_mw[row], (high[row] - low[row]) / 20
            top = high[row] if name == "gen" else now
            price = 30 * block * table.scaling[row]
            yield _Knob(name, row, "p_mw", table.bus[row], now, low[row], top, block, price)


def _voltage_knobs(net: pp.pandapowerNet) -> Iterator[_Knob]:
    price = max(float(net.load.p_mw @ net.load.scaling), 1) / 20
    (low, high), gens = _band(net), _running(net, "gen")
    held = pd.concat([gens.bus, net.ext_grid.bus, net.dcline.from_bus, net.dcline.to_bus])
    alone = ~gens.bus.isin(held[held.duplicated()]) & (_column(gens, "controllable", 1) > 0)
    for gen in gens[alone].itertuples():
        span = min(low[gen.bus], gen.vm_pu), max(high[gen.bus], gen.vm_pu)
        yield _Knob("gen", gen.Index, "vm_pu", gen.bus, gen.vm_pu, *span, 0.01, price)
    for shunt in _running(net, "shunt").itertuples():
        if abs(shunt.q_mvar) > abs(shunt.p_mw):
            most = max(shunt.max_step, shunt.step)
            yield _Knob("shunt", shunt.Index, "step", shunt.bus, shunt.step, 0, most, 1, price)
    trafos = _running(net, "trafo")
    needed = ["tap_pos", "tap_min", "tap_max", "tap_neutral", "tap_side", "tap_changer_type"]
    for tap in trafos[trafos.reindex(columns=needed).notna().all(axis=1)].itertuples():
        span = tap.tap_min, tap.tap_max
        if span[0] <= tap.tap_pos <= span[1] and span[0] < span[1]:
            yield _Knob("trafo", tap.Index, "tap_pos", tap.lv_bus, tap.tap_pos, *span, 1, price)


def _shedding_knobs(net: pp.pandapowerNet) -> Iterator[_Knob]:
    for load in _running(net, "load").itertuples():
        if (mw := load.p_mw * load.scaling) > 0:
            now = load.scaling
            yield _Knob("load", load.Index, "scaling", load.bus, now, 0, now, now / 10, 30 * mw)


def _sample(
    knobs: Sequence[_Knob], odds: dict[_Knob, float], count: int, rng: np.random.Generator
) -> list[_Knob]:
    weights = np.array([odds[knob] for knob in knobs])
    places = rng.choice(len(knobs), min(count, len(knobs)), False, weights / weights.sum())
    return [knobs[at] for at in sorted(places)]


def _action(knob: _Knob, rng: np.random.Generator, steps: int) -> dict[str, Any]:
    """Offers a setpoint's steps in one direction, each dearer than the last."""
    way = int(rng.choice([way for way in (-1, 1) if knob.room(way)]))
    price, rise = knob.price * rng.uniform(0.5, 2), rng.uniform(1, 1.3)
    options = [
        {"changes": [knob.moved(way * count)], "cost": round(float(price * count**rise), 2)}
        for count in range(1, min(steps, knob.room(way)) + 1)
    ]
    return {"name": f"{knob.element}:{knob.row} {knob.field}", "options": options}


def _meshed_lines(net: pp.pandapowerNet, rng: np.random.Generator, count: int) -> list[str]:
    """Draws lines whose loss cuts no bus off."""
    graph, found = pandapower.topology.create_nxgraph(net), list[str]()
    edges = sorted((key[1], a, b) for a, b, key in graph.edges(keys=True) if key[0] == "line")
    dead = pandapower.topology.unsupplied_buses(net, graph)
    for index, a, b in rng.permutation(edges).tolist():
        if len(found) == count:
            break
        graph.remove_edge(a, b, ("line", index))
        if a not in dead and pandapower.topology.unsupplied_buses(net, graph) == dead:
            found.append(f"line:{index}")
        graph.add_edge(a, b, ("line", index))
    return found


def _rated_for(
    net: pp.pandapowerNet, cure: list[Setting], outages: list[str], rng: np.random.Generator
) -> pp.pandapowerNet | None:
    """Returns a copy with limits that the grid breaks and the cure keeps, if there can be any."""
    net, intact = copy.deepcopy(net), [solved(net, each, q_limits=False) for each in ([], cure)]
    if not (cure and all(intact)):
        return None
    for name in ("gen", "ext_grid", "sgen"):
        for column in ("p_mw", "q_mvar"):
            _widen(net[name], column, _readings(intact, name, column), 1)
    bare, cured = (
        [now, *(solved(net, [*changes, losing(net, outage)]) for outage in outages)]
        for now, changes in zip(intact, ([], cure), strict=True)
    )
    if not all(bare + cured):
        return None
    net.bus["min_vm_pu"], net.bus["max_vm_pu"] = _band(net)
    _widen(net.bus, "vm_pu", _readings(bare + cured, "bus", "vm_pu"), _MARGIN / 4)
    before, after = (
        pd.concat(
            {name: _readings(each, name, "loading_percent").max(axis=1) for name in _BRANCHES}
        )
        for each in (bare, cured)
    )
    is_line = before.index.get_level_values(0) == "line"
    is_relieved = (before > after * (1 + _MARGIN)) & (is_line | (before > after + 1))
    relieved = (before - after)[is_relieved].nlargest(2 * _MOST_OVERLOADS).index
    if relieved.empty:
        return None
    own = pd.concat({name: _column(net[name], "max_loading_percent", 100) for name in _BRANCHES})
    limit = np.fmax(own, np.fmax(before, after) * (1 + _MARGIN))
    for at in rng.permutation(len(relieved))[:_MOST_OVERLOADS]:
        branch = relieved[at]
        limit[branch] = after[branch] + (before - after)[branch] * rng.uniform(0.05, 0.3)
    for name in (name for name in _BRANCHES if len(net[name])):
        if name == "line":
            net.line["max_i_ka"] *= limit[name] / own[name]
        net[name]["max_loading_percent"] = (own if name == "line" else limit)[name]
    return net


def _readings(nets: Sequence[Any], name: str, column: str) -> pd.DataFrame:
    return pd.concat([net[f"res_{name}"][column] for net in nets], axis=1)


def _widen(table: pd.DataFrame, column: str, readings: pd.DataFrame, margin: float) -> None:
    """Widens the limits that a table states, so that they hold these readings."""
    if (low := f"min_{column}") in table:
        least = readings.min(axis=1)
        table[low] = table[low].mask(table[low] > least, least - margin)
    if (high := f"max_{column}") in table:
        most = readings.max(axis=1)
        table[high] = table[high].mask(table[high] < most, most + margin)


def _supporting(net: pp.pandapowerNet, knob: _Knob) -> int:
    """Returns the direction in which a setpoint raises the voltage at its bus."""
    if knob.element == "shunt":
        return -1 if net.shunt.q_mvar[knob.row] > 0 else 1
    return -1 if knob.element == "trafo" and net.trafo.tap_side[knob.row] == "hv" else 1


class _Nose(NamedTuple):
    """The highest growth of load at which a grid was solved, and its lowest voltage's bus."""

    level: float
    weakest_bus: int


def _nose(
    net: pp.pandapowerNet, growth: np.ndarray, changes: list[Setting], near: float
) -> _Nose | None:
    """Bisects for the point of collapse, around a level that is thought to be near it."""
    found, low, high = None, 0.0, np.inf
    net, level = with_changes(net, changes), near or 0.5
    for _ in range(_BISECTIONS + 4 * (not near)):
        if _converges(state := _loaded(net, growth, level), enforce_q_lims=True):
            found, low = _Nose(level, int(state.res_bus.vm_pu.idxmin())), level
        else:
            high = level
        reach = 1.25 if near else 2
        level = level * reach if np.isinf(high) else (low + high) / 2 if found else level / reach
    return found if np.isfinite(high) else None


def _loaded(net: pp.pandapowerNet, growth: np.ndarray, level: float) -> pp.pandapowerNet:
    """Returns a copy whose load has grown by `level` on average, and its generation with it."""
    twin, factor = copy.deepcopy(net), 1 + level * growth / growth.mean()
    twin.load[["p_mw", "q_mvar"]] = net.load[["p_mw", "q_mvar"]].mul(factor, axis=0)
    most = np.fmax(_column(net.gen, "max_p_mw", np.inf), net.gen.p_mw)
    twin.gen["p_mw"] = np.fmin(net.gen.p_mw * (1 + level * (net.gen.p_mw > 0)), most)
    return twin
