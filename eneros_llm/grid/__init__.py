"""The grid: reading it, snapshots, topology and power flow."""

from eneros_llm.grid.analysis.outages import (
    Aftermath,
    Contingency,
    OutageStudy,
    after_outages,
    credible_outages,
    require_few_enough,
    require_losable,
    without,
)
from eneros_llm.grid.analysis.sensitivities import reading_slopes
from eneros_llm.grid.io.comparing import first_edit
from eneros_llm.grid.io.exporting import save_grid, write_csv
from eneros_llm.grid.io.loading import GridSource, from_text, is_named, load_grid, to_text
from eneros_llm.grid.model.network import Network
from eneros_llm.grid.model.operating import operated
from eneros_llm.grid.model.scaling import require_effect, scaled_changes, scaling_of
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.grid.model.topology import Topology
from eneros_llm.grid.model.wiring import Link, Tree, switching, way_back
from eneros_llm.grid.tables.columns import FAULTABLE, GENERATION, Floats
from eneros_llm.grid.tables.findings import Finding
from eneros_llm.grid.tables.tap_defects import tap_defect
from eneros_llm.grid.timeseries.history import History, read_history
from eneros_llm.grid.timeseries.playback import Playback
from eneros_llm.grid.timeseries.profiles import Profiles
from eneros_llm.grid.validation.checks import check_grid, require_represented, short_check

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
    "after_outages",
    "check_grid",
    "credible_outages",
    "first_edit",
    "from_text",
    "is_named",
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
