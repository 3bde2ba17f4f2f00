"""A small mixed binary program, solved by HiGHS within a fixed number of nodes."""

from typing import Any

import highspy
import numpy as np

from eneros_llm.grid import Floats
from eneros_llm.planning.solvers import run_highs

_OPTIONS = {"output_flag": False, "mip_max_nodes": 60, "mip_rel_gap": 0.005, "time_limit": 20.0}


def minimise(costs: Floats, matrix: Any, most: Floats, binaries: int) -> list[bool] | None:
    """Minimises `costs @ x` where `matrix @ x <= most` and no `x` is negative.

    It returns the first `binaries` variables, which are 0 or 1, or None if it found no point.
    SciPy's `milp` is not used, since its copy of HiGHS prints to standard output.
    """
    is_binary, rows = np.arange(len(costs)) < binaries, matrix.tocsr()
    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    for name, value in _OPTIONS.items():
        highs.setOptionValue(name, value)
    columns = np.arange(len(costs), dtype=np.int32)
    highs.addVars(len(costs), np.zeros(len(costs)), np.where(is_binary, 1, np.inf))
    highs.changeColsCost(len(costs), columns, costs)
    highs.changeColsIntegrality(len(costs), columns, is_binary.astype(np.uint8))
    least = np.full(len(most), -np.inf)
    highs.addRows(len(most), least, most, rows.nnz, rows.indptr[:-1], rows.indices, rows.data)
    run_highs(highs)
    found = highs.getSolution()
    return [value > 0.5 for value in found.col_value[:binaries]] if found.value_valid else None
