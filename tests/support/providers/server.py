"""What all the providers' servers share: a script of replies, and a record of requests."""

import itertools
import json
import re
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import ClassVar

THOUGHT = "Let me ponder this."


@dataclass(frozen=True)
class Reply:
    """What the model says after it has thought. A call is a (name, arguments) pair."""

    text: str = ""
    calls: tuple = ()
    ending: str = "whole"
    """One of whole, cut, refused and dropped. A dropped stream lacks its last events."""


class BrokenRuleError(Exception):
    pass


def require(condition, message):
    if not condition:
        raise BrokenRuleError(message)


def require_plain_function(name, parameters):
    require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), f"{name!r} does not match the pattern")
    require(parameters.get("type") == "object", "the schema must have type 'object'")
    require(not parameters.keys() & {"anyOf", "oneOf", "allOf"}, "no union at the top level")


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def server_sent(events, named=False):
    return "".join(
        (f"event: {each['type']}\n" if named else "") + f"data: {json.dumps(each)}\n\n"
        for each in events
    )


class Provider(ABC):
    """Gives the replies of `says` in turn, and the last for ever. A text names one of `errors`."""

    model: ClassVar[str]
    path = ""
    options: ClassVar[dict] = {}
    errors: ClassVar[dict]
    """The status and the body of each failure, as the provider words it."""
    honours_forcing = True

    def __init__(self):
        self.requests, self.headers, self.broken_rules = [], [], []
        self._script, self._ids = [], itertools.count(1)

    def says(self, *replies):
        self._script = list(replies)
        return self

    def new_id(self):
        return f"{type(self).__name__}_{next(self._ids)}"

    @property
    def url(self):
        return f"http://127.0.0.1:{self._http.server_port}{self.path}"

    @abstractmethod
    def check(self, body):
        """Raises a BrokenRuleError if the provider would refuse the request."""

    @abstractmethod
    def write(self, reply, body, path):
        """Returns the response: a JSON object, or the text of a stream."""

    @abstractmethod
    def rejection(self, message):
        """Returns the body of a 400."""

    def _respond(self, body, path):
        self.requests.append(body)
        try:
            self.check(body)
        except BrokenRuleError as error:
            self.broken_rules.append(str(error))
            return 400, self.rejection(str(error))
        reply = self._script.pop(0) if len(self._script) > 1 else self._script[0]
        if reply == "rejected":
            return 400, self.rejection("top_k is out of range")
        if isinstance(reply, str):
            return self.errors[reply]
        return 200, self.write(reply(body) if callable(reply) else reply, body, path)

    def __enter__(self):
        provider = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"  # so that a client keeps its connection
            disable_nagle_algorithm = True

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                provider.headers.append(str(self.headers))
                status, said = provider._respond(body, self.path)
                is_stream = isinstance(said, str)
                data = (said if is_stream else json.dumps(said)).encode()
                self.send_response(status)
                self.send_header(
                    "Content-Type", "text/event-stream" if is_stream else "application/json"
                )
                self.send_header("Content-Length", str(len(data)))
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
