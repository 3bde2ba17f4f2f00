"""The simulated plant: pure transitions of its state, which only the gateway stores."""

from eneros_llm.grid.plant.elapsing import elapse
from eneros_llm.grid.plant.retelling import Retelling
from eneros_llm.grid.plant.transitions import (
    advanced,
    check_scenario,
    hang_tags,
    lift_tags,
    marked,
    operate,
    repair,
    suffer,
)
from eneros_llm.grid.plant.untended import Untended
from eneros_llm.grid.plant.weather import measure

__all__ = [
    "Retelling",
    "Untended",
    "advanced",
    "check_scenario",
    "elapse",
    "hang_tags",
    "lift_tags",
    "marked",
    "measure",
    "operate",
    "repair",
    "suffer",
]
