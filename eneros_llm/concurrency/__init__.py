"""Site time, and whose work goes first: slots for threads, preemption and heartbeats."""

from eneros_llm.concurrency.caller import current_caller, holding, open_folder
from eneros_llm.concurrency.clock import Clock
from eneros_llm.concurrency.lazy import lazy
from eneros_llm.concurrency.malloc_trim import return_free_memory
from eneros_llm.concurrency.offloading import (
    aside,
    off_the_loop,
    on_loop,
    on_worker,
    supervising,
    waited_aside,
    with_portal,
)
from eneros_llm.concurrency.precedence import EMERGENCY_PRIORITY, right_of_way, uninterrupted
from eneros_llm.concurrency.priority_queue import PriorityQueue
from eneros_llm.concurrency.workers import (
    Turn,
    Workers,
    as_a_step,
    current_turn,
    excused,
    give_way,
    wait_for_jobs,
    yielding,
)

__all__ = [
    "EMERGENCY_PRIORITY",
    "Clock",
    "PriorityQueue",
    "Turn",
    "Workers",
    "as_a_step",
    "aside",
    "current_caller",
    "current_turn",
    "excused",
    "give_way",
    "holding",
    "lazy",
    "off_the_loop",
    "on_loop",
    "on_worker",
    "open_folder",
    "return_free_memory",
    "right_of_way",
    "supervising",
    "uninterrupted",
    "wait_for_jobs",
    "waited_aside",
    "with_portal",
    "yielding",
]
