"""A tool that works until it is stopped."""

import threading
from contextlib import contextmanager

from pydantic import BaseModel

from eneros_llm import ToolContext, tool
from eneros_llm.concurrency import preemption_point


class Done(BaseModel):
    summary: str = "done"


class Endless:
    """`running` has an item for each call in hand, and `begun` one for each that ever ran."""

    def __init__(self):
        self.running, self.begun, self.over = [], [], threading.Event()


@contextmanager
def endless_tool(site, *, can_stop=True):
    """Gives the site the tool `endless`, whose calls end with the block at the latest."""
    calls = Endless()

    @tool
    def endless(ctx: ToolContext) -> Done:
        """Work until the test is over."""
        calls.begun.append(None)
        calls.running.append(None)
        try:
            while not calls.over.wait(0.01):
                if can_stop:
                    preemption_point()
        finally:
            calls.running.pop()
        return Done()

    site.tools.add(endless)
    try:
        yield calls
    finally:
        calls.over.set()
