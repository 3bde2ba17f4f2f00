"""How currents at branch ends become the loadings that pandapower reports."""

import numpy as np
import pandapower as pp

from eneros_llm.domain import Ref
from eneros_llm.grid.model.kernel.arrays import Complexes, Ints
from eneros_llm.grid.model.kernel.branches import Branches
from eneros_llm.grid.model.limits import ANGLED, angle_limits
from eneros_llm.grid.tables.columns import Floats, numbers
from eneros_llm.grid.tables.ratings import MVA_RATED, charging_mvar, rating_mva

_ROOT3 = np.sqrt(3)


class BranchLoading:
    """Ratings, in a row for each line, trafo, three-winding trafo and switch, in that order.

    A row's loading is the highest of three branch ends' currents, in pu, times their `percent`.
    """

    def __init__(self, net: pp.pandapowerNet, branches: Branches) -> None:
        self._branches, count = branches, branches.count
        line, trafo = np.flatnonzero(branches.of("line")), np.flatnonzero(branches.of("trafo"))
        hv, mv, lv = np.flatnonzero(branches.of("trafo3w")).reshape(3, -1)
        line_ka = numbers(net.line, "max_i_ka") * _derating(net.line)
        hv_ka, lv_ka = (_rated_ka(net.trafo, "sn_mva", side) for side in ("hv", "lv"))
        windings = [_rated_ka(net.trafo3w, f"sn_{side}_mva", side) for side in ("hv", "mv", "lv")]
        switch_ends, switch_ka = self._switches(net)
        two_ended = [[branch, branch + count, branch] for branch in (line, trafo)]
        self.ends = np.hstack([*two_ended, [hv, mv + count, lv + count], switch_ends])
        trafo_ka = np.array([hv_ka, lv_ka, hv_ka]) * _derating(net.trafo)
        rated_ka = np.hstack([[line_ka] * 3, trafo_ka, windings, [switch_ka] * 3])
        base_ka = net.sn_mva / (_ROOT3 * branches.base_kv[branches.bus.ravel()[self.ends]])
        self.percent: Floats = 100 * base_ka / np.where(rated_ka == 0, np.nan, rated_ka)
        self._rate_by_power(net, trafo)
        self.branch = self.ends[0] % count
        self.branch_rows = len(line) + len(trafo) + len(hv)
        self.counts_loss = np.tile(~(branches.of("xward") | branches.of("switch")), 2)
        self.outputs = len(net.ext_grid), len(net.ext_grid) + len(net.gen)
        limited = (Ref(name, index) for name in ANGLED for index in angle_limits(net[name]).index)
        self.angled: Ints = np.array([branches.first[ref] for ref in limited], np.intp)
        """The branches whose angles are read."""

    def carried(self, voltage: Complexes, current: Complexes, near: Ints) -> Floats:
        """Returns the current in pu at each row's `ends`, or the apparent power if rated in MVA."""
        if not self.by_power.any():
            return np.asarray(np.abs(current).take(self.ends, axis=-1))
        at_end = voltage.take(near.ravel(), axis=-1)
        amount = np.abs(current + self.charging * at_end * (current != 0))
        power = (amount * np.abs(at_end)).take(self.ends, axis=-1)
        return np.asarray(np.where(self.by_power, power, amount.take(self.ends, axis=-1)))

    def _rate_by_power(self, net: pp.pandapowerNet, trafo: Ints) -> None:
        mva = np.full(self.ends.shape[1], np.nan)
        mva[: len(net.line) + len(trafo)] = np.concatenate([rating_mva(net[n]) for n in MVA_RATED])
        self.by_power = ~np.isnan(mva)
        self.percent = np.where(self.by_power, 100 * net.sn_mva / mva, self.percent)
        charging = np.zeros((2, self._branches.count), complex)
        charging[:, trafo] = -1j * charging_mvar(net) * ~np.isnan(rating_mva(net.trafo))
        self.charging = charging.ravel() / net.sn_mva

    def _switches(self, net: pp.pandapowerNet) -> tuple[np.ndarray, Floats]:
        """Rates switches. A transformer's carries its end's current, others the higher one."""
        branches, ends = self._branches, np.zeros((3, len(net.switch)), np.intp)
        rows, end = branches.switch, branches.switched_end
        kind = net.switch.et.to_numpy()[rows]
        ends[:, rows] = end
        ends[1, rows] = np.where(kind == "t", end, (end + branches.count) % (2 * branches.count))
        rated_ka = np.full(len(net.switch), np.nan)
        rated_ka[rows] = np.where(kind == "t3", np.nan, numbers(net.switch, "in_ka")[rows])
        return ends, rated_ka


def _derating(table: object) -> Floats:
    return numbers(table, "df") * numbers(table, "parallel")


def _rated_ka(table: object, rating: str, side: str) -> Floats:
    return np.asarray(numbers(table, rating) / (_ROOT3 * numbers(table, f"vn_{side}_kv")))
