"""What a search is after, and the weights by which it trades one thing for another."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Ref
from eneros_llm.grid import Snapshot
from eneros_llm.planning.opf.control import Control
from eneros_llm.planning.opf.prices import Price
from eneros_llm.rules import Band

# For each MW or Mvar, beside a typical price of energy.
REACTIVE = 0.02
REDISPATCH = 0.05
STORAGE = 10.0
CURTAILMENT = 50.0
SHEDDING = 500.0
# The same, for a move of the size that is typical of the grid.
NOTCH = 0.005
VOLTAGE_PU = 0.3
# For each MVA beyond a limit.
UNMET_COST = 400.0
"""A limit that cannot be met is eased only by moves that do much for it."""
BREACH_COST = 1e5
GATE_COST = 1e7
"""The weight of a limit that the gate would not let get worse."""
URGENCY = 10
"""What an urgent goal multiplies the last two costs by."""


Prices = Mapping[Control, Price]
"""The controls that a search may move, each with the price of its amount."""
Advance = Callable[[int], None]
"""A callback that is told of each iteration done."""


def no_progress(_: int) -> None:
    """Ignores the progress of a search that nobody watches."""


@dataclass(frozen=True)
class Goal:
    grid: Snapshot
    safety: SafetySettings
    controls: Prices
    target: Band
    """Where the readings should end."""
    outputs: Mapping[tuple[Ref, str], Price] = field(default_factory=dict)
    """The prices of what follows from the controls: a slack's `p_mw`, a machine's `q_mvar`."""
    afresh: bool = False
    """Whether to start cold, and ignore the present state."""
    secure: bool = False
    """Whether the emergency limits must hold after each outage, even those that do not today."""
    lasting: frozenset[int] = frozenset()
    """The readings that are known not to reach their target."""
    is_urgent: bool = False
    """Whether the target is pursued at any price, even where it cannot be reached.

    Only then is it counted on that loads draw less at a lower voltage.
    """
    near: Snapshot | None = None
    """The search's latest point, where the error of a stand-in was measured."""
    going_back: bool = False
    """Whether a limit may break again as deeply as it did before the fault."""
    shed_mw: float | None = None
    """What the shedding controls must take off in all, if that is given."""
    margin: float = 0.0
    """How far inside a limit to end, in its tolerances."""
    advance: Advance = no_progress

    @property
    def urgency(self) -> int:
        """What the limits' weights are multiplied by."""
        return URGENCY if self.is_urgent else 1
