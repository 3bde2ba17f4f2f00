"""autogen-core on the bus benchmark's work. It runs in an environment of its own.

python benchmarks/autogen_peer.py publish|request COUNT  # prints messages a second
"""

import asyncio
import sys
import time

from autogen_core import (
    AgentId,
    DefaultTopicId,
    MessageContext,
    RoutedAgent,
    SingleThreadedAgentRuntime,
    default_subscription,
    message_handler,
)
from pydantic import BaseModel


class Ping(BaseModel):
    n: int


class Pong(BaseModel):
    n: int


@default_subscription
class Reader(RoutedAgent):
    read = 0

    @message_handler
    async def on_ping(self, message: Ping, ctx: MessageContext) -> Pong | None:
        Reader.read += 1
        return Pong(n=message.n) if ctx.is_rpc else None


async def rate(work: str, count: int) -> float:
    runtime = SingleThreadedAgentRuntime()
    await Reader.register(runtime, "reader", lambda: Reader("reader"))
    runtime.start()
    reader, topic, start = AgentId("reader", "default"), DefaultTopicId(), time.perf_counter()
    for n in range(count):
        if work == "publish":
            await runtime.publish_message(Ping(n=n), topic)
        else:
            await runtime.send_message(Ping(n=n), reader)
    await runtime.stop_when_idle()
    seconds = time.perf_counter() - start
    assert Reader.read == count
    return count / seconds


if __name__ == "__main__":
    print(asyncio.run(rate(sys.argv[1], int(sys.argv[2]))))
