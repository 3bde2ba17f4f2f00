"""A model's words, usage and transcript, at a real pseudo-terminal and in a pipe."""

import io
import json
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path

import pandapower as pp
import pytest

from eneros_llm import Token
from eneros_llm.cli.program import app
from eneros_llm.cli.screen import Screen

from clients.serving import wait_until
from clients.terminal import eneros
from grids import ring
from streaming import PAUSE, streams

LOOK = ("element_state", {"elements": ["line:0"]})
OPEN = ("operate", {"elements": ["switch:12"], "action": "open"})
LABEL = "From optimal, not yet checked:"
ROWS = 12
FLOWS = """
from eneros_llm import Dag, Outcome, Pipeline, ReasoningAgent

def opening(ctx):
    change = {"element": "switch", "index": 4, "field": "closed", "value": False}
    return Outcome.propose([change], allow_outage=True)

def writer(name):
    return ReasoningAgent(name, "Says how it is.", ["load_flow"])

look = Pipeline("look").stage(writer("ann"))
later = Pipeline("later").stage(opening).stage(writer("ann"))
both = Dag("both").node("ann", writer("ann")).node("bob", writer("bob"))
"""
STALLING = """
import signal
from eneros_llm.agents.reasoning import briefing
from eneros_llm.cli import main
from eneros_llm.reasoning import ModelSource
from streaming import PAUSE, streams

signal.signal(signal.SIGINT, signal.default_int_handler)
briefing.recall = lambda *_: []
ModelSource.load = lambda *_, **__: streams("All is well" + PAUSE)
main()
"""


class Terminal:
    """Keeps what a terminal of `ROWS` rows shows, with the lines that have scrolled out of it."""

    def __init__(self):
        self.received = b""

    def read(self, descriptor):
        with suppress(OSError):  # the other end has been closed
            while chunk := os.read(descriptor, 4096):
                self.received += chunk

    @property
    def shown(self):
        lines, row = [""], 0
        for piece in re.findall(r"\x1b\[[\d;?]*\w|\n|[^\x1b\r\n]+", self.text):
            if piece == "\n":
                row += 1
                lines += [""] * (row == len(lines))
            elif piece == "\x1b[1A":
                row = max(row - 1, len(lines) - ROWS, 0)
            elif piece == "\x1b[2K":
                lines[row] = ""
            elif not piece.startswith("\x1b"):
                lines[row] += piece
        return "\n".join(lines).strip()

    @property
    def text(self):
        return self.received.decode(errors="replace")

    def showing(self, *words):
        """Waits for a screen that has all these words, and returns it."""
        return wait_until(lambda: (s := self.shown) and all(w in s for w in words) and s)


@contextmanager
def at_a_terminal(*words, code=0):
    """Runs the command while the block lasts, and waits for its end."""
    terminal, (master, slave) = Terminal(), os.openpty()
    (reader := threading.Thread(target=terminal.read, args=[master])).start()
    with os.fdopen(slave, "w") as out, redirect_stdout(out), ThreadPoolExecutor() as pool:
        ended = pool.submit(app, words, standalone_mode=False)
        yield terminal
    reader.join()
    os.close(master)
    assert ended.result() == code, terminal.shown


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"TERM": "xterm", "COLUMNS": "60", "LINES": str(ROWS)}.items():
        monkeypatch.setenv(name, value)
    pp.to_json(ring(), "ring.json")
    Path("writing_flows.py").write_text(FLOWS)
    Path("eneros.toml").write_text(
        "[site]\ngrid = 'ring.json'\nworkflows = ['writing_flows.py']\n[llm]\nguided = false"
    )


@pytest.fixture
def script(monkeypatch):
    def script(*replies):
        model = streams(*replies)
        monkeypatch.setattr("eneros_llm.reasoning.ModelSource.load", lambda *_, **__: model)
        return model

    return script


def test_words_show_as_they_come_and_give_way_to_the_answer(script):
    model = script(LOOK, f"It is at{PAUSE} 30.1 %.")
    with at_a_terminal("ask", "how is line 0") as terminal:
        assert f"{LABEL}\n  | It is at" in terminal.showing("It is at")
        model.go_on()
    assert terminal.shown.splitlines() == [
        "optimal calls element_state elements=['line:0']",
        "It is at 30.1 %.",
        "[Tools - optimal: element_state]",
        "2 model calls, 2,000 tokens in, 20 out",
    ]


@pytest.mark.parametrize("more", ["\nand so on" * 40, " and so on" * 500, "很长" * 400], ids=len)
def test_a_withheld_answer_does_not_stay_however_long_it_is(script, more):
    model = script(LOOK, f"It is at 97.5 %.{more} Yes, 97.5 %.{PAUSE}", "It is at 97.5 %.")
    with at_a_terminal("ask", "how is line 0") as terminal:
        terminal.showing(LABEL, "Yes,")
        model.go_on()
    assert "answer is withheld" in terminal.shown
    assert not re.search(r"97\.5|so on|很长|not yet checked", terminal.shown)


def test_the_words_of_a_model_that_fails_do_not_stay(script, monkeypatch):
    model = script(f"All is well{PAUSE}")
    monkeypatch.setattr(model.permission, "acquire", lambda timeout: False)
    with at_a_terminal("ask", "how is it", code=1) as terminal:
        pass
    assert ("All is well" in terminal.text, "All is well" in terminal.shown) == (True, False)


def test_the_words_do_not_stay_after_ctrl_c():
    terminal, (master, slave) = Terminal(), os.openpty()
    paths = os.pathsep.join(sys.path)
    with subprocess.Popen(
        [sys.executable, "-c", STALLING, "run", "look"],
        stdout=slave,
        stderr=slave,
        env=os.environ | {"PYTHONPATH": paths},
    ) as process:
        os.close(slave)
        (reader := threading.Thread(target=terminal.read, args=[master])).start()
        try:
            terminal.showing("All is well")
        finally:
            process.send_signal(signal.SIGINT)
    reader.join()
    os.close(master)
    assert (process.returncode, terminal.shown.count("\n")) == (130, 0)
    assert terminal.shown.startswith("Error: Interrupted.")


def test_escapes_and_markup_are_shown_as_text(script):
    model = script(LOOK, f"[red]Fine[/red] :smile: \x1b]0;title\x07\x1b[J\x9bJ\u202e\b end{PAUSE}")
    with at_a_terminal("ask", "how is line 0") as terminal:
        terminal.showing("  | [red]Fine[/red] :smile:", "end")
        model.go_on()
    assert not re.search("\x1b]|\x1b\\[J|[\x07\x9b\u202e\b]", terminal.text)


def test_chat_marks_the_words_in_chinese_and_keeps_its_latest_transcript(script, monkeypatch):
    model = script(OPEN, LOOK, f"线路正常{PAUSE}。")
    monkeypatch.setattr(sys, "stdin", io.StringIO("open switch 12\ny\n线路0怎么样\n"))
    with at_a_terminal("chat", "--language", "zh", "--transcript", "said.json") as terminal:
        terminal.showing("来自 optimal，尚未核对：\n  | 线路正常")
        model.go_on()
    assert "尚未核对" not in terminal.shown
    assert "调用模型 2 次，输入 2,000 个词元，输出 20 个" in terminal.shown
    assert json.loads(Path("said.json").read_bytes())[-1]["content"] == "线路正常。"


def test_agents_that_write_at_once_each_have_their_own_lines(script):
    model = script(f"All is{PAUSE} well.")
    with at_a_terminal("run", "both") as terminal:
        terminal.showing(*(f"{name}, not yet checked:\n  | All is" for name in ("ann", "bob")))
        model.go_on()
        model.go_on()
    assert "not yet checked" not in terminal.shown


def test_a_run_that_is_approved_shows_its_words(script):
    model = script(f"It is{PAUSE} open.")
    permit = eneros("run later --state kept --json", 4)["pending"]["id"]
    with at_a_terminal("approve", permit, "--state", "kept", "--transcript", "t.json") as terminal:
        terminal.showing("From ann, not yet checked:\n  | It is")
        model.go_on()
    assert terminal.shown.endswith("1 model call, 1,000 tokens in, 10 out")
    assert json.loads(Path("t.json").read_bytes())[-1]["content"] == "It is open."


def test_a_run_with_no_model_shows_no_usage():
    with at_a_terminal("run", "fdir", "--fault", "line:1") as terminal:
        pass
    assert terminal.shown.splitlines()[-1].startswith("Completed")


def test_json_a_pipe_and_a_dumb_terminal_get_neither_words_nor_usage(script, monkeypatch):
    model = script("All is well.")
    with at_a_terminal("run", "look", "--json") as terminal:
        pass
    assert json.loads(terminal.text)["usage"]["calls"] == 1
    outputs = [eneros("run look")]
    monkeypatch.setenv("FORCE_COLOR", "1")
    outputs.append(eneros("run look"))
    monkeypatch.setenv("TERM", "dumb")
    with at_a_terminal("run", "look") as terminal:
        pass
    for shown in (*outputs, terminal.text):
        assert "All is well." in shown
        assert not re.search("not yet checked|model call", shown)
    assert model.streamed == 0


def test_the_transcript_has_what_was_withheld(script):
    script(LOOK, "It is at 97.5 %.")
    assert "97.5" not in eneros("ask 'how is line 0' --transcript said.json")
    said = json.loads(Path("said.json").read_bytes())
    assert said[-1] == {"agent": "optimal", "role": "assistant", "content": "It is at 97.5 %."}
    assert {each["role"] for each in said} == {"system", "user", "assistant", "tool"}


@pytest.mark.parametrize("command", ["ask hello", "chat", "run look", "approve 1"])
def test_a_transcript_that_cannot_be_written_is_refused_before_the_run(script, command):
    model = script("Hello.")
    assert "Name a .json file" in eneros(f"{command} --transcript no/said.json", 2, "hello")
    assert model.prompts == []


def test_a_token_is_no_line_of_the_log_that_up_prints(capsys):
    Screen("en").event(Token(agent="ann", text="All is well."))
    assert capsys.readouterr() == ("", "")
