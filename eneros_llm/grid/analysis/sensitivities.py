"""How a snapshot's readings move with its setpoints."""

from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter

import numpy as np

from eneros_llm.domain import Change, Ref
from eneros_llm.grid.model.kernel import UnmodelledError, slopes
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.grid.tables.columns import Floats

_PROBE = {"p_mw": 1e-3, "q_mvar": 1e-3, "vm_pu": 1e-5}


def reading_slopes(
    grid: Snapshot, setpoints: Sequence[tuple[Ref, str]], *, held: bool = False
) -> Floats:
    """Returns a row for each setpoint, with each reading's change per MW, Mvar or pu.

    The readings are those of `grid.flow` or, with `held`, of `grid.held`.
    """
    if grid.case:
        with suppress(UnmodelledError):
            return slopes(grid.case.held() if held else grid.case, setpoints)
    read, rows = attrgetter("held.readings" if held else "flow.readings"), []
    for ref, field in setpoints:
        probed = grid.apply([Change.of(ref, field, grid.value(ref, field, 0) + _PROBE[field])])
        rows.append((read(probed) - read(grid)) / _PROBE[field])
    return np.array(rows)
