"""Studio's entries, the repository's own and the tutorial's, on a real `langgraph dev`."""

import json
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
from langgraph_sdk import get_sync_client

from eneros_llm import EnerosError, Site

from models import SMALL_MODELS
from offline import Guard
from reader import ROOT, blocks, follow, words

pytestmark = pytest.mark.real_models


@contextmanager
def served(line):
    """Runs `VARIABLE=value ... langgraph dev ...` here, and fails if it reaches beyond loopback."""
    guard, start = Guard(Path.cwd()).with_a_stale_hub(), line.index("dev")
    env = guard.env | dict(word.split("=") for word in line[: start - 1])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("langgraph"), *line[start:], "--port", str(port)]
    with (log := Path("server.log").resolve()).open("w") as output:
        server = subprocess.Popen(
            [*command, "--no-browser", "--no-reload"], env=env, stdout=output, stderr=output
        )
    try:
        client = get_sync_client(url=f"http://127.0.0.1:{port}", api_key=None)
        deadline = time.monotonic() + 180
        while not _lists_graphs(client):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        yield client, port
    finally:
        server.terminate()
        server.wait(60)
    assert guard.refused() == []


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("graphs", "tools", "memory"):
        shutil.copytree(ROOT / folder, folder)
    shutil.copy(ROOT / "langgraph.json", tmp_path)
    Path("eneros.toml").write_text(
        (ROOT / "eneros.toml")
        .read_text()
        .replace('"risky"', '"always"')
        .replace("[memory]\n", "")
        .replace('folder = "memory"', SMALL_MODELS.replace("[agent]", 'folder = "memory"\n[agent]'))
    )
    with Site.open("eneros.toml", grid="case9") as site:
        site.ask("what are the losses?")  # downloads the models, which the server may not
    (recipe,) = (
        line for line in (ROOT / "Makefile").read_text().splitlines() if "graph dev" in line
    )
    with served(words(recipe)) as (client, _):
        yield client


def _lists_graphs(client):
    try:
        listed = json.loads(Path("langgraph.json").read_text())["graphs"]
        return len(client.assistants.search(limit=100)) >= len(listed)
    except httpx.HTTPError:
        return False


def test_fdir_with_its_approvals_chat_and_memory_run_through_the_server(client, tmp_path):
    (fdir,) = client.assistants.search(graph_id="fdir")
    assert (
        "fault" in client.assistants.get_schemas(fdir["assistant_id"])["input_schema"]["properties"]
    )
    assert "restore_project" in [
        node["id"] for node in client.assistants.get_graph("fdir")["nodes"]
    ]

    drawn = {
        "planner_critic": {("plan_loop", "plan"), ("commit", "commit_project")},
        "negotiation": {("north_done", "south"), ("south_done", "north")},
        "seated_agent": {("model", "tools")},
    }
    for name, edges in drawn.items():
        assert edges <= {
            (e["source"], e["target"]) for e in client.assistants.get_graph(name)["edges"]
        }

    thread = client.threads.create()["thread_id"]
    (isolate,) = client.runs.wait(thread, "fdir", input={"fault": "line:161"})["__interrupt__"]
    with Site.open(state=tmp_path / ".eneros") as site, pytest.raises(EnerosError, match="server"):
        site.approve(isolate["value"]["id"])
    (restore,) = client.runs.wait(thread, "fdir", command={"resume": {isolate["id"]: True}})[
        "__interrupt__"
    ]
    answer = restore["value"]["answer_with"] | {"by": "night shift"}
    end = client.runs.wait(thread, "fdir", command={"resume": answer})
    assert (end["status"], end["reports"]["verify"]["unserved_mw"]) == ("completed", 0)

    thread = client.threads.create()["thread_id"]
    paused = client.runs.wait(thread, "voltage_control", input={"parameters": {"target_pu": 1.02}})
    assert paused["__interrupt__"][0]["value"]["agent"] == "tap"

    thread = client.threads.create()["thread_id"]
    said = {"messages": [{"role": "user", "content": "is switch 263 open?"}]}
    assert ": open" in client.runs.wait(thread, "chat", input=said)["messages"][-1]["content"]
    said = {"messages": [{"role": "user", "content": "what is the procedure for a stuck switch?"}]}
    assert (
        "does not move" in client.runs.wait(thread, "chat", input=said)["messages"][-1]["content"]
    )

    with Site.open(state=tmp_path / ".eneros") as site:
        assert site.snapshot().revision == len(end["steps"])
        assert "night shift" in [entry.actor for entry in site.audit() if entry.kind == "approved"]


@pytest.mark.default_model
def test_the_tutorial_goes_as_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = blocks(ROOT / "docs/guide/tutorial.md")
    (edit,) = (at for at, block in enumerate(steps) if block.file == "langgraph.json")
    follow(steps[:edit], pytest.fail)
    shown = json.loads(steps[edit].text)
    del shown["graphs"]["relief"]
    assert shown == json.loads(Path("langgraph.json").read_text())

    with ExitStack() as running:

        def serve(line):
            _, port = running.enter_context(served(line))
            return lambda code: re.sub(r"http://[\w.:]+", f"http://127.0.0.1:{port}", code)

        follow(steps[edit:], serve)
