"""Kills `eneros` with SIGKILL at seeded points, resumes, and compares with an undisturbed run."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich.progress import track

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))

from drills import DRILLS, Rehearsal
from mishaps import Mishap, preload

Trial = tuple[str, Mishap, Mishap | None]


def seeded(rehearsals: dict[str, Rehearsal], seed: int, how: int) -> Iterator[Trial]:
    """In one trial of four, the first resume is killed too."""
    dice = random.Random(seed)
    while True:
        for name, rehearsal in rehearsals.items():
            again = Mishap(dice.randrange(40)) if dice.random() < 1 / 4 else None
            yield name, rehearsal.mishap(dice, how), again


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drills", nargs="*", help=f"Of {', '.join(DRILLS)}. Default: all.")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", action="store_true", help="Each point once, in turn.")
    parser.add_argument("--ctrl-c", action="store_true", help="SIGINT in place of SIGKILL.")
    given = parser.parse_args()
    preload("cvxpy", "chromadb", "sentence_transformers")
    how = signal.SIGINT if given.ctrl_c else signal.SIGKILL
    folder = Path(tempfile.mkdtemp(prefix="kills-"))
    rehearsals = {name: Rehearsal(name, folder) for name in given.drills or DRILLS}
    trials = seeded(rehearsals, given.seed, how)
    if given.every:
        points = ((n, p) for n, r in rehearsals.items() for p in range(len(r.ending.points)))
        trials = iter(listed := [(name, Mishap(point, how), None) for name, point in points])
        given.kills = len(listed)

    def attempt(number: int, trial: Trial) -> tuple[Trial, bool, list[str]]:
        name, mishap, again = trial
        ended, problems = rehearsals[name].cut_short(str(number), mishap, again)
        problems += [f"trial {number}: {ended.errors}"] * ("Traceback" in ended.errors)
        return trial, ended.code in (-how, 128 + how), problems

    struck, wrong, tried = Counter[str](), Counter[str](), 0
    # A signal that comes after the command has ended is no kill, and another is drawn for it.
    while left := given.kills - (tried if given.every else struck.total()):
        with ThreadPoolExecutor(2) as pool:
            done = pool.map(attempt, range(tried, tried + left), trials)
            for (name, *mishaps), was_struck, problems in track(done, "Killing", left):
                struck[name] += was_struck
                wrong[name] += bool(problems)
                for problem in problems:
                    print(f"{name}, {mishaps}: {problem:.600}")
        tried += left
    print(f"{'Drill':<12}{'Points':>8}{'Kills':>8}{'Differ':>8}")
    for name, rehearsal in rehearsals.items():
        print(f"{name:<12}{len(rehearsal.ending.points):>8}{struck[name]:>8}{wrong[name]:>8}")
    if wrong.total():
        sys.exit(f"{wrong.total()} ended differently. Their folders are in {folder}.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
