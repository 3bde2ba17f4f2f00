"""A scripted model that writes its replies a word at a time."""

import json
import re
import threading

from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from scripted import ScriptedModel

PAUSE = "<pause>"
"""At this mark in a reply, the model waits until the test calls `go_on`."""


class StreamingModel(ScriptedModel):
    permission: threading.Semaphore
    streamed: int = 0
    """The number of replies that it was asked to stream."""

    def go_on(self):
        self.permission.release()

    def _stream(self, messages, *_, **__):
        self.streamed += 1
        reply = self._generate(messages).generations[0].message
        for number, part in enumerate(reply.text.split(PAUSE)):
            assert not number or self.permission.acquire(timeout=60), "the test never let it go on"
            for word in re.findall(r"\s*\S+", part):
                yield ChatGenerationChunk(message=AIMessageChunk(word))
        calls = [
            {"name": call["name"], "args": json.dumps(call["args"]), "id": call["id"], "index": n}
            for n, call in enumerate(reply.tool_calls)
        ]
        usage = {"input_tokens": 1000, "output_tokens": 10, "total_tokens": 1010}
        last = AIMessageChunk("", tool_call_chunks=calls, usage_metadata=usage)
        yield ChatGenerationChunk(message=last)


def streams(*replies):
    return StreamingModel(replies=list(replies), permission=threading.Semaphore(0))
