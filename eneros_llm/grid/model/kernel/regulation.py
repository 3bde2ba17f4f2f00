"""Which machines hold a voltage, and the reactive power that each of them gives."""

from dataclasses import dataclass, replace

import numpy as np

from eneros_llm.concurrency.lazy import lazy
from eneros_llm.grid.model.kernel.arrays import Flags, Ints
from eneros_llm.grid.model.kernel.devices import Devices
from eneros_llm.grid.model.limits import PAST_Q_LIMIT_MVAR
from eneros_llm.grid.tables.columns import Floats


@dataclass(frozen=True, eq=False)
class Regulation:
    """The machines' voltage control. Arrays are by machine, in one row or one for each outage."""

    devices: Devices
    node: Ints
    fed: Flags
    """By node, whether a slack holds it."""
    is_slack: Flags
    regulating: Flags
    """Those that run, and are not held at a reactive limit."""
    fixed_mvar: Floats
    """What each of the others gives."""

    @lazy
    def holds(self) -> Flags:
        """Whether a machine holds each node's voltage."""
        return self._by_node(self.regulating) > 0

    @lazy
    def injected_mvar(self) -> Floats:
        """The Mvar that the machines at their limits give, by node."""
        return self._by_node(self.fixed_mvar)

    @lazy
    def sharing(self) -> tuple[Floats, Floats]:
        """Each machine's Mvar, as an offset and a share of what its node gives beyond schedule.

        As in pandapower, the machines on one node stand at the same point of their ranges.
        """
        regulating, low = self.regulating, self.devices.min_q
        span, machines = self.devices.max_q - low, self._at_node(regulating)
        spans, evenly = self._at_node(span * regulating), regulating / np.maximum(machines, 1)
        by_range = regulating & (spans != 0) & (machines > 1)
        share = np.divide(span, spans, evenly, where=by_range)
        return self.fixed_mvar + by_range * (low - share * self._at_node(low * regulating)), share

    def outputs(self, surplus_mvar: Floats) -> Floats:
        """The Mvar of each machine, from what each node gives beyond its schedule."""
        offset, share = self.sharing
        return offset + share * surplus_mvar.take(self.node, axis=-1)

    def beyond_mvar(self, q_mvar: Floats) -> Floats:
        """How far these outputs lie past a limit that can be held. A slack has none."""
        beyond = np.maximum(q_mvar - self.devices.max_q, self.devices.min_q - q_mvar)
        return np.where(self.regulating & ~self.is_slack, beyond - PAST_Q_LIMIT_MVAR, -np.inf)

    def surplus_range_mvar(self) -> Floats:
        """For each machine, the least and the most that its node can give before it is held."""
        offset, share = self.sharing
        limits = self.devices.min_q - PAST_Q_LIMIT_MVAR, self.devices.max_q + PAST_Q_LIMIT_MVAR
        can_pass = self.regulating & ~self.is_slack & (share > 0)
        ends = np.multiply.outer([-np.inf, np.inf], np.ones(share.shape))
        for end, limit in zip(ends, limits, strict=True):
            np.divide(limit - offset, share, out=end, where=can_pass)
        return np.asarray(ends)

    def at_limits(self, passing: Flags, q_mvar: Floats) -> "Regulation":
        """With those machines at their limits. Only a slack goes on regulating a node that has one
        of them, and the others there keep their outputs."""
        beside = (self._at_node(passing) > 0) & ~self.fed[self.node] & self.regulating
        stopped = passing | beside
        limited = np.clip(q_mvar, self.devices.min_q, self.devices.max_q)
        fixed_mvar = np.where(stopped, limited, self.fixed_mvar)
        return replace(self, regulating=self.regulating & ~stopped, fixed_mvar=fixed_mvar)

    def _by_node(self, values: Floats | Flags) -> Floats:
        size = len(self.fed)
        if values.ndim == 1:
            return np.bincount(self.node, values, size).astype(float)
        at = self.node + size * np.arange(len(values))[:, None]
        totals = np.bincount(at.ravel(), values.ravel(), size * len(values))
        return totals.reshape(-1, size).astype(float)

    def _at_node(self, values: Floats | Flags) -> Floats:
        return self._by_node(values).take(self.node, axis=-1)
