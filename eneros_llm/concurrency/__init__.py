"""Site time, and whose work goes first: slots for threads, preemption and heartbeats."""

from eneros_llm.concurrency.caller import (
    allowed_folder,
    at_the_terminal,
    context_value,
    current_caller,
)
from eneros_llm.concurrency.clock import Clock
from eneros_llm.concurrency.event_loop import callers_loop, run_in_thread, run_on_loop
from eneros_llm.concurrency.lazy import lazy
from eneros_llm.concurrency.malloc_trim import return_free_memory
from eneros_llm.concurrency.offloading import (
    call_on_loop,
    on_worker,
    on_worker_sync,
    run_brief,
    run_brief_sync,
    supervising,
    with_portal,
)
from eneros_llm.concurrency.precedence import EMERGENCY_PRIORITY, as_emergency, uninterrupted
from eneros_llm.concurrency.priority_queue import PriorityQueue
from eneros_llm.concurrency.workers import (
    Turn,
    Workers,
    abandonment_check,
    current_turn,
    monitored_step,
    no_heartbeat,
    preemptible,
    preemption_point,
    wait_for_jobs,
)

__all__ = [
    "EMERGENCY_PRIORITY",
    "Clock",
    "PriorityQueue",
    "Turn",
    "Workers",
    "abandonment_check",
    "allowed_folder",
    "as_emergency",
    "at_the_terminal",
    "call_on_loop",
    "callers_loop",
    "context_value",
    "current_caller",
    "current_turn",
    "lazy",
    "monitored_step",
    "no_heartbeat",
    "on_worker",
    "on_worker_sync",
    "preemptible",
    "preemption_point",
    "return_free_memory",
    "run_brief",
    "run_brief_sync",
    "run_in_thread",
    "run_on_loop",
    "supervising",
    "uninterrupted",
    "wait_for_jobs",
    "with_portal",
]
