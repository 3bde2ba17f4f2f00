"""A site behind the real server, on a free loopback port, in a thread."""

import asyncio
import json
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from eneros_llm.server.app import create_app
from eneros_llm.server.listening import Server, listen
from eneros_llm.server.tenants import Tenants
from eneros_llm.server.tokens import TokenFile, Tokens, new_token


class Served:
    """`owner` is a client with the owner's token, and `link` opens the console with it."""

    def __init__(self, app, port, token, file, held):
        self.app, self.port, self.token, self.file, self._held = app, port, token, file, held
        self.url = f"http://127.0.0.1:{port}"
        self.link = f"{self.url}/#token={token}"
        self.owner, self.stranger = self.client(token), self.client(None)

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx.Client(
            base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=False
        )
        return self._held.enter_context(client)

    def token_for(self, name, level="operator", tenant=None):
        return self.file.add(name, level, tenant)

    def client_for(self, name, level="operator", tenant=None):
        return self.client(self.token_for(name, level, tenant))


@contextmanager
def serving(site, *, tenants=None, agents=False, limits=None, hosts=()):
    """`tenants` has further sites by name. The server closes the sites that it has used."""
    sites, token, ready = {None: site, **(tenants or {})}, new_token(), threading.Event()
    with ExitStack() as held:
        file = TokenFile(Path(held.enter_context(tempfile.TemporaryDirectory())))
        opened = Tenants(sites.__getitem__, (lambda s: s.supervise()) if agents else None, limits)
        app = create_app(opened, Tokens(token, None, file), hosts)
        server, where = Server(app, opened, print), held.enter_context(listen("127.0.0.1", 0))
        served = Served(app, where.getsockname()[1], token, file, held)
        running = server.serve_until_stopped(where, [None], ready.set)
        (thread := threading.Thread(target=asyncio.run, args=[running], daemon=True)).start()
        try:
            assert ready.wait(60), "the server did not start"
            yield served
        finally:
            server.should_exit = True
            thread.join(60)
            assert not thread.is_alive(), "the server did not stop"


def events(response):
    """A stream's events as they come: each is its name, its data and its id."""
    fields = {}
    for line in response.iter_lines():
        if line:
            key, _, value = line.partition(": ")
            fields[key] = value
            continue
        if "event" in fields:
            yield fields["event"], json.loads(fields["data"]), fields.get("id")
        fields = {}


def command(*changes, **more):
    """The body of a request that proposes changes."""
    return {"workflow": "act", "input": {"changes": changes, **more}}


def chat(client, request, headers=None, **more):
    """The events of one turn, of which the last is `run` or `error`."""
    said = {"request": request, **more}
    with client.stream("POST", "/api/chat", json=said, headers=headers) as response:
        assert response.status_code == 200, response.read()
        return [(name, data) for name, data, _ in events(response)]


def head(served, line, *headers):
    """The start of a request as it is on the wire, for what a client library would not send."""
    lines = [line, "Host: localhost", f"Authorization: Bearer {served.token}", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def wait_until(holds, patience_secs=60):
    """Waits for a state that must come. The limit only keeps a failure from hanging."""
    ends = time.monotonic() + patience_secs
    while not (found := holds()):
        assert time.monotonic() < ends, "it never came to that"
        time.sleep(0.03)
    return found
