"""Real processes that are killed, interrupted, short of room, or run side by side.

benchmarks/kills.py runs more of the same drills.
"""

import random
import signal

import pytest

from drills import Rehearsal, record_in
from mishaps import STATE, Command, Mishap, processes, run


@pytest.fixture(scope="module")
def healing(tmp_path_factory):
    """Makes a state folder, and heals a fault with two approvals given in advance."""
    return Rehearsal("yes", tmp_path_factory.mktemp("drills"))


def point(rehearsal, what, number):
    return [n for n, each in enumerate(rehearsal.ending.points) if each == what][number]


def test_a_run_that_is_killed_resumes_to_the_same_end(healing):
    dice, points = random.Random(0), healing.ending.points
    making = point(healing, "os.rename ledger.sqlite.draft", 0)
    commits = [n for n, each in enumerate(points) if each.startswith("COMMIT") and n > making]
    for at in (making, *dice.sample(commits, 4)):
        ended, problems = healing.cut_short(f"killed at {at}", Mishap(at))
        assert (ended.code, problems) == (-signal.SIGKILL, []), points[at]


@pytest.mark.parametrize("drill", ["team", "seat"])
def test_a_team_or_a_seat_that_is_killed_resumes_to_the_same_end(drill, tmp_path):
    rehearsal = Rehearsal(drill, tmp_path)
    assert [step["agent"] for step in rehearsal.record.steps] == ["tapper"]
    commits = [
        n for n, each in enumerate(rehearsal.ending.points) if each == "COMMIT ledger.sqlite"
    ]
    ended, problems = rehearsal.cut_short("killed", Mishap(commits[len(commits) * 2 // 3]))
    assert (ended.code, problems) == (-signal.SIGKILL, [])


def test_ctrl_c_says_how_to_go_on(healing):
    mishap = Mishap(point(healing, "COMMIT ledger.sqlite", 8), signal.SIGINT)
    ended, problems = healing.cut_short("interrupted", mishap)
    assert (ended.code, ended.document["status"], problems) == (130, "failed", [])
    assert ended.errors.startswith("Error: Interrupted. Nothing is lost, and `eneros resume`")


@pytest.mark.parametrize(("room_bytes", "code"), [(20_000, 2), (400_000, 1)])
def test_a_full_disk_says_so_and_loses_nothing(healing, room_bytes, code):
    ended, problems = healing.cut_short(f"full at {room_bytes}", Mishap(room_bytes=room_bytes))
    assert (ended.code, problems) == (code, [])
    assert "its disk is full" in ended.document["error"]
    assert "Traceback" not in ended.errors


def test_a_read_only_folder_says_so(healing):
    (home := healing.home("read-only")).joinpath(STATE).mkdir(mode=0o555)
    ended = run(home, healing.line, Mishap(is_unprivileged=True))
    assert (ended.code, "it is read-only" in ended.document["error"]) == (2, True)


def test_commands_that_start_at_once_on_a_new_folder_share_it(healing):
    lines = [healing.line, "act trafo:0 tap_pos=-1 --yes", "resume"]
    home, together = healing.home("at once"), Mishap(barrier=processes.Barrier(len(lines)))
    endings = [each.ended() for each in [Command(home, line, together) for line in lines]]
    assert [(each.code, each.errors) for each in endings] == [(0, "")] * 3
    record = record_in(home)
    assert (record.problem, record.unfinished) == (None, 0)
    assert [kind for kind, *_ in record.deeds].count("started") == 2
    moves = [step for step in record.steps if step["agent"] != "operator"]
    assert (moves, len(record.steps)) == (healing.record.steps, len(moves) + 1)
