"""Messages, and supervised agents whose step is a given function."""

import asyncio
import time

from eneros_llm import Agent, Message, Outcome


class Ping(Message):
    n: int = 0


class Pong(Message):
    n: int = 0


class Does(Agent):
    """Keeps the number of each Ping that it has got through."""

    subscribes = (Ping,)

    def __init__(self, name, deed=None, **options):
        super().__init__(name, **options)
        self.deed, self.read = deed, []

    async def step(self, ctx):
        result = self.deed and self.deed(ctx)
        result = await result if asyncio.iscoroutine(result) else result
        self.read.append(getattr(ctx.message, "n", None))
        return result or Outcome()


def proposing(*changes, **options):
    return lambda ctx: Outcome.propose(changes, **options)


async def until(holds, patience_secs=30):
    """Waits for a state that must come. The limit only keeps a failure from hanging."""
    ends = time.monotonic() + patience_secs
    while not holds():
        assert time.monotonic() < ends, "it never came to that"
        await asyncio.sleep(0.005)


def is_accounted_for(health):
    return health.received == health.handled + health.set_aside + health.waiting
