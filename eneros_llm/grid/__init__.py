"""The grid: reading it, snapshots, topology, power flow and the simulated plant."""

from eneros_llm.grid.checking import check_grid, require_represented, short_check
from eneros_llm.grid.comparing import first_edit
from eneros_llm.grid.exporting import save_grid, write_csv
from eneros_llm.grid.findings import Finding
from eneros_llm.grid.foresight import after_fault
from eneros_llm.grid.lazy import lazy
from eneros_llm.grid.loading import GridSource, from_text, is_named, load_grid, to_text
from eneros_llm.grid.network import Network
from eneros_llm.grid.operating import operated
from eneros_llm.grid.outages import (
    Aftermath,
    Contingency,
    OutageStudy,
    after_outages,
    credible_outages,
    require_few_enough,
    require_losable,
    without,
)
from eneros_llm.grid.playback import Playback
from eneros_llm.grid.profiles import Profiles
from eneros_llm.grid.scaling import require_effect, scaled_changes, scaling_of
from eneros_llm.grid.series import History, read_history
from eneros_llm.grid.slopes import reading_slopes
from eneros_llm.grid.snapshot import Snapshot
from eneros_llm.grid.tables import FAULTABLE, GENERATION, Floats
from eneros_llm.grid.taps import tap_defect
from eneros_llm.grid.topology import Topology
from eneros_llm.grid.wiring import Link, Tree, switching, way_back

__all__ = [
    "FAULTABLE",
    "GENERATION",
    "Aftermath",
    "Contingency",
    "Finding",
    "Floats",
    "GridSource",
    "History",
    "Link",
    "Network",
    "OutageStudy",
    "Playback",
    "Profiles",
    "Snapshot",
    "Topology",
    "Tree",
    "after_fault",
    "after_outages",
    "check_grid",
    "credible_outages",
    "first_edit",
    "from_text",
    "is_named",
    "lazy",
    "load_grid",
    "operated",
    "read_history",
    "reading_slopes",
    "require_effect",
    "require_few_enough",
    "require_losable",
    "require_represented",
    "save_grid",
    "scaled_changes",
    "scaling_of",
    "short_check",
    "switching",
    "tap_defect",
    "to_text",
    "way_back",
    "without",
    "write_csv",
]
