"""`eneros serve` and `eneros token`."""

import hashlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from eneros_llm import EnerosError, Site
from eneros_llm.cli.program import app
from eneros_llm.server import listening
from eneros_llm.server.tokens import TokenFile, Tokens

from clients.serving import command, events, wait_until
from clients.terminal import eneros
from grids import opening
from inputs.samples import ring_file

OWN = '''
import time
from pathlib import Path
from pydantic import BaseModel
from eneros_llm import Outcome, ToolContext, Workflow, tool

class Done(BaseModel):
    summary: str = "done"

@tool
def linger(ctx: ToolContext) -> Done:
    """Wait until the file `go` is there."""
    Path("begun").touch()
    for _ in range(3000):
        if Path("go").exists():
            return Done()
        time.sleep(0.02)

def setting(load):
    change = {"element": "load", "index": load, "field": "p_mw", "value": 2}
    return lambda ctx: Outcome.propose([change])

both = Workflow("both").step("first", setting(0)).step("wait", "linger").step("last", setting(1))
'''
TENANTS = '[tenants.east]\nsite.grid = "ring.json"\n[tenants.west]\nsite.grid = "ring.json"\n'


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ENEROS_TOKEN", raising=False)
    (tmp_path / "ring.json").write_bytes(ring_file(".json"))
    (tmp_path / "own.py").write_text(OWN)
    site = '[site]\ngrid = "ring.json"\ntools = ["own.py"]\nworkflows = ["own.py"]\n'
    (tmp_path / "eneros.toml").write_text(site + TENANTS)
    return tmp_path


def client(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False)


@pytest.fixture
def at_the_terminal(capsys):
    """Runs `eneros serve` here, while `visit(link, ctrl_c)` uses it from another thread."""

    def run(flags, visit):
        printed, pressed = [], []

        def link():
            printed.append(capsys.readouterr().out)
            return re.search(r"http://\S+(?=\s.*Ctrl-C stops it)", "".join(printed), re.S)

        def ctrl_c():
            if not pressed:
                pressed.append(os.kill(os.getpid(), signal.SIGINT))

        def visitor():
            found = wait_until(link)[0]
            try:
                visit(found, ctrl_c)
            finally:
                ctrl_c()

        with ThreadPoolExecutor(1) as pool:
            visiting = pool.submit(visitor)
            assert app(["serve", "--port", "0", *flags], standalone_mode=False) == 0
        visiting.result()
        return "".join([*printed, capsys.readouterr().out])

    return run


def test_it_prints_a_link_and_ctrl_c_ends_streams_and_finishes_the_work_in_hand(
    at_the_terminal, home, caplog, monkeypatch
):
    monkeypatch.setattr(listening, "_GRACE_SECS", 0.3)
    with Site.open("eneros.toml") as site:
        waiting = site.act([opening(4)], allow_outage=True).pending

    def visit(link, ctrl_c):
        url, token = link.split("/#token=")
        assert url.startswith("http://127.0.0.1:")
        owner, address = client(url, token), ("127.0.0.1", httpx.URL(url).port)
        assert owner.get("/api/agents").json()["supervised"]
        assert [each["id"] for each in owner.get("/api/approvals").json()] == [waiting.id]
        with (
            owner.stream("GET", "/api/events") as stream,
            socket.create_connection(address) as stalled,
            ThreadPoolExecutor(1) as pool,
        ):
            stalled.sendall(
                b"POST /api/runs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n"
                + f"Authorization: Bearer {token}\r\n\r\n".encode()
            )
            run = pool.submit(owner.post, "/api/runs", json={"workflow": "both"})
            wait_until((home / "begun").exists)
            ctrl_c()
            assert "error" not in [name for name, *_ in events(stream)]
            assert owner.post("/api/runs", json=command(opening(12))).status_code == 503
            (home / "go").touch()
            assert run.result().json()["status"] == "completed"
            assert stalled.recv(1) == b""

    (home / "eneros.toml").write_text((home / "eneros.toml").read_text().replace(TENANTS, ""))
    assert "Finishing the work in hand" in at_the_terminal(["--agents", "--yes"], visit)
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


def test_ctrl_c_stops_tool_calls_and_does_not_wait_for_them(at_the_terminal, home):
    def visit(link, ctrl_c):
        with ThreadPoolExecutor(1) as pool:
            study = pool.submit(client(*link.split("/#token=")).post, "/api/tools/linger")
            wait_until((home / "begun").exists)
            ctrl_c()
            answer = study.result(10)
        assert (answer.status_code, "stopping" in answer.json()["detail"]) == (503, True)

    assert "Finishing the work in hand" not in at_the_terminal([], visit)
    (home / "go").touch()


def test_a_second_ctrl_c_kills_it_and_the_next_start_finishes_the_command_once(
    at_the_terminal, home, monkeypatch
):
    monkeypatch.setenv("ENEROS_TOKEN", token := "correct-horse-battery-staple")

    def send(url):
        keyed = {"Idempotency-Key": "one"}
        return client(url, token).post("/api/runs", json={"workflow": "both"}, headers=keyed)

    line = [sys.executable, "-m", "eneros_llm", "serve", "--port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            with ThreadPoolExecutor(1) as pool:
                lost = pool.submit(send, server.stdout.readline().split()[-1])
                wait_until((home / "begun").exists)
                server.send_signal(signal.SIGTERM)
                assert any("Finishing" in said for said in server.stdout)
                server.send_signal(signal.SIGINT)
                assert server.wait(30) == -signal.SIGINT
                assert isinstance(lost.exception(), httpx.TransportError)
        finally:
            server.kill()
    (home / "go").touch()

    def visit(link, _):
        before = client(link, token).get("/api/audit").json()
        assert [entry["kind"] for entry in before].count("executed") == 2
        run = send(link).json()
        assert (run["status"], len(run["steps"])) == ("completed", 2)
        assert client(link, token).get("/api/audit").json() == before

    assert token not in at_the_terminal([], visit)


def test_tenants_need_no_grid_of_the_site_and_one_can_be_served_alone(at_the_terminal, home):
    (home / "eneros.toml").write_text(TENANTS)
    tokens = [TokenFile(home / ".eneros").add("ann", "observer", t) for t in ("east", "west")]

    def expecting(*statuses):
        def visit(link, _):
            url = link.partition("#")[0]
            assert [client(url, t).get("/api/audit").status_code for t in tokens] == [*statuses]

        return visit

    assert "Only tenants have grids" in at_the_terminal([], expecting(200, 200))
    at_the_terminal(["--tenant", "east"], expecting(200, 401))


def test_a_start_that_fails_says_why_and_leaves_nothing(home, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is taken" in eneros(f"serve --port {port}", 2)
    assert "nowhere" in eneros("serve --port 0 --grid nowhere.json --state new", 2)
    monkeypatch.setenv("ENEROS_TOKEN", "two words")
    assert "ENEROS_TOKEN" in eneros("serve --port 0", 2)
    assert not (home / ".eneros").exists()
    assert not (home / "new").exists()


def test_tokens_are_stored_hashed_listed_and_revoked(home):
    token = eneros("token add ann --level operator --tenant east --json")["token"]
    (file := TokenFile(home / ".eneros")).add("bob", "observer", "east")
    stored = json.loads((path := home / ".eneros/tokens.json").read_text())
    assert (stored["format"], path.stat().st_mode & 0o777) == (2, 0o600)
    assert stored["tokens"][0]["sha256"] == hashlib.sha256(token.encode()).hexdigest()
    assert not any(token.encode() in f.read_bytes() for f in home.rglob("*") if f.is_file())
    listed = [(t["name"], t["tenant"], t["level"]) for t in eneros("token list --json")]
    assert listed == [("ann", "east", "operator"), ("bob", "east", "observer")]
    assert "--tenant" in eneros("token revoke ann", 2)
    eneros("token revoke ann --tenant east")
    assert "ann" not in eneros("token list")
    for name, cause in {"bob": "already", "MCP": "someone", "a\nb": "cannot name"}.items():
        with pytest.raises(EnerosError, match=cause):
            file.add(name, "observer", "east")
    assert "an agent" in eneros("token add dispatch --tenant east", 2)
    assert "No tenant" in eneros("token add cy --tenant north", 2)


@pytest.mark.parametrize(("text", "cause"), [('{"format": 3}', "Upgrade"), ("{", "damaged")])
def test_a_token_file_that_cannot_be_read_is_kept_and_lets_in_only_the_owner(home, text, cause):
    token = (file := TokenFile(home)).add("ann", "operator", None)
    (path := home / "tokens.json").write_text(text)
    tokens = Tokens("mine", None, file)
    assert (tokens.find(token.encode()), tokens.find(b"mine").name) == (None, "owner")
    assert cause in eneros("token revoke ann --state .", 2)
    assert path.read_text() == text
