"""What can be checked of Windows and macOS from Linux, and what `make demo` fetches."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from reader import ROOT

pytestmark = pytest.mark.install

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PYTHONS = [each.split()[-1] for each in PROJECT["classifiers"] if "Python :: 3." in each]


def run(*command, cwd=ROOT, **variables):
    env = os.environ | variables
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("pins", [[], ["-c", "constraints.txt"]], ids=["newest", "pinned"])
@pytest.mark.parametrize("python", PYTHONS)
@pytest.mark.parametrize("platform", ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"])
def test_all_extras_resolve_from_wheels_alone(platform, python, pins):
    """What resolves with all the extras does so with fewer. Only metadata is downloaded."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "--system-certs", "pyproject.toml"]
    command += ["--all-extras", "--only-binary=:all:", "--no-python-downloads", *pins]
    command += [f"--python-platform={platform}", f"--python-version={python}"]
    resolved = run(*command, MACOSX_DEPLOYMENT_TARGET="14.0")
    assert "\nloro==" in resolved
    assert "\nnvidia" not in resolved


@pytest.mark.parametrize("platform", ["win32", "darwin"])
def test_the_source_calls_only_what_the_platform_has(platform, tmp_path):
    run(sys.executable, "-m", "mypy", f"--platform={platform}", f"--cache-dir={tmp_path}")


def test_the_demo_runs_without_pytorch_where_its_cpu_build_cannot_be_had(tmp_path):
    clone = shutil.copytree(ROOT, tmp_path / "clone", ignore=shutil.ignore_patterns(".*"))
    with (clone / "constraints.txt").open("a") as pins:
        print("torch<0", file=pins)  # so that pip fails on any build, and downloads none
    (index := tmp_path / "index").mkdir()
    make = ["make", "demo", f"PYTHON={sys.executable}", f"TORCH_INDEX={index.as_uri()}"]
    shown = run(*make, cwd=clone, PYTHONPATH="")
    assert "PyTorch is left out" in shown
    assert "8.076 MW restored" in shown
    assert not [*clone.glob(".venv/lib/*/site-packages/nvidia*")]
    ask = [clone / ".venv/bin/eneros", "ask", "--grid", "case9", "Which line is nearest its limit?"]
    asked = subprocess.run(ask, capture_output=True, text=True, cwd=tmp_path)
    assert "`make install`" in asked.stdout + asked.stderr
    assert "Traceback" not in asked.stderr
