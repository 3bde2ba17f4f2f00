"""Tells an MCP client how a long call goes, so that it does not give up on it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from eneros_llm.concurrency import context_value
from eneros_llm.tools.progress import Stage, watched_stages

_EVERY_SECS = 1.0

Report = Callable[[float, float | None, str], Awaitable[None]]


@contextmanager
def reporting_progress(report: Report) -> Iterator[None]:
    """Reports each second while the block lasts, with the progress of the tools that it calls."""
    stages: list[Stage] = []
    reporting = asyncio.create_task(_report(report, stages))
    try:
        with context_value(watched_stages, stages):
            yield
    finally:
        reporting.cancel()


async def _report(report: Report, stages: list[Stage]) -> None:
    before, idle = 0, 0
    while True:
        await asyncio.sleep(_EVERY_SECS)
        done = sum(stage.done for stage in stages)
        before, idle = done, idle + 1 if done == before else 0
        total, message = None, "Working"
        if stage := next((each for each in reversed(stages) if not each.is_over), None):
            message = f"{stage.what}: {stage.done}" + (f" of {stage.total}" if stage.total else "")
            if stage.total and stage.done < stage.total:
                total = done + stage.total - stage.done
        # The protocol wants a greater figure each time, so with no news it nears the next unit.
        await report(done + idle / (idle + 1), total, message)
