"""The package as a stranger installs it: outside the checkout, and with nothing phoning home."""

import re
import shutil
import signal
import subprocess
import sys
import tarfile
import zipfile
from contextlib import contextmanager
from email import message_from_bytes
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from clients.browser import Console, launched
from offline import Guard
from reader import ROOT

PACKAGE = ROOT / "eneros_llm"
TOKEN = "a-token-that-is-long-enough-to-be-safe"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(folder):
    found = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in found if path.is_file()}


def build(folder, *flags):
    """The wheel. A copy of the checkout is built, as setuptools litters its source."""
    litter = shutil.ignore_patterns(".*", "__pycache__", "build", "dist", "*.egg-info")
    source = shutil.copytree(ROOT, folder / "source", ignore=litter)
    run(sys.executable, "-m", "build", *flags, "--outdir", folder, source, cwd=folder)
    return next(folder.glob("*.whl"))


@contextmanager
def console_of(eneros, grid, **options):
    """`eneros serve`, once each of the console's files has been fetched from it."""
    command = [eneros, "serve", "--grid", grid, "--port", "0"]
    options["env"] = options["env"] | {"ENEROS_TOKEN": TOKEN, "PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline())[0]
            headers = {"Authorization": f"Bearer {TOKEN}"}
            with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
                assets = PACKAGE / "server" / "console"
                for name in (name for name in files_in(assets) if "LICENSE" not in name):
                    assert client.get(f"console/{name}").content == (assets / name).read_bytes()
                yield client
        finally:
            server.send_signal(signal.SIGTERM)


def test_the_wheel_holds_the_package_alone_and_runs_outside_the_checkout(tmp_path):
    wheel = build(tmp_path, "--wheel", "--no-isolation", "--skip-dependency-check")
    with zipfile.ZipFile(wheel) as archive:
        info, held = "-".join(wheel.name.split("-")[:2]) + ".dist-info/", set(archive.namelist())
        metadata = message_from_bytes(archive.read(f"{info}METADATA"))
    assert {name for name in held if not name.startswith(info)} == {
        f"eneros_llm/{name}" for name in files_in(PACKAGE) | {"py.typed"}
    }
    licences = {"LICENSE", *(name for name in held if re.match(r"eneros_llm/.*/LICENSE", name))}
    assert set(metadata.get_all("License-File")) == licences
    assert {f"{info}licenses/{name}" for name in licences} <= held

    target, home = tmp_path / "installed", tmp_path / "home"
    home.mkdir()
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile"]
    run(*pip, "--target", target, wheel)
    guard, eneros = Guard(tmp_path, [target]), target / "bin" / "eneros"
    away = {"cwd": home, "env": guard.env}
    where = run(sys.executable, "-c", "import eneros_llm; print(eneros_llm.__file__)", **away)
    assert where.startswith(str(target))
    with console_of(eneros, "case33bw", **away) as client:
        healed = client.post("api/runs", json={"workflow": "fdir", "input": {"fault": "line:10"}})
        assert healed.json()["reports"]["verify"]["unserved_mw"] == 0
        assert client.get("api/grid").status_code == 200
    assert guard.refused() == []
    assert list(home.iterdir()) == []


def test_the_guard_sees_a_connection_and_refuses_a_name_beyond_loopback(tmp_path):
    code = """
import socket, sys
with socket.create_server(("127.0.0.1", 0)) as own:
    socket.create_connection(own.getsockname()).close()
sys.audit("socket.getaddrinfo", "elsewhere", 443, 0, 0, 0)  # the event alone: nothing is looked up
"""
    guard = Guard(tmp_path)
    done = subprocess.run([sys.executable, "-c", code], env=guard.env, capture_output=True)
    assert b"OSError: elsewhere is beyond loopback" in done.stderr
    assert guard.refused() == ["refused socket.getaddrinfo elsewhere"]
    assert "allowed socket.connect 127.0.0.1" in (tmp_path / "network.log").read_text()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "eneros_llm", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = set(re.findall(r"\| +(\w+)", shown.stderr))
    heavy = "chromadb fastapi httpx langchain_core langgraph markdown_it numpy pandapower pydantic"
    heavy += " rich torch asyncio"
    assert "typer" in imported
    assert imported & set(heavy.split()) == set()


@pytest.mark.install
def test_from_nothing_by_wheel_and_by_git_url(tmp_path):
    """With no extras and the newest dependencies. The git URL gives the last commit."""
    wheel = build(tmp_path)  # by way of the sdist
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        folders = {Path(each.name).parts[1] for each in sdist if each.name.count("/") > 1}
    assert folders == {"eneros_llm", "eneros_llm.egg-info"}
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, eneros = (tmp_path / "venv" / "bin" / name for name in ("pip", "eneros"))
    (home := tmp_path / "home").mkdir()
    guard = Guard(tmp_path, []).with_a_stale_hub()
    online = {"cwd": home, "env": guard.env | {"PYTHONPATH": ""}}
    offline = {"cwd": home, "env": guard.env}
    torch = re.search(r"^torch==.*", (ROOT / "constraints.txt").read_text(), re.M)[0]
    run(pip, "install", torch, **online)
    question = [eneros, "ask", "--grid", "mv_oberrhein", "Which line is nearest its limit?"]

    for source in (wheel, f"git+{ROOT.as_uri()}"):
        run(pip, "install", source, **online)
        if source == wheel:
            run(*question, **online)  # downloads the models
        assert "line:192" in run(*question, **offline)
        healing = [eneros, "run", "fdir", "--grid", "mv_oberrhein", "--fault", "line:161"]
        assert "8.076 MW restored" in run(*healing, **offline)
        assert "Completed" in run(eneros, "run", "operations", "--grid", "case30", **offline)
        with (
            console_of(eneros, "mv_oberrhein", **offline) as client,
            launched("chromium") as browser,
        ):
            console = Console(browser, f"{client.base_url}#token={TOKEN}")
            console.find("line 161")
            console.button("Simulate a fault").click()
            expect(console["figures"]).to_contain_text("8.076 MW")
            console.button("Isolate and restore").click()
            expect(console["outcome"]).to_contain_text("Completed")
            assert console.troubles == []
        run(pip, "uninstall", "--yes", "eneros_llm", **online)
        assert not eneros.exists()
    assert guard.refused() == []
