"""The kernel's array types, and what it raises where it has no model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from eneros_llm.grid.tables.columns import Floats

Complexes = NDArray[np.complex128]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]
Sparse = Any
"""A SciPy sparse matrix."""
Cells = dict[str, Floats]
"""All that can change, by name, with flags as 0 and 1. An array is copied before it is written."""


class UnmodelledError(Exception):
    """Raised where the kernel cannot vouch for an answer, so that pandapower must give it."""


def sum_at(at: Ints, values: NDArray[Any], size: int) -> Any:
    """The values, real or complex, added up by position."""
    total = np.zeros(size, values.dtype)
    np.add.at(total, at, values)
    return total
