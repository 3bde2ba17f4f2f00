"""The repository's own Studio entries, on a real `langgraph dev`."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
from langgraph_sdk import get_sync_client

from eneros_llm import EnerosError, Site

from models import SMALL_MODELS

ROOT = Path(__file__).parents[2]


@pytest.fixture
def client(tmp_path):
    for folder in ("graphs", "tools"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "langgraph.json", tmp_path)
    (tmp_path / "eneros.toml").write_text(
        (ROOT / "eneros.toml")
        .read_text()
        .replace('"risky"', '"always"')
        .replace('[memory]\nfolder = "memory"', SMALL_MODELS)
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    env = os.environ | {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    with (log := tmp_path / "server.log").open("w") as output:
        server = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            cwd=tmp_path,
            env=env,
            stdout=output,
            stderr=output,
        )
    try:
        client = get_sync_client(url=f"http://127.0.0.1:{port}", api_key=None)
        deadline = time.monotonic() + 180
        while not _lists_graphs(client):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        yield client
    finally:
        server.terminate()
        server.wait(60)


def _lists_graphs(client):
    try:
        return len(client.assistants.search()) >= 3
    except httpx.HTTPError:
        return False


def test_fdir_with_its_approvals_and_chat_run_through_the_server(client, tmp_path):
    (fdir,) = client.assistants.search(graph_id="fdir")
    assert (
        "fault" in client.assistants.get_schemas(fdir["assistant_id"])["input_schema"]["properties"]
    )
    assert "restore_project" in [
        node["id"] for node in client.assistants.get_graph("fdir")["nodes"]
    ]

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
    assert " is open" in client.runs.wait(thread, "chat", input=said)["messages"][-1]["content"]

    with Site.open(state=tmp_path / ".eneros") as site:
        assert site.snapshot().revision == len(end["steps"])
        assert "night shift" in [entry.actor for entry in site.audit() if entry.kind == "approved"]
