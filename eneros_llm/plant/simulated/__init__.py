"""The simulated plant: pure transitions of its state, which only the gateway stores."""

from eneros_llm.plant.simulated.baseline import BaselinePlant
from eneros_llm.plant.simulated.elapsing import elapse
from eneros_llm.plant.simulated.history import PlantHistory
from eneros_llm.plant.simulated.time_step import measure
from eneros_llm.plant.simulated.transitions import (
    advanced,
    check_scenario,
    hang_tags,
    lift_tags,
    marked,
    operate,
    repair,
    suffer,
)

__all__ = [
    "BaselinePlant",
    "PlantHistory",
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
