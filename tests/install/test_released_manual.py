"""What the last release's manual shows still runs. Its pages are taken from git."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from eneros_llm.config import read_settings

from reader import ROOT, blocks, commands, follow, parse_flags

pytestmark = [pytest.mark.install, pytest.mark.real_models]

RELEASE = "6184d24"


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    line = ["git", "archive", RELEASE, "docs", "README.md", "README.zh.md"]
    subprocess.run(
        ["tar", "-xC", folder], input=subprocess.check_output(line, cwd=ROOT), check=True
    )
    return {page.stem: blocks(page) for page in sorted(folder.rglob("*.md"))}


def examples(pages, language):
    found = [(name, b) for name, page in pages.items() for b in page if b.language == language]
    assert found
    return found


def test_its_python_runs(pages, monkeypatch, tmp_path, subtests):
    for name, block in examples(pages, "python"):
        if name != "tutorial":
            monkeypatch.chdir(tempfile.mkdtemp(dir=tmp_path))
            with subtests.test(name):
                exec(block.text, {"__name__": "__main__"})


def test_its_configurations_are_read(pages, tmp_path):
    for _, block in examples(pages, "toml"):
        (file := tmp_path / "eneros.toml").write_text(block.text, encoding="utf-8")
        assert read_settings(file).model_fields_set


def test_its_commands_have_their_flags(pages):
    for line in (line for _, block in examples(pages, "sh") for line in commands(block)):
        if line.startswith("eneros "):
            parse_flags(line)


def test_its_tutorial_runs_up_to_studio(pages, monkeypatch, tmp_path):
    """The output's wording is not promised, so only a chat's transcript is kept, to be typed."""
    monkeypatch.chdir(tmp_path)
    steps = pages["tutorial"]
    steps = steps[: [block.file for block in steps].index("langgraph.json")]
    follow(
        [b._replace(language="shown") if b.language == "text" else b for b in steps], pytest.fail
    )
    assert Path("eneros.toml").exists()
