"""Runs HiGHS so that a search ends once nobody waits for its result."""

from typing import Any

import highspy

from eneros_llm.concurrency import abandonment_check, preemption_point


def run_highs(highs: highspy.Highs) -> None:
    """Solves the model. If its job is abandoned, the search ends and `CancelledError` is raised."""
    if is_abandoned := abandonment_check():

        def interrupt(event: Any) -> None:
            if is_abandoned():
                event.interrupt()

        highs.cbMipInterrupt.subscribe(interrupt)
    highs.run()
    preemption_point()
